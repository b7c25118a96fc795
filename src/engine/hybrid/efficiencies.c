/* An operation that ends within the sample gives its duration. One that is cut short gives its
 * speed in the later part of the sample, when controls have settled furthest. */
#include "engine/hybrid/efficiencies.h"

#include <math.h>
#include <stdlib.h>

#include "engine/hybrid/fixed_delays.h"
#include "engine/hybrid/measurement.h"
#include "engine/hybrid/shrinking.h"

/* An operation that ended, and was slower than this, has waited behind another or the like. */
#define LEAST_WHOLE_EFFICIENCY 0.2
#define LEAST_EFFICIENCY 1e-7
/* One operation among others must beat an idle fabric's flows by this much to be believed. */
#define LEAST_LONE_SPEEDUP 1.25
/* A collective's speed counts in full once it has done this share. */
#define TELLING_SHARE 0.8
#define CLOSE_ENOUGH 0.01
/* A round that closes less than this share of the difference is the last. Efficiencies that the
 * links' rates cap would otherwise grow in every round, to no effect. */
#define LEAST_GAIN 0.02

/* A speed is taken only over this much. */
enum { LEAST_READINGS = 4, LEAST_CHAIN_READINGS = 10, LEAST_ROUND_TRIPS = 8 };
enum { USUAL_ROUNDS = 6, MOST_ROUNDS = 18, MOST_SETBACKS = 3 };

static double least_efficiency(const rw_sample_run *run, size_t member) {
    return rw_waits_of(run, member).recur ? LEAST_EFFICIENCY : LEAST_WHOLE_EFFICIENCY;
}

static double whole_efficiency(const rw_sample_run *run, size_t member) {
    rw_curve flows = rw_flow_times(run, member);
    if (flows.end == RW_NEVER)
        return 0;
    double time = rw_scalable_time(&flows), extra = rw_scalable_time(&run->packets[member]) - time;
    return fmax(rw_efficiency_for((double)flows.sending, time, extra),
                least_efficiency(run, member));
}

/* How far a speed counts against the flow engine's. A collective's slowest rank begins late and
 * advances in whole steps, so the first few can show any speed at all. */
static double credibility(const rw_sample_run *run, size_t member) {
    if (!rw_member_series(run, member)->call || run->has_lost)
        return 1;
    double seen = fmin(rw_curve_done(&run->packets[member]) / TELLING_SHARE, 1);
    return seen * seen;
}

/* From the middle reading to the last; or from the start, if it has stood still since then. */
static double settled_efficiency(const rw_sample_run *run, size_t member) {
    const rw_curve *packets = &run->packets[member];
    if (packets->readings.count < LEAST_READINGS || packets->start == RW_NEVER ||
        rw_has_phases(rw_member_series(run, member)))
        return 0;
    rw_reading last = packets->readings.items[packets->readings.count - 1];
    size_t middle = packets->readings.count / 2 - 1;
    /* The last rank of a chain or a tree has nothing until the pipeline has filled. */
    while (packets->readings.items[middle].done <= 0 && middle + 1 < packets->readings.count)
        middle++;
    rw_reading first = packets->readings.items[middle];
    if (last.done <= first.done)
        first = (rw_reading){packets->start, 0, 0};
    rw_time from = rw_flow_time_at(run, member, first.done),
            to = rw_flow_time_at(run, member, last.done);
    if (last.done <= 0 || to == RW_NEVER || to <= from ||
        last.at - first.at < rw_round_trips(run->log, LEAST_ROUND_TRIPS))
        return 0;
    double seen = fmin(fmax((double)(to - from) / (double)(last.at - first.at), LEAST_EFFICIENCY),
                       RW_MOST_EFFICIENCY);
    double weight = credibility(run, member);
    return weight * seen + (1 - weight);
}

/* A ring that meets a fault loses most at first, and its ranks advance together. A shrunken chain
 * spends up to a third of its time filling. Any other operation's slowest rank is a poor guide. */
bool rw_has_transient(const rw_sample_run *run, size_t member) {
    const rw_call *call = rw_member_series(run, member)->call;
    const rw_curve *packets = &run->packets[member];
    if (!call || packets->end == RW_NEVER || rw_waits_of(run, member).time)
        return false;
    if (rw_is_ring(&call->schedule))
        return run->window->change > run->window->start &&
               packets->readings.count >= RW_READINGS / 3;
    return rw_is_rooted(call->schedule.collective) &&
           rw_member_schedule(run, member)->size < call->schedule.size &&
           packets->readings.count >= LEAST_CHAIN_READINGS;
}

static void guess(rw_sample_run *run, size_t member) {
    rw_flow_correction *correction = &run->corrections[member];
    const rw_curve flows = rw_flow_times(run, member);
    bool is_whole = run->packets[member].end != RW_NEVER;
    correction->efficiency = is_whole && !rw_has_transient(run, member)
                                 ? whole_efficiency(run, member)
                                 : settled_efficiency(run, member);
    uint32_t subject = run->sample.members.items[member].subject;
    double fair_share = rw_ended_on_both(run, member) && flows.sending > 0
                            ? 1 - flows.contended / (double)flows.sending
                            : 1 / run->log->intervals.items[subject].stretch;
    double speedup = correction->efficiency * fair_share;
    correction->speedup = speedup > LEAST_LONE_SPEEDUP ? speedup : 0;
}

