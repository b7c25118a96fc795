#include "engine/flow/engine.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/flow/caveats.h"
#include "engine/flow/collectives.h"
#include "engine/flow/messages.h"
#include "engine/flow/sharers.h"
#include "workload/runtime/partition.h"

enum { EVENTS_PER_REPORT = 1 << 12 };

typedef struct {
    rw_engine engine;
    const rw_run_options *options;
    rw_result *result;
    rw_ending ending;
    uint64_t events; /* Counts events, to pace the progress reports. */
    rw_network network;
    rw_runner runner;
    rw_messages messages;
    rw_collectives collectives;
} flow_engine;

static void send(void *context, const rw_message *message, uint32_t *connection, uint64_t label) {
    rw_messages_send(&((flow_engine *)context)->messages, message, connection, label);
}

static void wake(void *context, rw_time at, uint64_t token) {
    rw_event_list_add(&((flow_engine *)context)->network.event_list, at, RW_EVENT_WAKE, token);
}

static void collect(void *context, uint32_t call) {
    rw_collectives_begin(&((flow_engine *)context)->collectives, call);
}

static void complete(void *context, uint32_t flow, rw_time now) {
    flow_engine *e = context;
    e->network.event_list.out_of_memory |=
        !RW_PUSH(e->engine.completions, (rw_completion){now, flow});
}

static uint64_t subject_of(uint64_t event) {
    return event & ((1ULL << RW_TOKEN_BITS) - 1);
}

/* Flows are listed by sender, so those that start next lie far apart. */
static void prefetch_planned(const flow_engine *e) {
    enum { AHEAD = 4 };
    const rw_timed *soon = rw_planned_event(&e->network.event_list, AHEAD);
    if (soon && soon->value >> RW_TOKEN_BITS == RW_EVENT_WAKE)
        rw_runner_prefetch_wake(&e->runner, subject_of(soon->value));
}

static void handle_event(flow_engine *e, uint64_t event) {
    rw_network *network = &e->network;
    rw_event_kind kind = (rw_event_kind)(event >> RW_TOKEN_BITS);
    uint64_t subject = subject_of(event);
    switch (kind) {
    case RW_EVENT_DONE:
        rw_network_on_done(network, (uint32_t)subject);
        return;
    case RW_EVENT_RETRY:
        rw_network_on_retry(network, (uint32_t)subject);
        return;
    case RW_EVENT_UPDATE_RATES:
        return;
    case RW_EVENT_ARRIVAL:
        rw_messages_on_arrival(&e->messages, (uint32_t)subject);
        break;
    case RW_EVENT_ACKNOWLEDGEMENT:
        rw_messages_on_acknowledgement(&e->messages, (uint32_t)subject);
        break;
    case RW_EVENT_PHASE:
        rw_collectives_on_phase(&e->collectives, (uint32_t)subject);
        break;
    case RW_EVENT_CALL_END:
        rw_collectives_on_end(&e->collectives, (uint32_t)subject);
        break;
    case RW_EVENT_WAKE:
        prefetch_planned(e);
        rw_partition_on_wake(e->runner.partitions, subject, network->event_list.now);
        break;
    }
    network->last_activity = network->event_list.now;
}

static bool is_out_of_memory(const flow_engine *e) {
    return e->network.event_list.out_of_memory || e->runner.partitions->out_of_memory;
}

static rw_status check_violations(const rw_network *network, rw_diag *diag) {
    uint32_t violations = network->finder.violations;
    return violations ? rw_fail_for_violations(&network->model->network, violations, diag) : RW_OK;
}

