#include "engine/flow/event_list.h"

#include <stdlib.h>

#include "base/time_sort.h"

static int compare_values(const void *left, const void *right) {
    return RW_COMPARE(((const rw_timed *)left)->value, ((const rw_timed *)right)->value);
}

void rw_event_list_plan(rw_event_list *list) {
    assert(!list->planned);
    rw_timed *events = list->planned = list->events.items;
    uint32_t count = list->planned_count = list->events.count;
    list->events = (rw_heap){0};
    list->out_of_memory |= !rw_sort_by_time(events, count);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && events[end].at == events[first].at)
            end++;
        if (end - first > 1)
            qsort(events + first, end - first, sizeof *events, compare_values);
    }
}

void rw_event_list_free(rw_event_list *list) {
    free(list->events.items);
    free(list->planned);
}
