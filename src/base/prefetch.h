/* Prefetches memory into the cache. Any address will do, even NULL or one that has been freed. */
#ifndef RW_BASE_PREFETCH_H
#define RW_BASE_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

enum { RW_CACHE_LINE = 64 };

/* For memory that starts on a cache line, or whose last bytes do not matter. */
static inline __attribute__((always_inline)) void rw_prefetch(const void *start, size_t bytes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < bytes; at += RW_CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
    /* Without an effect, GCC removes calls to functions that only prefetch. */
    __asm__ volatile("");
}

/* For memory at any address, which may reach into one more line. `bytes` is not 0. */
static inline __attribute__((always_inline)) void rw_prefetch_object(const void *start,
                                                                     size_t bytes) {
    rw_prefetch(start, bytes);
    __builtin_prefetch((const char *)start + bytes - 1);
}

/* Lines to prefetch a few at a time, between other work. A processor has only about two dozen
 * fetches under way. A longer burst stalls it, and it drops some. RW_LINES_AT_ONCE null pointers
 * follow `end`. */
typedef struct {
    const void **next, **end;
} rw_line_list;

enum { RW_LINES_AT_ONCE = 8 };

/* As rw_prefetch, but onto the list if there is one. */
static inline __attribute__((always_inline)) void
rw_prefetch_later(rw_line_list *list, const void *start, size_t bytes) {
    if (!list) {
        rw_prefetch(start, bytes);
        return;
    }
#pragma GCC unroll 12
    for (size_t at = 0; at < bytes; at += RW_CACHE_LINE)
        *list->end++ = (const char *)start + at;
}

static inline __attribute__((always_inline)) void
rw_prefetch_object_later(rw_line_list *list, const void *start, size_t bytes) {
    rw_prefetch_later(list, start, bytes);
    rw_prefetch_later(list, (const char *)start + bytes - 1, 1);
}

/* Prefetches the next few lines, if any are left. */
static inline __attribute__((always_inline)) void rw_prefetch_listed(rw_line_list *list) {
    if (list->next >= list->end)
        return;
#pragma GCC unroll 8
    for (int i = 0; i < RW_LINES_AT_ONCE; i++)
        __builtin_prefetch(list->next[i]);
    list->next += RW_LINES_AT_ONCE;
}

#endif