static rw_status create(const rw_run_options *options, rw_result *result, rw_engine **engine,
                        rw_diag *diag) {
    const rw_workload *workload = &result->model->workload;
    flow_engine *e = RW_NEW(flow_engine, 1);
    if (!e)
        return rw_fail_memory(diag);
    *e = (flow_engine){{.ops = &rw_flow_engine},
                       options,
                       result,
                       .messages = {&e->network, &e->runner, {0}},
                       .collectives = {&e->network, &e->runner, .router = {.workload = workload}}};
    e->engine.runner = &e->runner;
    *engine = &e->engine;
    if (!rw_network_init(&e->network, result->model))
        return rw_fail_memory(diag);
    RW_TRY(rw_runner_init(&e->runner, workload, (rw_engine_calls){send, wake, collect, complete},
                          diag));
    RW_TRY(rw_recording_begin(result, options, &e->runner, RW_NS, diag));
    e->network.links.recording = result->recording;
    e->runner.partitions->engine = e;
    for (uint32_t job = 0; job < workload->job_count; job++)
        if (!options->only_job || options->only_job == &workload->jobs[job])
            rw_runner_start(&e->runner, job);
    rw_event_list_plan(&e->network.event_list);
    return RW_OK;
}

static rw_status post_flow(rw_engine *engine, uint32_t index, rw_diag *diag) {
    flow_engine *e = (flow_engine *)engine;
    assert(e->runner.workload->flows.items[index].start >= e->network.event_list.now);
    engine->has_ended = e->ending == RW_INTERRUPTED;
    return rw_runner_post(&e->runner, index) && !is_out_of_memory(e) ? RW_OK : rw_fail_memory(diag);
}

static void release(rw_engine *engine, rw_held held, rw_time at) {
    assert(at >= engine->now && !engine->has_ended);
    rw_runner_release(engine->runner, held, at);
}

/* False if the caller asks to stop. */
static bool report_progress(flow_engine *e) {
    const rw_network *network = &e->network;
    double total = (double)RW_MAX(network->model->workload.bytes, 1);
    return ++e->events % EVENTS_PER_REPORT || !e->options->report ||
           e->options->report(e->options->context, network->event_list.now,
                              (double)network->delivered / total);
}

/* Every task has a future event, so an empty list ends the run. A pause leaves the list's clock at
 * the last event, and comes before the events of its own time. A flow that is posted then gets its
 * rate in the same solution as those events, so pausing changes no result. */
static rw_status run_until(rw_engine *engine, rw_time limit, rw_stop stop, rw_diag *diag) {
    flow_engine *e = (flow_engine *)engine;
    rw_network *network = &e->network;
    rw_event_list *list = &network->event_list;
    while (!is_out_of_memory(e) && !network->finder.violations && !engine->has_ended) {
        if (stop == RW_STOP_AT_COMPLETION && engine->completions.count)
            return RW_OK;
        if (list->now >= limit)
            break;
        if (rw_event_list_earliest(list) > list->now)
            rw_sharing_update_rates(&network->sharing);
        rw_time next = rw_event_list_earliest(list), change = rw_network_next_change(network);
        rw_time at = network->busy && !network->only_waits ? RW_MIN(next, change) : next;
        e->ending = next == RW_NEVER ? RW_RAN_OUT : RW_OUT_OF_TIME;
        engine->has_ended = at >= RW_LONGEST_RUN;
        if (engine->has_ended || at >= limit)
            break;
        if (!report_progress(e)) {
            e->ending = RW_INTERRUPTED;
            engine->has_ended = true;
            break;
        }
        assert(at >= list->now);
        rw_links_note_silence(&network->links, at);
        engine->now = list->now = at;
        if (change <= next)
            RW_TRY(rw_network_on_change(network, diag));
        else
            handle_event(e, rw_event_list_pop(list));
    }
    engine->now = limit == RW_NEVER ? engine->now : RW_MAX(engine->now, limit);
    return is_out_of_memory(e) ? rw_fail_memory(diag) : check_violations(network, diag);
}

static rw_status finish(rw_engine *engine, rw_diag *diag) {
    flow_engine *e = (flow_engine *)engine;
    rw_result *result = e->result;
    rw_ending ending = e->ending;
    assert(engine->has_ended);
    rw_network *network = &e->network;
    rw_time stopped_at = ending == RW_RAN_OUT ? network->last_activity : network->event_list.now;
    rw_network_halt(network);
    rw_messages_conclude(&e->messages);
    rw_collectives_conclude(&e->collectives);
    if (is_out_of_memory(e))
        return rw_fail_memory(diag);
    rw_links_report(&network->links, result);
    result->counters[RW_DATA_PACKETS] = network->packets;
    RW_TRY(rw_result_take_jobs(result, &e->runner, stopped_at, diag));
    if (result->recording && !rw_record_sharers(&network->finder, result))
        return rw_fail_memory(diag);
    RW_TRY(check_violations(network, diag));
    if (!network->hooks)
        rw_warn_of_caveats(network, diag);
    return rw_give_reasons(result, ending, "", network->failures, diag);
}

