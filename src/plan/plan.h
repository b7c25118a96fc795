/* A scenario as it is to be built: servers and switches in racks, and the cables between their
 * named ports. */
#ifndef RW_PLAN_PLAN_H
#define RW_PLAN_PLAN_H

#include "base/names.h"
#include "scenario/scenario.h"

enum {
    RW_MAX_PLANNED_DEVICES = RW_MAX_DESIGN_DEVICES,
    RW_MAX_PLANNED_CABLES = RW_MAX_DESIGN_CABLES
};

/* Devices are numbered in this order, except that an irregular fabric's switches keep the
 * scenario's order. */
typedef enum {
    RW_ROLE_HOST,
    RW_ROLE_BACKUP,
    RW_ROLE_STORAGE,
    RW_ROLE_LEAF,
    RW_ROLE_SPINE,
    RW_ROLE_CORE,
    RW_ROLE_FRONT_LEAF,
    RW_ROLE_FRONT_SPINE,
    RW_ROLE_FRONT_CORE,
    RW_ROLE_NVSWITCH, /* Only in `trays`. */
    RW_ROLES
} rw_device_role;

extern const char *const rw_role_names[RW_ROLES];

typedef struct {
    const char *name;     /* As the user wrote it, which may be any printable text. */
    const char *hostname; /* Safe in any configuration, script and file name. */
    rw_device_role role;
    uint32_t index;                  /* Its number among the devices of its role. */
    uint32_t segment, pod;           /* RW_NONE for a device that belongs to no single one. */
    uint32_t component;              /* Its connected component of the training network. */
    uint32_t first_port, port_count; /* In `ports_by_device`. */
    rw_rate used;                    /* The sum of its ports' rates. */
    rw_time latency;
    uint32_t rack, unit; /* `unit` is the lowest rack unit that it takes, from 1. */
} rw_plan_device;

/* Cable c has the ports 2c and 2c + 1. The first is at the end nearer to the servers. */
typedef struct {
    const char *name;
    uint32_t device;
    uint32_t number;      /* On a switch, from 1. On a server, the port of its NIC, from 0. */
    uint32_t nic;         /* The NIC within a server; the front-end NIC comes last. */
    uint32_t rail, plane; /* RW_NONE where the fabric has none. */
    uint32_t simulated;   /* The NIC or switch of the scenario's fabric, or RW_NONE. */
    const char *alias;    /* The first that the inventory gives, or NULL. */
} rw_plan_port;

typedef struct {
    rw_rate rate;
    double length; /* In metres; 0 until it is measured or worked out. */
} rw_plan_cable;

typedef enum { RW_MULTIMODE, RW_SINGLEMODE, RW_COPPER } rw_medium;

typedef struct {
    uint32_t building, row, place; /* `place` is the position in the row. */
} rw_rack;

typedef struct {
    rw_part part;
    uint64_t variant; /* A rate, or a fibre's millimetres. */
    rw_medium medium; /* Of a fibre. */
    uint64_t quantity;
    double price, watts; /* For each item. */
} rw_bill_line;

typedef struct {
    const rw_scenario *scenario;
    const rw_site_settings *site;
    RW_VECTOR(rw_plan_device) devices;
    RW_VECTOR(rw_plan_cable) cables; /* The scenario's come first, in its order. */
    RW_VECTOR(rw_plan_port) ports;
    uint32_t *ports_by_device;
    uint32_t count[RW_ROLES], servers, segments, pods;
    /* The NVLink domains that span hosts, or 0; and their switch trays, domain by domain. */
    uint32_t domains, hosts_per_domain;
    RW_VECTOR(rw_plan_device) trays;
    rw_names device_names; /* Names, host names, aliases and MAC addresses. */
    /* Names, aliases and MAC addresses of ports, by device; see rw_index_ports. */
    rw_names port_names;
    RW_VECTOR(rw_rack) racks;
    RW_VECTOR(double) building_watts;
    RW_VECTOR(rw_bill_line) bill;
    double cost, watts;
    uint32_t nic_ports;   /* The most ports that any NIC of the training network has. */
    uint32_t subnet_bits; /* Each subnet holds 2 to this power of addresses. */
    uint32_t span_bits;   /* All subnets together hold 2 to this power. */
    rw_arena arena;
} rw_plan;

/* The next four functions fill a zeroed plan, which must be freed even after a failure. The
 * scenario must outlive it. */

/* Finds only the cables' lengths. Without an inventory, nothing has a name. */
rw_status rw_plan_lay_out(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag);
/* Lists the devices, names and cables, which is enough to check the wiring. */
rw_status rw_plan_wire(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag);
/* As rw_plan_wire, and adds NVLink trays, racks, lengths and the bill. Refuses a switch that
 * exceeds a stated chip. */
rw_status rw_plan_price(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag);
/* As rw_plan_price, and adds addresses. Refuses a design whose PFC headroom exceeds a stated
 * buffer. */
rw_status rw_plan_make(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag);
void rw_plan_free(rw_plan *plan);

static inline bool rw_is_server(const rw_plan_device *device) {
    return device->role < RW_ROLE_LEAF;
}

/* All that stands in a rack: the devices, and then the trays. */
static inline size_t rw_racked_count(const rw_plan *plan) {
    return plan->devices.count + plan->trays.count;
}

static inline const rw_plan_device *rw_racked_at(const rw_plan *plan, size_t index) {
    return index < plan->devices.count ? &plan->devices.items[index]
                                       : &plan->trays.items[index - plan->devices.count];
}

/* The domain of a host or a tray, if domains span hosts. Otherwise RW_NONE. */
static inline uint32_t rw_planned_domain(const rw_plan *plan, const rw_plan_device *device) {
    if (device->role == RW_ROLE_NVSWITCH)
        return device->index / plan->site->nvlink_trays;
    return plan->domains && device->role == RW_ROLE_HOST ? device->index / plan->hosts_per_domain
                                                         : RW_NONE;
}

static inline const rw_plan_device *rw_device_at(const rw_plan *plan, uint32_t port) {
    return &plan->devices.items[plan->ports.items[port].device];
}

static inline uint32_t rw_far_port(uint32_t port) {
    return port ^ 1;
}

static inline const rw_plan_cable *rw_cable_at(const rw_plan *plan, uint32_t port) {
    return &plan->cables.items[port / 2];
}

/* A device's n-th port, in the order of NIC and then port number. */
static inline uint32_t rw_nth_port(const rw_plan *plan, const rw_plan_device *device, uint32_t n) {
    return plan->ports_by_device[device->first_port + n];
}

static inline bool rw_faces_server(const rw_plan *plan, uint32_t port) {
    return rw_is_server(rw_device_at(plan, rw_far_port(port)));
}

static inline bool rw_is_frontend(const rw_plan *plan, uint32_t port) {
    return rw_device_at(plan, port | 1)->role >= RW_ROLE_FRONT_LEAF;
}

static inline rw_medium rw_medium_of(const rw_plan *plan, const rw_plan_cable *cable) {
    if (plan->site->copper_reach > 0 && cable->length <= plan->site->copper_reach)
        return RW_COPPER;
    return cable->length > plan->site->multimode_reach ? RW_SINGLEMODE : RW_MULTIMODE;
}

static inline rw_rate rw_chip_of(const rw_plan *plan) {
    return rw_site_chip(plan->site).rate;
}

static inline double rw_to_gbps(rw_rate rate) {
    return (double)rate / (double)RW_GBPS;
}

#endif
