#include "base/heap.h"

#include <assert.h>
#include <stdlib.h>

#include "base/prefetch.h"

/* As one number, a comparison takes two instructions. */
static inline bool before(rw_timed a, rw_timed b) {
    __extension__ typedef __int128 wide;
    const wide unit = (wide)1 << 64;
    return (a.at * unit | a.value) < (b.at * unit | b.value);
}

static void sift_up(rw_timed *items, size_t place, rw_timed item) {
    for (; place && before(item, items[(place - 1) / 2]); place = (place - 1) / 2)
        items[place] = items[(place - 1) / 2];
    items[place] = item;
}

bool rw_heap_push(rw_heap *heap, rw_time at, uint64_t value) {
    if (heap->count == heap->capacity) {
        uint32_t capacity = heap->capacity ? heap->capacity * 2 : 2;
        rw_timed *items = capacity ? realloc(heap->items, capacity * sizeof *items) : NULL;
        if (!items)
            return false;
        heap->items = items;
        heap->capacity = capacity;
    }
    sift_up(heap->items, heap->count++, (rw_timed){at, value});
    return true;
}

/* Bottom-up deletion: the root's hole moves down to a leaf, and the last item sifts up from there.
 * That item mostly belongs near a leaf, and the way down needs no branch that depends on the data.
 */
rw_timed rw_heap_pop(rw_heap *heap) {
    assert(heap->count > 0);
    rw_timed *items = heap->items, earliest = items[0];
    size_t count = --heap->count, hole = 0;
    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        rw_prefetch(items + 4 * child + 3, 8 * sizeof *items); /* Three levels below the hole. */
        child += child + 1 < count && before(items[child + 1], items[child]);
        items[hole] = items[child];
        hole = child;
    }
    sift_up(items, hole, items[count]);
    assert(!count || !before(items[0], earliest));
    return earliest;
}
