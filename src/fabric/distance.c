#include "fabric/distance.h"

#include <stdlib.h>
#include <string.h>

#include "base/heap.h"

/* The number of ports that all searches together may visit, which keeps them to a fraction of a
 * second. */
#define DIAMETER_BUDGET 500000U
#define DELAY_BUDGET 50000000U

typedef struct {
    const rw_fabric *fabric;
    rw_time
        *hops; /* By port: what it adds to the round trip of a packet and its acknowledgement. */
    /* By device, from the current source NIC. `cables` is 0 until it is reached. */
    rw_diameter *distance_to;
    uint32_t *queue;
    rw_diameter longest;
} diameter_search;

/* Follows every shortest route from `source`, and returns the NIC with the slowest one. */
static uint32_t search_from(diameter_search *s, uint32_t source) {
    const rw_fabric *fabric = s->fabric;
    uint32_t count = 1, farthest = source;
    memset(s->distance_to, 0, rw_device_count(fabric) * sizeof *s->distance_to);
    s->queue[0] = source;
    for (uint32_t next = 0; next < count; next++) {
        uint32_t device = s->queue[next];
        rw_diameter here = s->distance_to[device];
        if (device < fabric->nics && device != source) {
            farthest = here.round_trip > s->distance_to[farthest].round_trip ? device : farthest;
            s->longest.round_trip = RW_MAX(s->longest.round_trip, here.round_trip);
            s->longest.cables = RW_MAX(s->longest.cables, here.cables);
            continue;
        }
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
            uint32_t peer = rw_peer_device(fabric, p);
            rw_diameter *there = &s->distance_to[peer];
            if (peer == source || (there->cables && there->cables <= here.cables))
                continue;
            if (!there->cables)
                s->queue[count++] = peer;
            rw_time round_trip = RW_MIN(here.round_trip + s->hops[p], RW_DAY);
            *there = (rw_diameter){RW_MAX(there->round_trip, round_trip), here.cables + 1};
        }
    }
    return farthest;
}

rw_status rw_find_diameter(const rw_fabric *fabric, uint32_t packet_bytes, uint32_t ack_bytes,
                           rw_diameter *diameter, rw_diag *diag) {
    diameter_search s = {.fabric = fabric,
                         .hops = RW_NEW(rw_time, rw_port_count(fabric)),
                         .distance_to = RW_NEW(rw_diameter, rw_device_count(fabric)),
                         .queue = RW_NEW(uint32_t, rw_device_count(fabric))};
    bool ok = s.hops && s.distance_to && s.queue;
    for (uint32_t p = 0; ok && p < rw_port_count(fabric); p++)
        s.hops[p] =
            2 * rw_port_delay(fabric, p) +
            (rw_time)rw_transfer_ps(packet_bytes + ack_bytes, (double)rw_port_rate(fabric, p));
    uint64_t work = (uint64_t)rw_port_count(fabric) + rw_device_count(fabric);
    uint32_t stride = (uint32_t)rw_divide_up(work * fabric->nics, DIAMETER_BUDGET);
    for (uint32_t nic = 0, searched = RW_NONE; ok && nic < fabric->nics; nic += stride) {
        uint32_t farthest = search_from(&s, nic);
        /* With only a sample of sources, a second search from the farthest NIC tightens the
         * estimate. */
        if (stride > 1 && farthest != searched)
            search_from(&s, farthest);
        searched = farthest;
    }
    free(s.distance_to);
    free(s.queue);
    free(s.hops);
    *diameter = s.longest;
    return ok ? RW_OK : rw_fail_memory(diag);
}

static void find_latency_range(rw_distances *d) {
    const rw_fabric *fabric = d->routes->fabric;
    rw_time most_cable = 0, most_switch = 0;
    d->least_cable = d->least_switch = RW_MAX_LATENCY;
    for (size_t i = 0; i < fabric->cables.count; i++) {
        d->least_cable = RW_MIN(d->least_cable, fabric->cables.items[i].link.latency);
        most_cable = RW_MAX(most_cable, fabric->cables.items[i].link.latency);
    }
    for (size_t i = 0; i < fabric->switches.count; i++) {
        d->least_switch = RW_MIN(d->least_switch, fabric->switches.items[i].latency);
        most_switch = RW_MAX(most_switch, fabric->switches.items[i].latency);
    }
    d->uniform = d->least_cable == most_cable && d->least_switch >= most_switch;
}

