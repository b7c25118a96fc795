#include "cli/memory.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/huge_pages.h"
#include "base/numbers.h"
#include "base/units.h"

/* The C library has no call for this. So a block as large as the run is taken from the heap,
 * marked with madvise, and freed for malloc to reuse. It costs nothing until it is used. Large
 * arrays stay outside the heap, where the parts that are never touched cost nothing either. */
static void mark_heap(uint64_t bytes) {
#ifdef __GLIBC__
    enum { LARGE_ARRAY = 1 << 20 };
    size_t size = RW_MIN(2 * bytes + 8 * RW_HUGE_PAGE, RW_GIB);
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    mallopt(M_MMAP_MAX, 0);
    void *block = malloc(size);
    rw_prefer_huge_pages(block, size);
    free(block);
    mallopt(M_MMAP_MAX, UINT16_MAX);
    mallopt(M_MMAP_THRESHOLD, LARGE_ARRAY);
#else
    (void)bytes;
#endif
}

void rw_begin_heap_in_huge_pages(void) {
    mark_heap(0);
}

void rw_heap_in_huge_pages(uint64_t bytes, uint32_t threads) {
    enum { FEW_THREADS = 4 };
    if (bytes < 2 * RW_HUGE_PAGE)
        return;
    mark_heap(bytes);
#ifdef __GLIBC__
    /* A few threads can share the one marked arena. More would contend for its lock. */
    if (threads <= FEW_THREADS)
        mallopt(M_ARENA_MAX, 1);
#else
    (void)threads;
#endif
}
