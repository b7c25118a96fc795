/* Runs the nodes that have work in a round. */
#ifndef RW_ENGINE_PACKET_CORE_ROUND_H
#define RW_ENGINE_PACKET_CORE_ROUND_H

#include "engine/packet/core/simulation.h"

/* Runs each of the shard's due nodes through the round at which its calendar is open. */
void rw_run_due_nodes(const rw_simulation *sim, rw_shard *shard);

#endif
