/* Each piece of advice has a condition under which it acts on the cause. The tests in
 * tests/report/test_advice.py follow every piece, and fail if one does not save time. */
#include "analysis/advice.h"

#include <math.h>
#include <string.h>

#include "analysis/fault_effects.h"
#include "analysis/remedy.h"
#include "analysis/step_advice.h"
#include "result/pause_trees.h"
#include "result/reasons.h"
#include "switching/buffer.h"
#include "transport/mechanisms.h"
#include "workload/training/step.h"

/* No protocol gets much more from a link that is this busy. */
#define FULL 0.9
/* The library's time is an estimate, so a smaller saving than this share may not come about. */
#define WORTH_A_SETTING 0.2
/* About what senders that spray need to find a dead path and leave it: a few short timeouts. */
#define TIME_TO_LEAVE_A_PATH RW_MS
/* A value of NCCL_IB_TIMEOUT that is still far above any queue's delay, and its 268 ms. */
#define SHORT_VERBS_CODE 16
#define SHORT_VERBS_TIMEOUT (4096 * RW_NS << SHORT_VERBS_CODE)
/* Sizes to try that are above any switch's default. */
#define AMPLE_BUFFER (256 * RW_MIB)
#define AMPLE_QUEUE (4 * RW_MIB)

static const rw_network_settings *network_of(const rw_blame *b) {
    return &b->result->model->network;
}

static const rw_job_result *job_result(const rw_blame *b) {
    return &b->result->jobs[b->job];
}

static void advise_setting(rw_finding *f, const char *setting, const char *why) {
    RW_ADVISE_SETTING(f, "%s", setting);
    RW_GO_ON(f, ", %s", why);
}

enum { STACK_PARTS = 4, FEW_PATHS = 8 };

typedef struct {
    const char *name, *parts[STACK_PARTS];
} stack;

static const char *const part_keys[STACK_PARTS] = {"balance", "congestion", "recovery", "overflow"};
static const stack uec = {"uec", {"reps", "nscc", "selective", "trim"}},
                   uec_with_credit = {"uec", {"reps", "nscc-rccc", "selective", "trim"}},
                   spectrum_x = {"spectrum-x", {"adaptive", "telemetry", "selective", "pfc"}};

/* Adds the settings that switch to a stack. A key that the scenario states overrides the stack's
 * own value, so such a key is named too. */
static void add_stack(const rw_blame *b, rw_finding *f, const stack *wanted) {
    const rw_network_settings *network = network_of(b);
    const rw_transport *transport = &network->transport;
    const char *const chosen[STACK_PARTS] = {
        transport->balance->module.name, transport->congestion->module.name,
        transport->recovery->module.name, rw_overflow_name(network->switching.overflow)};
    if (strcmp(network->stack, wanted->name) != 0)
        rw_state_setting(f, "network.stack=%s", wanted->name);
    for (int i = 0; i < STACK_PARTS; i++) {
        bool is_stack_default =
            wanted != &uec_with_credit || strcmp(wanted->parts[i], uec.parts[i]) == 0;
        if (rw_is_stated(network, part_keys[i]) ? strcmp(chosen[i], wanted->parts[i]) != 0
                                                : !is_stack_default)
            rw_state_setting(f, "network.%s=%s", part_keys[i], wanted->parts[i]);
    }
    if (rw_is_stated(network, "forwarding"))
        rw_state_setting(f, "network.forwarding=auto");
    if (wanted != &spectrum_x && rw_is_stated(network, "paths") &&
        network_of(b)->transport.paths <= FEW_PATHS)
        rw_state_setting(f, "network.paths=64");
}

static void advise_stack(const rw_blame *b, rw_finding *f, const stack *wanted, const char *why) {
    const rw_remedy *remedy = rw_begin_remedy(f);
    add_stack(b, f, wanted);
    if (remedy->setting_count)
        RW_GO_ON(f, ", %s", why);
    else /* The scenario has all of that stack already. */
        f->remedy_count--;
}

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

