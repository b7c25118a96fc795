/* Each piece of advice has a condition under which it acts on the cause. The tests in
 * tests/report/test_advice.py follow every piece, and fail if one does not save time. */
#include "analysis/advice.h"

#include <math.h>
#include <string.h>

#include "analysis/fault_advice.h"
#include "analysis/fault_effects.h"
#include "analysis/network_remedies.h"
#include "analysis/step_advice.h"
#include "result/pause_trees.h"
#include "switching/buffer.h"
#include "transport/mechanisms.h"
#include "workload/training/step.h"

/* No protocol gets much more from a link that is this busy. */
#define FULL 0.9
/* The library's time is an estimate, so a smaller saving than this share may not come about. */
#define WORTH_A_SETTING 0.2

static void advise_doubling(rw_finding *f, const char *words, const char *key, uint64_t value,
                            rw_unit unit) {
    RW_ADVISE(f, "%s %s", words, key);
    rw_imply_quantity(f, key, 2 * value, unit);
}

/* Names what limits a GPU's traffic, within its host or out of it. */
static void advise_faster_link(const rw_blame *b, rw_finding *f, bool within_host) {
    const rw_model *model = b->result->model;
    const rw_fabric *fabric = &model->fabric;
    bool stays_within = within_host || b->result->bottleneck == RW_NONE;
    if (stays_within && fabric->host.nvlink)
        advise_doubling(f, "a faster", "fabric.nvlink", fabric->host.nvlink, RW_RATE);
    else if (stays_within || rw_port_rate(fabric, 0) < rw_port_link(fabric, 0)->rate)
        advise_doubling(f, "a faster", "fabric.pcie", fabric->host.pcie, RW_RATE);
    else if (model->has_host_link)
        advise_doubling(f, "a faster", "fabric.host_link", rw_port_link(fabric, 0)->rate, RW_RATE);
    else
        RW_ADVISE(f, "faster cables at the hosts");
}

/* Spraying sends every flow over a faulty cable, which these senders may now be missing. */
static bool should_not_spray(const rw_blame *b) {
    const rw_network_settings *network = rw_blamed_network(b);
    return (b->faults_met >> RW_LOSS & 1 && !network->switching.link_retry) ||
           (b->faults_met && rw_balance_has(&network->transport, RW_BALANCE_REPLACES_SILENT_PATHS));
}

static void advise_on_collision(const rw_blame *b, rw_finding *f) {
    const rw_network_settings *network = rw_blamed_network(b);
    if (network->switching.shared_hash)
        rw_advise_setting(f, "network.hash=independent",
                          "so that tiers do not repeat each other's choice");
    if (rw_sprays(network)) {
        if (!rw_met_lossy_fault(b))
            rw_advise_setting(f, "network.balance=adaptive", "which chooses by the queues");
        return;
    }
    if (!should_not_spray(b))
        rw_advise_stack(b, f, RW_ADVISED_UEC, "which spreads each flow over all paths");
    /* The controller places flows once. It knows of no fault, and senders no longer adapt. */
    if (!rw_network_needs(network, RW_NEEDS_CONTROLLER) && !b->faults_met &&
        !rw_leaves_dead_paths(network))
        rw_advise_setting(f, "network.balance=global", "in which a controller places the flows");
}

/* Credit helps where one receiver limits the job and is yet partly idle. It does not where many
 * receivers are all equally busy. */
static void advise_on_incast(const rw_blame *b, rw_finding *f) {
    const rw_bound_parts *parts = &rw_blamed_job(b)->parts;
    if (rw_is_mostly_in_bound(f) || rw_link_utilization(b->result, f->port) > FULL) {
        RW_ADVISE(f, "more receivers");
        advise_faster_link(b, f, false);
    } else if (rw_uses_credit(&rw_blamed_network(b)->transport) || should_not_spray(b) ||
               parts->receiving < parts->sending * 3 / 2) {
        RW_ADVISE(f, "fewer senders at once, as with a ring for a collective");
    } else {
        rw_advise_stack(b, f, RW_ADVISED_UEC_WITH_CREDIT,
                        "in which the receiver paces its senders");
    }
}

