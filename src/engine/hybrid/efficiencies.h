/* Finds the corrections with which a sample's flows keep up with its packets, and no more. */
#ifndef RW_ENGINE_HYBRID_EFFICIENCIES_H
#define RW_ENGINE_HYBRID_EFFICIENCIES_H

#include "engine/hybrid/sample_run.h"

/* Sets the run's `corrections` from a first run of its flows, and leaves the flows as they go with
 * those. A member of which the sample shows too little keeps an efficiency of 0. */
rw_status rw_fit_efficiencies(rw_sample_run *run, rw_diag *diag);
/* Whether the members' times as packets hold as they are, whatever flows make of their contention.
 */
bool rw_times_carry_over(const rw_sample_run *run);
/* Whether the member ended, and only its later speed would last. */
bool rw_has_transient(const rw_sample_run *run, size_t member);

#endif
