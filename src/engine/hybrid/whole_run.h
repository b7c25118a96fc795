/* A slow control carries its cuts from any operation to any later one, and each delay changes what
 * overlaps afterwards. So where trains make it cheap enough, the whole workload is the one sample,
 * and its times are the result. */
#ifndef RW_ENGINE_HYBRID_WHOLE_RUN_H
#define RW_ENGINE_HYBRID_WHOLE_RUN_H

#include "engine/hybrid/windows.h"

typedef struct {
    rw_model model; /* A copy for the packet engine. It owns only what is in the arena. */
    rw_run_options options;
    rw_arena arena;
} rw_whole_run;

/* The length of the trains in which the log's workload can run whole, or 0 if it cannot. The log
 * may still be empty. A longer run is worth it if a job `is_exposed`; see exposure.h. */
uint32_t rw_whole_run_train(const rw_log *log, bool is_exposed);
/* Whether a cable flaps, and the workload could run whole as single packets. It must if the log
 * `has_timeouts`: each moves a job to another point of the flap's cycle, which decides the next. */
bool rw_may_need_every_packet(const rw_model *model);
/* Whether single packets would cost little more for the whole workload than for these windows.
 * Random loss is still sampled, since that gives rare timeouts their expected cost. */
bool rw_samples_save_little(const rw_log *log, const rw_windows *windows);
/* Starts the packet engine. `result` has the run's model until rw_whole_run_end, and the run must
 * not move. */
rw_status rw_whole_run_begin(rw_whole_run *run, uint32_t train, const rw_run_options *options,
                             rw_result *result, rw_engine **engine, rw_diag *diag);
/* Gives the result its own model back, and frees the run. */
void rw_whole_run_end(rw_whole_run *run, const rw_model *model, rw_result *result);

#endif
