/* The graph of hosts, switches and cables. */
#ifndef RW_FABRIC_FABRIC_H
#define RW_FABRIC_FABRIC_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/diag.h"
#include "base/numbers.h"
#include "base/units.h"
#include "base/vector.h"
#include "fabric/gpus.h"

enum {
    RW_MAX_GPUS = 1 << 22,
    RW_MAX_GPUS_PER_HOST = 1024,
    RW_MAX_SWITCHES = 1 << 20,
    RW_MAX_CABLES = 1 << 25,
    RW_MAX_NIC_PORTS = 32,
    RW_MAX_PAIR_LINKS = 1 << 25,
    /* The limits of a design, which is a fabric to be planned or verified. Here a device is a host
     * or a switch. */
    RW_MAX_DESIGN_DEVICES = 1 << 18,
    RW_MAX_DESIGN_CABLES = 1 << 22,
};
#define RW_MIN_RATE RW_MBPS
#define RW_MAX_RATE (100000 * RW_GBPS)
#define RW_MIN_LATENCY RW_NS
#define RW_MAX_LATENCY (10 * RW_SECOND)

typedef struct {
    rw_rate rate;    /* In each direction. */
    rw_time latency; /* One way. */
    double loss;     /* The chance that a packet is corrupted. */
} rw_link;

/* A device is a NIC or a switch. NICs are numbered first, host by host. */
typedef struct {
    uint32_t ends[2]; /* Devices. */
    rw_link link;
} rw_cable;

/* One end of a cable. A port's number also stands for the direction of the cable that leaves from
 * it. */
typedef struct {
    uint32_t device, cable;
    uint32_t peer; /* The port at the other end. */
} rw_port;

typedef struct {
    const char *name;
    rw_time latency;
    uint32_t tier; /* The hops to the nearest NIC, so 1 for a leaf; 0 if no NIC can be reached. */
} rw_switch;

/* What is inside every host. */
typedef struct {
    uint32_t gpus, nics;
    rw_rate nvlink; /* Per GPU and direction; 0 for none. */
    /* Per link and direction. If it is 0, rw_fabric_finish picks a rate that limits no NIC. */
    rw_rate pcie;
    rw_time latency;
    uint32_t pcie_switches; /* 0 leaves the PCIe tree out. */
} rw_host_design;

/* One GPU's links to the NVSwitches of its host. */
typedef struct {
    rw_rate rate;
    rw_time latency; /* To the NVSwitch. */
} rw_nvlink;

typedef struct {
    bool is_design; /* Set before building: the limits of a design apply too. */
    rw_host_design host;
    const rw_gpu *gpu; /* Set by the scenario, once the graph is built. */
    /* The GPUs of an NVLink domain, which are consecutive: part of a host, a host, or several
     * hosts. It is 1 without NVLink, and at most `gpus`. The last domain may be partly filled. */
    uint32_t nvlink_domain;
    bool is_pairwise; /* NVLink joins the GPUs of a domain pair by pair, and not by a switch. */
    /* Each GPU's own NVLink, if a topology file gives them unequal ones, and otherwise NULL. `host`
     * then has the lowest rate and the lowest latency. */
    rw_nvlink *nvlinks;
    uint32_t hosts, gpus, nics;
    uint32_t bigraph_side; /* The switches on each side of a BiGraph, and otherwise 0. */
    RW_VECTOR(rw_switch) switches;
    RW_VECTOR(rw_cable) cables;
    rw_port *ports;       /* Two for each cable; a device's ports are consecutive. */
    uint32_t *first_port; /* By device, with one more entry at the end. */
    /* For a file that numbers hosts and switches together: each node's GPU, or RW_NONE. */
    RW_VECTOR(uint32_t) gpu_of_node;
    /* By NIC: itself, or if it has no cable the NIC of its host that its GPUs use instead. NULL if
     * no NIC needs one. */
    uint32_t *stand_ins;
    struct rw_cabling *cabling; /* The operator's names, if it was read from them; else NULL. */
    rw_arena names;
} rw_fabric;

/* Refuses a fabric over the limits. The counts are doubles, since a generator's products can
 * overflow any integer. */
rw_status rw_check_fabric_size(double gpus, double switches, double cables, rw_where where,
                               rw_diag *diag);
/* Refuses a fabric that has `is_design` set and is over the limits of a design. */
rw_status rw_check_design_size(const rw_fabric *fabric, double devices, double cables,
                               rw_where where, rw_diag *diag);

/* Start from a zeroed fabric: set the hosts, add switches and cables, then finish. The caller
 * keeps to the limits above. */
void rw_fabric_set_hosts(rw_fabric *fabric, uint32_t hosts, rw_host_design design);
rw_status rw_fabric_add_switch(rw_fabric *fabric, const char *name, rw_time latency, rw_diag *diag);
/* Names the switch `prefix` followed by `number`. */
rw_status rw_fabric_add_numbered_switch(rw_fabric *fabric, const char *prefix, uint32_t number,
                                        rw_time latency, rw_diag *diag);
rw_status rw_fabric_add_cable(rw_fabric *fabric, uint32_t a, uint32_t b, rw_link link,
                              rw_diag *diag);
rw_status rw_fabric_finish(rw_fabric *fabric, rw_where defined_at, rw_diag *diag);
void rw_fabric_free(rw_fabric *fabric);

typedef struct {
    char text[16];
} rw_name_buffer;

/* A NIC has the operator's name, or else that of its first GPU. The result may point into
 * `buffer`. */
const char *rw_device_name(const rw_fabric *fabric, uint32_t device, rw_name_buffer *buffer);

typedef struct {
    char text[80];
} rw_gpu_label;

