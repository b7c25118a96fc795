#include "engine/packet/switch/queues.h"

void rw_schedule_departure(const rw_switch_context *ctx, const rw_switch_port *port) {
    ctx->worker->out_of_memory |= !rw_heap_push(&ctx->worker->departures, port->tx.free_at,
                                                (uint64_t)(port - ctx->node->ports));
}

void rw_send_pfc_frame(const rw_switch_context *ctx, rw_switch_port *port, uint32_t root,
                       rw_time now) {
    bool pause = root != RW_NONE;
    rw_packet frame = {.from = root, .to = pause ? RW_PAUSE_FRAME : RW_RESUME_FRAME};
    assert(pause ? ctx->node->pausing < ctx->node->port_count : ctx->node->pausing > 0);
    ctx->node->pausing = pause ? ctx->node->pausing + 1 : ctx->node->pausing - 1;
    ctx->worker->counters[RW_PAUSES] += pause;
    rw_transmit_next(ctx->worker, &port->tx, &frame, now);
}

void rw_return_credit(const rw_switch_context *ctx, rw_switch_port *in, uint32_t bytes,
                      uint32_t root, rw_time now) {
    assert(in->ingress.shared < (int64_t)RW_CREDIT_BATCH_PACKETS * ctx->switching->packet);
    in->ingress.shared += bytes;
    if (in->ingress.shared < (int64_t)RW_CREDIT_BATCH_PACKETS * ctx->switching->packet)
        return;
    rw_packet frame = {
        .from = root, .to = RW_CREDIT_FRAME, .header.credit = (uint32_t)in->ingress.shared};
    in->ingress.shared = 0;
    rw_transmit_next(ctx->worker, &in->tx, &frame, now);
}

void rw_take_from_tenants(const rw_switch_context *ctx, rw_switch_port *port) {
    rw_tenant *tenants = tenants_at(ctx, port);
    uint32_t next = port->data.head ? RW_NONE : rw_next_tenant(ctx->switching, tenants);
    if (next == RW_NONE)
        return;
    rw_queued_packet *w = rw_queued_at(ctx->worker, tenants[next].head);
    port->data = (rw_queue){tenants[next].head, tenants[next].head};
    tenants[next].head = w->next;
    w->next = 0;
    rw_charge_tenant(ctx->switching, tenants, next, rw_packet_bytes(ctx->worker, &w->packet));
}

void rw_catch_up_all(const rw_switch_context *ctx, rw_time now) {
    rw_heap *departures = &ctx->worker->departures;
    while (rw_heap_earliest(departures) <= now) {
        rw_timed next = rw_heap_pop(departures);
        rw_switch_port *port = &ctx->node->ports[next.value];
        if (can_send(ctx, port) && port->tx.free_at == next.at)
            depart(ctx, port);
        if (can_send(ctx, port))
            rw_schedule_departure(ctx, port);
    }
}

void rw_drop_or_trim(const rw_switch_context *ctx, rw_switch_port *port, const rw_packet *arrival,
                     rw_time now) {
    assert(!ctx->lossless);
    rw_packet victim = *arrival;
    rw_tenant *tenant = has_tenants(ctx) ? &tenants_at(ctx, port)[victim.header.tenant] : NULL;
    rw_queue own = tenant ? (rw_queue){tenant->head, tenant->tail} : port->data;
    rw_queued_packet *last = own.head ? rw_queued_at(ctx->worker, own.tail) : NULL;
    if (own.head && last->packet.header.payload >= victim.header.payload &&
        rw_rng_next(&ctx->node->rng) >> 63) {
        uint32_t freed = (uint32_t)(last->packet.header.payload - victim.header.payload);
        victim = last->packet;
        port->queue_area += (double)(now - last->since) * rw_packet_bytes(ctx->worker, &victim);
        port->data_bytes -= freed;
        if (tenant)
            tenant->queued_bytes -= freed;
        ctx->node->buffer.free += freed;
        *last = (rw_queued_packet){*arrival, .since = now};
    }
    if (ctx->switching->overflow != RW_TRIM || victim.header.kind != RW_DATA) {
        rw_worker_drop(ctx->worker, &port->tx, &victim, RW_DROP_QUEUE);
        return;
    }
    victim.header.kind = RW_TRIMMED;
    victim.header.payload = 0;
    victim.header.flags |= port->tx.kind->faces_host ? RW_LAST_HOP : 0;
    ctx->worker->counters[RW_TRIMS]++;
    queue_control(ctx, port, &victim, now);
}

