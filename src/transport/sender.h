/* The sending end of one queue pair: messages in, packets out. */
#ifndef RW_TRANSPORT_SENDER_H
#define RW_TRANSPORT_SENDER_H

#include "base/prefetch.h"
#include "base/ring.h"
#include "transport/balance.h"
#include "transport/congestion.h"
#include "transport/credit.h"
#include "transport/header.h"

typedef enum { RW_IN_FLIGHT, RW_LOST, RW_DELIVERED } rw_fate;

/* A packet that has been sent at least once. */
typedef struct {
    rw_time sent_at; /* Of its last transmission, as are `order` and `path`. */
    uint32_t order;  /* Transmissions on this queue pair before that one. */
    unsigned payload : 16, path : 12, fate : 2;
    unsigned sends : 2; /* Stops at 3. */
} rw_flight;

typedef struct {
    uint64_t id;     /* Travels in each packet. */
    uint64_t offset; /* Of these bytes within the message, which several queue pairs may share. */
    uint64_t bytes;
    uint32_t owner;  /* For the driver; it does not travel. */
    uint32_t resent; /* Packets, counted by the sender. */
} rw_piece;

/* Drivers read `deadline` and `failed`, and may set `first_entropy` and a measured
 * `limits.base_rtt` and clear `silent_ports`. The rest is for this folder. Sequence numbers have 64
 * bits here and 32 on the wire. */
typedef struct rw_sender {
    rw_limits limits;
    rw_time deadline; /* Call rw_sender_on_timer then. It may be early, and is never late. */
    rw_time paced_until, heard_at, surveyed_at, smoothed_rtt;
    int64_t acked;     /* Every packet before it is delivered. */
    int64_t fresh;     /* The first packet never sent. */
    int64_t lost_from; /* No packet before it waits to be sent again. */
    uint64_t backlog;  /* Wire bytes to send, for the first time or again. */
    rw_ring flights;   /* From `acked` up to `fresh`. */
    rw_ring pieces;
    uint32_t sending; /* The piece that holds `fresh`. */
    uint32_t lost, transmissions;
    uint32_t strikes; /* Timeouts since the receiver was last heard. */
    uint32_t connection;
    uint32_t
        silent_ports; /* A bit for each of its ports that timed out twice with no answer between. */
    uint16_t first_entropy, tenant;
    uint8_t ports;
    bool tail_unasked; /* The newest packet did not ask for an acknowledgement. */
    bool request_due, probe_due, survey_due;
    bool failed; /* The retries are spent; it sends nothing more. */
    bool out_of_memory;
    rw_paths paths;
    rw_credit credit;
    void *congestion_state, *recovery_state;
    char *balance_state;        /* One for each port. */
    rw_time *port_silent_since; /* Each port's first timeout since its last answer, or 0. NULL with
                                   one port. */
} rw_sender;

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
/* The time from which rw_sender_next has a packet: 0 for now, RW_NEVER until something happens. */
rw_time rw_sender_ready_at(const rw_sender *sender);

typedef struct {
    rw_time now;
    uint32_t port;    /* Counts among this sender's ports. */
    uint32_t sharing; /* Queue pairs waiting at that port, this one included. */
} rw_turn;

/* The wire bytes that the window has room for, beyond those sent or waiting. May be negative. */
static inline double rw_sender_room(const rw_sender *sender) {
    return sender->limits.window - (double)(sender->limits.in_flight + sender->backlog);
}

/* Writes the next packet of a sender that is ready. Returns where its payload lies in its message.
 */
uint64_t rw_sender_next(rw_sender *sender, const rw_turn *turn, rw_header *header);
/* `hops` are the records that an acknowledgement brings back, or NULL. */
void rw_sender_receive(rw_sender *sender, const rw_header *header, const rw_hops *hops,
                       rw_time now);
void rw_sender_on_timer(rw_sender *sender, rw_time now);
/* Lists the memory that the next packets will touch, or that an answer will. */
void rw_sender_wish(const rw_sender *sender, rw_wishes *wishes);
void rw_sender_wish_for_answer(const rw_sender *sender, const rw_header *answer, rw_wishes *wishes);
/* Takes the oldest piece if all of it is acknowledged. */
bool rw_sender_take_finished(rw_sender *sender, rw_piece *piece);
/* Takes the oldest piece whatever its state, to report on a sender that will not be used again. */
bool rw_sender_take_abandoned(rw_sender *sender, rw_piece *piece);

#endif
