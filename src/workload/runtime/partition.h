/* Timers, message ids and sending, which the runner's files share. */
#ifndef RW_WORKLOAD_RUNTIME_PARTITION_H
#define RW_WORKLOAD_RUNTIME_PARTITION_H

#include <assert.h>

#include "workload/runtime/runner.h"

/* A timer's token has one of these kinds in its top bits, and an index below. */
typedef enum {
    RW_WAKE_FLOW,
    RW_WAKE_RANK,
    RW_WAKE_CHANNEL,
    RW_WAKE_HELD,
    RW_WAKE_BEGUN,
    RW_WAKE_ENDED
} rw_wake_kind;

enum { RW_WAKE_INDEX_BITS = RW_TOKEN_BITS - 3 };

/* Identifies one operation of one rank. `rank` indexes the runner's `ranks`. */
static inline uint64_t rw_operation_id(uint32_t rank, uint32_t operation) {
    return (uint64_t)rank << RW_OPERATION_BITS | operation;
}

static inline void rw_partition_wake(rw_partition *partition, rw_time at, rw_wake_kind kind,
                                     uint64_t index) {
    assert(at >= 0 && index < 1ULL << RW_WAKE_INDEX_BITS);
    partition->runner->calls.wake(partition->engine, at,
                                  (uint64_t)kind << RW_WAKE_INDEX_BITS | index);
}

static inline rw_partition *rw_partition_of_gpu(const rw_runner *runner, uint32_t gpu) {
    return &runner->partitions[runner->partition_of_host[rw_host_of_gpu(runner->workload->fabric,
                                                                        gpu)]];
}

/* Sends on the pair's connection, and fills in the message's job and GPUs from the pair. */
void rw_partition_send(rw_partition *partition, rw_traffic *pair, rw_message *message);

#endif
