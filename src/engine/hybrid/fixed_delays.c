#include "engine/hybrid/fixed_delays.h"

#include <math.h>
#include <string.h>

#include "engine/hybrid/rare_timeouts.h"
#include "engine/hybrid/shrinking.h"

/* A member waits while it advances at under this share of its speed as a flow. */
#define STALLED_SPEED 0.2

/* A spell of that must last as long as all the member's sending, or else this many round trips,
 * since a tree hardly advances while it fills. */
enum { LONG_ROUND_TRIPS = 256 };
/* So many spells, or timeouts within them, show that waits recur. */
enum { RECURRING_SPELLS = 2, RECURRING_TIMEOUTS = 8 };
/* A sample with fewer timeouts than this is too poor a guide without arithmetic. */
enum { TELLING_TIMEOUTS = 4 };
/* The most that an exchange's start and end are taken to cost. */
enum { ENDS_ROUND_TRIPS = 16 };
enum { UNSCALED_LOSS_WAITS = 3 };

static const rw_interval *subject_of(const rw_sample_run *run, size_t member) {
    return &run->log->intervals.items[run->sample.members.items[member].subject];
}

/* Whether random losses can cause the member timeouts. */
static bool expects_timeouts(const rw_sample_run *run, size_t member) {
    return subject_of(run, member)->losses.tails > 0;
}

/* A shortened operation has more of its messages' last packets under way at a fault than the real
 * one, and the loss of any of those costs a timeout. */
bool rw_waited_by_chance(const rw_sample_run *run, size_t member) {
    const rw_network_settings *network = &run->log->model->network;
    uint32_t interval = run->sample.members.items[member].interval;
    bool is_shortened = rw_portion_of(run->log, run->window, interval).scale < 1;
    return expects_timeouts(run, member) ||
           (is_shortened && rw_converges_promptly(network) && !run->log->loses_at_random &&
            rw_flow_times(run, member).waited < network->transport.timeout / 2 &&
            run->packets[member].waited > network->transport.timeout / 2);
}

rw_waits rw_waits_of(const rw_sample_run *run, size_t member) {
    if (!run->has_lost || rw_member_series(run, member)->is_arrival ||
        !rw_ended_on_both(run, member))
        return (rw_waits){0};
    const rw_curve *packets = &run->packets[member], flows = rw_flow_times(run, member);
    rw_time active = flows.end - flows.start - flows.waited, spell = 0;
    rw_time timeout = run->log->model->network.transport.timeout;
    rw_time least = expects_timeouts(run, member)
                        ? timeout / 2
                        : RW_MIN(active, rw_round_trips(run->log, LONG_ROUND_TRIPS));
    rw_reading before = {packets->start, 0, 0};
    rw_waits waits = {0};
    uint32_t spells = 0;
    for (size_t i = 0; i <= packets->readings.count; i++) {
        bool is_last = i == packets->readings.count;
        rw_reading after = is_last ? (rw_reading){packets->end, 1, 1} : packets->readings.items[i];
        if (after.at <= before.at)
            continue;
        double time = (double)(after.at - before.at);
        double needed = (after.mean - before.mean) * (double)active;
        bool is_stalled = needed < STALLED_SPEED * time;
        spell += is_stalled ? (rw_time)(time - needed) : 0;
        if ((!is_stalled || is_last) && spell >= least) {
            waits.time += spell;
            spells++;
        }
        spell = is_stalled ? spell : 0;
        before = after;
    }
    rw_time began = RW_MAX(run->window->change, run->window->start);
    if (expects_timeouts(run, member))
        waits.recur = run->timeout_factor <= 0;
    else if (run->log->loses_at_random && !run->window->change)
        waits.recur = waits.time > 0;
    else if (run->window->change && rw_senders_find_dead_paths(run->log->model))
        waits.recur = false; /* Each connection finds a dead path once, however much it sends. */
    else
        waits.recur = (spells >= RECURRING_SPELLS || waits.time > RECURRING_TIMEOUTS * timeout) &&
                      packets->end < rw_next_change_of_faults(&run->sample.model, began);
    return waits;
}

double rw_hidden_wait(const rw_sample_run *run, size_t member) {
    const rw_call *call = rw_member_series(run, member)->call;
    const rw_member *own = &run->sample.members.items[member];
    if (!call || !rw_is_exchange(call->schedule.collective))
        return 0;
    const rw_interval *logged = &run->log->intervals.items[own->subject];
    double left = 1 - logged->from - rw_portion_of(run->log, run->window, own->interval).scale;
    return fmin((double)run->packets[member].waited, fmax(left, 0) * logged->active);
}

/* A shrunken exchange loses as much time as the real one while its controls find their rates, and
 * while its last messages end. A sample cannot tell that from what grows with the size. Runs in a
 * row hide both, so a period has no such part. */
static double ends_of_exchange(const rw_sample_run *run, size_t member, double extra) {
    const rw_call *whole = rw_member_series(run, member)->call;
    if (!whole || !rw_is_exchange(whole->schedule.collective) || extra <= 0 ||
        rw_member_schedule(run, member)->size >= whole->schedule.size)
        return 0;
    return fmin(extra / 2, (double)rw_round_trips(run->log, ENDS_ROUND_TRIPS));
}

