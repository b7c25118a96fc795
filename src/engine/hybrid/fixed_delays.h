/* Finds the delays in a sample that are the same for an operation of any size, and so must not be
 * scaled up with it: timeouts at a fault, the time that a library's pipeline takes to drain, and
 * latency that packets hide. */
#ifndef RW_ENGINE_HYBRID_FIXED_DELAYS_H
#define RW_ENGINE_HYBRID_FIXED_DELAYS_H

#include "engine/hybrid/sample_run.h"

/* Each of these needs a sample that has run on both engines. */

typedef struct {
    rw_time time;
    bool recur; /* They go on for as long as the faults do, and so are not fixed. */
} rw_waits;

/* Whether the member's `waited` as packets says nothing of the real operation's. */
bool rw_waited_by_chance(const rw_sample_run *run, size_t member);
/* The time for which faults or losses held a member's packets up. */
rw_waits rw_waits_of(const rw_sample_run *run, size_t member);
/* Each run took `extra` longer as packets than in `flows`, which has so many. Returns the part of
 * that which is the same at any size. Either may be negative. */
double rw_fixed_part_of(const rw_sample_run *run, size_t member, const rw_curve *flows,
                        uint32_t runs, double extra);
/* Sets `has_rare_timeouts`, and `waited` and `fixed` for each member's packets. It spares those
 * that waited far less than their flows did. True if it spared any, so that the flows must run
 * again. */
bool rw_find_fixed_delays(rw_sample_run *run);
/* An exchange goes on with its other transfers while some wait. A shortened one runs out of those,
 * and this is the part of its wait that the real one's would fill. */
double rw_hidden_wait(const rw_sample_run *run, size_t member);

#endif
