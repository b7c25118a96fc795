#include "engine/flow/demand.h"

#include <assert.h>
#include <math.h>

#include "engine/flow/summed.h"
#include "fabric/pcie_tree.h"
#include "transport/mechanisms.h"

/* A relaying GPU or a PCIe switch stores this many bytes before it forwards them. */
#define CHUNK_BYTES 65536.0
/* How many pieces of a message one queue pair holds at a time. */
#define PIECES_IN_FLIGHT 2

uint64_t rw_packets_of(const rw_transport *transport, uint64_t bytes, uint64_t messages) {
    assert(messages > 0);
    if (messages == 1)
        return rw_packets_for(transport, bytes);
    uint64_t longer = bytes % messages;
    return longer * rw_packets_for(transport, bytes / messages + 1) +
           (messages - longer) * rw_packets_for(transport, bytes / messages);
}

static const rw_model *model_of(const rw_profile_draft *draft) {
    return draft->builder->links->model;
}

static double first_chunk(const rw_demand *demand) {
    return RW_MIN((double)demand->bytes / (double)demand->messages, CHUNK_BYTES);
}

static uint32_t pair_link_of(const rw_fabric *fabric, const rw_demand *demand, uint32_t to) {
    return demand->is_striped ? RW_NONE : rw_pair_link(fabric, demand->from, to);
}

/* Bytes per picosecond from the demand's sender to a GPU that is local to it. */
static double local_rate(const rw_fabric *fabric, const rw_demand *demand, uint32_t to) {
    uint32_t pair = pair_link_of(fabric, demand, to);
    return rw_per_ps(pair == RW_NONE ? rw_local_rate(fabric, demand->from, to)
                                     : rw_pair_link_rate(fabric, pair));
}

/* cross_pcie and cross_host add a demand's loads, and return the delay beyond its sending time. */

static double cross_pcie(rw_profile_draft *draft, const rw_demand *demand, rw_pcie_end from,
                         rw_pcie_end to) {
    const rw_fabric *fabric = &model_of(draft)->fabric;
    uint32_t links[RW_MAX_PCIE_HOPS], count = rw_pcie_way(fabric, from, to, links);
    for (uint32_t i = 0; i < count; i++)
        rw_builder_add_fixed(draft->builder, draft->builder->links->first_pcie + links[i],
                             (double)demand->bytes);
    return (double)fabric->host.latency + (count - (!from.is_its_nic && !to.is_its_nic)) *
                                              first_chunk(demand) / rw_per_ps(fabric->host.pcie);
}

static double cross_host(rw_profile_draft *draft, const rw_demand *demand, uint32_t to) {
    const rw_fabric *fabric = &model_of(draft)->fabric;
    draft->largest_local_bytes = RW_MAX(draft->largest_local_bytes, (double)demand->bytes);
    if (fabric->host.pcie_switches && !rw_share_nvlink(fabric, demand->from, to))
        return cross_pcie(draft, demand, (rw_pcie_end){demand->from, false},
                          (rw_pcie_end){to, false});
    rw_builder_add_fixed(draft->builder, rw_local_link(draft->builder->links, demand->from, false),
                         (double)demand->bytes);
    rw_builder_add_fixed(draft->builder, rw_local_link(draft->builder->links, to, true),
                         (double)demand->bytes);
    uint32_t pair = pair_link_of(fabric, demand, to);
    if (pair != RW_NONE)
        rw_builder_add_fixed(draft->builder, draft->builder->links->first_pair + pair,
                             (double)demand->bytes);
    return (double)rw_local_latency(fabric, demand->from, to);
}

/* The mean transmissions of each delivered packet. With each loss, go-back-N also resends a round
 * trip of packets. */
static double transmissions_per_packet(const rw_profile_draft *draft, double loss) {
    const rw_transport *transport = &model_of(draft)->network.transport;
    assert(loss >= 0 && loss < 1);
    double in_flight =
        !rw_is_selective(transport)
            ? 2 * draft->finder->delay * draft->finder->capacity / rw_full_packet(transport)
            : 0;
    return (1 + loss * in_flight) / (1 - loss);
}

/* A connection that sprays blindly and resends each loss alone gets past a dead cable without
 * knowing of it. Any other stops, until it or the routes have found another path. */
static bool survives_dead_cables(const rw_profile_draft *draft) {
    const rw_network_settings *network = &model_of(draft)->network;
    const rw_balance_ops *balance = network->transport.balance;
    return rw_is_selective(&network->transport) && !balance->learn &&
           (balance->choose || rw_forwarding_has(&network->switching, RW_FORWARDING_REORDERS));
}

