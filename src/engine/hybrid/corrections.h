/* Gives each operation of the final run the correction of the most similar one that was measured.
 */
#ifndef RW_ENGINE_HYBRID_CORRECTIONS_H
#define RW_ENGINE_HYBRID_CORRECTIONS_H

#include "engine/hybrid/company.h"
#include "engine/hybrid/measure.h"

typedef struct {
    rw_log *log;
    const rw_findings *findings; /* By window. */
    /* All measurements, sorted twice: by what they apply to, and by series. */
    struct rw_ranked_measurement *by_shape, *by_series;
    size_t count;
    bool *is_measured; /* By logged series. Most arrivals are not, and so need no search. */
    RW_VECTOR(struct rw_series_state) series; /* As the log's. */
    rw_overlaps overlaps;                     /* Of the final run. */
    bool is_logged_run;                       /* The log is of the final run. */
    float *timeouts;     /* From rw_charge_timeouts; NULL without random losses. */
    bool *has_stalled;   /* By job: one of its operations stalled in a sample, and so here. */
    double *represented; /* By window: the packets of the operations that took its corrections. */
} rw_corrections;

/* False when memory is short. They must be freed either way. */
bool rw_corrections_init(rw_corrections *corrections, rw_log *log, const rw_findings *findings,
                         size_t windows);
void rw_corrections_free(rw_corrections *corrections);
rw_flow_hooks rw_correction_hooks(rw_corrections *corrections);
/* Corrections change no arrival's rate, so a log of arrivals alone, without faults, can be of the
 * final run. This stands for the hooks there. False if a sample stalled, which needs a new run. */
bool rw_correct_logged_run(rw_corrections *corrections);
/* Once the run has ended: moves the ends of the flows that are arrivals. */
void rw_correct_arrivals(const rw_corrections *corrections, rw_runner *runner);

#endif
