#include "analysis/bound.h"

#include <assert.h>
#include <stdlib.h>

#include "base/prefetch.h"
#include "base/time_sort.h"
#include "fabric/distance.h"
#include "workload/relay.h"
#include "workload/triggers.h"

enum { LONGEST_CHAIN = 1 << 20, FLOWS_AHEAD = 8 };
enum { WITHIN_HOST = RW_MAX_LEVELS, TREE_CABLE };

/* A cut is the boundary of one region of the fabric, or one GPU's link within its host, in one
 * direction. Times are picoseconds. */
typedef struct {
    double clear_at; /* The earliest time at which all its bytes can have crossed. */
    double tail;     /* The least delay that any of its transfers adds to that. */
    uint64_t key;
} cut_load;

/* A flow's picoseconds on an idle fabric. */
typedef struct {
    double sending, forward_delay, ack_delay;
} lone_flow;

typedef struct {
    const rw_model *model;
    lone_flow *lone_flows; /* By flow. */
    rw_distances distances;
    rw_map cuts; /* By a cut's key: an index in `loads`, plus 1. */
    RW_VECTOR(cut_load) loads;
    bool without_delays; /* Leaves out the delays of cables, switches and steps. */
    bool is_striped; /* Some of the job's messages are a library's, which no pair link limits. */
    bool out_of_memory;
} bound_finder;

typedef struct {
    uint64_t key;
    double rate;
} cut;

/* A transfer between two GPUs that has no relay. */
typedef struct {
    cut cuts[2 * RW_MAX_LEVELS];
    uint32_t cut_count;
    double bytes;                    /* On the wire. */
    double forward_delay, ack_delay; /* Picoseconds. */
    double lead;                     /* From its start until its first byte can leave. */
} transfer;

static void add_cut(transfer *t, uint32_t level, bool inward, uint32_t region, double rate) {
    t->cuts[t->cut_count++] = (cut){(uint64_t)(2 * level + inward) << 32 | region, rate};
}

/* Local cuts are numbered in three ranges: NVLink by GPU, PCIe by GPU, and the pair links. */
static void add_local_cuts(const bound_finder *f, transfer *t, uint32_t from, uint32_t to) {
    const rw_fabric *fabric = &f->model->fabric;
    bool is_nvlink = rw_share_nvlink(fabric, from, to);
    const uint32_t ends[] = {from, to}, pair = rw_pair_link(fabric, from, to);
    for (int inward = 0; inward < 2; inward++)
        add_cut(t, WITHIN_HOST, inward, (is_nvlink ? 0 : fabric->gpus) + ends[inward],
                (double)(is_nvlink ? rw_gpu_link_rate(fabric, ends[inward]) : fabric->host.pcie));
    if (pair != RW_NONE && !f->is_striped)
        add_cut(t, WITHIN_HOST, false, 2 * fabric->gpus + pair,
                (double)rw_pair_link_rate(fabric, pair));
}

/* Fills in a transfer, with no delays. Returns whether it stays within a host. */
static bool find_cuts(const bound_finder *f, transfer *t, uint32_t from, uint32_t to,
                      uint64_t payload) {
    const rw_fabric *fabric = &f->model->fabric;
    const rw_regions *regions = &f->model->regions;
    t->cut_count = 0;
    t->lead = t->forward_delay = t->ack_delay = 0;
    if (rw_local_rate(fabric, from, to)) {
        t->bytes = (double)payload;
        add_local_cuts(f, t, from, to);
        return true;
    }
    from = rw_nic_of_gpu(fabric, from);
    to = rw_nic_of_gpu(fabric, to);
    t->bytes = (double)rw_wire_bytes(&f->model->network.transport, payload);
    for (uint32_t level = 0; level < regions->levels; level++) {
        uint32_t source = regions->region_of[level][from], sink = regions->region_of[level][to];
        if (source == sink)
            break;
        add_cut(t, level, false, source, regions->capacity[level][source]);
        add_cut(t, level, true, sink, regions->capacity[level][sink]);
    }
    return false;
}