/* `present` is 0 where switches differ in it, and `ample` then stands in. */
static void advise_more_room(rw_finding *f, const char *key, uint64_t present, uint64_t ample) {
    RW_ADVISE(f, "a larger %s", key);
    rw_imply_quantity(f, key, present ? 8 * present : ample, RW_SIZE);
}

/* Takes the faults out of the run. A setting cannot remove an item from a list, so some of the
 * scenario's faults are put off for as long as they can be. `repaired` is NULL for all. */
static void add_repair(const rw_blame *b, rw_finding *f, const rw_fault_effect *repaired) {
    if (!repaired || repaired->count == b->result->model->faults.list.count) {
        rw_imply_setting(f, "faults=[]");
        return;
    }
    for (uint32_t i = 0; 2 * repaired->count < RW_MAX_SETTINGS && i < repaired->count; i++) {
        rw_imply_setting(f, "faults.%u.at=1d", repaired->faults[i]);
        rw_imply_setting(f, "faults.%u.until=never", repaired->faults[i]);
    }
}

/* Whether senders find by themselves that a path has gone silent. */
static bool leaves_dead_paths(const rw_network_settings *network) {
    return network->transport.balance->learn ||
           rw_balance_has(&network->transport, RW_BALANCE_REPLACES_SILENT_PATHS);
}

/* Whether some path lost packets to a fault. A balance that cannot leave it may then stall. */
static bool met_lossy_fault(const rw_blame *b) {
    return b->faults_met & ~(1U << RW_SLOW);
}

/* Spraying sends every flow over a faulty cable, which these senders may now be missing. */
static bool should_not_spray(const rw_blame *b) {
    const rw_network_settings *network = network_of(b);
    return (b->faults_met >> RW_LOSS & 1 && !network->switching.link_retry) ||
           (b->faults_met && rw_balance_has(&network->transport, RW_BALANCE_REPLACES_SILENT_PATHS));
}

static void advise_on_collision(const rw_blame *b, rw_finding *f) {
    const rw_network_settings *network = network_of(b);
    if (network->switching.shared_hash)
        advise_setting(f, "network.hash=independent",
                       "so that tiers do not repeat each other's choice");
    if (rw_sprays(network)) {
        if (!met_lossy_fault(b))
            advise_setting(f, "network.balance=adaptive", "which chooses by the queues");
        return;
    }
    if (!should_not_spray(b))
        advise_stack(b, f, &uec, "which spreads each flow over all paths");
    /* The controller places flows once. It knows of no fault, and senders no longer adapt. */
    if (!rw_network_needs(network, RW_NEEDS_CONTROLLER) && !b->faults_met &&
        !leaves_dead_paths(network))
        advise_setting(f, "network.balance=global", "in which a controller places the flows");
}

/* Credit helps where one receiver limits the job and is yet partly idle. It does not where many
 * receivers are all equally busy. */
static void advise_on_incast(const rw_blame *b, rw_finding *f) {
    const rw_bound_parts *parts = &job_result(b)->parts;
    if (rw_is_mostly_in_bound(f) || rw_link_utilization(b->result, f->port) > FULL) {
        RW_ADVISE(f, "more receivers");
        advise_faster_link(b, f, false);
    } else if (rw_uses_credit(&network_of(b)->transport) || should_not_spray(b) ||
               parts->receiving < parts->sending * 3 / 2) {
        RW_ADVISE(f, "fewer senders at once, as with a ring for a collective");
    } else {
        advise_stack(b, f, &uec_with_credit, "in which the receiver paces its senders");
    }
}

static bool has_many_queue_pairs(const rw_network_settings *network) {
    return rw_balance_has(&network->transport, RW_BALANCE_PAIR_PER_PATH) &&
           network->transport.paths > 1;
}

