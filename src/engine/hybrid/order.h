/* Makes each operation of a sample wait for those that it followed in the log, and then as long as
 * it did there. So operations that run slower as packets still overlap only what they would. */
#ifndef RW_ENGINE_HYBRID_ORDER_H
#define RW_ENGINE_HYBRID_ORDER_H

#include "engine/hybrid/holds.h"
#include "engine/hybrid/windows.h"

typedef struct {
    const rw_log *log;
    const rw_window *window;
    rw_holds *holds; /* Not owned. */
    /* Each GPU's joins and the messages to it, as lists from the latest back. */
    RW_VECTOR(struct rw_earlier_operation) earlier;
    uint32_t *latest; /* By GPU: an index in `earlier`, plus 1. */
} rw_order;

/* One part of a member. They must be added in the order of their intervals. */
typedef struct {
    uint32_t interval;
    uint32_t number;   /* Of its flow or its call, in the sample. */
    double time_scale; /* Of the wait before it. */
    bool is_cut;       /* A call that has lost steps. */
} rw_ordered;

/* False when memory is short. It must be freed either way. */
bool rw_order_init(rw_order *order, const rw_log *log, const rw_window *window, rw_holds *holds);
void rw_order_free(rw_order *order);
/* Adds `join` to a rank's program, after its waits. False when memory is short. */
bool rw_order_join(rw_order *order, rw_ordered call, const rw_job *job, uint32_t rank,
                   rw_operation join);
/* Holds the flow of a rank's message, if it follows anything. False when memory is short. */
bool rw_order_message(rw_order *order, rw_ordered message, rw_flow *flow);

/* A time of the log, in the window's sample. */
static inline rw_time rw_scaled_time(const rw_window *window, rw_time time) {
    return window->start + (rw_time)(window->scale * (double)RW_MAX(time - window->start, 0));
}

#endif