static transfer transfer_between(bound_finder *f, uint32_t from, uint32_t to, uint64_t payload) {
    const rw_fabric *fabric = &f->model->fabric;
    transfer t; /* Clearing all its cuts would double the cost of a pair. */
    bool is_local = find_cuts(f, &t, from, to, payload);
    if (is_local && !f->without_delays)
        t.forward_delay = (double)rw_local_latency(fabric, from, to);
    else if (!f->without_delays)
        t.forward_delay = t.ack_delay = (double)rw_least_delay(
            &f->distances, rw_nic_of_gpu(fabric, from), rw_nic_of_gpu(fabric, to));
    return t;
}

/* A sum crosses the NICs' own cables, and takes at least the delay between any two members. Further
 * up it merges with the other members' bytes, and its acknowledgement comes from the leaf. */
static transfer summed_transfer(bound_finder *f, uint32_t from, uint32_t to, uint64_t payload) {
    transfer t = transfer_between(f, from, to, payload);
    t.cut_count = 2;
    t.ack_delay = 0;
    return t;
}

static double sending_time(const transfer *t) {
    double rate = t->cuts[0].rate;
    for (uint32_t i = 1; i < t->cut_count; i++)
        rate = RW_MIN(rate, t->cuts[i].rate);
    return rw_transfer_ps(t->bytes, rate);
}

static double arrival_alone(const transfer *t) {
    return sending_time(t) + t->forward_delay;
}

/* Adds a transfer's bytes to each cut that it crosses. Transfers must come in order of their
 * starts. */
static void load_cuts(bound_finder *f, const transfer *t, double start) {
    for (uint32_t i = 0; i < t->cut_count; i++) {
        rw_map_entry *entry = rw_map_find(&f->cuts, t->cuts[i].key);
        entry = entry ? entry : rw_map_add(&f->cuts, t->cuts[i].key);
        /* The first two cuts are at the NICs. At an inner cut, some transfers spend their delay
         * before it and some after, which overlaps with others' sending, so it cannot be added. */
        double tail = t->lead + t->ack_delay + (i < 2 ? t->forward_delay : 0);
        if (entry && !entry->number && RW_PUSH(f->loads, (cut_load){0, tail, t->cuts[i].key}))
            entry->number = f->loads.count;
        if (!entry || !entry->number) {
            f->out_of_memory = true;
            return;
        }
        cut_load *load = &f->loads.items[entry->number - 1];
        assert(start >= 0 && t->bytes >= 0);
        load->clear_at = RW_MAX(load->clear_at, start) + rw_transfer_ps(t->bytes, t->cuts[i].rate);
        load->tail = RW_MIN(load->tail, tail);
    }
}

/* The time that the most loaded cut needs. */
static double tightest_cut(const bound_finder *f) {
    double latest = 0;
    for (size_t i = 0; i < f->loads.count; i++)
        latest = RW_MAX(latest, f->loads.items[i].clear_at + f->loads.items[i].tail);
    return latest;
}

static void clear_cuts(bound_finder *f) {
    f->loads.count = 0;
    free(f->cuts.entries);
    f->cuts = (rw_map){0};
}

static rw_time to_time(double picoseconds) {
    return (rw_time)RW_MIN(picoseconds, 0x1p61);
}

static double step_latency(const bound_finder *f) {
    return f->without_delays ? 0 : (double)f->model->workload.step_latency;
}

static rw_bound_parts parts_of_cuts(const bound_finder *f, double chain) {
    rw_bound_parts parts = {.own = to_time(chain)};
    for (size_t i = 0; i < f->loads.count; i++) {
        const cut_load *load = &f->loads.items[i];
        uint32_t level = (uint32_t)(load->key >> 33), region = (uint32_t)load->key;
        bool inward = load->key >> 32 & 1;
        rw_time time = to_time(load->clear_at);
        if (level == WITHIN_HOST) {
            parts.own = RW_MAX(parts.own, time);
        } else if (!level && !inward) {
            parts.sending = RW_MAX(parts.sending, time);
        } else if (!level && time > parts.receiving) {
            parts.receiving = time;
            parts.receiver = region;
        } else if (level && time > parts.crossing) {
            parts.crossing = time;
        }
    }
    parts.own = RW_MAX(parts.own, parts.sending);
    return parts;
}

/* Leaves `lone_flows` NULL when memory is short. */
static void time_lone_flows(bound_finder *f) {
    const rw_workload *workload = &f->model->workload;
    f->lone_flows = RW_NEW(lone_flow, workload->flows.count);
    for (size_t i = 0; f->lone_flows && i < workload->flows.count; i++) {
        const rw_flow *flow = &workload->flows.items[i];
        transfer t = transfer_between(f, flow->via, flow->to, flow->bytes);
        f->lone_flows[i] = (lone_flow){sending_time(&t), t.forward_delay, t.ack_delay};
    }
}

