#include "engine/hybrid/whole_run.h"

#include <math.h>
#include <string.h>

#include "engine/hybrid/trains.h"
#include "engine/packet/core/engine.h"
#include "result/recording.h"
#include "workload/effort.h"

/* CPU seconds, as effort.h estimates them. Trains grow until the run needs the first. It may need
 * the second, or for an exposed job the third, if that is no more than this share of what single
 * packets would. */
#define AIM 1.2
#define USUAL_SECONDS 24.0
#define MOST_SECONDS 120.0
#define MOST_SHARE 0.3
#define MOST_FLAPPING_SECONDS 600.0 /* As single packets. */
/* Samples are worth their error if the workload has this many times the packets that they may send.
 */
#define LEAST_SAVING 1.5

/* A flap with a longer cycle than this many timeouts costs the same in each. */
enum { FLAP_TIMEOUTS = 4 };

uint32_t rw_whole_run_train(const rw_log *log, bool is_exposed) {
    const rw_workload *workload = &log->model->workload;
    uint32_t mtu = log->model->network.transport.mtu;
    uint32_t longest = rw_longest_train(&log->trains, 1, 1);
    if (longest == 1)
        return 0;
    double limit = is_exposed ? MOST_SECONDS : USUAL_SECONDS;
    double singly = rw_packet_seconds(workload, mtu, limit / MOST_SHARE);
    uint32_t train = (uint32_t)fmin(fmax(ceil(singly / AIM), 1), longest);
    double most = fmin(fmax(MOST_SHARE * singly, 4 * AIM), limit);
    return rw_packet_seconds(workload, train * mtu, most) <= most ? train : 0;
}

bool rw_may_need_every_packet(const rw_model *model) {
    bool flaps = false;
    for (size_t i = 0; i < model->faults.list.count; i++)
        flaps |=
            model->faults.list.items[i].kind == RW_FLAP &&
            model->faults.list.items[i].period < FLAP_TIMEOUTS * model->network.transport.timeout;
    return flaps && rw_packet_seconds(&model->workload, model->network.transport.mtu,
                                      MOST_FLAPPING_SECONDS) <= MOST_FLAPPING_SECONDS;
}

bool rw_samples_save_little(const rw_log *log, const rw_windows *windows) {
    double seconds = 0;
    for (const rw_window *w = windows->items; w < windows->items + windows->count; w++)
        seconds +=
            w->packets == UINT64_MAX ? 0 : LEAST_SAVING * RW_PACKET_COST * (double)w->packets;
    return seconds > 0 && !log->loses_at_random && !rw_allows_trains(&log->trains) &&
           rw_packet_seconds(&log->model->workload, log->model->network.transport.mtu, seconds) <=
               seconds;
}

static void *copy_into(rw_arena *arena, const void *items, size_t bytes) {
    void *copy = rw_arena_take(arena, bytes + 1);
    return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

/* Undoes the flow engine's shortcuts, so that every rank runs and every message is sent. */
static bool follow_everything(rw_workload *workload, rw_arena *arena) {
    workload->jobs = copy_into(arena, workload->jobs, workload->job_count * sizeof(rw_job));
    workload->calls.items =
        copy_into(arena, workload->calls.items, workload->calls.count * sizeof(rw_call));
    if (!workload->jobs || !workload->calls.items)
        return false;
    for (uint32_t job = 0; job < workload->job_count; job++)
        workload->jobs[job].in_lockstep = false;
    for (size_t call = 0; call < workload->calls.count; call++) {
        workload->calls.items[call].whole = false;
        workload->calls.items[call].next_in_lockstep = 0;
    }
    return true;
}

rw_status rw_whole_run_begin(rw_whole_run *run, uint32_t train, const rw_run_options *options,
                             rw_result *result, rw_engine **engine, rw_diag *diag) {
    const rw_model *model = result->model;
    *run = (rw_whole_run){*model, .options = *options};
    run->model.engine = RW_PACKET_ENGINE;
    run->model.record.followed_count = 0;
    run->model.record.captured = RW_NONE;
    if (!follow_everything(&run->model.workload, &run->arena) ||
        !rw_use_trains(&run->model.network, train, 1, &run->arena))
        return rw_fail_memory(diag);
    run->options.threads = rw_packet_threads_for(model, options->threads);
    run->options.processes = NULL;
    if (options->only_job)
        run->options.only_job = &run->model.workload.jobs[options->only_job - model->workload.jobs];
    result->model = &run->model;
    return rw_packet_engine.create(&run->options, result, engine, diag);
}

void rw_whole_run_end(rw_whole_run *run, const rw_model *model, rw_result *result) {
    result->model = model;
    if (result->recording)
        result->recording->model = model;
    rw_arena_free(&run->arena);
}
