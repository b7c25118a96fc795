/* Finds equivalent links by colour refinement. Each NIC and each leaf starts with a colour of its
 * own, and all other switches share one. A round recolours every switch by the colours and cables
 * around it. Once no colour splits, switches of one colour have the same distance and capacity
 * toward every NIC. Links with the same label and the same colours at their ends then get the same
 * share of any spread. */
#include "engine/flow/symmetry.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "switching/buffer.h"

/* A Clos fabric settles in a few rounds. A long chain of switches needs a round for each, and has
 * little to gain, so it keeps all its links. */
enum { MOST_ROUNDS = 16 };

typedef struct {
    const rw_fabric *fabric;
    const rw_faults *faults;
    const rw_switching *switching;
    uint64_t *labels;                /* By port: a hash of what sets its link apart. */
    uint64_t *colours, *new_colours; /* By device. */
} refinement;

static uint64_t unique_label(uint32_t port) {
    return rw_mix_pair(0, port);
}

/* A cable's delay changes what it carries only through resent frames or a lack of credit. Otherwise
 * it is left out, since the cables between two buildings all differ a little. */
static uint64_t label_of_cable(const refinement *r, uint32_t port) {
    const rw_link *link = rw_port_link(r->fabric, port);
    uint64_t loss;
    memcpy(&loss, &link->loss, sizeof loss);
    bool delay_counts = link->loss > 0 || rw_lane_rate(r->switching, r->fabric, port) <
                                              (double)rw_port_rate(r->fabric, port);
    return rw_mix_pair(rw_mix_pair(link->rate, delay_counts ? (uint64_t)link->latency : 0), loss);
}

/* Parallel cables on consecutive ports divide their neighbour's capacity, so the length of that run
 * is part of the label. `seen_from` gives each device the last one that had a cable to it. */
static void label_ports(refinement *r, uint32_t device, uint32_t *seen_from) {
    const rw_fabric *fabric = r->fabric;
    uint32_t last = fabric->first_port[device + 1];
    for (uint32_t first = fabric->first_port[device], end; first < last; first = end) {
        uint32_t neighbour = rw_peer_device(fabric, first);
        for (end = first; end < last && rw_peer_device(fabric, end) == neighbour;)
            end++;
        bool is_irregular = neighbour < fabric->nics || seen_from[neighbour] == device;
        seen_from[neighbour] = device;
        for (uint32_t port = first; port < end; port++)
            r->labels[port] =
                is_irregular || rw_cable_has_faults(r->faults, fabric->ports[port].cable)
                    ? unique_label(port)
                    : rw_mix_pair(label_of_cable(r, port), end - first);
    }
}

/* What a switch sees through a port: the cable in both directions, and the far end's colour. */
static uint64_t view_through(const refinement *r, uint32_t port) {
    return rw_mix_pair(rw_mix_pair(r->labels[port], r->labels[r->fabric->ports[port].peer]),
                       r->colours[rw_peer_device(r->fabric, port)]);
}

/* Returns the number of colours among the switches, or RW_NONE when memory is short. */
static uint32_t recolour(refinement *r) {
    const rw_fabric *fabric = r->fabric;
    rw_map distinct = {0};
    bool fits = true;
    for (uint32_t device = fabric->nics; fits && device < rw_device_count(fabric); device++) {
        uint64_t around = 0; /* A sum, since the order of the ports does not matter. */
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++)
            around += view_through(r, p);
        r->new_colours[device] = rw_mix_pair(r->colours[device], around);
        fits = rw_map_add(&distinct, r->new_colours[device] >> 1);
    }
    memcpy(r->colours + fabric->nics, r->new_colours + fabric->nics,
           fabric->switches.count * sizeof *r->colours);
    free(distinct.entries);
    return fits ? distinct.count : RW_NONE;
}

static bool join_ports(const refinement *r, uint32_t *representative) {
    const rw_fabric *fabric = r->fabric;
    rw_map lowest = {0}; /* By class of link: its lowest port, plus 1. */
    bool fits = true;
    for (uint32_t port = fabric->first_port[fabric->nics]; fits && port < rw_port_count(fabric);
         port++) {
        if (rw_peer_device(fabric, port) < fabric->nics)
            continue;
        uint64_t key = rw_mix_pair(r->colours[fabric->ports[port].device], view_through(r, port));
        rw_map_entry *entry = rw_map_add(&lowest, key >> 1);
        fits = entry;
        if (entry && !entry->number)
            entry->number = port + 1ULL;
        if (entry)
            representative[port] = (uint32_t)entry->number - 1;
    }
    free(lowest.entries);
    return fits;
}

/* A leaf gets its own colour in the first round, from the unique labels of its ports to NICs. */
static bool refine(refinement *r, uint32_t *seen_from, uint32_t *representative) {
    for (uint32_t device = r->fabric->nics; device < rw_device_count(r->fabric); device++)
        label_ports(r, device, seen_from);
    for (uint32_t round = 0, before = 0; round < MOST_ROUNDS; round++) {
        uint32_t colours = recolour(r);
        if (colours == RW_NONE)
            return false;
        if (colours == before)
            return join_ports(r, representative);
        before = colours;
    }
    return true;
}

uint32_t *rw_find_equivalent_ports(const rw_model *model) {
    const rw_fabric *fabric = &model->fabric;
    uint32_t ports = rw_port_count(fabric), devices = rw_device_count(fabric);
    uint32_t *representative = RW_NEW(uint32_t, ports), *seen_from = RW_NEW(uint32_t, devices);
    refinement r = {fabric,
                    &model->faults,
                    &model->network.switching,
                    RW_NEW(uint64_t, ports),
                    RW_NEW(uint64_t, devices),
                    RW_NEW(uint64_t, devices)};
    for (uint32_t port = 0; representative && port < ports; port++)
        representative[port] = port;
    if (!representative || !seen_from || !r.labels || !r.colours || !r.new_colours ||
        !refine(&r, seen_from, representative)) {
        free(representative);
        representative = NULL;
    }
    free(seen_from);
    free(r.labels);
    free(r.colours);
    free(r.new_colours);
    return representative;
}
