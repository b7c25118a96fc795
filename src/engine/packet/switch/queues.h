/* A switch port's queues, buffer and flow control. For one packet, read forward, append and depart,
 * in that order. What every packet passes through is inline, and the rest is in queues.c.
 *
 * Ports are simulated lazily. There is no event for a departure: catch_up sends what was due, just
 * before anything reads or changes the port. That is exact as long as the ports do not affect each
 * other. When the shared buffer is nearly full they do, and for that window the switch runs
 * coupled: the departures of all ports are merged with the arrivals in time order. */
#ifndef RW_ENGINE_PACKET_SWITCH_QUEUES_H
#define RW_ENGINE_PACKET_SWITCH_QUEUES_H

#include <assert.h>

#include "base/clones.h"
#include "engine/packet/switch/context.h"
#include "engine/packet/switch/pauses.h"

enum { CONTROL_QUEUE_FACTOR = 2, RESUME_GAP_PACKETS = 2, LONG_QUEUE_PACKETS = 8 };

/* In a coupled window, schedules the port's next departure. */
void rw_schedule_departure(const rw_switch_context *ctx, const rw_switch_port *port);
/* Sends a pause whose tree has this `root`, or a resume if that is RW_NONE. */
void rw_send_pfc_frame(const rw_switch_context *ctx, rw_switch_port *port, uint32_t root,
                       rw_time now);
/* Returns link credit to the upstream neighbour, in batches of a few packets. `root` is the
 * queue that held these bytes up, or 0. */
void rw_return_credit(const rw_switch_context *ctx, rw_switch_port *in, uint32_t bytes,
                      uint32_t root, rw_time now);
/* Draws a mark for each packet of a train, and sets its bit in the tag. */
void rw_mark_train(const rw_switch_context *ctx, rw_switch_port *port, rw_header *train,
                   uint64_t behind, rw_rng *rng);
/* With several tenants, each has its own queue, and the port's data queue holds only the packet
 * that goes next. This refills it. */
void rw_take_from_tenants(const rw_switch_context *ctx, rw_switch_port *port);
/* Sends all ports' packets that are due by `now`, in time order. A link frame can delay a port
 * after its departure was scheduled, and then it is scheduled again. */
void rw_catch_up_all(const rw_switch_context *ctx, rw_time now);
/* Drops or trims a packet at a full queue. A coin toss chooses between the new packet and the last
 * one in the queue. Without it, senders of equal rate lock in phase, and the same one always
 * loses. */
void rw_drop_or_trim(const rw_switch_context *ctx, rw_switch_port *port, const rw_packet *arrival,
                     rw_time now);
/* `forward` out of line, for a packet that holds its buffer already. */
void rw_forward_admitted(const rw_switch_context *ctx, rw_switch_port *port,
                         const rw_packet *packet, rw_time now);
void rw_handle_link_frame(const rw_switch_context *ctx, const rw_packet *frame, rw_time now);

RW_HOT rw_switch_port *port_of_arrival(const rw_switch_node *node, const rw_packet *packet) {
    return &node->ports[packet->port - node->first_port];
}

RW_HOT bool is_paused(const rw_switch_context *ctx, const rw_switch_port *port) {
    return ctx->lossless && port->tx.paused;
}

RW_HOT bool can_send(const rw_switch_context *ctx, const rw_switch_port *port) {
    return port->control.head | (is_paused(ctx, port) ? 0 : port->data.head);
}

RW_HOT bool uses_credit(const rw_switch_context *ctx) {
    return ctx->coupled && ctx->switching->overflow == RW_CBFC;
}

RW_HOT bool has_tenants(const rw_switch_context *ctx) {
    return ctx->coupled && ctx->switching->tenants > 1;
}

RW_HOT rw_tenant *tenants_at(const rw_switch_context *ctx, const rw_switch_port *port) {
    return rw_tenants_of(ctx->worker, ctx->node->first_port + (uint32_t)(port - ctx->node->ports));
}

/* Takes buffer for a packet in a lossless switch, and pauses its sender if need be. Returns false
 * if it was dropped. With credit there is always room, or the neighbour could not have sent it. */
