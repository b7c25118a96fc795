/* A loss recovery, with both its ends: which packets the receiver keeps and answers, and which the
 * sender takes for lost. The sender then resends those, lowest first. */
#ifndef RAILWEAVE_PLUGIN_RECOVERY_H
#define RAILWEAVE_PLUGIN_RECOVERY_H

#include <assert.h>

#include <railweave/plugin/balance.h>
#include <railweave/plugin/header.h>

/* The receiving end of one queue pair. Zero is the initial state. */
typedef struct {
    int64_t expected;       /* The first packet not yet received. The recovery advances it. */
    uint64_t unacked_bytes; /* Received since the last acknowledgement. */
    /* The rest is the recovery's to use. The comments give the built-in ones' use. */
    rw_ring held; /* Bits in words of 64, from the word with `expected`. Freed with the receiver. */
    int64_t end;  /* One past the highest packet received. */
    int64_t unreported, unreported_end; /* Packets held early that no acknowledgement has named. */
    bool end_wants_ack;
    rw_time quiet_until; /* The receiver sends no NACK before then, unless the gap closes. */
} rw_receiver;

/* What became of a packet at the receiver. */
enum {
    RW_PLACE = 1 << 0,   /* Its payload is new: place it in its message. Once for each packet. */
    RW_EARLY = 1 << 1,   /* It came ahead of an earlier one. */
    RW_REPLY = 1 << 2,   /* Send the reply. */
    RW_NO_ROOM = 1 << 3, /* Memory is short, and the packet was ignored. */
};

enum {
    /* The receiver keeps packets that come early, and only the missing ones are sent again. */
    RW_RECOVERY_SELECTIVE = 1 << 0,
    /* It heeds the transport's `gap_detection`, so the key selective.gap_detection has an effect.
     */
    RW_RECOVERY_DETECTS_GAPS = 1 << 1,
    /* Only the timeout finds the loss of a message's last packets, as with go-back-N. Its default
     * is then the long one of a RoCE NIC. */
    RW_RECOVERY_WAITS_FOR_TAIL = 1 << 2,
};

/* The sender's `recovery_state` has `state_size` bytes, zeroed and aligned to 8. The values of the
 * recovery's own keys are the transport's `recovery_params`. `receive`, `on_ack` and `on_timer` are
 * required. */
typedef struct rw_recovery_ops {
    rw_module module;
    uint32_t traits; /* RW_RECOVERY_* */
    size_t state_size;
    uint32_t max_doublings; /* How often silence may double the timeout; at most 10. */
    /* Takes data, a trimmed packet or a probe, and returns RW_PLACE and the like. `ack_due` says
     * that an acknowledgement is wanted in any case. `reply` comes filled in as one, and may be
     * made an RW_NACK. Data with the expected number must be placed, and `expected` advanced. */
    unsigned (*receive)(rw_receiver *receiver, const rw_transport *transport,
                        const rw_header *header, bool ack_due, rw_time now, rw_header *reply);
    /* A packet goes out again, or goes out with nothing else in flight. */
    void (*on_send)(rw_sender *sender, int64_t psn, rw_time now);
    /* These two run after `acked` has moved to the header's cumulative point; `progress` says that
     * it did move. They return the further wire bytes that they found delivered, or lost. */
    uint64_t (*on_ack)(rw_sender *sender, const rw_header *header, bool progress, rw_time now);
    uint64_t (*on_nack)(rw_sender *sender, const rw_header *header, rw_time now);
    /* Acts on what is overdue, and returns the next deadline, which is after `now`. It returns
     * RW_NEVER if no packet is in flight; the next one to leave then sets a deadline one timeout
     * away. It may be called early. It must pass each timeout to rw_report_timeout, or a connection
     * with a dead path never ends. */
    rw_time (*on_timer)(rw_sender *sender, rw_time now);
    /* Frees what the state points to. */
    void (*fini)(rw_sender *sender);
} rw_recovery_ops;

/* The sender's own functions, behind the rw_report_ functions below. */
typedef struct rw_sender_calls {
    void (*report_path)(rw_sender *sender, uint32_t path, rw_path_event event, rw_time now);
    void (*report_timeout)(rw_sender *sender, uint32_t path, uint64_t bytes, rw_time now);
    void (*report_loss)(rw_sender *sender, uint64_t bytes, rw_time now);
} rw_sender_calls;

