/* Each cable of a tree is a reliable connection in both directions, with go-back-N. So a stream's
 * packets come from every child in order, and packet n of the sum is complete when the last child's
 * packet n has come. The sum goes to the parent; the root sends it back down, and every switch on
 * the way copies it to its children.
 *
 * Sums live in a memory of their own, and so an arrival returns its link credit at once. That
 * memory is bounded by the rounds that a head may have outstanding. */
#include "engine/packet/switch/aggregation.h"

#include <assert.h>
#include <stdlib.h>

#include "transport/receiver.h"
#include "workload/runtime/channels.h"
#include "workload/sharp.h"

/* A packet that is ready to send. Its message is addressed to the communicator's rank 0. */
typedef struct {
    uint64_t message;
    uint16_t payload;
    bool wants_ack;
} segment;

/* The segments that go in one direction, until all their receivers have acknowledged them. */
typedef struct {
    rw_ring segments;
    int64_t first;    /* The sequence number of the first. */
    uint32_t holders; /* Receivers that have not acknowledged it. */
} outflow;

/* The two connections on one cable of the tree. */
typedef struct {
    uint32_t port; /* Counts from the switch's first. */
    /* If the neighbour is a NIC: its rank, and the one that its messages are addressed to. */
    uint32_t rank, addressee;
    rw_nic_pair nics; /* The addresses of the switch's packets, which only records read. */
    rw_receiver receiver;
    int64_t acked, next, sent; /* `sent` is the highest that `next` has been. */
    int64_t window;            /* In packets. */
    uint32_t timeouts;         /* In a row. */
    rw_time timer_from, failed_at;
    bool timer_armed;
} branch;

typedef struct {
    const rw_call *call;
    uint32_t number, children;
    uint32_t laggards; /* Children whose packet number `summed` has not come. */
    int64_t summed;
    outflow up, down;
    bool has_parent;
    uint32_t *branch_at; /* By port. */
    branch branches[];   /* The children, and then the parent. */
} stream;

static int64_t end_of(const outflow *flow) {
    return flow->first + (int64_t)flow->segments.count;
}

static bool is_parent(const stream *s, const branch *b) {
    return b == &s->branches[s->children];
}

/* A branch may queue as much at its port as one neighbour's link credit would let it. It then gets
 * the share of a busy port that any other sender does. */
static void add_branch(const rw_switch_context *ctx, stream *s, uint32_t index, uint32_t port,
                       const rw_buffer_plan *plan) {
    const rw_fabric *fabric = ctx->routes->fabric;
    const rw_sharp_tree *tree = rw_tree_of(&ctx->worker->model->workload, s->number);
    s->branch_at[port - ctx->node->first_port] = index;
    s->branches[index] = (branch){
        port - ctx->node->first_port,
        .nics = {fabric->ports[tree->up_ports[0]].device, fabric->ports[tree->up_ports[1]].device},
        .window =
            (int64_t)(rw_link_credit(ctx->switching, fabric, port, plan) / ctx->switching->packet),
        .failed_at = RW_NEVER};
}

static void address_member(const rw_workload *workload, const stream *s, uint32_t host, branch *b) {
    const rw_group *group = s->call->schedule.group;
    const rw_sharp_tree *tree = rw_tree_of(workload, s->number);
    uint32_t rails = s->call->schedule.layout.rails, rail = rw_stream_at(workload, s->number)->rail;
    b->rank = rw_collnet_head(group, rails, host, rail);
    b->addressee = rw_collnet_head(group, rails, (host + 1) % group->hosts, rail);
    b->nics = (rw_nic_pair){
        workload->fabric->ports[tree->up_ports[(host + group->hosts - 1) % group->hosts]].device,
        workload->fabric->ports[tree->up_ports[host]].device};
}

/* NULL when memory is short. */
static stream *new_stream(const rw_switch_context *ctx, uint32_t number) {
    const rw_workload *workload = &ctx->worker->model->workload;
    const rw_fabric *fabric = workload->fabric;
    const rw_sharp_tree *tree = rw_tree_of(workload, number);
    uint32_t device = ctx->node->device, children = 0;
    for (uint32_t i = 0; i < tree->cables; i++)
        children += rw_peer_device(fabric, tree->up_ports[i]) == device;
    stream *s = rw_arena_take(&ctx->worker->arena, sizeof *s + (children + 1) * sizeof(branch));
    uint32_t *branch_at =
        rw_arena_take(&ctx->worker->arena, ctx->node->port_count * sizeof *branch_at);
    if (!s || !branch_at)
        return NULL;
    *s = (stream){&workload->calls.items[rw_stream_at(workload, number)->call],
                  number,
                  children,
                  children,
                  .up.holders = 1,
                  .down.holders = children,
                  .branch_at = branch_at};
    rw_buffer_plan plan = rw_plan_buffer(ctx->switching, fabric, device);
    for (uint32_t i = 0, child = 0; i < tree->cables; i++) {
        const rw_port *up = &fabric->ports[tree->up_ports[i]];
        if (up->device == device) {
            s->has_parent = true;
            add_branch(ctx, s, children, tree->up_ports[i], &plan);
        } else if (fabric->ports[up->peer].device == device) {
            add_branch(ctx, s, child, up->peer, &plan);
            if (i < tree->members)
                address_member(workload, s, i, &s->branches[child]);
            child++;
        }
    }
    return s;
}

