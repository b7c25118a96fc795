#include "engine/hybrid/trains.h"

#include <assert.h>
#include <math.h>

#include "engine/hybrid/haste.h"
#include "switching/buffer.h"
#include "switching/marking.h"
#include "transport/sender.h"

enum {
    MOST_PAYLOAD = 60 * RW_KIB, /* A header states it in 16 bits. */
    LEAST_MTU = 1024,           /* With less, an incast in trains is a third or more too slow. */
    MOST_PACKETS = 32,          /* A packet's tag has a bit for the mark of each. */
    /* The fewest trains that a queue holds before it marks, and that a shared buffer holds. */
    TRAINS_TO_MARK = 8,
    TRAINS_IN_BUFFER = 128,
    /* The fewest in a piece of an all-to-all. With fewer, a NIC would serve its peers one after
     * another, and not all at once. */
    TRAINS_IN_PIECE = 6,
};

/* Trains are short for CUT_ROUND_TRIPS after a mark. To bound the cost, one in SHORT_TRAIN_COST of
 * a connection's may be, with a few in advance and a limit on those that it saves up. */
enum {
    CUT_ROUND_TRIPS = 20,
    SHORT_TRAIN_COST = 4,
    FIRST_SHORT_TRAINS = 32,
    MOST_SHORT_TRAINS = 1024
};

/* The real control, behind hooks that turn a train's answer into those of its packets. */
typedef struct {
    rw_congestion_ops hooks; /* First, so that a hook finds the rest through its limits. */
    const rw_congestion_ops *control;
    uint32_t length;
} train_control;

/* It follows the real control's state. */
typedef struct {
    rw_time acked_at;
    rw_time gaps[2];  /* Between packets, as the two latest acknowledgements show. */
    rw_feedback next; /* For the next packet of the last marked train. */
    rw_time spacing;
    double rate;       /* The control's own, while the limits hold a lower one; otherwise 0. */
    rw_time marked_at; /* Its latest marked answer, or 0. */
    int32_t savings;   /* Trains sent, less SHORT_TRAIN_COST for each short one. */
    uint32_t marks;    /* A bit for each packet from that one on. */
} train_state;

static const train_control *control_of(const rw_limits *limits) {
    return (const train_control *)limits->transport->congestion;
}

static size_t state_offset(const rw_congestion_ops *control) {
    return rw_divide_up(control->state_size, 8) * 8;
}

static train_state *trains_of(void *state, const rw_limits *limits) {
    return (train_state *)((char *)state + state_offset(control_of(limits)->control));
}

/* Each hook begins with this. It passes on the marks that are due by `until`, but dates none after
 * `now`. */
static void pass_marks(void *state, rw_limits *limits, rw_time now, rw_time until) {
    train_state *t = trains_of(state, limits);
    limits->rate = t->rate > 0 ? t->rate : limits->rate;
    t->rate = 0;
    for (; t->marks && t->next.now <= until; t->marks >>= 1, t->next.now += t->spacing) {
        t->next.now = RW_MIN(t->next.now, now);
        if (t->marks & 1)
            control_of(limits)->control->on_ack(state, limits, &t->next);
    }
}

/* A slow train's later packets meet the queue too early, and so draw marks that the real ones would
 * miss. While marks are coming, a train therefore holds only what half a round trip sends. */
static void shorten_if_cut(train_state *t, rw_limits *limits, rw_time now) {
    _Static_assert(offsetof(rw_sender, limits) == 0, "limits must lead to their sender");
    uint32_t length = control_of(limits)->length, mtu = limits->transport->mtu / length;
    rw_time round_trip = limits->transport->round_trip;
    t->savings = RW_MIN(t->savings + 1, MOST_SHORT_TRAINS * SHORT_TRAIN_COST);
    if (!t->marked_at || now - t->marked_at >= CUT_ROUND_TRIPS * round_trip ||
        t->savings <= -FIRST_SHORT_TRAINS * SHORT_TRAIN_COST)
        return;
    double packets = ceil(rw_bytes_in(round_trip / 2, limits->rate) / mtu);
    if (packets >= 1 && packets < length) {
        t->savings -= SHORT_TRAIN_COST;
        rw_sender_shorten((rw_sender *)limits, (uint64_t)packets * mtu);
    }
}

/* The sender paces a train as if it had one header, so the rate leaves out the others. */
static void before_send(void *state, rw_limits *limits, rw_time now) {
    const train_control *c = control_of(limits);
    pass_marks(state, limits, now, now);
    if (c->control->before_send)
        c->control->before_send(state, limits, now);
    shorten_if_cut(trains_of(state, limits), limits, now);
    if (limits->rate < 1 || limits->rate >= limits->line_rate)
        return;
    double paced = rw_full_packet(limits->transport);
    trains_of(state, limits)->rate = limits->rate;
    limits->rate =
        fmax(limits->rate * paced / (paced + (c->length - 1) * limits->transport->header), 1);
}

/* A connection's packets really arrive evenly between two trains, and their marks come back as far
 * apart. The shorter of two estimates leaves out an idle time. */
static void on_ack(void *state, rw_limits *limits, const rw_feedback *feedback) {
    const train_control *c = control_of(limits);
    train_state *t = trains_of(state, limits);
    pass_marks(state, limits, feedback->now, feedback->marked ? RW_NEVER : feedback->now);
    rw_feedback first = *feedback;
    first.marked = feedback->tag & 1;
    first.tag = 0;
    c->control->on_ack(state, limits, &first);
    if (feedback->bytes) {
        double packets = (double)feedback->bytes * c->length / limits->transport->mtu;
        t->gaps[1] = t->gaps[0];
        t->gaps[0] = (rw_time)((double)(feedback->now - t->acked_at) / fmax(packets, 1));
        t->acked_at = feedback->now;
    }
    if (!feedback->marked)
        return;
    t->marked_at = feedback->now;
    t->spacing = RW_MIN(t->gaps[0], t->gaps[1]);
    t->marks = feedback->tag >> 1;
    t->next = (rw_feedback){feedback->now + t->spacing, feedback->delay, .marked = true,
                            .rng = feedback->rng};
}

