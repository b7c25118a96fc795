/* Leaves out the cables of every network but the training one: management, storage and the front
 * end. Names show most of them, and the rest are separate networks with less bandwidth. */
#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "base/map.h"
#include "base/sets.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

#define OTHER_PORTS \
    "ma[0-9]* me0 meth* fxp* *mgmt* management* bmc* ipmi* idrac* ilo* oob* front* stor*"
/* These are for management only on a device whose other ports are named differently. */
#define ONBOARD_PORTS "eth[01] eno* em[0-9]"
#define LATER_PORTS "eth[2-9]"
#define OTHER_SWITCHES                                                                       \
    " mgmt* management oob* ipmi bmc inband front frontend* frontleaf frontspine frontcore " \
    "fronttor frontsw* stor storage* "

/* A set of switches that cables join. */
typedef struct {
    uint32_t host_cables, hosts, last_host;
    rw_vote rate;
} network;

static bool has_onboard_management(const rw_cable_graph *g, uint32_t device) {
    bool has_others = false;
    RW_FOR_CABLED_PORTS(port, g, device) {
        const char *name = rw_seen_port_name(&g->ports.items[port]);
        if (rw_name_matches(LATER_PORTS, name))
            return false;
        has_others = has_others || !rw_name_matches(ONBOARD_PORTS " " OTHER_PORTS, name);
    }
    return has_others;
}

/* Marks the cables that a port's name puts in another network. */
static void mark_by_ports(const rw_cable_graph *g, bool *is_other) {
    const char *chosen = g->options->nic_names;
    for (uint32_t device = 0; device < g->devices.count; device++) {
        bool is_chosen = chosen && g->devices.items[device].kind == RW_IS_HOST;
        const char *others =
            has_onboard_management(g, device) ? ONBOARD_PORTS " " OTHER_PORTS : OTHER_PORTS;
        RW_FOR_CABLED_PORTS(port, g, device) {
            const char *name = rw_seen_port_name(&g->ports.items[port]);
            is_other[g->ports.items[port].cable] |=
                is_chosen ? !rw_name_matches(chosen, name) : rw_name_matches(others, name);
        }
    }
}

static bool is_of_other_network(const rw_cable_graph *g, uint32_t device, const bool *is_other) {
    const char *name = g->devices.items[device].name;
    uint32_t marked = 0;
    for (rw_keyword word; *(word = rw_next_word(&name)).text;)
        if (rw_is_listed(OTHER_SWITCHES, word.text))
            return true;
    RW_FOR_CABLED_PORTS(port, g, device) {
        marked += is_other[g->ports.items[port].cable];
    }
    return 2 * marked > g->devices.items[device].degree;
}

static rw_status leave_out_by_names(rw_cable_graph *g) {
    bool *is_other = rw_arena_take(&g->arena, g->cables.count + g->devices.count);
    if (!is_other)
        return rw_fail_memory(g->diag);
    bool *is_other_switch = is_other + g->cables.count;
    uint32_t count = 0, first = 0;
    mark_by_ports(g, is_other);
    for (uint32_t i = 0; i < g->devices.count && !g->options->nic_names; i++)
        is_other_switch[i] =
            g->devices.items[i].kind == RW_IS_SWITCH && is_of_other_network(g, i, is_other);
    for (uint32_t c = 0; c < g->cables.count; c++) {
        const uint32_t *ports = g->cables.items[c].ports;
        if (is_other[c] || is_other_switch[g->ports.items[ports[0]].device] ||
            is_other_switch[g->ports.items[ports[1]].device]) {
            first = count++ ? first : c;
            rw_leave_out_cable(g, c);
        }
    }
    const rw_seen_port *a = &g->ports.items[g->cables.items[first].ports[0]];
    const rw_seen_port *b = &g->ports.items[g->cables.items[first].ports[1]];
    if (count)
        rw_note(g, RW_NOTE_OTHER_NETWORK, g->cables.items[first].where,
                "by their names, %u of the cables belong to other networks, as that from %s %s to "
                "%s %s does",
                count, g->devices.items[a->device].name, rw_seen_port_name(a),
                g->devices.items[b->device].name, rw_seen_port_name(b));
    return RW_OK;
}

static void leave_out_loops(rw_cable_graph *g) {
    for (uint32_t c = 0; c < g->cables.count; c++) {
        const rw_seen_cable *cable = &g->cables.items[c];
        const rw_seen_port *a = &g->ports.items[cable->ports[0]];
        const rw_seen_port *b = &g->ports.items[cable->ports[1]];
        if (cable->is_left_out || a->device != b->device)
            continue;
        rw_note(g, RW_NOTE_EXTRA_CABLE, cable->where,
                "the cable between the ports %s and %s of %s is a loop, and is left out",
                rw_seen_port_name(a), rw_seen_port_name(b), g->devices.items[a->device].name);
        rw_leave_out_cable(g, c);
    }
}

