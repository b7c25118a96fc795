/* What a run measured, whichever engine ran it. */
#ifndef RW_RESULT_RESULT_H
#define RW_RESULT_RESULT_H

#include "base/process_group.h"
#include "model/model.h"
#include "workload/duration.h"
#include "workload/runtime/runner.h"

typedef enum {
    RW_DROP_QUEUE,    /* A data queue or the shared buffer was full. */
    RW_DROP_CONTROL,  /* A control queue was full. */
    RW_DROP_HEADROOM, /* A lossless port had too little headroom. */
    RW_DROP_LOSS,     /* A cable corrupted the packet. */
    RW_DROP_DOWN,
    RW_DROP_BLACKHOLE,
    RW_DROP_NO_ROUTE, /* Counted on the port that it came in by. */
    RW_DROP_REASONS
} rw_drop_reason;

extern const char *const rw_drop_names[RW_DROP_REASONS];

typedef enum {
    RW_DATA_PACKETS, /* First transmissions. */
    RW_RETRANSMITTED,
    RW_DROPPED,
    RW_TRIMS,
    RW_MARKS,
    RW_PAUSES,
    RW_REORDERED,
    RW_ACKS,
    RW_LINK_RETRIES,
    RW_COUNTERS
} rw_counter;

extern const char *const rw_counter_names[RW_COUNTERS];

/* One direction of a cable. */
typedef struct {
    uint64_t bytes; /* On the wire. */
    uint64_t dropped, marked, max_queue;
    double queue_area; /* Bytes times picoseconds. */
    rw_time paused;
    rw_time last_sent; /* It can be after the jobs' end, for a late duplicate or ACK. */
} rw_link_result;

typedef struct {
    uint32_t from, to; /* NICs. */
} rw_nic_pair;

enum { RW_KEPT_VICTIMS = 4 };

/* The details of the drops and pauses on one direction of a cable. They are kept apart from
 * rw_link_result because most links have none, and so never touch this memory. */
typedef struct {
    uint64_t drops[RW_DROP_REASONS];
    uint64_t pauses;
    rw_time changed_at; /* When it was last paused or resumed. */
    /* The root of a pause is the port whose queue began the chain of pauses. `last_root` is that of
     * the latest pause, and `root` is the one behind most of the paused time. `root_lead` is its
     * lead in the vote of rw_vote_for_root, and 0 until there is a root. */
    uint32_t last_root, root;
    rw_time root_lead;
    /* A few flows that were paused here, though their path does not pass the root. */
    rw_nic_pair victims[RW_KEPT_VICTIMS];
    uint32_t victim_count;
} rw_link_trouble;

/* The parts of a job's lower bound. Each is the least time that one resource needs, if cables and
 * steps had no latency. */
typedef struct {
    rw_time own;       /* For its senders, links within hosts, computation and dependencies. */
    rw_time sending;   /* For the busiest sending NIC. */
    rw_time receiving; /* For the busiest receiving NIC. */
    uint32_t receiver; /* That NIC. */
    rw_time crossing;  /* For the cables of the tightest segment or pod. */
} rw_bound_parts;

/* Means over the ranks of one pipeline stage. The rest of the job's time is bubble. */
typedef struct {
    rw_time compute, exposed;
} rw_stage_result;

/* Statistics of each flow's completion time, divided by the least time that it would take alone. An
 * unfinished flow counts with its time so far. */
typedef struct {
    double mean, median, p99;
    rw_time mean_delay; /* The mean time beyond that least time. */
    size_t unfinished;
} rw_flow_slowdown;

/* A job's time in a run that had only some of the scenario's faults. */
typedef struct {
    uint32_t *faults; /* Owned. Ascending indexes into the scenario's list. */
    uint32_t count;
    rw_time time;  /* RW_NEVER if the job stalled. */
    bool is_cause; /* The faults cost enough for the verdict to name them. */
} rw_fault_effect;

typedef struct {
    bool completed;
    bool interrupted; /* It was still running when the run was stopped. */
    /* Its flows keep arriving for most of its bound, so its time says little about the network. */
    bool follows_arrivals;
    char *reason; /* Why it did not complete. Owned. */
    rw_time time; /* From its start to its end; if unfinished, to the last thing that it did. */
    rw_time active_until;  /* When a flow or an operation of it last ended, on the run's clock. */
    rw_time gave_up_after; /* From its start until a connection first ran out of retries, or 0. */
    /* The least time that it could take on this fabric. */
    rw_time bound;
    rw_bound_parts parts;
    rw_time lead; /* From its start until its first flow starts. */
    /* Its time in reruns without faults, and without the other jobs. Each is 0 if there was no such
     * run that finished. */
    rw_time healthy_time, alone_time;
    double healthy_slowdown; /* The mean flow slowdown without faults, or 0. */
    RW_VECTOR(rw_fault_effect) fault_effects;
    uint64_t bytes;
    /* Its range in the result's `traffic`. */
    size_t first_traffic, traffic_count;
    size_t unfinished;                           /* Entries of that range. */
    rw_time median_flow, slowest_flow, p99_flow; /* Of its finished plain flows. */
    rw_flow_slowdown slowdown;                   /* Zero unless its flows arrive over time. */
    /* Means over its ranks, which add up to `time`. */
    rw_time compute, bubble, exposed, exposed_by_purpose[RW_PURPOSES];
    uint64_t bytes_by_purpose[RW_PURPOSES];
    rw_stage_result *stages;    /* Owned. NULL for plain flows. */
    struct rw_goodput *goodput; /* Owned. NULL unless it was measured. */
    /* A rank that did not finish, or RW_NONE; and the operation that it had reached. */
    uint32_t waiting_rank, waiting_at;
} rw_job_result;

