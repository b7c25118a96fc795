/* A congestion control: from acknowledgements and losses, it sets one queue pair's window and rate.
 */
#ifndef RAILWEAVE_PLUGIN_CONGESTION_H
#define RAILWEAVE_PLUGIN_CONGESTION_H

#include <railweave/plugin/random.h>
#include <railweave/plugin/telemetry.h>
#include <railweave/plugin/transport.h>

/* What a control reads of its queue pair, and the two limits that it sets. Bytes are wire bytes,
 * which include headers, and rates are bits a second. A limit outside its range ends the run with
 * an error. */
typedef struct {
    const rw_transport *transport;
    double line_rate;   /* Of the NIC ports that the queue pair uses, together. */
    rw_time base_rtt;   /* The least round trip seen so far. */
    uint64_t in_flight; /* Sent, and not yet known to be delivered or lost. */
    double window;      /* The limit on `in_flight`: at least a full packet. Starts unlimited. */
    double rate;        /* The pacing rate: at least 1. Starts at the line rate. */
    const void *params; /* The values of the control's own keys. */
} rw_limits;

/* One acknowledgement, loss or telemetry reply. */
typedef struct {
    rw_time now;
    rw_time delay;  /* The round trip less `base_rtt`; negative when there is no sample. */
    uint64_t bytes; /* Newly acknowledged, or for a NACK or timeout newly lost. */
    bool marked;    /* The packet answered met an ECN mark. Each marked one is answered at once. */
    bool last_hop;  /* It was trimmed at the port that faces the receiver. */
    uint32_t tag;   /* With RW_CSIG or RW_TELEMETRY_PROBES; see telemetry.h. */
    const rw_hops *hops; /* With RW_HOP_RECORDS. May be NULL. */
    rw_rng *rng;         /* The queue pair's random stream, for a control that needs one. */
} rw_feedback;

/* The ECN thresholds that switches take unless the scenario states some. */
typedef enum {
    RW_MARKING_NONE,
    RW_MARKING_SHALLOW, /* Within a bandwidth-delay product, for controls with a window. */
    RW_MARKING_DEEP,    /* Hundreds of kilobytes, as RoCE NICs expect. */
    RW_MARKING_STEP,    /* Every packet above half a bandwidth-delay product, as DCTCP expects. */
} rw_marking;

enum {
    RW_CC_ACK_CLOCKED = 1 << 0,       /* It stops sending when acknowledgements stop. */
    RW_CC_USES_MAX_WINDOW = 1 << 1,   /* It calls rw_max_window, so that key has an effect. */
    RW_CC_USES_TARGET_DELAY = 1 << 2, /* It reads the transport's `target_delay`. */
    RW_CC_RECEIVER_CREDIT = 1 << 3,   /* The sender also waits for credit, by the keys rccc.*. */
    RW_CC_IGNORES_GAPS = 1 << 4, /* on_nack is not called for losses that gap detection infers. */
    /* A cut lasts for thousands of round trips, which is longer than a sample of the hybrid engine.
     * That engine then sends trains of packets, which the transport's `mtu` describes, with a call
     * of on_ack for each mark. It may also scale the control's keys that are times or sizes, or run
     * its clock and its acknowledged bytes fast while no marks come. */
    RW_CC_RECOVERS_SLOWLY = 1 << 5,
};

/* Describes the most contended link of a run on the flow engine. */
typedef struct {
    double connections; /* How many shared it at once. */
    bool lossless;
} rw_fluid_case;

/* Each queue pair has `state_size` bytes of state, zeroed and aligned to 8. It is freed without a
 * call, so it cannot own memory. Any hook may be NULL. */
typedef struct rw_congestion_ops {
    rw_module module;
    size_t state_size;
    uint32_t traits; /* RW_CC_* */
    rw_marking marking;
    rw_signal signal;      /* What switches write in packets beyond ECN marks. */
    uint32_t signal_bytes; /* The bytes that the signal adds to each packet. */
    /* The queue pair is opened. */
    void (*start)(void *state, rw_limits *limits);
    /* A data packet is about to leave. A control has no timers, so it catches up with the clock
     * here. */
    void (*before_send)(void *state, rw_limits *limits, rw_time now);
    /* One acknowledgement covers about network.ack_interval bytes, and may cover none. */
    void (*on_ack)(void *state, rw_limits *limits, const rw_feedback *feedback);
    /* A telemetry probe has come back, with its `tag`. Required with RW_TELEMETRY_PROBES. */
    void (*on_report)(void *state, rw_limits *limits, const rw_feedback *feedback);
    /* The recovery found a loss before its timeout: by a NACK, or by a gap. */
    void (*on_nack)(void *state, rw_limits *limits, const rw_feedback *feedback);
    /* A packet timed out. With selective recovery this is called for each such packet. */
    void (*on_timeout)(void *state, rw_limits *limits, const rw_feedback *feedback);
    /* For the flow engine, with `has_flow_model`. */
    struct {
        /* The share of a switch port's rate that the control fills. NULL means all of it. */
        double (*utilization)(const void *params);
        /* What fair sharing leaves out in this case, to follow "without" in a warning; or NULL. */
        const char *(*caveat)(const rw_fluid_case *contention);
    } fluid;
} rw_congestion_ops;

/* The largest useful window at this round trip, by network.max_window. */
static inline double rw_max_window(const rw_limits *limits, rw_time round_trip) {
    double window = limits->transport->max_window * rw_bytes_in(round_trip, limits->line_rate);
    double packet = rw_full_packet(limits->transport);
    return window > packet ? window : packet;
}

/* Sets a window that is also paced over `round_trip`, so that it can be below one packet, down to a
 * thousandth of the line rate. Returns that window, for the control to keep in its state, since
 * `limits->window` is set a packet larger. */
static inline double rw_pace_window(rw_limits *limits, double window, rw_time round_trip) {
    double full = rw_bytes_in(round_trip, limits->line_rate);
    window = RW_MAX(window, full / 1000);
    limits->window = window + rw_full_packet(limits->transport);
    limits->rate = limits->line_rate * RW_MIN(window / full, 1);
    return window;
}

#endif
