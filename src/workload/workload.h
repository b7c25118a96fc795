/* What is to be sent: jobs, made of plain flows or of a program for each rank.
 *
 * The files of this folder build a workload, which then stays constant. patterns.c, training/ and
 * formats/ write flows or programs. instantiate.c turns the programs' collectives into calls, and
 * dry_run.c checks that the programs can end. placement.c picks each call's algorithm. During a
 * run, runtime/ follows the programs and hands their messages to an engine. */
#ifndef RW_WORKLOAD_WORKLOAD_H
#define RW_WORKLOAD_WORKLOAD_H

#include "fabric/regions.h"
#include "fabric/routes.h"
#include "workload/nccl/nccl.h"
#include "workload/program.h"

enum { RW_MAX_FLOWS = 1 << 26, RW_MAX_CHANNELS = 1 << 28, RW_MAX_RANKS = 1 << 26 };
#define RW_MAX_SIZE (1ULL << 50)      /* Of one flow or buffer. */
#define RW_MAX_JOB_BYTES (1ULL << 60) /* That all jobs together move. */
#define RW_MAX_START RW_DAY

/* A plain flow: one message between two GPUs, which belongs to no program. */
typedef struct {
    uint64_t bytes;
    rw_time start; /* The job's start included. Unused if it waits on a trigger. */
    uint32_t job;
    uint32_t from, to; /* GPUs. */
    uint32_t via;      /* The GPU whose NIC sends it. */
    /* The first flow of a connection that several share as successive messages, or RW_NONE. */
    uint32_t leader;
    uint32_t waits_on, on_sent, on_received; /* Triggers, or RW_NONE. */
    uint32_t line;                           /* In the job's file. */
} rw_flow;

/* Starts flows when other flows end, with no delay, whichever hosts they are on. */
typedef struct {
    /* All its flows start at this many activations. With 0, each activation starts one more. */
    uint32_t threshold;
    uint32_t first_waiter, waiter_count; /* Its flows, as a range of the workload's `waiters`. */
    uint32_t id;                         /* As the user numbered it. */
} rw_trigger;

/* Ranks of one job that run collectives together. */
typedef struct {
    rw_group group;
    /* By rank in the communicator: its rank in the job, and its GPU. Both arrays share the
     * communicator's allocation. */
    uint32_t *ranks, *gpus;
} rw_communicator;

/* A collective of one communicator, planned once and run any number of times. A participant is one
 * rank of one call. Participants are numbered through the workload, so that the communicator's rank
 * r is participant `first_participant + r`. */
typedef struct {
    const rw_communicator *communicator;
    rw_schedule schedule;
    uint64_t runs; /* How often the job runs it, in all repeats. */
    rw_time delay; /* Software time after each run. */
    uint32_t job, first_participant;
    rw_purpose purpose;
    uint32_t next_in_lockstep; /* An index in `calls`, or 0; see lockstep.h. */
    bool whole;                /* The engine times it as one unit, and not message by message. */
    bool is_repeated;          /* Its job only repeats it. */
    /* The rest is 0 unless the GPUs' library runs it. */
    rw_nccl_choice choice;
    rw_pacing pacing;
    uint32_t first_stream; /* If switches sum it, that of its first rail; see sharp.h. */
    rw_time library_time;  /* Of one run on an idle fabric at its NICs' rate, in closed form. */
} rw_call;

/* One rank's part in a job. */
typedef struct {
    uint32_t program;    /* An index in the job's `programs`. */
    uint32_t first_slot; /* Where its slots begin in the job's `participants`. */
    uint32_t storage;    /* The GPU that takes its checkpoint. */
    bool skips_extra;    /* It has one microbatch less than other ranks with its program. */
    double load;         /* Its uneven computations take this many times as long. */
} rw_rank_role;

typedef enum { RW_FLOW_JOB, RW_COLLECTIVE_JOB, RW_MODEL_JOB, RW_TRACE_JOB } rw_job_kind;

