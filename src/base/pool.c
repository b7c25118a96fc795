#include "base/pool.h"

#include <stdlib.h>

#include "base/huge_pages.h"
#include "base/numbers.h"
#include "base/prefetch.h"

enum { ITEMS_AT_ONCE = 256 };

/* Aligned, so that an item of one cache line does not lie across two. */
static bool enlarge(rw_pool *pool, size_t item_size) {
    uint32_t old = pool->capacity, capacity = old ? rw_grown_capacity(old, item_size) : 2;
    size_t bytes = rw_divide_up(capacity * item_size, RW_CACHE_LINE) * RW_CACHE_LINE;
    void *items = capacity ? aligned_alloc(RW_CACHE_LINE, bytes) : NULL;
    if (!items)
        return false;
    rw_prefer_huge_pages(items, bytes);
    if (old)
        memcpy(items, pool->items, old * item_size);
    else
        memset(items, 0, item_size);
    free(pool->items);
    pool->items = items;
    pool->capacity = capacity;
    return true;
}

/* Items join the free list a few at a time, so that memory which is never used is never touched. */
bool rw_pool_grow(rw_pool *pool, size_t item_size) {
    if (pool->touched == pool->capacity && !enlarge(pool, item_size))
        return false;
    uint32_t first = pool->touched;
    pool->touched = RW_MIN(first + ITEMS_AT_ONCE, pool->capacity);
    for (uint32_t index = pool->touched - 1; index && index >= first; index--)
        rw_pool_give(pool, index, item_size);
    return true;
}
