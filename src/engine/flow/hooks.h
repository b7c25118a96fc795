/* Lets a caller watch each operation of the flow engine, and change how fast it goes. An operation
 * is a message, or the runs in a row of a call that is `whole`. */
#ifndef RW_ENGINE_FLOW_HOOKS_H
#define RW_ENGINE_FLOW_HOOKS_H

#include "workload/runtime/runner.h"

/* One of `call` and `message` is NULL. */
typedef struct {
    const rw_call *call;
    const rw_message *message;
    uint64_t label; /* Of the message's connection. */
    uint32_t runs;
} rw_flow_operation;

typedef struct {
    /* It holds its fair share of the links, and advances at this multiple of that rate. */
    double efficiency;
    rw_time
        lag; /* Added to its end. A negative one only takes up latencies, also the next run's. */
    bool stalls; /* It never ends. */
    /* If over 1, it may be up to this much faster than its links allow flows on an idle fabric. */
    double speedup;
    bool ignores_others;   /* The efficiency scales its rate on an idle fabric, not its fair one. */
    bool is_spared;        /* It needs no timeout to go on, as soon as it has a live path. */
    bool knows_dead_paths; /* An earlier operation of its senders has found them. */
    bool is_mouse;      /* It is too short to slow others, and takes the share that they leave. */
    bool overlaps_runs; /* A repeated call's runs overlap, as they do without hooks. */
} rw_flow_correction;

/* How many random losses can be expected that only the timeout finds, unless more packets follow.
 */
typedef struct {
    float tails;   /* Of a connection's last packet, or of its acknowledgement. */
    float repairs; /* Of a resent packet, or of the NAK that asks for it. */
} rw_risky_losses;

typedef struct {
    rw_time last_sent;
    rw_time end;      /* Of a call; or when a message's sender has its acknowledgement. */
    rw_time sending;  /* Its time on the links. */
    rw_time waited;   /* Its time off them, for timeouts. */
    double contended; /* The part of `sending` which an idle fabric would have saved. */
    rw_risky_losses losses;
} rw_flow_outcome;

/* `done` is the share of the operation that has been sent. */
typedef struct {
    void *context;
    /* Returns the operation's number for the other hooks, or RW_NONE to leave it alone. */
    uint32_t (*on_begin)(void *context, const rw_flow_operation *operation, rw_time now);
    /* It is about to send, at first and again after each phase or change of the fabric. */
    rw_flow_correction (*on_change)(void *context, uint32_t number, double done, rw_time now);
    void (*on_end)(void *context, uint32_t number, const rw_flow_outcome *outcome);
} rw_flow_hooks;

typedef void rw_flow_reader(void *context, uint32_t number, double done, rw_time now);

/* The hooks' record of a source's present operation. */
typedef struct {
    uint32_t number; /* RW_NONE without hooks. */
    uint32_t runs, phase, phases;
    rw_time lag;
    bool overlaps_runs;
    rw_time busy;     /* The time of its tasks, less the start of one that has not ended. */
    double solo_time; /* Of the phases that have ended, as are the losses. */
    rw_risky_losses losses;
} rw_hooked;

#endif
