/* What random losses can be expected to cost in timeouts, where a sample has too few to tell. */
#ifndef RW_ENGINE_HYBRID_RARE_TIMEOUTS_H
#define RW_ENGINE_HYBRID_RARE_TIMEOUTS_H

#include "engine/hybrid/log.h"

/* Whether random losses can cause any operation a timeout. */
bool rw_risks_timeouts(const rw_log *log);
/* Whether a fault that loses the interval's packets ends within a timeout. The first timeout then
 * outlasts it, and is the only one. */
bool rw_loss_is_brief(const rw_log *log, uint32_t index);
/* In whole timeouts, for one run of the interval's operation. The log must be closed. */
double rw_expected_timeouts(const rw_log *log, uint32_t index);
/* By interval: the timeouts to add to its operation. One real timeout holds up a whole job, while
 * fractions of one would hide behind each other in operations that run side by side. So one series
 * pays for its job. The caller frees the array; NULL when memory is short. */
float *rw_charge_timeouts(const rw_log *log);

#endif
