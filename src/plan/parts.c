#include "plan/parts.h"

#include <assert.h>
#include <stdlib.h>

#include "fabric/cabling/cabling.h"

/* One of the plan's two networks: the training network or the front end. */
typedef struct {
    const rw_fabric *fabric;
    const rw_clos *clos; /* NULL unless the fabric is a generated Clos. */
    bool frontend;
    uint32_t first_switch; /* The plan's device number of its first switch. */
} network;

static void add_device(rw_plan *plan, rw_device_role role, const char *name, rw_time latency) {
    assert(plan->devices.count < plan->devices.capacity);
    plan->devices.items[plan->devices.count++] = (rw_plan_device){
        .name = name, .role = role, .index = plan->count[role]++, .latency = latency};
}

static void add_cable(rw_plan *plan, rw_plan_port a, rw_plan_port b, rw_plan_cable cable) {
    assert(plan->cables.count < plan->cables.capacity &&
           plan->ports.count == 2 * plan->cables.count);
    bool reversed = plan->devices.items[a.device].role > plan->devices.items[b.device].role;
    plan->ports.items[plan->ports.count++] = reversed ? b : a;
    plan->ports.items[plan->ports.count++] = reversed ? a : b;
    plan->cables.items[plan->cables.count++] = cable;
}

static uint32_t rails_of(const rw_clos *clos) {
    return clos->rails ? clos->host.nics : 1;
}

static uint32_t leaves_of(const rw_clos *clos) {
    return (uint32_t)rw_divide_up(clos->hosts, clos->hosts_per_leaf) * rails_of(clos) *
           clos->ports_per_nic;
}

/* In a generated Clos a switch's index gives its tier, so that rewired cables do not change its
 * role. */
static uint32_t tier_of(const network *n, uint32_t index) {
    const rw_clos *c = n->clos;
    if (c) {
        uint64_t spines = rw_divide_up(c->hosts, c->hosts_per_pod) * c->planes * c->spines;
        return index < leaves_of(c) ? RW_LEAF : index < leaves_of(c) + spines ? RW_SPINE : RW_CORE;
    }
    uint32_t cables_to_a_nic = n->fabric->bigraph_side ? 1 : n->fabric->switches.items[index].tier;
    return RW_MIN(cables_to_a_nic - 1, RW_CORE);
}

static void add_switches(rw_plan *plan, network *n) {
    n->first_switch = (uint32_t)plan->devices.count;
    for (uint32_t i = 0; i < n->fabric->switches.count; i++) {
        const rw_switch *s = &n->fabric->switches.items[i];
        rw_device_role lowest = n->frontend ? RW_ROLE_FRONT_LEAF : RW_ROLE_LEAF;
        add_device(plan, lowest + tier_of(n, i), n->frontend ? NULL : s->name, s->latency);
    }
}

/* The number of ports that a switch reserves for the tier below, even while its segment or pod is
 * partly filled. Uplinks are numbered after them, so that adding hosts moves no cable. */
static uint32_t reserved_downlinks(const rw_clos *c, uint32_t tier) {
    uint64_t segments = rw_divide_up(c->hosts_per_pod, c->hosts_per_leaf);
    uint64_t kept = tier == RW_LEAF ? (uint64_t)c->hosts_per_leaf * c->host.nics / rails_of(c)
                                    : segments * rw_clos_leaves_per_plane(c) * c->links_per_spine;
    return (uint32_t)RW_MIN(kept, RW_MAX_CABLES);
}

static void place_in_clos(const rw_clos *c, uint32_t tier, uint32_t index, rw_plan_port *port) {
    if (tier == RW_LEAF && rails_of(c) > 1)
        port->rail = index / c->ports_per_nic % rails_of(c);
    if (c->planes > 1)
        port->plane = index /
                      (tier == RW_LEAF    ? 1
                       : tier == RW_SPINE ? c->spines
                                          : c->cores) %
                      c->planes;
}

static rw_plan_port describe_port(const rw_plan *plan, const network *n, uint32_t at) {
    const rw_fabric *fabric = n->fabric;
    uint32_t device = fabric->ports[at].device;
    rw_plan_port port = {.number = at - fabric->first_port[device],
                         .rail = RW_NONE,
                         .plane = RW_NONE,
                         .simulated = n->frontend ? RW_NONE : device};
    if (device < fabric->nics) {
        port.device = device / fabric->host.nics;
        port.nic =
            n->frontend ? plan->scenario->model.fabric.host.nics : device % fabric->host.nics;
        port.rail = n->clos && rails_of(n->clos) > 1 ? port.nic : RW_NONE;
        port.plane = n->clos && n->clos->planes > 1 ? port.number : RW_NONE;
        return port;
    }
    port.device = n->first_switch + device - fabric->nics;
    if (n->clos)
        place_in_clos(n->clos, tier_of(n, device - fabric->nics),
                      plan->devices.items[port.device].index, &port);
    return port;
}