static void on_nack(void *state, rw_limits *limits, const rw_feedback *feedback) {
    pass_marks(state, limits, feedback->now, feedback->now);
    control_of(limits)->control->on_nack(state, limits, feedback);
}

static void on_timeout(void *state, rw_limits *limits, const rw_feedback *feedback) {
    pass_marks(state, limits, feedback->now, feedback->now);
    control_of(limits)->control->on_timeout(state, limits, feedback);
}

static bool loses_at_random(const rw_model *model) {
    for (size_t i = 0; i < model->faults.list.count; i++)
        if (model->faults.list.items[i].kind == RW_LOSS)
            return true;
    for (size_t i = 0; i < model->fabric.cables.count; i++)
        if (model->fabric.cables.items[i].link.loss > 0)
            return true;
    return false;
}

/* A train keeps to one path, is lost only with its cable, and has its tag for its marks. */
static bool allows_trains(const rw_model *model) {
    const rw_network_settings *network = &model->network;
    const rw_switching *switching = &network->switching;
    const rw_forwarding_ops *forwarding = switching->forwarding;
    bool keeps_paths =
        !forwarding->select || (forwarding->module.has_flow_model && !forwarding->fluid.spreads);
    return rw_recovers_slowly(network) && network->transport.mtu >= LEAST_MTU &&
           network->transport.congestion->on_ack &&
           !(network->transport.congestion->traits & RW_CC_RECEIVER_CREDIT) && !switching->signal &&
           switching->overflow == RW_PFC && !switching->containers && keeps_paths &&
           !network->transport.balance->choose && !model->workload.sharp && !loses_at_random(model);
}

/* What an all-to-all puts on one queue pair in a run, as a mean over the bytes. */
static uint64_t mean_exchanged_piece(const rw_model *model) {
    double sum = 0, weights = 0;
    for (size_t i = 0; i < model->workload.calls.count; i++) {
        const rw_call *call = &model->workload.calls.items[i];
        const rw_schedule *s = &call->schedule;
        if (!rw_is_exchange(s->collective) || s->group->hosts == 1)
            continue;
        double weight = (double)s->size * s->group->ranks * (double)call->runs;
        sum += weight * (double)s->size / s->group->ranks / model->network.transport.paths;
        weights += weight;
    }
    return weights > 0 ? (uint64_t)(sum / weights) : UINT64_MAX;
}

uint32_t rw_longest_train(const rw_model *model) {
    if (!allows_trains(model))
        return 1;
    const rw_fabric *fabric = &model->fabric;
    const rw_switching *switching = &model->network.switching;
    uint64_t bytes = mean_exchanged_piece(model) / TRAINS_IN_PIECE;
    for (uint32_t device = fabric->nics; device < rw_device_count(fabric); device++) {
        bytes = RW_MIN(bytes, rw_plan_buffer(switching, fabric, device).shared / TRAINS_IN_BUFFER);
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
            rw_port_scale port = rw_scale_of_port(switching, fabric, p);
            bytes = RW_MIN(bytes, rw_marker_for(switching, port, false).low / TRAINS_TO_MARK);
        }
    }
    uint64_t most = RW_MIN(MOST_PAYLOAD / model->network.transport.mtu, MOST_PACKETS);
    return (uint32_t)RW_MAX(RW_MIN(bytes / switching->packet, most), 1);
}

static void lengthen(rw_transport *transport, const train_control *control) {
    transport->congestion = &control->hooks;
    transport->mtu *= control->length;
    transport->ack_interval *= control->length;
}

bool rw_use_trains(rw_network_settings *network, uint32_t length, rw_arena *arena) {
    assert(length >= 1 && length <= MOST_PACKETS && !network->switching.train);
    if (length == 1)
        return true;
    const rw_congestion_ops *real = network->transport.congestion;
    train_control *control = rw_arena_take(arena, sizeof *control);
    rw_transport *far = rw_arena_take(arena, (network->far_count + 1) * sizeof *far);
    if (!control || !far)
        return false;
    *control = (train_control){*real, real, length};
    control->hooks.state_size = state_offset(real) + sizeof(train_state);
    control->hooks.before_send = before_send;
    control->hooks.on_ack = on_ack;
    control->hooks.on_nack = real->on_nack ? on_nack : NULL;
    control->hooks.on_timeout = real->on_timeout ? on_timeout : NULL;
    for (uint32_t i = 0; i < network->far_count; i++) {
        far[i] = network->far_transports[i];
        lengthen(&far[i], control);
    }
    network->far_transports = far;
    lengthen(&network->transport, control);
    network->switching.packet = rw_full_packet(&network->transport);
    network->switching.train = length;
    return true;
}

void rw_count_dropped_packets(rw_result *result) {
    uint32_t length = result->model->network.switching.train;
    for (uint32_t port = 0; length && port < rw_port_count(&result->model->fabric); port++)
        for (int reason = 0; result->links[port].dropped && reason < RW_DROP_REASONS; reason++) {
            uint64_t more = result->troubles[port].drops[reason] * (length - 1);
            result->troubles[port].drops[reason] += more;
            result->links[port].dropped += more;
            result->drops[reason] += more;
        }
}
