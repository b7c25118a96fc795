#include "engine/hybrid/exposure.h"

#define EFFICIENCY 0.75
#define MOST_DELAY 0.03

bool rw_exposure_init(rw_exposure *exposure, rw_log *log) {
    *exposure = (rw_exposure){log, RW_NEW(rw_job_ends, log->model->workload.job_count)};
    for (size_t i = 0; exposure->ends && i < log->series.count; i++) {
        const rw_series_of_runs *series = &log->series.items[i];
        rw_time *end = &exposure->ends[series->job].logged;
        if (series->packets > 0 && series->last != RW_NONE)
            *end = RW_MAX(*end, log->intervals.items[series->last].end);
    }
    return exposure->ends;
}

static uint32_t on_begin(void *context, const rw_flow_operation *operation, rw_time now) {
    rw_log *log = ((rw_exposure *)context)->log;
    uint32_t number = rw_log_series(log, operation);
    (void)now;
    return number != RW_NONE && log->series.items[number].packets > 0 ? number : RW_NONE;
}

static rw_flow_correction on_change(void *context, uint32_t number, double done, rw_time now) {
    (void)context;
    (void)number;
    (void)done;
    (void)now;
    return (rw_flow_correction){.efficiency = EFFICIENCY};
}

static void on_end(void *context, uint32_t number, const rw_flow_outcome *outcome) {
    rw_exposure *exposure = context;
    rw_time *end = &exposure->ends[exposure->log->series.items[number].job].slowed;
    *end = RW_MAX(*end, outcome->end);
}

rw_flow_hooks rw_exposure_hooks(rw_exposure *exposure) {
    return (rw_flow_hooks){exposure, on_begin, on_change, on_end};
}

bool rw_is_exposed(const rw_exposure *exposure) {
    const rw_workload *workload = &exposure->log->model->workload;
    for (uint32_t job = 0; job < workload->job_count; job++) {
        const rw_job_ends *ends = &exposure->ends[job];
        if ((double)(ends->slowed - ends->logged) >
            MOST_DELAY * (double)RW_MAX(ends->logged - workload->jobs[job].start, 0))
            return true;
    }
    return false;
}
