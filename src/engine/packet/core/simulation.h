/* All the state of a packet-level run, and how it is divided among the workers. */
#ifndef RW_ENGINE_PACKET_CORE_SIMULATION_H
#define RW_ENGINE_PACKET_CORE_SIMULATION_H

#include "engine/packet/host/host_group.h"
#include "engine/packet/switch/switch.h"
#include "fabric/convergence.h"

/* A shard is a worker and the nodes that it owns. Its nodes are numbered from 0, host groups
 * first. */
typedef struct {
    rw_worker worker;
    rw_host_group *host_groups;
    rw_switch_node *switches;
    uint32_t host_group_count, switch_count;
    uint32_t *due; /* Scratch space: the nodes that run in this round. */
    uint64_t work; /* Nodes run plus packets received, in the last round. */
    /* The start of the next window in which it has work, or in which a packet that it sent to
     * another worker arrives. */
    rw_time next;
} rw_shard;

/* Every process has the same number of shards. It allocates the arrays for the whole fabric, but
 * touches only its own shards' parts, so the other parts take no physical memory. */
typedef struct {
    const rw_model *model;
    rw_convergence convergence;
    rw_runner runner;
    rw_hosts hosts;
    rw_host_group *host_groups; /* By partition. */
    rw_switch_node *switches;   /* Grouped by shard. */
    rw_switch_port *switch_ports;
    uint32_t *active_ports;
    rw_tenant *tenants;
    int64_t *credits;
    uint32_t *node_of;           /* By device: its worker, above its number there. */
    rw_process_group *processes; /* NULL unless the run has several processes. */
    /* The shards of all processes, and the first of this process's `own_count`. */
    rw_shard *shards, *own;
    uint32_t shard_count, own_count;
    bool follows; /* Some flows are followed hop by hop. */
    /* Indexed by the parity of the round, then the sending worker, then the receiving one. A worker
     * reads the last round's outboxes while the others write this round's. */
    rw_outbox *outboxes;
    uint64_t rounds;
    rw_round round;
    rw_time lookahead; /* The shortest cable's delay; see calendar.h. */
    bool is_staggered;
    rw_arena arena;
} rw_simulation;

/* The simulation must not move, and must be freed even if this fails. */
rw_status rw_simulation_init(rw_simulation *sim, const rw_run_options *options, rw_result *result,
                             rw_diag *diag);
void rw_simulation_free(rw_simulation *sim);

static inline rw_shard *rw_shard_of(const rw_simulation *sim, uint32_t device) {
    return &sim->shards[sim->node_of[device] >> RW_NODE_BITS];
}

static inline bool rw_is_own(const rw_simulation *sim, uint32_t device) {
    return (size_t)(rw_shard_of(sim, device) - sim->own) < sim->own_count;
}

/* `node` may have its worker's number in the bits above RW_NODE_BITS. */
static inline rw_switch_node *rw_shard_switch(const rw_shard *shard, uint32_t node) {
    return &shard->switches[(node & ((1U << RW_NODE_BITS) - 1)) - shard->host_group_count];
}

static inline rw_switch_port *rw_switch_port_at(const rw_simulation *sim, uint32_t port) {
    const rw_fabric *fabric = &sim->model->fabric;
    return &sim->switch_ports[port - fabric->first_port[fabric->nics]];
}

static inline rw_transmitter *rw_transmitter_at(const rw_simulation *sim, uint32_t port) {
    const rw_fabric *fabric = &sim->model->fabric;
    return port < fabric->first_port[fabric->nics] ? &sim->hosts.ports[port].tx
                                                   : &rw_switch_port_at(sim, port)->tx;
}

static inline rw_outbox *rw_outboxes_of(const rw_simulation *sim, uint64_t round, uint32_t sender) {
    return sim->outboxes + (round % 2 * sim->shard_count + sender) * sim->shard_count;
}

#endif