static lone_flow lone_flow_at(const bound_finder *f, size_t index) {
    assert(f->lone_flows);
    return f->without_delays ? (lone_flow){.sending = f->lone_flows[index].sending}
                             : f->lone_flows[index];
}

static rw_flow_times flow_alone(void *context, const rw_flow *flow) {
    const bound_finder *f = context;
    lone_flow lone = lone_flow_at(f, (size_t)(flow - f->model->workload.flows.items));
    double arrival = lone.sending + lone.forward_delay;
    return (rw_flow_times){to_time(arrival), to_time(arrival + lone.ack_delay)};
}

static double bound_flows(bound_finder *f, const rw_job *job, const rw_time *starts) {
    rw_timed *order = RW_NEW(rw_timed, job->flow_count);
    double latest = 0;
    if (!order) {
        f->out_of_memory = true;
        return 0;
    }
    for (uint32_t i = 0; i < job->flow_count; i++)
        order[i] = (rw_timed){starts[job->first_flow + i] - job->start, job->first_flow + i};
    f->out_of_memory |= !rw_sort_by_time(order, job->flow_count);
    for (uint32_t i = 0; i < job->flow_count; i++) {
        if (i + FLOWS_AHEAD < job->flow_count)
            rw_prefetch_object(&f->model->workload.flows.items[order[i + FLOWS_AHEAD].value],
                               sizeof(rw_flow));
        const rw_flow *flow = &f->model->workload.flows.items[order[i].value];
        lone_flow lone = lone_flow_at(f, order[i].value);
        transfer t;
        find_cuts(f, &t, flow->via, flow->to, flow->bytes);
        t.forward_delay = lone.forward_delay;
        t.ack_delay = lone.ack_delay;
        double alone = (double)order[i].at + (lone.sending + lone.forward_delay) + lone.ack_delay;
        load_cuts(f, &t, (double)order[i].at);
        latest = RW_MAX(latest, alone);
    }
    free(order);
    return latest;
}

/* Follows one chain of dependencies: from a rank to the receiver of its next send, and on from the
 * step after that receive. Any chain gives a bound. */
static double follow_chain(bound_finder *f, const rw_job *job, uint32_t rank) {
    const rw_call *call = &f->model->workload.calls.items[job->first_call];
    const rw_schedule *schedule = &call->schedule;
    double at = 0, acknowledged = 0;
    uint32_t channel = 0, index = 0, repeats = 0;
    for (uint32_t i = 0; i < LONGEST_CHAIN && schedule->steps; i++) {
        if (index == schedule->steps) {
            if (++repeats == job->repeat)
                break;
            channel = index = 0;
        }
        rw_step step = rw_schedule_step(schedule, rank, channel, index++);
        if (step.to == RW_NONE)
            continue;
        transfer t = (rw_stream_between(call, rank, step.to) ? summed_transfer : transfer_between)(
            f, rw_relay_gpu(&f->model->workload, call, rank, step.to), job->gpus[step.to],
            rw_message_size(&call->pacing, rw_hop_between(schedule->group, rank, step.to),
                            step.sent.bytes));
        at += step_latency(f) + arrival_alone(&t);
        acknowledged = RW_MAX(acknowledged, at + t.ack_delay);
        rank = step.to;
        channel = step.to_channel;
        index = step.to_step + 1;
    }
    return acknowledged;
}

/* Each cable between the switches of a SHARP tree carries its rail's share of every run. */
static void load_trees(bound_finder *f, const rw_job *job) {
    const rw_model *model = f->model;
    for (uint32_t number = 1; number <= model->sharp.streams.count; number++) {
        const rw_sharp_stream *stream = rw_stream_at(&model->workload, number);
        const rw_call *call = &model->workload.calls.items[stream->call];
        const rw_sharp_tree *tree = rw_tree_of(&model->workload, number);
        uint64_t share = call->schedule.size / call->schedule.layout.rails;
        for (uint32_t i = tree->members;
             &model->workload.jobs[call->job] == job && i < tree->cables; i++) {
            transfer t = {.bytes =
                              (double)rw_wire_bytes(&model->tree_transport, share * call->runs)};
            add_cut(&t, TREE_CABLE, false, tree->up_ports[i],
                    (double)rw_port_rate(&model->fabric, tree->up_ports[i]));
            load_cuts(f, &t, 0);
        }
    }
}

