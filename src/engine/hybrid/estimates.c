#include "engine/hybrid/estimates.h"

#include <math.h>

static uint64_t scaled(uint64_t count, double factor) {
    return (uint64_t)round(fmin((double)count * factor, 0x1p62));
}

/* A port keeps the root and the victims from the sample that saw it paused longest. */
static void add_port(rw_result *result, const rw_result *sample, uint32_t port, double factor,
                     rw_time span) {
    const rw_link_result *seen = &sample->links[port];
    rw_link_result *link = &result->links[port];
    link->marked += scaled(seen->marked, factor);
    link->max_queue = RW_MAX(link->max_queue, seen->max_queue);
    link->queue_area =
        fmin(link->queue_area + seen->queue_area * factor, (double)link->max_queue * (double)span);
    if (!seen->dropped && !seen->paused)
        return;
    const rw_link_trouble *seen_trouble = &sample->troubles[port];
    rw_link_trouble *trouble = &result->troubles[port], sum = *trouble;
    rw_time paused = (rw_time)scaled((uint64_t)seen->paused, factor);
    if (paused > link->paused)
        *trouble = *seen_trouble;
    link->paused = RW_MIN(link->paused + paused, span);
    trouble->pauses = sum.pauses + scaled(seen_trouble->pauses, factor);
    for (int reason = 0; reason < RW_DROP_REASONS; reason++) {
        uint64_t drops = scaled(seen_trouble->drops[reason], factor);
        trouble->drops[reason] = sum.drops[reason] + drops;
        link->dropped += drops;
        result->drops[reason] += drops;
    }
}

void rw_add_estimates(rw_result *result, const rw_findings *findings, double packets) {
    const rw_result *sample = &findings->counters;
    if (!sample->counters[RW_DATA_PACKETS])
        return;
    double factor = packets / (double)sample->counters[RW_DATA_PACKETS];
    for (int i = 0; i < RW_COUNTERS; i++)
        if (i != RW_DATA_PACKETS && i != RW_DROPPED)
            result->counters[i] += scaled(sample->counters[i], factor);
    rw_time span = 1;
    for (uint32_t job = 0; job < result->model->workload.job_count; job++)
        span = RW_MAX(span, result->model->workload.jobs[job].start + result->jobs[job].time);
    for (uint32_t port = 0; port < rw_port_count(&result->model->fabric); port++)
        add_port(result, sample, port, factor, span);
}
