/* What every engine does: it is created from a model, runs in one step or many, and fills a result.
 * Where it pauses has no effect on the result. */
#ifndef RW_ENGINE_ENGINE_H
#define RW_ENGINE_ENGINE_H

#include "result/result.h"

/* An end, as `complete` of rw_engine_calls reports it. */
typedef struct {
    rw_time at;
    uint32_t flow;
} rw_completion;

typedef RW_VECTOR(rw_completion) rw_completions;

typedef enum { RW_STOP_AT_LIMIT, RW_STOP_AT_COMPLETION } rw_stop;

/* The first member of each engine's own state. */
typedef struct {
    const struct rw_engine_ops *ops;
    rw_runner *runner;
    rw_time now; /* The earliest time at which a flow can still start. */
    /* Nothing is left to happen, until a flow is posted. An interrupted engine stays so. */
    bool has_ended;
    rw_completions completions; /* In order of time. The caller empties the list as it likes. */
} rw_engine;

/* With several processes, all make the same calls with the same arguments, and none posts. */
typedef struct rw_engine_ops {
    const char *name;
    /* `result` is initialised from the model. It and `options` must outlive the engine. `*engine`
     * must be destroyed even on failure, unless it is NULL. */
    rw_status (*create)(const rw_run_options *options, rw_result *result, rw_engine **engine,
                        rw_diag *diag);
    /* Starts the flow that rw_model_post_flow has just added, at or after `now`. */
    rw_status (*post_flow)(rw_engine *engine, uint32_t index, rw_diag *diag);
    /* Starts a held flow, or ends a held operation, at or after `now`. */
    void (*release)(rw_engine *engine, rw_held held, rw_time at);
    /* Runs to `limit`, or to the end with RW_NEVER. RW_STOP_AT_COMPLETION also stops as soon as the
     * engine can once `completions` has an entry. */
    rw_status (*run_until)(rw_engine *engine, rw_time limit, rw_stop stop, rw_diag *diag);
    /* Fills in the result. Call it once, when the engine has ended. A job that could not finish is
     * no failure: the result says why. */
    rw_status (*finish)(rw_engine *engine, rw_diag *diag);
    void (*destroy)(rw_engine *engine);
} rw_engine_ops;

#endif