/* A program's transfers can all start at once, so their cuts serve with delays and without. */
static void load_programs(bound_finder *f, const rw_job *job, const rw_traffic *pairs,
                          size_t count) {
    double first_send = job->kind == RW_COLLECTIVE_JOB ? step_latency(f) : 0;
    for (const rw_traffic *pair = pairs; pair < pairs + count; pair++) {
        transfer t = (pair->is_summed ? summed_transfer : transfer_between)(f, pair->via, pair->to,
                                                                            pair->carried);
        t.lead = first_send;
        load_cuts(f, &t, 0);
        if (pair->via != pair->from) {
            t = transfer_between(f, pair->from, pair->via, pair->carried);
            t.lead = first_send;
            load_cuts(f, &t, 0);
        }
    }
    load_trees(f, job);
}

static double longest_chain(bound_finder *f, const rw_job *job) {
    bool is_collective = job->kind == RW_COLLECTIVE_JOB;
    double latest = (double)job->least_time;
    const uint32_t beginnings[] = {0, 1 % job->ranks, job->ranks - 1};
    for (size_t i = 0; is_collective && i < RW_LENGTH(beginnings); i++) {
        double chain = follow_chain(f, job, beginnings[i]);
        latest = RW_MAX(latest, chain);
    }
    return latest;
}

static bound_finder finder_for(const rw_model *model) {
    return (bound_finder){.model = model, .distances = {.routes = &model->routes}};
}

/* `starts` are those of the flows with delays, and without. */
static void bound_job(bound_finder *f, rw_result *result, uint32_t number,
                      rw_time *const starts[2]) {
    const rw_workload *workload = &result->model->workload;
    const rw_job *job = &workload->jobs[number];
    rw_job_result *out = &result->jobs[number];
    bool has_programs = rw_has_programs(job);
    f->is_striped = workload->nccl && job->first_call < workload->calls.count &&
                    workload->calls.items[job->first_call].job == number;
    f->without_delays = false;
    if (has_programs)
        load_programs(f, job, result->traffic.items + out->first_traffic, out->traffic_count);
    double chain = has_programs ? longest_chain(f, job) : bound_flows(f, job, starts[false]);
    double tightest = tightest_cut(f);
    out->bound = to_time(RW_MAX(chain, tightest));
    f->without_delays = true;
    if (!has_programs)
        clear_cuts(f);
    out->parts =
        parts_of_cuts(f, has_programs ? longest_chain(f, job) : bound_flows(f, job, starts[true]));
    clear_cuts(f);
}

rw_status rw_find_bounds(rw_result *result, rw_diag *diag) {
    const rw_workload *workload = &result->model->workload;
    bound_finder f = finder_for(result->model);
    rw_time *starts[2] = {NULL, NULL};
    time_lone_flows(&f);
    for (int without_delays = 0; f.lone_flows && without_delays < 2; without_delays++) {
        f.without_delays = without_delays;
        starts[without_delays] = rw_play_triggers(workload, flow_alone, &f);
    }
    f.out_of_memory |= !starts[0] || !starts[1];
    for (uint32_t i = 0; !f.out_of_memory && i < workload->job_count; i++)
        bound_job(&f, result, i, starts);
    free(starts[0]);
    free(starts[1]);
    free(f.loads.items);
    free(f.lone_flows);
    rw_distances_free(&f.distances);
    return f.out_of_memory ? rw_fail_memory(diag) : RW_OK;
}

rw_time *rw_least_flow_times(const rw_result *result, uint32_t job) {
    const rw_workload *workload = &result->model->workload;
    const rw_job *j = &workload->jobs[job];
    bound_finder f = finder_for(result->model);
    rw_time *times = RW_NEW(rw_time, j->flow_count);
    for (uint32_t i = 0; times && i < j->flow_count; i++) {
        const rw_flow *flow = &workload->flows.items[j->first_flow + i];
        transfer t = transfer_between(&f, flow->via, flow->to, flow->bytes);
        times[i] = to_time(arrival_alone(&t) + t.ack_delay);
    }
    rw_distances_free(&f.distances);
    return times;
}
