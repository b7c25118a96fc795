/* Where the runs of a collective follow closely, its faster ranks begin the next while others end
 * the last. No run then has a time of its own, and the period counts. */
#ifndef RW_ENGINE_HYBRID_PERIOD_H
#define RW_ENGINE_HYBRID_PERIOD_H

#include "engine/hybrid/measurement.h"
#include "engine/hybrid/sample_run.h"

/* The correction for all runs of the series that begins with member `first`. Its efficiency is 0 if
 * they have no such period. The sample's last run on flows must have been uncorrected. */
rw_measurement rw_measure_period(const rw_sample_run *run, size_t first);

/* Whether two runs of a series can have one period. */
static inline bool rw_last_alike(double duration, double other) {
    return fabs(duration / other - 1) <= 0.25;
}

#endif
