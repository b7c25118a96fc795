/* The synchronization between two rounds. The workers' states are combined, and if the run has
 * several processes, they exchange the packets for each other's nodes. */
#ifndef RW_ENGINE_PACKET_CORE_SYNC_H
#define RW_ENGINE_PACKET_CORE_SYNC_H

#include "engine/packet/core/simulation.h"

typedef struct {
    rw_time next; /* The start of the next window that has work. */
    rw_time last_activity;
    uint64_t work, delivered;
    uint32_t out_of_memory, interrupted; /* Flags. */
    uint64_t violations;                 /* RW_BAD_* bits. It is wide so that no padding is sent. */
} rw_round_summary;

/* Combines the states of this process's workers. */
rw_round_summary rw_summarize_workers(const rw_simulation *sim);
/* Exchanges the last round's packets with the other processes, and adds their summaries to
 * `summary`. */
void rw_sync_processes(rw_simulation *sim, rw_round_summary *summary);

#endif