static void destroy(rw_engine *engine) {
    flow_engine *e = (flow_engine *)engine;
    rw_messages_free(&e->messages);
    rw_collectives_free(&e->collectives);
    rw_runner_free(&e->runner);
    rw_network_free(&e->network);
    free(engine->completions.items);
    free(e);
}

void rw_hook_flows(rw_engine *engine, const rw_flow_hooks *hooks) {
    ((flow_engine *)engine)->network.hooks = hooks;
}

bool rw_flows_were_uncontended(const rw_engine *engine) {
    const rw_network *network = &((const flow_engine *)engine)->network;
    rw_diag caveats = {0};
    rw_warn_of_caveats(network, &caveats);
    return !network->sharing.contention.flows && !caveats.warning_count;
}

void rw_read_flows(const rw_engine *engine, rw_time now, rw_flow_reader *read) {
    const rw_network *network = &((const flow_engine *)engine)->network;
    for (size_t i = 0; i < network->sources.count; i++) {
        const rw_traffic_source *source = network->sources.items[i];
        if (source && source->busy && source->hooked.number != RW_NONE)
            read(network->hooks->context, source->hooked.number, rw_share_done(source, now), now);
    }
}

/* A job ends when its ranks have, and its last message has been acknowledged. */
static void take_time(const flow_engine *e, uint32_t job) {
    const rw_runner *runner = &e->runner;
    const rw_job *own = &runner->workload->jobs[job];
    rw_time end = RW_MAX(own->start, rw_collectives_end(&e->collectives, job));
    for (uint32_t i = runner->first_rank[job]; i < runner->first_rank[job + 1]; i++)
        end = runner->ranks[i].repeats_done == own->repeat ? RW_MAX(end, runner->ranks[i].end)
                                                           : RW_NEVER;
    for (size_t i = 0; i < runner->partitions->pairs.count; i++) {
        const rw_traffic *pair = &runner->partitions->pairs.items[i];
        if (pair->job == job)
            end = rw_traffic_finished(pair) ? RW_MAX(end, pair->end) : RW_NEVER;
    }
    assert(rw_has_programs(own));
    e->result->jobs[job].completed = end != RW_NEVER;
    e->result->jobs[job].time = end == RW_NEVER ? 0 : end - own->start;
}

static void swap_cache(rw_collectives *collectives, rw_size_cache *cache) {
    rw_size_cache own = {collectives->shapes, collectives->router};
    collectives->shapes = cache->shapes;
    collectives->router = cache->router;
    collectives->router.workload = collectives->runner->workload;
    *cache = own;
}

rw_status rw_time_flows(rw_engine *engine, rw_size_cache *cache, rw_diag *diag) {
    flow_engine *e = (flow_engine *)engine;
    swap_cache(&e->collectives, cache);
    rw_status status = run_until(engine, RW_NEVER, RW_STOP_AT_LIMIT, diag);
    for (uint32_t job = 0; status == RW_OK && job < e->runner.workload->job_count; job++)
        take_time(e, job);
    /* Any other shape is for one size, and routes under faults depend on the time. */
    if (status == RW_OK && rw_shapes_are_even(&e->collectives.shapes) &&
        !e->result->model->faults.list.count)
        swap_cache(&e->collectives, cache);
    return status;
}

void rw_size_cache_free(rw_size_cache *cache) {
    rw_shapes_free(&cache->shapes);
    rw_call_router_free(&cache->router);
    *cache = (rw_size_cache){0};
}

void rw_interrupt_flows(rw_engine *engine) {
    ((flow_engine *)engine)->ending = RW_INTERRUPTED;
    engine->has_ended = true;
}

const rw_engine_ops rw_flow_engine = {"flow",    create, post_flow, release,
                                      run_until, finish, destroy};
