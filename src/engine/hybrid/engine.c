#include "engine/hybrid/engine.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread_pool.h"
#include "engine/hybrid/company.h"
#include "engine/hybrid/corrections.h"
#include "engine/hybrid/estimates.h"
#include "engine/hybrid/exposure.h"
#include "engine/hybrid/haste.h"
#include "engine/hybrid/trains.h"
#include "engine/hybrid/whole_run.h"
#include "result/recording.h"

/* The shares of the progress that are reported once the first run, and the samples, have ended. */
#define LOGGED 0.1
#define SAMPLED 0.9

typedef struct {
    rw_engine engine;
    const rw_run_options *options;
    rw_run_options flow_options;
    double share_before, share; /* The part of the progress that the present flow run is. */
    rw_result *result;
    rw_log log;
    rw_windows windows;
    rw_findings *findings; /* By window. */
    rw_corrections corrections;
    rw_flow_hooks hooks;
    rw_whole_run whole_run;
    uint32_t whole_train; /* If not 0, the final run is that one, with trains of this length. */
    rw_engine *last;      /* The final run. NULL until the samples have run. */
    atomic_bool is_interrupted;
} hybrid_engine;

/* Each thread takes the next window that none has begun. */
typedef struct {
    hybrid_engine *hybrid;
    uint32_t threads_each;
    atomic_size_t next;
    rw_status *statuses; /* By window, as are the messages. */
    rw_diag *diags;
} sampler;

static bool report(hybrid_engine *e, rw_time now, double share) {
    if (e->options->report && !e->options->report(e->options->context, now, share))
        e->is_interrupted = true;
    return !e->is_interrupted;
}

static bool report_flows(void *context, rw_time now, double share) {
    hybrid_engine *e = context;
    return report(e, now, e->share_before + e->share * share);
}

static bool report_samples(void *context) {
    sampler *s = context;
    double begun = (double)RW_MIN(s->next, s->hybrid->windows.count);
    return report(s->hybrid, 0,
                  LOGGED + (SAMPLED - LOGGED) * (begun - 1) / (double)s->hybrid->windows.count);
}

static bool is_wanted(void *context) {
    return !((sampler *)context)->hybrid->is_interrupted;
}

static void run_samples(void *context, uint32_t worker) {
    sampler *s = context;
    hybrid_engine *e = s->hybrid;
    /* Only the caller's thread may report. */
    rw_sampling sampling = {s->threads_each, worker ? is_wanted : report_samples, s};
    for (size_t i; !e->is_interrupted && (i = s->next++) < e->windows.count;) {
        rw_findings *findings = &e->findings[i];
        s->statuses[i] =
            rw_measure_window(&e->log, &e->windows.items[i], &sampling, findings, &s->diags[i]);
        for (size_t m = 0; m < findings->measurements.count; m++)
            findings->measurements.items[m].window = (uint32_t)i;
    }
}

/* Windows that each hold much of the budget share the threads, and the others fill in. */
static uint32_t large_windows(const rw_windows *windows) {
    uint64_t most = 0;
    uint32_t count = 0;
    for (const rw_window *w = windows->items; w < windows->items + windows->count; w++)
        most = w->packets == UINT64_MAX ? most : RW_MAX(most, w->packets);
    for (const rw_window *w = windows->items; w < windows->items + windows->count; w++)
        count += w->packets != UINT64_MAX && w->packets >= most / 4;
    return RW_MAX(count, 1);
}

static rw_status take_samples(hybrid_engine *e, rw_diag *diag) {
    size_t count = e->windows.count;
    uint32_t workers = RW_MIN(e->options->threads, large_windows(&e->windows));
    sampler s = {e, e->options->threads / workers, 0, RW_NEW(rw_status, count),
                 RW_NEW(rw_diag, count)};
    rw_thread_pool *pool = NULL;
    e->findings = RW_NEW(rw_findings, count);
    rw_status status = e->findings && s.statuses && s.diags
                           ? rw_thread_pool_start(&pool, workers, run_samples, &s, diag)
                           : rw_fail_memory(diag);
    if (status == RW_OK)
        rw_thread_pool_run(pool);
    rw_thread_pool_stop(pool);
    for (size_t i = 0; status == RW_OK && i < count; i++)
        if (s.statuses[i] != RW_OK)
            status = rw_fail(diag, s.statuses[i], "%s", s.diags[i].error);
    free(s.statuses);
    free(s.diags);
    return status;
}