typedef struct {
    const char *name;
    rw_where where;   /* In the scenario. */
    const char *file; /* The file that its flows' line numbers refer to. */
    rw_time start;
    uint32_t *gpus; /* By rank. */
    uint64_t bytes; /* Payload to deliver. */
    uint32_t first_flow, flow_count;
    rw_job_kind kind;
    uint32_t ranks;
    double weight; /* Its share of a contended port, where tenants are isolated. */
    double load;   /* The share of each NIC's rate that Poisson arrivals offer; otherwise 0. */
    /* Of Poisson arrivals: the highest share of its NIC's rate that a receiver is offered. */
    double receiver_load;
    rw_time warm_up;  /* Flows that start this soon after the job are left out of its statistics. */
    bool takes_posts; /* A caller adds its flows during the run. Only the last job can. */
    const struct rw_training *training; /* Of a model's step, and otherwise NULL. Not owned. */
    /* The fields below are unused in a job of plain flows. */
    uint32_t repeat; /* How often each rank runs its program. */
    uint32_t first_call;
    uint32_t extra_gpus;   /* Where a rank is a server: the GPUs that it uses after its first. */
    bool limits_algorithm; /* Its `algorithm` is not auto. */
    bool nccl_only;        /* Collectives without an algorithm take one that NCCL has. */
    /* The ranks of each program may run as one, and do so; see lockstep.h. The last of them must
     * have the highest load, and the first must skip nothing. */
    bool allows_lockstep, in_lockstep;
    bool uses_tflops; /* Some operation's time came from `tflops`. */
    RW_VECTOR(rw_program) programs;
    rw_rank_role *roles;              /* By rank. */
    RW_VECTOR(uint32_t) participants; /* The participant for each slot of each rank. */
    rw_time least_time;               /* The job's time if communication took none. */
    rw_time imbalance;                /* The part of least_time that is due to uneven loads. */
    double tflops;                    /* For a trace that counts operations in place of times. */
    double
        overlap_cost; /* The share of its speed that computing loses beside background traffic. */
    double tokens;    /* The tokens that a model's step trains on. */
    /* Of profiler traces: how long the recording lasted, and how many steps it marks. */
    rw_time recorded_time;
    uint32_t recorded_steps;
} rw_job;

typedef struct {
    const rw_fabric *fabric;
    const rw_regions *regions;
    const rw_algorithm_set *algorithms;
    const rw_routes *routes; /* Found once the jobs are known. */
    bool relays;             /* Traffic may change rails over NVLink; see relay.h. */
    rw_time step_latency;    /* Software time before each step of a collective. */
    const rw_nccl *nccl;     /* The GPUs' library, which has its own latencies; or NULL. */
    struct rw_sharp *sharp;  /* Not owned. NULL unless switches can sum. */
    rw_job *jobs;
    uint32_t job_count;
    uint64_t bytes;           /* The payload of all jobs. */
    RW_VECTOR(rw_flow) flows; /* Job by job. */
    RW_VECTOR(rw_trigger) triggers;
    RW_VECTOR(rw_communicator *) communicators;
    RW_VECTOR(rw_call) calls; /* Job by job. */
    RW_VECTOR(uint32_t) call_of_participant;
    uint32_t *waiters; /* Flows, trigger by trigger. */
    /* Not owned. By flow, where the workload is an excerpt of another; and otherwise NULL. */
    const uint64_t *flow_labels;
    /* Such an excerpt has flows that start at RW_NEVER or operations that are `held`, until its
     * engine's caller releases them. That caller hears of every end. */
    bool has_holds;
} rw_workload;

/* An empty workload, on the same fabric and with the same library. */
rw_workload rw_workload_like(const rw_workload *workload);
void rw_workload_free(rw_workload *workload);

