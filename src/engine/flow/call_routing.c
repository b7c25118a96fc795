#include "engine/flow/call_routing.h"

#include <stdlib.h>

#include "workload/lockstep.h"
#include "workload/relay.h"

/* Beyond MAX_REBALANCING_PAIRS, each connection has a fixed split. A regular fabric gives a few
 * distinct timings, so only the first MOST_SAMPLES are searched for an equal one. */
enum { MAX_REBALANCING_PAIRS = 1 << 16, MOST_SAMPLES = 32 };

/* The first exchange that had some timing. At any size, it has that of all the others. */
typedef struct {
    uint32_t first_gpu; /* Tells its call from the others in lockstep. */
    size_t exchange;
} sample;

/* By kind of hop: what the link carries for each byte that one exchange puts on a link. */
typedef struct {
    uint32_t link;
    double per_byte[RW_HOP_KINDS];
} unit_load;

typedef struct {
    bool is_valid;
    uint32_t epoch;
    rw_timings timings;
    sample samples[MOST_SAMPLES]; /* As `timings.distinct`. */
    RW_VECTOR(unit_load) loads;
} scalable_routing;

typedef struct {
    const rw_workload *workload;
    const rw_call_state *state;
    rw_profile_draft *draft;
    size_t first, count; /* The phase's exchanges. */
    rw_timings *timings;
    sample *samples; /* May be NULL. */
} phase_routing;

static rw_demand demand_of(const phase_routing *r, const rw_call *call, size_t index) {
    rw_exchange e = rw_exchange_at(r->state->shape, &call->schedule, index);
    uint32_t from = call->communicator->gpus[e.from], to = call->communicator->gpus[e.to];
    return (rw_demand){
        call->job,
        from,
        rw_relay_gpu(r->workload, call, e.from, e.to),
        to,
        rw_pair_label(from, to),
        rw_message_size(&call->pacing, rw_hop_between(call->schedule.group, e.from, e.to), e.bytes),
        e.messages,
        rw_is_paced(&call->pacing),
        rw_stream_between(call, e.from, e.to)};
}

/* The timing's index in `distinct`, where it is added if it is new. RW_NONE when memory is short.
 */
static uint32_t number_timing(const phase_routing *r, rw_message_timing timing, sample origin) {
    rw_timings *timings = r->timings;
    uint32_t count = (uint32_t)timings->distinct.count;
    for (uint32_t i = 0; i < RW_MIN(count, MOST_SAMPLES); i++) {
        const rw_message_timing *known = &timings->distinct.items[i];
        if (known->delivery_delay == timing.delivery_delay && known->rate == timing.rate &&
            known->ack_delay == timing.ack_delay)
            return i;
    }
    if (r->samples && count < MOST_SAMPLES)
        r->samples[count] = origin;
    return RW_PUSH(timings->distinct, timing) ? count : RW_NONE;
}

/* Routes the exchanges with one kind of hop, or all for RW_HOP_KINDS. False when memory is short.
 */
static bool route_exchanges(const phase_routing *r, rw_hop_kind only) {
    const rw_exchange *exchanges = r->state->shape->exchanges.items;
    for (const rw_call *call = r->state->call; call; call = rw_next_in_lockstep(r->workload, call))
        for (size_t i = r->first; i < r->first + r->count; i++) {
            if (only != RW_HOP_KINDS &&
                only != rw_hop_between(call->schedule.group, exchanges[i].from, exchanges[i].to))
                continue;
            rw_demand demand = demand_of(r, call, i);
            rw_message_timing timing = rw_route_demand(r->draft, &demand);
            bool leads = call == r->state->call;
            uint32_t number = leads || r->samples
                                  ? number_timing(r, timing, (sample){*call->communicator->gpus, i})
                                  : 0;
            if (number == RW_NONE)
                return false;
            if (leads)
                r->timings->of_exchange.items[i - r->first] = number;
        }
    return true;
}

static bool clear_timings(rw_timings *timings, size_t exchanges) {
    timings->distinct.count = timings->of_exchange.count = 0;
    if (!RW_RESERVE(timings->of_exchange, exchanges))
        return false;
    timings->of_exchange.count = exchanges;
    return true;
}

/* The bytes that one exchange of an even all-to-all puts on a link that takes all of it. */
static double bytes_on(const phase_routing *r, uint32_t link, rw_hop_kind hop) {
    const rw_call *call = r->state->call;
    uint64_t block = rw_exchange_at(r->state->shape, &call->schedule, 0).bytes;
    rw_demand demand = {.bytes = rw_message_size(&call->pacing, hop, block), .messages = 1};
    return link < r->draft->builder->links->first_local ? rw_bytes_on_cables(r->draft, &demand)
                                                        : (double)demand.bytes;
}

