/* The main loop of the packet engine, which engine.h describes. */
#include "engine/packet/core/engine.h"

#include <assert.h>
#include <stdlib.h>

#include "base/thread_pool.h"
#include "engine/packet/core/observer.h"
#include "engine/packet/core/outcome.h"
#include "engine/packet/core/round.h"
#include "engine/packet/core/sync.h"

/* Work is counted as the nodes that ran plus the packets that they received. */
enum {
    PORTS_PER_THREAD = 1024,
    /* Below this much work in a round, synchronizing threads costs more than it saves. */
    WORK_PER_THREAD = 128,
    WORK_PER_REPORT = 1 << 18,
};

uint32_t rw_packet_threads_for(const rw_model *model, uint32_t cores) {
    uint32_t worthwhile = rw_port_count(&model->fabric) / PORTS_PER_THREAD;
    return RW_MAX(RW_MIN(worthwhile, cores), 1);
}

/* One thread's part of a round. It first takes the packets that other workers sent it in the last
 * round. */
static void run_round(void *context, uint32_t thread) {
    const rw_simulation *sim = context;
    rw_shard *shard = &sim->own[thread];
    rw_worker *worker = &shard->worker;
    uint32_t number = worker->number;
    worker->outboxes = rw_outboxes_of(sim, sim->rounds, number);
    worker->earliest_remote_event = RW_NEVER;
    worker->routes = sim->convergence.current;
    if (worker->epoch != sim->convergence.epoch) {
        rw_lists_free(&worker->port_tables);
        worker->port_tables = (rw_lists){0};
    }
    worker->epoch = sim->convergence.epoch;
    for (uint32_t sender = 0; sender < sim->shard_count; sender++)
        rw_worker_collect(worker, &rw_outboxes_of(sim, sim->rounds + 1, sender)[number]);
    rw_calendar_open(&worker->calendar, &sim->round);
    if (worker->observer)
        rw_observe_window(worker);
    rw_run_due_nodes(sim, shard);
    shard->next = rw_calendar_next(&worker->calendar);
    if (worker->earliest_remote_event < RW_NEVER)
        shard->next = RW_MIN(
            shard->next, rw_calendar_window_of(&worker->calendar, worker->earliest_remote_event));
}

/* Plans the round of the window at `start`. All tiers must reach the same time before the routes
 * change, before the observer closes a bin, and by `limit`. A staggered window that spans such a
 * time runs in two halves. */
static rw_round plan_round(const rw_simulation *sim, rw_time start, rw_time from, rw_time limit) {
    rw_time middle = start + sim->lookahead, end = middle + sim->lookahead;
    rw_time bin_end = rw_observer_bin_end(sim->own->worker.observer);
    bool reaches_end = from == middle || (sim->is_staggered && end <= limit &&
                                          middle < RW_MIN(sim->convergence.next_change,
                                                          RW_MIN(bin_end, RW_LONGEST_RUN)));
    return (rw_round){start, from, reaches_end ? end : middle};
}

/* When the round of the window at `start` begins: there, or in its middle after a first half. */
static rw_time resumed_at(const rw_simulation *sim, rw_time start) {
    return sim->is_staggered && start == sim->round.start ? sim->round.until : start;
}

static void start_host_groups(rw_simulation *sim, const rw_job *only_job) {
    const rw_workload *workload = &sim->model->workload;
    for (uint32_t job = 0; job < workload->job_count; job++)
        if (!only_job || only_job == &workload->jobs[job])
            rw_runner_start(&sim->runner, job);
    for (rw_shard *shard = sim->own; shard < sim->own + sim->own_count; shard++) {
        for (uint32_t i = 0; i < shard->host_group_count; i++)
            if (shard->host_groups[i].timer_at != RW_NEVER)
                rw_calendar_wake(&shard->worker.calendar, i, shard->host_groups[i].timer_at);
        shard->next = rw_calendar_next(&shard->worker.calendar);
    }
}

typedef struct {
    rw_engine engine;
    const rw_run_options *options;
    rw_result *result;
    rw_simulation sim;
    rw_thread_pool *pool;
    rw_round_summary summary; /* Of the last round; valid if `has_summary`. */
    bool has_summary, is_busy;
    rw_ending ending;
    rw_time stopped_at;
    uint64_t unreported;   /* Work since the last report of progress. */
    uint64_t packet_limit; /* It pauses once it has sent so many; 0 for no limit. */
    bool may_continue;     /* False once the caller has asked to stop. */
} packet_engine;

