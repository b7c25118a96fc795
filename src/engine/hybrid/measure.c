/* An operation that ends within the sample gives its duration. One that is cut short gives its
 * speed in the later part of the sample, when controls have settled furthest. Either sets its
 * efficiency. The flow engine then runs the sample again with those, and what still differs at the
 * same progress is the lag. */
#include "engine/hybrid/measure.h"

#include <math.h>
#include <stdlib.h>

/* An operation that ended, and was slower than this, has waited for a timeout or the like. */
#define LEAST_WHOLE_EFFICIENCY 0.2
#define LEAST_EFFICIENCY 1e-7
#define MOST_EFFICIENCY 4.0
#define CLOSE_ENOUGH 0.01

/* A speed is taken only over this much. */
enum { LEAST_READINGS = 4, LEAST_ROUND_TRIPS = 8 };
enum { MOST_ROUNDS = 6 };

/* For an operation that took `time` as a flow, `sending` of it on the links, and `extra` more as
 * packets. */
static double efficiency_for(double sending, double time, double extra) {
    return 4 * sending < time || sending + extra <= 0
               ? 1
               : fmin(sending / (sending + extra), MOST_EFFICIENCY);
}

static double whole_efficiency(const rw_sample_run *run, size_t member) {
    const rw_curve *packets = &run->packets[member], flows = rw_flow_times(run, member);
    if (flows.end == RW_NEVER)
        return 0;
    double time = (double)(flows.end - flows.start),
           extra = (double)(packets->end - packets->start) - time;
    return fmax(efficiency_for((double)flows.sending, time, extra), LEAST_WHOLE_EFFICIENCY);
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
                MOST_EFFICIENCY);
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
    /* What is left of the difference grows with the size, unless a fault's beginning caused it. */
    rw_portion portion = rw_portion_of(run->log, run->window, m->interval);
    bool grows = m->is_whole && !run->window->is_timed && as_packets > as_flow;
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
                 MOST_EFFICIENCY);
        if (fabs(refined / run->efficiencies[i] - 1) > CLOSE_ENOUGH) {
            run->efficiencies[i] = refined;
            changes = true;
        }
    }
    return changes;
}

/* The runs that a series had done at a reading, on average over its ranks. */
static double runs_done(const rw_sample_run *run, size_t member, rw_time at) {
    double runs = 0;
    do {
        const rw_curve *curve = &run->packets[member];
        double done = curve->end <= at;
        for (size_t i = 0; i < curve->readings.count; i++)
            done = curve->readings.items[i].at == at ? curve->readings.items[i].mean : done;
        runs += done * run->sample.members.items[member].runs;
        member = run->sample.members.items[member].next;
    } while (member);
    return runs;
}

/* The time of a run of a series as packets, over whole periods that end as late as can be, but
 * while its last run still has most of its way to go. 0 if the sample has no whole period. */
static double packet_period(const rw_sample_run *run, size_t first, double runs) {
    double done[RW_READINGS] = {0};
    uint32_t last = 0;
    for (uint32_t i = 0; i < run->reading_count; i++) {
        done[i] = runs_done(run, first, run->times[i]);
        last = done[i] <= runs - 0.5 && (!i || done[i] > done[i - 1]) ? i : last;
    }
    double periods = fmax(floor(done[last] - 0.5), 1), from = done[last] - periods;
    for (uint32_t i = 1; from > 0 && i <= last; i++)
        if (done[i] >= from && done[i - 1] < from)
            return ((double)(run->times[last] - run->times[i]) +
                    (double)(run->times[i] - run->times[i - 1]) * (done[i] - from) /
                        (done[i] - done[i - 1])) /
                   periods;
    return 0;
}

/* Where the runs of a collective follow closely, its faster ranks begin the next while others end
 * the last. No run then has a time of its own, and the period counts. 0 if there is no such period.
 */
static double periodic_efficiency(const rw_sample_run *run, size_t first) {
    const rw_member *members = run->sample.members.items;
    const rw_interval *intervals = run->log->intervals.items;
    rw_curve one = rw_flow_times(run, first);
    if (!rw_member_series(run, first)->call || members[first].is_partial || one.end == RW_NEVER)
        return 0;
    double runs = members[first].runs, time = (double)(one.end - one.start) / runs;
    double sending = (double)one.sending / runs, period = time;
    size_t i = first;
    for (; members[i].next; i = members[i].next) {
        const rw_interval *before = &intervals[members[i].interval],
                          *after = &intervals[members[members[i].next].interval];
        double gap = run->window->scale * (double)(after->start - before->end);
        if (gap > time / 2 || fabsf(after->duration / before->duration - 1) > 0.25F ||
            after->faults != before->faults)
            break;
        period += gap * (i == first) / runs;
        runs += members[members[i].next].runs;
    }
    if (runs <= 1)
        return 0;
    /* The slowest rank's lag at the end would count many times over in a shrunken sample. */
    if (run->packets[i].end != RW_NEVER && run->window->scale == 1) {
        double span = (double)(run->packets[i].end - run->packets[first].start);
        return efficiency_for(sending, time, (span + period - time) / runs - period);
    }
    /* A few periods are too uncertain to show that it beats flows on an idle fabric. */
    double found = packet_period(run, first, runs);
    return found > 0 ? fmin(efficiency_for(sending, time, found - period),
                            intervals[members[first].interval].stretch)
                     : 0;
}

static bool list_series(const rw_sample_run *run, size_t member, double periodic,
                        rw_findings *findings) {
    do {
        const rw_member *own = &run->sample.members.items[member];
        rw_measurement m = {own->interval, .ratio = 1, .is_cold = own->is_first};
        bool is_measured = measure_member(run, member, &m);
        findings->payload += payload_sent(run, member);
        if (periodic > 0 && !m.stalls) {
            m = (rw_measurement){own->interval, .efficiency = periodic, .ratio = 1,
                                 .is_whole = true};
            is_measured = true;
        }
        if (is_measured && !RW_PUSH(findings->measurements, m))
            return false;
        member = own->next;
    } while (member);
    return true;
}

static rw_status measure(rw_sample_run *run, const rw_sampling *sampling, rw_findings *findings,
                         double *periodic, rw_diag *diag) {
    const rw_member *members = run->sample.members.items;
    RW_TRY(rw_sample_run_packets(run, sampling, &findings->counters, diag));
    RW_TRY(rw_sample_run_flows(run, diag));
    bool corrects = false;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        const rw_curve *packets = &run->packets[i];
        run->efficiencies[i] =
            packets->end == RW_NEVER ? settled_efficiency(run, i) : whole_efficiency(run, i);
        periodic[i] = members[i].is_first ? periodic_efficiency(run, i) : 0;
        corrects |= run->efficiencies[i] > 0 && !rw_member_series(run, i)->is_arrival;
        if (packets->start != RW_NEVER)
            findings->span =
                RW_MAX(findings->span, RW_MIN(packets->end, run->stopped_at) - packets->start);
    }
    pool_efficiencies(run);
    for (int round = 1; corrects; round++) {
        RW_TRY(rw_sample_run_flows(run, diag));
        corrects = round < MOST_ROUNDS && refine_efficiencies(run);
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
    double *periodic = RW_NEW(double, run.sample.members.count);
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
