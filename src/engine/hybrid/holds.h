/* Lets a sample's operations wait for others that end on other hosts. A rank's program cannot, so
 * whoever runs the engine hears of those ends, and releases what was held. */
#ifndef RW_ENGINE_HYBRID_HOLDS_H
#define RW_ENGINE_HYBRID_HOLDS_H

#include "engine/engine.h"

typedef struct {
    uint32_t awaited; /* A flow, or a call with RW_LEFT_CALL, which all its ranks must leave. */
    rw_held held;
    rw_time delay; /* From that end to the release. */
} rw_hold;

typedef RW_VECTOR(rw_hold) rw_holds;

/* Must follow the last addition. */
void rw_sort_holds(rw_holds *holds);
/* Empties the engine's completions. `ranks_left` is by call, and begins each run as zeros. */
void rw_release_holds(const rw_holds *holds, rw_engine *engine, uint32_t *ranks_left);

#endif
