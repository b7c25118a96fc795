/* RoCE's go-back-N: the receiver keeps only the packet that it expects, and after a gap or a
 * timeout the sender starts again from there. */
#include "transport/recovery/go_back_n.h"

typedef struct {
    rw_time timer_from;
    int64_t resent_end; /* After going back, packets from here on have not gone out again. */
} go_back_n;

static unsigned receive(rw_receiver *receiver, const rw_transport *transport,
                        const rw_header *header, bool ack_due, rw_time now, rw_header *reply) {
    (void)transport;
    int64_t psn = rw_expand_psn(header->psn, receiver->expected);
    if (header->kind == RW_PROBE || psn < receiver->expected)
        return RW_REPLY;
    if (psn == receiver->expected && header->kind == RW_DATA) {
        receiver->expected++;
        receiver->quiet_until = 0;
        return RW_PLACE | (ack_due ? RW_REPLY : 0);
    }
    unsigned early = header->kind == RW_DATA ? RW_EARLY : 0;

    /* A trimmed packet overtakes the data before it, so it shows a gap only in its own turn. */
    if (psn == receiver->expected || (early && now >= receiver->quiet_until)) {
        reply->kind = RW_NACK;
        receiver->quiet_until = now + RW_NACK_REPEAT;
        return early | RW_REPLY;
    }
    return early | (header->flags & RW_MARKED ? RW_REPLY : 0);
}

static void on_send(rw_sender *sender, int64_t psn, rw_time now) {
    go_back_n *g = sender->recovery_state;
    if (psn == sender->acked)
        g->timer_from = now;
    g->resent_end = psn + 1;
}

/* Returns the wire bytes of the first packet, which is the one known to be missing. */
static uint64_t go_back(rw_sender *sender, rw_time now) {
    go_back_n *g = sender->recovery_state;
    int64_t end = sender->lost ? g->resent_end : sender->next_psn;
    uint64_t bytes = rw_mark_lost(sender, sender->acked);
    for (int64_t psn = sender->acked + 1; psn < end; psn++)
        rw_mark_lost(sender, psn);
    sender->needs_ack_request = false;
    g->timer_from = now;
    g->resent_end = sender->acked;
    return bytes;
}

static uint64_t on_ack(rw_sender *sender, const rw_header *header, bool progress, rw_time now) {
    go_back_n *g = sender->recovery_state;
    (void)header;
    if (progress)
        g->timer_from = now;
    return 0;
}

static uint64_t on_nack(rw_sender *sender, const rw_header *header, rw_time now) {
    return header->cumulative == (uint32_t)sender->acked ? go_back(sender, now) : 0;
}

/* The timer runs only while a packet is in flight: waiting for a turn at the port is not a loss. */
static rw_time on_timer(rw_sender *sender, rw_time now) {
    const go_back_n *g = sender->recovery_state;
    const rw_sent_packet *oldest = rw_sent_packet_at(sender, sender->acked);
    rw_time deadline = g->timer_from + rw_current_timeout(sender);
    if (!oldest || oldest->status != RW_IN_FLIGHT)
        return RW_NEVER;
    if (now < deadline)
        return deadline;
    rw_report_timeout(sender, oldest->path, go_back(sender, now), now);
    return RW_NEVER;
}

const rw_recovery_ops rw_go_back_n = {
    .module = {RW_RECOVERY, "go-back-n",
               "RoCE's recovery: everything from the first missing packet goes again",
               .has_flow_model = true},
    .state_size = sizeof(go_back_n),
    .receive = receive,
    .on_send = on_send,
    .on_ack = on_ack,
    .on_nack = on_nack,
    .on_timer = on_timer,
};