static void advise_on_pauses(const rw_blame *b, rw_finding *f) {
    const rw_transport *transport = &network_of(b)->transport;
    bool slows_senders = transport->congestion->on_ack || rw_uses_credit(transport) ||
                         network_of(b)->switching.grants;
    /* A full link between switches stays the limit, with or without pauses. */
    const rw_fabric *fabric = &b->result->model->fabric;
    bool root_is_a_receiver =
        rw_peer_device(fabric, rw_pause_root(b->result, f->port)) < fabric->nics;
    bool has_lanes = network_of(b)->switching.lane_buffer;
    if (slows_senders && (root_is_a_receiver || !job_result(b)->completed)) {
        advise_more_room(f, has_lanes ? "network.lane_buffer" : "network.buffer",
                         has_lanes ? network_of(b)->switching.lane_buffer : network_of(b)->buffer,
                         AMPLE_BUFFER);
        RW_GO_ON(f, ", so that senders slow down first");
    }
    /* DCQCN would cut each of many queue pairs separately, and so too slowly. A lane is full
     * before a queue reaches its thresholds. */
    if (!slows_senders && !has_lanes && !has_many_queue_pairs(network_of(b)))
        advise_setting(f, "network.congestion=dcqcn",
                       "which slows the senders if queues reach network.ecn "
                       "before they pause");
    advise_stack(b, f, &uec, "which never pauses");
}

static bool can_add_uplinks(const rw_model *model) {
    return model->has_ratio ? model->regions.oversubscription > 1 : model->clos != NULL;
}

/* Adds to the last remedy. */
static void add_uplinks(const rw_model *model, rw_finding *f) {
    if (model->has_ratio) {
        RW_GO_ON(f, "a lower fabric.oversubscription");
        rw_imply_setting(f, "fabric.oversubscription=%g",
                         fmax(model->regions.oversubscription / 2, 1));
    } else {
        RW_GO_ON(f, "more fabric.spines");
        rw_imply_quantity(f, "fabric.spines", 2 * (uint64_t)model->clos->spines, RW_COUNT);
    }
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
    } else if (can_add_uplinks(model)) {
        rw_begin_remedy(f);
        add_uplinks(model, f);
    } else {
        RW_ADVISE(f, "more or faster cables there");
    }
    RW_ADVISE(f, "a placement that keeps the traffic under one switch");
}

/* Go-back-N hears of a loss sooner than selective recovery infers it, so it is the better of the
 * two until it doubles a job's time, or waits for a timeout. */
static void advise_on_recovery(const rw_blame *b, rw_finding *f, bool drops) {
    const rw_network_settings *network = network_of(b);
    const rw_transport *transport = &network->transport;
    bool is_severe = f->cost > job_result(b)->time / 2;
    bool waits = f->cost > transport->timeout / 2;
    bool needs_detection =
        drops && !transport->gap_detection && network->switching.overflow != RW_TRIM;
    if (!rw_is_selective(transport) && (is_severe || waits || !drops)) {
        RW_ADVISE_SETTING(f, "network.recovery=selective");
        if (needs_detection)
            rw_state_setting(f, "network.selective.gap_detection=true");
        RW_GO_ON(f, ", which sends again only what was lost");
    } else if (rw_is_selective(transport) && rw_waits_for_tail(transport) && waits) {
        RW_ADVISE_SETTING(f, "network.recovery=selective");
        rw_state_setting(f, "network.selective.gap_detection=true");
        RW_GO_ON(f, ", which probes for a lost tail");
    } else if (rw_is_selective(transport) && needs_detection && waits) {
        advise_setting(f, "network.selective.gap_detection=true",
                       "which finds a loss before the timeout");
    }
}

/* With link retry, each corrupted frame idles the cable for its round trip. */
static bool is_worth_link_retry(const rw_blame *b, const rw_finding *f) {
    if (!f->faults)
        return true;
    const rw_model *model = b->result->model;
    const rw_link *cable = rw_port_link(&model->fabric, f->port);
    double share = model->faults.list.items[f->faults->faults[0]].share;
    double frames =
        1 + rw_bytes_in(2 * cable->latency, (double)cable->rate) / network_of(b)->switching.packet;
    return share < 1 &&
           (!job_result(b)->completed ||
            (double)f->cost * (1 - share) > share * frames * (double)job_result(b)->healthy_time);
}

