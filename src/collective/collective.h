/* Choosing and planning a collective algorithm, and what the built-in ones share. Nothing in this
 * folder does I/O. */
#ifndef RW_COLLECTIVE_COLLECTIVE_H
#define RW_COLLECTIVE_COLLECTIVE_H

#include <stddef.h>

#include "base/numbers.h"
#include "base/registry.h"
#include "collective/group.h"

enum { RW_PEERS_AT_ONCE = 64, RW_MAX_STEPS = 1 << 30, RW_TREE_ROUND_STEPS = 6 };

/* For the live library, which has rules of its own to choose among these. */
extern const rw_algorithm_ops rw_ring_algorithm, rw_tree, rw_halving_doubling, rw_direct, rw_hdrm,
    rw_hierarchical;
/* For the model of NCCL. */
extern const rw_algorithm_ops rw_nvls, rw_nvls_tree, rw_pat, rw_grouped_sends;

/* The algorithms that a run may choose from, each with the values of its keys. */
typedef struct rw_algorithm_set {
    uint32_t count;
    const rw_algorithm_ops *algorithms[RW_MAX_MODULES];
    const void *params[RW_MAX_MODULES];
} rw_algorithm_set;

extern const rw_algorithm_set rw_builtin_algorithms;
extern const char *const rw_collective_names[RW_COLLECTIVES];

/* Takes our names and those of nccl-tests, such as all_reduce_perf. RW_COLLECTIVES for any other.
 */
rw_collective rw_collective_named(const char *name);

static inline bool rw_algorithm_runs(const rw_algorithm_ops *algorithm, rw_collective collective) {
    return algorithm->collectives >> collective & 1;
}

/* What the algorithm needs and the schedule's group lacks, or NULL. */
const char *rw_algorithm_objection(const rw_algorithm_ops *algorithm, rw_schedule schedule);
/* Sets the schedule's algorithm, which must be able to run its collective, and plans the steps. */
void rw_schedule_plan(rw_schedule *schedule, const rw_algorithm_ops *algorithm);
/* One step of a planned schedule. Empty transfers are left out, unless they are signals. */
rw_step rw_schedule_step(const rw_schedule *schedule, uint32_t rank, uint32_t channel,
                         uint32_t index);
/* The first step after `index` in which a channel's peers or sizes may differ from that one's.
 * Until then each step is received one step later than the one before it. */
uint32_t rw_steps_are_alike_until(const rw_schedule *schedule, uint32_t index);
/* Whether `algorithm: auto` considers the algorithm for this schedule. */
bool rw_is_candidate(const rw_algorithm_ops *algorithm, const rw_schedule *schedule);
/* Lists those candidates, cheapest first, and returns their number. */
uint32_t rw_rank_algorithms(rw_schedule schedule, const rw_costs *costs,
                            const rw_algorithm_ops *ranked[RW_MAX_MODULES]);

/* Whether NCCL, with its default settings and no in-switch reduction, may run it this way. */
static inline bool rw_nccl_has(const rw_algorithm_ops *algorithm, rw_collective collective) {
    return algorithm->nccl_collectives >> collective & 1;
}

/* Every algorithm moves the same payload between ranks: this many times the size. */
uint64_t rw_buffers_moved(rw_collective collective, uint32_t ranks);
/* Bus bandwidth over algorithm bandwidth, as nccl-tests defines it. */
double rw_bus_factor(rw_collective collective, uint32_t ranks);

/* With RW_HOT_RECEIVERS, the bytes that a rank receives over the mean. */
static inline double rw_hot_share(double skew, uint32_t rank, uint32_t ranks) {
    return 1 + skew * ((2.0 * rank + 1) / ranks - 1);
}

/* The steps of a round of NVLS: a receive from and a send to each GPU, and five for the tree. */
static inline uint32_t rw_nvls_round_steps(uint32_t gpus) {
    return 2 * gpus + 5;
}

/* What the built-in algorithms share. */

/* One exchange of halving-doubling over `whole`, for the rank whose number within the exchange is
 * `label`. */
void rw_step_halve(rw_step *step, rw_span whole, uint32_t label, uint32_t level, bool halving,
                   uint32_t partner, uint32_t index);
/* Sets the window of a pipeline: deep enough to cover a round trip, and no deeper, since the queue
 * would delay the other channels' chunks. */
void rw_set_pipeline_window(rw_schedule *schedule, uint64_t chunk);
/* The time of an all-to-all that serves one peer at a time. */
double rw_serial_exchange_cost(const rw_schedule *schedule, const rw_costs *costs);
/* The time for a rank's bytes when they spread evenly over all other ranks. */
double rw_spread_cost(const rw_schedule *schedule, const rw_costs *costs, double bytes);

#endif
