#include "engine/packet/switch/port_table.h"

#include <stdlib.h>

#include "engine/packet/switch/routing.h"

static uint32_t entry_for(uint32_t first, uint32_t count) {
    return (first | count) >> RW_PORT_COUNT_BITS ? 0 : first << RW_PORT_COUNT_BITS | count;
}

static uint32_t entry_for_group(const uint32_t *group) {
    for (uint32_t i = 1; i < group[0]; i++)
        if (group[1 + i] != group[1] + i)
            return 0;
    return group[0] ? entry_for(group[1], group[0]) : 0;
}

static uint32_t entry_for_last_hop(const rw_switch_node *node, const rw_destination *to) {
    uint32_t port = RW_MIN(to->last_hop[0] - node->first_port, to->last_hop[1] - node->first_port);
    return port < node->port_count ? entry_for(port, 1) : 0;
}

__attribute__((noinline, cold)) rw_switch_port *
rw_route_alone(rw_switch_node *node, rw_worker *worker, const rw_packet *packet) {
    const rw_switch_context ctx = context_of(node, worker, NULL);
    return rw_is_link_frame(packet) ? NULL : route(&ctx, packet, true, 0);
}

/* The NICs at either end that take the default route are left out, and its entry stands last. */
void rw_make_port_table(rw_switch_node *node, rw_worker *worker) {
    const rw_routes *routes = worker->routes;
    uint32_t nics = routes->fabric->nics, *entries = RW_NEW(uint32_t, nics + 1ULL);
    if (!entries) {
        worker->out_of_memory = true;
        return;
    }
    const rw_forwarding *forwarding = &routes->forwarding[node->device - nics];
    const uint32_t *by_default = rw_routes_group(routes, forwarding, RW_NONE), *known = by_default;
    uint32_t default_entry = entry_for_group(by_default), known_entry = default_entry;
    uint32_t first = nics, end = 0;
    for (uint32_t nic = 0; nic < nics; nic++) {
        const rw_destination *to = &routes->destinations[nic];
        if (!nic || to->edge != to[-1].edge) {
            const uint32_t *group = rw_routes_group(routes, forwarding, to->edge);
            known_entry = group == known ? known_entry : entry_for_group(group);
            known = group;
        }
        entries[nic] = known[0] ? known_entry : entry_for_last_hop(node, to);
        if (entries[nic] != default_entry) {
            first = RW_MIN(first, nic);
            end = nic + 1;
        }
    }
    first = RW_MIN(first, end);
    entries[end] = default_entry;
    uint32_t list = rw_lists_add(&worker->port_tables, entries + first, end - first + 1);
    free(entries);
    worker->out_of_memory |= list == RW_NONE;
    node->table = (rw_port_table){worker->epoch, .entries = list + 1, first, end - first};
}
