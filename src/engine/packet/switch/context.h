/* What the files of a switch share while it runs a window. routing.h routes, queues.h queues and
 * sends, batch.c does that for many packets at once, forwarding.c runs the forwarding policy, gse.c
 * is what GSE adds to a leaf, and aggregation.c sums for SHARP.
 */
#ifndef RW_ENGINE_PACKET_SWITCH_CONTEXT_H
#define RW_ENGINE_PACKET_SWITCH_CONTEXT_H

#include "engine/packet/switch/switch.h"

typedef struct rw_switch_context {
    rw_switch_node *node;
    rw_worker *worker;
    const rw_switching *switching;
    const rw_routes *routes;
    rw_forwarding forwarding;
    /* A copy of this context, to pass to functions that are not inlined. As long as this one's own
     * address does not escape, the compiler knows the flags below, and removes the branches that
     * they rule out. Join two flags with | and not ||, for which GCC reads both as one word from
     * memory, and stalls. */
    const struct rw_switch_context *outlined;
    bool has_policy; /* A forwarding policy chooses the ports, in place of the hash. */
    bool runs_gse;   /* It is a leaf of GSE. */
    bool lossless;
    /* All ports are caught up before every event. A tight buffer, tenants and credit need that. */
    bool coupled;
    /* A control packet may be sent early if it starts to leave by this time. */
    rw_time early_until;
} rw_switch_context;

static inline rw_queued_packet *rw_queued_at(const rw_worker *worker, uint32_t index) {
    return rw_pool_item(worker->waiting.items, index);
}

/* Copies a packet into the pool and returns its index, or 0 when memory is short. */
static inline uint32_t rw_store_packet(rw_worker *worker, const rw_packet *packet, rw_time now) {
    uint32_t index = rw_packet_pool_take(&worker->waiting);
    if (!index) {
        worker->out_of_memory = true;
        return 0;
    }
    rw_queued_packet *w = rw_queued_at(worker, index);
    w->packet = *packet;
    w->since = now;
    w->next = 0;
    return index;
}

/* Appends a packet of the pool to a queue, without a branch. */
static inline void rw_queue_append(rw_queued_packet *pool, uint32_t *head, uint32_t *tail,
                                   uint32_t index) {
    uint32_t if_empty = -(uint32_t) !*head; /* Then item 0 takes the link, which nothing follows. */
    rw_pool_item(pool, *tail & ~if_empty)->next = index;
    *head |= index & if_empty;
    *tail = index;
}

/* Sends every packet whose turn has come by `now`. */
void rw_switch_catch_up(const rw_switch_context *ctx, rw_switch_port *port, rw_time now);

/* Catches a port up and returns its queued data bytes, plus a full packet if it is sending. Returns
 * UINT64_MAX while it is paused. */
static inline uint64_t rw_switch_backlog(const rw_switch_context *ctx, uint32_t port, rw_time now) {
    rw_switch_port *p = &ctx->node->ports[port];
    if (((uint64_t)p->tx.free_at | -(uint64_t) !(p->data.head | p->control.head)) <= (uint64_t)now)
        rw_switch_catch_up(ctx, p, now);
    uint32_t sending = ctx->switching->packet & -(uint32_t)(p->tx.free_at > now);
    return p->tx.paused ? UINT64_MAX : p->data_bytes + sending;
}

/* Takes lossless buffer for a packet that GSE may hold. Returns false if the packet was dropped. */
bool rw_switch_admit(const rw_switch_context *ctx, const rw_packet *packet, rw_time now);
/* Routes and sends a packet: one admitted as above, or a control packet of the switch's own. */
void rw_switch_forward(const rw_switch_context *ctx, const rw_packet *packet, rw_time now);
/* The same for a packet whose port is known. */
void rw_switch_send(const rw_switch_context *ctx, rw_switch_port *port, const rw_packet *packet,
                    rw_time now);
/* Ends a packet of a SHARP tree here, and returns its link credit. */
void rw_switch_absorb(const rw_switch_context *ctx, const rw_packet *packet, rw_time now);
/* Drops an admitted packet. */
void rw_switch_discard(const rw_switch_context *ctx, const rw_packet *packet, rw_drop_reason reason,
                       rw_time now);

/* Sends a status notice to the switch that a packet came from, if the queue that it has joined is
 * long. */
void rw_send_status(const rw_switch_context *ctx, const rw_packet *packet,
                    const rw_switch_port *out, rw_time now);
void rw_receive_status(const rw_switch_context *ctx, const rw_packet *frame, rw_time now);
/* Asks the forwarding policy for a data packet's port, among the several of `group`. */
uint32_t rw_select_port(const rw_switch_context *ctx, const rw_packet *packet,
                        const uint32_t *group, uint64_t hash, rw_time now);

#endif
