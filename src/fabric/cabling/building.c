/* Builds the fabric from the graph. Hosts, switches and cables get the order that a generated Clos
 * has, whatever that of the files, so a plan's own list gives the plan's results. */
#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

#define USUAL_RATE (400 * RW_GBPS)

typedef struct {
    rw_cable_graph *graph;
    rw_fabric *fabric;
    /* The hosts, and then the switches that they can reach; and by device its hops from a host. */
    uint32_t *order, count, *hops;
    rw_diag *diag;
} builder;

typedef struct {
    uint32_t ends[2]; /* Devices of the fabric, the lower first. */
    const rw_seen_port *ports[2];
    const rw_seen_cable *seen;
} placed_cable;

static int compare_switches(const void *left, const void *right, void *context) {
    const builder *b = context;
    uint32_t x = *(const uint32_t *)left, y = *(const uint32_t *)right;
    return b->hops[x] != b->hops[y]
               ? RW_COMPARE(b->hops[x], b->hops[y])
               : rw_compare_names(b->graph->devices.items[x].name, b->graph->devices.items[y].name);
}

static void order_devices(builder *b) {
    rw_cable_graph *g = b->graph;
    for (; b->count < g->hosts.count; b->count++)
        b->order[b->count] = g->hosts.items[b->count];
    for (uint32_t next = 0; next < b->count; next++)
        RW_FOR_CABLED_PORTS(port, g, b->order[next]) {
            uint32_t far = rw_far_seen_port(g, port)->device;
            if (g->devices.items[far].kind == RW_IS_SWITCH && !b->hops[far]) {
                b->hops[far] = b->hops[b->order[next]] + 1;
                b->order[b->count++] = far;
            }
        }
    qsort_r(b->order + g->hosts.count, b->count - g->hosts.count, sizeof *b->order,
            compare_switches, b);
    for (uint32_t i = 0; i < g->devices.count; i++)
        if (g->devices.items[i].kind == RW_IS_SWITCH && !b->hops[i] && g->devices.items[i].degree)
            rw_note(g, RW_NOTE_OTHER_NETWORK, g->whole, "no host can reach the switch %s",
                    g->devices.items[i].name);
}

/* A NIC has the name of its card if its ports share one, and else that of its first port. A port
 * that has no cable takes its name from another host. */
static bool name_nics(const builder *b, uint32_t host) {
    const rw_cable_graph *g = b->graph;
    const rw_seen_device *device = &g->devices.items[g->hosts.items[host]];
    const char *names[RW_MAX_GPUS_PER_HOST];
    memcpy(names, g->slot_names, g->slots * sizeof *names);
    RW_FOR_CABLED_PORTS(port, g, g->hosts.items[host]) {
        names[g->ports.items[port].slot] = g->ports.items[port].name;
    }
    for (uint32_t slot = 0; slot < g->slots; slot++) {
        uint32_t nic = g->nic_of_slot[slot];
        const char **name = &g->cabling->nic_names[host * g->host.nics + nic], *port = names[slot];
        if (*name)
            continue;
        bool is_card = port && slot + 1 < g->slots && g->nic_of_slot[slot + 1] == nic;
        *name =
            port ? rw_arena_print(&g->cabling->arena, "%s/%.*s", device->name,
                                  (int)(is_card ? rw_card_name_length(port) : strlen(port)), port)
                 : rw_arena_print(&g->cabling->arena, "%s/nic%u", device->name, nic);
        if (!*name)
            return false;
    }
    return true;
}

static rw_status add_devices(builder *b) {
    rw_cable_graph *g = b->graph;
    rw_cabling *c = g->cabling;
    uint32_t hosts = (uint32_t)g->hosts.count;
    RW_TRY(rw_check_fabric_size((double)hosts * RW_MAX(g->host.gpus, g->host.nics),
                                b->count - hosts, (double)g->cables.count, g->whole, b->diag));
    RW_TRY(rw_check_design_size(b->fabric, b->count, (double)g->cables.count, g->whole, b->diag));
    rw_fabric_set_hosts(b->fabric, hosts, g->host);
    c->host_names = rw_arena_take(&c->arena, hosts * sizeof *c->host_names);
    c->nic_names = rw_arena_take(&c->arena, b->fabric->nics * sizeof *c->nic_names);
    if (!c->host_names || !c->nic_names)
        return rw_fail_memory(b->diag);
    for (uint32_t i = 0; i < b->count; i++) {
        rw_seen_device *device = &g->devices.items[b->order[i]];
        device->number = i < hosts ? i : rw_device_count(b->fabric);
        if (i >= hosts)
            RW_TRY(
                rw_fabric_add_switch(b->fabric, device->name, g->options->switch_latency, b->diag));
        else if (name_nics(b, i))
            c->host_names[i] = device->name;
        else
            return rw_fail_memory(b->diag);
    }
    return RW_OK;
}

/* RW_NONE for a port of a device that is not in the fabric. */
static uint32_t fabric_device(const rw_cable_graph *g, const rw_seen_port *port) {
    const rw_seen_device *device = &g->devices.items[port->device];
    return device->kind == RW_IS_HOST && device->number != RW_NONE
               ? device->number * g->host.nics + g->nic_of_slot[port->slot]
               : device->number;
}

