/* Once the sample's flows have their efficiencies, what still differs at the same progress is the
 * lag. */
#include "engine/hybrid/measure.h"

#include <math.h>
#include <stdlib.h>

#include "engine/hybrid/efficiencies.h"
#include "engine/hybrid/fixed_delays.h"
#include "engine/hybrid/period.h"

/* A collective that has done less than this share may still be filling its pipeline. */
#define BRIEF 0.5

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
    /* What is left of the difference grows with the size, unless a fault or the start caused it. */
    double by_chance = rw_waited_by_chance(run, member) ? (double)packets->waited : 0;
    double rest =
        as_packets - as_flow - packets->fixed - fmax(by_chance, rw_hidden_wait(run, member));
    bool grows = m->is_whole && !run->window->is_timed && !packets->waited && !flows.waited &&
                 rest > 0 && !rw_has_transient(run, member);
    rw_portion portion =
        rw_portion_of(run->log, run->window, run->sample.members.items[member].interval);
    m->lag =
        (packets->fixed + rest / (grows ? portion.scale : 1)) / (m->is_whole ? portion.runs : 1);
    /* A chain that is cut short has filled its pipeline as packets, and as a flow does so last. */
    const rw_call *call = rw_member_series(run, member)->call;
    if (!m->is_whole && !run->window->change && call && rw_is_rooted(call->schedule.collective))
        m->lag = 0;
    if (rw_member_series(run, member)->is_arrival)
        m->ratio = (as_packets + left / m->correction.efficiency) / fmax(as_flow + left, 1);
    return true;
}

/* False if the sample shows too little of the member. */
static bool measure_member(const rw_sample_run *run, size_t index, rw_measurement *m) {
    const rw_curve *packets = &run->packets[index];
    const rw_member *member = &run->sample.members.items[index];
    const rw_series_of_runs *series = rw_member_series(run, index);
    m->is_whole = packets->end != RW_NEVER;
    m->correction = run->corrections[index];
    if (run->has_ended && !m->is_whole && packets->start != RW_NEVER &&
        rw_flow_times(run, index).end != RW_NEVER) {
        m->correction = (rw_flow_correction){.efficiency = 1, .stalls = true};
        return true;
    }
    m->is_brief = series->call && rw_curve_done(packets) < BRIEF;
    bool ends_in_lead = run->log->intervals.items[member->subject].end <= run->window->change;
    return !ends_in_lead && !(series->is_arrival && member->is_partial) &&
           m->correction.efficiency > 0 && compare_times(run, index, m);
}

static bool list_series(const rw_sample_run *run, size_t member, rw_measurement periodic,
                        rw_findings *findings) {
    const rw_interval *first =
        &run->log->intervals.items[run->sample.members.items[member].interval];
    do {
        const rw_member *own = &run->sample.members.items[member];
        rw_measurement m = {own->subject, .ratio = 1, .payload = rw_payload_sent(run, member),
                            .is_cold = own->is_first};
        bool is_measured = measure_member(run, member, &m);
        findings->payload += m.payload;
        const rw_interval *logged = &run->log->intervals.items[own->interval];
        bool is_alike = rw_last_alike(logged->duration, first->duration);
        if (periodic.correction.efficiency > 0 && !m.correction.stalls && is_alike) {
            m = periodic;
            m.interval = own->subject;
            m.payload = own->payload;
            is_measured = true;
        }
        m.company = run->packets[member].company;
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
    if (rw_find_fixed_delays(run))
        RW_TRY(rw_sample_run_flows(run, diag));
    bool has_periods = !rw_times_carry_over(run);
    findings->timeout_factor = run->timeout_factor;
    for (size_t i = 0; has_periods && i < run->sample.members.count; i++)
        /* A shrunken chain's period may hold its filling, which would be scaled up. */
        if (members[i].is_first && (run->window->is_timed || !rw_has_transient(run, i)))
            periodic[i] = rw_measure_period(run, i);
    RW_TRY(rw_fit_efficiencies(run, diag));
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
