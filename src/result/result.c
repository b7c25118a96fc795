#include "result/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/time_sort.h"
#include "result/recording.h"
#include "workload/training/step.h"

const char *const rw_drop_names[RW_DROP_REASONS] = {
    "queue_full", "control_queue_full", "headroom_full", "link_loss",
    "link_down",  "blackhole",          "no_route"};
const char *const rw_counter_names[RW_COUNTERS] = {"data",      "retransmitted", "dropped",
                                                   "trimmed",   "marked",        "pauses",
                                                   "reordered", "acks",          "link_retries"};

rw_status rw_result_init(rw_result *result, const rw_model *model, const char *engine,
                         rw_diag *diag) {
    *result = (rw_result){.model = model,
                          .engine = engine,
                          .jobs = RW_NEW(rw_job_result, model->workload.job_count),
                          .links = RW_NEW(rw_link_result, rw_port_count(&model->fabric)),
                          .troubles = RW_NEW(rw_link_trouble, rw_port_count(&model->fabric)),
                          .bottleneck = RW_NONE,
                          .busiest_gpu = RW_NONE};
    return result->jobs && result->links && result->troubles ? RW_OK : rw_fail_memory(diag);
}

void rw_result_free(rw_result *result) {
    for (uint32_t i = 0; result->jobs && i < result->model->workload.job_count; i++) {
        free(result->jobs[i].reason);
        free(result->jobs[i].stages);
        free(result->jobs[i].goodput);
        for (size_t effect = 0; effect < result->jobs[i].fault_effects.count; effect++)
            free(result->jobs[i].fault_effects.items[effect].faults);
        free(result->jobs[i].fault_effects.items);
    }
    rw_recording_free(result->recording);
    free(result->verdict);
    free(result->troubles);
    free(result->jobs);
    free(result->traffic.items);
    free(result->links);
    *result = (rw_result){0};
}

static int compare_pairs(const void *left, const void *right) {
    const rw_traffic *a = left, *b = right;
    uint64_t first = rw_pair_label(a->from, a->to), second = rw_pair_label(b->from, b->to);
    return first != second ? RW_COMPARE(first, second) : RW_COMPARE(a->via, b->via);
}

static bool are_in_order(const rw_traffic *pairs, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (compare_pairs(&pairs[i - 1], &pairs[i]) > 0)
            return false;
    return true;
}

/* Each sender's pairs mostly come together, and often in order, so they are sorted apart first. */
static void sort_pairs(rw_traffic *pairs, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pairs[end].from == pairs[first].from)
            end++;
        if (!are_in_order(pairs + first, end - first))
            qsort(pairs + first, end - first, sizeof *pairs, compare_pairs);
    }
    if (!are_in_order(pairs, count))
        qsort(pairs, count, sizeof *pairs, compare_pairs);
}

/* The pairs of a lone job in one partition need no copy. False if they are not such. */
static bool take_over_pairs(rw_result *result, rw_runner *runner) {
    rw_partition *partition = runner->partitions;
    if (runner->partition_count > 1 || runner->workload->job_count > 1 || !partition->pairs.count)
        return false;
    result->traffic.items = partition->pairs.items;
    result->traffic.capacity = partition->pairs.capacity;
    result->traffic.count = result->jobs->traffic_count = partition->pairs.count;
    partition->pairs.items = NULL;
    partition->pairs.count = partition->pairs.capacity = 0;
    return true;
}

static void add_traffic(rw_result *result, const rw_traffic *traffic) {
    rw_job_result *job = &result->jobs[traffic->job];
    result->traffic.items[job->first_traffic + job->traffic_count++] = *traffic;
}

static bool copy_traffic(rw_result *result, const rw_runner *runner) {
    const rw_workload *workload = runner->workload;
    const rw_partition *partitions_end = runner->partitions + runner->partition_count;
    for (const rw_partition *partition = runner->partitions; partition < partitions_end;
         partition++)
        for (size_t i = 0; i < partition->pairs.count; i++)
            result->jobs[partition->pairs.items[i].job].traffic_count++;
    for (uint32_t j = 0; j < workload->job_count; j++) {
        result->jobs[j].first_traffic = result->traffic.count;
        result->traffic.count += result->jobs[j].traffic_count + workload->jobs[j].flow_count;
        result->jobs[j].traffic_count = 0;
    }
    if (!RW_RESERVE(result->traffic, result->traffic.count + 1))
        return false;
    for (size_t i = 0; i < workload->flows.count; i++)
        add_traffic(result, &runner->flows.items[i]);
    for (const rw_partition *partition = runner->partitions; partition < partitions_end;
         partition++)
        for (size_t i = 0; i < partition->pairs.count; i++)
            add_traffic(result, &partition->pairs.items[i]);
    return true;
}

