/* The packets that wait in a worker's switches, known by index. The one freed last is used next, as
 * in base/pool.h. But the free ones are listed on a stack and not linked, so that taking one need
 * not wait for its memory to be read. */
#ifndef RW_ENGINE_PACKET_CORE_PACKET_POOL_H
#define RW_ENGINE_PACKET_CORE_PACKET_POOL_H

#include <assert.h>

#include "engine/packet/core/packet.h"

/* A packet in a queue. It fills one cache line. */
typedef struct {
    rw_packet packet;
    rw_time since;        /* When it joined the queue. */
    uint32_t next;        /* The index of the packet behind it, or 0. */
    uint32_t bytes_ahead; /* In a batch: the bytes that came for its queue before it. */
} rw_queued_packet;

/* An item's index is its distance from the first in words of 8 bytes, which a processor can scale
 * within a load. */
enum { RW_POOL_WORD = 8, RW_WORDS_PER_ITEM = sizeof(rw_queued_packet) / RW_POOL_WORD };

static inline rw_queued_packet *rw_pool_item(rw_queued_packet *items, size_t index) {
    assert(index % RW_WORDS_PER_ITEM == 0);
    return (rw_queued_packet *)((char *)items + index * RW_POOL_WORD);
}

/* Zero is the empty state. Item 0 is never handed out. It stands for "none", and its `since` is
 * RW_NEVER. */
typedef struct {
    rw_queued_packet *items;
    uint32_t *vacant; /* A stack with room for `capacity`. */
    uint32_t vacant_count, capacity;
} rw_packet_pool;

/* Enlarges the pool, which moves every item. False when memory is short. */
bool rw_packet_pool_grow(rw_packet_pool *pool);
void rw_packet_pool_free(rw_packet_pool *pool);

/* Returns 0 when memory is short. */
static inline uint32_t rw_packet_pool_take(rw_packet_pool *pool) {
    if (__builtin_expect(!pool->vacant_count, 0) && !rw_packet_pool_grow(pool))
        return 0;
    return pool->vacant[--pool->vacant_count];
}

static inline void rw_packet_pool_give(rw_packet_pool *pool, uint32_t index) {
    assert(index > 0 && index / RW_WORDS_PER_ITEM < pool->capacity);
    assert(pool->vacant_count + 1 < pool->capacity);
    pool->vacant[pool->vacant_count++] = index;
}

#endif
