#include "engine/packet/core/stall.h"

#include <stdlib.h>

#include "engine/packet/host/connection.h"
#include "engine/packet/switch/aggregation.h"
#include "engine/packet/switch/final_state.h"

enum { NAMED_SWITCHES = 8 };

static void find_waits(const rw_simulation *sim, uint32_t device, rw_port_wait *waits) {
    const rw_fabric *fabric = &sim->model->fabric;
    const rw_shard *shard = rw_shard_of(sim, device);
    uint32_t first = fabric->first_port[device], end = fabric->first_port[device + 1];
    bool any = false;
    for (uint32_t port = first; port < end; port++)
        if (rw_transmitter_at(sim, port)->paused) {
            waits[port].paused = true;
            any = true;
        }
    for (uint32_t port = first; any && device >= fabric->nics && port < end; port++)
        waits[port].held_at =
            rw_switch_paused_port_holding(rw_shard_switch(shard, sim->node_of[device]),
                                          &shard->worker, port) +
            1;
}

bool rw_find_stall_facts(const rw_simulation *sim, rw_stall_facts *facts) {
    const rw_fabric *fabric = &sim->model->fabric;
    *facts = (rw_stall_facts){RW_NEW(rw_failure, sim->model->workload.job_count),
                              RW_NEW(rw_port_wait, rw_port_count(fabric))};
    if (!facts->failures || !facts->waits)
        return false;
    for (uint32_t device = 0; device < rw_device_count(fabric); device++)
        if (rw_is_own(sim, device))
            find_waits(sim, device, facts->waits);
    for (uint32_t i = 0; i < sim->runner.partition_count; i++)
        for (const rw_map_entry *entry = NULL;
             rw_map_next(&sim->host_groups[i].queue_pairs, &entry);) {
            const rw_queue_pair *pair = entry->pointer;
            const rw_connection *connection = pair->connection;
            if (connection->failed_at != RW_NEVER && pair == connection->pairs[0])
                rw_note_failure(&facts->failures[connection->job], connection->failed_at,
                                pair->nic->number,
                                pair->sender.connection & RW_TREE_CONNECTION
                                    ? rw_peer_device(fabric, pair->nic->first_port)
                                    : pair->to,
                                connection->is_livelocked);
        }
    for (size_t i = 0; i < fabric->switches.count; i++)
        rw_aggregator_note_failures(&sim->switches[i], fabric, facts->failures);
    return true;
}

void rw_stall_facts_free(rw_stall_facts *facts) {
    free(facts->failures);
    free(facts->waits);
}

void rw_pack_stall_facts(const rw_stall_facts *facts, const rw_model *model,
                         rw_pack_buffer *buffer) {
    rw_pack(buffer, facts->failures, model->workload.job_count * sizeof *facts->failures);
    rw_pack_used(buffer, facts->waits, rw_port_count(&model->fabric), sizeof *facts->waits);
}

void rw_merge_stall_facts(rw_stall_facts *facts, const rw_model *model, rw_pack_buffer *buffer) {
    for (rw_failure part, *all = facts->failures; all < facts->failures + model->workload.job_count;
         all++) {
        RW_TAKE(buffer, part);
        if (!part.count)
            continue;
        rw_note_failure(all, part.at, part.from, part.to, part.is_livelocked);
        all->count += part.count - 1;
        all->last_at = RW_MAX(all->last_at, part.last_at);
    }
    rw_unpack_used(buffer, facts->waits, sizeof *facts->waits);
}

/* When nothing moves, each paused port waits for another paused port, so following them must lead
 * into a cycle. */
static void describe_pause_cycle(const rw_model *model, const rw_port_wait *waits, char *text) {
    const rw_fabric *fabric = &model->fabric;
    uint32_t port = 0, ports = rw_port_count(fabric);
    while (port < ports && !waits[port].paused)
        port++;
    if (port == ports)
        return;
    /* Brent's cycle detection: the mark jumps to the walker at each power of two, until the walker
     * meets it. */
    uint32_t mark = RW_NONE;
    for (uint64_t step = 1; port != mark && port != RW_NONE; step++) {
        mark = (step & (step - 1)) == 0 ? port : mark;
        port = waits[fabric->ports[port].peer].held_at - 1;
    }
    if (port == RW_NONE)
        return;
    rw_append_device(text, fabric,
                     model->network.switching.overflow == RW_CBFC
                         ? "credit loop, a cycle of ports that wait for credit: "
                         : "PFC deadlock, a cycle of pauses: ",
                     fabric->ports[port].device);
    for (int named = 0; named == 0 || (port != mark && named < NAMED_SWITCHES); named++) {
        rw_append_device(text, fabric, " -> ", rw_peer_device(fabric, port));
        port = waits[fabric->ports[port].peer].held_at - 1;
    }
    rw_append(text, RW_MESSAGE_BYTES, port == mark ? "; " : " -> ...; ");
}

rw_status rw_explain_stalls(const rw_stall_facts *facts, rw_ending ending, rw_result *result,
                            rw_diag *diag) {
    char cause[RW_MESSAGE_BYTES] = "";
    if (ending == RW_RAN_OUT)
        describe_pause_cycle(result->model, facts->waits, cause);
    return rw_give_reasons(result, ending, cause, facts->failures, diag);
}
