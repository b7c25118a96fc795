#include "engine/packet/core/simulation.h"

#include <stdlib.h>

#include "base/hash_table.h"
#include "base/huge_pages.h"
#include "engine/packet/core/observer.h"
#include "engine/packet/host/nic.h"
#include "engine/packet/host/pcie.h"
#include "switching/adaptive.h"

/* A node gets more inboxes only while all nodes together have fewer than
 * INBOX_BUDGET. */
enum { INBOX_BUDGET = 1 << 22, FEWEST_INBOXES = 4, TIER_CLASSES = 8 };

/* Allocates an array that starts on a cache line. It is not zeroed. */
static void *new_aligned(size_t count, size_t item_size) {
    void *memory = aligned_alloc(RW_CACHE_LINE, RW_MAX(count, 1) * item_size);
    rw_prefer_huge_pages(memory, count * item_size);
    return memory;
}

static void *new_aligned_zeroed(size_t count, size_t item_size) {
    void *memory = new_aligned(count, item_size);
    return memory ? memset(memory, 0, count * item_size) : NULL;
}

static bool allocate(rw_simulation *sim) {
    const rw_fabric *fabric = &sim->model->fabric;
    uint32_t nic_ports = fabric->first_port[fabric->nics],
             switch_ports = rw_port_count(fabric) - nic_ports;
    sim->hosts.nics = RW_NEW(rw_nic, fabric->nics);
    sim->hosts.ports = RW_NEW(rw_nic_port, nic_ports);
    sim->hosts.gpus = rw_has_local_links(fabric)
                          ? RW_NEW(rw_gpu_links, fabric->gpus + rw_pair_link_count(fabric))
                          : NULL;
    sim->hosts.pcie = RW_NEW(rw_pcie_link, (size_t)fabric->hosts * rw_pcie_links_per_host(fabric));
    sim->host_groups = RW_NEW(rw_host_group, sim->runner.partition_count);
    sim->switches = RW_NEW(rw_switch_node, fabric->switches.count);
    sim->switch_ports = new_aligned(switch_ports, sizeof *sim->switch_ports);
    sim->active_ports = RW_NEW(uint32_t, 2 * (size_t)switch_ports + fabric->switches.count);
    sim->node_of = RW_NEW(uint32_t, rw_device_count(fabric));
    sim->shards = new_aligned_zeroed(sim->shard_count, sizeof *sim->shards);
    sim->outboxes =
        new_aligned_zeroed(2 * (size_t)sim->shard_count * sim->shard_count, sizeof *sim->outboxes);
    return sim->hosts.nics && sim->hosts.pcie && sim->hosts.ports &&
           (sim->hosts.gpus || !rw_has_local_links(fabric)) && sim->host_groups && sim->switches &&
           sim->switch_ports && sim->active_ports && sim->node_of && sim->shards && sim->outboxes;
}

/* Returns which of `parts` nearly equal parts holds `item`. It is the inverse of rw_part_start. */
static uint32_t part_holding(uint32_t total, uint32_t parts, uint32_t item) {
    uint32_t each = total / RW_MAX(parts, 1), longer = total - each * parts;
    return item < longer * (each + 1) ? item / (each + 1) : (item - longer) / RW_MAX(each, 1);
}

static void assign_host_groups(rw_simulation *sim) {
    const rw_fabric *fabric = &sim->model->fabric;
    uint32_t partitions = sim->runner.partition_count;
    for (uint32_t w = 0; w < sim->shard_count; w++) {
        uint32_t first = (uint32_t)rw_part_start(partitions, sim->shard_count, w);
        sim->shards[w].host_groups = sim->host_groups + first;
        sim->shards[w].host_group_count =
            (uint32_t)rw_part_start(partitions, sim->shard_count, w + 1) - first;
    }
    for (rw_shard *shard = sim->own; shard < sim->own + sim->own_count; shard++)
        for (rw_host_group *host_group = shard->host_groups;
             host_group < shard->host_groups + shard->host_group_count; host_group++) {
            *host_group =
                (rw_host_group){.worker = &shard->worker,
                                .partition = &sim->runner.partitions[host_group - sim->host_groups],
                                .hosts = &sim->hosts,
                                .timer_at = RW_NEVER};
            host_group->partition->engine = host_group;
        }
    for (uint32_t nic = 0; nic < fabric->nics; nic++) {
        uint32_t partition = sim->runner.partition_of_host[nic / fabric->host.nics],
                 w = part_holding(partitions, sim->shard_count, partition);
        uint32_t first_port = fabric->first_port[nic];
        sim->node_of[nic] = w << RW_NODE_BITS |
                            (uint32_t)(sim->host_groups + partition - sim->shards[w].host_groups);
        if (rw_is_own(sim, nic))
            sim->hosts.nics[nic] = (rw_nic){sim->hosts.ports + first_port, nic, first_port,
                                            rw_ports_of(fabric, nic), .next_at = RW_NEVER};
    }
}

