/* The runner executes a workload for any engine: it hands the engine each message once that
 * message's dependencies are met. ranks.c follows the programs, channels.c the collectives' steps,
 * and runner.c the plain flows.
 *
 * The work is split into partitions: a host, or the hosts that triggers tie together. Calls for one
 * partition must come in time order. Different partitions share no changing state, so threads may
 * run them at once. */
#ifndef RW_WORKLOAD_RUNTIME_RUNNER_H
#define RW_WORKLOAD_RUNTIME_RUNNER_H

#include "base/map.h"
#include "base/pool.h"
#include "workload/runtime/matcher.h"
#include "workload/runtime/timeline.h"
#include "workload/workload.h"

/* What passed between two GPUs: one plain flow, or all that a job's ranks sent between them. */
typedef struct {
    uint32_t job, from, to;
    uint32_t via;        /* The GPU whose NIC sends; NVLink takes the bytes there first. */
    uint32_t connection; /* The engine's number for it, or 0 while it has none. */
    uint32_t unfinished; /* Messages started and not yet acknowledged. */
    uint64_t bytes;      /* Delivered for a flow, and otherwise acknowledged. */
    uint64_t carried;    /* For a pair: those bytes as its messages had them, with any flags. */
    uint64_t retransmitted;
    rw_time start, end; /* RW_NEVER until a message has started, and ended. */
    /* The switches summed it in a SHARP tree, and `to` got the sum in its place. */
    bool is_summed;
} rw_traffic;

typedef struct {
    uint64_t id; /* For rw_partition_on_data at the receiving partition. */
    uint64_t bytes;
    uint64_t payload; /* Of a rank's message. A library's protocol can make `bytes` differ. */
    uint32_t job, from, via, to;
    /* These two are for the runner, and the engine passes them back unread. */
    union {
        uint32_t channel;
        uint32_t on_sent; /* A flow's trigger, or RW_NONE. */
    };
    uint32_t traffic;
    uint32_t stream; /* If switches sum it, as in workload/sharp.h; otherwise 0. */
    bool is_last;    /* Its connection will carry nothing else. */
    /* A library's rings use all the pair links among their GPUs, and `bytes` already accounts for
     * those that they lack. So the pair link to `to` does not limit this message. */
    bool is_striped;
} rw_message;

/* A collective's message id is this bit, the receiving channel, and 32 bits for its step. */
#define RW_COLLECTIVE_MESSAGE (1ULL << 62)
/* A send's message id is this bit and its rw_operation_id. */
#define RW_SENT_MESSAGE (1ULL << 61)

#define RW_LEFT_CALL (1U << 31)

/* What the runner asks of an engine. None of these may call back into the runner. */
typedef struct {
    /* `connection` is where the engine keeps its number for the connection, valid during the call.
     * `label` names the connection the same way in every run. */
    void (*send)(void *engine, const rw_message *message, uint32_t *connection, uint64_t label);
    /* Sets a timer, which calls rw_partition_on_wake. A token has at most RW_TOKEN_BITS bits. */
    void (*wake)(void *engine, rw_time at, uint64_t token);
    /* All ranks have now joined a call that is `whole`. The engine answers with rw_runner_end_call,
     * once it has run rw_runs_in_a_row times.
     * An engine that has this function gets all hosts as one partition; others leave it NULL. */
    void (*collect)(void *engine, uint32_t call);
    /* A flow of the job that takes posts has ended. In a workload that `has_holds`, any flow has,
     * or a rank has left the call whose number comes with RW_LEFT_CALL. */
    void (*complete)(void *engine, uint32_t flow, rw_time now);
} rw_engine_calls;

enum { RW_TOKEN_BITS = 56 };

typedef struct {
    struct rw_runner *runner;
    void *engine; /* Set by the engine before rw_runner_start, for the partitions that it runs. */
    bool out_of_memory;
    /* By message id: bytes that arrived before their step began, or of a send that is still
     * incomplete. */
    rw_map early;
    rw_map pair_numbers; /* Holds an index in `pairs`, plus 1. */
    RW_VECTOR(rw_traffic) pairs;
    RW_VECTOR(uint32_t) ready; /* A stack of the current rank's operations that may begin. */
    rw_pool held;  /* Of rw_message: those that a library has made, and not yet put on a link. */
    rw_pool steps; /* The present one of each running channel. */
} rw_partition;

/* A rank's totals: its time computing, its time waiting for communication that nothing hides, and
 * the payload that it has received in collectives or sent singly. The rest of its time is bubble.
 */
typedef struct {
    rw_time compute, exposed[RW_PURPOSES];
    uint64_t bytes[RW_PURPOSES];
} rw_account;

/* A rank's compute stream, which runs one computation at a time. This is its latest busy period. */
typedef struct {
    rw_time busy_since, free_at;
} rw_processor;

typedef struct {
    uint32_t job, repeats_done;
    uint32_t unfinished;                  /* Operations of this repeat that have not ended. */
    uint32_t last_begun;                  /* An operation, to say where a stalled rank stands. */
    uint32_t activities;                  /* A bit for each count that is not 0. */
    uint32_t counts[3 + 2 * RW_PURPOSES]; /* Operations under way, by the activities of ranks.c. */
    rw_time since;                        /* When `activities` last changed. */
    rw_time receive_wait; /* Time spent waiting to receive, and not yet counted as exposed. */
    rw_time lost; /* Computing that background traffic has displaced, which the next computation
                     makes up. */
    rw_time end;  /* Of its latest repeat. */
    rw_processor *processors;
    int64_t *counters; /* For each operation with several dependencies: how many are met. */
    rw_matcher matcher;
    rw_account account;
    rw_timeline *timeline; /* Not owned. NULL unless the rank is recorded. */
} rw_rank_state;