static rw_status create(const rw_run_options *options, rw_result *result, rw_engine **engine,
                        rw_diag *diag) {
    packet_engine *e = RW_NEW(packet_engine, 1);
    if (!e)
        return rw_fail_memory(diag);
    *e = (packet_engine){{.ops = &rw_packet_engine}, options, result, .may_continue = true};
    e->engine.runner = &e->sim.runner;
    *engine = &e->engine;
    RW_TRY(rw_simulation_init(&e->sim, options, result, diag));
    RW_TRY(rw_thread_pool_start(&e->pool, e->sim.own_count, run_round, &e->sim, diag));
    start_host_groups(&e->sim, options->only_job);
    return RW_OK;
}

/* For a timer that was set between two rounds. */
static void wake_host_of(packet_engine *e, uint32_t gpu, rw_time at) {
    rw_simulation *sim = &e->sim;
    assert(!sim->processes && at >= e->engine.now);
    uint32_t nic = rw_nic_of_gpu(&sim->model->fabric, gpu);
    rw_shard *shard = rw_shard_of(sim, nic);
    rw_calendar_wake_host(&shard->worker.calendar, sim->node_of[nic] & ((1U << RW_NODE_BITS) - 1),
                          at);
    shard->next = RW_MIN(shard->next, rw_calendar_next(&shard->worker.calendar));
    e->has_summary = e->engine.has_ended = false;
}

static rw_status post_flow(rw_engine *engine, uint32_t index, rw_diag *diag) {
    const rw_flow *flow = &engine->runner->workload->flows.items[index];
    if (!rw_runner_post(engine->runner, index))
        return rw_fail_memory(diag);
    wake_host_of((packet_engine *)engine, flow->from, flow->start);
    return RW_OK;
}

static void release(rw_engine *engine, rw_held held, rw_time at) {
    wake_host_of((packet_engine *)engine, rw_runner_release(engine->runner, held, at), at);
}

static int compare_completions(const void *left, const void *right) {
    const rw_completion *a = left, *b = right;
    return a->at != b->at ? RW_COMPARE(a->at, b->at) : RW_COMPARE(a->flow, b->flow);
}

/* Moves the last round's completions to the engine's list, in an order that does not depend on the
 * workers. False when memory is short. */
static bool collect_completions(packet_engine *e) {
    rw_completions *all = &e->engine.completions;
    size_t first = all->count;
    for (rw_shard *shard = e->sim.own; shard < e->sim.own + e->sim.own_count; shard++) {
        rw_completions *own = &shard->worker.completions;
        for (size_t i = 0; i < own->count; i++)
            if (!RW_PUSH(*all, own->items[i]))
                return false;
        own->count = 0;
    }
    if (all->count > first + 1)
        qsort(all->items + first, all->count - first, sizeof *all->items, compare_completions);
    return true;
}

static void report_progress(packet_engine *e, const rw_round_summary *summary) {
    e->unreported += summary->work + 1;
    if (e->unreported < WORK_PER_REPORT || !e->options->report)
        return;
    double total = (double)RW_MAX(e->sim.model->workload.bytes, 1);
    e->unreported = 0;
    e->may_continue = e->options->report(e->options->context, e->sim.round.from,
                                         (double)summary->delivered / total);
}

/* Combines the state of all workers and processes after a round, and notes whether the run has
 * ended. */
static rw_round_summary summarize_round(packet_engine *e, bool *is_busy) {
    rw_simulation *sim = &e->sim;
    rw_round_summary summary = rw_summarize_workers(sim);
    *is_busy = summary.work >= (uint64_t)WORK_PER_THREAD * sim->own_count;
    summary.interrupted = !e->may_continue;
    if (sim->processes)
        rw_sync_processes(sim, &summary);
    e->ending = summary.next == RW_NEVER ? RW_RAN_OUT
                : summary.interrupted    ? RW_INTERRUPTED
                                         : RW_OUT_OF_TIME;
    e->stopped_at = RW_MAX(summary.last_activity,
                           e->ending == RW_RAN_OUT ? 0 : sim->round.from + sim->lookahead);
    e->engine.has_ended = resumed_at(sim, summary.next) >= RW_LONGEST_RUN || summary.interrupted;
    return summary;
}

