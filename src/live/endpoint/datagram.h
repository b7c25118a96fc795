/* Encodes and decodes a datagram's header. docs/wire.md has the layout.
 *
 * Data, probes and pings are requests, which a path's sender sends. Acknowledgements and pongs are
 * replies, which come back between the same two sockets. */
#ifndef RW_LIVE_ENDPOINT_DATAGRAM_H
#define RW_LIVE_ENDPOINT_DATAGRAM_H

#include <stddef.h>

#include "live/endpoint/send_queue.h"

enum { RW_DATAGRAM_HEADER = 56 };

typedef enum {
    RW_DATAGRAM_DATA,
    RW_DATAGRAM_PROBE, /* Asks for an acknowledgement. */
    RW_DATAGRAM_PING,  /* Asks whether the path works. Its payload is padding. */
    RW_DATAGRAM_ACK,   /* This and the next are replies. */
    RW_DATAGRAM_PONG,
    RW_DATAGRAM_KINDS
} rw_datagram_kind;

typedef struct {
    uint8_t kind;
    uint8_t flags;  /* As in rw_header. */
    uint8_t path;   /* The number of the socket that sends the requests. */
    uint16_t epoch; /* Rises each time the path gets a new queue pair. */
    uint32_t job, source;
    uint64_t counter; /* Counts the datagrams of this path and direction, from 1; 48 bits. */
    uint32_t psn;     /* In a ping or pong, the ping's time in microseconds. */
    /* Only in data. */
    uint32_t serial; /* Numbers packets over all paths. A packet keeps it when it changes path. */
    rw_live_envelope envelope;
    uint64_t offset;
    /* Only in replies. */
    uint32_t cumulative; /* In a pong, the size of the ping's padding. */
    uint64_t sack;
    uint16_t sack_offset;
    uint32_t held_ns; /* The time from the request's arrival until this reply. */
    uint32_t sent_us; /* When the reply left, on its sender's clock. */
    /* In every kind. */
    uint8_t key_number; /* The low byte of the key's number; see link_keys.h. */
    bool is_sprayed;    /* Then a request's `psn` counts over all paths, and its `epoch` counts its
                           interface's packets. */
} rw_datagram;

void rw_datagram_encode(const rw_datagram *datagram, uint8_t *bytes);
/* False if the bytes are too few, or of another version or an unknown kind. */
bool rw_datagram_decode(const uint8_t *bytes, size_t size, rw_datagram *datagram);

static inline bool rw_datagram_is_reply(const rw_datagram *datagram) {
    return datagram->kind >= RW_DATAGRAM_ACK;
}

/* An anti-replay window, as in IPsec: the counters seen lately. Zero is the initial state. */
typedef struct {
    uint64_t newest, seen; /* Bit i stands for newest - i. */
} rw_replay_window;

/* True once for each counter, and never for one 64 or more behind the newest. */
bool rw_replay_admit(rw_replay_window *window, uint64_t counter);

#endif