RW_HOT bool admit(const rw_switch_context *ctx, const rw_switch_port *out, const rw_packet *packet,
                  rw_time now) {
    rw_switch_port *in = port_of_arrival(ctx->node, packet);
    if (uses_credit(ctx))
        return true;
    rw_admission admission =
        rw_lossless_admit(&ctx->node->buffer, &in->ingress, rw_packet_bytes(ctx->worker, packet));
    if (admission == RW_OVERFLOW)
        rw_worker_drop(ctx->worker, &out->tx, packet, RW_DROP_HEADROOM);
    if (admission == RW_ADMIT_AND_PAUSE)
        rw_send_pfc_frame(ctx->outlined, in, rw_root_of_pause(ctx->node, ctx->worker, in, out),
                          now);
    return admission != RW_OVERFLOW;
}

/* Gives back the lossless buffer of an admitted packet. */
RW_HOT void release(const rw_switch_context *ctx, const rw_packet *packet, rw_time now) {
    uint32_t bytes = rw_packet_bytes(ctx->worker, packet);
    rw_switch_port *in = port_of_arrival(ctx->node, packet);
    int64_t gap = (int64_t)RESUME_GAP_PACKETS * ctx->switching->packet;
    if (uses_credit(ctx) && rw_is_tree_packet(packet))
        return; /* The switch made it, so it spent no credit. */
    if (uses_credit(ctx))
        rw_return_credit(ctx->outlined, in, bytes, 0, now);
    else if (rw_lossless_release(&ctx->node->buffer, &in->ingress, bytes, gap))
        rw_send_pfc_frame(ctx->outlined, in, RW_NONE, now);
}

/* A mark is drawn from the port and the time, and not from the switch's own stream. So the order in
 * which ports are caught up changes no result. */
RW_HOT rw_rng mark_stream(const rw_worker *worker, const rw_transmitter *tx, rw_time now) {
    return (rw_rng){worker->mark_salt + tx->peer_port * RW_GOLDEN + (uint64_t)now};
}

RW_HOT void count_marks(rw_worker *worker, rw_switch_port *port, uint32_t marks) {
    worker->counters[RW_MARKS] += marks;
    if (__builtin_add_overflow(port->marks, marks, &port->marks))
        worker->links[rw_port_number(worker, &port->tx)].marked += 1ULL << 32;
}

static inline void mark(const rw_switch_context *ctx, rw_switch_port *port, rw_packet *packet) {
    if (packet->header.kind != RW_DATA || packet->header.flags & RW_MARKED)
        return;
    count_marks(ctx->worker, port, 1);
    packet->header.flags |= RW_MARKED;
}

RW_HOT void depart_control(const rw_switch_context *ctx, rw_switch_port *port, bool data_waits) {
    uint32_t index = port->control.head;
    rw_queued_packet *w = rw_queued_at(ctx->worker, index);
    assert(w->since <= port->tx.free_at && port->control_packets > 0);
    port->control.head = w->next;
    port->control_packets--;
    port->control_streak += ctx->worker->header & -(uint32_t)data_waits;
    rw_transmit(ctx->worker, &port->tx, &w->packet, port->tx.free_at);
    rw_packet_pool_give(&ctx->worker->waiting, index);
}

RW_HOT void depart_data(const rw_switch_context *ctx, rw_switch_port *port) {
    rw_worker *worker = ctx->worker;
    rw_time now = port->tx.free_at;
    uint32_t index = port->data.head;
    assert(index && !is_paused(ctx, port));
    rw_queued_packet *w = rw_queued_at(worker, index);
    uint32_t bytes = rw_packet_bytes(worker, &w->packet);
    assert(w->since <= now && bytes <= port->data_bytes);
    port->data.head = w->next;
    rw_prefetch(rw_queued_at(worker, w->next), 1);
    uint64_t behind = port->data_bytes -= bytes;
    port->control_streak = 0;
    port->queue_area += (double)(now - w->since) * (int32_t)bytes;
    if (has_tenants(ctx)) {
        assert(bytes <= tenants_at(ctx, port)[w->packet.header.tenant].queued_bytes);
        behind = tenants_at(ctx, port)[w->packet.header.tenant].queued_bytes -= bytes;
        rw_take_from_tenants(ctx->outlined, port);
    }
    if (behind > port->tx.kind->marker.low) {
        rw_rng rng = mark_stream(worker, &port->tx, now);
        if (ctx->switching->train)
            rw_mark_train(ctx->outlined, port, &w->packet.header, behind, &rng);
        else if (rw_should_mark(&port->tx.kind->marker, behind, &rng))
            mark(ctx->outlined, port, &w->packet);
    }
    if (!ctx->lossless)
        ctx->node->buffer.free += bytes;
    else if (uses_credit(ctx) && behind > LONG_QUEUE_PACKETS * (uint64_t)bytes)
        rw_return_credit(ctx->outlined, port_of_arrival(ctx->node, &w->packet), bytes,
                         rw_root_of_wait(worker, port, w->since), now);
    else
        release(ctx, &w->packet, now);
    assert(ctx->node->buffer.free <= ctx->node->buffer.shared);
    rw_transmit(worker, &port->tx, &w->packet, port->tx.free_at);
    rw_packet_pool_give(&worker->waiting, index);
}

