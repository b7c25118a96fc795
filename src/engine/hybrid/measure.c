/* An operation that ends within the sample gives its duration. One that is cut short gives its
 * speed in the later part of the sample, when controls have settled furthest. Either sets its
 * efficiency. The flow engine then runs the sample again with those, and what still differs at the
 * same progress is the lag. */
#include "engine/hybrid/measure.h"

#include <math.h>
#include <stdlib.h>

#include "engine/hybrid/period.h"

/* An operation that ended, and was slower than this, has waited for a timeout or the like. */
#define LEAST_WHOLE_EFFICIENCY 0.2
#define LEAST_EFFICIENCY 1e-7
#define CLOSE_ENOUGH 0.01
/* A round that closes less than this share of the difference is the last. Efficiencies that the
 * links' rates cap would otherwise grow in every round, to no effect. */
#define LEAST_GAIN 0.02

/* A speed is taken only over this much. */
enum { LEAST_READINGS = 4, LEAST_ROUND_TRIPS = 8 };
enum { USUAL_ROUNDS = 6, MOST_ROUNDS = 18 };

static double whole_efficiency(const rw_sample_run *run, size_t member) {
    const rw_curve *packets = &run->packets[member], flows = rw_flow_times(run, member);
    if (flows.end == RW_NEVER)
        return 0;
    double time = (double)(flows.end - flows.start),
           extra = (double)(packets->end - packets->start) - time;
    return fmax(rw_efficiency_for((double)flows.sending, time, extra), LEAST_WHOLE_EFFICIENCY);
}

/* From the middle reading to the last; or from the start, if it has stood still since then. */
static double settled_efficiency(const rw_sample_run *run, size_t member) {
    const rw_curve *packets = &run->packets[member];
    if (packets->readings.count < LEAST_READINGS || packets->start == RW_NEVER ||
        rw_has_phases(rw_member_series(run, member)))
        return 0;
    rw_reading last = packets->readings.items[packets->readings.count - 1];
    rw_reading first = packets->readings.items[packets->readings.count / 2 - 1];
    if (last.done <= first.done)
        first = (rw_reading){packets->start, 0, 0};
    rw_time from = rw_flow_time_at(run, member, first.done),
            to = rw_flow_time_at(run, member, last.done);
    if (last.done <= 0 || to == RW_NEVER || to <= from ||
        last.at - first.at < rw_round_trips(run->log, LEAST_ROUND_TRIPS))
        return 0;
    return fmin(fmax((double)(to - from) / (double)(last.at - first.at), LEAST_EFFICIENCY),
                RW_MOST_EFFICIENCY);
}

static double payload_sent(const rw_sample_run *run, size_t index) {
    return rw_curve_done(&run->packets[index]) * run->sample.members.items[index].payload;
}

/* An operation's speed over a short time is partly chance, which would be multiplied over the rest
 * of it. So the less of it was seen, the more it takes the mean of all that were cut short. */
static void pool_efficiencies(rw_sample_run *run) {
    double sum = 0, weights = 0;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        bool is_cut = run->packets[i].end == RW_NEVER && run->efficiencies[i] > 0;
        double weight = is_cut ? payload_sent(run, i) : 0;
        sum += weight * run->efficiencies[i];
        weights += weight;
    }
    for (size_t i = 0; weights > 0 && i < run->sample.members.count; i++) {
        double own = rw_curve_done(&run->packets[i]);
        if (run->efficiencies[i] > 0)
            run->efficiencies[i] = own * run->efficiencies[i] + (1 - own) * sum / weights;
    }
}

/* Sets the lag and the ratio, from each engine's time for what the packet engine did. False if the
 * flow engine never came so far. */
static bool compare_times(const rw_sample_run *run, size_t member, rw_measurement *m) {
    const rw_curve *packets = &run->packets[member], flows = rw_flow_times(run, member);
    double done = rw_curve_done(packets);
    rw_time reached = m->is_whole ? flows.end : rw_flow_time_at(run, member, done);
    if (reached == RW_NEVER)
        return false;
    double as_packets = (double)((m->is_whole ? packets->end : run->stopped_at) - packets->start);
    double as_flow = (double)(reached - flows.start), left = as_flow * (1 - done) / done;
    /* What is left of the difference grows with the size, unless a fault's beginning caused it, or
     * a timeout that was not for a random loss. */
    const rw_interval *interval = &run->log->intervals.items[m->interval];
    bool has_waited =
        interval->faults && interval->timeouts <= 0 &&
        2 * (as_packets - as_flow) >= (double)run->log->model->network.transport.timeout;
    rw_portion portion = rw_portion_of(run->log, run->window, m->interval);
    bool grows = m->is_whole && !run->window->is_timed && !has_waited && as_packets > as_flow;
    m->lag =
        (as_packets - as_flow) / (m->is_whole ? portion.runs : 1) / (grows ? portion.scale : 1);
    if (rw_member_series(run, member)->is_arrival)
        m->ratio = (as_packets + left / m->efficiency) / fmax(as_flow + left, 1);
    return true;
}