/* The length that a custom link's latency implies, if that is over the fabric's default latency.
 * Otherwise 0, and the racks decide. */
static double stated_length(const rw_plan *plan, const rw_link *link) {
    const rw_fabric_settings *settings = &plan->scenario->fabric_settings;
    bool stated =
        settings->links && !settings->file && link->latency > rw_ordinary_latency(settings);
    return stated ? (double)rw_divide_up((uint64_t)link->latency, RW_TIME_PER_METRE) : 0;
}

static void add_cables(rw_plan *plan, const network *n, uint32_t *first_ports) {
    const rw_fabric *fabric = n->fabric;
    for (uint32_t port = rw_port_count(fabric); port-- > 0;)
        first_ports[fabric->ports[port].cable] = port;
    for (size_t c = 0; c < fabric->cables.count; c++) {
        const rw_link *link = &fabric->cables.items[c].link;
        add_cable(plan, describe_port(plan, n, first_ports[c]),
                  describe_port(plan, n, fabric->ports[first_ports[c]].peer),
                  (rw_plan_cable){link->rate, fabric->cabling
                                                  ? fabric->cabling->cables.items[c].length
                                                  : stated_length(plan, link)});
    }
}

/* Numbers the switch ports from `first` on: those that face down, and then the others. Leaves each
 * switch's highest number in `last`. */
static void number_ports(rw_plan *plan, const network *n, size_t first, uint32_t *last) {
    for (int upward = 0; upward < 2; upward++)
        for (uint32_t p = (uint32_t)first; p < plan->ports.count; p++) {
            rw_plan_port *port = &plan->ports.items[p];
            const rw_plan_device *device = rw_device_at(plan, p);
            bool faces_up = rw_device_at(plan, rw_far_port(p))->role > device->role;
            if (rw_is_server(device) || (n->clos && faces_up) != upward)
                continue;
            if (upward)
                last[port->device] =
                    RW_MAX(last[port->device],
                           reserved_downlinks(n->clos, tier_of(n, port->device - n->first_switch)));
            port->number = ++last[port->device];
        }
}

static rw_status add_network(rw_plan *plan, network *n, uint32_t *last, rw_diag *diag) {
    uint32_t *first_ports = RW_NEW(uint32_t, n->fabric->cables.count);
    size_t first = plan->ports.count;
    if (!first_ports)
        return rw_fail_memory(diag);
    add_switches(plan, n);
    add_cables(plan, n, first_ports);
    number_ports(plan, n, first, last);
    free(first_ports);
    return RW_OK;
}

/* A backup is cabled as its segment's hosts are, to ports after the leaf's uplinks. */
static void cable_backups(rw_plan *plan, const rw_clos *c, uint32_t *last) {
    uint32_t nic_ports = c->host.nics * c->ports_per_nic;
    for (uint32_t i = 0; i < plan->count[RW_ROLE_BACKUP] * nic_ports; i++) {
        uint32_t backup = i / nic_ports, nic = i % nic_ports / c->ports_per_nic;
        uint32_t segment = backup / plan->site->backup_hosts, number = i % c->ports_per_nic;
        uint32_t leaf = (segment * rails_of(c) + nic % rails_of(c)) * c->ports_per_nic + number;
        rw_plan_port up = {NULL, plan->servers + leaf, 0, 0, RW_NONE, RW_NONE, RW_NONE, NULL};
        place_in_clos(c, RW_LEAF, leaf, &up);
        last[up.device] = up.number = RW_MAX(last[up.device], reserved_downlinks(c, RW_LEAF)) + 1;
        add_cable(
            plan,
            (rw_plan_port){NULL, c->hosts + backup, number, nic, up.rail, up.plane, RW_NONE, NULL},
            up, (rw_plan_cable){c->down[RW_LEAF].rate, 0});
    }
}

static int compare_ports(const void *left, const void *right, void *ports) {
    const rw_plan_port *a = (rw_plan_port *)ports + *(const uint32_t *)left;
    const rw_plan_port *b = (rw_plan_port *)ports + *(const uint32_t *)right;
    return a->nic != b->nic ? RW_COMPARE(a->nic, b->nic) : RW_COMPARE(a->number, b->number);
}

