/* A shape is what a schedule's ranks send to each other, whichever GPUs they are on. The calls of
 * equal replicas and stages have one shape, which is listed once. */
#ifndef RW_ENGINE_FLOW_SHAPES_H
#define RW_ENGINE_FLOW_SHAPES_H

#include "base/map.h"
#include "collective/phases.h"

typedef struct {
    uint64_t key;
    rw_exchanges exchanges; /* Read their bytes with rw_exchange_at. */
    /* An all-to-all in which each rank sends one block to each other, in one phase. It is the shape
     * of every size that divides evenly among the ranks. */
    bool is_even;
} rw_shape;

/* Zero is the empty state. */
typedef struct {
    rw_map by_key;
} rw_shapes;

/* The shape of a planned schedule, which `shapes` owns. NULL when memory is short. */
const rw_shape *rw_shape_of(rw_shapes *shapes, const rw_schedule *schedule);
bool rw_shapes_are_even(const rw_shapes *shapes);
void rw_shapes_free(rw_shapes *shapes);

/* A 63-bit hash of some words, as a key for a map. */
uint64_t rw_key_of_words(const uint64_t *words, size_t count);
uint64_t rw_bits_of(double value);

static inline rw_exchange rw_exchange_at(const rw_shape *shape, const rw_schedule *schedule,
                                         size_t index) {
    rw_exchange exchange = shape->exchanges.items[index];
    if (shape->is_even)
        exchange.bytes = schedule->size / schedule->group->ranks;
    return exchange;
}

#endif
