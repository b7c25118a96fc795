#include "analysis/arrivals.h"

#include <stdlib.h>

#include "analysis/bound.h"
#include "base/order_statistic.h"

/* The time over which a job's flows arrive. A flow that waits on a trigger starts when the network
 * lets it, and so is no arrival. */
static rw_time span_of_arrivals(const rw_workload *workload, const rw_job *job) {
    rw_time first = RW_NEVER, last = 0;
    for (uint32_t i = job->first_flow; i < job->first_flow + job->flow_count; i++) {
        const rw_flow *flow = &workload->flows.items[i];
        first = flow->waits_on == RW_NONE ? RW_MIN(first, flow->start) : first;
        last = flow->waits_on == RW_NONE ? RW_MAX(last, flow->start) : last;
    }
    return first == RW_NEVER ? 0 : last - first;
}

/* A flow that was unfinished at `stopped_at` counts with its time so far, since leaving it out
 * would hide the worst flows. `ratios` is scratch, with room for each flow. */
static rw_flow_slowdown summarise(const rw_job *job, const rw_traffic *flows, size_t flow_count,
                                  const rw_time *least, rw_time stopped_at, double *ratios) {
    double total = 0, delay = 0;
    size_t count = 0, unfinished = 0;
    for (size_t i = 0; i < flow_count; i++) {
        if (flows[i].start == RW_NEVER || flows[i].start > stopped_at ||
            !rw_is_after_warm_up(job, flows[i].start))
            continue;
        bool finished = rw_traffic_finished(&flows[i]);
        rw_time time = finished ? flows[i].end - flows[i].start
                                : RW_MAX(stopped_at - flows[i].start, least[i]);
        ratios[count] = rw_slowdown_of(time, least[i]);
        total += ratios[count++];
        delay += (double)(time - least[i]);
        unfinished += !finished;
    }
    if (!count)
        return (rw_flow_slowdown){0};
    double p99 = rw_select_real(ratios, count, rw_p99_index(count));
    return (rw_flow_slowdown){total / (double)count, rw_select_real(ratios, count, (count - 1) / 2),
                              p99, (rw_time)(delay / (double)count), unfinished};
}

/* Which jobs have a slowdown depends on the scenario alone, and never on how the run went. */
rw_status rw_find_flow_slowdowns(rw_result *result, rw_diag *diag) {
    const rw_workload *workload = &result->model->workload;
    for (uint32_t i = 0; i < workload->job_count; i++) {
        rw_job_result *job = &result->jobs[i];
        bool is_poisson = rw_has_random_arrivals(&workload->jobs[i]);
        rw_time span = span_of_arrivals(workload, &workload->jobs[i]);
        if (!workload->jobs[i].flow_count || !(is_poisson || span))
            continue;
        rw_time *least = rw_least_flow_times(result, i);
        double *ratios = RW_NEW(double, job->traffic_count);
        bool fits = least && ratios;
        if (fits)
            job->slowdown =
                summarise(&workload->jobs[i], result->traffic.items + job->first_traffic,
                          job->traffic_count, least, workload->jobs[i].start + job->time, ratios);
        free(least);
        free(ratios);
        if (!fits)
            return rw_fail_memory(diag);
        job->follows_arrivals =
            rw_has_flow_slowdown(job) && (is_poisson || span > (job->bound - job->lead) / 2);
    }
    return RW_OK;
}
