/* Sorts by time in linear time, for lists with an entry for each flow. */
#ifndef RW_BASE_TIME_SORT_H
#define RW_BASE_TIME_SORT_H

#include <stddef.h>

#include "base/heap.h"

/* Items with equal times keep their order. False when memory is short. */
bool rw_sort_by_time(rw_timed *items, size_t count);

#endif