/* Sends the port's next packet. Control packets go first, but take at most half of the link while
 * data waits: the trimmed headers of a large incast would otherwise leave no room for payload. */
RW_HOT void depart(const rw_switch_context *ctx, rw_switch_port *port) {
    if (__builtin_expect(port->control.head != 0, 0)) {
        bool data_waits = (port->data.head != 0) & !is_paused(ctx, port);
        if (port->control_streak < ctx->switching->packet || !data_waits) {
            depart_control(ctx, port, data_waits);
            return;
        }
    }
    depart_data(ctx, port);
}

/* Returns when the port sends next, or UINT64_MAX if it has nothing that it may send. As one
 * number, it costs its caller one hard-to-predict branch instead of two. */
RW_HOT uint64_t next_departure(const rw_switch_context *ctx, const rw_switch_port *port) {
    return (uint64_t)port->tx.free_at | -(uint64_t)!can_send(ctx, port);
}

/* Sends every packet whose turn has come by `now`. */
RW_HOT void catch_up(const rw_switch_context *ctx, rw_switch_port *port, rw_time now) {
    while (next_departure(ctx, port) <= (uint64_t)now)
        depart(ctx, port);
}

RW_HOT void activate(rw_switch_node *node, rw_switch_port *port) {
    assert(node->active_count <= node->port_count);
    node->active_ports[node->active_count] = (uint32_t)(port - node->ports);
    node->active_count += !port->tx.active;
    port->tx.active = true;
}

RW_HOT uint32_t offset_of(const rw_switch_context *ctx, rw_time at) {
    return (uint32_t)(at - ctx->worker->calendar.start);
}

/* Adds a packet to a queue that is known to have room. */
RW_HOT void append(const rw_switch_context *ctx, rw_switch_port *port, bool control,
                   const rw_packet *packet, rw_time now) {
    rw_switch_node *node = ctx->node;
    rw_queue *queue = control ? &port->control : &port->data;
    uint32_t bytes = rw_packet_bytes(ctx->worker, packet);
    if (control) {
        assert(!packet->header.payload);
        port->control_packets++;
    } else {
        port->data_bytes += bytes;
        port->max_queue = RW_MAX(port->max_queue, port->data_bytes);
        node->buffer.free -= ctx->lossless ? 0 : bytes;
        port->control_streak +=
            ctx->worker->header & -(uint32_t)(offset_of(ctx, now) < port->uncounted_at);
        port->uncounted_at = 0;
    }
    assert(node->buffer.free >= 0);
    assert(port->data_bytes <= port->tx.kind->queue_limit || has_tenants(ctx));
    uint32_t index = rw_store_packet(ctx->worker, packet, now);
    if (!index)
        return;
    bool was_sending = ctx->coupled && can_send(ctx, port);
    if (has_tenants(ctx) && !control) {
        rw_tenant *tenant = &tenants_at(ctx, port)[packet->header.tenant];
        tenant->queued_bytes += bytes;
        rw_queue_append(ctx->worker->waiting.items, &tenant->head, &tenant->tail, index);
        rw_take_from_tenants(ctx->outlined, port);
    } else {
        rw_queue_append(ctx->worker->waiting.items, &queue->head, &queue->tail, index);
    }
    activate(node, port);
    if (ctx->coupled && !was_sending && can_send(ctx, port))
        rw_schedule_departure(ctx->outlined, port);
}

