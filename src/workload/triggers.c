#include "workload/triggers.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/sets.h"

rw_released rw_activate(const rw_workload *workload, uint32_t trigger, uint32_t *activations) {
    if (trigger == RW_NONE || !workload->triggers.items[trigger].waiter_count)
        return (rw_released){0};
    const rw_trigger *t = &workload->triggers.items[trigger];
    const uint32_t *waiters = workload->waiters + t->first_waiter;
    uint32_t count = ++activations[trigger];
    if (t->threshold)
        return (rw_released){waiters, count == t->threshold ? t->waiter_count : 0};
    return count <= t->waiter_count ? (rw_released){waiters + count - 1, 1} : (rw_released){0};
}

typedef struct {
    const rw_workload *workload;
    rw_flow_times (*times)(void *context, const rw_flow *flow);
    void *context;
    rw_time *starts;
    uint32_t *activators; /* By trigger: the flows that activate it. */
    /* Only a trigger with several activators needs them in time order. The others' activations go
     * on a stack, which follows a chain of flows through memory and is much quicker. */
    rw_heap activations;
    RW_VECTOR(rw_timed) unordered;
} player;

static bool schedule(player *p, rw_time at, uint32_t trigger) {
    if (trigger == RW_NONE)
        return true;
    return p->activators[trigger] == 1 ? RW_PUSH(p->unordered, (rw_timed){at, trigger})
                                       : rw_heap_push(&p->activations, at, trigger);
}

static bool play_flow(player *p, uint32_t index, rw_time start) {
    const rw_flow *flow = &p->workload->flows.items[index];
    p->starts[index] = start;
    if (flow->on_sent == RW_NONE && flow->on_received == RW_NONE)
        return true;
    rw_flow_times times = p->times(p->context, flow);
    start = RW_MIN(start, RW_NEVER / 2);
    return schedule(p, start + times.received, flow->on_received) &&
           schedule(p, start + times.acknowledged, flow->on_sent);
}

/* Returns NULL when memory is short. */
static uint32_t *count_activators(const rw_workload *workload) {
    uint32_t *counts = RW_NEW(uint32_t, workload->triggers.count);
    for (size_t i = 0; counts && workload->triggers.count && i < workload->flows.count; i++) {
        const rw_flow *flow = &workload->flows.items[i];
        if (flow->on_sent != RW_NONE)
            counts[flow->on_sent]++;
        if (flow->on_received != RW_NONE)
            counts[flow->on_received]++;
    }
    return counts;
}

rw_time *rw_play_triggers(const rw_workload *workload,
                          rw_flow_times (*times)(void *context, const rw_flow *flow),
                          void *context) {
    player p = {workload, times, context, .starts = RW_NEW(rw_time, workload->flows.count),
                .activators = count_activators(workload)};
    uint32_t *counts = RW_NEW(uint32_t, workload->triggers.count);
    bool fits = p.starts && p.activators && counts;
    for (uint32_t i = 0; fits && i < workload->flows.count; i++) {
        p.starts[i] = RW_NEVER;
        if (workload->flows.items[i].waits_on == RW_NONE)
            fits = play_flow(&p, i, workload->flows.items[i].start);
    }
    while (fits && (p.unordered.count || p.activations.count)) {
        rw_timed next = p.unordered.count ? p.unordered.items[--p.unordered.count]
                                          : rw_heap_pop(&p.activations);
        rw_released released = rw_activate(workload, (uint32_t)next.value, counts);
        for (uint32_t i = 0; fits && i < released.count; i++)
            fits = play_flow(&p, released.flows[i], next.at);
    }
    free(counts);
    free(p.activators);
    free(p.activations.items);
    free(p.unordered.items);
    if (!fits)
        free(p.starts);
    return fits ? p.starts : NULL;
}

static rw_flow_times no_time(void *context, const rw_flow *flow) {
    (void)context;
    (void)flow;
    return (rw_flow_times){0};
}

static rw_status check_all_start(const rw_workload *workload, rw_diag *diag) {
    rw_time *starts = rw_play_triggers(workload, no_time, NULL);
    if (!starts)
        return rw_fail_memory(diag);
    size_t first = 0, stuck = 0;
    for (size_t i = workload->flows.count; i-- > 0;)
        if (starts[i] == RW_NEVER) {
            first = i;
            stuck++;
        }
    free(starts);
    if (!stuck)
        return RW_OK;
    const rw_flow *flow = &workload->flows.items[first];
    return rw_fail_at(diag, rw_flow_where(workload, flow),
                      "this flow waits on trigger %u, which never releases it (flows that can "
                      "never start: %zu); activate it from more flows, or break the cycle",
                      workload->triggers.items[flow->waits_on].id, stuck);
}

rw_status rw_link_triggers(rw_workload *workload, rw_diag *diag) {
    rw_trigger *triggers = workload->triggers.items;
    const rw_flow *flows = workload->flows.items;
    uint32_t total = 0;
    if (!workload->triggers.count)
        return RW_OK;
    for (size_t i = 0; i < workload->flows.count; i++)
        if (flows[i].waits_on != RW_NONE)
            triggers[flows[i].waits_on].waiter_count++;
    for (size_t i = 0; i < workload->triggers.count; i++)
        triggers[i].first_waiter = total += triggers[i].waiter_count;
    workload->waiters = RW_NEW(uint32_t, total);
    if (!workload->waiters)
        return rw_fail_memory(diag);
    for (uint32_t i = (uint32_t)workload->flows.count; i-- > 0;)
        if (flows[i].waits_on != RW_NONE)
            workload->waiters[--triggers[flows[i].waits_on].first_waiter] = i;
    return check_all_start(workload, diag);
}

/* Merges the GPU's host with that of the trigger's first waiting flow, if it has one. */
static void join_to_trigger(const rw_workload *workload, uint32_t *host_sets, uint32_t gpu,
                            uint32_t trigger) {
    if (trigger == RW_NONE || !workload->triggers.items[trigger].waiter_count)
        return;
    uint32_t first = workload->waiters[workload->triggers.items[trigger].first_waiter];
    rw_sets_join(host_sets, rw_host_of_gpu(workload->fabric, gpu),
                 rw_host_of_gpu(workload->fabric, workload->flows.items[first].from));
}

void rw_join_triggered_hosts(const rw_workload *workload, uint32_t *host_sets) {
    for (size_t i = 0; i < workload->flows.count; i++) {
        const rw_flow *flow = &workload->flows.items[i];
        join_to_trigger(workload, host_sets, flow->from, flow->waits_on);
        join_to_trigger(workload, host_sets, flow->from, flow->on_sent);
        join_to_trigger(workload, host_sets, flow->to, flow->on_received);
    }
}
