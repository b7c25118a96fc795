/* Requests and grants are cumulative counts of bytes, so a lost or repeated one does no harm. */
#include "engine/packet/switch/gse.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/packet/switch/gse_streams.h"

#define SEQUENCE_MASK ((1U << RW_SEQUENCE_BITS) - 1)
#define NIC_BITS 24

/* A source that gets no answer repeats its request after each reorder timeout, and gives up after
 * MAX_REQUESTS. A destination grants nothing while its port's queue is over
 * GRANT_STOP_CONTAINERS. */
enum { MAX_REQUESTS = 16, GRANT_STOP_CONTAINERS = 4 };
enum { RETRY_REQUEST, GRANT, SKIP_GAP };

static uint64_t stream_key(uint32_t from, uint32_t to) {
    return (uint64_t)from << NIC_BITS | to;
}

/* Finds the entry for `key`, or makes a zeroed one. Returns NULL when memory is short. */
static inline void *entry_for(const rw_switch_context *ctx, rw_map *map, uint64_t key,
                              size_t size) {
    rw_map_entry *entry = rw_map_find(map, key);
    if (entry)
        return entry->pointer;
    void *made = rw_arena_take(&ctx->node->gse->arena, size);
    entry = made ? rw_map_add(map, key) : NULL;
    ctx->worker->out_of_memory |= !entry;
    return entry ? entry->pointer = made : NULL;
}

static void set_timer(const rw_switch_context *ctx, bool *timer_armed, rw_time at, uint64_t kind,
                      uint64_t key) {
    if (!*timer_armed)
        ctx->worker->out_of_memory |=
            !rw_heap_push(&ctx->node->gse->timers, at, kind << 2 * NIC_BITS | key);
    *timer_armed = true;
}

static rw_time round_trip_of(const rw_switch_context *ctx, uint32_t from, uint32_t to) {
    const rw_network_settings *network = &ctx->worker->model->network;
    return network->far_count ? rw_worker_transport(ctx->worker, from, to)->round_trip
                              : network->transport.round_trip;
}

/* The default grows by what long cables add to the stream's round trip. */
static rw_time reorder_timeout(const rw_switch_context *ctx, uint32_t from, uint32_t to) {
    const rw_network_settings *network = &ctx->worker->model->network;
    rw_time timeout = ctx->switching->reorder_timeout;
    if (!network->far_count || rw_is_stated(network, "container.timeout"))
        return timeout;
    return timeout + round_trip_of(ctx, from, to) - network->transport.round_trip;
}

/* Returns the leaf's first port to a NIC, whether its cable is up or not, or RW_NONE. */
static uint32_t port_facing(const rw_switch_context *ctx, uint32_t nic) {
    const rw_switch_node *node = ctx->node;
    const rw_routes *healthy = &ctx->worker->model->routes;
    const uint32_t *last_hop = healthy->destinations[nic].last_hop;
    uint32_t port = RW_MIN(last_hop[0] - node->first_port, last_hop[1] - node->first_port);
    if (last_hop[0] == RW_NONE)
        port = rw_routes_last_hop(healthy, node->device, nic, 0) - node->first_port;
    return port < node->port_count ? port : RW_NONE;
}

/* The two ends of a stream within one leaf call each other, in place of signals. */
static void request_locally(const rw_switch_context *ctx, rw_gse_source *s, rw_time now);
static void grant_locally(const rw_switch_context *ctx, const rw_gse_sink *s, rw_time now);
static void deliver_locally(const rw_switch_context *ctx, const rw_packet *packet, rw_time now);

/* `signal` has its addresses, its kind and its count. */
static void send_signal(const rw_switch_context *ctx, rw_packet signal, rw_time now) {
    signal.header.entropy = (uint16_t)rw_rng_next(&ctx->node->rng);
    ctx->worker->injected++;
    rw_switch_forward(ctx, &signal, now);
}

static bool has_long_queue(const rw_switch_context *ctx, uint32_t port, rw_time now) {
    uint64_t unit = RW_MAX(ctx->switching->container_bytes, ctx->switching->packet);
    return rw_switch_backlog(ctx, port, now) > GRANT_STOP_CONTAINERS * unit;
}