/* A flow of `job` with a connection of its own and no triggers. `start` counts from the job's. */
rw_flow rw_plain_flow(const rw_workload *workload, const rw_job *job, uint32_t from, uint32_t to,
                      uint64_t bytes, rw_time start);
/* Adds a flow to its job. A job's flows must be added before any of a later job. */
rw_status rw_add_flow(rw_workload *workload, rw_flow flow, rw_diag *diag);
/* Counts `times` x `bytes` toward a job's payload. */
rw_status rw_add_job_bytes(rw_workload *workload, rw_job *job, uint64_t bytes, uint64_t times,
                           rw_where where, rw_diag *diag);
/* Marks each NIC that may send or receive. */
void rw_mark_used_nics(const rw_workload *workload, bool *used);

static inline bool rw_takes_posts(const rw_workload *workload) {
    return workload->job_count && workload->jobs[workload->job_count - 1].takes_posts;
}

static inline bool rw_has_random_arrivals(const rw_job *job) {
    return job->load > 0;
}

/* Whether a flow that starts at this time counts in its job's statistics. */
static inline bool rw_is_after_warm_up(const rw_job *job, rw_time start) {
    return start >= job->start + job->warm_up;
}

static inline bool rw_has_programs(const rw_job *job) {
    return job->kind != RW_FLOW_JOB;
}

/* NULL unless the job is one collective. */
static inline const rw_schedule *rw_job_schedule(const rw_workload *workload, const rw_job *job) {
    return job->kind == RW_COLLECTIVE_JOB ? &workload->calls.items[job->first_call].schedule : NULL;
}

static inline const rw_program *rw_program_of(const rw_job *job, uint32_t rank) {
    return &job->programs.items[job->roles[rank].program];
}

static inline bool rw_skips(const rw_job *job, uint32_t rank, const rw_operation *operation) {
    return operation->extra && job->roles[rank].skips_extra;
}

static inline uint32_t rw_participant_of(const rw_job *job, uint32_t rank,
                                         const rw_operation *join) {
    return job->participants.items[job->roles[rank].first_slot + join->subject];
}

static inline rw_call *rw_call_at(const rw_workload *workload, uint32_t participant) {
    return &workload->calls.items[workload->call_of_participant.items[participant]];
}

/* For a send, or a receive that names its peer. */
static inline uint32_t rw_peer_of(const rw_job *job, uint32_t rank, const rw_operation *operation) {
    return (rank + operation->subject) % job->ranks;
}

/* The GPU that a send or a store leaves. */
static inline uint32_t rw_source_gpu(const rw_job *job, uint32_t rank, const rw_operation *send) {
    return job->gpus[rank] + send->from_offset;
}

/* The GPU that a send or a store is for. */
static inline uint32_t rw_destination_gpu(const rw_job *job, uint32_t rank,
                                          const rw_operation *send) {
    return send->kind == RW_STORE ? job->roles[rank].storage
                                  : job->gpus[rw_peer_of(job, rank, send)] + send->to_offset;
}

static inline rw_time rw_compute_time(const rw_job *job, uint32_t rank,
                                      const rw_operation *compute) {
    return compute->uneven ? (rw_time)((double)compute->amount * job->roles[rank].load)
                           : (rw_time)compute->amount;
}

/* Labels identify a connection within its job, and are the same in every run. */
static inline uint64_t rw_flow_label(const rw_workload *workload, uint32_t index) {
    const rw_flow *flow = &workload->flows.items[index];
    if (workload->flow_labels)
        return workload->flow_labels[index];
    return (flow->leader == RW_NONE ? index : flow->leader) - workload->jobs[flow->job].first_flow;
}

static inline uint64_t rw_pair_label(uint32_t from, uint32_t to) {
    return (uint64_t)from << 32 | to;
}

static inline rw_where rw_flow_where(const rw_workload *workload, const rw_flow *flow) {
    return (rw_where){workload->jobs[flow->job].file, flow->line};
}

#endif
