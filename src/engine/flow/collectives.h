/* Runs the collectives that are taken whole, and not message by message. Each phase is one task,
 * which begins when the data of the one before has arrived. */
#ifndef RW_ENGINE_FLOW_COLLECTIVES_H
#define RW_ENGINE_FLOW_COLLECTIVES_H

#include "engine/flow/call_routing.h"

/* Set `network`, `runner` and the router's workload, and zero the rest. */
typedef struct {
    rw_network *network;
    rw_runner *runner;
    rw_call_router router;
    rw_shapes shapes;
    rw_chain_cache chains;
    rw_call_state *calls; /* By the workload's calls; NULL until the first begins. */
    size_t cached_loads;  /* The loads of all profiles that are cached for a later run, which have a
                             limit. */
} rw_collectives;

/* Implements `collect` of rw_engine_calls. */
void rw_collectives_begin(rw_collectives *collectives, uint32_t number);
void rw_collectives_on_phase(rw_collectives *collectives, uint32_t number);
void rw_collectives_on_end(rw_collectives *collectives, uint32_t number);
/* When the last message of a job's whole calls was acknowledged, or 0. */
rw_time rw_collectives_end(const rw_collectives *collectives, uint32_t job);
/* Tells the runner what each pair has sent, once the network has halted. */
void rw_collectives_conclude(rw_collectives *collectives);
void rw_collectives_free(rw_collectives *collectives);

#endif