/* The source leaf. */

/* Numbers a packet and forwards it. What overflows a container counts toward the next, so that
 * containers have the stated size on average. */
static void send_in_container(const rw_switch_context *ctx, rw_gse_source *s, rw_packet packet,
                              rw_time now) {
    uint32_t bytes = rw_packet_bytes(ctx->worker, &packet);
    packet.header.tag = s->container << RW_SEQUENCE_BITS | (s->sequence++ & SEQUENCE_MASK);
    s->sent += bytes;
    s->fill += bytes;
    if (s->fill >= ctx->switching->container_bytes) {
        s->container++;
        s->fill %= ctx->switching->container_bytes;
    }
    if (s->is_local)
        deliver_locally(ctx, &packet, now);
    else
        rw_switch_forward(ctx, &packet, now);
}

static void request(const rw_switch_context *ctx, rw_gse_source *s, uint64_t bytes, rw_time now) {
    s->requested = bytes;
    if (s->is_local)
        request_locally(ctx, s, now);
    else
        send_signal(
            ctx,
            (rw_packet){
                0, s->port, s->from, s->to, {.kind = RW_GSE_REQUEST, .message = s->requested}},
            now);
    set_timer(ctx, &s->timer_armed, now + reorder_timeout(ctx, s->from, s->to), RETRY_REQUEST,
              stream_key(s->from, s->to));
}

static rw_packet take_waiting(const rw_switch_context *ctx, rw_gse_source *s) {
    uint32_t index = rw_held_index(&s->waiting, 0);
    rw_pop_held(&s->waiting);
    if (s->waiting.count >= RW_PREFETCHED_HELD)
        rw_prefetch(rw_queued_at(ctx->worker, rw_held_index(&s->waiting, RW_PREFETCHED_HELD - 1)),
                    1);
    return rw_take_held(ctx, index);
}

static uint32_t next_bytes(const rw_switch_context *ctx, const rw_gse_source *s) {
    return rw_packet_bytes(ctx->worker,
                           &rw_queued_at(ctx->worker, rw_held_index(&s->waiting, 0))->packet);
}

static void send_granted(const rw_switch_context *ctx, rw_gse_source *s, rw_time now) {
    /* A packet has at least its header, so most calls need not read the packet. */
    while (s->waiting.count && s->sent + ctx->worker->header <= s->granted &&
           s->sent + next_bytes(ctx, s) <= s->granted)
        send_in_container(ctx, s, take_waiting(ctx, s), now);
    assert(s->sent <= s->granted && s->granted <= s->requested && s->requested <= s->arrived);
    uint64_t unrequested = s->arrived - s->requested;
    if (unrequested >= ctx->switching->container_bytes ||
        (unrequested && s->granted >= s->requested))
        request(ctx, s, s->arrived, now);
}

static void receive_from_host(const rw_switch_context *ctx, rw_gse_source *s,
                              const rw_packet *packet, rw_time now) {
    s->port = packet->port;
    if (!ctx->switching->grants) {
        send_in_container(ctx, s, *packet, now);
        return;
    }
    if (!rw_hold(ctx, &s->waiting, s->waiting.count, packet, now))
        return;
    s->arrived += rw_packet_bytes(ctx->worker, packet);
    send_granted(ctx, s, now);
    /* The end of a message may not fill a container, so its request goes at once. */
    if (packet->header.flags & RW_WANTS_ACK && s->requested < s->arrived)
        request(ctx, s, s->arrived, now);
}

/* Repeats a request that got no grant or, after too many, drops the packets that wait. A busy
 * destination answers only a count that it has had before, so later repeats ask for no more. */
static void retry_request(const rw_switch_context *ctx, rw_gse_source *s, rw_time now) {
    s->timer_armed = false;
    if (s->waiting.count && ++s->unanswered_requests <= MAX_REQUESTS) {
        request(ctx, s, s->unanswered_requests > 1 ? s->requested : s->arrived, now);
        return;
    }
    for (s->unanswered_requests = 0; s->waiting.count;) {
        rw_packet packet = take_waiting(ctx, s);
        s->sent += rw_packet_bytes(ctx->worker, &packet);
        rw_switch_discard(ctx, &packet, RW_DROP_NO_ROUTE, now);
    }
    rw_ring_shrink(&s->waiting);
    s->granted = s->requested = s->arrived;
}

