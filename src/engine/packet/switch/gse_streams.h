/* What a GSE leaf keeps for each stream and port, and the rings in which a stream holds packets. */
#ifndef RW_ENGINE_PACKET_SWITCH_GSE_STREAMS_H
#define RW_ENGINE_PACKET_SWITCH_GSE_STREAMS_H

#include <stdlib.h>

#include "engine/packet/switch/grant_window.h"
#include "engine/packet/switch/gse.h"

enum { RW_PREFETCHED_HELD = 5 }; /* Packets at the front of a ring. */

/* A stream's state at its source leaf. */
typedef struct {
    uint32_t from, to, port; /* Two NICs, and the port that its data arrives on. */
    rw_ring waiting;         /* The packets that wait for a grant. */
    uint32_t sequence, container;
    uint32_t unanswered_requests;
    uint64_t fill;                              /* The bytes in the current container. */
    uint64_t arrived, requested, granted, sent; /* Cumulative bytes. */
    bool timer_armed;
    bool is_local; /* Both NICs are on this leaf. Kept, since the routes would miss the cache. */
} rw_gse_source;

/* A stream's state at its destination leaf. */
typedef struct rw_gse_sink {
    uint32_t from, to, port; /* Two NICs, and the port of its last packet. */
    uint32_t egress;         /* The leaf's one port to that NIC, or RW_NONE if it has several. */
    uint32_t expected;       /* The next sequence number to forward. */
    rw_ring early; /* By sequence number from `expected` to the last one held; 0 in the gaps. */
    rw_time waiting_since;
    uint64_t requested, granted;
    rw_grant_account account;
    struct rw_gse_sink *next_awaiting;
    bool awaits_grant, timer_armed, is_local;
} rw_gse_sink;

/* Grants one destination port to its sinks, round robin. */
typedef struct {
    rw_gse_sink *head, *tail;
    rw_grant_window window;
    rw_time free_at;
    bool timer_armed;
} rw_gse_granter;

/* What a leaf keeps for a port that faces a NIC. */
typedef struct rw_gse_port {
    rw_gse_granter granter;
    /* The latest streams from and to that NIC, which spare most packets a search. */
    rw_gse_source *last_source;
    rw_gse_sink *last_sink;
} rw_gse_port;

/* Held packets are in the worker's pool, and a ring lists their indices. All its other places,
 * even those past its end, hold 0. */
static inline uint32_t rw_held_index(const rw_ring *ring, uint32_t place) {
    return *RW_RING_AT(ring, uint32_t, place);
}

static __attribute__((noinline, unused)) bool rw_enlarge_held(rw_ring *ring, uint32_t place) {
    uint32_t capacity = 2U << rw_log2(place | 1), *items = RW_NEW(uint32_t, capacity);
    if (!items)
        return false;
    for (uint32_t i = 0; i < ring->count; i++)
        items[i] = rw_held_index(ring, i);
    free(ring->items);
    *ring = (rw_ring){items, 0, ring->count, capacity};
    return true;
}

static inline void rw_pop_held(rw_ring *ring) {
    *RW_RING_AT(ring, uint32_t, 0) = 0;
    rw_ring_pop(ring);
}

/* Holds a packet at `place` in a ring. Returns false when memory is short. */
static inline bool rw_hold(const rw_switch_context *ctx, rw_ring *ring, uint32_t place,
                           const rw_packet *packet, rw_time now) {
    uint32_t index = rw_store_packet(ctx->worker, packet, now);
    if (!index || (place >= ring->capacity && !rw_enlarge_held(ring, place))) {
        ctx->worker->out_of_memory = true;
        return false;
    }
    *RW_RING_AT(ring, uint32_t, place) = index;
    ring->count = RW_MAX(ring->count, place + 1);
    ctx->node->gse->packets++;
    return true;
}

/* Copies a held packet out of the pool and frees its place, since forwarding it may move the
 * pool. */
static inline rw_packet rw_take_held(const rw_switch_context *ctx, uint32_t index) {
    rw_packet packet = rw_queued_at(ctx->worker, index)->packet;
    rw_packet_pool_give(&ctx->worker->waiting, index);
    assert(ctx->node->gse->packets > 0);
    ctx->node->gse->packets--;
    return packet;
}

#endif
