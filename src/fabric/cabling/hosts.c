/* Chooses the GPU hosts among the servers, and finds their NICs. The simulator's hosts are all
 * alike, so the usual host gives a row of slots, and each host's ports are put in those. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "base/formatted.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

#define OTHER_SERVERS " backup spare stor storage* ufm cufm login head mgmt* "

static bool is_server(const rw_cable_graph *g, uint32_t device) {
    return g->devices.items[device].kind == RW_IS_HOST && g->devices.items[device].degree;
}

static bool is_named_as_other_server(const char *name) {
    for (rw_keyword word; *(word = rw_next_word(&name)).text;)
        if (rw_is_listed(OTHER_SERVERS, word.text))
            return true;
    return false;
}

/* ibnetdiscover's reader leaves an adapter its id, if its description names no host. */
static bool is_unnamed(const rw_cable_graph *g, uint32_t device) {
    return g->cabling->format == RW_IBNETDISCOVER &&
           rw_name_matches("H-????????????????", g->devices.items[device].name);
}

static void note_unnamed(rw_cable_graph *g, uint32_t device, const char *outcome) {
    uint32_t port = rw_cabled_from(g, g->devices.items[device].first_port);
    rw_note(g, RW_NOTE_UNNAMED, g->cables.items[g->ports.items[port].cable].where,
            "the adapter %s on %s is %s, since its description names no single host; rdma-ndd on "
            "its host sets one",
            g->devices.items[device].name, rw_neighbour_at(g, port)->name, outcome);
}

static void leave_out_server(rw_cable_graph *g, uint32_t device, const char *reason) {
    const rw_seen_device *server = &g->devices.items[device];
    uint32_t cable = g->ports.items[rw_cabled_from(g, server->first_port)].cable;
    if (is_unnamed(g, device))
        note_unnamed(g, device, "left out");
    else
        rw_note(g, RW_NOTE_OTHER_SERVER, g->cables.items[cable].where,
                "%s is left out as no GPU host, since %s; fabric.host_names can name the hosts",
                server->name, reason);
    rw_leave_out_device(g, device);
}

static void choose_by_names(rw_cable_graph *g) {
    const char *patterns = g->options->host_names;
    bool has_plain_name = false;
    for (uint32_t i = 0; i < g->devices.count && !has_plain_name; i++)
        has_plain_name = is_server(g, i) && !is_named_as_other_server(g->devices.items[i].name);
    for (uint32_t i = 0; i < g->devices.count; i++) {
        const char *name = g->devices.items[i].name;
        if (is_server(g, i) && patterns && !rw_name_matches(patterns, name))
            rw_leave_out_device(g, i);
        else if (is_server(g, i) && !patterns && has_plain_name && is_named_as_other_server(name))
            leave_out_server(g, i, "its name says so");
    }
}

/* Counts the ports' names that have a cable on over half of the servers. False when memory is
 * short. */
static bool count_usual_ports(rw_cable_graph *g, uint32_t *usual) {
    uint32_t *servers_with = rw_arena_take(&g->arena, g->ports.count * sizeof *servers_with);
    uint32_t servers = 0;
    rw_names first_ports = {0};
    bool ok = servers_with != NULL;
    for (uint32_t i = 0; i < g->devices.count; i++)
        servers += is_server(g, i);
    for (uint32_t i = 0; ok && i < g->ports.count; i++) {
        const rw_seen_port *port = &g->ports.items[i];
        if (!port->name || port->cable == RW_NONE || !is_server(g, port->device))
            continue;
        const rw_name *first = rw_names_add(&first_ports, 0, port->name, i);
        ok = first != NULL;
        *usual += ok && ++servers_with[first->value] == servers / 2 + 1;
    }
    rw_names_free(&first_ports);
    return ok;
}

/* The usual number of cables is that of the hosts that have most of the cables among them. It is
 * more where most hosts lack one, but not the same one. */