/* Finds a stream's state, or makes it. NULL when memory is short. */
static stream *stream_for(const rw_switch_context *ctx, uint32_t number) {
    rw_switch_node *node = ctx->node;
    node->aggregator = node->aggregator ? node->aggregator : RW_NEW(rw_aggregator, 1);
    rw_map_entry *entry = node->aggregator ? rw_map_add(&node->aggregator->streams, number) : NULL;
    if (entry && !entry->pointer)
        entry->pointer = new_stream(ctx, number);
    ctx->worker->out_of_memory |= !entry || !entry->pointer;
    return entry ? entry->pointer : NULL;
}

static void send_packet(const rw_switch_context *ctx, const branch *b, rw_header header,
                        rw_time now) {
    rw_packet packet = {0, ctx->node->first_port + b->port, b->nics.from, b->nics.to, header};
    ctx->worker->injected++;
    rw_switch_send(ctx, &ctx->node->ports[b->port], &packet, now);
}

static void arm_timer(const rw_switch_context *ctx, const stream *s, branch *b) {
    if (b->timer_armed || b->acked == b->sent)
        return;
    b->timer_armed = true;
    ctx->worker->out_of_memory |= !rw_heap_push(
        &ctx->node->aggregator->timers, b->timer_from + ctx->worker->model->tree_transport.timeout,
        (uint64_t)s->number << 32 | (uint64_t)(b - s->branches));
}

/* Sends what the branch's window allows. */
static void send_segments(const rw_switch_context *ctx, const stream *s, branch *b, rw_time now) {
    const outflow *flow = is_parent(s, b) ? &s->up : &s->down;
    int64_t end = RW_MIN(end_of(flow), b->acked + b->window);
    if (b->failed_at != RW_NEVER)
        return;
    if (b->acked == b->sent)
        b->timer_from = now;
    for (; b->next < end; b->next++) {
        const segment *ready =
            RW_RING_AT(&flow->segments, segment, (size_t)(b->next - flow->first));
        bool is_resent = b->next < b->sent;
        bool asks = ready->wants_ack || is_resent || b->next + 1 == b->acked + b->window;
        ctx->worker->counters[RW_RETRANSMITTED] += is_resent;
        send_packet(ctx, b,
                    (rw_header){.message = rw_readdress(s->call, ready->message, 0, b->rank),
                                .connection = RW_TREE_CONNECTION | s->number,
                                .psn = (uint32_t)b->next,
                                .payload = ready->payload,
                                .tenant = (uint16_t)(s->call->job % ctx->switching->tenants),
                                .kind = RW_DATA,
                                .flags = asks ? RW_WANTS_ACK : 0},
                    now);
    }
    b->sent = RW_MAX(b->sent, b->next);
    arm_timer(ctx, s, b);
}

static void pass_on(const rw_switch_context *ctx, stream *s, bool upward, segment ready,
                    rw_time now) {
    segment *slot = RW_RING_PUSH(upward ? &s->up.segments : &s->down.segments, segment);
    ctx->worker->out_of_memory |= !slot;
    if (!slot)
        return;
    *slot = ready;
    for (uint32_t i = upward ? s->children : 0; i < s->children + upward; i++)
        send_segments(ctx, s, &s->branches[i], now);
}

/* Counts a child's new packet toward its sum. True if that is now complete. */
static bool add_to_sum(stream *s, const branch *child) {
    if (child->receiver.expected != s->summed + 1 || --s->laggards)
        return false;
    s->summed++;
    for (uint32_t i = 0; i < s->children; i++)
        s->laggards += s->branches[i].receiver.expected == s->summed;
    assert(s->laggards > 0);
    return true;
}