/* NULL unless the packet has been sent and is not behind the cumulative point. */
static inline rw_sent_packet *rw_sent_packet_at(const rw_sender *sender, int64_t psn) {
    uint64_t index = (uint64_t)(psn - sender->acked);
    return index < sender->sent_packets.count
               ? RW_RING_AT(&sender->sent_packets, rw_sent_packet, index)
               : NULL;
}

/* Notes that a packet has arrived. Returns its wire bytes, or 0 if that was known. */
static inline uint64_t rw_mark_delivered(rw_sender *sender, rw_sent_packet *packet) {
    uint64_t bytes = packet->payload + sender->limits.transport->header;
    rw_packet_status status = packet->status;
    packet->status = RW_DELIVERED;
    assert(status != RW_IN_FLIGHT || bytes <= sender->limits.in_flight);
    assert(status != RW_LOST || (sender->lost > 0 && bytes <= sender->backlog));
    if (__builtin_expect(status == RW_LOST, 0)) {
        sender->backlog -= bytes;
        sender->lost--;
        return bytes;
    }
    bytes &= -(uint64_t)(status == RW_IN_FLIGHT); /* A branch here would often be mispredicted. */
    sender->limits.in_flight -= bytes;
    return bytes;
}

/* Lists a packet to be sent again. Returns its wire bytes, or 0 if it was not in flight. */
static inline uint64_t rw_mark_lost(rw_sender *sender, int64_t psn) {
    rw_sent_packet *packet = rw_sent_packet_at(sender, psn);
    if (!packet || packet->status != RW_IN_FLIGHT)
        return 0;
    uint64_t bytes = packet->payload + sender->limits.transport->header;
    packet->status = RW_LOST;
    assert(bytes <= sender->limits.in_flight);
    sender->limits.in_flight -= bytes;
    sender->backlog += bytes;
    sender->lost_from = sender->lost++ ? RW_MIN(sender->lost_from, psn) : psn;
    return bytes;
}

/* Tells the balance what happened to a packet on `path`. */
static inline void rw_report_path(rw_sender *sender, uint32_t path, rw_path_event event,
                                  rw_time now) {
    sender->calls->report_path(sender, path, event, now);
}

/* Tells the balance and the congestion control that `bytes` have timed out, and counts that toward
 * the retry limit if the receiver has been silent throughout. */
static inline void rw_report_timeout(rw_sender *sender, uint32_t path, uint64_t bytes,
                                     rw_time now) {
    sender->calls->report_timeout(sender, path, bytes, now);
}

/* Tells the congestion control, as a NACK would, that `bytes` were found lost by other means. */
static inline void rw_report_loss(rw_sender *sender, uint64_t bytes, rw_time now) {
    sender->calls->report_loss(sender, bytes, now);
}

/* The timeout after so many in a row. It does not back off while each try takes a new
 * path, since silence then says nothing about congestion. Past the recovery's own doublings it
 * creeps up to `longest_timeout`, so that a long outage takes few tries and is not much prolonged.
 */
static inline rw_time rw_timeout_after(const rw_transport *transport, uint32_t silent_timeouts) {
    enum { PATHS_TRIED = 8, TRIES_PER_LATE_DOUBLING = 16 };
    uint32_t plain_tries =
        transport->balance->traits & RW_BALANCE_REPLACES_SILENT_PATHS ? PATHS_TRIED : 1;
    uint32_t doublings = silent_timeouts - RW_MIN(silent_timeouts, plain_tries);
    uint32_t early = RW_MIN(doublings, transport->recovery->max_doublings);
    if (!doublings || !transport->longest_timeout)
        return transport->timeout << early;
    doublings = RW_MIN(early + (doublings - early) / TRIES_PER_LATE_DOUBLING, 62);
    return transport->timeout > transport->longest_timeout >> doublings
               ? transport->longest_timeout
               : transport->timeout << doublings;
}

static inline rw_time rw_current_timeout(const rw_sender *sender) {
    return rw_timeout_after(sender->limits.transport, sender->silent_timeouts);
}

#endif
