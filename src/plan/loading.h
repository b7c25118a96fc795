/* Loads a scenario for any command. Unless it states `fabric.latency`, each cable's delay follows
 * the length that a plan gives it, so a run and a plan describe the same fabric. */
#ifndef RW_PLAN_LOADING_H
#define RW_PLAN_LOADING_H

#include "scenario/scenario.h"

/* On failure `scenario` is set to NULL. */
rw_status rw_scenario_load(const rw_scenario_source *source, rw_scenario **scenario, rw_diag *diag);
/* The same for a command that needs only what is to be built. It has no routes and no workload,
 * unless `with_jobs` is set and the scenario has some. */
rw_status rw_scenario_load_design(const rw_scenario_source *source, bool with_jobs,
                                  rw_scenario **scenario, rw_diag *diag);
/* Reads all but the jobs, for a caller that brings its own. */
rw_status rw_scenario_load_without_jobs(const rw_scenario_source *source, rw_scenario **scenario,
                                        rw_diag *diag);

#endif