static bool is_odd(const rw_fabric *fabric, uint32_t device) {
    return rw_device_tier(fabric, device) % 2;
}

/* Each tier is cut into consecutive parts, one for each shard, as the hosts are. Generated fabrics
 * number a pod's switches together, so most cables then stay within one shard. */
static void assign_switches(rw_simulation *sim) {
    const rw_fabric *fabric = &sim->model->fabric;
    uint64_t total[TIER_CLASSES] = {0}, seen[TIER_CLASSES] = {0};
    for (uint32_t device = fabric->nics; device < rw_device_count(fabric); device++)
        total[rw_device_tier(fabric, device) % TIER_CLASSES]++;
    for (uint32_t device = fabric->nics; device < rw_device_count(fabric); device++) {
        uint32_t tier = rw_device_tier(fabric, device) % TIER_CLASSES;
        uint32_t w = (uint32_t)(seen[tier]++ * sim->shard_count / total[tier]);
        sim->node_of[device] =
            w << RW_NODE_BITS | (sim->shards[w].host_group_count + sim->shards[w].switch_count++);
    }
    for (uint32_t w = 0, first = 0; w < sim->shard_count; first += sim->shards[w++].switch_count)
        sim->shards[w].switches = sim->switches + first;
    for (uint32_t device = fabric->nics, active = 0; device < rw_device_count(fabric); device++) {
        if (!rw_is_own(sim, device))
            continue;
        rw_switch_port *ports = rw_switch_port_at(sim, fabric->first_port[device]);
        memset(ports, 0, rw_ports_of(fabric, device) * sizeof *ports);
        rw_switch_init(rw_shard_switch(rw_shard_of(sim, device), sim->node_of[device]), sim->model,
                       device, ports, sim->active_ports + active);
        active += (uint32_t)rw_switch_list_words(rw_ports_of(fabric, device));
    }
}

static rw_port_kind describe_port(const rw_simulation *sim, uint32_t port) {
    const rw_model *model = sim->model;
    const rw_fabric *fabric = &model->fabric;
    const rw_switching *switching = &model->network.switching;
    rw_port_scale scale = rw_scale_of_port(switching, fabric, port);
    bool faces_host = rw_peer_device(fabric, port) < fabric->nics;
    bool impaired = rw_port_link(fabric, port)->loss > 0 ||
                    rw_cable_has_faults(&model->faults, fabric->ports[port].cable);
    bool stamps = switching->signal && fabric->ports[port].device >= fabric->nics;
    bool spends_credit = switching->overflow == RW_CBFC && !faces_host;
    bool always_slow = impaired || spends_credit || sim->follows || switching->train;
    uint64_t byte_time = rw_byte_time(scale.rate), whole = byte_time >> RW_FRACTION_BITS;
    bool is_quick = whole << RW_FRACTION_BITS == byte_time && model->network.transport.header &&
                    whole * switching->packet <= INT32_MAX;
    return (rw_port_kind){
        .byte_time = byte_time,
        .quick_byte_time = is_quick ? (uint32_t)whole : 0,
        .delay = rw_port_delay(fabric, port),
        .slow_kinds = always_slow ? UINT32_MAX : stamps * (uint32_t)RW_STAMPED_KINDS,
        .impaired = impaired,
        .stamps = stamps,
        .spends_credit = spends_credit,
        .follows = sim->follows,
        .train_mtu = switching->train ? model->network.transport.mtu / switching->train : 0,
        .only_records_hops =
            !always_slow && switching->signal == RW_HOP_RECORDS && switching->tenants == 1,
        .rate = scale.rate,
        .round_trip = scale.round_trip,
        .marker = rw_marker_for(switching, scale, faces_host),
        .queue_limit = rw_queue_limit(switching, scale),
        .adaptive_step = rw_adaptive_step(switching, scale),
        .faces_host = faces_host,
        .counts_trains = switching->train && fabric->ports[port].device < fabric->nics,
    };
}

/* The properties of a port that all those in its rw_port_kind follow from. */
typedef struct {
    rw_rate rate;
    rw_time delay, round_trip;
    bool stamps, impaired, faces_host, counts_trains;
} kind_key;

typedef struct {
    rw_port_kind kind;
    kind_key key;
    UT_hash_handle hh;
} kind_entry;

