/* HPCC (Li et al., SIGCOMM 2019): the window follows the bytes in flight at the busiest hop, as the
 * switches' own counters show them. */
#include <railweave/plugin.h>

/* The additive step is sized so that this many flows together fill the spare share of the link. */
enum { DESIGN_FLOWS = 100 };

typedef struct {
    double target;
    uint32_t max_stage;
} hpcc_params;

#define AT(field) offsetof(hpcc_params, field)

static const rw_param rows[] = {
    {"target", RW_PARAM_REAL, AT(target), 0.1, 1, "0.95",
     .help = "The share of a link's rate to aim for; eta in the paper", .affects_flows = true},
    {"max_stage", RW_PARAM_COUNT, AT(max_stage), 0, 1000, "0",
     .help = "Additive increases of the window before a multiplicative one"},
};

static const rw_param_group keys = {"hpcc", sizeof(hpcc_params), rows, RW_LENGTH(rows), NULL};

typedef struct {
    double utilization;
    double reference; /* The window as of the last round trip, so that one queue counts once. */
    rw_time reference_at;
    uint32_t stage;
    rw_hops previous;
} hpcc;

static double full_window(const rw_limits *limits) {
    return rw_bytes_in(limits->transport->round_trip, limits->line_rate);
}

static void start(void *state, rw_limits *limits) {
    hpcc *h = state;
    h->utilization = 1;
    h->reference = full_window(limits);
    rw_pace_window(limits, h->reference, limits->transport->round_trip);
}

/* A hop counts only if the packet before passed the same port, as some do even under spraying. */
static bool measure(hpcc *h, const rw_hops *now, rw_time round_trip) {
    double worst = -1, span = 0, period = (double)round_trip;
    for (uint32_t i = 0; i < RW_MIN(now->count, h->previous.count); i++) {
        const rw_hop *hop = &now->hops[i], *before = &h->previous.hops[i];
        if (hop->port != before->port || hop->at <= before->at)
            continue;
        double queued = (double)RW_MIN(hop->queued_bytes, before->queued_bytes);
        double sent = hop->sent_bytes - before->sent_bytes,
               elapsed = (double)(hop->at - before->at);
        /* The queue over a round trip's bytes, plus the rate over the link's, with one division. */
        double load = (queued * elapsed + sent * period) * 8e12 / (hop->rate * period * elapsed);
        span = load > worst ? elapsed : span;
        worst = load > worst ? load : worst;
    }
    h->previous = *now;
    h->utilization += RW_MIN(span, period) / period * (worst - h->utilization);
    return worst >= 0;
}

static void on_ack(void *state, rw_limits *limits, const rw_feedback *feedback) {
    hpcc *h = state;
    const hpcc_params *settings = limits->params;
    rw_time round_trip = limits->transport->round_trip;
    if (!feedback->hops || !measure(h, feedback->hops, round_trip))
        return;
    bool scales = h->utilization >= settings->target || h->stage >= settings->max_stage;
    double window =
        scales ? h->reference * settings->target / RW_MAX(h->utilization, 0.01) : h->reference;
    window += full_window(limits) * (1 - settings->target) / DESIGN_FLOWS;
    window = rw_pace_window(limits, RW_MIN(window, full_window(limits)), round_trip);
    /* This acknowledges a packet sent since the reference was set. */
    if (feedback->delay >= 0 &&
        feedback->now - feedback->delay - limits->base_rtt >= h->reference_at) {
        h->reference = window;
        h->reference_at = feedback->now;
        h->stage = scales ? 0 : h->stage + 1;
    }
}

/* The paper's fabric is lossless. Halving on a timeout is ours. */
static void on_timeout(void *state, rw_limits *limits, const rw_feedback *feedback) {
    hpcc *h = state;
    if (feedback->now - h->reference_at < limits->transport->timeout / 2)
        return;
    h->reference = rw_pace_window(limits, h->reference / 2, limits->transport->round_trip);
    h->reference_at = feedback->now;
}

static double utilization(const void *params) {
    return ((const hpcc_params *)params)->target;
}

static const char *caveat(const rw_fluid_case *contention) {
    return contention->connections > 1 ? "HPCC's queues and losses as flows come and go" : NULL;
}

const rw_congestion_ops rw_hpcc = {
    .module = {RW_CONGESTION, "hpcc",
               "A window that follows the load of the busiest hop, from the switches' counters",
               &keys, .has_flow_model = true},
    .traits = RW_CC_ACK_CLOCKED,
    .state_size = sizeof(hpcc),
    .signal = RW_HOP_RECORDS,
    .signal_bytes = 2 + 8 * RW_MAX_HOPS,
    .start = start,
    .on_ack = on_ack,
    .on_timeout = on_timeout,
    .fluid = {utilization, caveat},
};
