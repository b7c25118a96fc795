#include "engine/packet/core/packet_pool.h"

#include <stdlib.h>

#include "base/huge_pages.h"
#include "base/pool.h"
#include "base/prefetch.h"

enum { FIRST_CAPACITY = 16 };

__attribute__((noinline)) bool rw_packet_pool_grow(rw_packet_pool *pool) {
    uint32_t old = pool->capacity,
             capacity = old ? rw_grown_capacity(old, sizeof *pool->items) : FIRST_CAPACITY;
    rw_queued_packet *items = capacity <= UINT32_MAX / RW_WORDS_PER_ITEM
                                  ? aligned_alloc(RW_CACHE_LINE, capacity * sizeof *items)
                                  : NULL;
    uint32_t *vacant = items ? realloc(pool->vacant, capacity * sizeof *vacant) : NULL;
    if (!vacant) {
        free(items);
        return false;
    }
    rw_prefer_huge_pages(items, capacity * sizeof *items);
    if (old)
        memcpy(items, pool->items, old * sizeof *items);
    else
        items[0] = (rw_queued_packet){.since = RW_NEVER};
    free(pool->items);
    /* The new items go below the vacant ones, so that they stay untouched until they are needed. */
    uint32_t added = capacity - RW_MAX(old, 1);
    memmove(vacant + added, vacant, pool->vacant_count * sizeof *vacant);
    for (uint32_t i = 0; i < added; i++)
        vacant[i] = (capacity - 1 - i) * RW_WORDS_PER_ITEM;
    *pool = (rw_packet_pool){items, vacant, pool->vacant_count + added, capacity};
    return true;
}

void rw_packet_pool_free(rw_packet_pool *pool) {
    free(pool->items);
    free(pool->vacant);
}