static void receive_data(const rw_switch_context *ctx, stream *s, branch *b,
                         const rw_header *header, rw_time now) {
    rw_header reply;
    unsigned outcome =
        rw_receiver_receive(&b->receiver, &ctx->worker->model->tree_transport, header, now, &reply);
    if (outcome & RW_REPLY) {
        reply.tag = 0;
        ctx->worker->counters[RW_ACKS] += reply.kind == RW_ACK;
        send_packet(ctx, b, reply, now);
    }
    if (!(outcome & RW_PLACE) || (!is_parent(s, b) && !add_to_sum(s, b)))
        return;
    pass_on(ctx, s, s->has_parent && !is_parent(s, b),
            (segment){rw_readdress(s->call, header->message, b->addressee, 0), header->payload,
                      header->flags & RW_WANTS_ACK},
            now);
}

/* Drops the segments that every receiver has acknowledged, after one of them has moved on from the
 * first. */
static void drop_acknowledged(outflow *flow, const branch *receivers, uint32_t count) {
    if (--flow->holders)
        return;
    int64_t least = INT64_MAX;
    for (uint32_t i = 0; i < count; i++)
        least = RW_MIN(least, receivers[i].acked);
    for (uint32_t i = 0; i < count; i++)
        flow->holders += receivers[i].acked == least;
    for (; flow->first < least; flow->first++)
        rw_ring_pop(&flow->segments);
}

static void receive_answer(const rw_switch_context *ctx, stream *s, branch *b,
                           const rw_header *header, rw_time now) {
    outflow *flow = is_parent(s, b) ? &s->up : &s->down;
    int64_t acked = rw_expand_psn(header->cumulative, b->acked);
    assert(acked <= b->sent);
    if (acked > b->acked) {
        bool held_first = b->acked == flow->first;
        b->acked = acked;
        b->next = RW_MAX(b->next, acked);
        b->timeouts = 0;
        b->timer_from = now;
        if (held_first)
            drop_acknowledged(flow, is_parent(s, b) ? b : s->branches,
                              is_parent(s, b) ? 1 : s->children);
    }
    if (header->kind == RW_NACK && acked == b->acked) {
        b->next = acked;
        b->timer_from = now;
    }
    send_segments(ctx, s, b, now);
}

void rw_aggregator_receive(const rw_switch_context *ctx, const rw_packet *packet, rw_time now) {
    const rw_header *header = &packet->header;
    rw_switch_absorb(ctx, packet, now);
    stream *s = stream_for(ctx, header->connection & ~RW_TREE_CONNECTION);
    if (!s)
        return;
    branch *b = &s->branches[s->branch_at[packet->port - ctx->node->first_port]];
    assert(ctx->node->first_port + b->port == packet->port);
    if (rw_is_for_sender(header))
        receive_answer(ctx, s, b, header, now);
    else
        receive_data(ctx, s, b, header, now);
}

/* Timers are never cancelled. One that fires before its branch's deadline is set again. */
void rw_aggregator_on_timer(const rw_switch_context *ctx) {
    const rw_transport *transport = &ctx->worker->model->tree_transport;
    rw_timed timer = rw_heap_pop(&ctx->node->aggregator->timers);
    stream *s = rw_map_find(&ctx->node->aggregator->streams, timer.value >> 32)->pointer;
    branch *b = &s->branches[(uint32_t)timer.value];
    b->timer_armed = false;
    if (b->acked == b->sent || timer.at < b->timer_from + transport->timeout) {
        arm_timer(ctx, s, b);
    } else if (++b->timeouts > transport->retries) {
        b->failed_at = timer.at;
        ctx->worker->last_activity = RW_MAX(ctx->worker->last_activity, timer.at);
    } else {
        b->next = b->acked;
        b->timer_from = timer.at;
        send_segments(ctx, s, b, timer.at);
    }
}

void rw_aggregator_note_failures(const rw_switch_node *node, const rw_fabric *fabric,
                                 rw_failure *failures) {
    for (const rw_map_entry *entry = NULL;
         node->aggregator && rw_map_next(&node->aggregator->streams, &entry);) {
        const stream *s = entry->pointer;
        for (uint32_t i = 0; s && i < s->children + s->has_parent; i++)
            if (s->branches[i].failed_at != RW_NEVER)
                rw_note_failure(&failures[s->call->job], s->branches[i].failed_at, node->device,
                                rw_peer_device(fabric, node->first_port + s->branches[i].port),
                                false);
    }
}

void rw_aggregator_free(rw_aggregator *aggregator) {
    if (!aggregator)
        return;
    for (const rw_map_entry *entry = NULL; rw_map_next(&aggregator->streams, &entry);) {
        stream *s = entry->pointer;
        if (!s)
            continue;
        free(s->up.segments.items);
        free(s->down.segments.items);
    }
    free(aggregator->streams.entries);
    free(aggregator->timers.items);
    free(aggregator);
}
