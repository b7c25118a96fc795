/* How far a whole call has come. collectives.c keeps it, and call_totals.c reads it at the end. */
#ifndef RW_ENGINE_FLOW_CALL_STATE_H
#define RW_ENGINE_FLOW_CALL_STATE_H

#include "engine/flow/network.h"
#include "engine/flow/pipeline.h"

typedef struct {
    size_t first;             /* Its exchanges run from this index to the next phase's `first`. */
    rw_load_profile *profile; /* Cached from an earlier run, or NULL. */
    rw_time latency;          /* The software's, before its messages leave. */
    rw_time first_start, last_end;
} rw_phase_state;

typedef struct rw_call_state {
    rw_traffic_source source;
    const rw_call *call;
    const rw_shape *shape;
    rw_phase_state *phases; /* An extra entry ends the last phase. NULL until the first run. */
    uint32_t phase_count, phase;
    uint32_t calls; /* That it stands for: its own, and any in lockstep with it. */
    uint64_t runs;  /* Completed so far. */
    uint32_t batch; /* The runs that are under way. Each phase is done for all of them at once. */
    rw_overlap overlap;
    rw_time latencies; /* Of its present run so far, before any lead is taken off. */
    rw_time lead;      /* Its fast ranks are this far ahead, which its next latencies use up. */
} rw_call_state;

#endif