/* Moves the builder's loads, which all come from one kind of hop, to the routing. */
static bool take_loads(const phase_routing *r, scalable_routing *routing, rw_hop_kind hop) {
    rw_profile_builder *builder = r->draft->builder;
    for (size_t i = 0; i < builder->uses.count; i++) {
        const rw_link_use *use = &builder->uses.items[i];
        if (i == routing->loads.count && !RW_PUSH(routing->loads, (unit_load){.link = use->link}))
            return false;
        routing->loads.items[i].per_byte[hop] = use->rate / bytes_on(r, use->link, hop);
    }
    rw_builder_clear_fixed(builder);
    return true;
}

static bool route_in_full(const phase_routing *r, scalable_routing *routing) {
    routing->loads.count = 0;
    if (!clear_timings(r->timings, r->count))
        return false;
    for (rw_hop_kind hop = 0; hop < RW_HOP_KINDS; hop++)
        if (!route_exchanges(r, hop) || !take_loads(r, routing, hop))
            return false;
    /* What losses cost is not in proportion to the size. */
    routing->is_valid = r->timings->distinct.count <= MOST_SAMPLES && !r->draft->summary.lossy &&
                        !r->draft->summary.needs_retry;
    routing->epoch = r->draft->summary.epoch;
    return true;
}

/* The samples give the draft its summary, since each field of that is the largest of any demand. */
static void route_samples(const phase_routing *r) {
    for (size_t i = 0; i < r->timings->distinct.count; i++) {
        const rw_call *call = r->state->call;
        while (*call->communicator->gpus != r->samples[i].first_gpu)
            call = rw_next_in_lockstep(r->workload, call);
        rw_demand demand = demand_of(r, call, r->samples[i].exchange);
        r->timings->distinct.items[i] = rw_route_demand(r->draft, &demand);
    }
    rw_builder_clear_fixed(r->draft->builder);
}

/* NULL when memory is short. */
static scalable_routing *routing_for(rw_call_router *router, const phase_routing *r) {
    const rw_call *call = r->state->call;
    uint64_t gpus = call->job;
    for (uint32_t rank = 0; rank < call->communicator->group.ranks; rank++)
        gpus = rw_mix_pair(gpus, call->communicator->gpus[rank]);
    const uint64_t words[] = {r->state->shape->key,
                              gpus,
                              r->state->calls,
                              call->schedule.on_rails,
                              rw_is_paced(&call->pacing),
                              r->draft->avoids_dead_paths};
    rw_map_entry *entry = rw_map_add(&router->scalable, rw_key_of_words(words, RW_LENGTH(words)));
    if (entry && !entry->pointer)
        entry->pointer = RW_NEW(scalable_routing, 1);
    return entry ? entry->pointer : NULL;
}

static bool route_by_scaling(rw_call_router *router, phase_routing *r) {
    scalable_routing *routing = routing_for(router, r);
    if (!routing)
        return false;
    r->timings = &routing->timings;
    r->samples = routing->samples;
    if (routing->is_valid && routing->epoch == r->draft->summary.epoch)
        route_samples(r);
    else if (!route_in_full(r, routing))
        return false;
    for (const unit_load *load = routing->loads.items;
         load < routing->loads.items + routing->loads.count; load++)
        for (rw_hop_kind hop = 0; hop < RW_HOP_KINDS; hop++)
            rw_builder_add_fixed(r->draft->builder, load->link,
                                 load->per_byte[hop] * bytes_on(r, load->link, hop));
    return true;
}

const rw_timings *rw_route_phase(rw_call_router *router, const rw_call_state *state,
                                 rw_profile_draft *draft) {
    const rw_schedule *schedule = &state->call->schedule;
    const rw_phase_state *phase = &state->phases[state->phase];
    phase_routing r = {router->workload, state, draft, phase->first, phase[1].first - phase->first,
                       &router->timings, NULL};
    draft->bidirectional = !rw_is_rooted(schedule->collective) || schedule->period;
    draft->fixed_split = r.count * state->calls > MAX_REBALANCING_PAIRS;
    bool fits = draft->fixed_split && state->shape->is_even
                    ? route_by_scaling(router, &r)
                    : clear_timings(r.timings, r.count) && route_exchanges(&r, RW_HOP_KINDS);
    return fits ? r.timings : NULL;
}

static void free_timings(rw_timings *timings) {
    free(timings->distinct.items);
    free(timings->of_exchange.items);
}

void rw_call_router_free(rw_call_router *router) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&router->scalable, &entry);) {
        scalable_routing *routing = entry->pointer;
        if (routing) {
            free_timings(&routing->timings);
            free(routing->loads.items);
        }
        free(routing);
    }
    free(router->scalable.entries);
    free_timings(&router->timings);
}