static void find_networks(const rw_cable_graph *g, uint32_t *sets, network *networks) {
    for (uint32_t device = 0; device < g->devices.count; device++)
        RW_FOR_CABLED_PORTS(port, g, device) {
            if (g->devices.items[device].kind == RW_IS_SWITCH &&
                rw_neighbour_at(g, port)->kind == RW_IS_SWITCH)
                rw_sets_join(sets, device, rw_far_seen_port(g, port)->device);
        }
    for (uint32_t device = 0; device < g->devices.count; device++)
        RW_FOR_CABLED_PORTS(port, g, device) {
            if (g->devices.items[device].kind != RW_IS_HOST ||
                rw_neighbour_at(g, port)->kind != RW_IS_SWITCH)
                continue;
            network *n = &networks[rw_sets_find(sets, rw_far_seen_port(g, port)->device)];
            n->hosts += !n->host_cables++ || n->last_host != device;
            n->last_host = device;
            rw_cast_vote(&n->rate, g->cables.items[g->ports.items[port].cable].rate);
        }
}

static uint32_t cables_per_host(const network *n) {
    return (n->host_cables + n->hosts / 2) / n->hosts;
}

/* The rate whose networks give the hosts most bandwidth; 0 if none is stated. Rails and planes that
 * no switch joins are several networks of one rate. False when memory is short. */
static bool find_main_rate(const network *networks, size_t count, rw_rate *rate) {
    rw_map cables_by_rate = {0};
    double most = 0;
    bool ok = true;
    for (const network *n = networks; ok && n < networks + count; n++) {
        rw_map_entry *entry = rw_map_add(&cables_by_rate, n->rate.value);
        ok = entry != NULL;
        double bandwidth = ok ? (double)(entry->number += n->host_cables) * (double)entry->key : 0;
        *rate = bandwidth > most ? n->rate.value : *rate;
        most = RW_MAX(most, bandwidth);
    }
    free(cables_by_rate.entries);
    return ok;
}

static bool is_slow(const network *n, rw_rate main_rate) {
    return n->rate.value && n->rate.value <= main_rate / 2;
}

static bool has_switch_neighbour(const rw_cable_graph *g, uint32_t device) {
    RW_FOR_CABLED_PORTS(port, g, device) {
        if (rw_neighbour_at(g, port)->kind == RW_IS_SWITCH)
            return true;
    }
    return false;
}

/* `is_joined` has, by family, whether a switch of it has a cable to another. A lone switch of such
 * a family is more likely a leaf that has lost its uplinks than a network of its own. */
static void note_lesser_network(rw_cable_graph *g, uint32_t device, const network *n,
                                bool is_slower, const bool *is_joined) {
    const char *name = g->devices.items[device].name;
    if (!is_slower && is_joined[g->family_of[device]] && !has_switch_neighbour(g, device))
        rw_note(g, RW_NOTE_FEW_UPLINKS, g->whole,
                "%s has no uplink, so it is left out with its %u cables to hosts", name,
                n->host_cables);
    else
        rw_note(g, RW_NOTE_OTHER_NETWORK, g->whole,
                "the network of %s is apart from the rest, and its %u cables to hosts are %s; "
                "fabric.nic_names can choose the hosts' ports",
                name, n->host_cables, is_slower ? "slower" : "fewer");
}

static rw_status leave_out_lesser_networks(rw_cable_graph *g, uint32_t *sets, network *networks) {
    rw_rate main_rate = 0;
    uint32_t widest = 0;
    find_networks(g, sets, networks);
    bool *is_joined = rw_arena_take(&g->arena, g->devices.count);
    if (!is_joined || !find_main_rate(networks, g->devices.count, &main_rate))
        return rw_fail_memory(g->diag);
    for (uint32_t device = 0; device < g->devices.count; device++)
        is_joined[g->family_of[device]] |=
            g->devices.items[device].kind == RW_IS_SWITCH && has_switch_neighbour(g, device);
    for (const network *n = networks; n < networks + g->devices.count; n++)
        if (n->hosts && !is_slow(n, main_rate))
            widest = RW_MAX(widest, cables_per_host(n));
    for (uint32_t device = 0; device < g->devices.count; device++) {
        const network *n = &networks[rw_sets_find(sets, device)];
        if (!n->hosts || (!is_slow(n, main_rate) && 2 * cables_per_host(n) >= widest))
            continue;
        if (n == &networks[device])
            note_lesser_network(g, device, n, is_slow(n, main_rate), is_joined);
        rw_leave_out_device(g, device);
    }
    return RW_OK;
}

rw_status rw_leave_out_other_networks(rw_cable_graph *g) {
    RW_TRY(leave_out_by_names(g));
    leave_out_loops(g);
    if (g->options->nic_names)
        return RW_OK;
    uint32_t *sets = rw_sets_new((uint32_t)g->devices.count);
    network *networks = RW_NEW(network, g->devices.count);
    rw_status status =
        sets && networks ? leave_out_lesser_networks(g, sets, networks) : rw_fail_memory(g->diag);
    free(sets);
    free(networks);
    return status;
}