/* Returns the one shared copy of a port's properties, or NULL when memory is short. */
static const rw_port_kind *intern_port_kind(rw_simulation *sim, kind_entry **kinds,
                                            rw_port_kind wanted) {
    kind_key key;
    memset(&key, 0, sizeof key); /* Its padding is hashed too. */
    key.rate = wanted.rate;
    key.delay = wanted.delay;
    key.round_trip = wanted.round_trip;
    key.stamps = wanted.stamps;
    key.impaired = wanted.impaired;
    key.faces_host = wanted.faces_host;
    key.counts_trains = wanted.counts_trains;
    kind_entry *entry;
    HASH_FIND(hh, *kinds, &key, sizeof key, entry);
    if (entry)
        return &entry->kind;
    entry = rw_arena_take(&sim->arena, sizeof *entry);
    if (!entry)
        return NULL;
    entry->kind = wanted;
    memcpy(&entry->key, &key, sizeof key);
    HASH_ADD(hh, *kinds, key, sizeof key, entry);
    return RW_HASH_HAS(entry) ? &entry->kind : NULL;
}

/* Allocates the state that only some networks need, and gives each port its initial link credit. */
static bool allocate_port_state(rw_simulation *sim) {
    const rw_fabric *fabric = &sim->model->fabric;
    const rw_switching *switching = &sim->model->network.switching;
    size_t tenants = switching->signal || switching->tenants > 1 ? switching->tenants : 0;
    bool credited = switching->overflow == RW_CBFC;
    sim->tenants = RW_NEW(rw_tenant, tenants * rw_port_count(fabric));
    sim->credits = RW_NEW(int64_t, credited ? rw_port_count(fabric) : 0);
    for (uint32_t device = fabric->nics;
         credited && sim->credits && device < rw_device_count(fabric); device++) {
        rw_buffer_plan plan = rw_plan_buffer(switching, fabric, device);
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++)
            sim->credits[fabric->ports[p].peer] =
                (int64_t)rw_link_credit(switching, fabric, p, &plan);
    }
    return sim->tenants && sim->credits;
}

/* Sets up this process's transmitters, and its windows. Gives the longest time from a
 * packet's first bit leaving to its arrival. Returns false when memory is short. */
static bool connect_ports(rw_simulation *sim, rw_time *longest_hop) {
    const rw_fabric *fabric = &sim->model->fabric;
    kind_entry *kinds = NULL;
    uint32_t port = 0;
    sim->lookahead = RW_MAX_LOOKAHEAD;
    /* A program that posts flows stops at each completion, and all nodes must then be at one time.
     */
    sim->is_staggered = !rw_takes_posts(&sim->model->workload);
    for (; port < rw_port_count(fabric); port++) {
        const rw_port_kind *kind = intern_port_kind(sim, &kinds, describe_port(sim, port));
        if (!kind)
            break;
        uint32_t device = fabric->ports[port].device;
        uint32_t own_worker = sim->node_of[device] >> RW_NODE_BITS;
        if (rw_is_own(sim, device))
            *rw_transmitter_at(sim, port) =
                (rw_transmitter){.kind = kind,
                                 .peer_node = sim->node_of[rw_peer_device(fabric, port)] ^
                                              own_worker << RW_NODE_BITS,
                                 .peer_port = fabric->ports[port].peer};
        if (rw_is_own(sim, device) && device >= fabric->nics) {
            rw_switch_node *node = rw_shard_switch(rw_shard_of(sim, device), sim->node_of[device]);
            node->least_queue_limit = RW_MIN(node->least_queue_limit, kind->queue_limit);
        }
        uint64_t sending =
            sim->model->network.switching.packet * kind->byte_time >> RW_FRACTION_BITS;
        sim->lookahead = RW_MIN(sim->lookahead, kind->delay);
        sim->is_staggered &= is_odd(fabric, fabric->ports[port].device) !=
                             is_odd(fabric, rw_peer_device(fabric, port));
        *longest_hop = RW_MAX(*longest_hop, kind->delay + (rw_time)sending);
    }
    HASH_CLEAR(hh, kinds);
    return port == rw_port_count(fabric);
}

static bool start_workers(rw_simulation *sim, const rw_result *result, rw_time longest_hop) {
    uint64_t nodes = sim->runner.partition_count + sim->model->fabric.switches.count;
    uint32_t inboxes = FEWEST_INBOXES;
    while (inboxes << sim->is_staggered < RW_MAX_SLOTS && inboxes * nodes < INBOX_BUDGET &&
           (inboxes - 2) * (sim->lookahead << sim->is_staggered) < longest_hop)
        inboxes *= 2;
    for (rw_shard *shard = sim->own; shard < sim->own + sim->own_count; shard++) {
        uint32_t count = shard->host_group_count + shard->switch_count;
        shard->worker =
            (rw_worker){.number = (uint32_t)(shard - sim->shards),
                        .header = sim->model->network.transport.header,
                        .mark_salt = rw_rng_for(sim->model->seed, RW_STREAM_MARKS, 0).state,
                        .model = sim->model,
                        .links = result->links,
                        .troubles = result->troubles,
                        .tenants = sim->tenants,
                        .credits = sim->credits};
        shard->due = RW_NEW(uint32_t, count);
        if (!rw_calendar_init(&shard->worker.calendar, count, (uint32_t)sim->lookahead,
                              sim->is_staggered, inboxes) ||
            !shard->due)
            return false;
    }
    return true;
}

