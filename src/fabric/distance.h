/* The delays between NICs on an idle fabric. */
#ifndef RW_FABRIC_DISTANCE_H
#define RW_FABRIC_DISTANCE_H

#include "base/map.h"
#include "fabric/routes.h"

typedef struct {
    rw_time round_trip;
    uint32_t cables; /* One way. */
} rw_diameter;

/* The longest round trip of a packet and its acknowledgement on an idle fabric. Exact for regular
 * fabrics and for small ones; a large irregular one is measured from a sample of its NICs. */
rw_status rw_find_diameter(const rw_fabric *fabric, uint32_t packet_bytes, uint32_t ack_bytes,
                           rw_diameter *diameter, rw_diag *diag);

enum { RW_KNOWN_DISTANCES = 2048 };

/* The cables between a NIC at the switch `first` and one at `last`. */
typedef struct {
    uint32_t first, last, cables;
} rw_switch_distance;

/* The cache of rw_least_delay. Zero it and set `routes`, which must outlive it. */
typedef struct {
    const rw_routes *routes;
    /* The lowest latencies of any cable and any switch. `least_cable` is 0 before the first
     * call. */
    rw_time least_cable, least_switch;
    /* All cables have one latency and all switches another, so the hop count gives the delay. */
    bool uniform;
    /* By switch, once it is needed: an array of its delays to all switches. */
    rw_map delays_by_switch;
    rw_switch_distance known[RW_KNOWN_DISTANCES]; /* By a hash of the two switches. */
} rw_distances;

/* A lower bound on the one-way delay between two NICs that have routes, without serialisation. It
 * is exact unless the fabric is both irregular and too large to search. */
rw_time rw_least_delay(rw_distances *distances, uint32_t from, uint32_t to);
void rw_distances_free(rw_distances *distances);

#endif
