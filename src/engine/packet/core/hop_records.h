/* A worker's store of in-band telemetry. A packet's tag names its records: their index in the low
 * bits, and their number above. A tag of 0 has none.
 *
 * By the time that a packet reaches its next switch, its records have left the cache. So nothing
 * here reads them, and the switch need not wait for them. */
#ifndef RW_ENGINE_PACKET_CORE_HOP_RECORDS_H
#define RW_ENGINE_PACKET_CORE_HOP_RECORDS_H

#include <railweave/plugin/telemetry.h>

#include "base/pool.h"
#include "base/prefetch.h"
#include "base/vector.h"

enum { RW_HOPS_INDEX_BITS = 29 };
_Static_assert(RW_MAX_HOPS < 1 << (32 - RW_HOPS_INDEX_BITS), "the count must fit the tag");

/* Zero is the empty state. Free both `items` when done. */
typedef struct {
    rw_pool pool;
    RW_VECTOR(uint32_t) vacant; /* Used again before the pool's own free list. */
} rw_hop_records;

static inline rw_hop rw_hop_of(uint32_t port, uint64_t sent, uint64_t queued, double rate,
                               rw_time now) {
    return (rw_hop){now, (uint32_t)sent, (uint32_t)RW_MIN(queued, UINT32_MAX), (float)rate, port};
}

static inline uint32_t rw_hops_index(uint32_t tag) {
    return tag & ((1U << RW_HOPS_INDEX_BITS) - 1);
}

static inline rw_hops *rw_hops_at(const rw_hop_records *store, uint32_t tag) {
    return RW_POOL_AT(&store->pool, rw_hops, rw_hops_index(tag));
}

/* Switches write only their own record, so the count is filled in here. */
static inline const rw_hops *rw_hops_read(const rw_hop_records *store, uint32_t tag) {
    rw_hops *hops = rw_hops_at(store, tag);
    hops->count = tag >> RW_HOPS_INDEX_BITS;
    return hops;
}

/* Returns a tag with room for records and none yet, or 0 when memory is short. */
static inline uint32_t rw_hops_take(rw_hop_records *store) {
    enum { AHEAD = 8 };
    if (store->vacant.count > AHEAD)
        rw_prefetch(rw_hops_at(store, store->vacant.items[store->vacant.count - AHEAD]), 1);
    if (store->vacant.count)
        return store->vacant.items[--store->vacant.count];
    uint32_t index = rw_pool_take(&store->pool, sizeof(rw_hops));
    return index == rw_hops_index(index) ? index : 0;
}

static inline void rw_hops_give(rw_hop_records *store, uint32_t tag) {
    if (!RW_PUSH(store->vacant, rw_hops_index(tag)))
        rw_pool_give(&store->pool, rw_hops_index(tag), sizeof(rw_hops));
}

/* Appends a record, or replaces the last one of a full list. Returns the packet's new tag, or 0
 * when memory is short. */
static inline uint32_t rw_hops_add(rw_hop_records *store, uint32_t tag, rw_hop hop) {
    tag = tag ? tag : rw_hops_take(store);
    if (!tag)
        return 0;
    uint32_t count = RW_MIN((tag >> RW_HOPS_INDEX_BITS) + 1, RW_MAX_HOPS);
    rw_hops_at(store, tag)->hops[count - 1] = hop;
    return count << RW_HOPS_INDEX_BITS | rw_hops_index(tag);
}

/* Stores records that came from another worker. Returns their tag, or 0 when memory is short. */
static inline uint32_t rw_hops_copy(rw_hop_records *store, const rw_hops *hops) {
    uint32_t index = rw_hops_take(store);
    if (!index)
        return 0;
    *rw_hops_at(store, index) = *hops;
    return hops->count << RW_HOPS_INDEX_BITS | index;
}

#endif
