/* A connection is followed from each of its ends to the middle of its paths, which is their highest
 * tier. The hop to that tier has the most cables by far, and is the same for all the connections of
 * a test, so they wait for each other and take it once. */
#include "study/pairs/parts.h"

#include <assert.h>
#include <float.h>
#include <stdlib.h>

/* Some connections, at a place that some of their paths pass. */
typedef struct rw_traced_flow {
    double expected;  /* The number of them that hashing would bring here, on average. */
    double most;      /* The greatest share of one connection's paths. */
    double rate;      /* That spraying would bring here. */
    double peak_rate; /* Of one whole connection. */
} flow;

typedef struct rw_last_hop {
    const uint32_t *group;
    flow flow;
} last_hop;

static bool find_links(rw_tracer *t) {
    rw_map first_cables = {0};
    bool ok = true;
    for (uint32_t c = 0; ok && c < t->fabric->cables.count; c++) {
        const uint32_t *ends = t->fabric->cables.items[c].ends;
        rw_map_entry *first = rw_map_add(&first_cables, (uint64_t)RW_MIN(ends[0], ends[1]) << 32 |
                                                            RW_MAX(ends[0], ends[1]));
        ok = first != NULL;
        if (ok && !first->number)
            first->number = c + 1ULL;
        t->link_of[c] = ok ? (uint32_t)first->number - 1 : 0;
    }
    free(first_cables.entries);
    return ok;
}

rw_status rw_tracer_init(rw_tracer *t, const rw_pair_analysis *a) {
    const rw_fabric *f = a->fabric;
    uint32_t switches = (uint32_t)f->switches.count;
    const uint32_t counts[RW_SCOPES] = {f->hosts, f->hosts, switches, switches,
                                        (uint32_t)f->cables.count};
    t->analysis = a;
    t->fabric = f;
    for (int scope = 0; scope < RW_SCOPES; scope++)
        t->first_part[scope + 1] = t->first_part[scope] + counts[scope];
    t->link_of = RW_NEW(uint32_t, f->cables.count);
    t->crossed = RW_NEW(uint32_t, t->first_part[RW_SCOPES]);
    t->exposures = RW_NEW(rw_exposure, t->first_part[RW_SCOPES]);
    t->cable_loads = RW_NEW(float, f->cables.count);
    t->loaded = RW_NEW(uint32_t, f->cables.count);
    t->flows = RW_NEW(flow, rw_device_count(f));
    t->last_hops = RW_NEW(last_hop, rw_device_count(f));
    t->waiting = RW_NEW(uint32_t, rw_device_count(f));
    t->queue = RW_NEW(uint32_t, rw_device_count(f));
    bool *is_tested = RW_NEW(bool, f->nics);
    bool ok = t->link_of && t->crossed && t->exposures && t->cable_loads && t->loaded && t->flows &&
              t->last_hops && t->waiting && t->queue && is_tested && find_links(t);
    for (uint32_t nic = 0; ok && nic < f->nics; nic++)
        is_tested[nic] = a->study->host_names[nic / f->host.nics] != NULL;
    rw_status status =
        ok ? rw_routes_build(&t->routes, f, is_tested, NULL, a->diag) : rw_fail_memory(a->diag);
    free(is_tested);
    return status;
}

void rw_tracer_free(rw_tracer *t) {
    rw_routes_free(&t->routes);
    free(t->link_of);
    free(t->crossed);
    free(t->exposures);
    free(t->cable_loads);
    free(t->loaded);
    free(t->flows);
    free(t->last_hops);
    free(t->waiting);
    free(t->queue);
}

void rw_tracer_clear(rw_tracer *t) {
    while (t->crossed_count)
        t->exposures[t->crossed[--t->crossed_count]] = (rw_exposure){0};
    while (t->loaded_count)
        t->cable_loads[t->loaded[--t->loaded_count]] = 0;
}

/* Until the trace ends, `chance` holds the number of connections that are expected to cross. */
static void expose(rw_tracer *t, rw_scope scope, uint32_t index, float load, float expected) {
    rw_exposure *e = &t->exposures[t->first_part[scope] + index];
    if (e->load == 0)
        t->crossed[t->crossed_count++] = t->first_part[scope] + index;
    e->load = RW_MAX(e->load, load);
    e->chance += expected;
}

void rw_trace_host(rw_tracer *t, uint32_t host) {
    expose(t, RW_WHOLE_HOST, host, 1, INFINITY);
}

static float expected_of(const flow *f) {
    return f->most >= 1 ? INFINITY : (float)f->expected;
}

static flow split(flow whole, uint32_t ways) {
    return (flow){whole.expected / ways, whole.most / ways, whole.rate / ways, whole.peak_rate};
}

/* Sprayed traffic puts a share on each path, and a hashed connection all on one. A collective sends
 * about as much each way, so a cable's load is half of the two together. Returns that load. */
static float cross_port(rw_tracer *t, uint32_t port, const flow *f) {
    const rw_fabric *fabric = t->fabric;
    uint32_t cable = fabric->ports[port].cable, peer = rw_peer_device(fabric, port);
    double rate = (double)rw_port_rate(fabric, port);
    if (t->cable_loads[cable] == 0)
        t->loaded[t->loaded_count++] = cable;
    t->cable_loads[cable] += RW_MAX((float)(f->rate / rate / 2), FLT_MIN);
    float load =
        RW_MAX(t->cable_loads[cable], t->analysis->hashes ? (float)(f->peak_rate / rate) : 0);
    expose(t, RW_LINK, t->link_of[cable], load, expected_of(f));
    if (peer >= fabric->nics)
        expose(t, RW_WHOLE_SWITCH, peer - fabric->nics, load, expected_of(f));
    else
        expose(t, RW_HOST_NICS, peer / fabric->host.nics, load, INFINITY);
    return load;
}

