/* Runs a sample on one engine, and records how far each of its members had come, and when. */
#ifndef RW_ENGINE_HYBRID_SAMPLE_RUN_H
#define RW_ENGINE_HYBRID_SAMPLE_RUN_H

#include "engine/flow/hooks.h"
#include "engine/hybrid/sample.h"

enum { RW_READINGS = 48 };

typedef struct {
    rw_time at;
    double done; /* From 0 to 1. */
    double mean; /* On the packet engine: the same, on average over its ranks. */
} rw_reading;

typedef struct {
    rw_time start, end; /* RW_NEVER until then. */
    rw_time waited;     /* For timeouts. On the packet engine, only those that would not recur. */
    double fixed;       /* On the packet engine; see fixed_delays.h. */
    rw_company company; /* On the packet engine. */
    /* On the flow engine, as in rw_flow_outcome. */
    rw_time sending;
    double contended;
    RW_VECTOR(rw_reading) readings;
} rw_curve;

/* `keeps_on` is asked now and then, and ends the sample early by returning false. */
typedef struct {
    uint32_t threads;
    bool (*keeps_on)(void *context);
    void *context;
} rw_sampling;

typedef struct {
    const rw_log *log;
    const rw_window *window;
    rw_sample sample;
    const rw_runner *runner; /* Of the present run on the flow engine. */
    uint32_t *ranks_left;    /* For rw_release_holds. */
    rw_curve *packets;       /* By member: that of its slowest part. */
    rw_curve *flows;         /* By part. */
    /* By member, for the flow engine. They have no lag, and an efficiency of 0 stands for 1. */
    rw_flow_correction *corrections;
    rw_time times[RW_READINGS]; /* Of the packet engine's readings. */
    uint32_t reading_count;
    rw_time stopped_at; /* On the packet engine. */
    bool has_lost;      /* A cable or a route lost some of its packets. */
    bool has_ended;     /* The packet engine had nothing left to do. */
    /* Its timeouts for random losses may be too few to give their rate. They are then left out, and
     * this multiple of the expected number is charged. Otherwise it is 0. */
    double timeout_factor;
    bool out_of_memory;
} rw_sample_run;

/* It must not move, and must be freed even if this fails. */
rw_status rw_sample_run_init(rw_sample_run *run, const rw_log *log, const rw_window *window,
                             rw_diag *diag);
void rw_sample_run_free(rw_sample_run *run);
/* Runs the window's packets, and initialises `counters` with its links and counters. */
rw_status rw_sample_run_packets(rw_sample_run *run, const rw_sampling *sampling,
                                rw_result *counters, rw_diag *diag);
/* Runs until each member has come as far as it did with packets. It may be repeated. */
rw_status rw_sample_run_flows(rw_sample_run *run, rw_diag *diag);

/* A member's times on the flow engine, without readings. */
rw_curve rw_flow_times(const rw_sample_run *run, size_t index);
/* When all its parts had done this share there, or RW_NEVER. */
rw_time rw_flow_time_at(const rw_sample_run *run, size_t index, double done);

static inline const rw_series_of_runs *rw_member_series(const rw_sample_run *run, size_t member) {
    return rw_series_at(run->log, run->sample.members.items[member].interval);
}

/* A collective member's schedule, as the sample has shrunk it. */
static inline const rw_schedule *rw_member_schedule(const rw_sample_run *run, size_t member) {
    return &run->sample.model.workload.calls.items[run->sample.members.items[member].index]
                .schedule;
}

static inline double rw_curve_done(const rw_curve *curve) {
    return curve->end != RW_NEVER  ? 1
           : curve->readings.count ? curve->readings.items[curve->readings.count - 1].done
                                   : 0;
}

static inline double rw_payload_sent(const rw_sample_run *run, size_t member) {
    return rw_curve_done(&run->packets[member]) * run->sample.members.items[member].payload;
}

static inline bool rw_ended_on_both(const rw_sample_run *run, size_t member) {
    return run->packets[member].end != RW_NEVER && rw_flow_times(run, member).end != RW_NEVER;
}

/* The time of one that has ended, without its fixed delays. */
static inline double rw_scalable_time(const rw_curve *curve) {
    return (double)(curve->end - curve->start - curve->waited) - curve->fixed;
}

#endif