static int compare_cables(const void *left, const void *right) {
    const placed_cable *a = left, *b = right;
    if (a->ends[0] != b->ends[0])
        return RW_COMPARE(a->ends[0], b->ends[0]);
    if (a->ports[0]->slot != b->ports[0]->slot)
        return RW_COMPARE(a->ports[0]->slot, b->ports[0]->slot);
    int order = rw_compare_names(rw_seen_port_name(a->ports[0]), rw_seen_port_name(b->ports[0]));
    order = order ? order : RW_COMPARE(a->ends[1], b->ends[1]);
    return order ? order : RW_COMPARE(a->seen, b->seen);
}

static size_t place_cables(const rw_cable_graph *g, placed_cable *placed) {
    size_t count = 0;
    for (const rw_seen_cable *c = g->cables.items; c < g->cables.items + g->cables.count; c++) {
        const rw_seen_port *ports[2] = {&g->ports.items[c->ports[0]], &g->ports.items[c->ports[1]]};
        uint32_t ends[2] = {fabric_device(g, ports[0]), fabric_device(g, ports[1])};
        int low = ends[1] < ends[0];
        if (!c->is_left_out && ends[!low] != RW_NONE)
            placed[count++] = (placed_cable){{ends[low], ends[!low]}, {ports[low], ports[!low]}, c};
    }
    qsort(placed, count, sizeof *placed, compare_cables);
    return count;
}

/* A cable that states no rate takes the user's for its kind, or else that of most others. */
static void assume_rates(const builder *b, const placed_cable *placed, size_t count) {
    static const char *const kinds[2] = {"to hosts", "between switches"};
    static const char *const keys[2] = {"host_link", "fabric_link"};
    const rw_rate *given = b->graph->options->rates;
    rw_vote stated[2] = {0};
    uint32_t unstated[2] = {0};
    for (const placed_cable *c = placed; c < placed + count; c++)
        if (c->seen->rate)
            rw_cast_vote(&stated[c->ends[0] >= b->fabric->nics], c->seen->rate);
        else
            unstated[c->ends[0] >= b->fabric->nics]++;
    rw_rate rate = stated[1].value ? stated[1].value : USUAL_RATE;
    for (int kind = 0; kind < 2; kind++) {
        rate = given[kind] ? given[kind] : stated[kind].value ? stated[kind].value : rate;
        b->graph->cabling->assumed_rates[kind] = unstated[kind] ? rate : 0;
        if (unstated[kind] && !given[kind] && (!given[0] || stated[kind].value))
            rw_note(b->graph, RW_NOTE_ASSUMED, b->graph->whole,
                    "%u of the cables %s state no rate, and are taken to run at %s; fabric.%s "
                    "sets that",
                    unstated[kind], kinds[kind], rw_spell_rounded(rate, RW_RATE).text, keys[kind]);
    }
}

static rw_status add_cables(const builder *b, const placed_cable *placed, size_t count) {
    rw_cabling *cabling = b->graph->cabling;
    assume_rates(b, placed, count);
    for (const placed_cable *c = placed; c < placed + count; c++) {
        rw_rate rate =
            c->seen->rate ? c->seen->rate : cabling->assumed_rates[c->ends[0] >= b->fabric->nics];
        if (rate < RW_MIN_RATE || rate > RW_MAX_RATE)
            return rw_fail_at(b->diag, c->seen->where,
                              "this cable's rate of %s is not from 1 Mbps to 100 Tbps; check its "
                              "unit",
                              rw_spell_rounded(rate, RW_RATE).text);
        RW_TRY(rw_fabric_add_cable(b->fabric, c->ends[0], c->ends[1],
                                   (rw_link){rate, b->graph->options->latency, 0}, b->diag));
        if (!RW_PUSH(cabling->cables, (rw_listed_cable){{c->ports[0]->name, c->ports[1]->name},
                                                        c->seen->length,
                                                        c->seen->where}))
            return rw_fail_memory(b->diag);
    }
    return RW_OK;
}

static rw_status build(builder *b, placed_cable *placed) {
    order_devices(b);
    RW_TRY(add_devices(b));
    RW_TRY(add_cables(b, placed, place_cables(b->graph, placed)));
    RW_TRY(rw_fabric_finish(b->fabric, b->graph->whole, b->diag));
    return rw_index_cabled_names(b->fabric) ? RW_OK : rw_fail_memory(b->diag);
}

rw_status rw_build_cabled_fabric(rw_cable_graph *g, rw_fabric *fabric) {
    builder b = {
        g,      fabric, RW_NEW(uint32_t, g->devices.count), 0, RW_NEW(uint32_t, g->devices.count),
        g->diag};
    placed_cable *placed = RW_NEW(placed_cable, g->cables.count);
    rw_status status = b.order && b.hops && placed ? build(&b, placed) : rw_fail_memory(g->diag);
    free(b.order);
    free(b.hops);
    free(placed);
    return status;
}