/* `queued` is NULL on the last hop. */
static void arrive(rw_tracer *t, uint32_t port, const flow *f, uint32_t *queued) {
    uint32_t peer = rw_peer_device(t->fabric, port);
    if (!queued)
        return;
    flow *there = &t->flows[peer];
    if (there->expected == 0)
        t->queue[(*queued)++] = peer;
    *there = (flow){there->expected + f->expected, there->most + f->most, there->rate + f->rate,
                    f->peak_rate};
}

static void leave_switch(rw_tracer *t, uint32_t device, const uint32_t *group, flow whole,
                         uint32_t *queued) {
    const rw_fabric *fabric = t->fabric;
    float load = FLT_MIN;
    bool goes_up = false;
    assert(group[0]);
    flow each = split(whole, group[0]);
    for (uint32_t i = 0; i < group[0]; i++) {
        uint32_t port = fabric->first_port[device] + group[1 + i];
        float own = cross_port(t, port, &each);
        load = RW_MAX(load, own);
        goes_up |=
            rw_device_tier(fabric, rw_peer_device(fabric, port)) > rw_device_tier(fabric, device);
        arrive(t, port, &each, queued);
    }
    expose(t, RW_WHOLE_SWITCH, device - fabric->nics, load, 0);
    if (goes_up)
        expose(t, RW_UPLINKS, device - fabric->nics, load, expected_of(&whole));
}

/* Equal next-hop groups are stored once, so their addresses tell them apart. */
static void await_last_hop(rw_tracer *t, uint32_t device, const uint32_t *group, flow f) {
    last_hop *held = &t->last_hops[device];
    if (!held->group)
        t->waiting[t->waiting_count++] = device;
    else if (held->group != group)
        leave_switch(t, device, held->group, held->flow, NULL);
    else
        f = (flow){f.expected + held->flow.expected, fmax(f.most, held->flow.most),
                   f.rate + held->flow.rate, fmax(f.peak_rate, held->flow.peak_rate)};
    *held = (last_hop){group, f};
}

/* Follows the first `hops` cables of the paths from one NIC to another. */
static void follow(rw_tracer *t, uint32_t from, uint32_t to, uint32_t hops, double rate) {
    const rw_fabric *fabric = t->fabric;
    uint32_t ports = rw_routes_between(&t->routes, from, to).ports, queued = 0, next = 0;
    flow each = split((flow){1, 1, rate, rate}, (uint32_t)__builtin_popcount(ports));
    for (; hops && ports; ports &= ports - 1) {
        uint32_t port = fabric->first_port[from] + (uint32_t)__builtin_ctz(ports);
        expose(t, RW_HOST_NICS, from / fabric->host.nics, cross_port(t, port, &each), INFINITY);
        arrive(t, port, &each, hops > 1 ? &queued : NULL);
    }
    for (uint32_t hop = 2; hop <= hops; hop++)
        for (uint32_t end = queued; next < end; next++) {
            uint32_t device = t->queue[next];
            const uint32_t *group =
                rw_routes_group(&t->routes, &t->routes.forwarding[device - fabric->nics],
                                t->routes.destinations[to].edge);
            if (hop < hops)
                leave_switch(t, device, group, t->flows[device], &queued);
            else
                await_last_hop(t, device, group, t->flows[device]);
        }
    while (queued)
        t->flows[t->queue[--queued]] = (flow){0};
}

bool rw_trace_nics(rw_tracer *t, uint32_t from, uint32_t to, double rate) {
    rw_ways ways = rw_routes_between(&t->routes, from, to);
    if (!ways.ports)
        return false;
    follow(t, from, to, ways.cables - ways.cables / 2, rate);
    follow(t, to, from, ways.cables / 2, rate);
    return true;
}

void rw_end_trace(rw_tracer *t) {
    while (t->waiting_count) {
        uint32_t device = t->waiting[--t->waiting_count];
        leave_switch(t, device, t->last_hops[device].group, t->last_hops[device].flow, NULL);
        t->last_hops[device].group = NULL;
    }
    for (uint32_t i = 0; i < t->crossed_count; i++) {
        rw_exposure *e = &t->exposures[t->crossed[i]];
        e->chance = t->analysis->hashes ? 1 - expf(-e->chance) : 1;
    }
}

void rw_trace_test(rw_tracer *t, const rw_pair_test *test) {
    const rw_test_shape *shape = &t->analysis->shapes.items[test->shape];
    uint32_t each = t->fabric->host.nics;
    rw_tracer_clear(t);
    for (uint32_t i = 0; i < test->host_count; i++)
        rw_trace_host(t, test->hosts[i]);
    for (size_t i = 0; i < shape->traffic_count; i++) {
        const rw_nic_traffic *pair = &t->analysis->traffic.items[shape->first_traffic + i];
        (void)rw_trace_nics(t, test->hosts[pair->from / each] * each + pair->from % each,
                            test->hosts[pair->to / each] * each + pair->to % each,
                            8 * pair->bytes / rw_to_seconds(shape->predicted));
    }
    rw_end_trace(t);
}