static bool has_many_queue_pairs(const rw_network_settings *network) {
    return rw_balance_has(&network->transport, RW_BALANCE_PAIR_PER_PATH) &&
           network->transport.paths > 1;
}

static void advise_on_pauses(const rw_blame *b, rw_finding *f) {
    const rw_transport *transport = &rw_blamed_network(b)->transport;
    bool slows_senders = transport->congestion->on_ack || rw_uses_credit(transport) ||
                         rw_blamed_network(b)->switching.grants;
    /* A full link between switches stays the limit, with or without pauses. */
    const rw_fabric *fabric = &b->result->model->fabric;
    bool root_is_a_receiver =
        rw_peer_device(fabric, rw_pause_root(b->result, f->port)) < fabric->nics;
    bool has_lanes = rw_blamed_network(b)->switching.lane_buffer;
    if (slows_senders && (root_is_a_receiver || !rw_blamed_job(b)->completed)) {
        rw_advise_more_room(f, has_lanes ? "network.lane_buffer" : "network.buffer",
                            has_lanes ? rw_blamed_network(b)->switching.lane_buffer
                                      : rw_blamed_network(b)->buffer,
                            RW_AMPLE_BUFFER);
        RW_GO_ON(f, ", so that senders slow down first");
    }
    /* DCQCN would cut each of many queue pairs separately, and so too slowly. A lane is full
     * before a queue reaches its thresholds. */
    if (!slows_senders && !has_lanes && !has_many_queue_pairs(rw_blamed_network(b)))
        rw_advise_setting(f, "network.congestion=dcqcn",
                          "which slows the senders if queues reach network.ecn "
                          "before they pause");
    rw_advise_stack(b, f, RW_ADVISED_UEC, "which never pauses");
}

static void advise_on_oversubscription(const rw_blame *b, rw_finding *f) {
    const rw_model *model = b->result->model;
    const rw_fabric *fabric = &model->fabric;
    bool at_cores =
        f->port != RW_NONE && rw_device_tier(fabric, fabric->ports[f->port].device) +
                                      rw_device_tier(fabric, rw_peer_device(fabric, f->port)) >
                                  3;
    if (at_cores && model->clos) {
        advise_doubling(f, "more", "fabric.spine_uplinks", model->clos->spine_uplinks, RW_COUNT);
    } else if (rw_can_add_uplinks(model)) {
        rw_begin_remedy(f);
        rw_add_uplinks(model, f);
    } else {
        RW_ADVISE(f, "more or faster cables there");
    }
    RW_ADVISE(f, "a placement that keeps the traffic under one switch");
}

static void advise_halving(rw_finding *f, const char *key, rw_time time) {
    RW_ADVISE(f, "a lower %s", key);
    rw_imply_quantity(f, key, (uint64_t)time / 2, RW_TIME);
}

static void advise_on_latency(const rw_blame *b, rw_finding *f) {
    const rw_workload *workload = &b->result->model->workload;
    const rw_job *job = &workload->jobs[b->job];
    const rw_schedule *schedule = rw_job_schedule(workload, job);
    if (b->lacks_credit) {
        uint64_t lane = rw_ample_lane(&rw_blamed_network(b)->switching, workload->fabric, f->port);
        RW_ADVISE_SETTING(f, "network.lane_buffer=%s", rw_spell_exact(lane, RW_SIZE).text);
        RW_GO_ON(f, ", which covers the cable");
        return;
    }
    /* Algorithms with fewer steps send more bytes, or further. */
    if (schedule && schedule->steps > 4 * rw_log2_up(job->ranks) &&
        f->cost > rw_blamed_job(b)->time / 2 && job->limits_algorithm && !workload->nccl) {
        RW_ADVISE_SETTING(f, "jobs.%u.algorithm=auto", b->job);
        RW_GO_ON(f, ", for one with fewer steps");
    }
    if (schedule && workload->step_latency)
        advise_halving(f, "network.step_latency", workload->step_latency);
    /* The key sets every cable's delay, so half of a long cable's would slow the hosts' own. */
    if (b->result->bottleneck != RW_NONE)
        advise_halving(f, "fabric.latency",
                       RW_MIN(rw_port_link(workload->fabric, b->result->bottleneck)->latency,
                              rw_port_link(workload->fabric, 0)->latency));
    if (!schedule || schedule->collective != RW_BARRIER)
        RW_ADVISE(f, "moving the same bytes in fewer and larger %s", schedule ? "calls" : "flows");
    else if (!f->remedy_count)
        RW_ADVISE(f, "fewer barriers");
}