/* The destination leaf. */

static void send_grant(const rw_switch_context *ctx, const rw_gse_sink *s, rw_time now) {
    send_signal(
        ctx, (rw_packet){0, s->port, s->to, s->from, {.kind = RW_GSE_GRANT, .message = s->granted}},
        now);
}

static rw_time sending_time(const rw_switch_context *ctx, uint32_t port, uint64_t bytes) {
    return (rw_time)(bytes * ctx->node->ports[port].tx.kind->byte_time >> RW_FRACTION_BITS);
}

static void queue_for_grant(rw_gse_granter *g, rw_gse_sink *s) {
    s->awaits_grant = true;
    s->next_awaiting = NULL;
    *(g->head ? &g->tail->next_awaiting : &g->head) = s;
    g->tail = s;
}

/* The window is a container and one and a half round trips. One round trip would leave a port idle
 * at times, and three let an oversubscribed fabric's queues outlast the reorder timeout. */
static bool has_room(const rw_switch_context *ctx, uint32_t port, const rw_gse_sink *s,
                     rw_time now) {
    rw_grant_window *window = s->account.window;
    rw_time round_trip = round_trip_of(ctx, s->from, s->to);
    uint64_t unit = RW_MAX(ctx->switching->container_bytes, ctx->switching->packet);
    uint64_t beyond = window->outstanding - RW_MIN(unit, window->outstanding);
    if (sending_time(ctx, port, beyond) <= round_trip + round_trip / 2)
        return !has_long_queue(ctx, port, now);
    rw_review_grants(window, MAX_REQUESTS * reorder_timeout(ctx, s->from, s->to), now);
    return false;
}

/* Grants one container to the next source in turn. Grants go out at the destination port's rate,
 * and stop while its queue is long or its window is full. */
static void grant(const rw_switch_context *ctx, uint32_t nic, rw_time now) {
    uint32_t port = port_facing(ctx, nic);
    rw_gse_granter *g = &ctx->node->gse->ports[port].granter;
    uint64_t bytes = ctx->switching->container_bytes;
    rw_gse_sink *s = g->head;
    assert(s && s->awaits_grant && s->granted < s->requested);
    g->timer_armed = false;
    bool grants = has_room(ctx, port, s, now);
    if (grants) {
        bytes = RW_MIN(bytes, s->requested - s->granted);
        s->granted += bytes;
        s->awaits_grant = false;
        g->head = s->next_awaiting;
        if (s->granted < s->requested)
            queue_for_grant(g, s);
        /* A grant that ends within a packet leaves that one waiting for the next. */
        uint64_t unsure = s->awaits_grant ? RW_MIN(ctx->switching->packet, s->granted) : 0;
        rw_grant_counts counts = s->account.counts;
        counts.expected = RW_MAX(counts.expected, s->granted - unsure);
        rw_set_grant_counts(&s->account, counts);
    }
    g->free_at = now + 1 + sending_time(ctx, port, bytes);
    if (grants && s->is_local)
        grant_locally(ctx, s, now);
    else if (grants)
        send_grant(ctx, s, now);
    if (g->head)
        set_timer(ctx, &g->timer_armed, g->free_at, GRANT, nic);
}

static void add_request(const rw_switch_context *ctx, rw_gse_granter *g, rw_gse_sink *s,
                        uint64_t requested, rw_time now) {
    s->requested = RW_MAX(s->requested, requested);
    if (s->awaits_grant || s->granted == s->requested)
        return;
    queue_for_grant(g, s);
    set_timer(ctx, &g->timer_armed, RW_MAX(g->free_at, now), GRANT, s->to);
}

/* Moves past the expected packet, which has come or is given up. */
static void step_past(rw_gse_sink *s, uint64_t bytes, bool has_come) {
    rw_grant_counts counts = s->account.counts;
    bytes = RW_MIN(bytes, s->granted - counts.passed);
    counts.passed += bytes;
    counts.missing += has_come ? 0 : bytes;
    rw_set_grant_counts(&s->account, counts);
    s->expected++;
    if (s->early.count)
        rw_pop_held(&s->early);
}

