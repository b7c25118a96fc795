/* An open-addressing hash table from 64-bit keys to a number or a pointer, for the inner loops of
 * the engines and the transport; base/hash_table.h serves other keys. Zero is the empty state; free
 * `entries` when done. Adding or removing a key may move every entry. */
#ifndef RW_BASE_MAP_H
#define RW_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/random.h"

/* Marks an unused entry, so it cannot be a key. */
#define RW_MAP_VACANT UINT64_MAX

typedef struct {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
} rw_map_entry;

typedef struct {
    rw_map_entry *entries;
    uint32_t count, capacity; /* The capacity is 0 or a power of two. */
} rw_map;

/* The entry for `key`, added with a value of 0 if absent. NULL when memory is short. */
rw_map_entry *rw_map_add(rw_map *map, uint64_t key);
void rw_map_remove(rw_map *map, rw_map_entry *entry);

static inline uint32_t rw_map_home(const rw_map *map, uint64_t key) {
    return rw_scale_below((key ^ key >> 29) * RW_GOLDEN, map->capacity);
}

static inline rw_map_entry *rw_map_find(const rw_map *map, uint64_t key) {
    if (!map->count)
        return NULL;
    for (uint32_t at = rw_map_home(map, key);; at = (at + 1) & (map->capacity - 1)) {
        if (map->entries[at].key == key)
            return &map->entries[at];
        if (map->entries[at].key == RW_MAP_VACANT)
            return NULL;
    }
}

/* Lists the pointers of a small map, without a branch on each entry, and returns their number.
 * `pointers` has room for its capacity. */
static inline uint32_t rw_map_pointers(const rw_map *map, const void **pointers) {
    uint32_t count = 0;
    for (uint32_t at = 0; at < map->capacity; at++) {
        pointers[count] = map->entries[at].pointer;
        count += map->entries[at].key != RW_MAP_VACANT;
    }
    return count;
}

/* Steps `entry`, which starts as NULL, through all entries. False after the last. */
static inline bool rw_map_next(const rw_map *map, const rw_map_entry **entry) {
    for (size_t at = *entry ? (size_t)(*entry - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].key != RW_MAP_VACANT) {
            *entry = &map->entries[at];
            return true;
        }
    return false;
}

#endif
