/* Shortest routes by hop count. NICs do not forward. NICs on the same set of switches form an edge,
 * which is routed to as one destination, as a subnet is. A switch keeps one group of next hops for
 * each edge. Its table spans only the edges that differ from its default route, and equal tables
 * and groups are stored once, so a regular fabric of any size needs little memory. */
#ifndef RW_FABRIC_ROUTES_H
#define RW_FABRIC_ROUTES_H

#include "base/lists.h"
#include "base/map.h"
#include "base/random.h"
#include "fabric/fabric.h"

/* A switch's forwarding table. The ports in a next-hop group count from the switch's first port. */
typedef struct {
    uint32_t first_edge, edge_count;
    /* An offset in `lists.words`, where each of those edges has its group, and the default group
     * follows. */
    uint32_t table;
} rw_forwarding;

typedef struct {
    uint32_t edge; /* RW_NONE for a NIC without routes. */
    /* The switch ports that face the NIC, if it has one or two on different switches. Otherwise
     * RW_NONE, and rw_routes_last_hop finds them. */
    uint32_t last_hop[2];
} rw_destination;

typedef struct {
    const rw_fabric *fabric;
    const bool *down;             /* By cable; may be NULL. */
    rw_destination *destinations; /* By NIC. */
    rw_forwarding *forwarding;    /* By switch. */
    rw_lists lists;               /* Groups and tables. */
} rw_routes;

/* Finds routes to the NICs marked in `wanted`, around the cables marked in `down`, which may be
 * NULL. `down` and the fabric must outlive the routes. */
rw_status rw_routes_build(rw_routes *routes, const rw_fabric *fabric, const bool *wanted,
                          const bool *down, rw_diag *diag);
void rw_routes_free(rw_routes *routes);

static inline bool rw_port_is_up(const rw_routes *routes, uint32_t port) {
    return !routes->down || !routes->down[routes->fabric->ports[port].cable];
}

/* The next-hop group for an edge: its size, followed by its ports. It is empty at a switch of the
 * edge itself, and where there is no route. */
static inline const uint32_t *rw_routes_group(const rw_routes *routes,
                                              const rw_forwarding *forwarding, uint32_t edge) {
    const uint32_t *words = routes->lists.words.items;
    size_t index = edge - forwarding->first_edge;
    return words + (words + forwarding->table)[RW_MIN(index, forwarding->edge_count)];
}

/* The port of `device` that faces `nic`, by `hash` among parallel ones; RW_NONE without any. */
uint32_t rw_routes_last_hop(const rw_routes *routes, uint32_t device, uint32_t nic, uint64_t hash);

typedef struct {
    uint32_t cables; /* The length of a shortest path; RW_NONE if there is no path. */
    uint32_t ports;  /* A bit for each port of the source on which such a path begins. */
} rw_ways;

/* The shortest paths between two different NICs. */
rw_ways rw_routes_between(const rw_routes *routes, uint32_t from, uint32_t to);

/* A switch's ECMP hash of the addresses and the UDP source port. Switches with the same `salt` make
 * correlated choices, which is hash polarisation. */
static inline uint64_t rw_route_hash(uint32_t from, uint32_t to, uint16_t entropy, uint64_t salt) {
    return rw_mix(((uint64_t)from << 40 | (uint64_t)to << 16 | entropy) + salt);
}

#endif