/* A sender that infers losses from gaps gains nothing from trimming. */
static void advise_on_full_queue(const rw_blame *b, rw_finding *f) {
    const rw_transport *transport = &network_of(b)->transport;
    if (!rw_is_selective(transport) || !transport->gap_detection)
        advise_setting(f, "network.overflow=trim", "which tells the sender at once");
    else
        RW_ADVISE(f, "fewer senders at once, as with a ring for a collective");
}

static void advise_on_loss(const rw_blame *b, rw_finding *f) {
    const rw_switching *switching = &network_of(b)->switching;
    rw_drop_reason reason = f->faults            ? RW_DROP_LOSS
                            : f->port == RW_NONE ? RW_DROP_REASONS
                                                 : rw_commonest_drop(&b->result->troubles[f->port]);
    advise_on_recovery(b, f, reason != RW_DROP_REASONS);
    if (reason == RW_DROP_LOSS && !switching->link_retry && is_worth_link_retry(b, f)) {
        RW_ADVISE_SETTING(f, "network.link_retry=true");
    } else if (reason == RW_DROP_HEADROOM) {
        advise_more_room(f, "network.buffer", network_of(b)->buffer, AMPLE_BUFFER);
    } else if (reason == RW_DROP_QUEUE && switching->overflow == RW_DROP) {
        advise_on_full_queue(b, f);
    } else if (reason == RW_DROP_QUEUE || reason == RW_DROP_CONTROL) {
        advise_more_room(f, "network.queue", network_of(b)->queue, AMPLE_QUEUE);
    } else if (reason != RW_DROP_REASONS) {
        RW_ADVISE(f, "a better cable");
        if (f->faults)
            add_repair(b, f, f->faults);
    } else if (!f->remedy_count) {
        RW_ADVISE(f, "a longer network.timeout");
        rw_imply_quantity(f, "network.timeout", 20 * (uint64_t)network_of(b)->transport.timeout,
                          RW_TIME);
    }
}

/* The fault must go too, since a scenario cannot name a cable that it lacks. */
static void advise_removal(const rw_blame *b, rw_finding *f, const rw_fault *fault) {
    const rw_fabric *fabric = &b->result->model->fabric;
    rw_name_buffer names[2];
    if (fault->devices[1] == RW_NONE) {
        RW_ADVISE(f, "taking that switch out of service before the job starts");
        return;
    }
    RW_ADVISE_SETTING(f, "fabric.remove_links=[[%.60s,%.60s]]",
                      rw_device_name(fabric, fault->devices[0], &names[0]),
                      rw_device_name(fabric, fault->devices[1], &names[1]));
    RW_GO_ON(f, " in place of the fault, so that routes avoid that cable from the start");
    if (b->result->model->faults.list.count == 1)
        add_repair(b, f, NULL);
    else /* No setting takes one fault from the list, so this cannot be run. */
        rw_last_remedy(f)->setting_count = 0;
}

/* Whether the faulty cable costs more than removing it would. Without one of n paths, senders that
 * spray take n / (n - 1) times as long, and hashed flows, now two to a cable, twice as long. */
static bool is_worse_than_none(const rw_blame *b, const rw_finding *f, uint32_t paths) {
    double slowdown = (double)f->faults->time / (double)job_result(b)->healthy_time;
    return slowdown > (rw_sprays(network_of(b)) ? 1.1 * paths / (paths - 1) : 2);
}

static void advise_on_slow_cable(const rw_blame *b, rw_finding *f) {
    const rw_network_settings *network = network_of(b);
    bool is_blind = !rw_sprays(network) && !leaves_dead_paths(network) &&
                    !network->transport.balance->cost_of_piece;
    if (!rw_forwarding_has(&network->switching, RW_FORWARDING_REORDERS) && !met_lossy_fault(b) &&
        (is_blind || f->cost > job_result(b)->healthy_time))
        advise_stack(b, f, &spectrum_x, "whose switches steer round a slow cable");
}

