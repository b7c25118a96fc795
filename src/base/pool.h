/* A pool allocator for items of one size, which are known by index. The item freed last is
 * allocated next, so it is still in the cache. Zero is the empty state; free `items` when done.
 * Allocating may move every item. */
#ifndef RW_BASE_POOL_H
#define RW_BASE_POOL_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Item 0 is zeroed and never handed out, so it can stand for "none". */
typedef struct {
    void *items;
    uint32_t capacity;
    uint32_t touched; /* Items from this one on have never been in use, or on the free list. */
    uint32_t vacant; /* The head of the free list. A free item's first bytes hold the next index. */
} rw_pool;

/* The next capacity of a pool that has some. Growing copies every item to fresh pages, while pages
 * that are never touched cost nothing. So a middling pool grows fourfold, and others twofold. */
static inline uint32_t rw_grown_capacity(uint32_t capacity, size_t item_size) {
    size_t bytes = capacity * item_size;
    return capacity * (bytes >= 1 << 19 && bytes < 1 << 26 ? 4 : 2);
}

bool rw_pool_grow(rw_pool *pool, size_t item_size);

/* Returns 0 when memory is short. */
static inline uint32_t rw_pool_take(rw_pool *pool, size_t item_size) {
    if (!pool->vacant && !rw_pool_grow(pool, item_size))
        return 0;
    uint32_t index = pool->vacant;
    assert(index < pool->capacity);
    memcpy(&pool->vacant, (char *)pool->items + index * item_size, sizeof pool->vacant);
    return index;
}

static inline void rw_pool_give(rw_pool *pool, uint32_t index, size_t item_size) {
    assert(index > 0 && index < pool->capacity);
    assert(index != pool->vacant); /* Given back twice. */
    memcpy((char *)pool->items + index * item_size, &pool->vacant, sizeof pool->vacant);
    pool->vacant = index;
}

#define RW_POOL_AT(pool, type, index) ((type *)(pool)->items + (index))

#endif
