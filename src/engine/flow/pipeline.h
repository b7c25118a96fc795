/* The cost of latency to a pipelined collective, such as a ring, whose transfers all run at once.
 */
#ifndef RW_ENGINE_FLOW_PIPELINE_H
#define RW_ENGINE_FLOW_PIPELINE_H

#include "engine/flow/demand.h"
#include "engine/flow/shapes.h"
#include "workload/workload.h"

/* The timings of one phase's exchanges, many of which are equal. Zero is the empty state. */
typedef struct {
    RW_VECTOR(rw_message_timing) distinct;
    RW_VECTOR(uint32_t) of_exchange; /* An index in `distinct`. */
} rw_timings;

/* A pipeline's chain of dependent steps on an idle fabric, in picoseconds. */
typedef struct {
    double time;
    double fill_time;    /* The part that does not grow with the steps. */
    double longest_send; /* Of one message. */
} rw_chain;

/* Calls with equal shapes, pacings and timings have one chain. Zero is the empty state. */
typedef struct {
    rw_map numbers; /* Holds an index in `known`, plus 1. */
    RW_VECTOR(rw_chain) known;
} rw_chain_cache;

/* Sets the delay of a profile with known solo rates to the pipeline's fill time, and limits its
 * rate to what the chain of steps allows. False when memory is short. */
bool rw_time_pipeline(rw_chain_cache *cache, rw_load_profile *profile, const rw_call *call,
                      const rw_shape *shape, const rw_timings *timings, rw_time step_latency,
                      rw_time overlap);

/* A rank begins its next run once its own part is done, as a chain's root does long before the last
 * rank. This is how much earlier than the end of a run the next one in effect begins: a time, or a
 * share of the run's latencies. */
typedef struct {
    rw_time time;
    double share;
} rw_overlap;

/* `timings` is NULL for a call of several phases. False when memory is
 * short. */
bool rw_find_overlap(const rw_call *call, const rw_shape *shape, const rw_timings *timings,
                     rw_time step_latency, rw_overlap *overlap);
void rw_chain_cache_free(rw_chain_cache *cache);

#endif