typedef struct {
    uint32_t rank;      /* An index in the runner's `ranks`. */
    uint32_t operation; /* The rank's join that is under way. */
    uint32_t runs_left; /* Of that join, after the present one. */
    uint32_t first_channel, channels_running, runs;
    rw_time joined_at, left_at; /* Of its latest join. */
} rw_participant_state;

typedef struct rw_runner {
    const rw_workload *workload;
    rw_engine_calls calls;
    uint32_t partition_count;
    uint32_t *partition_of_host;
    rw_partition *partitions;
    RW_VECTOR(rw_traffic) flows; /* Indexed as the workload's flows. */
    uint32_t *activations;       /* By trigger. */
    uint32_t *first_rank;        /* By job, in `ranks`, with one more entry at the end. */
    rw_rank_state *ranks;
    rw_processor *processors; /* Of all ranks, as are the counters. */
    int64_t *counters;
    rw_participant_state *participants;
    uint32_t *joined; /* By whole call: the ranks that have joined its present run. */
    struct rw_channel *channels;
    rw_channel_clock *clocks; /* By channel; NULL without a library. */
} rw_runner;

/* The runner must not move, and must be freed even if this fails. */
rw_status rw_runner_init(rw_runner *runner, const rw_workload *workload, rw_engine_calls calls,
                         rw_diag *diag);
void rw_runner_free(rw_runner *runner);
/* Sets the timers that begin a job. */
void rw_runner_start(rw_runner *runner, uint32_t job);
/* Sets the timer of a flow that has just joined the workload. False when memory is short. */
bool rw_runner_post(rw_runner *runner, uint32_t index);

/* A held operation of a rank's program, or a held flow. */
typedef struct {
    uint32_t job;
    uint32_t rank; /* In the job; RW_NONE for a flow. */
    uint32_t index;
} rw_held;

/* Sets the timer that ends the operation or starts the flow, and returns that timer's GPU. */
uint32_t rw_runner_release(rw_runner *runner, rw_held held, rw_time at);

void rw_partition_on_wake(rw_partition *partition, uint64_t token, rw_time now);
/* Prefetches what a timer will read that is due soon. */
void rw_runner_prefetch_wake(const rw_runner *runner, uint64_t token);
/* New bytes of a message have arrived, in any order. An empty message arrives once, with 0. */
void rw_partition_on_data(rw_partition *partition, uint64_t id, uint64_t bytes, rw_time now);
/* Prefetches what rw_partition_on_data will update for a message. */
void rw_partition_prefetch_data(const rw_partition *partition, uint64_t id);
/* The GPU that a message is for. */
uint32_t rw_partition_receiver_of(const rw_partition *partition, uint64_t id);
/* The sender holds the message's last acknowledgement. */
void rw_partition_on_finished(rw_partition *partition, const rw_message *message, rw_time now);
/* Counts packets of a message that were sent again. */
void rw_partition_count_resent(rw_partition *partition, const rw_message *message,
                               uint64_t packets);

/* How often a whole call that all its ranks have joined is to run. */
static inline uint32_t rw_runs_in_a_row(const rw_runner *runner, const rw_call *call) {
    return 1 + runner->participants[call->first_participant].runs_left;
}

/* For a whole call that `is_repeated`, and that all its ranks have joined: the engine runs it this
 * many more times before it ends. */
void rw_runner_add_repeats(rw_runner *runner, const rw_call *call, uint32_t repeats);
/* Ends a whole call on all its ranks. */
void rw_runner_end_call(rw_runner *runner, uint32_t number, rw_time now);
/* The record of a job's traffic between two GPUs, which starts `now` if it is new. Summed traffic
 * has its own. The pointer is valid until the next call, and NULL when memory is short. */
rw_traffic *rw_runner_pair(const rw_runner *runner, uint32_t job, uint32_t from, uint32_t via,
                           uint32_t to, bool is_summed, rw_time now);
/* As rw_runner_pair, for the GPUs of `fresh`, which becomes the record if there is none. Neither
 * function finds that record again, which saves the table's time and memory at the end of a run. */
rw_traffic *rw_runner_final_pair(const rw_runner *runner, rw_traffic fresh);

/* How far a flow has come, or a call that each rank joins once. */
typedef struct {
    rw_time start, end; /* A call's are those of its last rank. RW_NEVER until then. */
    double done;        /* From 0 to 1. For a call that is not `whole`, its slowest part's. */
    double mean;        /* The same, on average over its ranks. */
} rw_operation_progress;

rw_operation_progress rw_flow_progress(const rw_runner *runner, uint32_t index);
rw_operation_progress rw_call_progress(const rw_runner *runner, uint32_t number);

static inline bool rw_is_flow(const rw_message *message) {
    return !(message->id & (RW_COLLECTIVE_MESSAGE | RW_SENT_MESSAGE));
}

/* Adds the bytes received in collectives to each rank's totals. Call it once, at the end. */
void rw_runner_settle(rw_runner *runner);

#endif