static void advise_on_idle_port(const rw_blame *b, rw_finding *f) {
    const rw_transport *transport = &rw_blamed_network(b)->transport;
    uint32_t ports = b->charges[f->cause].link.links;
    if (rw_balance_has(transport, RW_BALANCE_PATH_PER_PORT)) {
        RW_ADVISE(f, "larger messages, which spread over every port of a NIC");
    } else if (transport->paths < ports && !b->faults_met) {
        RW_ADVISE(f, "more network.paths, so that a connection uses every port of its NIC");
        rw_imply_quantity(f, "network.paths", ports, RW_COUNT);
    }
}

static void advise_on_other_jobs(const rw_blame *b, rw_finding *f) {
    const rw_fabric *fabric = &b->result->model->fabric;
    if (rw_peer_device(fabric, f->port) < fabric->nics && rw_blamed_network(b)->isolate) {
        RW_ADVISE(f, "a larger jobs.%u.weight, at the others' cost", b->job);
        rw_imply_setting(f, "jobs.%u.weight=%g", b->job,
                         8 * b->result->model->workload.jobs[b->job].weight);
    }
    RW_ADVISE(f, "other jobs.%u.gpus", b->job);
    RW_ADVISE(f, "another start; --alone measures the cost");
}

/* A trace's parallelism is fixed in its file. */
static void advise_on_exposed(const rw_blame *b, rw_finding *f) {
    const rw_model *model = b->result->model;
    bool is_model = model->workload.jobs[b->job].kind == RW_MODEL_JOB;
    int purpose = rw_most_exposed(b);
    if (is_model)
        rw_advise_on_layout(b, f, purpose);
    /* A faster link does little for calls that are mostly the library's own time. */
    const rw_library_load *load = &b->library.by_purpose[purpose];
    if (load->sending < load->time / 3)
        return;
    advise_faster_link(
        b, f,
        purpose == RW_TENSOR && rw_has_local_links(&model->fabric) &&
            (!is_model || model->workload.jobs[b->job].training->parallel.tensor <=
                              (model->fabric.host.nvlink ? model->fabric.nvlink_domain
                                                         : model->fabric.host.gpus)));
}

static void advise_on_imbalance(const rw_blame *b, rw_finding *f) {
    RW_ADVISE(f, "a lower jobs.%u.skew, as from a router that balances the experts' loads", b->job);
    rw_imply_setting(f, "jobs.%u.skew=0", b->job);
}

static void advise_on_slow_flows(const rw_blame *b, rw_finding *f) {
    const rw_job_result *job = rw_blamed_job(b);
    double load = b->result->model->workload.jobs[b->job].load;
    if (job->healthy_slowdown > 0 && job->slowdown.mean > 1.1 * job->healthy_slowdown) {
        RW_ADVISE(f, "a repair of the faults");
        rw_add_repair(b, f, NULL);
    }
    if (job->healthy_slowdown > 0 && job->slowdown.mean > 2 * job->healthy_slowdown)
        return;
    if (rw_others_send_more(b)) {
        RW_ADVISE(f, "another start, since other jobs send more than this one meanwhile");
    } else if (load > 0) {
        RW_ADVISE(f, "a lower jobs.%u.load", b->job);
        rw_imply_setting(f, "jobs.%u.load=%g", b->job, load / 2);
    } else {
        RW_ADVISE(f, "flows that start further apart");
    }
}