/* Groups the ports by device. Within one, the order of the cables is mostly the right one. */
static void order_ports(rw_plan *plan) {
    rw_plan_device *devices = plan->devices.items;
    rw_plan_port *ports = plan->ports.items;
    for (uint32_t p = 0; p < plan->ports.count; p++)
        devices[ports[p].device].port_count++;
    for (uint32_t i = 0, end = 0; i < plan->devices.count; i++)
        devices[i].first_port = end += devices[i].port_count;
    for (uint32_t p = (uint32_t)plan->ports.count; p-- > 0;)
        plan->ports_by_device[--devices[ports[p].device].first_port] = p;
    for (uint32_t i = 0; i < plan->devices.count; i++) {
        uint32_t *own = &plan->ports_by_device[devices[i].first_port], sorted = 1;
        while (sorted < devices[i].port_count &&
               compare_ports(&own[sorted - 1], &own[sorted], ports) < 0)
            sorted++;
        if (sorted < devices[i].port_count)
            qsort_r(own, devices[i].port_count, sizeof *own, compare_ports, ports);
    }
}

static rw_status index_ports(rw_plan *plan, rw_diag *diag) {
    plan->ports_by_device = RW_NEW(uint32_t, plan->ports.count);
    if (!plan->ports_by_device)
        return rw_fail_memory(diag);
    order_ports(plan);
    for (uint32_t p = 0; p < plan->ports.count; p++) {
        const rw_plan_port *port = &plan->ports.items[p];
        rw_plan_device *device = &plan->devices.items[port->device];
        device->used += RW_MIN(rw_cable_at(plan, p)->rate, INT64_MAX - device->used);
        if (rw_is_server(device) && !rw_is_frontend(plan, p))
            plan->nic_ports = RW_MAX(plan->nic_ports, port->number + 1);
    }
    return RW_OK;
}

static rw_status reserve(rw_plan *plan, uint64_t devices, uint64_t cables, rw_diag *diag) {
    if (devices > RW_MAX_PLANNED_DEVICES || cables > RW_MAX_PLANNED_CABLES)
        return rw_fail_at(diag, plan->scenario->fabric_settings.section.where,
                          "this plan has %.0f devices and %.0f cables, and the limits are %d and "
                          "%d; plan a part of it",
                          (double)devices, (double)cables, RW_MAX_PLANNED_DEVICES,
                          RW_MAX_PLANNED_CABLES);
    if (!RW_RESERVE(plan->devices, devices) || !RW_RESERVE(plan->cables, cables + 1) ||
        !RW_RESERVE(plan->ports, 2 * cables + 1))
        return rw_fail_memory(diag);
    return RW_OK;
}

/* `spare` is a zeroed fabric for the front end, and `last` has a zero for each device. */
static rw_status list(rw_plan *plan, rw_fabric *spare, uint32_t *last, rw_diag *diag) {
    const rw_fabric *fabric = &plan->scenario->model.fabric;
    const rw_fabric_settings *settings = &plan->scenario->fabric_settings;
    const rw_clos *c = settings->is_clos ? &settings->clos : NULL;
    uint64_t backups = c ? rw_divide_up(c->hosts, c->hosts_per_leaf) * plan->site->backup_hosts : 0;
    uint64_t servers = fabric->hosts + backups + plan->site->storage_hosts;
    uint64_t devices = servers + fabric->switches.count;
    uint64_t cables = fabric->cables.count + (c ? backups * c->host.nics * c->ports_per_nic : 0);
    RW_TRY(reserve(plan, devices, cables, diag));
    plan->servers = (uint32_t)servers;
    for (uint32_t i = 0; i < servers; i++) {
        rw_device_role spare_role = i < fabric->hosts + backups ? RW_ROLE_BACKUP : RW_ROLE_STORAGE;
        bool is_named = fabric->cabling && i < fabric->hosts;
        add_device(plan, i < fabric->hosts ? RW_ROLE_HOST : spare_role,
                   is_named ? fabric->cabling->host_names[i] : NULL, 0);
    }
    RW_TRY(add_network(plan, &(network){.fabric = fabric, .clos = c}, last, diag));
    if (c)
        cable_backups(plan, c, last);
    if (!plan->site->frontend)
        return RW_OK;
    rw_clos front = rw_frontend_design(plan, plan->servers);
    RW_TRY(rw_clos_build(&front, spare, rw_where_given(&plan->site->section, "frontend"), diag));
    RW_TRY(reserve(plan, devices + spare->switches.count, cables + spare->cables.count, diag));
    return add_network(plan, &(network){spare, &front, .frontend = true}, last, diag);
}

rw_status rw_list_parts(rw_plan *plan, rw_diag *diag) {
    rw_fabric spare = {0};
    uint32_t *last = RW_NEW(uint32_t, RW_MAX_PLANNED_DEVICES);
    if (!last)
        return rw_fail_memory(diag);
    rw_status status = list(plan, &spare, last, diag);
    free(last);
    rw_fabric_free(&spare);
    RW_TRY(status);
    RW_TRY(index_ports(plan, diag));
    return rw_group_devices(plan, diag);
}