static rw_status count_slots(rw_cable_graph *g) {
    uint64_t cables[RW_MAX_GPUS_PER_HOST + 1] = {0};
    for (uint32_t i = 0; i < g->devices.count; i++) {
        const rw_seen_device *device = &g->devices.items[i];
        if (is_server(g, i) && device->degree > RW_MAX_GPUS_PER_HOST)
            return rw_fail_at(g->diag, g->whole,
                              "%.60s has %u cables, over a host's limit of %d; if it is a switch, "
                              "name the hosts in fabric.host_names",
                              device->name, device->degree, RW_MAX_GPUS_PER_HOST);
        if (is_server(g, i))
            cables[device->degree] += device->degree;
    }
    uint32_t usual_ports = 0;
    if (!count_usual_ports(g, &usual_ports))
        return rw_fail_memory(g->diag);
    for (uint32_t degree = 1; degree <= RW_MAX_GPUS_PER_HOST; degree++)
        if (cables[degree] && (cables[degree] >= cables[g->slots] || degree <= usual_ports))
            g->slots = degree;
    if (!g->slots)
        return rw_fail_at(
            g->diag, g->whole,
            "no cable here joins a host to a training network; name the hosts in "
            "fabric.host_names and their ports in fabric.nic_names, as in 'node*' "
            "and 'ens*'%s",
            g->options->host_names || g->options->nic_names ? ", or correct those patterns" : "");
    return RW_OK;
}

static int compare_hosts(const void *left, const void *right, void *graph) {
    const rw_seen_device *devices = ((rw_cable_graph *)graph)->devices.items;
    return rw_compare_names(devices[*(const uint32_t *)left].name,
                            devices[*(const uint32_t *)right].name);
}

/* A server with half of the usual cables or fewer is a host that lacks some, if it is named like a
 * host that has more. */
static rw_status list_hosts(rw_cable_graph *g) {
    bool *has_host = rw_arena_take(&g->arena, g->devices.count);
    if (!has_host)
        return rw_fail_memory(g->diag);
    for (uint32_t i = 0; i < g->devices.count; i++)
        has_host[g->family_of[i]] |= is_server(g, i) && 2 * g->devices.items[i].degree > g->slots;
    for (uint32_t i = 0; i < g->devices.count; i++)
        if (is_server(g, i) && !g->options->host_names && !has_host[g->family_of[i]])
            leave_out_server(g, i,
                             rw_path_of("it has %u of the usual %u cables and no name like theirs",
                                        g->devices.items[i].degree, g->slots)
                                 .text);
    for (uint32_t i = 0; i < g->devices.count; i++) {
        if (is_server(g, i) && is_unnamed(g, i))
            note_unnamed(g, i, "taken as a host of its own");
        if (is_server(g, i) && !RW_PUSH(g->hosts, i))
            return rw_fail_memory(g->diag);
    }
    if (g->hosts.count)
        qsort_r(g->hosts.items, g->hosts.count, sizeof *g->hosts.items, compare_hosts, g);
    return RW_OK;
}

typedef struct {
    const rw_cable_graph *graph;
    bool by_name; /* Each port has one. Otherwise their switches' names give the order. */
    uint32_t ports[RW_MAX_GPUS_PER_HOST], count;
} host_ports;

static int compare_ports(const void *left, const void *right, void *context) {
    const host_ports *h = context;
    const rw_cable_graph *g = h->graph;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const char *x = g->ports.items[a].name, *y = g->ports.items[b].name;
    const char *patterns = g->options->nic_names;
    int order = 0;
    if (h->by_name && patterns)
        order = RW_COMPARE(rw_matching_pattern(patterns, x), rw_matching_pattern(patterns, y));
    if (h->by_name)
        return order ? order : rw_compare_names(x, y);
    order = rw_compare_names(rw_neighbour_at(g, a)->name, rw_neighbour_at(g, b)->name);
    order = order ? order
                  : rw_compare_names(rw_seen_port_name(rw_far_seen_port(g, a)),
                                     rw_seen_port_name(rw_far_seen_port(g, b)));
    return order ? order : RW_COMPARE(a, b);
}

static void sort_ports(const rw_cable_graph *g, uint32_t host, host_ports *h) {
    h->graph = g;
    h->by_name = true;
    h->count = 0;
    RW_FOR_CABLED_PORTS(port, g, host) {
        h->ports[h->count++] = port;
        h->by_name &= g->ports.items[port].name != NULL;
    }
    qsort_r(h->ports, h->count, sizeof *h->ports, compare_ports, h);
}