void rw_handle_link_frame(const rw_switch_context *ctx, const rw_packet *frame, rw_time now) {
    if (frame->to == RW_STATUS_FRAME) {
        rw_receive_status(ctx, frame, now);
        return;
    }
    rw_switch_port *port = port_of_arrival(ctx->node, frame);
    catch_up(ctx, port, now);
    bool was_sending = can_send(ctx, port);
    if (rw_ends_pause(&port->tx, frame))
        rw_find_queued_victims(ctx->worker, port);
    if (port->data.head)
        port->tx.free_at = RW_MAX(port->tx.free_at, now);
    rw_worker_handle_frame(ctx->worker, &port->tx, frame, now);
    if (ctx->coupled && !was_sending && can_send(ctx, port))
        rw_schedule_departure(ctx, port);
}

static __attribute__((noinline)) void catch_up_any(const rw_switch_context *ctx,
                                                   rw_switch_port *port, rw_time now) {
    catch_up(ctx, port, now);
}

/* A policy calls this for each port that it weighs, mostly in an uncoupled window of a lossless
 * switch. That case has its own copy, with constant flags. */
RW_CLONED void rw_switch_catch_up(const rw_switch_context *ctx, rw_switch_port *port, rw_time now) {
    if (ctx->coupled || !ctx->lossless) {
        catch_up_any(ctx, port, now);
        return;
    }
    rw_switch_context known = *ctx;
    known.coupled = false;
    known.lossless = true;
    catch_up(&known, port, now);
}

bool rw_switch_admit(const rw_switch_context *ctx, const rw_packet *packet, rw_time now) {
    return admit(ctx, port_of_arrival(ctx->node, packet), packet, now);
}

void rw_switch_absorb(const rw_switch_context *ctx, const rw_packet *packet, rw_time now) {
    assert(uses_credit(ctx));
    ctx->worker->absorbed++;
    rw_release_hops(ctx->worker, &packet->header);
    if (!rw_is_control(&packet->header))
        rw_return_credit(ctx, port_of_arrival(ctx->node, packet),
                         rw_packet_bytes(ctx->worker, packet), 0, now);
}

__attribute__((noinline)) void rw_forward_admitted(const rw_switch_context *ctx,
                                                   rw_switch_port *port, const rw_packet *packet,
                                                   rw_time now) {
    forward(ctx, port, packet, true, now);
}

void rw_switch_discard(const rw_switch_context *ctx, const rw_packet *packet, rw_drop_reason reason,
                       rw_time now) {
    rw_worker_drop(ctx->worker, &port_of_arrival(ctx->node, packet)->tx, packet, reason);
    release(ctx, packet, now);
}

void rw_mark_train(const rw_switch_context *ctx, rw_switch_port *port, rw_header *train,
                   uint64_t behind, rw_rng *rng) {
    if (train->kind != RW_DATA)
        return;
    uint32_t marks = 0;
    for (uint32_t i = 0; i * port->tx.kind->train_mtu < RW_MAX(train->payload, 1U); i++)
        marks |= (uint32_t)rw_should_mark(&port->tx.kind->marker, behind, rng) << i;
    count_marks(ctx->worker, port, (uint32_t)__builtin_popcount(marks & ~train->tag));
    train->tag |= marks;
    train->flags |= marks ? RW_MARKED : 0;
}