/* Dijkstra's search over the switches. NULL when memory is short. */
static rw_time *search_delays(const rw_fabric *fabric, uint32_t source) {
    rw_time *delays = RW_NEW(rw_time, fabric->switches.count);
    rw_heap open = {0};
    bool ok = delays && rw_heap_push(&open, 0, source);
    for (size_t i = 0; ok && i < fabric->switches.count; i++)
        delays[i] = i == source - fabric->nics ? 0 : RW_DAY;
    while (ok && open.count) {
        rw_timed next = rw_heap_pop(&open);
        uint32_t device = (uint32_t)next.value;
        if (next.at > delays[device - fabric->nics])
            continue;
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
            uint32_t peer = rw_peer_device(fabric, p);
            if (peer < fabric->nics || delays[peer - fabric->nics] <= next.at)
                continue;
            rw_time delay = next.at + rw_port_delay(fabric, p);
            if (delay < delays[peer - fabric->nics]) {
                delays[peer - fabric->nics] = delay;
                ok &= rw_heap_push(&open, delay, peer);
            }
        }
    }
    free(open.items);
    if (!ok)
        free(delays);
    return ok ? delays : NULL;
}

/* The delays from a switch to all switches. NULL if they are over DELAY_BUDGET, or memory is
 * short. */
static const rw_time *delays_from(rw_distances *d, uint32_t device) {
    const rw_fabric *fabric = d->routes->fabric;
    rw_map_entry *entry = rw_map_find(&d->delays_by_switch, device);
    if (entry || (uint64_t)d->delays_by_switch.count * rw_port_count(fabric) > DELAY_BUDGET)
        return entry ? entry->pointer : NULL;
    entry = rw_map_add(&d->delays_by_switch, device);
    if (entry)
        entry->pointer = search_delays(fabric, device);
    return entry ? entry->pointer : NULL;
}

/* The least delay to the NIC `to` through `port`: RW_DAY if there is no path, and 0 if it is not
 * known. */
static rw_time delay_by_port(rw_distances *d, uint32_t port, uint32_t to) {
    const rw_fabric *fabric = d->routes->fabric;
    uint32_t first = rw_peer_device(fabric, port);
    if (first < fabric->nics)
        return first == to ? rw_port_delay(fabric, port) : RW_DAY;
    const rw_time *delays = delays_from(d, first);
    rw_time least = RW_DAY;
    for (uint32_t p = fabric->first_port[to]; delays && p < fabric->first_port[to + 1]; p++) {
        uint32_t last = rw_peer_device(fabric, p);
        if (last >= fabric->nics)
            least = RW_MIN(least, delays[last - fabric->nics] + rw_port_link(fabric, p)->latency);
    }
    return delays ? rw_port_delay(fabric, port) + least : 0;
}

/* The only switch of a NIC, or RW_NONE. */
static uint32_t only_switch(const rw_fabric *fabric, uint32_t nic) {
    uint32_t peer =
        rw_ports_of(fabric, nic) == 1 ? rw_peer_device(fabric, fabric->first_port[nic]) : 0;
    return peer >= fabric->nics ? peer : RW_NONE;
}

/* On a sound fabric, NICs at the same two switches are equally many cables apart. */
static uint32_t cables_between(rw_distances *d, uint32_t from, uint32_t to) {
    uint32_t first = only_switch(d->routes->fabric, from),
             last = only_switch(d->routes->fabric, to);
    if (first == RW_NONE || last == RW_NONE || d->routes->down)
        return rw_routes_between(d->routes, from, to).cables;
    rw_switch_distance *known = &d->known[(first * 37 + last) % RW_KNOWN_DISTANCES];
    if (known->first != first || known->last != last)
        *known = (rw_switch_distance){first, last, rw_routes_between(d->routes, from, to).cables};
    return known->cables;
}

rw_time rw_least_delay(rw_distances *d, uint32_t from, uint32_t to) {
    const rw_fabric *fabric = d->routes->fabric;
    if (!d->least_cable)
        find_latency_range(d);
    rw_time cables = cables_between(d, from, to);
    double by_hops =
        (double)cables * (double)d->least_cable + (double)(cables - 1) * (double)d->least_switch;
    rw_time searched = d->uniform ? 0 : RW_DAY;
    for (uint32_t p = fabric->first_port[from]; searched && p < fabric->first_port[from + 1]; p++) {
        rw_time delay = delay_by_port(d, p, to);
        searched = RW_MIN(searched, delay);
    }
    return RW_MAX((rw_time)RW_MIN(by_hops, (double)RW_DAY), searched);
}

void rw_distances_free(rw_distances *d) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&d->delays_by_switch, &entry);)
        free(entry->pointer);
    free(d->delays_by_switch.entries);
}