static uint64_t count_of(const rw_simulation *sim, rw_counter counter) {
    uint64_t count = 0;
    for (const rw_shard *shard = sim->own; shard < sim->own + sim->own_count; shard++)
        count += shard->worker.counters[counter];
    return count;
}

/* A whole run resends its share too, so resent packets count only once they are by far the most. */
uint64_t rw_packets_sent(const rw_engine *engine) {
    const rw_simulation *sim = &((const packet_engine *)engine)->sim;
    return RW_MAX(count_of(sim, RW_DATA_PACKETS), count_of(sim, RW_RETRANSMITTED) / 4);
}

/* Runs only the rounds that end by `limit`, so that a flow can still be posted in the window that
 * holds it. A run without a limit also ends, since every wait has a timer and retries are
 * finite. */
static rw_status run_until(rw_engine *engine, rw_time limit, rw_stop stop, rw_diag *diag) {
    packet_engine *e = (packet_engine *)engine;
    rw_simulation *sim = &e->sim;
    bool reports_ends = rw_takes_posts(&sim->model->workload) || sim->model->workload.has_holds;
    for (;; sim->rounds++) {
        /* Summarize each round only once: a second exchange between processes would overwrite the
         * packets that the first one brought. */
        if (!e->has_summary)
            e->summary = summarize_round(e, &e->is_busy);
        e->has_summary = true;
        if (e->summary.out_of_memory || (reports_ends && !collect_completions(e)))
            return rw_fail_memory(diag);
        if (e->summary.violations)
            return rw_fail_for_violations(&sim->model->network, (uint32_t)e->summary.violations,
                                          diag);
        if (stop == RW_STOP_AT_COMPLETION && engine->completions.count)
            return RW_OK;
        rw_time start = e->summary.next, from = resumed_at(sim, start);
        if (engine->has_ended || from > limit - sim->lookahead ||
            (e->packet_limit && rw_packets_sent(engine) >= e->packet_limit))
            break;
        assert(start >= sim->round.start); /* Time never goes back. */
        report_progress(e, &e->summary);
        RW_TRY(rw_converge(&sim->convergence, from, diag));
        sim->round = plan_round(sim, start, from, e->options->always_halves ? 0 : limit);
        engine->now = RW_MAX(engine->now, sim->round.until);
        if (e->is_busy)
            rw_thread_pool_run(e->pool);
        else
            for (uint32_t w = 0; w < sim->own_count; w++)
                run_round(sim, w);
        e->has_summary = false;
    }
    engine->now = limit == RW_NEVER ? engine->now : RW_MAX(engine->now, limit);
    return RW_OK;
}

rw_status rw_run_packets(rw_engine *engine, uint64_t limit, rw_diag *diag) {
    packet_engine *e = (packet_engine *)engine;
    assert(!e->sim.processes && limit > 0);
    e->packet_limit = limit;
    return run_until(engine, RW_NEVER, RW_STOP_AT_COMPLETION, diag);
}

bool rw_packets_were_quiet(const rw_engine *engine) {
    const rw_simulation *sim = &((const packet_engine *)engine)->sim;
    return !count_of(sim, RW_MARKS) && !count_of(sim, RW_PAUSES) && !count_of(sim, RW_TRIMS) &&
           !count_of(sim, RW_RETRANSMITTED);
}

void rw_count_packets(rw_engine *engine) {
    packet_engine *e = (packet_engine *)engine;
    rw_collect_counters(&e->sim, engine->now, e->result);
}

static rw_status finish(rw_engine *engine, rw_diag *diag) {
    packet_engine *e = (packet_engine *)engine;
    assert(engine->has_ended);
    rw_thread_pool_stop(e->pool);
    e->pool = NULL;
    return rw_collect_outcome(&e->sim, e->ending, e->stopped_at, e->result, diag);
}

static void destroy(rw_engine *engine) {
    packet_engine *e = (packet_engine *)engine;
    rw_thread_pool_stop(e->pool);
    rw_simulation_free(&e->sim);
    free(engine->completions.items);
    free(e);
}

const rw_engine_ops rw_packet_engine = {"packet",  create, post_flow, release,
                                        run_until, finish, destroy};
