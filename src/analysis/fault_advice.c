#include "analysis/fault_advice.h"

#include "analysis/fault_effects.h"
#include "analysis/network_remedies.h"
#include "result/reasons.h"
#include "transport/mechanisms.h"
#include "workload/sharp.h"

/* About what senders that spray need to find a dead path and leave it: a few short timeouts. */
#define TIME_TO_LEAVE_A_PATH RW_MS
/* A value of NCCL_IB_TIMEOUT that is still far above any queue's delay, and its 268 ms. */
#define SHORT_VERBS_CODE 16
#define SHORT_VERBS_TIMEOUT (4096 * RW_NS << SHORT_VERBS_CODE)

/* Go-back-N hears of a loss sooner than selective recovery infers it, so it is the better of the
 * two until it doubles a job's time, or waits for a timeout. */
static void advise_on_recovery(const rw_blame *b, rw_finding *f, bool drops) {
    const rw_network_settings *network = rw_blamed_network(b);
    const rw_transport *transport = &network->transport;
    bool is_severe = f->cost > rw_blamed_job(b)->time / 2;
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
        rw_advise_setting(f, "network.selective.gap_detection=true",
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
    double frames = 1 + rw_bytes_in(2 * cable->latency, (double)cable->rate) /
                            rw_blamed_network(b)->switching.packet;
    return share < 1 && (!rw_blamed_job(b)->completed ||
                         (double)f->cost * (1 - share) >
                             share * frames * (double)rw_blamed_job(b)->healthy_time);
}

/* A sender that infers losses from gaps gains nothing from trimming. */
static void advise_on_full_queue(const rw_blame *b, rw_finding *f) {
    const rw_transport *transport = &rw_blamed_network(b)->transport;
    if (!rw_is_selective(transport) || !transport->gap_detection)
        rw_advise_setting(f, "network.overflow=trim", "which tells the sender at once");
    else
        RW_ADVISE(f, "fewer senders at once, as with a ring for a collective");
}

void rw_advise_on_loss(const rw_blame *b, rw_finding *f) {
    const rw_switching *switching = &rw_blamed_network(b)->switching;
    rw_drop_reason reason = f->faults            ? RW_DROP_LOSS
                            : f->port == RW_NONE ? RW_DROP_REASONS
                                                 : rw_commonest_drop(&b->result->troubles[f->port]);
    advise_on_recovery(b, f, reason != RW_DROP_REASONS);
    if (reason == RW_DROP_LOSS && !switching->link_retry && is_worth_link_retry(b, f)) {
        RW_ADVISE_SETTING(f, "network.link_retry=true");
    } else if (reason == RW_DROP_HEADROOM) {
        rw_advise_more_room(f, "network.buffer", rw_blamed_network(b)->buffer, RW_AMPLE_BUFFER);
    } else if (reason == RW_DROP_QUEUE && switching->overflow == RW_DROP) {
        advise_on_full_queue(b, f);
    } else if (reason == RW_DROP_QUEUE || reason == RW_DROP_CONTROL) {
        rw_advise_more_room(f, "network.queue", rw_blamed_network(b)->queue, RW_AMPLE_QUEUE);
    } else if (reason != RW_DROP_REASONS) {
        RW_ADVISE(f, "a better cable");
        if (f->faults)
            rw_add_repair(b, f, f->faults);
    } else if (!f->remedy_count) {
        RW_ADVISE(f, "a longer network.timeout");
        rw_imply_quantity(f, "network.timeout",
                          20 * (uint64_t)rw_blamed_network(b)->transport.timeout, RW_TIME);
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
        rw_add_repair(b, f, NULL);
    else /* No setting takes one fault from the list, so this cannot be run. */
        rw_last_remedy(f)->setting_count = 0;
}

/* Whether the faulty cable costs more than removing it would. Without one of n paths, senders that
 * spray take n / (n - 1) times as long, and hashed flows, now two to a cable, twice as long. */
static bool is_worse_than_none(const rw_blame *b, const rw_finding *f, uint32_t paths) {
    double slowdown = (double)f->faults->time / (double)rw_blamed_job(b)->healthy_time;
    return slowdown > (rw_sprays(rw_blamed_network(b)) ? 1.1 * paths / (paths - 1) : 2);
}

static void advise_on_slow_cable(const rw_blame *b, rw_finding *f) {
    const rw_network_settings *network = rw_blamed_network(b);
    bool is_blind = !rw_sprays(network) && !rw_leaves_dead_paths(network) &&
                    !network->transport.balance->cost_of_piece;
    if (!rw_forwarding_has(&network->switching, RW_FORWARDING_REORDERS) && !rw_met_lossy_fault(b) &&
        (is_blind || f->cost > rw_blamed_job(b)->healthy_time))
        rw_advise_stack(b, f, RW_ADVISED_SPECTRUM_X, "whose switches steer round a slow cable");
}

/* Whether the job was sending between a cable's failure and routing's reaction to it. */
static bool sent_before_convergence(const rw_blame *b, const rw_finding *f, const rw_fault *fault) {
    const rw_result *result = b->result;
    if (rw_has_packets(result))
        return rw_drops_by_faults(result, f->faults) > 0;
    for (size_t i = 0; i < rw_blamed_job(b)->traffic_count; i++) {
        const rw_traffic *traffic = &result->traffic.items[rw_blamed_job(b)->first_traffic + i];
        rw_nic_pair pair = rw_nics_of(&result->model->fabric, traffic);
        if (pair.from != pair.to &&
            traffic->start < fault->at + rw_blamed_network(b)->convergence &&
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
    const rw_network_settings *network = rw_blamed_network(b);
    rw_time timeout = rw_is_stated(network, "timeout") ? network->transport.timeout : 0;
    return !rw_blamed_job(b)->completed ||
           f->cost >
               RW_MAX(RW_MAX(TIME_TO_LEAVE_A_PATH, 8 * timeout), rw_blamed_job(b)->healthy_time);
}

/* A dead cable costs its bandwidth, which no setting brings back, and a wait until the traffic has
 * left it, which a setting can shorten. Routes follow only a cable that stays down. */
static void advise_on_dead_cable(const rw_blame *b, rw_finding *f, const rw_fault *fault) {
    const rw_network_settings *network = rw_blamed_network(b);
    bool is_down = fault->kind == RW_DOWN && network->convergence != RW_NEVER;
    bool is_mostly_bandwidth = is_down && rw_blamed_job(b)->completed &&
                               f->cost > 3 * (network->convergence + network->transport.timeout);
    if (is_down && (is_mostly_bandwidth || !sent_before_convergence(b, f, fault)))
        return;
    if (is_down && fault->until - fault->at > network->convergence &&
        explains_cost(network->convergence, f) &&
        !(rw_leaves_dead_paths(network) && f->cost > 3 * TIME_TO_LEAVE_A_PATH)) {
        RW_ADVISE(f, "a shorter network.convergence");
        rw_imply_quantity(f, "network.convergence", (uint64_t)network->convergence / 1000, RW_TIME);
    } else if (!rw_leaves_dead_paths(network) && is_long_wait(b, f)) {
        rw_advise_stack(b, f, RW_ADVISED_UEC, "whose senders leave a dead path by themselves");
    }
}

/* A lost tail waits for NCCL's timeout, though the path may be back long before. The shorter one
 * must still outlast the outage with its retries. */
static void advise_on_verbs_timeout(const rw_blame *b, rw_finding *f, rw_time outage) {
    const rw_network_settings *network = rw_blamed_network(b);
    const rw_transport *transport = &network->transport;
    if (transport->is_real_nic && rw_is_lossless(&network->switching) &&
        !rw_is_stated(network, "timeout") && rw_blamed_job(b)->completed &&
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
    const rw_network_settings *network = rw_blamed_network(b);
    bool stays_down = fault->kind == RW_DOWN && !rw_blamed_job(b)->completed;
    bool leaves = fault->kind == RW_SLOW ? network->transport.balance->learn != NULL
                                         : stays_down || rw_leaves_dead_paths(network);
    /* Short flows end before they have learnt which port is slow. */
    bool is_much_slower =
        f->cost > rw_blamed_job(b)->healthy_time && !rw_blamed_job(b)->follows_arrivals;
    if (!(fault->kind == RW_SLOW ? is_much_slower : is_long_wait(b, f)))
        return;
    RW_ADVISE_SETTING(f, "fabric.ports_per_nic=2");
    if (!leaves || network->switching.containers)
        rw_add_stack(b, f, RW_ADVISED_UEC);
    RW_GO_ON(f, ", so that a NIC has a second way");
}

static void advise_another_way(const rw_model *model, rw_finding *f) {
    RW_ADVISE(f, "another way round it, as with ");
    if (rw_can_add_uplinks(model))
        rw_add_uplinks(model, f);
    else
        RW_GO_ON(f, "fabric.add_links");
}

static bool outlasts_job(const rw_blame *b, const rw_fault *fault) {
    return fault->until >= b->result->model->workload.jobs[b->job].start + rw_blamed_job(b)->time;
}

void rw_advise_on_fault(const rw_blame *b, rw_finding *f) {
    const rw_model *model = b->result->model;
    const rw_fabric *fabric = &model->fabric;
    const rw_fault *fault = &model->faults.list.items[f->faults->faults[0]];
    if (f->faults->count > 1) {
        RW_ADVISE(f, "a repair of these faults");
        rw_add_repair(b, f, f->faults);
        return;
    }
    bool at_nic =
        RW_MIN(fabric->ports[f->port].device, rw_peer_device(fabric, f->port)) < fabric->nics;
    if (!at_nic && rw_is_in_tree(&model->workload, b->job, fabric->ports[f->port].cable)) {
        rw_advise_setting(f, "network.sharp=false",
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
        outage = RW_MIN(outage, rw_blamed_network(b)->convergence);
    if (fault->kind != RW_SLOW)
        advise_on_verbs_timeout(b, f, outage);
    /* Other faults may have taken the other paths. */
    if (!at_nic && fault->kind != RW_DOWN && outlasts_job(b, fault) &&
        paths > model->faults.list.count && is_worse_than_none(b, f, paths))
        advise_removal(b, f, fault);
    if (!f->remedy_count) {
        RW_ADVISE(f, "a repair, since no setting brings back what the fault takes");
        rw_add_repair(b, f, f->faults);
    }
}

/* Whether these faults alone give about the run's time, and no others come near. Otherwise a cure
 * for them can leave the job as slow, or uncover a worse fault. */
static bool is_the_dominant_fault(const rw_blame *b, const rw_finding *f) {
    const rw_job_result *job = rw_blamed_job(b);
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

bool rw_advise_on_many_faults(const rw_blame *b, rw_finding *f) {
    if (!f->faults || is_the_dominant_fault(b, f))
        return false;
    RW_ADVISE(f, "a repair of all the faults, since more than one holds the job back");
    rw_add_repair(b, f, NULL);
    return true;
}
