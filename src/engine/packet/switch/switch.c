/* Runs a switch for one round: hands each arrival to a port (queues.h), to GSE or to SHARP. A busy
 * plain switch is run by batch.c instead. */
#include <assert.h>
#include <stdlib.h>

#include "engine/packet/switch/aggregation.h"
#include "engine/packet/switch/gse.h"
#include "engine/packet/switch/queues.h"
#include "engine/packet/switch/routing.h"
#include "fabric/paths.h"

enum { RECORDS_AHEAD = 16, FIRST_DEEPER = 4 };
/* A batch visits every port, which pays only with this many arrivals for each. */
enum { LEAST_BATCH_PER_PORT = 3 };

/* The loop for an uncoupled leaf of GSE takes it to have a policy, and to be lossless. */
static bool is_always_coupled(const rw_switching *switching) {
    return switching->overflow == RW_CBFC || switching->tenants > 1 ||
           (switching->containers &&
            (!switching->forwarding->select || !rw_is_lossless(switching)));
}

void rw_switch_init(rw_switch_node *node, const rw_model *model, uint32_t device,
                    rw_switch_port *ports, uint32_t *lists) {
    const rw_fabric *fabric = &model->fabric;
    const rw_switching *switching = &model->network.switching;
    rw_buffer_plan plan = rw_plan_buffer(switching, fabric, device);
    uint64_t seed = model->seed;
    *node = (rw_switch_node){
        .ports = ports,
        .device = device,
        .first_port = fabric->first_port[device],
        .port_count = rw_ports_of(fabric, device),

        .salt = rw_switch_salt(&(rw_hashing){NULL, seed, switching->shared_hash}, device),
        .least_queue_limit = UINT64_MAX,
        .rng = rw_rng_for(seed, RW_STREAM_SWITCH, device),
        .buffer = {(int64_t)plan.shared, (int64_t)plan.shared, switching->alpha},
    };
    node->prefetched = lists;
    node->active_ports = lists + node->port_count;
    node->hashes = !switching->forwarding->select;
    node->is_plain = !is_always_coupled(switching) && !rw_is_lossless(switching) && node->hashes;
    node->least_batch =
        node->is_plain && plan.shared <= INT32_MAX && model->network.transport.header
            ? node->port_count * LEAST_BATCH_PER_PORT
            : UINT32_MAX;
    for (uint32_t i = 0; i < node->port_count; i++)
        node->is_leaf |= rw_peer_device(fabric, node->first_port + i) < fabric->nics;
    for (uint32_t i = 0; node->is_plain && i < 2 * node->port_count; i++)
        rw_empty_intake(&ports[i / 2].intakes[i % 2]);
    for (uint32_t i = 0; switching->overflow == RW_PFC && i < node->port_count; i++) {
        double wanted = (double)rw_pfc_headroom(switching, fabric, node->first_port + i);
        ports[i].ingress.headroom_limit = (int64_t)(wanted * plan.headroom_share);
    }
}

void rw_switch_free(rw_switch_node *node) {
    free(node->flow_table.entries);
    free(node->status_sent.entries);
    free(node->status_received.entries);
    rw_gse_free(node->gse);
    rw_aggregator_free(node->aggregator);
}

/* GSE calls this for every packet, nearly always in an uncoupled window. That case has its own copy
 * of `forward`, with constant flags. */
RW_CLONED void rw_switch_send(const rw_switch_context *ctx, rw_switch_port *port,
                              const rw_packet *packet, rw_time now) {
    if (ctx->coupled || !ctx->lossless) {
        rw_forward_admitted(ctx, port, packet, now);
        return;
    }
    rw_switch_context known = *ctx;
    known.coupled = false;
    known.lossless = true;
    forward(&known, port, packet, true, now);
}

RW_CLONED void rw_switch_forward(const rw_switch_context *ctx, const rw_packet *packet,
                                 rw_time now) {
    rw_switch_send(ctx, route(ctx, packet, true, now), packet, now);
}

/* SHARP needs credit, so its switches are always coupled. It never runs beside GSE. */
RW_HOT rw_time sharp_deadline(const rw_switch_context *ctx) {
    return ctx->coupled ? rw_aggregator_deadline(ctx->node->aggregator) : RW_NEVER;
}

