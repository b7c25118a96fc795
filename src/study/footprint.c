#include "study/footprint.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "collective/volume.h"
#include "engine/flow/paths.h"
#include "transport/mechanisms.h"
#include "workload/dictionary.h"

/* The bytes that each object takes, in round figures from measured runs. A PAIR is a sender and a
 * receiver, which is a row of flows.csv. */
#define PORT 180.0
#define RECORDED_PORT 110.0
#define PAIR_LINK 72.0
#define PAIR 200.0
#define QUEUE_PAIR 700.0
#define PACKET 110.0
#define HOP_RECORDS 250.0
#define FLOW 400.0
#define LOAD 60.0
#define RANK 400.0
#define CHANNEL 56.0
#define LARGEST_SAMPLE 1e9 /* Its budget of packets limits its connections. */
/* The data that a NIC has in flight and in queues, in bandwidth-delay products. */
#define WINDOWS 2.0

typedef struct {
    double pairs, ranks, channels;
    /* Those that cross the fabric at once. `flows` counts the ones that belong to no collective. */
    double connections, flows;
    double bytes; /* The bytes that those connections have to send. */
    double senders;
} demand;

typedef struct {
    const rw_fabric *fabric;
    const rw_communicator *communicator;
    rw_map peers;
    double remote_peers, remote_bytes;
} sample;

static bool add_volume(void *context, uint32_t from, rw_volume volume) {
    sample *s = context;
    bool is_remote =
        !rw_local_rate(s->fabric, s->communicator->gpus[from], s->communicator->gpus[volume.to]);
    rw_map_entry *entry = rw_map_add(&s->peers, volume.to);
    s->remote_peers += is_remote && entry && !entry->number++;
    s->remote_bytes += is_remote ? (double)volume.bytes : 0;
    return entry;
}

/* Adds the collectives' demand, taking the middle rank as typical of all. A communicator's calls
 * mostly use the same pairs, so only its first call with each algorithm counts. */
static void add_calls(const rw_workload *workload, demand *d) {
    rw_dictionary seen = {0};
    for (const rw_call *call = workload->calls.items;
         call < workload->calls.items + workload->calls.count; call++) {
        uint32_t ranks = call->communicator->group.ranks;
        const void *key[] = {call->communicator, call->schedule.algorithm};
        uint32_t *calls = rw_dictionary_add(&seen, (const void *)key, sizeof key);
        d->channels += call->whole ? 0 : (double)ranks * call->schedule.channels;
        if (!calls || (*calls)++)
            continue;
        sample s = {workload->fabric, call->communicator, {0}, 0, 0};
        for (uint32_t channel = 0; channel < call->schedule.channels; channel++)
            rw_channel_volumes(&call->schedule, ranks / 2, channel, add_volume, &s);
        d->pairs += (double)s.peers.count * ranks;
        d->connections += s.remote_peers * ranks;
        d->bytes += s.remote_bytes * ranks;
        d->senders += s.remote_peers > 0 ? ranks : 0;
        free(s.peers.entries);
    }
    rw_dictionary_clear(&seen);
}

/* The flows that start first in each job are taken as the peak number of concurrent flows. */
static demand demand_of(const rw_workload *workload) {
    demand d = {.pairs = (double)workload->flows.count};
    for (const rw_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++) {
        d.ranks += rw_has_programs(job) ? job->ranks : 0;
        for (uint32_t i = job->first_flow; i < job->first_flow + job->flow_count; i++) {
            const rw_flow *flow = &workload->flows.items[i];
            bool is_first = flow->waits_on == RW_NONE &&
                            flow->start <= workload->flows.items[job->first_flow].start;
            d.flows += is_first;
            d.bytes += is_first ? (double)flow->bytes : 0;
        }
    }
    d.connections = d.senders = d.flows;
    add_calls(workload, &d);
    return d;
}

static double packet_engine_bytes(const rw_model *model, const demand *d) {
    const rw_transport *transport = &model->network.transport;
    const rw_balance_ops *balance = transport->balance;
    double queue_pairs = (balance->traits & RW_BALANCE_PATH_PER_PORT)
                             ? rw_ports_of(&model->fabric, 0)
                         : (balance->traits & RW_BALANCE_PAIR_PER_PATH) ? transport->paths
                                                                        : 1;
    double window =
        WINDOWS * rw_bytes_in(transport->round_trip, (double)rw_nic_rate(&model->fabric, 0));
    double packets = fmin(d->bytes, fmin(d->senders, model->fabric.nics) * window) / transport->mtu;
    return d->connections * queue_pairs * QUEUE_PAIR +
           packets *
               (PACKET + (model->network.switching.signal == RW_HOP_RECORDS ? HOP_RECORDS : 0));
}

/* The number of links that the flow engine tracks for one flow: those of each of its paths or, with
 * spraying, all links between the two leaves. */
static double links_of_a_flow(const rw_model *model) {
    const rw_fabric *fabric = &model->fabric;
    const rw_network_settings *network = &model->network;
    /* Equivalent links are merged, which leaves one on each tier for each port of the NIC. */
    bool merges = rw_spreads_every_connection(model);
    bool spreads = merges || network->transport.balance->choose ||
                   (network->transport.balance->traits & RW_BALANCE_PATH_PER_PORT);
    double links = 0, paths = 1;
    for (uint32_t device = 0, next = 0; next != RW_NONE; device = next) {
        double up = 0;
        next = RW_NONE;
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++)
            if (rw_device_tier(fabric, rw_peer_device(fabric, p)) >
                rw_device_tier(fabric, device)) {
                next = rw_peer_device(fabric, p);
                up++;
            }
        paths = merges && device && up > 0 ? paths : paths * up;
        links += 2 * (spreads || next == RW_NONE ? paths : network->transport.paths);
    }
    return links;
}

uint64_t rw_footprint(const rw_model *model, const rw_run_options *options) {
    demand d = demand_of(&model->workload);
    double ports = rw_port_count(&model->fabric),
           each = d.pairs * PAIR + d.ranks * RANK + d.channels * CHANNEL + 1;
    double shared = ports * (PORT + (options->record ? RECORDED_PORT : 0)) +
                    rw_pair_link_count(&model->fabric) * PAIR_LINK;
    if (model->engine != RW_PACKET_ENGINE) {
        double flows = each + shared + d.flows * (FLOW + links_of_a_flow(model) * LOAD);
        /* The hybrid engine also holds a log, and a sample with ports and packets of its own. */
        return (uint64_t)(model->engine == RW_HYBRID_ENGINE
                              ? 2 * flows + fmin(packet_engine_bytes(model, &d), LARGEST_SAMPLE)
                              : flows);
    }
    shared += packet_engine_bytes(model, &d);
    return (uint64_t)(each + shared / (options->processes ? options->processes->count : 1));
}

rw_status rw_check_footprint(const rw_model *model, const rw_run_options *options, uint64_t memory,
                             rw_diag *diag) {
    uint64_t needed = rw_footprint(model, options);
    if (needed <= memory)
        return RW_OK;
    return rw_fail(
        diag, RW_ESYSTEM,
        "this run needs about %s of memory, and has %s; use %s, or give --memory to try anyway",
        rw_spell_rounded(needed, RW_SIZE).text, rw_spell_rounded(memory, RW_SIZE).text,
        model->engine == RW_FLOW_ENGINE
            ? "fewer GPUs or flows"
            : "'engine: flow', more machines under mpirun, or fewer GPUs");
}
