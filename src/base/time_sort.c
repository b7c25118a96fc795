/* A radix sort from the lowest byte up, which skips the bytes in which all times agree. */
#include "base/time_sort.h"

#include <stdlib.h>
#include <string.h>

/* Flipping the sign bit puts negative times first. */
static size_t byte_of(rw_time at, int shift) {
    return ((uint64_t)at ^ 1ULL << 63) >> shift & UINT8_MAX;
}

static void sort_by_byte(const rw_timed *from, rw_timed *to, size_t count, int shift) {
    size_t places[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[byte_of(from[i].at, shift)]++;
    for (size_t byte = 0, total = 0; byte <= UINT8_MAX; byte++) {
        size_t size = places[byte];
        places[byte] = total;
        total += size;
    }
    for (size_t i = 0; i < count; i++)
        to[places[byte_of(from[i].at, shift)]++] = from[i];
}

bool rw_sort_by_time(rw_timed *items, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= (uint64_t)(items[i].at ^ items[0].at);
    if (!differing)
        return true;
    rw_timed *spare = malloc(count * sizeof *spare), *from = items, *to = spare;
    if (!spare)
        return false;
    for (int shift = 0; shift < 64; shift += 8) {
        if (!(differing >> shift & UINT8_MAX))
            continue;
        sort_by_byte(from, to, count, shift);
        rw_timed *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
    return true;
}
