#include "engine/packet/switch/inbox.h"

#include "engine/packet/switch/port_table.h"
#include "engine/packet/switch/routing.h"

/* A switch gets its table once it has routed about as many packets as that costs to make. */
static void count_routed(rw_switch_node *node, rw_worker *worker, uint32_t count) {
    enum { NICS_PER_ROUTE = 4 };
    if (node->table.epoch != worker->epoch)
        node->table = (rw_port_table){.epoch = worker->epoch};
    node->table.routed += count;
    if (node->table.routed >= worker->routes->fabric->nics / NICS_PER_ROUTE)
        rw_make_port_table(node, worker);
}

static RW_CLONED void route_without_table(rw_switch_node *node, rw_worker *worker,
                                          rw_arrival *arrivals, uint32_t count) {
    const rw_switch_context ctx = context_of(node, worker, NULL);
    for (rw_arrival *a = arrivals; a < arrivals + count; a++) {
        a->egress = rw_is_link_frame(a->packet) ? NULL : route(&ctx, a->packet, true, 0);
        rw_prefetch(a->egress, 1);
    }
    count_routed(node, worker, count);
}

void rw_switch_route(rw_switch_node *node, rw_worker *worker, rw_arrival *restrict arrivals,
                     uint32_t count) {
    if (!rw_has_port_table(node, worker)) {
        route_without_table(node, worker, arrivals, count);
        return;
    }
    const rw_port_lookup lookup = rw_port_lookup_of(node, worker);
    for (rw_arrival *a = arrivals; a < arrivals + count; a++) {
        a->egress = __builtin_expect(rw_is_link_frame(a->packet), 0)
                        ? NULL
                        : rw_look_up_port(&lookup, node, worker, a->packet, false);
        rw_prefetch(a->egress, 1);
    }
}

/* An inbox holds one neighbour's packets after another's. In that order the processor can predict
 * which of them have only one way to go, and need no hash. */
RW_HOT void list_by_rank(rw_switch_node *node, rw_worker *worker, const rw_inbox *inbox,
                         const rw_packet *upcoming, bool hashes, rw_arrival *restrict arrivals) {
    const rw_port_lookup lookup = rw_port_lookup_of(node, worker);
    const rw_sorter sorter = worker->sorter;
    const rw_packet *packet = inbox->items;
    for (size_t i = 0, count = inbox->count; i < count; i++, packet++) {
        rw_switch_port *port = hashes ? rw_look_up_port(&lookup, node, worker, packet, true)
                                      : rw_only_port(&lookup, packet);
        if (hashes)
            rw_prefetch(port, 1);
        rw_prefetch(upcoming + i, 1);
        rw_arrival *arrival = &arrivals[rw_rank_of(&sorter, i)];
        arrival->egress = port;
        arrival->packet = packet;
    }
}

static RW_CLONED void route_by_rank(rw_switch_node *node, rw_worker *worker, const rw_inbox *inbox,
                                    const rw_packet *upcoming, rw_arrival *restrict arrivals) {
    if (node->hashes)
        list_by_rank(node, worker, inbox, upcoming, true, arrivals);
    else
        list_by_rank(node, worker, inbox, upcoming, false, arrivals);
}

void rw_sort_and_route(rw_switch_node *node, rw_worker *worker, const rw_inbox *inbox,
                       const rw_inbox *upcoming, rw_arrival *arrivals) {
    if (rw_has_port_table(node, worker) && rw_rank_arrivals(&worker->sorter, inbox)) {
        route_by_rank(node, worker, inbox, upcoming->items, arrivals);
        return;
    }
    rw_sort_arrivals(&worker->sorter, inbox, arrivals);
    if (node->hashes) {
        rw_switch_route(node, worker, arrivals, inbox->count);
        return;
    }
    for (uint32_t i = 0; i < inbox->count; i++)
        arrivals[i].egress = NULL;
    if (!rw_has_port_table(node, worker))
        count_routed(node, worker, inbox->count);
}