static void count_late_packet(const rw_switch_context *ctx, rw_gse_sink *s) {
    rw_grant_counts counts = s->account.counts;
    counts.missing -= RW_MIN(counts.missing, ctx->switching->packet);
    rw_set_grant_counts(&s->account, counts);
}

static void deliver(const rw_switch_context *ctx, const rw_gse_sink *s, const rw_packet *packet,
                    rw_time now) {
    if (s->egress == RW_NONE || ctx->routes->down)
        rw_switch_forward(ctx, packet, now);
    else
        rw_switch_send(ctx, &ctx->node->ports[s->egress], packet, now);
}

static void release_in_order(const rw_switch_context *ctx, rw_gse_sink *s, rw_time now) {
    s->waiting_since = now;
    for (uint32_t i = 0; s->early.count && rw_held_index(&s->early, 0) &&
                         i < RW_MIN(s->early.count, RW_PREFETCHED_HELD);
         i++)
        rw_prefetch(rw_queued_at(ctx->worker, rw_held_index(&s->early, i)), 1);
    while (s->early.count && rw_held_index(&s->early, 0)) {
        rw_packet packet = rw_take_held(ctx, rw_held_index(&s->early, 0));
        if (s->early.count > RW_PREFETCHED_HELD)
            rw_prefetch(rw_queued_at(ctx->worker, rw_held_index(&s->early, RW_PREFETCHED_HELD)), 1);
        step_past(s, rw_packet_bytes(ctx->worker, &packet), true);
        deliver(ctx, s, &packet, now);
    }
}

/* Forwards a packet if it is next in sequence, and otherwise holds it. A late packet, from a gap
 * that was already skipped, goes on out of order for the NIC to handle. */
static void receive_from_fabric(const rw_switch_context *ctx, rw_gse_sink *s,
                                const rw_packet *packet, rw_time now) {
    uint32_t sequence = packet->header.tag & SEQUENCE_MASK,
             ahead = (sequence - s->expected) & SEQUENCE_MASK;
    if (!ahead || ahead > SEQUENCE_MASK / 2) {
        deliver(ctx, s, packet, now);
        if (!ahead)
            step_past(s, rw_packet_bytes(ctx->worker, packet), true);
        else
            count_late_packet(ctx, s);
        release_in_order(ctx, s, now);
        return;
    }
    s->waiting_since = s->early.count ? s->waiting_since : now;
    rw_hold(ctx, &s->early, ahead, packet, now);
    set_timer(ctx, &s->timer_armed, s->waiting_since + reorder_timeout(ctx, s->from, s->to),
              SKIP_GAP, stream_key(s->from, s->to));
}

/* When the first packet behind the open gap arrived. */
static rw_time gap_seen_at(const rw_switch_context *ctx, const rw_gse_sink *s) {
    uint32_t place = 0;
    while (!rw_held_index(&s->early, place))
        place++;
    return rw_queued_at(ctx->worker, rw_held_index(&s->early, place))->since;
}

/* How long a gap may stay open. The default outlasts a whole buffer's draining through a slow
 * cable, since a fabric that loses nothing must keep the order. */
static rw_time gap_timeout(const rw_switch_context *ctx, const rw_gse_sink *s, rw_time now) {
    const rw_model *model = ctx->worker->model;
    const rw_faults *faults = &model->faults;
    rw_time draining = 0;
    for (const rw_fault *f = faults->list.items; f < faults->list.items + faults->list.count; f++) {
        bool is_in_fabric =
            f->devices[0] >= model->fabric.nics && f->devices[1] >= model->fabric.nics;
        if (f->kind != RW_SLOW || !is_in_fabric || now < f->at)
            continue;
        rw_time time = (rw_time)rw_transfer_ps((double)ctx->node->buffer.shared, (double)f->rate);
        draining = now - time < f->until ? RW_MAX(draining, time) : draining;
    }
    bool waits = draining && !rw_is_stated(&model->network, "container.timeout");
    return reorder_timeout(ctx, s->from, s->to) + (waits ? draining : 0);
}

