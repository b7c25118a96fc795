/* What the mistakes in a fabric's wiring cost the scenario's jobs. */
#ifndef RW_STUDY_WIRING_COSTS_H
#define RW_STUDY_WIRING_COSTS_H

#include "plan/wiring.h"
#include "result/result.h"

/* Each mistake takes a run, so only this many are simulated alone. */
enum { RW_MOST_COSTED_MISTAKES = 32 };

/* The job that loses the greatest share of its time. */
typedef struct {
    const char *job;
    rw_time planned, found; /* `found` is RW_NEVER if the job cannot finish. */
    const char *obstacle;   /* Why it cannot even start, or NULL. */
} rw_wiring_cost;

/* Zero stands for no costs, as where there is no job or no mistake. */
typedef struct {
    const char *engine; /* NULL if nothing was simulated. */
    rw_wiring_cost together;
    /* For the first `count` mistakes, each in a fabric that is otherwise as planned. */
    rw_wiring_cost alone[RW_MOST_COSTED_MISTAKES];
    uint32_t count;
    rw_arena arena;
} rw_wiring_costs;

/* Fills zeroed costs, whose arena must be freed either way. `source` is that of the wiring's plan.
 * Jobs that cannot run as planned give a warning and no costs, and an interrupt keeps those so far.
 */
rw_status rw_cost_mistakes(rw_wiring_costs *costs, const rw_wiring *wiring,
                           const rw_scenario_source *source, const rw_run_options *options,
                           rw_diag *diag);

/* The time that is added, as a share of the planned one. The job must have finished. */
static inline double rw_cost_share(const rw_wiring_cost *cost) {
    return (double)(cost->found - cost->planned) / (double)RW_MAX(cost->planned, 1);
}

#endif