typedef struct {
    const rw_model *model;
    const char *engine;
    bool completed;
    bool interrupted; /* This run was interrupted, or one of the reruns that measure it was. */
    bool out_of_time; /* It reached RW_LONGEST_RUN. */
    rw_time time;
    rw_time began; /* When the first job began to send. */
    rw_job_result *jobs;
    RW_VECTOR(rw_traffic) traffic; /* Grouped by job. */
    rw_link_result *links;         /* By port. */
    rw_link_trouble *troubles;     /* By port. */
    uint64_t counters[RW_COUNTERS], drops[RW_DROP_REASONS];
    uint32_t bottleneck;  /* The busiest port, or RW_NONE if none sent anything. */
    uint32_t busiest_gpu; /* By time spent on transfers within its host, or RW_NONE. */
    rw_time busiest_gpu_time;
    /* On the hybrid engine: its samples, and the share of the payload that they sent as packets. */
    uint32_t samples;
    double packet_share;
    uint32_t train;                 /* The most packets that were simulated as one. */
    bool is_exact;                  /* The whole workload ran as single packets. */
    struct rw_recording *recording; /* Owned. NULL unless the options asked for it. */
    struct rw_run_verdict *verdict; /* Owned. NULL until rw_judge. */
} rw_result;

/* An engine initializes a result, fills in the links and counters, takes the jobs from its runner,
 * and gives each unfinished job a reason. The model must outlive the result, which must be freed
 * even after a failure. */
rw_status rw_result_init(rw_result *result, const rw_model *model, const char *engine,
                         rw_diag *diag);
/* Fills in the jobs' results from the runner, and checks that bytes were conserved. Jobs that did
 * not finish end at `stopped_at`. */
rw_status rw_result_take_jobs(rw_result *result, rw_runner *runner, rw_time stopped_at,
                              rw_diag *diag);
void rw_result_free(rw_result *result);

/* Keeps track of the busiest GPU, which is the lowest-numbered one in a tie. */
static inline void rw_note_busy_gpu(rw_result *result, uint32_t gpu, rw_time busy) {
    if (busy > result->busiest_gpu_time ||
        (busy && busy == result->busiest_gpu_time && gpu < result->busiest_gpu)) {
        result->busiest_gpu = gpu;
        result->busiest_gpu_time = busy;
    }
}

/* Returns whether the result's engine simulates packets, and so has queues, pauses and drops. */
bool rw_has_packets(const rw_result *result);
/* Returns a job's pipeline stages, which is 1 unless it trains a model. A stage's ranks are
 * consecutive. */
uint32_t rw_stage_count(const rw_model *model, uint32_t job);

/* These are means over the time from `began` to the end of the run. */
double rw_busiest_gpu_utilization(const rw_result *result);
double rw_link_mean_rate(const rw_result *result, uint32_t port); /* Lower if a fault slowed it. */
double rw_link_utilization(const rw_result *result, uint32_t port);
double rw_link_mean_queue(const rw_result *result, uint32_t port);
/* In GB/s, as nccl-tests prints them; 0 for a collective that did not finish. */
double rw_algorithm_bandwidth(const rw_result *result, uint32_t job);
double rw_bus_bandwidth(const rw_result *result, uint32_t job);
/* Returns 0 for a training job that did not finish. */
double rw_tokens_per_second(const rw_result *result, uint32_t job);
/* A model's useful arithmetic, as a share of its GPUs' dense peak at the step's precision. */
double rw_mfu(const rw_result *result, uint32_t job);

static inline bool rw_has_flow_slowdown(const rw_job_result *job) {
    return job->slowdown.mean > 0;
}

static inline bool rw_traffic_finished(const rw_traffic *traffic) {
    return traffic->end != RW_NEVER && !traffic->unfinished;
}

/* How to run an engine. It calls `report` now and then with its progress, and stops early, keeping
 * what it has measured, when that returns false. */
typedef struct {
    uint32_t threads;                                              /* At least 1. */
    bool (*report)(void *context, rw_time now, double share_done); /* May be NULL. */
    void *context;
    const rw_job *only_job; /* If not NULL, no other job starts. */
    bool record;            /* Keep the telemetry of recording.h. */
    /* If not NULL, every process of this group runs the engine together. Only rank 0 gets the
     * result. */
    rw_process_group *processes;
    /* For tests: the packet engine batches even little work, or runs each window in halves. */
    bool always_batches, always_halves;
    bool always_samples; /* For tests: the hybrid engine samples even a small workload. */
} rw_run_options;

#endif
