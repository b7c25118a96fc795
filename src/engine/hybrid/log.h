/* When each operation of a run on the flow engine used the fabric. */
#ifndef RW_ENGINE_HYBRID_LOG_H
#define RW_ENGINE_HYBRID_LOG_H

#include "engine/flow/engine.h"
#include "engine/hybrid/train_limits.h"

/* What else is under way as an operation begins; see company.h. */
typedef uint64_t rw_company;

/* Operations that repeat each other exactly, one at a time: the runs of a call, a plain flow, or a
 * job's messages of one size between two GPUs. */
typedef struct {
    const rw_call *call; /* NULL for messages. */
    uint64_t label;      /* Of the messages' connection. */
    uint64_t size;       /* Of the collective or the message. */
    uint64_t shape;      /* Equal for the series of a job that are alike apart from their GPUs. */
    double packets;      /* That one run puts on the fabric; 0 if it stays within hosts. */
    double least_scale;  /* A smaller share of its size would queue in another way. */
    uint32_t job, from, via, to;
    uint32_t parts; /* The calls or messages that run in lockstep as this one, itself included. */
    uint32_t flow;  /* The plain flow, or RW_NONE. */
    uint32_t first, last; /* Intervals, or RW_NONE. */
    /* Its class has its job, its collective and about its size. The other field has a bit for each
     * of the job's classes whose operations last longer. */
    uint64_t longer_classes;
    uint8_t traffic_class;
    /* It is one of many flows that start at different times, and that nothing waits for. */
    bool is_arrival;
    bool is_mouse; /* An arrival so short that flows need not share links with it. */
} rw_series_of_runs;

/* An operation, or its part between two changes of the faults. */
typedef struct {
    uint32_t series;
    uint32_t next;      /* In its series, or RW_NONE. */
    uint32_t operation; /* The operation's first interval. */
    uint32_t runs;      /* The operation is this many runs in a row. */
    uint64_t faults;    /* Identifies the faults in force; 0 for none. */
    rw_company company;
    rw_time start, end; /* `end` is RW_NEVER if it never ended. */
    float from, to;     /* The share of the operation that was done at those times. */
    /* These describe one whole run of the operation. */
    float duration; /* Picoseconds, at the speed of this interval. */
    float active;   /* The same, without its waits for timeouts. */
    float stretch;  /* Its duration over what it would take on an idle fabric. */
    rw_risky_losses losses;
} rw_interval;

typedef struct {
    const rw_model *model;
    RW_VECTOR(rw_series_of_runs) series;
    rw_map series_numbers;            /* Holds an index in `series`, plus 1. */
    uint32_t *series_of_flow;         /* The same, by plain flow. */
    RW_VECTOR(rw_interval) intervals; /* In the order of their starts. */
    bool *has_arrivals;               /* By job. */
    rw_train_limits trains;           /* Zero with arrivals, which would wait behind trains. */
    /* The faults in force, and when they next change. */
    uint64_t faults;
    rw_time next_fault;
    bool loses_at_random;
    bool was_uncontended; /* As rw_flows_were_uncontended says. */
    bool has_timeouts;    /* An operation waited for one. */
    bool is_unexposed;    /* The network was found to matter little; see exposure.h. */
    bool out_of_memory;
} rw_log;

/* False when memory is short. The log must be freed either way. */
bool rw_log_init(rw_log *log, const rw_model *model);
void rw_log_free(rw_log *log);
/* Hooks that fill the log, and correct nothing. */
rw_flow_hooks rw_log_hooks(rw_log *log);
/* Ends the intervals that are still open when the run stops. */
void rw_log_close(rw_log *log, rw_time now);

/* The series of a call or a message, which is added if it is new. RW_NONE when memory is short, and
 * for a message within a host, which the flow engine times exactly. */
uint32_t rw_log_series(rw_log *log, const rw_flow_operation *operation);
/* Identifies the faults in force, and those that routes avoid. Calls must come in order of time, or
 * follow rw_log_rewind. */
uint64_t rw_log_faults(rw_log *log, rw_time now);
void rw_log_rewind(rw_log *log);
/* When that next changes. */
rw_time rw_next_change_of_faults(const rw_model *model, rw_time now);

/* Whether routes never avoid a cable that goes down, so that each connection finds that out. */
bool rw_senders_find_dead_paths(const rw_model *model);

/* Whether queues may build in the logged run. */
bool rw_log_can_queue(const rw_log *log);
/* Whether the collectives alone show that, without a log. */
bool rw_calls_can_queue(const rw_model *model);

static inline const rw_series_of_runs *rw_series_at(const rw_log *log, uint32_t interval) {
    return &log->series.items[log->intervals.items[interval].series];
}

/* Whether the interval's operation was under way when the faults changed. */
static inline bool rw_is_continued(const rw_log *log, uint32_t interval) {
    return log->intervals.items[interval].operation != interval;
}

/* The last interval of the same operation. */
static inline const rw_interval *rw_last_interval(const rw_log *log, const rw_interval *interval) {
    while (interval->next != RW_NONE && rw_is_continued(log, interval->next))
        interval = &log->intervals.items[interval->next];
    return interval;
}

static inline double rw_interval_packets(const rw_log *log, uint32_t index) {
    const rw_interval *interval = &log->intervals.items[index];
    return rw_series_at(log, index)->packets * interval->runs * (interval->to - interval->from);
}

static inline rw_time rw_round_trips(const rw_log *log, uint32_t count) {
    return count * log->model->network.transport.round_trip;
}

/* Whether its steps differ from each other, so that its first part says nothing of the rest. */
static inline bool rw_has_phases(const rw_series_of_runs *series) {
    return series->call && !series->call->schedule.period;
}

/* Numbers the ranges of `value` that are `steps` to each doubling. It avoids log(), whose last
 * digit differs between machines. */
uint32_t rw_bucket_of(double value, uint32_t steps);

#endif