/* Runs the flow engine only for what the hooks see. `closes_log` if they write it. */
static rw_status watch_flows(hybrid_engine *e, rw_flow_hooks hooks, bool closes_log,
                             rw_diag *diag) {
    rw_run_options options = e->flow_options;
    rw_result result;
    rw_engine *engine = NULL;
    options.record = false;
    e->share_before = closes_log ? 0 : LOGGED;
    e->share = LOGGED - e->share_before;
    rw_status status = rw_result_init(&result, e->result->model, rw_flow_engine.name, diag);
    if (status == RW_OK)
        status = rw_flow_engine.create(&options, &result, &engine, diag);
    if (status == RW_OK) {
        rw_hook_flows(engine, &hooks);
        status = rw_flow_engine.run_until(engine, RW_NEVER, RW_STOP_AT_LIMIT, diag);
    }
    if (engine && closes_log) {
        rw_log_close(&e->log, engine->now);
        e->log.was_uncontended = rw_flows_were_uncontended(engine);
    }
    if (engine)
        rw_flow_engine.destroy(engine);
    rw_result_free(&result);
    return status == RW_OK && e->log.out_of_memory ? rw_fail_memory(diag) : status;
}

static rw_status begin_final_run(hybrid_engine *e, rw_flow_hooks hooks, rw_diag *diag) {
    e->hooks = hooks;
    RW_TRY(rw_flow_engine.create(&e->flow_options, e->result, &e->last, diag));
    rw_hook_flows(e->last, &e->hooks);
    return RW_OK;
}

/* See rw_correct_logged_run. */
static bool has_only_arrivals(const rw_log *log) {
    bool holds = !log->model->faults.list.count && !log->loses_at_random;
    for (uint32_t job = 0; job < log->model->workload.job_count; job++)
        holds &= log->has_arrivals[job];
    return holds;
}

/* A caller that follows the final run `in_steps` needs it to begin after the samples. */
static rw_status write_log(hybrid_engine *e, bool in_steps, rw_diag *diag) {
    if (in_steps || !has_only_arrivals(&e->log)) {
        RW_TRY(watch_flows(e, rw_log_hooks(&e->log), true, diag));
    } else {
        e->share = LOGGED;
        RW_TRY(begin_final_run(e, rw_log_hooks(&e->log), diag));
        RW_TRY(rw_flow_engine.run_until(e->last, RW_NEVER, RW_STOP_AT_LIMIT, diag));
        rw_log_close(&e->log, e->last->now);
    }
    return !e->log.out_of_memory && rw_find_logged_companies(&e->log) ? RW_OK
                                                                      : rw_fail_memory(diag);
}

static rw_status find_exposure(hybrid_engine *e, rw_diag *diag) {
    rw_exposure exposure;
    rw_status status = rw_exposure_init(&exposure, &e->log)
                           ? watch_flows(e, rw_exposure_hooks(&exposure), false, diag)
                           : rw_fail_memory(diag);
    e->log.is_unexposed = status == RW_OK && !rw_is_exposed(&exposure);
    free(exposure.ends);
    return status;
}

/* Sets `whole_train`, or else chooses the windows. */
static rw_status choose_method(hybrid_engine *e, bool in_steps, rw_diag *diag) {
    uint32_t train = rw_whole_run_train(&e->log, false);
    bool can_queue = train && rw_calls_can_queue(e->log.model);
    bool flaps = rw_may_need_every_packet(e->log.model);
    if (!can_queue || flaps) {
        RW_TRY(write_log(e, in_steps, diag));
        can_queue = rw_log_can_queue(&e->log);
    }
    train = flaps && e->log.has_timeouts ? 1 : train;
    if (!can_queue) /* Its few samples can afford single packets. */
        e->log.trains = (rw_train_limits){0};
    e->whole_train = can_queue && !e->is_interrupted ? train : 0;
    if (e->whole_train || e->is_interrupted)
        return RW_OK;
    bool has_trains = rw_allows_trains(&e->log.trains);
    if (has_trains)
        RW_TRY(find_exposure(e, diag));
    if (e->is_interrupted)
        return RW_OK;
    if (!rw_choose_windows(&e->log, &e->windows))
        return rw_fail_memory(diag);
    if (has_trains && !e->log.is_unexposed && !rw_windows_settle(&e->windows))
        e->whole_train = rw_whole_run_train(&e->log, true);
    if (!e->options->always_samples && rw_samples_save_little(&e->log, &e->windows))
        e->whole_train = 1;
    if (e->whole_train)
        rw_windows_free(&e->windows);
    return RW_OK;
}

/* For a logged run that cannot be the final one after all. */
static void discard_final_run(hybrid_engine *e) {
    if (!e->last)
        return;
    rw_flow_engine.destroy(e->last);
    rw_recording_free(e->result->recording);
    e->last = NULL;
    e->result->recording = NULL;
}

static rw_status prepare(hybrid_engine *e, bool in_steps, rw_diag *diag) {
    if (!rw_log_init(&e->log, e->result->model))
        return rw_fail_memory(diag);
    RW_TRY(choose_method(e, in_steps, diag));
    if (e->whole_train) {
        discard_final_run(e);
        return rw_whole_run_begin(&e->whole_run, e->whole_train, e->options, e->result, &e->last,
                                  diag);
    }
    RW_TRY(take_samples(e, diag));
    if (!rw_corrections_init(&e->corrections, &e->log, e->findings, e->windows.count))
        return rw_fail_memory(diag);
    if (e->last && !e->is_interrupted && rw_correct_logged_run(&e->corrections))
        return RW_OK;
    discard_final_run(e);
    e->share_before = SAMPLED;
    e->share = 1 - SAMPLED;
    RW_TRY(begin_final_run(e, rw_correction_hooks(&e->corrections), diag));
    if (e->is_interrupted)
        rw_interrupt_flows(e->last);
    return RW_OK;
}

