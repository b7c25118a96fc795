/* Routes one phase of a whole call, with the calls that are in lockstep with it.
 *
 * A large even all-to-all (see shapes.h) is routed only once for each communicator and epoch. Its
 * paths do not depend on its size, so at any other size its loads are scaled. */
#ifndef RW_ENGINE_FLOW_CALL_ROUTING_H
#define RW_ENGINE_FLOW_CALL_ROUTING_H

#include "engine/flow/call_state.h"
#include "engine/flow/pipeline.h"

/* Set `workload`, and zero the rest. */
typedef struct {
    const rw_workload *workload;
    rw_map scalable;    /* The routings that can be scaled, by shape, job and GPUs. */
    rw_timings timings; /* Of the last phase that has no such routing. */
} rw_call_router;

/* Adds the demands of the call's present phase to an empty draft. Returns their timings, which are
 * valid until the next call; NULL when memory is short. */
const rw_timings *rw_route_phase(rw_call_router *router, const rw_call_state *state,
                                 rw_profile_draft *draft);
void rw_call_router_free(rw_call_router *router);

#endif
