/* The sending end of one queue pair: messages in, packets out. Of an rw_sender, a driver reads
 * `deadline`, `failed`, `out_of_memory` and `violations`, and may set `first_entropy` and a
 * measured `limits.base_rtt`, and clear `silent_ports`. */
#ifndef RW_TRANSPORT_SENDER_H
#define RW_TRANSPORT_SENDER_H

#include "base/prefetch.h"
#include "transport/credit.h"
#include "transport/violations.h"

/* The part of a message that one queue pair sends. */
typedef struct {
    uint64_t id;     /* Travels in each packet. */
    uint64_t offset; /* Where these bytes lie in the message. */
    uint64_t bytes;
    uint32_t owner;            /* For the driver; it does not travel. */
    uint32_t resent : 31;      /* Retransmitted packets, which the sender counts. */
    uint32_t is_continued : 1; /* rw_sender_shorten has split it from the piece that follows. */
} rw_piece;

typedef struct {
    const rw_transport *transport;
    uint32_t connection;
    uint32_t ports;   /* How many the driver will poll, from 1 to 32. */
    double line_rate; /* Of those ports together. */
    rw_rng rng;
    uint16_t tenant;
} rw_sender_setup;

/* The bytes of `state` that rw_sender_init needs. */
size_t rw_sender_state_size(const rw_transport *transport, uint32_t ports);
/* `state` is zeroed, aligned to 8 bytes, and stays the caller's to free after rw_sender_fini. */
void rw_sender_init(rw_sender *sender, const rw_sender_setup *setup, void *state);
void rw_sender_fini(rw_sender *sender);

/* Queues bytes to send. A lack of memory, here or later, sets `failed` and `out_of_memory`. */
void rw_sender_post(rw_sender *sender, rw_piece piece);
/* Makes the next new packet carry at most `bytes`, by splitting its piece behind that. */
void rw_sender_shorten(rw_sender *sender, uint64_t bytes);
/* The time from which rw_sender_next has a packet: 0 for now, RW_NEVER until something happens. */
rw_time rw_sender_ready_at(const rw_sender *sender);

/* The moment at which a NIC port asks a sender for a packet. */
typedef struct {
    rw_time now;
    uint32_t port;    /* Numbered among this sender's ports. */
    uint32_t sharing; /* Queue pairs waiting at that port, this one included. */
} rw_turn;

/* Writes the next packet of a sender that is ready. Returns where its payload lies in its message.
 */
uint64_t rw_sender_next(rw_sender *sender, const rw_turn *turn, rw_header *header);
/* The usual case of the two above, which is quicker: the sender is ready, its next packet is one
 * that it has not sent before, and that needs no credit. */
bool rw_sender_has_new_data(const rw_sender *sender, rw_time now);
uint64_t rw_sender_next_new_data(rw_sender *sender, const rw_turn *turn, rw_header *header);
/* Writes a probe for the sender's `port` to send at once, if the balance wants one. Only for a
 * balance with `probe`. */
bool rw_sender_probe_path(rw_sender *sender, uint32_t port, rw_time now, rw_header *header);
/* `hops` are the records that an acknowledgement brings back, or NULL. */
void rw_sender_receive(rw_sender *sender, const rw_header *header, const rw_hops *hops,
                       rw_time now);
void rw_sender_on_timer(rw_sender *sender, rw_time now);
/* Prefetches the memory that the next packets will touch, or that an answer will. `list` is as
 * in rw_prefetch_later. */
void rw_sender_prefetch(const rw_sender *sender, rw_line_list *list);
void rw_sender_prefetch_for_answer(const rw_sender *sender, const rw_header *answer);
/* The same for a sender that is used seldom: only for one packet, and for one answer. */
void rw_sender_prefetch_next(const rw_sender *sender);
void rw_sender_prefetch_answered(const rw_sender *sender, const rw_header *answer);
/* Takes the oldest piece if all of it is acknowledged. */
bool rw_sender_take_finished(rw_sender *sender, rw_piece *piece);
/* Takes the oldest piece whatever its state, to report on a sender that will not be used again. */
bool rw_sender_take_abandoned(rw_sender *sender, rw_piece *piece);

/* Whether it has no piece to send and none unacknowledged. */
static inline bool rw_sender_is_idle(const rw_sender *sender) {
    return !sender->pieces.count;
}

/* Whether it has resent all that is outstanding thousands of times, and never got the oldest packet
 * through. Its receiver may answer all the while, so the retry limit would never end that. */
static inline bool rw_sender_is_livelocked(const rw_sender *sender) {
    enum { MOST_ROUNDS = 2000, LEAST_ROUND = 64 };
    return sender->resent_from == sender->acked && sender->silent_timeouts < MOST_ROUNDS / 2 &&
           sender->resent_in_vain >
               (uint64_t)MOST_ROUNDS * RW_MAX(sender->sent_packets.count, LEAST_ROUND);
}

/* The rest is shared by sender.c and feedback.c. */

/* Stops a sender whose mechanism broke a rule, given as an RW_BAD_ bit. */
void rw_sender_reject(rw_sender *sender, unsigned violation);

/* Follows each call of a congestion control's hook. The comparisons are also false for a NaN. */
static inline void rw_sender_check_limits(rw_sender *sender) {
    const rw_limits *limits = &sender->limits;
    bool has_window = limits->window >= rw_full_packet(limits->transport);
    if (!has_window || !(limits->rate >= 1))
        rw_sender_reject(sender, has_window ? RW_BAD_RATE : RW_BAD_WINDOW);
}

/* What a loss recovery may call; defined in feedback.c. */
extern const rw_sender_calls rw_feedback_calls;
/* Tells the balance what happened to a packet on `path`. */
void rw_sender_report_path(rw_sender *sender, uint32_t path, rw_path_event event, rw_time now);

#endif