static bool is_alive(const rw_profile_draft *draft, const rw_flow_path *path) {
    return path->loss < 1 && (!path->meets_dead_cable || survives_dead_cables(draft));
}

/* A recovery that sprays, but has no probes, leaves some of its losses to the timeout. Among many
 * packets that meet a dead cable one is the last, which is charged once. That is unlikely if the
 * routes leave the cable at once. A queue pair on a dead plane is given no more pieces, so all its
 * losses are at the tail. */
static void charge_lost_tails(rw_profile_draft *draft, const rw_flow_path *path) {
    if (!(model_of(draft)->network.transport.recovery->traits & RW_RECOVERY_WAITS_FOR_TAIL))
        return;
    bool lasts = path->meets_black_hole || !rw_converges_promptly(&model_of(draft)->network);
    draft->summary.needs_retry |= path->meets_dead_cable && lasts && !draft->avoids_dead_paths;
    draft->summary.loses_tail |= path->loss >= 1 && draft->finder->paths.count > 1;
}

/* `share` of the connection's bytes take the path. Probes would find any of these losses. */
static void expect_losses(rw_profile_draft *draft, double wire_bytes, double share, double loss) {
    const rw_transport *transport = &model_of(draft)->network.transport;
    if (rw_is_selective(transport) && !(transport->recovery->traits & RW_RECOVERY_WAITS_FOR_TAIL))
        return;
    double tails = draft->bidirectional ? 1 : 2; /* A collective's steps wait only for data. */
    double repairs = rw_is_selective(transport) ? 1 : 2; /* Only go-back-N depends on a NAK. */
    draft->summary.lost_tails += share * loss * tails;
    draft->summary.lost_repairs +=
        share * loss * repairs * loss * wire_bytes / rw_full_packet(transport);
}

/* Puts a connection's bytes on the live paths that the finder holds, and notes what the dead ones
 * cost. */
static void load_paths(rw_profile_draft *draft, double wire_bytes) {
    const rw_path_finder *finder = draft->finder;
    const rw_flow_path *paths = finder->paths.items, *end = paths + finder->paths.count;
    double capacity = 0;
    size_t alive = 0;
    for (const rw_flow_path *path = paths; path < end; path++) {
        draft->summary.lossy |= path->loss > 0 || path->acks_lost;
        /* A collective's steps wait only for data, so lost acknowledgements do not stop them. */
        draft->summary.needs_retry |= path->acks_lost && !draft->bidirectional;
        charge_lost_tails(draft, path);
        draft->summary.loses_much |= path->meets_black_hole || path->loss >= 1;
        alive += is_alive(draft, path);
        capacity += is_alive(draft, path) ? path->capacity : 0;
    }
    draft->summary.loses_much |= !finder->paths.count;
    const rw_balance_ops *balance = model_of(draft)->network.transport.balance;
    draft->summary.stuck_bytes += (double)(finder->paths.count - alive) *
                                  RW_MIN(wire_bytes / RW_MAX((double)finder->paths.count, 1),
                                         PIECES_IN_FLIGHT * (double)balance->piece_bytes);
    bool keeps_spraying = alive && !finder->rebalances && survives_dead_cables(draft),
         has_subflows = finder->rebalances && alive > 1 && !draft->fixed_split, opened = false;
    draft->summary.needs_retry |= !alive || (alive < finder->paths.count && !keeps_spraying);
    draft->summary.blocked |=
        !alive || (alive < finder->paths.count && !keeps_spraying && !finder->rebalances);
    for (const rw_flow_path *path = paths; path < end; path++) {
        if (!is_alive(draft, path))
            continue;
        double share = finder->rebalances ? path->capacity / capacity : 1 / (double)alive;
        if (path->loss > 0)
            expect_losses(draft, wire_bytes, share, path->loss);
        double bytes =
            wire_bytes * transmissions_per_packet(draft, path->loss) * (has_subflows ? 1 : share);
        if (has_subflows)
            rw_builder_open_subflow(draft->builder, !opened);
        opened = true;
        for (const rw_flow_hop *hop = finder->hops.items + path->first_hop;
             hop < finder->hops.items + path->end_hop; hop++)
            (has_subflows ? rw_builder_add_load : rw_builder_add_fixed)(draft->builder, hop->link,
                                                                        bytes * hop->share);
    }
}