/* "gpu19", or with the operator's names "node2/gpu3". */
rw_gpu_label rw_gpu_name(const rw_fabric *fabric, uint32_t gpu);

/* The rate at which a port can send: its cable's, unless PCIe holds a NIC at either end to less. */
rw_rate rw_port_rate(const rw_fabric *fabric, uint32_t port);
/* The sum of rw_port_rate over a NIC's ports. */
rw_rate rw_nic_rate(const rw_fabric *fabric, uint32_t nic);
/* The time from the last bit leaving a port until the device at the other end acts on the
 * packet. */
rw_time rw_port_delay(const rw_fabric *fabric, uint32_t port);
/* The rate between two GPUs over their domain's NVLink, or over PCIe if they share a NIC. It is 0
 * if their traffic must cross the fabric. A pair link may hold one transfer to less. */
rw_rate rw_local_rate(const rw_fabric *fabric, uint32_t gpu, uint32_t other_gpu);
/* The delay between two GPUs for which rw_local_rate is not 0. */
rw_time rw_local_latency(const rw_fabric *fabric, uint32_t gpu, uint32_t other_gpu);

/* The rate of a GPU's own link to the others of its domain, in each direction. */
static inline rw_rate rw_gpu_link_rate(const rw_fabric *fabric, uint32_t gpu) {
    if (fabric->nvlinks)
        return fabric->nvlinks[gpu].rate;
    return fabric->host.nvlink ? fabric->host.nvlink : fabric->host.pcie;
}

static inline uint32_t rw_device_count(const rw_fabric *fabric) {
    return fabric->nics + (uint32_t)fabric->switches.count;
}

static inline uint32_t rw_port_count(const rw_fabric *fabric) {
    return 2 * (uint32_t)fabric->cables.count;
}

static inline uint32_t rw_ports_of(const rw_fabric *fabric, uint32_t device) {
    return fabric->first_port[device + 1] - fabric->first_port[device];
}

static inline uint32_t rw_peer_device(const rw_fabric *fabric, uint32_t port) {
    return fabric->ports[fabric->ports[port].peer].device;
}

static inline const rw_link *rw_port_link(const rw_fabric *fabric, uint32_t port) {
    return &fabric->cables.items[fabric->ports[port].cable].link;
}

static inline uint32_t rw_device_tier(const rw_fabric *fabric, uint32_t device) {
    return device < fabric->nics ? 0 : fabric->switches.items[device - fabric->nics].tier;
}

static inline uint32_t rw_host_of_gpu(const rw_fabric *fabric, uint32_t gpu) {
    return gpu / fabric->host.gpus;
}

static inline uint32_t rw_domain_of_gpu(const rw_fabric *fabric, uint32_t gpu) {
    return gpu / fabric->nvlink_domain;
}

static inline uint32_t rw_domain_count(const rw_fabric *fabric) {
    return (uint32_t)rw_divide_up(fabric->gpus, fabric->nvlink_domain);
}

static inline bool rw_share_nvlink(const rw_fabric *fabric, uint32_t gpu, uint32_t other_gpu) {
    return fabric->host.nvlink &&
           rw_domain_of_gpu(fabric, gpu) == rw_domain_of_gpu(fabric, other_gpu);
}

/* The consecutive hosts that NVLink joins, which is 1 unless a domain spans hosts. */
static inline uint32_t rw_hosts_per_domain(const rw_fabric *fabric) {
    return (uint32_t)rw_divide_up(fabric->nvlink_domain, fabric->host.gpus);
}

/* Whether any two GPUs can reach each other without the network. */
static inline bool rw_has_local_links(const rw_fabric *fabric) {
    return fabric->host.gpus > 1 || fabric->nvlink_domain > 1;
}

/* Without an NVSwitch, each GPU has a link of its own to each other GPU of its domain, with an
 * equal share of its rate. This counts their directions, and leaves a gap for a GPU with itself.
 * With two GPUs in a domain, a GPU's whole link is the pair's, so there are none. */
static inline uint32_t rw_pair_link_count(const rw_fabric *fabric) {
    return fabric->is_pairwise && fabric->nvlink_domain > 2 ? fabric->gpus * fabric->nvlink_domain
                                                            : 0;
}

/* The pair link from one GPU to another, or RW_NONE. */
static inline uint32_t rw_pair_link(const rw_fabric *fabric, uint32_t from, uint32_t to) {
    return rw_pair_link_count(fabric) && from != to && rw_share_nvlink(fabric, from, to)
               ? from * fabric->nvlink_domain + to % fabric->nvlink_domain
               : RW_NONE;
}

static inline uint32_t rw_pair_link_sender(const rw_fabric *fabric, uint32_t link) {
    return link / fabric->nvlink_domain;
}

static inline rw_rate rw_pair_link_rate(const rw_fabric *fabric, uint32_t link) {
    return rw_gpu_link_rate(fabric, rw_pair_link_sender(fabric, link)) /
           (fabric->nvlink_domain - 1);
}

/* GPUs that share a NIC are consecutive. */
static inline uint32_t rw_own_nic(const rw_fabric *fabric, uint32_t gpu) {
    return (uint32_t)((uint64_t)gpu * fabric->host.nics / fabric->host.gpus);
}

/* The NIC that carries a GPU's traffic: its own, unless that has no cable. */
static inline uint32_t rw_nic_of_gpu(const rw_fabric *fabric, uint32_t gpu) {
    uint32_t own = rw_own_nic(fabric, gpu);
    return fabric->stand_ins ? fabric->stand_ins[own] : own;
}

static inline uint32_t rw_first_gpu_of_nic(const rw_fabric *fabric, uint32_t nic) {
    return (uint32_t)rw_divide_up((uint64_t)nic * fabric->host.gpus, fabric->host.nics);
}

#endif
