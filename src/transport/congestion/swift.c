/* A window that holds the queueing delay near a target, after Swift (Kumar et al., SIGCOMM 2020),
 * and that also yields to ECN marks. It needs to know no link's rate. The gains are our own, for a
 * connection of many paths, each with one such window. */
#include <railweave/plugin.h>

#define MOST_WINDOW (256 * RW_KIB)
#define STEP_PACKETS 0.25 /* The additive increase in each round trip. */
#define CALM_GROWTH                                                               \
    0.25 /* The window's growth each round trip after CALM_WINDOWS with no queue. \
          */
#define DECREASE_GAIN 0.8
#define MARK_FACTOR 0.75
#define LEAST_FACTOR 0.5
#define LEAST_PACKETS 0.0625

enum { FIRST_PACKETS = 2, CALM_WINDOWS = 8 };

typedef struct {
    rw_time target;
} swift_params;

static void derive(void *params, const rw_transport *transport) {
    swift_params *p = params;
    p->target = p->target ? p->target : transport->round_trip;
}

#define AT(field) offsetof(swift_params, field)

static const rw_param rows[] = {
    {"target", RW_PARAM_TIME, AT(target), RW_NS, RW_SECOND, .derived = "one round trip",
     .help = "The queueing delay to aim for; the live library uses 2.5ms"},
};

static const rw_param_group keys = {"swift", sizeof(swift_params), rows, RW_LENGTH(rows), derive};

typedef struct {
    double window;     /* Below one packet, it is kept by pacing. */
    double calm_bytes; /* Acknowledged since the last sign of a queue. */
    rw_time last_delay, last_forward, cut_at;
    uint32_t idle_return_us; /* What the tag would be if acknowledgements met no queue. */
} swift;

static rw_time target_of(const rw_limits *limits) {
    return ((const swift_params *)limits->params)->target;
}

/* The limit also covers packets whose acknowledgements are queued on the way back. Without that,
 * the direction with the larger window would set the round trip, and the other could not fill its
 * link. */
static void set_window(swift *s, rw_limits *limits, double window) {
    double packet = rw_full_packet(limits->transport);
    uint64_t held = limits->transport->receive_buffer;
    double most = (double)(held && held < MOST_WINDOW ? held : MOST_WINDOW);
    rw_time returning = RW_MIN(s->last_delay - s->last_forward, 2 * target_of(limits));
    s->window = RW_MAX(RW_MIN(window, most), LEAST_PACKETS * packet);
    window = s->window * (1 + (double)returning / (double)(limits->base_rtt + target_of(limits)));
    limits->window = RW_MAX(RW_MIN(window, most), packet);
    double paced = window * 8e12 / (double)(limits->base_rtt + s->last_delay);
    limits->rate =
        window < packet ? RW_MIN(RW_MAX(paced, 1), limits->line_rate) : limits->line_rate;
}

static void start(void *state, rw_limits *limits) {
    swift *s = state;
    s->calm_bytes = (double)(CALM_WINDOWS * MOST_WINDOW);
    set_window(s, limits, FIRST_PACKETS * rw_full_packet(limits->transport));
}

/* Cuts the window at most once a round trip, since the last cut takes that long to show. */
static void cut(swift *s, rw_limits *limits, rw_time now, double factor) {
    s->calm_bytes = 0;
    if (now - s->cut_at < limits->base_rtt + s->last_delay)
        return;
    s->cut_at = now;
    set_window(s, limits, s->window * RW_MAX(factor, LEAST_FACTOR));
}

/* With traffic both ways, acknowledgements queue behind the peer's data, and one direction could
 * starve the other. So a driver may put their one-way time in the tag, in microseconds and with any
 * offset between the clocks. Their queue is from nothing to the whole delay, and holding the
 * estimate within that also follows the clocks' drift. */
static rw_time forward_delay(swift *s, const rw_feedback *feedback) {
    rw_time returning = (int32_t)(feedback->tag - s->idle_return_us) * RW_US;
    returning = RW_MIN(RW_MAX(returning, 0), feedback->delay);
    s->idle_return_us = feedback->tag - (uint32_t)(returning / RW_US);
    return feedback->delay - returning;
}

static void on_ack(void *state, rw_limits *limits, const rw_feedback *feedback) {
    swift *s = state;
    rw_time target = target_of(limits), delay = s->last_forward;
    /* A host that is preempted spoils one sample, so it takes two to show a queue. */
    if (feedback->delay >= 0) {
        s->last_forward = forward_delay(s, feedback);
        delay = RW_MIN(delay, s->last_forward);
        s->last_delay = feedback->delay;
        set_window(s, limits, s->window);
    }
    if (delay > target || feedback->marked) {
        double factor = 1 - DECREASE_GAIN * (1 - (double)target / (double)RW_MAX(delay, target));
        cut(s, limits, feedback->now, feedback->marked ? RW_MIN(factor, MARK_FACTOR) : factor);
        return;
    }
    double bytes = (double)feedback->bytes, packet = rw_full_packet(limits->transport);
    s->calm_bytes = delay < target / 2 ? s->calm_bytes + bytes : 0;
    if ((double)limits->in_flight + bytes < s->window / 2) /* An unused window proves nothing. */
        return;
    bool calm = s->calm_bytes > CALM_WINDOWS * limits->window;
    double gain = calm ? CALM_GROWTH * s->window : STEP_PACKETS * packet;
    set_window(s, limits, s->window + gain * bytes / limits->window);
}

/* The cut is only as large as the loss, so that random losses leave the rate alone. */
static void on_loss(void *state, rw_limits *limits, const rw_feedback *feedback) {
    swift *s = state;
    cut(s, limits, feedback->now, 1 - (double)feedback->bytes / limits->window);
}

static const char *caveat(const rw_fluid_case *contention) {
    (void)contention;
    return "Swift's slow start and its cuts";
}

const rw_congestion_ops rw_swift = {
    .module = {RW_CONGESTION, "swift",
               "A window that holds the queueing delay near a target; the live library's", &keys,
               .has_flow_model = true},
    .traits = RW_CC_ACK_CLOCKED | RW_CC_IGNORES_GAPS,
    .state_size = sizeof(swift),
    .marking = RW_MARKING_SHALLOW,
    .start = start,
    .on_ack = on_ack,
    .on_nack = on_loss,
    .on_timeout = on_loss,
    .fluid.caveat = caveat,
};