/* Gives up on gaps that have been open for the reorder timeout. A later gap has been open all along
 * too, so its time counts from the arrival of the first packet behind it. */
static void skip_gap(const rw_switch_context *ctx, rw_gse_sink *s, rw_time now) {
    rw_time timeout = gap_timeout(ctx, s, now);
    s->timer_armed = false;
    while (s->early.count && now - s->waiting_since >= timeout) {
        while (!rw_held_index(&s->early, 0))
            step_past(s, ctx->switching->packet, false);
        release_in_order(ctx, s, now);
        s->waiting_since = s->early.count ? gap_seen_at(ctx, s) : now;
    }
    if (s->early.count)
        set_timer(ctx, &s->timer_armed, s->waiting_since + timeout, SKIP_GAP,
                  stream_key(s->from, s->to));
    rw_ring_shrink(&s->early);
}

static rw_gse_source *source_for(const rw_switch_context *ctx, rw_gse_port *at, uint32_t from,
                                 uint32_t to) {
    rw_gse_source *s = at->last_source;
    if (s && s->to == to)
        return s;
    s = entry_for(ctx, &ctx->node->gse->sources, stream_key(from, to), sizeof *s);
    if (s) {
        s->from = from;
        s->to = to;
        s->is_local = port_facing(ctx, to) != RW_NONE;
    }
    return at->last_source = s;
}

static rw_gse_sink *sink_for(const rw_switch_context *ctx, uint32_t port, const rw_packet *packet) {
    rw_gse_sink **last = &ctx->node->gse->ports[port].last_sink, *s = *last;
    if (!s || s->from != packet->from) {
        s = *last =
            entry_for(ctx, &ctx->node->gse->sinks, stream_key(packet->from, packet->to), sizeof *s);
        if (!s)
            return NULL;
        s->from = packet->from;
        s->to = packet->to;
        s->is_local = port_facing(ctx, s->from) != RW_NONE;
        s->account.window = &ctx->node->gse->ports[port].granter.window;
        const rw_destination *to = &ctx->worker->model->routes.destinations[s->to];
        s->egress = to->last_hop[0] == RW_NONE ? RW_NONE : port;
    }
    s->port = packet->port;
    return s;
}

static void receive_grant(const rw_switch_context *ctx, rw_gse_source *s, uint64_t granted,
                          rw_time now) {
    s->granted = RW_MAX(s->granted, granted);
    s->unanswered_requests = 0;
    send_granted(ctx, s, now);
}

/* `port` faces the NIC that the signal is addressed to. */
static void receive_signal(const rw_switch_context *ctx, uint32_t port, const rw_packet *packet,
                           rw_time now) {
    rw_gse_port *at = &ctx->node->gse->ports[port];
    ctx->worker->absorbed++;
    if (packet->header.kind == RW_GSE_REQUEST) {
        rw_gse_sink *s = sink_for(ctx, port, packet);
        /* A repeated request: the source may have missed its grant. */
        if (s && packet->header.message <= s->requested)
            send_grant(ctx, s, now);
        if (s)
            add_request(ctx, &at->granter, s, packet->header.message, now);
        return;
    }
    rw_gse_source *s = source_for(ctx, at, packet->to, packet->from);
    if (s)
        receive_grant(ctx, s, packet->header.message, now);
}

/* Streams within one leaf. */

static __attribute__((cold, noinline)) void request_locally(const rw_switch_context *ctx,
                                                            rw_gse_source *s, rw_time now) {
    uint32_t port = port_facing(ctx, s->to);
    rw_gse_sink *other =
        sink_for(ctx, port, &(rw_packet){.port = s->port, .from = s->from, .to = s->to});
    s->unanswered_requests = 0;
    if (other)
        add_request(ctx, &ctx->node->gse->ports[port].granter, other, s->requested, now);
}

