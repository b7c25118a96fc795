#include "result/arrivals.h"

#include <stdlib.h>

#include "result/bound.h"

/* A flow that waits on a trigger starts when the network lets it, and so is no arrival. */
static bool arrives_for_most_of_its_time(const rw_result *result, uint32_t index) {
    const rw_workload *workload = &result->scenario->workload;
    const rw_job *job = &workload->jobs[index];
    const rw_job_result *measured = &result->jobs[index];
    rw_time first = job->start + measured->lead, last = first;
    for (uint32_t i = job->first_flow; i < job->first_flow + job->flow_count; i++)
        if (workload->flows.items[i].waits_on == RW_NONE)
            last = RW_MAX(last, workload->flows.items[i].start);
    return measured->completed && last - first > (measured->time - measured->lead) / 2;
}

static rw_flow_slowdown summarise(const rw_traffic *flows, const rw_time *least, double *ratios,
                                  size_t count) {
    double total = 0, delay = 0;
    for (size_t i = 0; i < count; i++) {
        rw_time time = flows[i].end - flows[i].start;
        ratios[i] = least[i] ? (double)time / (double)least[i] : 1;
        total += ratios[i];
        delay += (double)(time - least[i]);
    }
    qsort(ratios, count, sizeof *ratios, rw_compare_reals);
    return (rw_flow_slowdown){total / (double)count, ratios[(count - 1) / 2],
                              ratios[rw_p99_index(count)], (rw_time)(delay / (double)count)};
}

rw_status rw_find_flow_slowdowns(rw_result *result, rw_diag *diag) {
    for (uint32_t i = 0; i < result->scenario->workload.job_count; i++) {
        rw_job_result *job = &result->jobs[i];
        if (!arrives_for_most_of_its_time(result, i))
            continue;
        rw_time *least = rw_least_flow_times(result, i);
        double *ratios = RW_NEW(double, job->traffic_count);
        bool fits = least && ratios;
        if (fits)
            job->slowdown = summarise(result->traffic.items + job->first_traffic, least, ratios,
                                      job->traffic_count);
        free(least);
        free(ratios);
        if (!fits)
            return rw_fail_memory(diag);
    }
    return RW_OK;
}
