#include "engine/hybrid/trains.h"

#include <assert.h>
#include <math.h>

#include "engine/hybrid/train_limits.h"
#include "transport/sender.h"

/* Trains are short for CUT_ROUND_TRIPS after a mark. To bound the cost, one in SHORT_TRAIN_COST of
 * a connection's may be, with a few in advance and a limit on those that it saves up. */
enum {
    CUT_ROUND_TRIPS = 20,
    SHORT_TRAIN_COST = 4,
    FIRST_SHORT_TRAINS = 32,
    MOST_SHORT_TRAINS = 1024
};

/* With a speedup, the control hears of acknowledged bytes in parts of about this size, since a
 * counter may drop what is left over when it fires. */
enum { HEARD_BYTES = 256 * RW_KIB, MOST_HEARINGS = 16 };

/* The real control, behind hooks that turn a train's answer into those of its packets. */
typedef struct {
    rw_congestion_ops hooks; /* First, so that a hook finds the rest through its limits. */
    const rw_congestion_ops *control;
    uint32_t length;
    double speedup;
} train_control;

/* It follows the real control's state. */
typedef struct {
    rw_time acked_at;
    rw_time gaps[2];  /* Between packets, as the two latest acknowledgements show. */
    rw_feedback next; /* For the next packet of the last marked train. */
    rw_time spacing;
    double rate;       /* The control's own, while the limits hold a lower one; otherwise 0. */
    rw_time marked_at; /* Its latest marked answer, or 0. */
    rw_time lead, lead_at_mark; /* Of the control's clock, now and at that answer. */
    int32_t savings;            /* Trains sent, less SHORT_TRAIN_COST for each short one. */
    uint32_t marks;             /* A bit for each packet from that one on. */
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
        rw_feedback mark = t->next;
        mark.now += t->lead;
        if (t->marks & 1)
            control_of(limits)->control->on_ack(state, limits, &mark);
    }
}

static bool is_recovering(const train_state *t, const rw_limits *limits, rw_time now) {
    return t->marked_at &&
           now - t->marked_at >= RW_SETTLING_ROUND_TRIPS * limits->transport->round_trip;
}

/* Returns the time on the control's clock. Once it has settled after a mark, all the time since
 * that counts at the speedup. */
static rw_time advance_clock(train_state *t, const rw_limits *limits, rw_time now) {
    double gain = control_of(limits)->speedup - 1;
    if (gain > 0 && is_recovering(t, limits, now))
        t->lead = t->lead_at_mark + (rw_time)fmin(gain * (double)(now - t->marked_at), RW_DAY);
    return now + t->lead;
}

/* Passes on the answer for a train's first packet. Bytes count at the speedup as time does. */
static void pass_answer(void *state, rw_limits *limits, rw_feedback answer) {
    const train_control *c = control_of(limits);
    train_state *t = trains_of(state, limits);
    uint64_t hearings = 1;
    if (c->speedup > 1 && !answer.marked && is_recovering(t, limits, answer.now)) {
        uint64_t bytes = (uint64_t)(c->speedup * (double)answer.bytes);
        hearings = RW_MIN(bytes / HEARD_BYTES + 1, MOST_HEARINGS);
        answer.bytes = bytes / hearings;
    }
    answer.now = advance_clock(t, limits, answer.now);
    while (hearings--)
        c->control->on_ack(state, limits, &answer);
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
        c->control->before_send(state, limits,
                                advance_clock(trains_of(state, limits), limits, now));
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
    pass_answer(state, limits, first);
    if (feedback->bytes) {
        double packets = (double)feedback->bytes * c->length / limits->transport->mtu;
        t->gaps[1] = t->gaps[0];
        t->gaps[0] = (rw_time)((double)(feedback->now - t->acked_at) / fmax(packets, 1));
        t->acked_at = feedback->now;
    }
    if (!feedback->marked)
        return;
    t->marked_at = feedback->now;
    t->lead_at_mark = t->lead;
    t->spacing = RW_MIN(t->gaps[0], t->gaps[1]);
    t->marks = feedback->tag >> 1;
    t->next = (rw_feedback){feedback->now + t->spacing, feedback->delay, .marked = true,
                            .rng = feedback->rng};
}

static rw_feedback on_own_clock(void *state, rw_limits *limits, rw_feedback feedback) {
    pass_marks(state, limits, feedback.now, feedback.now);
    feedback.now = advance_clock(trains_of(state, limits), limits, feedback.now);
    return feedback;
}

static void on_nack(void *state, rw_limits *limits, const rw_feedback *feedback) {
    rw_feedback own = on_own_clock(state, limits, *feedback);
    control_of(limits)->control->on_nack(state, limits, &own);
}

static void on_timeout(void *state, rw_limits *limits, const rw_feedback *feedback) {
    rw_feedback own = on_own_clock(state, limits, *feedback);
    control_of(limits)->control->on_timeout(state, limits, &own);
}

static void lengthen(rw_transport *transport, const train_control *control) {
    transport->congestion = &control->hooks;
    transport->mtu *= control->length;
    transport->ack_interval *= control->length;
}

bool rw_use_trains(rw_network_settings *network, uint32_t length, double speedup, rw_arena *arena) {
    assert(length >= 1 && length <= RW_MOST_TRAIN_PACKETS && speedup >= 1 &&
           !network->switching.train);
    if (length == 1 && speedup == 1)
        return true;
    const rw_congestion_ops *real = network->transport.congestion;
    train_control *control = rw_arena_take(arena, sizeof *control);
    rw_transport *far = rw_arena_take(arena, (network->far_count + 1) * sizeof *far);
    if (!control || !far)
        return false;
    *control = (train_control){*real, real, length, speedup};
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