/* Collects each job's traffic from the runner. Plain flows keep their order, and the GPU pairs of
 * other jobs are sorted. */
static bool gather_traffic(rw_result *result, rw_runner *runner) {
    if (!take_over_pairs(result, runner) && !copy_traffic(result, runner))
        return false;
    for (uint32_t j = 0; j < runner->workload->job_count; j++)
        if (rw_has_programs(&runner->workload->jobs[j]))
            sort_pairs(result->traffic.items + result->jobs[j].first_traffic,
                       result->jobs[j].traffic_count);
    return true;
}

static bool summarise_flows(rw_job_result *job, const rw_job *settings, const rw_traffic *flows) {
    rw_timed *times = RW_NEW(rw_timed, job->traffic_count);
    size_t count = 0;
    if (!times)
        return false;
    for (size_t i = 0; i < job->traffic_count; i++)
        if (rw_traffic_finished(&flows[i]) && rw_is_after_warm_up(settings, flows[i].start))
            times[count++].at = flows[i].end - flows[i].start;
    bool fits = rw_sort_by_time(times, count);
    if (count) {
        job->median_flow = times[(count - 1) / 2].at;
        job->p99_flow = times[rw_p99_index(count)].at;
        job->slowest_flow = times[count - 1].at;
    }
    free(times);
    return fits;
}

/* Averages the ranks' compute and exposed communication. The caller takes the rest of the job's
 * time as bubble. */
static void take_accounts(rw_job_result *out, const rw_rank_state *ranks, uint32_t count) {
    double compute = 0, exposed[RW_PURPOSES] = {0};
    for (const rw_rank_state *rank = ranks; rank < ranks + count; rank++) {
        compute += (double)rank->account.compute;
        for (int purpose = 0; purpose < RW_PURPOSES; purpose++) {
            exposed[purpose] += (double)rank->account.exposed[purpose];
            out->bytes_by_purpose[purpose] += rank->account.bytes[purpose];
        }
    }
    out->compute = (rw_time)(compute / count);
    for (int purpose = 0; purpose < RW_PURPOSES; purpose++) {
        out->exposed += out->exposed_by_purpose[purpose] = (rw_time)(exposed[purpose] / count);
        out->bytes += out->bytes_by_purpose[purpose];
    }
}

bool rw_has_packets(const rw_result *result) {
    return strcmp(result->engine, "packet") == 0;
}

uint32_t rw_stage_count(const rw_model *model, uint32_t job) {
    return model->workload.jobs[job].kind == RW_MODEL_JOB
               ? model->workload.jobs[job].training->parallel.pipeline
               : 1;
}

static bool take_stages(rw_result *result, const rw_runner *runner, uint32_t job) {
    uint32_t count = rw_stage_count(result->model, job),
             each = runner->workload->jobs[job].ranks / count;
    rw_stage_result *stages = result->jobs[job].stages = RW_NEW(rw_stage_result, count);
    for (uint32_t i = 0; stages && i < count; i++) {
        rw_job_result stage = {0};
        take_accounts(&stage, runner->ranks + runner->first_rank[job] + (size_t)i * each, each);
        stages[i] = (rw_stage_result){stage.compute, stage.exposed};
    }
    return stages != NULL;
}

