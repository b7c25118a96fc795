/* Finds whether the jobs' times depend on the network enough for the error of a hastened sample to
 * matter. The flow engine runs again with all traffic between hosts that much slower. */
#ifndef RW_ENGINE_HYBRID_EXPOSURE_H
#define RW_ENGINE_HYBRID_EXPOSURE_H

#include "engine/hybrid/log.h"

/* When a job's last operation between hosts ended. */
typedef struct {
    rw_time logged, slowed;
} rw_job_ends;

typedef struct {
    rw_log *log;
    rw_job_ends *ends; /* By job. */
} rw_exposure;

/* The log is closed. False when memory is short. Free `ends` when done. */
bool rw_exposure_init(rw_exposure *exposure, rw_log *log);
/* Hooks that slow the traffic down. */
rw_flow_hooks rw_exposure_hooks(rw_exposure *exposure);
/* After a run with those: whether it delayed some job by more than a few percent. */
bool rw_is_exposed(const rw_exposure *exposure);

#endif