static __attribute__((cold, noinline)) void grant_locally(const rw_switch_context *ctx,
                                                          const rw_gse_sink *s, rw_time now) {
    const rw_map_entry *entry = rw_map_find(&ctx->node->gse->sources, stream_key(s->from, s->to));
    assert(entry);
    receive_grant(ctx, entry->pointer, s->granted, now);
}

static __attribute__((cold, noinline)) void deliver_locally(const rw_switch_context *ctx,
                                                            const rw_packet *packet, rw_time now) {
    rw_gse_sink *s = sink_for(ctx, port_facing(ctx, packet->to), packet);
    if (s)
        receive_from_fabric(ctx, s, packet, now);
}

static __attribute__((noinline)) bool begin(rw_switch_node *node) {
    node->gse = RW_NEW(rw_gse, 1);
    rw_gse_port *ports = node->gse ? RW_NEW(rw_gse_port, node->port_count) : NULL;
    if (ports) {
        node->gse->ports = ports;
        node->gse->port_count = node->port_count;
    } else {
        free(node->gse);
        node->gse = NULL;
    }
    return ports;
}

/* Data between two NICs of one leaf needs grants only once its port is busy. Without them it would
 * keep the queue so long that no other leaf got any. */
static __attribute__((noinline)) bool needs_local_grant(const rw_switch_context *ctx, uint32_t out,
                                                        const rw_packet *packet, rw_time now) {
    if (!ctx->switching->grants || !ctx->node->gse)
        return false;
    if (ctx->node->gse->ports[out].granter.head && has_long_queue(ctx, out, now))
        return true;
    const rw_map_entry *held =
        rw_map_find(&ctx->node->gse->sources, stream_key(packet->from, packet->to));
    return held && ((const rw_gse_source *)held->pointer)->waiting.count;
}

bool rw_gse_receive(const rw_switch_context *ctx, const rw_packet *packet, rw_time now) {
    uint32_t in = packet->port - ctx->node->first_port, out = port_facing(ctx, packet->to);
    bool from_host = ctx->node->ports[in].tx.kind->faces_host;
    assert(rw_is_for_gse(packet));
    if (from_host ? out != RW_NONE && !needs_local_grant(ctx, out, packet, now) : out == RW_NONE)
        return false;
    if (!ctx->node->gse && !begin(ctx->node)) {
        ctx->worker->out_of_memory = true;
    } else if (from_host) {
        rw_gse_source *s = source_for(ctx, &ctx->node->gse->ports[in], packet->from, packet->to);
        if (s && rw_switch_admit(ctx, packet, now))
            receive_from_host(ctx, s, packet, now);
    } else if (packet->header.kind == RW_DATA) {
        rw_gse_sink *s = sink_for(ctx, out, packet);
        if (s && rw_switch_admit(ctx, packet, now))
            receive_from_fabric(ctx, s, packet, now);
    } else {
        receive_signal(ctx, out, packet, now);
    }
    return true;
}

void rw_gse_on_timer(const rw_switch_context *ctx) {
    rw_gse *gse = ctx->node->gse;
    rw_timed timer = rw_heap_pop(&gse->timers);
    uint64_t key = timer.value & ((1ULL << 2 * NIC_BITS) - 1), kind = timer.value >> 2 * NIC_BITS;
    if (ctx->worker->out_of_memory)
        return;
    if (kind == GRANT)
        grant(ctx, (uint32_t)key, timer.at);
    else if (kind == RETRY_REQUEST)
        retry_request(ctx, rw_map_find(&gse->sources, key)->pointer, timer.at);
    else
        skip_gap(ctx, rw_map_find(&gse->sinks, key)->pointer, timer.at);
}

void rw_gse_free(rw_gse *gse) {
    if (!gse)
        return;
    for (const rw_map_entry *entry = NULL; rw_map_next(&gse->sources, &entry);)
        free(((rw_gse_source *)entry->pointer)->waiting.items);
    for (const rw_map_entry *entry = NULL; rw_map_next(&gse->sinks, &entry);)
        free(((rw_gse_sink *)entry->pointer)->early.items);
    free(gse->timers.items);
    free(gse->sources.entries);
    free(gse->sinks.entries);
    free(gse->ports);
    rw_arena_free(&gse->arena);
    free(gse);
}
