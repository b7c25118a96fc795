/* The devices and cables that the observations show, and the steps that make a fabric of them. */
#ifndef RW_FABRIC_CABLING_GRAPH_H
#define RW_FABRIC_CABLING_GRAPH_H

#include "fabric/cabling/cabling.h"
#include "fabric/cabling/observations.h"

typedef struct {
    const char *name;
    rw_device_kind kind;
    bool has_report;     /* It has LLDP output of its own. */
    uint32_t first_port; /* The head of a list through `next`, or RW_NONE. */
    uint32_t degree;     /* Its cables that are not left out. */
    /* A host's number, or a switch's device number, in the fabric. RW_NONE if it is not there. */
    uint32_t number;
} rw_seen_device;

typedef struct {
    const char *name; /* NULL if no report gives it. */
    uint32_t device, next;
    uint32_t cable; /* RW_NONE while it has none, and once that is left out. */
    uint32_t slot;  /* On a host: its place among the ports of a fully cabled host. */
} rw_seen_port;

typedef struct {
    uint32_t ports[2];
    rw_rate rate; /* 0 if it is not stated. */
    double length;
    rw_where where;
    bool is_left_out;
} rw_seen_cable;

typedef struct {
    const rw_cabling_options *options;
    rw_cabling *cabling; /* Gets the notes. */
    rw_where whole;      /* The file or folder. */
    RW_VECTOR(rw_seen_device) devices;
    RW_VECTOR(rw_seen_port) ports;
    RW_VECTOR(rw_seen_cable) cables;
    /* By device: the first device whose name has the same letters, as node7 and node12 do. */
    uint32_t *family_of;
    RW_VECTOR(uint32_t) hosts; /* Devices, in the fabric's order. */
    /* A fully cabled host has this many ports. By slot: its NIC, and its port's name or NULL. */
    uint32_t slots, *nic_of_slot;
    const char **slot_names;
    rw_host_design host;
    bool out_of_memory; /* A note could not be kept. */
    rw_arena arena;
    rw_diag *diag;
} rw_cable_graph;

/* The steps, in their order. */

/* `path` is a file or a folder. */
rw_status rw_gather_observations(rw_observations *observed, const char *path,
                                 rw_cabling_format *format, bool *found, rw_diag *diag);
/* Makes one cable of the reports from its two ends. */
rw_status rw_join_observations(rw_cable_graph *graph, const rw_observations *observed);
rw_status rw_tell_hosts_from_switches(rw_cable_graph *graph);
rw_status rw_leave_out_other_networks(rw_cable_graph *graph);
/* Fills `hosts`, `slots` and `slot_names`, and gives each host's port its slot. */
rw_status rw_arrange_hosts(rw_cable_graph *graph);
/* Fills `nic_of_slot` and `host`. */
rw_status rw_group_ports(rw_cable_graph *graph);
rw_status rw_build_cabled_fabric(rw_cable_graph *graph, rw_fabric *fabric);
/* Finds the tiers, rails and planes, and notes what departs from them. */
rw_status rw_infer_shape(rw_cable_graph *graph, const rw_fabric *fabric);

void rw_note(rw_cable_graph *graph, rw_note_kind kind, rw_where where, const char *format, ...)
    RW_PRINTF(4);
/* The length of the part of a port's name that names its card, as ens1 does in ens1f0np0. */
size_t rw_card_name_length(const char *port);
void rw_leave_out_cable(rw_cable_graph *graph, uint32_t index);
void rw_leave_out_device(rw_cable_graph *graph, uint32_t device);

/* The first port with a cable, from `port` on in its device's list; or RW_NONE. */
static inline uint32_t rw_cabled_from(const rw_cable_graph *graph, uint32_t port) {
    while (port != RW_NONE && graph->ports.items[port].cable == RW_NONE)
        port = graph->ports.items[port].next;
    return port;
}

#define RW_FOR_CABLED_PORTS(port, graph, device)                                           \
    for (uint32_t port = rw_cabled_from(graph, (graph)->devices.items[device].first_port); \
         (port) != RW_NONE; (port) = rw_cabled_from(graph, (graph)->ports.items[port].next))

static inline const rw_seen_port *rw_far_seen_port(const rw_cable_graph *graph, uint32_t port) {
    const uint32_t *ends = graph->cables.items[graph->ports.items[port].cable].ports;
    return &graph->ports.items[ends[ends[0] == port]];
}

static inline rw_seen_device *rw_neighbour_at(const rw_cable_graph *graph, uint32_t port) {
    return &graph->devices.items[rw_far_seen_port(graph, port)->device];
}

static inline const char *rw_seen_port_name(const rw_seen_port *port) {
    return port->name ? port->name : "";
}

/* The Boyer-Moore vote: `value` ends as the majority's if there is one. Zero is the empty state. */
typedef struct {
    uint64_t value;
    uint32_t lead;
} rw_vote;

static inline void rw_cast_vote(rw_vote *vote, uint64_t value) {
    if (!vote->lead)
        vote->value = value;
    vote->lead = vote->value == value ? vote->lead + 1 : vote->lead - 1;
}

#endif