RW_HOT void queue_control(const rw_switch_context *ctx, rw_switch_port *port,
                          const rw_packet *packet, rw_time now) {
    if ((uint64_t)port->control_packets * ctx->worker->header / CONTROL_QUEUE_FACTOR >=
        port->tx.kind->queue_limit)
        rw_worker_drop(ctx->worker, &port->tx, packet, RW_DROP_CONTROL);
    else
        append(ctx, port, true, packet, now);
}

RW_HOT void queue_data(const rw_switch_context *ctx, rw_switch_port *port, const rw_packet *packet,
                       bool admitted, rw_time now) {
    rw_buffer *buffer = &ctx->node->buffer;
    uint32_t bytes = rw_packet_bytes(ctx->worker, packet);
    uint64_t queued =
        bytes + (has_tenants(ctx) ? tenants_at(ctx, port)[packet->header.tenant].queued_bytes
                                  : port->data_bytes);
    if (ctx->lossless) {
        if (!admitted && !admit(ctx, port, packet, now))
            return;
    } else if (queued > port->tx.kind->queue_limit ||
               (ctx->coupled &&
                (bytes > buffer->free || !rw_under_threshold(buffer, (int64_t)queued)))) {
        rw_drop_or_trim(ctx->outlined, port, packet, now);
        return;
    }
    append(ctx, port, false, packet, now);
    if (ctx->has_policy && ctx->switching->status_notices)
        rw_send_status(ctx->outlined, packet, port, now);
}

/* Whether a control packet for a busy port has to be queued. A survey has, to measure the data
 * queue as it leaves. The tests are combined without branches. */
RW_HOT bool must_wait(const rw_switch_context *ctx, const rw_switch_port *port,
                      const rw_packet *packet, rw_time now) {
    unsigned reasons = port->control.head != 0;
    reasons |= port->control_streak >= ctx->switching->packet;
    reasons |= offset_of(ctx, now) < port->uncounted_at;
    reasons |= port->tx.free_at > ctx->early_until;
    reasons |= is_paused(ctx, port);
    reasons |= packet->header.kind == RW_SURVEY;
    return ctx->coupled || reasons;
}

/* Nothing overtakes the first packet of a control queue, so it is put on the cable early, with the
 * time at which it will leave, and is never queued. If no data waits yet, some may still come
 * before that time, and then `append` adds the packet to the streak. */
RW_HOT void forward_control(const rw_switch_context *ctx, rw_switch_port *port,
                            const rw_packet *packet, rw_time now) {
    rw_time start = RW_MAX(port->tx.free_at, now);
    if (start > now) {
        if (must_wait(ctx, port, packet, now)) {
            queue_control(ctx, port, packet, now);
            return;
        }
        uint32_t if_data_waits = -(uint32_t)(port->data.head != 0);
        port->control_streak += ctx->worker->header & if_data_waits;
        port->uncounted_at = offset_of(ctx, start) & ~if_data_waits;
        activate(ctx->node, port);
    }
    rw_transmit(ctx->worker, &port->tx, packet, start);
}

/* Sends a packet at once if `port` is idle, and otherwise queues it. `admitted` says that it
 * already holds lossless buffer. With credit every data packet does from its arrival, even one that
 * never waits. */
RW_HOT void forward(const rw_switch_context *ctx, rw_switch_port *port, const rw_packet *packet,
                    bool admitted, rw_time now) {
    bool control = rw_is_control(&packet->header);
    admitted = (admitted || uses_credit(ctx)) && !control;
    if (!port) {
        rw_worker_drop(ctx->worker, &port_of_arrival(ctx->node, packet)->tx, packet,
                       RW_DROP_NO_ROUTE);
    } else {
        catch_up(ctx, port, now);
        if (control) {
            forward_control(ctx, port, packet, now);
            return;
        }
        if (port->tx.free_at > now || is_paused(ctx, port)) {
            queue_data(ctx, port, packet, admitted, now);
            return;
        }
        assert(!can_send(ctx, port)); /* It overtakes no packet that could have gone. */
        rw_transmit(ctx->worker, &port->tx, packet, now);
    }
    if (admitted)
        release(ctx, packet, now);
}

#endif