/* Whether the job was sending between a cable's failure and routing's reaction to it. */
static bool sent_before_convergence(const rw_blame *b, const rw_finding *f, const rw_fault *fault) {
    const rw_result *result = b->result;
    if (rw_has_packets(result))
        return rw_drops_by_faults(result, f->faults) > 0;
    for (size_t i = 0; i < job_result(b)->traffic_count; i++) {
        const rw_traffic *traffic = &result->traffic.items[job_result(b)->first_traffic + i];
        rw_nic_pair pair = rw_nics_of(&result->model->fabric, traffic);
        if (pair.from != pair.to && traffic->start < fault->at + network_of(b)->convergence &&
            traffic->end > fault->at)
            return true;
    }
    return false;
}

/* Whether a wait of this length could account for much of the finding's cost. */
static bool explains_cost(rw_time wait, const rw_finding *f) {
    return wait > f->cost / 3 && wait / 2 < f->cost;
}

/* A timeout that the scenario gives stays the same on another stack. */
static bool is_long_wait(const rw_blame *b, const rw_finding *f) {
    const rw_network_settings *network = network_of(b);
    rw_time timeout = rw_is_stated(network, "timeout") ? network->transport.timeout : 0;
    return !job_result(b)->completed ||
           f->cost > RW_MAX(RW_MAX(TIME_TO_LEAVE_A_PATH, 8 * timeout), job_result(b)->healthy_time);
}

/* A dead cable costs its bandwidth, which no setting brings back, and a wait until the traffic has
 * left it, which a setting can shorten. Routes follow only a cable that stays down. */
static void advise_on_dead_cable(const rw_blame *b, rw_finding *f, const rw_fault *fault) {
    const rw_network_settings *network = network_of(b);
    bool is_down = fault->kind == RW_DOWN && network->convergence != RW_NEVER;
    bool is_mostly_bandwidth = is_down && job_result(b)->completed &&
                               f->cost > 3 * (network->convergence + network->transport.timeout);
    if (is_down && (is_mostly_bandwidth || !sent_before_convergence(b, f, fault)))
        return;
    if (is_down && fault->until - fault->at > network->convergence &&
        explains_cost(network->convergence, f) &&
        !(leaves_dead_paths(network) && f->cost > 3 * TIME_TO_LEAVE_A_PATH)) {
        RW_ADVISE(f, "a shorter network.convergence");
        rw_imply_quantity(f, "network.convergence", (uint64_t)network->convergence / 1000, RW_TIME);
    } else if (!leaves_dead_paths(network) && is_long_wait(b, f)) {
        advise_stack(b, f, &uec, "whose senders leave a dead path by themselves");
    }
}

/* A lost tail waits for NCCL's timeout, though the path may be back long before. The shorter one
 * must still outlast the outage with its retries. */
static void advise_on_verbs_timeout(const rw_blame *b, rw_finding *f, rw_time outage) {
    const rw_network_settings *network = network_of(b);
    const rw_transport *transport = &network->transport;
    if (transport->is_real_nic && rw_is_lossless(&network->switching) &&
        !rw_is_stated(network, "timeout") && job_result(b)->completed &&
        network->nccl.variables.ib_timeout > SHORT_VERBS_CODE && f->cost > transport->timeout / 2 &&
        outage < transport->retries * SHORT_VERBS_TIMEOUT) {
        RW_ADVISE_SETTING(f, "nccl.NCCL_IB_TIMEOUT=%d", SHORT_VERBS_CODE);
        RW_GO_ON(f, ", so that a lost tail waits %s and not %s",
                 rw_spell_time(SHORT_VERBS_TIMEOUT).text, rw_spell_time(transport->timeout).text);
    }
}

/* A second port helps only senders that leave the first. If the first stays down, the routes make
 * them leave it. */