/* False if the sample shows too little of the member. */
static bool measure_member(const rw_sample_run *run, size_t index, rw_measurement *m) {
    const rw_curve *packets = &run->packets[index];
    m->is_whole = packets->end != RW_NEVER;
    m->stalls = run->has_ended && !m->is_whole && packets->start != RW_NEVER &&
                rw_flow_times(run, index).end != RW_NEVER;
    m->efficiency = m->stalls ? 1 : run->efficiencies[index];
    if (m->stalls)
        return true;
    if (rw_member_series(run, index)->is_arrival && run->sample.members.items[index].is_partial)
        return false;
    return m->efficiency > 0 && compare_times(run, index, m);
}

/* Operations that share links change each other's fair rates as they end, so their efficiencies are
 * found together, in rounds. False if none needs to change. */
static bool refine_efficiencies(rw_sample_run *run) {
    bool changes = false;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        if (run->packets[i].end == RW_NEVER || run->efficiencies[i] <= 0 ||
            rw_member_series(run, i)->is_arrival)
            continue;
        double refined =
            fmin(fmax(run->efficiencies[i] * whole_efficiency(run, i), LEAST_WHOLE_EFFICIENCY),
                 RW_MOST_EFFICIENCY);
        if (fabs(refined / run->efficiencies[i] - 1) > CLOSE_ENOUGH) {
            run->efficiencies[i] = refined;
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
        if (run->packets[i].end != RW_NEVER && end != RW_NEVER) {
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
        const rw_curve *packets = &run->packets[i], flows = rw_flow_times(run, i);
        if (packets->end != RW_NEVER && flows.end != RW_NEVER)
            sum += fabs((double)(flows.end - flows.start - (packets->end - packets->start)));
    }
    return sum;
}

static bool list_series(const rw_sample_run *run, size_t member, rw_measurement periodic,
                        rw_findings *findings) {
    do {
        const rw_member *own = &run->sample.members.items[member];
        rw_measurement m = {own->interval, .ratio = 1, .is_cold = own->is_first};
        bool is_measured = measure_member(run, member, &m);
        findings->payload += payload_sent(run, member);
        if (periodic.efficiency > 0 && !m.stalls) {
            m = periodic;
            m.interval = own->interval;
            is_measured = true;
        }
        if (is_measured && !RW_PUSH(findings->measurements, m))
            return false;
        member = own->next;
    } while (member);
    return true;
}

static rw_status measure(rw_sample_run *run, const rw_sampling *sampling, rw_findings *findings,
                         rw_measurement *periodic, rw_diag *diag) {
    const rw_member *members = run->sample.members.items;
    RW_TRY(rw_sample_run_packets(run, sampling, &findings->counters, diag));
    RW_TRY(rw_sample_run_flows(run, diag));
    bool corrects = false;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        const rw_curve *packets = &run->packets[i];
        run->efficiencies[i] =
            packets->end == RW_NEVER ? settled_efficiency(run, i) : whole_efficiency(run, i);
        if (members[i].is_first)
            periodic[i] = rw_measure_period(run, i);
        corrects |= run->efficiencies[i] > 0 && !rw_member_series(run, i)->is_arrival;
        if (packets->start != RW_NEVER)
            findings->span =
                RW_MAX(findings->span, RW_MIN(packets->end, run->stopped_at) - packets->start);
    }
    pool_efficiencies(run);
    double difference = INFINITY;
    for (int round = 1; corrects; round++) {
        RW_TRY(rw_sample_run_flows(run, diag));
        double before = difference;
        difference = total_difference(run);
        corrects = difference < (1 - LEAST_GAIN) * before &&
                   (round < USUAL_ROUNDS || (round < MOST_ROUNDS && ends_differ(run))) &&
                   refine_efficiencies(run);
    }
    for (size_t i = 0; i < run->sample.members.count; i++)
        if (members[i].is_first && !list_series(run, i, periodic[i], findings))
            return rw_fail_memory(diag);
    return RW_OK;
}

rw_status rw_measure_window(const rw_log *log, const rw_window *window, const rw_sampling *sampling,
                            rw_findings *findings, rw_diag *diag) {
    rw_sample_run run;
    rw_status status = rw_sample_run_init(&run, log, window, diag);
    rw_measurement *periodic = RW_NEW(rw_measurement, run.sample.members.count);
    if (status == RW_OK)
        status =
            periodic ? measure(&run, sampling, findings, periodic, diag) : rw_fail_memory(diag);
    free(periodic);
    rw_sample_run_free(&run);
    return status;
}

void rw_findings_free(rw_findings *findings) {
    free(findings->measurements.items);
    rw_result_free(&findings->counters);
}
