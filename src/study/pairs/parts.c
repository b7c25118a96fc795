#include "study/pairs/parts.h"

#include <float.h>
#include <stdlib.h>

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
    t->port_loads = RW_NEW(float, rw_port_count(f));
    t->loaded = RW_NEW(uint32_t, rw_port_count(f));
    t->shares = RW_NEW(double, rw_device_count(f));
    t->queue = RW_NEW(uint32_t, rw_device_count(f));
    bool *is_tested = RW_NEW(bool, f->nics);
    bool ok = t->link_of && t->crossed && t->exposures && t->port_loads && t->loaded && t->shares &&
              t->queue && is_tested && find_links(t);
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
    free(t->port_loads);
    free(t->loaded);
    free(t->shares);
    free(t->queue);
}

void rw_tracer_clear(rw_tracer *t) {
    while (t->crossed_count)
        t->exposures[t->crossed[--t->crossed_count]] = (rw_exposure){0};
    while (t->loaded_count)
        t->port_loads[t->loaded[--t->loaded_count]] = 0;
}

/* `share` is of one connection's paths. Connections are hashed independently. */
static void expose(rw_tracer *t, rw_scope scope, uint32_t index, float load, double share) {
    rw_exposure *e = &t->exposures[t->first_part[scope] + index];
    if (e->load == 0)
        t->crossed[t->crossed_count++] = t->first_part[scope] + index;
    e->load = RW_MAX(e->load, load);
    e->chance = t->analysis->hashes ? (float)(1 - (1 - e->chance) * (1 - fmin(share, 1))) : 1;
}

void rw_trace_host(rw_tracer *t, uint32_t host) {
    expose(t, RW_WHOLE_HOST, host, 1, 1);
}

/* Sprayed traffic puts a share on each path. A hashed connection puts all on one, by chance. */
static void cross_port(rw_tracer *t, uint32_t port, double share, double rate, uint32_t *queued) {
    const rw_fabric *f = t->fabric;
    uint32_t ends[2] = {f->ports[port].device, rw_peer_device(f, port)};
    float whole = (float)(rate / (double)rw_port_rate(f, port));
    if (t->port_loads[port] == 0)
        t->loaded[t->loaded_count++] = port;
    t->port_loads[port] += RW_MAX(whole * (float)share, FLT_MIN);
    float load = RW_MAX(t->port_loads[port], t->analysis->hashes ? whole : 0);
    expose(t, RW_LINK, t->link_of[f->ports[port].cable], load, share);
    for (int end = 0; end < 2; end++) {
        /* A switch's chance comes from all that enters it, once that is known. */
        if (ends[end] < f->nics)
            expose(t, RW_HOST_NICS, ends[end] / f->host.nics, load, 1);
        else
            expose(t, RW_WHOLE_SWITCH, ends[end] - f->nics, load, 0);
        if (ends[end] >= f->nics && rw_device_tier(f, ends[!end]) > rw_device_tier(f, ends[end]))
            expose(t, RW_UPLINKS, ends[end] - f->nics, load,
                   t->shares[ends[end]] + (end ? share : 0));
    }
    if (ends[1] >= f->nics && t->shares[ends[1]] == 0)
        t->queue[(*queued)++] = ends[1];
    if (ends[1] >= f->nics)
        t->shares[ends[1]] += share;
}

/* All paths are equally long, so a switch has its whole share before its turn comes. */
bool rw_trace_nics(rw_tracer *t, uint32_t from, uint32_t to, double rate) {
    const rw_fabric *f = t->fabric;
    uint32_t ways = rw_routes_between(&t->routes, from, to).ports, queued = 0;
    for (uint32_t left = ways; left; left &= left - 1)
        cross_port(t, f->first_port[from] + (uint32_t)__builtin_ctz(left),
                   1.0 / __builtin_popcount(ways), rate, &queued);
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t device = t->queue[next], last = rw_routes_last_hop(&t->routes, device, to, 0);
        const uint32_t *group = rw_routes_group(&t->routes, &t->routes.forwarding[device - f->nics],
                                                t->routes.destinations[to].edge);
        expose(t, RW_WHOLE_SWITCH, device - f->nics, FLT_MIN, t->shares[device]);
        if (last != RW_NONE)
            cross_port(t, last, t->shares[device], rate, &queued);
        for (uint32_t i = 0; last == RW_NONE && i < group[0]; i++)
            cross_port(t, f->first_port[device] + group[1 + i], t->shares[device] / group[0], rate,
                       &queued);
    }
    while (queued)
        t->shares[t->queue[--queued]] = 0;
    return ways != 0;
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
}
