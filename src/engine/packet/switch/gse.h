/* What Global Scheduling Ethernet (GSE) adds to a leaf switch. A stream is the data from one NIC to
 * another. The source leaf numbers its packets and groups them into containers, each
 * of which takes one path. With grants (DGSQ), it holds them until the destination leaf grants
 * them. The destination leaf puts them back in order. */
#ifndef RW_ENGINE_PACKET_SWITCH_GSE_H
#define RW_ENGINE_PACKET_SWITCH_GSE_H

#include "engine/packet/switch/context.h"

typedef struct rw_gse {
    rw_heap timers;
    rw_map sources, sinks;     /* By stream. */
    struct rw_gse_port *ports; /* By port of the leaf. */
    uint32_t port_count;
    uint64_t packets; /* All that this leaf holds, as source or as destination. */
    rw_arena arena;
} rw_gse;

static inline bool rw_is_for_gse(const rw_packet *packet) {
    return (uint8_t)(packet->header.kind - 1) >= RW_GSE_REQUEST - 1; /* Data, or a signal. */
}

/* For such a packet: returns true if GSE has taken it. Otherwise the switch forwards it as usual.
 */
bool rw_gse_receive(const rw_switch_context *ctx, const rw_packet *packet, rw_time now);
/* Fires the timer that is due first. */
void rw_gse_on_timer(const rw_switch_context *ctx);
/* Call it with each `step` from 0 to 3, as the leaf's turn comes nearer. */
void rw_gse_prefetch(const rw_gse *gse, const rw_worker *worker, uint32_t arrivals, int step);
/* These accept NULL, for a switch with no GSE state. */
void rw_gse_free(rw_gse *gse);

static inline rw_time rw_gse_deadline(const rw_gse *gse) {
    return gse ? rw_heap_earliest(&gse->timers) : RW_NEVER;
}

static inline uint64_t rw_gse_packets(const rw_gse *gse) {
    return gse ? gse->packets : 0;
}

#endif
