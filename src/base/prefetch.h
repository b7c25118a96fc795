/* Asks for memory ahead of its use. Any address will do, even NULL or one that has been freed. */
#ifndef RW_BASE_PREFETCH_H
#define RW_BASE_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

enum { RW_CACHE_LINE = 64, RW_WISHES = 1024, RW_MOST_GRANTED = 8 };

static inline __attribute__((always_inline)) void rw_prefetch(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += RW_CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
    /* Without an effect, GCC removes calls to functions that only prefetch. */
    __asm__ volatile("");
}

/* Cache lines to fetch a few at a time, between other work: a processor waits for only some twenty
 * at once, and stalls on a burst of more. Zero is the empty state. Too many overwrite the first. */
typedef struct {
    size_t made, granted;
    const void *lines[RW_WISHES + RW_MOST_GRANTED];
} rw_wishes;

static inline __attribute__((always_inline)) void rw_wish(rw_wishes *wishes, const void *start,
                                                          size_t bytes) {
    size_t made = wishes->made;
    for (size_t at = 0; at < bytes; at += RW_CACHE_LINE)
        wishes->lines[made++ % RW_WISHES] = (const char *)start + at;
    if (bytes > 1) /* Unless it is aligned, it reaches into one more line. */
        wishes->lines[made++ % RW_WISHES] = (const char *)start + bytes - 1;
    wishes->made = made;
}

/* Fetches the next `count` lines, which is at most RW_MOST_GRANTED. */
static inline __attribute__((always_inline)) void rw_grant_wishes(rw_wishes *wishes,
                                                                  uint32_t count) {
    size_t first = wishes->granted;
    if (first >= wishes->made)
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(wishes->lines[first % RW_WISHES + i]);
    wishes->granted = first + count;
}

static inline void rw_grant_all_wishes(rw_wishes *wishes) {
    while (wishes->granted < wishes->made)
        rw_grant_wishes(wishes, RW_MOST_GRANTED / 2);
    wishes->made = wishes->granted = 0;
}

#endif