static rw_message_timing load_connection(rw_profile_draft *draft, const rw_demand *demand,
                                         double wire_bytes, double ack_bytes) {
    const rw_fabric *fabric = &model_of(draft)->fabric;
    const rw_transport *transport = &model_of(draft)->network.transport;
    const rw_path_finder *finder = draft->finder;
    double header = transport->header;
    uint32_t from = rw_nic_of_gpu(fabric, demand->via), to = rw_nic_of_gpu(fabric, demand->to);
    rw_find_paths(draft->finder, demand->job, demand->label, from, to, draft->avoids_dead_paths);
    if (!draft->summary.needs_retry) {
        draft->summary.failing_nics[0] = from;
        draft->summary.failing_nics[1] = to;
    }
    draft->summary.send_time = RW_MAX(draft->summary.send_time, wire_bytes / finder->capacity);
    load_paths(draft, wire_bytes + (draft->bidirectional ? ack_bytes : 0));
    draft->summary.largest_bytes = RW_MAX(draft->summary.largest_bytes, wire_bytes);
    /* A message's largest packet is stored and forwarded at each switch. */
    double packet = RW_MIN(wire_bytes / (double)demand->messages, rw_full_packet(transport));
    rw_message_timing timing = {finder->delay + packet * finder->switch_byte_time,
                                finder->delay +
                                    header * (finder->switch_byte_time + finder->nic_byte_time),
                                finder->capacity * RW_MAX((double)demand->bytes, 1) / wire_bytes};
    /* With grants, the first leaf holds all data until the last leaf has answered its request. */
    if (model_of(draft)->network.switching.grants)
        timing.delivery_delay += 2 * finder->leaf_to_leaf;
    return timing;
}

/* A demand's bytes with their headers, and those of its acknowledgements. */
typedef struct {
    double data, acks;
} wire_size;

static wire_size wire_size_of(const rw_profile_draft *draft, const rw_demand *demand) {
    const rw_transport *transport = &model_of(draft)->network.transport;
    double packets = (double)rw_packets_of(transport, demand->bytes, demand->messages);
    double data = RW_MAX((double)demand->bytes + packets * transport->header, 1);
    double acks = RW_MIN(packets, RW_MAX(data / RW_MAX((double)transport->ack_interval, 1),
                                         (double)demand->messages));
    return (wire_size){data, acks * transport->header};
}

double rw_bytes_on_cables(const rw_profile_draft *draft, const rw_demand *demand) {
    wire_size size = wire_size_of(draft, demand);
    return size.data + (draft->bidirectional ? size.acks : 0);
}

static rw_message_timing cross_fabric(rw_profile_draft *draft, const rw_demand *demand) {
    const rw_fabric *fabric = &model_of(draft)->fabric;
    wire_size size = wire_size_of(draft, demand);
    rw_message_timing timing =
        (demand->stream ? rw_load_tree : load_connection)(draft, demand, size.data, size.acks);
    if (demand->via != demand->from)
        timing.delivery_delay += cross_host(draft, demand, demand->via) +
                                 first_chunk(demand) / local_rate(fabric, demand, demand->via);
    if (fabric->host.pcie_switches)
        timing.delivery_delay += cross_pcie(draft, demand, (rw_pcie_end){demand->via, false},
                                            (rw_pcie_end){demand->via, true}) +
                                 cross_pcie(draft, demand, (rw_pcie_end){demand->to, true},
                                            (rw_pcie_end){demand->to, false});
    return timing;
}

rw_message_timing rw_route_demand(rw_profile_draft *draft, const rw_demand *demand) {
    const rw_fabric *fabric = &model_of(draft)->fabric;
    bool local = !demand->stream && rw_local_rate(fabric, demand->from, demand->to);
    rw_message_timing timing = local ? (rw_message_timing){cross_host(draft, demand, demand->to), 0,
                                                           local_rate(fabric, demand, demand->to)}
                                     : cross_fabric(draft, demand);
    draft->summary.delivery_delay =
        RW_MAX(draft->summary.delivery_delay, (rw_time)ceil(timing.delivery_delay));
    draft->summary.ack_delay = RW_MAX(draft->summary.ack_delay, (rw_time)ceil(timing.ack_delay));
    return timing;
}

rw_load_profile *rw_draft_finish(rw_profile_draft *draft) {
    draft->summary.largest_bytes = draft->summary.largest_bytes > 0
                                       ? draft->summary.largest_bytes
                                       : RW_MAX(draft->largest_local_bytes, 1);
    draft->summary.max_rate = 1;
    draft->builder->out_of_memory |= draft->finder->out_of_memory;
    return rw_builder_finish(draft->builder, draft->summary);
}