rw_status rw_simulation_init(rw_simulation *sim, const rw_run_options *options, rw_result *result,
                             rw_diag *diag) {
    const rw_model *model = result->model;
    uint32_t processes = options->processes ? options->processes->count : 1;
    *sim = (rw_simulation){.model = model,
                           .processes = options->processes,
                           .own_count = RW_MIN(options->threads, RW_MAX_WORKERS / processes),
                           .follows = options->record && model->record.followed_count,
                           .convergence = rw_convergence_for(&model->routes, &model->faults,
                                                             model->network.convergence)};
    if (!sim->own_count)
        return rw_fail(diag, RW_EINPUT,
                       "%u ranks are over the limit of %d; start fewer, with more threads each",
                       processes, RW_MAX_WORKERS);
    sim->shard_count = sim->own_count * processes;
    RW_TRY(rw_runner_init(&sim->runner, &model->workload, rw_host_group_calls, diag));
    if (!allocate(sim) || !allocate_port_state(sim))
        return rw_fail_memory(diag);
    sim->own = sim->shards + (sim->processes ? sim->processes->rank * sim->own_count : 0);
    assign_host_groups(sim);
    assign_switches(sim);
    for (size_t i = 0; options->always_batches && i < model->fabric.switches.count; i++)
        if (sim->switches[i].least_batch != UINT32_MAX)
            sim->switches[i].least_batch = 1;
    rw_time longest_hop = 0;
    if (!connect_ports(sim, &longest_hop) || !start_workers(sim, result, longest_hop))
        return rw_fail_memory(diag);
    RW_TRY(rw_recording_begin(result, options, &sim->runner, sim->lookahead, diag));
    for (uint32_t w = 0; result->recording && w < sim->own_count; w++)
        if (!rw_observer_attach(&sim->own[w].worker, result->recording))
            return rw_fail_memory(diag);
    for (uint32_t i = 0; result->recording && i < model->record.charted_count; i++) {
        uint32_t port = model->record.charted[i], device = model->fabric.ports[port].device;
        if (rw_is_own(sim, device))
            rw_observer_chart(&rw_shard_of(sim, device)->worker, rw_transmitter_at(sim, port));
    }
    return RW_OK;
}

void rw_simulation_free(rw_simulation *sim) {
    const rw_fabric *fabric = &sim->model->fabric;
    for (uint32_t i = 0; sim->host_groups && i < sim->runner.partition_count; i++)
        rw_host_group_free(&sim->host_groups[i]);
    for (uint32_t i = 0; sim->hosts.nics && i < fabric->nics; i++)
        rw_nic_free(&sim->hosts.nics[i]);
    for (size_t i = 0; sim->switches && i < fabric->switches.count; i++)
        rw_switch_free(&sim->switches[i]);

    /* The nodes above keep state in their workers' arenas, so the workers go after them. */
    for (uint32_t w = 0; sim->shards && w < sim->shard_count; w++) {
        rw_observer_free(sim->shards[w].worker.observer);
        rw_worker_free(&sim->shards[w].worker);
        free(sim->shards[w].due);
    }
    for (size_t i = 0; sim->outboxes && i < 2 * (size_t)sim->shard_count * sim->shard_count; i++) {
        free(sim->outboxes[i].remote_events.items);
        free(sim->outboxes[i].hop_records.items);
    }
    for (size_t i = 0;
         sim->hosts.pcie && i < (size_t)fabric->hosts * rw_pcie_links_per_host(fabric); i++)
        free(sim->hosts.pcie[i].waiting.items);
    void *owned[] = {sim->hosts.pcie,  sim->hosts.nics, sim->hosts.ports,  sim->hosts.gpus,
                     sim->host_groups, sim->switches,   sim->switch_ports, sim->active_ports,
                     sim->shards,      sim->outboxes,   sim->tenants,      sim->credits,
                     sim->node_of};
    for (size_t i = 0; i < RW_LENGTH(owned); i++)
        free(owned[i]);
    rw_convergence_free(&sim->convergence);
    rw_arena_free(&sim->arena);
    rw_runner_free(&sim->runner);
}
