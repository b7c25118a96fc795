/* Chooses a packet's output port at a switch. */
#ifndef RW_ENGINE_PACKET_SWITCH_ROUTING_H
#define RW_ENGINE_PACKET_SWITCH_ROUTING_H

#include "base/clones.h"
#include "engine/packet/switch/context.h"

RW_HOT rw_switch_context context_of(rw_switch_node *node, rw_worker *worker,
                                    const rw_switch_context *outlined) {
    const rw_routes *routes = worker->routes;
    return (rw_switch_context){node,
                               worker,
                               &worker->model->network.switching,
                               routes,
                               routes->forwarding[node->device - routes->fabric->nics],
                               .outlined = outlined};
}

RW_HOT bool follows_policy(const rw_switch_context *ctx, const rw_header *header) {
    return header->kind == RW_DATA ||
           (header->kind == RW_SURVEY &&
            rw_forwarding_has(ctx->switching, RW_FORWARDING_SOURCE_ROUTED));
}

/* Returns a packet's output port, or NULL if there is no route. group[0] is the number of
 * equal-cost next hops, and is 0 at the destination's leaf.
 *
 * The processor cannot predict whether a leaf sends a packet up or down, so both ports are computed
 * and one is selected without a branch. Reading group[1] of an empty group is safe, since some
 * other word always follows it. */
RW_HOT rw_switch_port *route(const rw_switch_context *ctx, const rw_packet *packet,
                             bool may_be_leaf, rw_time now) {
    const rw_switch_node *node = ctx->node;
    const rw_destination *to = &ctx->routes->destinations[packet->to];
    const uint32_t *group = rw_routes_group(ctx->routes, &ctx->forwarding, to->edge);
    uint64_t hash = rw_route_hash(packet->from, packet->to, packet->header.entropy, node->salt);
    if (ctx->has_policy && group[0] > 1 && follows_policy(ctx, &packet->header))
        return &node->ports[rw_select_port(ctx->outlined, packet, group, hash, now)];
    uint32_t onward = (group + 1)[rw_scale_below(hash, group[0])];
    if (!may_be_leaf)
        return __builtin_expect(group[0] != 0, 1) ? &node->ports[onward] : NULL;
    uint32_t first = to->last_hop[0] - node->first_port,
             second = to->last_hop[1] - node->first_port;
    uint32_t down = RW_MIN(first, second), is_last_hop = -(uint32_t)(group[0] == 0);
    uint32_t out = (down & is_last_hop) | (onward & ~is_last_hop);
    if (__builtin_expect(out < node->port_count, 1))
        return &node->ports[out];
    out = rw_routes_last_hop(ctx->routes, node->device, packet->to, hash);
    return out == RW_NONE ? NULL : &node->ports[out - node->first_port];
}

#endif
