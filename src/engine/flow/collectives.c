#include "engine/flow/collectives.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/flow/call_totals.h"
#include "workload/lockstep.h"

enum { MAX_CACHED_LOADS = 1 << 25 };

/* In any other collective, every rank waits for data from all. */
static bool runs_overlap(const rw_call *call) {
    return call->is_repeated &&
           (rw_is_rooted(call->schedule.collective) || call->schedule.collective == RW_SENDRECV);
}

static rw_load_profile *build_profile(void *owner, rw_traffic_source *source) {
    rw_collectives *collectives = owner;
    rw_call_state *state = (rw_call_state *)source;
    rw_time step_latency = collectives->runner->workload->step_latency;
    bool *out_of_memory = &collectives->network->event_list.out_of_memory;
    rw_profile_draft draft = rw_network_begin_profile(collectives->network, source);
    const rw_timings *timings = rw_route_phase(&collectives->router, state, &draft);
    draft.builder->out_of_memory |= !timings;
    rw_load_profile *profile = rw_network_finish_profile(collectives->network, &draft);
    if (profile && !state->runs && !state->phase && runs_overlap(state->call))
        *out_of_memory |=
            !rw_find_overlap(state->call, state->shape, state->phase_count > 1 ? NULL : timings,
                             step_latency, &state->overlap);
    if (profile && state->call->schedule.period)
        *out_of_memory |=
            !rw_time_pipeline(&collectives->chains, profile, state->call, state->shape, timings,
                              step_latency, state->overlap.time);
    return profile;
}

/* Returns what the call's lead leaves of a latency. */
static rw_time after_lead(rw_call_state *state, rw_time latency) {
    rw_time hidden = RW_MIN(state->lead, latency);
    state->lead -= hidden;
    state->latencies += latency;
    return latency - hidden;
}

static void await_phase(rw_collectives *collectives, rw_call_state *state, rw_time ready) {
    rw_event_list_add(&collectives->network->event_list,
                      ready + after_lead(state, state->batch * state->phases[state->phase].latency),
                      RW_EVENT_PHASE, (uint64_t)(state - collectives->calls));
}

/* What the present runs overlap. All their latencies must have been counted. */
static rw_time overlap_of(const rw_collectives *collectives, const rw_call_state *state) {
    rw_time software = state->batch * collectives->runner->workload->step_latency;
    return state->batch * state->overlap.time +
           (rw_time)(state->overlap.share * (double)RW_MAX(state->latencies - software, 0));
}

/* Returns when the runs that have just been sent end. A correction that takes off more than their
 * last latencies gives the next run a lead. So does their overlap, which a correction may include.
 */
static rw_time end_runs(rw_collectives *collectives, rw_call_state *state, rw_time arrival) {
    rw_network *network = collectives->network;
    rw_hooked *hooked = &state->source.hooked;
    rw_time end = arrival + after_lead(state, state->batch * state->call->delay);
    rw_time overlap = overlap_of(collectives, state);
    if (network->hooks && hooked->overlaps_runs && state->runs)
        hooked->lag -= overlap;
    rw_time lag =
        rw_network_end_operation(network, &state->source, end, end - network->event_list.now);
    state->lead = network->hooks ? RW_MAX(lag - hooked->lag, 0) : overlap;
    state->latencies = 0;
    return end + lag;
}

static void on_done(void *owner, rw_traffic_source *source) {
    rw_collectives *collectives = owner;
    rw_call_state *state = (rw_call_state *)source;
    assert(state->phase < state->phase_count);
    rw_phase_state *done = &state->phases[state->phase++];
    rw_load_profile *profile = source->task.profile;
    rw_time now = collectives->network->event_list.now;
    rw_time arrival = now + after_lead(state, state->batch * profile->delivery_delay), end = 0;
    if (state->phase == state->phase_count) {
        end = end_runs(collectives, state, arrival);
        arrival = RW_MAX(end - state->batch * state->call->delay, now);
    }
    done->last_end = arrival + profile->ack_delay;
    source->task.profile = NULL;
    if (state->runs + state->batch < state->call->runs &&
        collectives->cached_loads < MAX_CACHED_LOADS) {
        done->profile = profile;
        collectives->cached_loads += rw_load_count(profile);
    } else {
        free(profile);
    }
    if (state->phase < state->phase_count)
        await_phase(collectives, state, arrival);
    else
        rw_event_list_add(&collectives->network->event_list, end, RW_EVENT_CALL_END,
                          (uint64_t)(state - collectives->calls));
}

static const rw_source_ops collective_ops = {build_profile, on_done};

/* A pipeline's delays are in its profile. Any other phase waits for its slowest message. */
static void set_latencies(rw_call_state *state, rw_time step_latency) {
    const rw_call *call = state->call;
    for (uint32_t p = 0; p < state->phase_count; p++)
        state->phases[p].latency = step_latency;
    for (size_t i = 0; !call->schedule.period && i < state->shape->exchanges.count; i++) {
        const rw_exchange *e = &state->shape->exchanges.items[i];
        rw_time *latency = &state->phases[e->phase].latency;
        *latency = RW_MAX(
            *latency, rw_hop_delay(&call->pacing,
                                   rw_hop_between(call->schedule.group, e->from, e->to), e->bytes));
    }
    state->phases[0].latency += call->pacing.launch;
}