static rw_status create(const rw_run_options *options, rw_result *result, rw_engine **engine,
                        rw_diag *diag) {
    hybrid_engine *e = RW_NEW(hybrid_engine, 1);
    if (!e)
        return rw_fail_memory(diag);
    e->engine.ops = &rw_hybrid_engine;
    e->options = options;
    e->result = result;
    e->flow_options =
        (rw_run_options){1, report_flows, e, options->only_job, .record = options->record};
    *engine = &e->engine;
    return RW_OK;
}

static rw_status run_until(rw_engine *engine, rw_time limit, rw_stop stop, rw_diag *diag) {
    hybrid_engine *e = (hybrid_engine *)engine;
    if (!e->last)
        RW_TRY(prepare(e, limit != RW_NEVER || stop != RW_STOP_AT_LIMIT, diag));
    RW_TRY(e->last->ops->run_until(e->last, limit, stop, diag));
    engine->now = e->last->now;
    engine->has_ended = e->last->has_ended;
    return e->log.out_of_memory ? rw_fail_memory(diag) : RW_OK;
}

static bool explain_stall(rw_job_result *job) {
    char text[RW_MESSAGE_BYTES] = "";
    rw_append(text, sizeof text,
              "its traffic stalled in a sample, and 'engine: packet' gives the cause; %s",
              job->reason);
    free(job->reason);
    job->reason = strdup(text);
    return job->reason;
}

/* Haste keeps a slow control's cuts and recoveries in proportion, but not their details. */
static void warn_of_slow_recovery(const hybrid_engine *e, rw_diag *diag) {
    const rw_network_settings *network = &e->result->model->network;
    uint64_t sampled = 0;
    for (size_t i = 0; i < e->windows.count; i++)
        sampled += e->findings[i].counters.counters[RW_DATA_PACKETS];
    if (rw_recovers_slowly(network) && !e->log.is_unexposed && !rw_windows_settle(&e->windows) &&
        e->result->counters[RW_MARKS] && 2 * sampled < e->result->counters[RW_DATA_PACKETS])
        rw_warn(
            diag, RW_NOWHERE,
            "%s cut rates in the hybrid engine's samples, which shorten its slow recovery, so "
            "the time can be off by a tenth or more; check a smaller case with 'engine: packet'",
            network->transport.congestion->module.name);
}

static rw_status finish_whole_run(hybrid_engine *e, rw_diag *diag) {
    RW_TRY(e->last->ops->finish(e->last, diag));
    rw_count_dropped_packets(e->result);
    e->result->samples = 1;
    e->result->packet_share = 1;
    e->result->train = e->whole_train;
    e->result->is_exact = e->whole_train == 1;
    return RW_OK;
}

static rw_status finish(rw_engine *engine, rw_diag *diag) {
    hybrid_engine *e = (hybrid_engine *)engine;
    assert(engine->has_ended);
    if (e->whole_train)
        return finish_whole_run(e, diag);
    rw_correct_arrivals(&e->corrections, e->last->runner);
    RW_TRY(rw_flow_engine.finish(e->last, diag));
    for (uint32_t job = 0; job < e->result->model->workload.job_count; job++)
        if (e->corrections.has_stalled[job] && !explain_stall(&e->result->jobs[job]))
            return rw_fail_memory(diag);
    double payload = 0;
    for (size_t i = 0; i < e->windows.count; i++) {
        rw_add_estimates(e->result, &e->findings[i], e->corrections.represented[i]);
        payload += e->findings[i].payload;
        uint32_t train = rw_haste_of(&e->log, &e->windows.items[i]).train;
        if (e->findings[i].counters.counters[RW_DATA_PACKETS])
            e->result->train = RW_MAX(e->result->train, train);
    }
    warn_of_slow_recovery(e, diag);
    e->result->samples = (uint32_t)e->windows.count;
    e->result->packet_share =
        RW_MIN(payload / (double)RW_MAX(e->result->model->workload.bytes, 1), 1);
    return RW_OK;
}

static void destroy(rw_engine *engine) {
    hybrid_engine *e = (hybrid_engine *)engine;
    if (e->last)
        e->last->ops->destroy(e->last);
    if (e->whole_train)
        rw_whole_run_end(&e->whole_run, e->log.model, e->result);
    rw_corrections_free(&e->corrections);
    for (size_t i = 0; e->findings && i < e->windows.count; i++)
        rw_findings_free(&e->findings[i]);
    free(e->findings);
    rw_windows_free(&e->windows);
    rw_log_free(&e->log);
    free(e);
}

const rw_engine_ops rw_hybrid_engine = {"hybrid", create, NULL, NULL, run_until, finish, destroy};