static rw_status take_job(rw_result *result, const rw_runner *runner, uint32_t index,
                          rw_time stopped_at, rw_diag *diag) {
    const rw_job *job = &runner->workload->jobs[index];
    rw_job_result *out = &result->jobs[index];
    const rw_traffic *traffic = result->traffic.items + out->first_traffic;
    rw_time end = job->start, first = rw_has_programs(job) ? job->start : RW_NEVER;
    uint64_t listed = 0;
    for (size_t i = 0; i < out->traffic_count; i++) {
        listed += traffic[i].bytes;
        first = RW_MIN(first, traffic[i].start);
        if (rw_traffic_finished(&traffic[i]))
            end = RW_MAX(end, traffic[i].end);
        else
            out->unfinished++;
    }
    out->completed = !out->unfinished;
    out->waiting_rank = RW_NONE;
    for (uint32_t i = runner->first_rank[index]; i < runner->first_rank[index + 1]; i++) {
        const rw_rank_state *rank = &runner->ranks[i];
        if (rank->unfinished && out->waiting_rank == RW_NONE) {
            out->waiting_rank = i - runner->first_rank[index];
            out->waiting_at = rank->last_begun;
        }
        out->completed &= rank->repeats_done == job->repeat;
        end = RW_MAX(end, rank->end);
        out->active_until = RW_MAX(out->active_until, rank->since);
    }
    out->active_until = RW_MAX(out->active_until, end);
    if (rw_has_programs(job))
        take_accounts(out, runner->ranks + runner->first_rank[index], job->ranks);
    else
        out->bytes = listed;
    out->time = RW_MAX((out->completed ? end : stopped_at) - job->start, 0);
    out->bubble = RW_MAX(out->time - out->compute - out->exposed, 0);
    result->time = RW_MAX(result->time, out->completed ? end : stopped_at);
    result->completed &= out->completed;
    result->began = RW_MIN(result->began, first);
    out->lead = first == RW_NEVER ? 0 : first - job->start;
    if (out->completed ? out->bytes != job->bytes || listed != job->bytes : out->bytes > job->bytes)
        return rw_fail(diag, RW_EINTERNAL, "job %u delivered %" PRIu64 " bytes of %" PRIu64, index,
                       out->bytes, job->bytes);
    bool fits = rw_has_programs(job) ? take_stages(result, runner, index)
                                     : summarise_flows(out, job, traffic);
    return fits ? RW_OK : rw_fail_memory(diag);
}

rw_status rw_result_take_jobs(rw_result *result, rw_runner *runner, rw_time stopped_at,
                              rw_diag *diag) {
    rw_runner_settle(runner);
    if (!gather_traffic(result, runner))
        return rw_fail_memory(diag);
    result->completed = true;
    result->began = RW_NEVER;
    for (uint32_t i = 0; i < runner->workload->job_count; i++)
        RW_TRY(take_job(result, runner, i, stopped_at, diag));
    return RW_OK;
}

static rw_time link_span(const rw_result *result, uint32_t port) {
    return RW_MAX(RW_MAX(result->time, result->links[port].last_sent) - result->began, 1);
}

double rw_busiest_gpu_utilization(const rw_result *result) {
    double share =
        (double)result->busiest_gpu_time / (double)RW_MAX(result->time - result->began, 1);
    return RW_MIN(share, 1);
}

double rw_link_mean_rate(const rw_result *result, uint32_t port) {
    const rw_fabric *fabric = &result->model->fabric;
    rw_time from = RW_MIN(result->began, result->time); /* It may never have begun. */
    return rw_cable_mean_rate(&result->model->faults, fabric->ports[port].cable,
                              rw_port_link(fabric, port)->rate, from,
                              from + link_span(result, port));
}

double rw_link_utilization(const rw_result *result, uint32_t port) {
    double need =
        rw_transfer_ps((double)result->links[port].bytes, rw_link_mean_rate(result, port));
    double share = need / (double)link_span(result, port);
    return RW_MIN(share, 1);
}

double rw_link_mean_queue(const rw_result *result, uint32_t port) {
    return result->links[port].queue_area / (double)link_span(result, port);
}

double rw_algorithm_bandwidth(const rw_result *result, uint32_t job) {
    const rw_job *j = &result->model->workload.jobs[job];
    if (!result->jobs[job].completed || !result->jobs[job].time)
        return 0;
    return (double)rw_job_schedule(&result->model->workload, j)->size * j->repeat /
           (double)result->jobs[job].time * 1e3;
}

double rw_bus_bandwidth(const rw_result *result, uint32_t job) {
    const rw_job *j = &result->model->workload.jobs[job];
    return rw_algorithm_bandwidth(result, job) *
           rw_bus_factor(rw_job_schedule(&result->model->workload, j)->collective, j->ranks);
}

double rw_tokens_per_second(const rw_result *result, uint32_t job) {
    const rw_job *j = &result->model->workload.jobs[job];
    if (!result->jobs[job].completed || !result->jobs[job].time)
        return 0;
    return j->tokens * j->repeat / (double)result->jobs[job].time * (double)RW_SECOND;
}

double rw_mfu(const rw_result *result, uint32_t job) {
    const rw_job *j = &result->model->workload.jobs[job];
    const rw_training *t = j->training;
    return rw_tokens_per_second(result, job) / j->ranks * rw_model_operations(&t->model) /
           (rw_peak_tflops(t->gpu, rw_running_precision(t)) * 1e12);
}
