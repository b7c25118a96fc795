/* Makes a collective shorter for a sample, in the way that changes its traffic least. */
#ifndef RW_ENGINE_HYBRID_SHRINKING_H
#define RW_ENGINE_HYBRID_SHRINKING_H

#include "base/arena.h"
#include "workload/workload.h"

/* Whether each channel sends one peer a chunk in every step. */
bool rw_is_ring(const rw_schedule *schedule);
/* The least share of a message, or of a call, that still queues as the whole does. `is_hastened`
 * says that the switches' thresholds shrink too; see haste.h. */
double rw_least_message_scale(double bytes, bool is_hastened);
double rw_least_call_scale(const rw_call *call, bool is_hastened);
/* Shrinks a copy of a call to about `scale` of its traffic, and returns the payload that one run
 * then moves. `haste` is the scale of a slow control's thresholds, or 0 for another control. The
 * call may point into `arena`. Negative when memory is short. */
double rw_shrink_call(rw_call *call, double scale, double haste, rw_arena *arena);

#endif