static bool prepare(rw_collectives *collectives, rw_call_state *state, const rw_call *call) {
    state->call = call;
    state->calls = 1;
    for (const rw_call *c = call; (c = rw_next_in_lockstep(collectives->runner->workload, c));)
        state->calls++;
    state->source = (rw_traffic_source){.ops = &collective_ops,
                                        .owner = collectives,
                                        .job = call->job,
                                        .steps = call->schedule.period ? call->schedule.steps : 1};
    state->shape = rw_shape_of(&collectives->shapes, &call->schedule);
    if (!state->shape || !rw_network_add_source(collectives->network, &state->source))
        return false;
    const rw_exchange *exchanges = state->shape->exchanges.items;
    size_t count = state->shape->exchanges.count;
    uint32_t phases = count ? exchanges[count - 1].phase + 1 : 1;
    state->phases = RW_NEW(rw_phase_state, phases + 1);
    if (!state->phases)
        return false;
    state->phase_count = phases;
    state->phases[phases].first = count;
    for (size_t i = 0; phases > 1 && i < count; i++)
        state->phases[exchanges[i].phase + 1].first = i + 1;
    set_latencies(state, collectives->runner->workload->step_latency);
    return true;
}

/* With no fault or other job to tell its runs apart, a repeated call's go in batches. Each is a
 * small share of the runs both before and after it, so a time series keeps its detail, the leads
 * of one batch suit the next, and a billion runs need under 30,000. */
static uint32_t further_repeats(const rw_collectives *collectives, const rw_call_state *state) {
    enum { RUNS_PER_REPEAT = 1024 };
    const rw_model *model = collectives->network->model;
    if (!state->call->is_repeated || model->workload.job_count > 1 || model->faults.list.count)
        return 0;
    return (uint32_t)(RW_MIN(state->runs, state->call->runs - state->runs) / RUNS_PER_REPEAT);
}

void rw_collectives_begin(rw_collectives *collectives, uint32_t number) {
    const rw_workload *workload = collectives->runner->workload;
    if (!collectives->calls)
        collectives->calls = RW_NEW(rw_call_state, workload->calls.count);
    rw_call_state *state = collectives->calls ? &collectives->calls[number] : NULL;
    if (!state ||
        (!state->phases && !prepare(collectives, state, &workload->calls.items[number]))) {
        collectives->network->event_list.out_of_memory = true;
        return;
    }
    uint32_t repeats = further_repeats(collectives, state);
    if (repeats)
        rw_runner_add_repeats(collectives->runner, state->call, repeats);
    state->batch = rw_runs_in_a_row(collectives->runner, state->call) + repeats;
    rw_network_begin_operation(collectives->network, &state->source,
                               &(rw_flow_operation){state->call, NULL, 0, state->batch},
                               state->phase_count);
    await_phase(collectives, state, collectives->network->event_list.now);
}

void rw_collectives_on_phase(rw_collectives *collectives, uint32_t number) {
    rw_call_state *state = &collectives->calls[number];
    rw_phase_state *next = &state->phases[state->phase];
    if (!state->runs)
        next->first_start = collectives->network->event_list.now;
    assert(!next->profile || collectives->cached_loads >= rw_load_count(next->profile));
    collectives->cached_loads -= next->profile ? rw_load_count(next->profile) : 0;
    state->source.task.profile = next->profile;
    next->profile = NULL;
    rw_network_start_task(collectives->network, &state->source, state->batch);
}

void rw_collectives_on_end(rw_collectives *collectives, uint32_t number) {
    rw_call_state *state = &collectives->calls[number];
    assert(state->phase == state->phase_count && state->runs + state->batch <= state->call->runs);
    state->runs += state->batch;
    state->phase = 0;
    collectives->network->delivered +=
        (uint64_t)state->batch * state->calls * rw_call_bytes(state->call);
    rw_runner_end_call(collectives->runner, number, collectives->network->event_list.now);
}

rw_time rw_collectives_end(const rw_collectives *collectives, uint32_t job) {
    rw_time end = 0;
    for (size_t i = 0; collectives->calls && i < collectives->runner->workload->calls.count; i++) {
        const rw_call_state *state = &collectives->calls[i];
        for (uint32_t p = 0; p < state->phase_count && state->call->job == job; p++)
            end = RW_MAX(end, state->phases[p].last_end);
    }
    return end;
}

void rw_collectives_conclude(rw_collectives *collectives) {
    if (collectives->calls &&
        !rw_total_calls(collectives->network, collectives->runner, collectives->calls))
        collectives->network->event_list.out_of_memory = true;
}

void rw_collectives_free(rw_collectives *collectives) {
    for (size_t i = 0; collectives->calls && i < collectives->runner->workload->calls.count; i++) {
        rw_call_state *state = &collectives->calls[i];
        for (uint32_t p = 0; p < state->phase_count; p++)
            free(state->phases[p].profile);
        free(state->source.task.profile);
        free(state->phases);
    }
    free(collectives->calls);
    rw_shapes_free(&collectives->shapes);
    rw_call_router_free(&collectives->router);
    rw_chain_cache_free(&collectives->chains);
}
