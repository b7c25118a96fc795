/* The flow engine, which gives transfers max-min fair rates and simulates no packets.
 *
 * Its files, from the workload down to the links:
 * - messages.c and collectives.c turn the runner's work into tasks;
 * - shapes.c, call_routing.c, pipeline.c and call_totals.c list, route, time and add up a whole
 * call;
 * - network.c runs the tasks, and handles faults and timeouts;
 * - demand.c, paths.c and spread.c route a task's bytes into a load profile (load_profile.h);
 * - sharing.c decides which tasks need new rates, and max_min.c solves for them;
 * - links.c holds capacities and loads, with the links that symmetry.c finds equivalent merged. */
#ifndef RW_ENGINE_FLOW_ENGINE_H
#define RW_ENGINE_FLOW_ENGINE_H

#include "engine/engine.h"
#include "engine/flow/call_routing.h"
#include "engine/flow/hooks.h"

/* It runs on one thread of one process. */
extern const rw_engine_ops rw_flow_engine;

/* Call it before the engine runs. The hooks must outlive the engine. */
void rw_hook_flows(rw_engine *engine, const rw_flow_hooks *hooks);
/* Gives `read` the progress of each hooked operation that is sending. `now` is the last limit. */
void rw_read_flows(const rw_engine *engine, rw_time now, rw_flow_reader *read);
/* Once the run has ended: whether no switch port was a bottleneck, and it would give no warning. */
bool rw_flows_were_uncontended(const rw_engine *engine);
/* What runs share if their models differ only in the sizes of their collectives: the listed and
 * routed pairs of an all-to-all. Zero is the empty state. */
typedef struct {
    rw_shapes shapes;
    rw_call_router router;
} rw_size_cache;

/* Runs a new engine to its end in place of `run_until` and `finish`, and fills in only each job's
 * `completed` and `time`. That saves adding up what each pair has sent. */
rw_status rw_time_flows(rw_engine *engine, rw_size_cache *cache, rw_diag *diag);
void rw_size_cache_free(rw_size_cache *cache);
/* Ends the run as an interrupt does. */
void rw_interrupt_flows(rw_engine *engine);

#endif