/* Runs the timers up to `now`, and in a coupled window the departures too, in time order. */
RW_HOT void advance(const rw_switch_context *ctx, rw_time now) {
    for (rw_time at; ctx->runs_gse && (at = rw_gse_deadline(ctx->node->gse)) <= now;) {
        if (ctx->coupled)
            rw_catch_up_all(ctx->outlined, at);
        rw_gse_on_timer(ctx->outlined);
    }
    for (rw_time at; ctx->coupled && (at = sharp_deadline(ctx)) <= now;) {
        rw_catch_up_all(ctx->outlined, at);
        rw_aggregator_on_timer(ctx->outlined);
    }
    if (ctx->coupled)
        rw_catch_up_all(ctx->outlined, now);
}

/* Only flow control and adaptive routing send any. */
RW_HOT bool has_link_frames(const rw_switch_context *ctx) {
    return ctx->lossless | ctx->has_policy;
}

RW_HOT void receive(const rw_switch_context *ctx, const rw_arrival *arrival, rw_time now) {
    const rw_packet *packet = arrival->packet;
    advance(ctx, now);
    if (has_link_frames(ctx) && rw_is_link_frame(packet))
        rw_handle_link_frame(ctx->outlined, packet, now);
    else if (ctx->coupled && rw_is_tree_packet(packet))
        rw_aggregator_receive(ctx->outlined, packet, now);
    else if (!ctx->runs_gse || !rw_is_for_gse(packet) ||
             !rw_gse_receive(ctx->outlined, packet, now))
        forward(ctx,
                ctx->has_policy && !arrival->egress ? route(ctx, packet, true, now)
                                                    : arrival->egress,
                packet, false, now);
}

/* Sends what is due by the window's `last` picosecond, and drops the emptied ports from the active
 * list. Returns when the switch next has work. */
RW_HOT rw_time finish_window(const rw_switch_context *ctx, rw_time last) {
    rw_switch_node *node = ctx->node;
    uint32_t kept = 0;
    advance(ctx, last);
    rw_time next = ctx->runs_gse ? rw_gse_deadline(node->gse) : sharp_deadline(ctx);
    for (uint32_t i = 0; i < node->active_count; i++) {
        rw_switch_port *port = &node->ports[node->active_ports[i]];
        catch_up(ctx, port, last);
        port->uncounted_at = 0;
        port->tx.active = port->data.head | port->control.head;
        assert(port->data.head || !port->data_bytes || ctx->worker->out_of_memory);
        node->active_ports[kept] = node->active_ports[i];
        kept += port->tx.active;
        next = can_send(ctx, port) ? RW_MIN(next, port->tx.free_at) : next;
    }
    node->active_count = kept;
    return next;
}

/* Sending a control packet early changes nothing, unless a link frame would have passed or paused
 * it, or its place in the queue would have made another one drop. */
RW_HOT bool may_send_early(const rw_switch_context *ctx, const rw_arrival *arrivals,
                           uint32_t count) {
    bool has_frame = ctx->has_policy && ctx->switching->status_notices;
    for (uint32_t i = 0; ctx->lossless && i < count; i++)
        has_frame |= rw_is_link_frame(arrivals[i].packet);
    return !has_frame && (uint64_t)count * ctx->worker->header < ctx->node->least_queue_limit;
}

/* Runs one round. It is inlined into each of the functions below with constant flags, so that
 * each keeps only the branches that it needs. */
RW_HOT rw_time run_as(rw_switch_context ctx, bool has_policy, bool runs_gse, bool lossless,
                      bool coupled, const rw_arrival *arrivals, uint32_t count) {
    const rw_calendar *calendar = &ctx.worker->calendar;
    rw_time start = calendar->start;
    ctx.has_policy = has_policy;
    ctx.runs_gse = runs_gse;
    ctx.lossless = lossless;
    ctx.coupled = coupled;
    if (coupled)
        ctx.worker->departures.count = 0;
    else if (may_send_early(&ctx, arrivals, count))
        ctx.early_until = calendar->until - 1;
    for (uint32_t i = 0; coupled && i < ctx.node->active_count; i++)
        if (can_send(&ctx, &ctx.node->ports[ctx.node->active_ports[i]]))
            rw_schedule_departure(ctx.outlined, &ctx.node->ports[ctx.node->active_ports[i]]);
    uint32_t with_records = ctx.switching->signal == RW_HOP_RECORDS && count > RECORDS_AHEAD
                                ? count - RECORDS_AHEAD
                                : 0;
    const rw_arrival *deeper_at = arrivals + RW_MIN(count, FIRST_DEEPER * ctx.node->port_count);
    for (const rw_arrival *a = arrivals; a < arrivals + count; a++) {
        if (__builtin_expect(a == deeper_at, 0)) {
            rw_prefetch_deeper(ctx.node, ctx.worker);
            deeper_at += RW_MIN(ctx.node->port_count, arrivals + count - a);
        }
        if (a < arrivals + with_records)
            rw_prefetch_hop_record(ctx.worker, a[RECORDS_AHEAD].packet);
        assert(a->packet->offset < calendar->width);
        assert(a == arrivals || a[-1].packet->offset <= a->packet->offset);
        receive(&ctx, a, start + a->packet->offset);
    }
    return finish_window(&ctx, calendar->until - 1);
}