static void take_own_time(rw_sample_run *run, size_t member) {
    rw_flow_correction *correction = &run->corrections[member];
    const rw_curve flows = rw_flow_times(run, member);
    double alone = rw_scalable_time(&flows) - flows.contended;
    correction->efficiency = rw_efficiency_for((double)flows.sending - flows.contended, alone,
                                               rw_scalable_time(&run->packets[member]) - alone);
    correction->speedup = correction->efficiency > RW_LEAST_SPEEDUP ? correction->efficiency : 0;
    correction->ignores_others = true;
}

/* An operation's speed over a short time is partly chance, which would be multiplied over the rest
 * of it. So the less of it was seen, the more it takes the mean of all that were cut short. */
static void pool(rw_sample_run *run) {
    double sum = 0, weights = 0;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        bool is_cut = run->packets[i].end == RW_NEVER && run->corrections[i].efficiency > 0;
        double weight = is_cut ? rw_payload_sent(run, i) : 0;
        sum += weight * run->corrections[i].efficiency;
        weights += weight;
    }
    for (size_t i = 0; weights > 0 && i < run->sample.members.count; i++) {
        double own = rw_curve_done(&run->packets[i]), *efficiency = &run->corrections[i].efficiency;
        if (*efficiency > 0)
            *efficiency = own * *efficiency + (1 - own) * sum / weights;
    }
}

/* Operations that share links change each other's fair rates as they end, so their efficiencies are
 * found together, in rounds. False if none needs to change. */
static bool refine(rw_sample_run *run, int halvings) {
    bool changes = false;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        double *efficiency = &run->corrections[i].efficiency;
        if (run->packets[i].end == RW_NEVER || *efficiency <= 0 || rw_has_transient(run, i) ||
            run->corrections[i].ignores_others || rw_member_series(run, i)->is_arrival)
            continue;
        double step = whole_efficiency(run, i);
        for (int n = 0; n < halvings; n++)
            step = sqrt(step);
        double refined =
            fmin(fmax(*efficiency * step, least_efficiency(run, i)), RW_MOST_EFFICIENCY);
        if (fabs(refined / *efficiency - 1) > CLOSE_ENOUGH) {
            *efficiency = refined;
            changes = true;
        }
    }
    return changes;
}

/* Whether the last of the operations that ended on both engines did so at different times. */
static bool ends_differ(const rw_sample_run *run) {
    rw_time start = run->window->start, packets = start, flows = start;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        rw_time end = rw_flow_times(run, i).end;
        if (rw_ended_on_both(run, i)) {
            packets = RW_MAX(packets, run->packets[i].end);
            flows = RW_MAX(flows, end);
        }
    }
    return fabs((double)(flows - packets)) > 2 * CLOSE_ENOUGH * (double)(packets - start);
}

/* By how much the two engines' times differ in all, for the operations that ended on both. */
static double total_difference(const rw_sample_run *run) {
    double sum = 0;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        rw_curve flows = rw_flow_times(run, i);
        if (rw_ended_on_both(run, i))
            sum += fabs(rw_scalable_time(&flows) - rw_scalable_time(&run->packets[i]));
    }
    return sum;
}

/* Fair shares can be far from what a stack gives, such as a ring's beside an all-to-all, and then
 * efficiencies settle badly. A sample of everything has no need of them. */
bool rw_times_carry_over(const rw_sample_run *run) {
    bool holds = run->window->is_miniature;
    for (size_t i = 0; holds && i < run->sample.members.count; i++)
        holds = rw_ended_on_both(run, i) && !rw_has_transient(run, i);
    return holds;
}

/* Slower operations overlap more, which slows them further, so a round can overshoot by far. It
 * then goes halfway back to the `best` efficiencies so far, and later steps are as much shorter. */
static rw_status settle(rw_sample_run *run, double *best, rw_diag *diag) {
    double least = INFINITY;
    bool is_best = true, goes_on = true;
    for (int round = 1, setbacks = 0; goes_on; round++) {
        RW_TRY(rw_sample_run_flows(run, diag));
        double difference = total_difference(run);
        bool gains = difference < (1 - LEAST_GAIN) * least;
        is_best = difference <= least;
        least = fmin(least, difference);
        setbacks += !is_best;
        goes_on = round < MOST_ROUNDS &&
                  (is_best ? gains && (round < USUAL_ROUNDS + setbacks || ends_differ(run))
                           : setbacks <= MOST_SETBACKS);
        for (size_t i = 0; i < run->sample.members.count; i++) {
            double *efficiency = &run->corrections[i].efficiency;
            best[i] = is_best ? *efficiency : best[i];
            *efficiency = goes_on && !is_best ? sqrt(best[i] * *efficiency) : best[i];
        }
        goes_on = goes_on && (!is_best || refine(run, setbacks));
    }
    return is_best ? RW_OK : rw_sample_run_flows(run, diag);
}

rw_status rw_fit_efficiencies(rw_sample_run *run, rw_diag *diag) {
    bool carry_over = rw_times_carry_over(run), corrects = false;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        (carry_over ? take_own_time : guess)(run, i);
        corrects |= run->corrections[i].efficiency > 0 && !rw_member_series(run, i)->is_arrival;
    }
    pool(run);
    if (!corrects)
        return RW_OK;
    double *best = RW_NEW(double, run->sample.members.count);
    rw_status status = best ? settle(run, best, diag) : rw_fail_memory(diag);
    free(best);
    return status;
}