/* Where the fully cabled hosts have their ports, to place those of the others. */
typedef struct {
    rw_names slot_by_name;
    rw_vote *slot_by_switch;
} precedents;

static bool fill_slots(rw_cable_graph *g, const host_ports *h, precedents *p) {
    for (uint32_t slot = 0; slot < h->count; slot++) {
        rw_seen_port *port = &g->ports.items[h->ports[slot]];
        port->slot = slot;
        g->slot_names[slot] = g->slot_names[slot] ? g->slot_names[slot] : port->name;
        rw_cast_vote(&p->slot_by_switch[rw_far_seen_port(g, h->ports[slot])->device], slot);
        if (port->name && !rw_names_add(&p->slot_by_name, 0, port->name, slot))
            return false;
    }
    return true;
}

typedef enum { BY_NAME, BY_SWITCH, FIRST_FREE, RULES } slot_rule;

static uint32_t slot_by(slot_rule rule, const rw_cable_graph *g, const precedents *p, uint32_t port,
                        const bool *is_taken) {
    const rw_name *named =
        rw_names_find(&p->slot_by_name, 0, rw_seen_port_name(&g->ports.items[port]));
    const rw_vote *vote = &p->slot_by_switch[rw_far_seen_port(g, port)->device];
    uint32_t slot = 0;
    if (rule == BY_NAME)
        return named ? named->value : RW_NONE;
    if (rule == BY_SWITCH)
        return vote->lead ? (uint32_t)vote->value : RW_NONE;
    while (slot < g->slots && is_taken[slot])
        slot++;
    return slot < g->slots ? slot : RW_NONE;
}

static void fit_slots(rw_cable_graph *g, const host_ports *h, const precedents *p) {
    bool is_taken[RW_MAX_GPUS_PER_HOST] = {false}, is_placed[RW_MAX_GPUS_PER_HOST] = {false};
    for (slot_rule rule = BY_NAME; rule < RULES; rule++)
        for (uint32_t i = 0; i < h->count; i++) {
            uint32_t slot = is_placed[i] ? RW_NONE : slot_by(rule, g, p, h->ports[i], is_taken);
            if (slot == RW_NONE || is_taken[slot])
                continue;
            g->ports.items[h->ports[i]].slot = slot;
            is_placed[i] = is_taken[slot] = true;
        }
    for (uint32_t i = 0; i < h->count; i++) {
        const rw_seen_port *port = &g->ports.items[h->ports[i]];
        if (is_placed[i])
            continue;
        rw_note(g, RW_NOTE_EXTRA_CABLE, g->cables.items[port->cable].where,
                "%s has more cables than the usual %u, so that in its port %s is left out",
                g->devices.items[port->device].name, g->slots, rw_seen_port_name(port));
        rw_leave_out_cable(g, port->cable);
    }
}

static rw_status place_ports(rw_cable_graph *g) {
    precedents p = {.slot_by_switch = rw_arena_take(&g->arena, g->devices.count * sizeof(rw_vote))};
    g->slot_names = rw_arena_take(&g->arena, g->slots * sizeof *g->slot_names);
    bool ok = p.slot_by_switch && g->slot_names;
    host_ports h;
    for (int is_full = 1; is_full >= 0; is_full--)
        for (size_t i = 0; ok && i < g->hosts.count; i++) {
            if ((g->devices.items[g->hosts.items[i]].degree == g->slots) != is_full)
                continue;
            sort_ports(g, g->hosts.items[i], &h);
            if (is_full)
                ok = fill_slots(g, &h, &p);
            else
                fit_slots(g, &h, &p);
        }
    rw_names_free(&p.slot_by_name);
    return ok ? RW_OK : rw_fail_memory(g->diag);
}

rw_status rw_arrange_hosts(rw_cable_graph *g) {
    choose_by_names(g);
    RW_TRY(count_slots(g));
    RW_TRY(list_hosts(g));
    return place_ports(g);
}