/* Where a link holds a library's channels back, they end about a step later as packets than as a
 * flow, and a tree's a round later for each of its levels. A control with a window slows a tree in
 * every round, which a few rounds cannot tell from that. */
static double drain_of(const rw_sample_run *run, size_t member, double sending, double extra) {
    const rw_call *whole = rw_member_series(run, member)->call;
    if (!whole || !rw_is_paced(&whole->pacing) || rw_is_exchange(whole->schedule.collective))
        return 0;
    const rw_model *model = &run->sample.model;
    const rw_schedule *cut = rw_member_schedule(run, member);
    if (cut->steps >= whole->schedule.steps)
        return 0;
    bool has_window = model->network.transport.congestion->traits & RW_CC_ACK_CLOCKED;
    double steps = rw_is_ring(&whole->schedule)
                       ? 1
                       : cut->period * (has_window ? 1 : rw_log2(cut->group->hosts));
    return fmin(extra, sending * steps / cut->steps);
}

/* How long a recovery without probes takes to find a gap: its key `wait`, or 0 if it has none. */
static rw_time wait_for_a_gap(const rw_transport *transport) {
    const rw_param_group *keys = transport->recovery->module.params;
    bool has_probes = !(transport->recovery->traits & RW_RECOVERY_WAITS_FOR_TAIL);
    rw_time wait = 0;
    for (size_t i = 0; keys && !has_probes && i < keys->count; i++)
        if (keys->rows[i].type == RW_PARAM_TIME && !strcmp(keys->rows[i].name, "wait"))
            memcpy(&wait, (const char *)transport->recovery_params + keys->rows[i].offset,
                   sizeof wait);
    return wait;
}

/* Where each loss waits a while to be found, the waits of a stream of losses overlap. A few add
 * to an operation's time at any size: the first one's, and those of the last while it drains. */
static double waits_for_losses(const rw_sample_run *run, size_t member, double extra) {
    uint32_t interval = run->sample.members.items[member].interval;
    bool is_shrunken = rw_portion_of(run->log, run->window, interval).scale < 1;
    rw_time wait = wait_for_a_gap(&run->log->model->network.transport);
    return is_shrunken && run->has_lost && expects_timeouts(run, member)
               ? fmin(extra,
                      fmax(UNSCALED_LOSS_WAITS * (double)wait - (double)run->packets[member].waited,
                           0))
               : 0;
}

/* Packets that beat an idle fabric's flows have first of all hidden the latency, as a chain does
 * when it begins its next run while the last one drains. */
double rw_fixed_part_of(const rw_sample_run *run, size_t member, const rw_curve *flows,
                        uint32_t runs, double extra) {
    double over_idle = extra + flows->contended / runs;
    double latency = fmax(rw_scalable_time(flows) - (double)flows->sending, 0) / runs;
    if (over_idle < 0)
        return fmax(over_idle, -latency);
    double sending = ((double)flows->sending - flows->contended) / runs;
    return fmax(drain_of(run, member, sending, over_idle),
                waits_for_losses(run, member, fmax(extra, 0)));
}

/* Returns what the expected number of timeouts is to be multiplied by, or 0 where the sample's own
 * are enough to go by. The arithmetic weighs as much as one timeout of the sample. */
static double weigh_timeouts(const rw_sample_run *run) {
    double timeout = (double)run->log->model->network.transport.timeout, expected = 0, seen = 0;
    rw_time end = run->window->start;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        if (!expects_timeouts(run, i))
            continue;
        if (rw_loss_is_brief(run->log, run->sample.members.items[i].subject))
            return 1; /* The sample's loss never ends. */
        rw_portion portion =
            rw_portion_of(run->log, run->window, run->sample.members.items[i].interval);
        expected += rw_expected_timeouts(run->log, run->sample.members.items[i].subject) *
                    (double)portion.runs * portion.scale * rw_curve_done(&run->packets[i]);
        seen += (double)rw_waits_of(run, i).time / timeout;
        if (run->packets[i].end != RW_NEVER)
            end = RW_MAX(end, run->packets[i].end);
    }
    seen = fmin(seen, (double)(end - run->window->start) / timeout); /* Waits may overlap. */
    return seen < TELLING_TIMEOUTS ? (1 + seen) / (1 + expected) : 0;
}

bool rw_find_fixed_delays(rw_sample_run *run) {
    bool spares = false;
    run->timeout_factor = weigh_timeouts(run);
    for (size_t i = 0; i < run->sample.members.count; i++) {
        if (!rw_ended_on_both(run, i))
            continue;
        rw_curve *packets = &run->packets[i], flows = rw_flow_times(run, i);
        rw_waits waits = rw_waits_of(run, i);
        packets->waited = waits.recur ? 0 : waits.time;
        double extra = rw_scalable_time(packets) - rw_scalable_time(&flows);
        packets->fixed =
            rw_fixed_part_of(run, i, &flows, 1, extra) + ends_of_exchange(run, i, extra);
        run->corrections[i].is_spared =
            flows.waited > 2 * waits.time && 4 * flows.waited > flows.sending;
        spares |= run->corrections[i].is_spared;
    }
    return spares;
}
