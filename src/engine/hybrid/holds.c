#include "engine/hybrid/holds.h"

#include <stdlib.h>

static int compare_holds(const void *left, const void *right) {
    const rw_hold *a = left, *b = right;
    return a->awaited != b->awaited       ? RW_COMPARE(a->awaited, b->awaited)
           : a->held.rank != b->held.rank ? RW_COMPARE(a->held.rank, b->held.rank)
                                          : RW_COMPARE(a->held.index, b->held.index);
}

void rw_sort_holds(rw_holds *holds) {
    if (holds->count)
        qsort(holds->items, holds->count, sizeof *holds->items, compare_holds);
}

static size_t first_hold(const rw_holds *holds, uint32_t awaited) {
    size_t low = 0, high = holds->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (holds->items[middle].awaited < awaited)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void rw_release_holds(const rw_holds *holds, rw_engine *engine, uint32_t *ranks_left) {
    const rw_workload *workload = engine->runner->workload;
    for (size_t i = 0; i < engine->completions.count; i++) {
        rw_completion end = engine->completions.items[i];
        uint32_t call = end.flow & ~RW_LEFT_CALL;
        if (end.flow & RW_LEFT_CALL &&
            ++ranks_left[call] < workload->calls.items[call].communicator->group.ranks)
            continue;
        for (size_t h = first_hold(holds, end.flow);
             h < holds->count && holds->items[h].awaited == end.flow; h++)
            engine->ops->release(engine, holds->items[h].held,
                                 RW_MAX(end.at + holds->items[h].delay, engine->now));
    }
    engine->completions.count = 0;
}