static void advise_second_port(const rw_blame *b, rw_finding *f, const rw_fault *fault) {
    const rw_network_settings *network = network_of(b);
    bool stays_down = fault->kind == RW_DOWN && !job_result(b)->completed;
    bool leaves = fault->kind == RW_SLOW ? network->transport.balance->learn != NULL
                                         : stays_down || leaves_dead_paths(network);
    /* Short flows end before they have learnt which port is slow. */
    bool is_much_slower = f->cost > job_result(b)->healthy_time && !job_result(b)->follows_arrivals;
    if (!(fault->kind == RW_SLOW ? is_much_slower : is_long_wait(b, f)))
        return;
    RW_ADVISE_SETTING(f, "fabric.ports_per_nic=2");
    if (!leaves || network->switching.containers)
        add_stack(b, f, &uec);
    RW_GO_ON(f, ", so that a NIC has a second way");
}

static void advise_another_way(const rw_model *model, rw_finding *f) {
    RW_ADVISE(f, "another way round it, as with ");
    if (can_add_uplinks(model))
        add_uplinks(model, f);
    else
        RW_GO_ON(f, "fabric.add_links");
}

static bool outlasts_job(const rw_blame *b, const rw_fault *fault) {
    return fault->until >= b->result->model->workload.jobs[b->job].start + job_result(b)->time;
}