/* A better plan saves nothing while the network holds the job to a much longer time. */
static void advise_on_library(const rw_blame *b, rw_finding *f) {
    const rw_workload *workload = &b->result->model->workload;
    const rw_call *call = b->library.costliest;
    const rw_library_load *load = &b->library.by_purpose[call->purpose];
    bool is_step = workload->jobs[b->job].kind != RW_COLLECTIVE_JOB;
    double wait =
        (double)(is_step ? rw_exposed_for(b, (int)call->purpose) : rw_blamed_job(b)->time);
    if (!is_step && load->time < wait / 2)
        return;
    rw_library_remedy remedy = rw_find_library_remedy(workload, call);
    /* A step waits for only a part of its calls' time, and a collective job for all of it. */
    double now = RW_MIN(load->time, wait);
    double saving = is_step ? remedy.gain * now : now - (1 - remedy.gain) * load->time;
    if (*remedy.keys &&
        saving > (is_step ? RW_NOTABLE_SHARE : WORTH_A_SETTING) * (double)rw_blamed_job(b)->time) {
        RW_ADVISE(f, "unsetting %s, so that the library takes ", remedy.keys);
        rw_describe_choice(&remedy.call, rw_last_remedy(f)->words, RW_REMEDY_BYTES);
        rw_add_library_settings(&remedy, f);
    } else if (!is_step && load->sending < load->time / 4) {
        RW_ADVISE(f, call->schedule.collective == RW_BARRIER
                         ? "fewer barriers"
                         : "moving the same bytes in fewer and larger calls");
    }
}

/* A job ends with its slowest transfer. While faults delay that more than contention does, less
 * contention saves nothing. */
static bool is_hidden_by_faults(const rw_blame *b, const rw_finding *f) {
    const rw_job_result *job = rw_blamed_job(b);
    bool adds_to_faults = f->cause == RW_CAUSE_EXPOSED || f->cause == RW_CAUSE_IMBALANCE ||
                          f->cause == RW_CAUSE_SLOW_FLOWS || f->cause == RW_CAUSE_BUBBLE;
    return !f->faults && !adds_to_faults && job->healthy_time &&
           job->time - job->healthy_time > f->cost;
}

void rw_write_advice(const rw_blame *blame, rw_finding *finding) {
    static void (*const advisers[RW_CAUSES])(const rw_blame *, rw_finding *) = {
        [RW_CAUSE_COLLISION] = advise_on_collision,
        [RW_CAUSE_INCAST] = advise_on_incast,
        [RW_CAUSE_PAUSES] = advise_on_pauses,
        [RW_CAUSE_OVERSUBSCRIPTION] = advise_on_oversubscription,
        [RW_CAUSE_LOSS] = rw_advise_on_loss,
        [RW_CAUSE_FAULT] = rw_advise_on_fault,
        [RW_CAUSE_LATENCY] = advise_on_latency,
        [RW_CAUSE_IDLE_PORT] = advise_on_idle_port,
        [RW_CAUSE_OTHER_JOBS] = advise_on_other_jobs,
        [RW_CAUSE_EXPOSED] = advise_on_exposed,
        [RW_CAUSE_IMBALANCE] = advise_on_imbalance,
        [RW_CAUSE_SLOW_FLOWS] = advise_on_slow_flows,
        [RW_CAUSE_LIBRARY] = advise_on_library,
        [RW_CAUSE_BUBBLE] = rw_advise_on_bubble};
    if (!rw_advise_on_many_faults(blame, finding) && !is_hidden_by_faults(blame, finding))
        advisers[finding->cause](blame, finding);
    rw_join_remedies(finding);
}
