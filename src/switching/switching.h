/* The settings that all switches share, and what they come to for one port or switch. Nothing in
 * this folder knows an engine. */
#ifndef RW_SWITCHING_SWITCHING_H
#define RW_SWITCHING_SWITCHING_H

#include <railweave/plugin/forwarding.h>

#include "fabric/long_cables.h"
#include "transport/mechanisms.h"

typedef enum { RW_PFC, RW_DROP, RW_TRIM, RW_CBFC } rw_overflow;

/* As a scenario writes it; NULL past the last. */
static inline const char *rw_overflow_name(uint32_t overflow) {
    return (const char *[]){
        [RW_PFC] = "pfc", [RW_DROP] = "drop", [RW_TRIM] = "trim", [RW_CBFC] = "credit", NULL}
        [overflow];
}

enum { RW_MAX_TENANTS = 8 };

/* A size of 0 stands for a default that follows each port's rate and round trip. */
typedef struct {
    rw_overflow overflow;
    rw_marking marking;
    bool marks_last_hop; /* Ports that face a NIC mark ECN too. */
    const rw_forwarding_ops *forwarding;
    const void *forwarding_params;
    rw_signal signal;
    bool containers;         /* Leaves cut data into containers, and restore its order. */
    bool grants;             /* Leaves hold data until the receiver's leaf grants it. */
    bool shared_hash;        /* All switches use one ECMP hash. */
    bool link_retry;         /* Cables resend the frames that they corrupt. */
    bool status_notices;     /* A switch reports a long queue to its upstream neighbours. */
    uint32_t packet, header; /* Wire bytes of a full packet, and of a control packet. */
    rw_time round_trip; /* Of the longest path, were its long cables as short as the usual one. */
    rw_long_cables long_cables;
    rw_time pause_response; /* RW_NEVER for IEEE 802.3's limit at each port's rate. */
    double cell_factor;     /* The buffer that a byte of PFC headroom takes. */
    uint64_t buffer, queue;
    uint64_t
        lane_buffer; /* With credit, each input port's own buffer; 0 if they divide `buffer`. */
    uint64_t ecn[2]; /* The low and high thresholds, used if the second is not 0. */
    double ecn_probability; /* The chance of a mark just under the high threshold. */
    double alpha;           /* A queue's limit over the free shared buffer. */
    /* The share of each ECN threshold and shared buffer that a sample of the hybrid engine leaves
     * out, as it does of its transfers. Otherwise 0. */
    double shortening;
    /* On that engine, the packets that each simulated one stands for, if several. Otherwise 0.
     * `packet` is then the payload of such a train, and one header. */
    uint32_t train;
    uint64_t adaptive_step;
    uint64_t container_bytes;
    rw_time reorder_timeout;
    uint32_t tenants; /* At least 1. */
    double weights[RW_MAX_TENANTS];
} rw_switching;

static inline bool rw_forwarding_has(const rw_switching *switching, uint32_t trait) {
    return switching->forwarding->traits & trait;
}

static inline bool rw_is_lossless(const rw_switching *switching) {
    return switching->overflow == RW_PFC || switching->overflow == RW_CBFC;
}

/* What a port's default thresholds follow from. */
typedef struct {
    rw_rate rate;
    rw_time round_trip;
} rw_port_scale;

static inline rw_port_scale rw_scale_of_port(const rw_switching *switching, const rw_fabric *fabric,
                                             uint32_t port) {
    rw_time excess = rw_cable_excess(&switching->long_cables, rw_port_link(fabric, port));
    return (rw_port_scale){rw_port_rate(fabric, port), switching->round_trip + excess};
}

/* The bytes that a port sends in its round trip, in whole packets. */
static inline uint64_t rw_port_bdp(const rw_switching *switching, rw_port_scale port) {
    uint64_t bytes = (uint64_t)rw_bytes_in(port.round_trip, (double)port.rate);
    return rw_divide_up(RW_MAX(bytes, 1), switching->packet) * switching->packet;
}

#endif
