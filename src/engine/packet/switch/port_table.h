/* A switch's routes, flattened into one lookup by the destination NIC. They choose the same
 * ports as routing.h does, in half the instructions. */
#ifndef RW_ENGINE_PACKET_SWITCH_PORT_TABLE_H
#define RW_ENGINE_PACKET_SWITCH_PORT_TABLE_H

#include "engine/packet/switch/switch.h"

/* An entry has the number of ports to choose from in these low bits, and the first of them above.
 * It is 0 where the ports are not consecutive, or there are none. */
enum { RW_PORT_COUNT_BITS = 16 };

/* Makes the switch's table for the routes in force, in the worker's `port_tables`. It takes time
 * for each NIC of the fabric. */
void rw_make_port_table(rw_switch_node *node, rw_worker *worker);
/* Routes a packet for which the table has no entry. NULL for no route, or a link frame. */
rw_switch_port *rw_route_alone(rw_switch_node *node, rw_worker *worker, const rw_packet *packet);

static inline bool rw_has_port_table(const rw_switch_node *node, const rw_worker *worker) {
    return node->table.entries && node->table.epoch == worker->epoch;
}

/* What a loop needs of a table, to keep in registers. */
typedef struct {
    const uint32_t *entries;
    rw_switch_port *ports;
    uint64_t salt;
    uint32_t first_nic;
    size_t nic_count;
} rw_port_lookup;

static inline rw_port_lookup rw_port_lookup_of(const rw_switch_node *node,
                                               const rw_worker *worker) {
    assert(rw_has_port_table(node, worker));
    return (rw_port_lookup){worker->port_tables.words.items + node->table.entries, node->ports,
                            node->salt, node->table.first_nic, node->table.nic_count};
}

static inline uint32_t rw_entry_for(const rw_port_lookup *lookup, const rw_packet *packet) {
    size_t index = packet->to - lookup->first_nic;
    index = RW_MIN(index, lookup->nic_count);
    __asm__("" : "+r"(index)); /* Or the compiler scales both candidates. */
    return lookup->entries[index];
}

/* Returns the port of a packet that has only one way to go, and otherwise NULL. */
static inline rw_switch_port *rw_only_port(const rw_port_lookup *lookup, const rw_packet *packet) {
    uint32_t entry = rw_entry_for(lookup, packet);
    return (uint16_t)entry == 1 ? lookup->ports + (entry >> RW_PORT_COUNT_BITS) : NULL;
}

/* Returns a packet's output port, or NULL if there is no route. For a link frame it means nothing.
 * `tests_for_one_way` spares some packets the hash, at the price of a branch. */
static inline rw_switch_port *rw_look_up_port(const rw_port_lookup *lookup, rw_switch_node *node,
                                              rw_worker *worker, const rw_packet *packet,
                                              bool tests_for_one_way) {
    uint32_t entry = rw_entry_for(lookup, packet);
    if (tests_for_one_way && (uint16_t)entry == 1)
        return lookup->ports + (entry >> RW_PORT_COUNT_BITS);
    if (__builtin_expect(!entry, 0))
        return rw_route_alone(node, worker, packet);
    uint64_t hash = rw_route_hash(packet->from, packet->to, packet->header.entropy, lookup->salt);
    rw_switch_port *port =
        lookup->ports + ((entry >> RW_PORT_COUNT_BITS) + rw_scale_below(hash, (uint16_t)entry));
    if (!port) /* This spares the caller its test. */
        __builtin_unreachable();
    return port;
}

#endif