static RW_CLONED rw_time run_plain(rw_switch_node *node, rw_worker *worker,
                                   const rw_arrival *arrivals, uint32_t count) {
    const rw_switch_context ctx = context_of(node, worker, &ctx);
    return run_as(ctx, false, false, false, false, arrivals, count);
}

static RW_CLONED rw_time run_lossless(const rw_switch_context *ctx, const rw_arrival *arrivals,
                                      uint32_t count) {
    return run_as(*ctx, false, false, true, false, arrivals, count);
}

static RW_CLONED rw_time run_with_policy(const rw_switch_context *ctx, const rw_arrival *arrivals,
                                         uint32_t count) {
    return run_as(*ctx, true, false, ctx->lossless, false, arrivals, count);
}

/* Flattening inlines GSE's handling of a packet. */
static RW_CLONED __attribute__((flatten)) rw_time
run_gse_leaf(const rw_switch_context *ctx, const rw_arrival *arrivals, uint32_t count) {
    return run_as(*ctx, true, true, true, false, arrivals, count);
}

static RW_CLONED rw_time run_coupled(const rw_switch_context *ctx, const rw_arrival *arrivals,
                                     uint32_t count) {
    return run_as(*ctx, ctx->has_policy, ctx->runs_gse, ctx->lossless, true, arrivals, count);
}

/* A closer test than rw_buffer_is_ample, for a lossless switch that holds much, evenly over its
 * ports. */
static bool cannot_pause(const rw_switch_context *ctx, const rw_arrival *arrivals, uint32_t count) {
    if (!ctx->lossless)
        return false;
    rw_buffer least = ctx->node->buffer;
    int64_t incoming = 0, most = 0;
    for (uint32_t i = 0; i < count; i++)
        incoming += rw_packet_bytes(ctx->worker, arrivals[i].packet);
    for (uint32_t i = 0; i < ctx->node->port_count; i++)
        most = RW_MAX(most, ctx->node->ports[i].ingress.shared);
    least.free -= incoming;
    return least.free >= 0 && rw_under_threshold(&least, most + incoming);
}

/* In a lightly loaded fabric, most packets come to a switch with empty queues. If this one's
 * port is free, this sends it and returns true. */
RW_HOT bool pass_through(rw_worker *worker, const rw_arrival *arrival) {
    rw_time now = worker->calendar.start + arrival->packet->offset;
    rw_switch_port *port = arrival->egress;
    if (!port || port->tx.free_at > now)
        return false;
    rw_transmit(worker, &port->tx, arrival->packet, now);
    return true;
}

rw_time rw_switch_run(rw_switch_node *node, rw_worker *worker, const rw_arrival *arrivals,
                      uint32_t count) {
    if (node->is_plain && !node->active_count) {
        for (; count && pass_through(worker, arrivals); count--)
            arrivals++;
        if (!count)
            return RW_NEVER;
    }
    const rw_switching *switching = &worker->model->network.switching;
    bool is_ample = rw_buffer_is_ample(&node->buffer, (int64_t)count * switching->packet);
    if (node->is_plain && is_ample)
        return run_plain(node, worker, arrivals, count);
    rw_switch_context ctx = context_of(node, worker, &ctx);
    ctx.has_policy = !node->hashes;
    ctx.runs_gse = switching->containers && node->is_leaf;
    ctx.lossless = rw_is_lossless(switching);
    ctx.coupled = node->pausing || is_always_coupled(switching) ||
                  !(is_ample || cannot_pause(&ctx, arrivals, count));
    if (ctx.coupled)
        return run_coupled(&ctx, arrivals, count);
    if (ctx.runs_gse)
        return run_gse_leaf(&ctx, arrivals, count);
    return ctx.has_policy ? run_with_policy(&ctx, arrivals, count)
                          : run_lossless(&ctx, arrivals, count);
}