static void advise_on_fault(const rw_blame *b, rw_finding *f) {
    const rw_model *model = b->result->model;
    const rw_fabric *fabric = &model->fabric;
    const rw_fault *fault = &model->faults.list.items[f->faults->faults[0]];
    if (f->faults->count > 1) {
        RW_ADVISE(f, "a repair of these faults");
        add_repair(b, f, f->faults);
        return;
    }
    bool at_nic =
        RW_MIN(fabric->ports[f->port].device, rw_peer_device(fabric, f->port)) < fabric->nics;
    if (!at_nic && rw_is_in_tree(&model->workload, b->job, fabric->ports[f->port].cable)) {
        advise_setting(f, "network.sharp=false",
                       "since a SHARP tree cannot leave one of its cables");
        return;
    }
    uint32_t forward = rw_count_ways(b->result, b->job, f->port),
             back = rw_count_ways(b->result, b->job, fabric->ports[f->port].peer);
    uint32_t paths = RW_MAX(forward, back);
    if (paths == 1 && at_nic && model->clos)
        advise_second_port(b, f, fault);
    else if (paths == 1)
        advise_another_way(model, f);
    else if (fault->kind != RW_SLOW)
        advise_on_dead_cable(b, f, fault);
    else if (!at_nic)
        advise_on_slow_cable(b, f);
    rw_time outage = fault->until - fault->at;
    if (fault->kind == RW_DOWN && paths > 1)
        outage = RW_MIN(outage, network_of(b)->convergence);
    if (fault->kind != RW_SLOW)
        advise_on_verbs_timeout(b, f, outage);
    /* Other faults may have taken the other paths. */
    if (!at_nic && fault->kind != RW_DOWN && outlasts_job(b, fault) &&
        paths > model->faults.list.count && is_worse_than_none(b, f, paths))
        advise_removal(b, f, fault);
    if (!f->remedy_count) {
        RW_ADVISE(f, "a repair, since no setting brings back what the fault takes");
        add_repair(b, f, f->faults);
    }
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
        uint64_t lane = rw_ample_lane(&network_of(b)->switching, workload->fabric, f->port);
        RW_ADVISE_SETTING(f, "network.lane_buffer=%s", rw_spell_exact(lane, RW_SIZE).text);
        RW_GO_ON(f, ", which covers the cable");
        return;
    }
    /* Algorithms with fewer steps send more bytes, or further. */
    if (schedule && schedule->steps > 4 * rw_log2_up(job->ranks) &&
        f->cost > job_result(b)->time / 2 && job->limits_algorithm && !workload->nccl) {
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
    const rw_transport *transport = &network_of(b)->transport;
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
    if (rw_peer_device(fabric, f->port) < fabric->nics && network_of(b)->isolate) {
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
    const rw_job_result *job = job_result(b);
    double load = b->result->model->workload.jobs[b->job].load;
    if (job->healthy_slowdown > 0 && job->slowdown.mean > 1.1 * job->healthy_slowdown) {
        RW_ADVISE(f, "a repair of the faults");
        add_repair(b, f, NULL);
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
    double wait = (double)(is_step ? rw_exposed_for(b, (int)call->purpose) : job_result(b)->time);
    if (!is_step && load->time < wait / 2)
        return;
    rw_library_remedy remedy = rw_find_library_remedy(workload, call);
    /* A step waits for only a part of its calls' time, and a collective job for all of it. */
    double now = RW_MIN(load->time, wait);
    double saving = is_step ? remedy.gain * now : now - (1 - remedy.gain) * load->time;
    if (*remedy.keys &&
        saving > (is_step ? RW_NOTABLE_SHARE : WORTH_A_SETTING) * (double)job_result(b)->time) {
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
    const rw_job_result *job = job_result(b);
    bool adds_to_faults = f->cause == RW_CAUSE_EXPOSED || f->cause == RW_CAUSE_IMBALANCE ||
                          f->cause == RW_CAUSE_SLOW_FLOWS || f->cause == RW_CAUSE_BUBBLE;
    return !f->faults && !adds_to_faults && job->healthy_time &&
           job->time - job->healthy_time > f->cost;
}

/* Whether these faults alone give about the run's time, and no others come near. Otherwise a cure
 * for them can leave the job as slow, or uncover a worse fault. */
static bool is_the_dominant_fault(const rw_blame *b, const rw_finding *f) {
    const rw_job_result *job = job_result(b);
    for (size_t i = 0; i < job->fault_effects.count; i++) {
        const rw_fault_effect *other = &job->fault_effects.items[i];
        if (other != f->faults && other->is_cause &&
            other->time - job->healthy_time > (f->faults->time - job->healthy_time) / 2)
            return false;
    }
    if (!job->completed || f->faults->time == RW_NEVER)
        return f->faults->time == rw_time_or_never(job);
    double share =
        (double)(f->faults->time - job->healthy_time) / (double)(job->time - job->healthy_time);
    return share > 2.0 / 3 && share < 3.0 / 2;
}

void rw_write_advice(const rw_blame *blame, rw_finding *finding) {
    static void (*const advisers[RW_CAUSES])(const rw_blame *, rw_finding *) = {
        [RW_CAUSE_COLLISION] = advise_on_collision,
        [RW_CAUSE_INCAST] = advise_on_incast,
        [RW_CAUSE_PAUSES] = advise_on_pauses,
        [RW_CAUSE_OVERSUBSCRIPTION] = advise_on_oversubscription,
        [RW_CAUSE_LOSS] = advise_on_loss,
        [RW_CAUSE_FAULT] = advise_on_fault,
        [RW_CAUSE_LATENCY] = advise_on_latency,
        [RW_CAUSE_IDLE_PORT] = advise_on_idle_port,
        [RW_CAUSE_OTHER_JOBS] = advise_on_other_jobs,
        [RW_CAUSE_EXPOSED] = advise_on_exposed,
        [RW_CAUSE_IMBALANCE] = advise_on_imbalance,
        [RW_CAUSE_SLOW_FLOWS] = advise_on_slow_flows,
        [RW_CAUSE_LIBRARY] = advise_on_library,
        [RW_CAUSE_BUBBLE] = rw_advise_on_bubble};
    if (finding->faults && !is_the_dominant_fault(blame, finding)) {
        RW_ADVISE(finding, "a repair of all the faults, since more than one holds the job back");
        add_repair(blame, finding, NULL);
    } else if (!is_hidden_by_faults(blame, finding)) {
        advisers[finding->cause](blame, finding);
    }
    rw_join_remedies(finding);
}
