/* The words of a finding: what was measured, and a setting worth trying. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "result/blame.h"
#include "result/pause_trees.h"
#include "result/reasons.h"
#include "transport/balance.h"
#include "transport/recovery.h"

/* No protocol gets much more from a link that is this busy. */
#define FULL 0.9

#define SAY(f, ...) rw_append((f)->evidence, RW_MESSAGE_BYTES, __VA_ARGS__)
/* Adds one alternative. */
#define ADVISE(f, ...) rw_append(open_alternative(f), RW_MESSAGE_BYTES, __VA_ARGS__)

static char *open_alternative(rw_finding *f) {
    if (*f->advice)
        rw_append(f->advice, RW_MESSAGE_BYTES, "; or ");
    return f->advice;
}

static rw_spelling size(uint64_t bytes) {
    return rw_spell_rounded(bytes, RW_SIZE);
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* On that stack already, the scenario has overridden `part`, which is what helps. */
static void advise_stack(const rw_blame *b, rw_finding *f, const char *stack, const char *part,
                         const char *why) {
    if (strcmp(rw_chosen(&b->result->scenario->network.section, "stack"), stack) == 0)
        ADVISE(f, "network.%s, %s", part, why);
    else
        ADVISE(f, "network.stack=%s, %s", stack, why);
}

static void say_link(const rw_blame *b, rw_finding *f, const char *before, uint32_t port) {
    const rw_fabric *fabric = &b->result->scenario->fabric;
    rw_append_device(f->evidence, fabric, before, fabric->ports[port].device);
    rw_append_device(f->evidence, fabric, " -> ", rw_peer_device(fabric, port));
}

static void say_queue(const rw_blame *b, rw_finding *f) {
    if (b->result->links[f->port].max_queue)
        SAY(f, ", and its queue reached %s", size(b->result->links[f->port].max_queue).text);
}

static void say_share(const rw_blame *b, rw_finding *f) {
    const rw_link_load *load = &b->charges[f->cause].link;
    say_link(b, f, "", f->port);
    SAY(f, " carried %s, which is %.2f x an even share of %u equal links",
        size(b->result->links[f->port].bytes).text, load->need / load->even_need, load->links);
}

static void word_collision(const rw_blame *b, rw_finding *f) {
    const rw_network_settings *network = &b->result->scenario->network;
    say_share(b, f);
    say_queue(b, f);
    if (network->switching.shared_hash)
        ADVISE(f, "network.hash=independent, so that tiers do not repeat each other's choice");
    if (rw_sprays(network)) {
        ADVISE(f, "network.balance=adaptive, which chooses by the queues");
        return;
    }
    advise_stack(b, f, "uec", "balance=reps", "which spreads each flow over all paths");
    if (!network->controlled)
        ADVISE(f, "network.balance=global, in which a controller places the flows");
}

static void word_incast(const rw_blame *b, rw_finding *f) {
    const rw_scenario *scenario = b->result->scenario;
    uint32_t nic = rw_peer_device(&scenario->fabric, f->port);
    SAY(f, "%u NICs sent", rw_senders_to(b, nic));
    rw_append_device(f->evidence, &scenario->fabric, " to ", nic);
    say_link(b, f, "; ", f->port);
    SAY(f, " was %.0f%% busy", 100 * rw_link_utilization(b->result, f->port));
    say_queue(b, f);
    if (rw_is_mostly_in_bound(f) || rw_link_utilization(b->result, f->port) > FULL)
        ADVISE(f, "more receivers; or a faster fabric.host_link");
    else if (scenario->network.transport.congestion->receiver_credit)
        ADVISE(f, "fewer senders at once, as with a ring for a collective");
    else
        ADVISE(f, "network.stack=uec with network.congestion=nscc-rccc, in which the receiver "
                  "paces its senders");
}

static void word_pauses(const rw_blame *b, rw_finding *f) {
    const rw_fabric *fabric = &b->result->scenario->fabric;
    say_link(b, f, "the queue of ", rw_pause_root(b->result, f->port));
    say_link(b, f, " kept ", f->port);
    SAY(f, " paused for %s", rw_spell_time(b->result->links[f->port].paused).text);
    if (b->result->jobs[b->job].completed) {
        rw_append_device(f->evidence, fabric, "; traffic from ", b->victim.from);
        rw_append_device(f->evidence, fabric, " to ", b->victim.to);
        SAY(f, " waited there, though it never passes that queue");
    } else {
        SAY(f, "; %s", b->result->jobs[b->job].reason);
    }
    if (b->result->scenario->network.transport.congestion == &rw_no_congestion_control)
        ADVISE(f, "network.congestion=dcqcn, which slows the senders if queues reach network.ecn "
                  "before they pause");
    else
        ADVISE(f, "a larger network.buffer, so that senders slow down first");
    advise_stack(b, f, "uec", "overflow=trim", "which never pauses");
}

static void word_oversubscription(const rw_blame *b, rw_finding *f) {
    const rw_scenario *scenario = b->result->scenario;
    const rw_fabric *fabric = &scenario->fabric;
    const rw_link_load *load = &b->charges[f->cause].link;
    if (scenario->regions.oversubscription > 1.005)
        SAY(f, "the fabric is oversubscribed %.3g:1; ", scenario->regions.oversubscription);
    if (f->port != RW_NONE) {
        say_link(b, f, "", f->port);
        if (load->links > 1)
            SAY(f, " and %u more like it need %s even if evenly loaded", load->links - 1,
                rw_spell_time((rw_time)load->even_need).text);
        else
            SAY(f, " is the only way for its traffic, and needs %s",
                rw_spell_time((rw_time)load->need).text);
        double at_nics = RW_MAX(b->loads.sending.even_need, b->loads.receiving.even_need);
        if (at_nics < 0.99 * load->even_need)
            SAY(f, ", and the busiest NIC only %s", rw_spell_time((rw_time)at_nics).text);
    }
    bool at_cores =
        f->port != RW_NONE && rw_device_tier(fabric, fabric->ports[f->port].device) +
                                      rw_device_tier(fabric, rw_peer_device(fabric, f->port)) >
                                  3;
    ADVISE(f, "%s; or a placement that keeps the traffic under one switch",
           !scenario->fabric_settings.is_clos ? "more or faster cables there"
           : at_cores                         ? "more fabric.spine_uplinks"
                                              : "more fabric.spines");
}

static void say_fault(const rw_blame *b, rw_finding *f) {
    const rw_job_result *job = &b->result->jobs[b->job];
    rw_describe_fault(b->fault, &b->result->scenario->fabric, f->evidence, RW_MESSAGE_BYTES);
    if (b->fault->at)
        SAY(f, " from %s on", rw_spell_time(b->fault->at).text);
    if (b->fault_drops)
        SAY(f, "; faults lost %" PRIu64 " packet%s, and the job sent %" PRIu64 " again",
            b->fault_drops, plural(b->fault_drops), b->resent);
    if (job->healthy_time)
        SAY(f, "; without faults the job takes %s", rw_spell_time(job->healthy_time).text);
}

static rw_drop_reason commonest_drop(const rw_link_trouble *trouble) {
    rw_drop_reason commonest = 0;
    for (rw_drop_reason reason = 0; reason < RW_DROP_REASONS; reason++)
        commonest = trouble->drops[reason] > trouble->drops[commonest] ? reason : commonest;
    return commonest;
}

/* Go-back-N hears of a loss sooner than selective recovery infers it, so it is the better of the
 * two until it doubles a job's time, or waits for a timeout. */
static void advise_on_recovery(const rw_blame *b, rw_finding *f, bool drops) {
    const rw_network_settings *network = &b->result->scenario->network;
    const rw_transport *transport = &network->transport;
    bool is_severe = f->cost > b->result->jobs[b->job].time / 2;
    bool waits = f->cost > transport->timeout / 2;
    bool needs_detection =
        drops && !transport->gap_detection && network->switching.overflow != RW_TRIM;
    if (transport->recovery == &rw_go_back_n && (is_severe || waits || !drops))
        ADVISE(f, "network.recovery=selective%s, which sends again only what was lost",
               needs_detection ? " with network.selective.gap_detection=true" : "");
    else if (transport->recovery == &rw_selective && needs_detection && waits)
        ADVISE(f, "network.selective.gap_detection=true, which finds a loss before the timeout");
}

static void word_loss(const rw_blame *b, rw_finding *f) {
    const rw_network_settings *network = &b->result->scenario->network;
    bool by_fault = b->fault && b->fault->kind == RW_LOSS;
    rw_drop_reason reason = by_fault ? RW_DROP_LOSS : RW_DROP_REASONS;
    if (by_fault) {
        say_fault(b, f);
    } else if (f->port == RW_NONE) {
        SAY(f,
            "nothing was dropped, but the job took %" PRIu64 " packet%s for lost, and "
            "%" PRIu64 " came out of order",
            b->resent, plural(b->resent), b->result->counters[RW_REORDERED]);
    } else {
        reason = commonest_drop(&b->result->troubles[f->port]);
        SAY(f, "the network dropped %" PRIu64 " packet%s, and the job sent %" PRIu64 " again",
            b->result->counters[RW_DROPPED], plural(b->result->counters[RW_DROPPED]), b->resent);
        say_link(b, f, "; most drops were on ", f->port);
        SAY(f, " (%s)", rw_drop_names[reason]);
    }
    advise_on_recovery(b, f, reason != RW_DROP_REASONS);
    if (reason == RW_DROP_LOSS && !network->switching.link_retry)
        ADVISE(f, "network.link_retry=true");
    else if (reason == RW_DROP_HEADROOM)
        ADVISE(f, "a larger network.buffer");
    else if (reason == RW_DROP_QUEUE && network->switching.overflow == RW_DROP)
        ADVISE(f, "network.overflow=trim, which tells the sender at once");
    else if (reason == RW_DROP_QUEUE || reason == RW_DROP_CONTROL)
        ADVISE(f, "a larger network.queue");
    else if (reason != RW_DROP_REASONS)
        ADVISE(f, "a better cable");
    else if (!*f->advice)
        ADVISE(f, "a longer network.timeout");
}

/* Whether senders find by themselves that a path has gone silent. */
static bool leaves_dead_paths(const rw_network_settings *network) {
    return network->transport.balance->learn || network->transport.balance->replaces_silent_paths;
}

/* The fault must go too, since a scenario cannot name a cable that it lacks. */
static void advise_removal(const rw_blame *b, rw_finding *f) {
    const rw_fabric *fabric = &b->result->scenario->fabric;
    if (b->fault->devices[1] == RW_NONE) {
        ADVISE(f, "taking that switch out of service before the job starts");
        return;
    }
    rw_append_device(open_alternative(f), fabric, "fabric.remove_links=[[", b->fault->devices[0]);
    rw_append_device(f->advice, fabric, ",", b->fault->devices[1]);
    rw_append(f->advice, RW_MESSAGE_BYTES,
              "]] in place of the fault, so that routes avoid that cable from the start");
}

/* Doing without one of n ways costs a sender that sprays n / (n - 1), and puts whole flows two to a
 * cable. A cable that costs less than that is better kept. */
static void advise_on_slow_cable(const rw_blame *b, rw_finding *f, uint32_t ways) {
    const rw_network_settings *network = &b->result->scenario->network;
    const rw_job_result *job = &b->result->jobs[b->job];
    double slowdown = job->healthy_time ? (double)job->time / (double)job->healthy_time : INFINITY;
    double without = rw_sprays(network) ? 1.1 * ways / (ways - 1) : 2;
    bool is_blind = !rw_sprays(network) && !leaves_dead_paths(network);
    if (network->switching.steering != RW_BY_QUEUE && (is_blind || slowdown > 2))
        advise_stack(b, f, "spectrum-x", "balance=adaptive",
                     "whose switches steer round a slow cable");
    if (slowdown > without)
        advise_removal(b, f);
}

static void advise_on_dead_cable(const rw_blame *b, rw_finding *f, bool at_nic) {
    const rw_network_settings *network = &b->result->scenario->network;
    if (!leaves_dead_paths(network))
        advise_stack(b, f, "uec", "balance=reps", "whose senders leave a dead path by themselves");
    /* A flap is often over before routes follow, and a short wait is not what held the job. */
    if (b->fault->kind == RW_DOWN && network->convergence > f->cost / 10)
        ADVISE(f, "a shorter network.convergence");
    if (!at_nic && b->fault->kind != RW_DOWN)
        advise_removal(b, f);
}

static void word_fault(const rw_blame *b, rw_finding *f) {
    const rw_scenario *scenario = b->result->scenario;
    const rw_fabric *fabric = &scenario->fabric;
    bool at_nic =
        RW_MIN(fabric->ports[f->port].device, rw_peer_device(fabric, f->port)) < fabric->nics;
    uint32_t there = rw_count_ways(b->result, b->job, f->port),
             back = rw_count_ways(b->result, b->job, fabric->ports[f->port].peer);
    uint32_t ways = RW_MAX(there, back);
    say_fault(b, f);
    if (ways == 1 && at_nic && scenario->fabric_settings.is_clos)
        ADVISE(f, "fabric.ports_per_nic=2, so that a NIC has a second way");
    else if (ways == 1)
        ADVISE(f, "another way round it, as with %s",
               scenario->fabric_settings.is_clos ? "more fabric.spines" : "fabric.add_links");
    else if (b->fault->kind != RW_SLOW)
        advise_on_dead_cable(b, f, at_nic);
    else if (!at_nic)
        advise_on_slow_cable(b, f, ways);
    if (!*f->advice)
        ADVISE(f, "a repair, since the stack already uses what is left");
}

static void word_latency(const rw_blame *b, rw_finding *f) {
    const rw_workload *workload = &b->result->scenario->workload;
    const rw_job *job = &workload->jobs[b->job];
    const rw_schedule *schedule = rw_job_schedule(workload, job);
    rw_time bound = b->result->jobs[b->job].bound;
    SAY(f, "delays in cables, switches and software make up %s of the bound, and sending only %s",
        rw_spell_time(f->in_bound).text, rw_spell_time(bound - f->in_bound).text);
    if (schedule) {
        SAY(f, "; %s takes %u step%s", schedule->algorithm->name, schedule->steps,
            plural(schedule->steps));
        if (schedule->steps > 4 * rw_log2_up(job->ranks))
            ADVISE(f, "jobs.%u.algorithm=auto, for one with fewer steps", b->job);
        if (workload->step_latency)
            ADVISE(f, "a lower network.step_latency");
    }
    if (b->result->bottleneck != RW_NONE)
        ADVISE(f, "a lower fabric.latency");
    if (!schedule || schedule->collective != RW_BARRIER)
        ADVISE(f, "moving the same bytes in fewer and larger %s", schedule ? "calls" : "flows");
    else if (!*f->advice)
        ADVISE(f, "fewer barriers");
}

static void word_idle_port(const rw_blame *b, rw_finding *f) {
    say_share(b, f);
    const rw_scenario *scenario = b->result->scenario;
    const rw_transport *transport = &scenario->network.transport;
    if (!transport->balance->path_per_port)
        ADVISE(f, "more network.paths, so that a connection uses every port of its NIC");
    else
        ADVISE(f, "larger messages, which spread over every port of a NIC");
}

static void word_other_jobs(const rw_blame *b, rw_finding *f) {
    const rw_scenario *scenario = b->result->scenario;
    const rw_bound_parts *parts = &b->result->jobs[b->job].parts;
    bool receives = rw_peer_device(&scenario->fabric, f->port) < scenario->fabric.nics;
    say_link(b, f, "", f->port);
    SAY(f,
        " also served %.80s, and needed %s for all jobs together; no NIC needs over %s to %s this "
        "one's bytes",
        scenario->workload.jobs[rw_rival_on(b, f->port)].name,
        rw_spell_time((rw_time)b->charges[f->cause].link.even_need).text,
        rw_spell_time(receives ? parts->receiving : parts->sending).text,
        receives ? "receive" : "send");
    if (receives && scenario->network.isolate)
        ADVISE(f, "a larger jobs.%u.weight, at the others' cost", b->job);
    ADVISE(f, "other jobs.%u.gpus; or another start; --alone measures the cost", b->job);
}

static void word_exposed(const rw_blame *b, rw_finding *f) {
    static const char *const advice[RW_PURPOSES] = {
        [RW_TENSOR] =
            "a smaller parallel.tensor, each group within one host; or a faster fabric.nvlink",
        [RW_EXPERT] = "a smaller parallel.expert; or a faster fabric.host_link",
        [RW_PIPELINE] = "a smaller parallel.pipeline; or a faster fabric.host_link",
        [RW_DATA_PARALLEL] = "more microbatches in a step; or a faster fabric.host_link",
        [RW_CHECKPOINT] = "more GPUs for storage; or a smaller checkpoint",
        [RW_UNSTATED] = "a faster fabric.host_link"};
    const rw_job_result *job = &b->result->jobs[b->job];
    rw_time waits[RW_PURPOSES];
    memcpy(waits, job->exposed_by_purpose, sizeof waits);
    /* Ranks wait in the experts' exchange for those with more to compute, on any network. */
    rw_time for_others =
        RW_MIN(b->result->scenario->workload.jobs[b->job].imbalance, waits[RW_EXPERT]);
    waits[RW_EXPERT] -= for_others;
    int most = 0;
    for (int purpose = 0; purpose < RW_PURPOSES; purpose++)
        most = waits[purpose] > waits[most] ? purpose : most;
    SAY(f, "a rank waits %s for communication that no computation hides, %s of it for %s traffic",
        rw_spell_time(job->exposed - for_others).text, rw_spell_time(waits[most]).text,
        rw_purpose_names[most]);
    ADVISE(f, "%s", advice[most]);
}

static void word_imbalance(const rw_blame *b, rw_finding *f) {
    const rw_job *job = &b->result->scenario->workload.jobs[b->job];
    SAY(f,
        "ranks wait for those whose experts get most tokens: with free communication the job takes "
        "%s, and with even loads too %s",
        rw_spell_time(job->least_time).text, rw_spell_time(job->least_time - job->imbalance).text);
    ADVISE(f, "a lower jobs.%u.skew, as from a router that balances the experts' loads", b->job);
}

static void word_slow_flows(const rw_blame *b, rw_finding *f) {
    const rw_job_result *job = &b->result->jobs[b->job];
    const rw_job_settings *settings = &b->result->scenario->job_settings[b->job];
    SAY(f, "the mean flow took %.2f x its least time alone, and the slowest took %s",
        job->slowdown.mean, rw_spell_time(job->slowest_flow).text);
    if (f->port != RW_NONE) {
        say_link(b, f, "; packets waited longest at ", f->port);
        say_queue(b, f);
    }
    if (b->fault && (b->fault_drops || rw_link_utilization(b->result, b->fault_port) > 0.5)) {
        SAY(f, "; there was a fault on ");
        rw_describe_fault(b->fault, &b->result->scenario->fabric, f->evidence, RW_MESSAGE_BYTES);
        ADVISE(f, "a run without faults, to see their part");
    }
    if (settings->load > 0)
        ADVISE(f, "a lower jobs.%u.load", b->job);
    else
        ADVISE(f, "flows that start further apart");
    ADVISE(f, "a run with another network.stack");
}

void rw_word_finding(const rw_blame *blame, rw_finding *finding) {
    static void (*const wordings[RW_CAUSES])(const rw_blame *, rw_finding *) = {
        [RW_CAUSE_COLLISION] = word_collision,
        [RW_CAUSE_INCAST] = word_incast,
        [RW_CAUSE_PAUSES] = word_pauses,
        [RW_CAUSE_OVERSUBSCRIPTION] = word_oversubscription,
        [RW_CAUSE_LOSS] = word_loss,
        [RW_CAUSE_FAULT] = word_fault,
        [RW_CAUSE_LATENCY] = word_latency,
        [RW_CAUSE_IDLE_PORT] = word_idle_port,
        [RW_CAUSE_OTHER_JOBS] = word_other_jobs,
        [RW_CAUSE_EXPOSED] = word_exposed,
        [RW_CAUSE_IMBALANCE] = word_imbalance,
        [RW_CAUSE_SLOW_FLOWS] = word_slow_flows};
    wordings[finding->cause](blame, finding);
    rw_make_printable(finding->evidence);
}
