#include "engine/hybrid/sample_run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/hybrid/company.h"
#include "engine/hybrid/trains.h"
#include "engine/packet/core/engine.h"

/* A quiet sample ends once its speed changes by less than this share. */
#define SETTLED 0.002
#define UNSHARED 1.02 /* The most stretch of an operation that has its links to itself. */

enum { QUIET_READINGS = 8, QUIET_ROUND_TRIPS = 128 };

rw_status rw_sample_run_init(rw_sample_run *run, const rw_log *log, const rw_window *window,
                             rw_diag *diag) {
    *run = (rw_sample_run){.log = log, .window = window};
    RW_TRY(rw_sample_init(&run->sample, log, window, diag));
    run->packets = RW_NEW(rw_curve, run->sample.members.count);
    run->flows = RW_NEW(rw_curve, run->sample.member_of_part.count);
    run->corrections = RW_NEW(rw_flow_correction, run->sample.members.count);
    run->ranks_left = RW_NEW(uint32_t, run->sample.model.workload.calls.count);
    return run->ranks_left && run->packets && run->flows && run->corrections ? RW_OK
                                                                             : rw_fail_memory(diag);
}

static void free_curves(rw_curve *curves, size_t count) {
    for (size_t i = 0; curves && i < count; i++)
        free(curves[i].readings.items);
    free(curves);
}

void rw_sample_run_free(rw_sample_run *run) {
    free_curves(run->packets, run->sample.members.count);
    free_curves(run->flows, run->sample.member_of_part.count);
    free(run->corrections);
    free(run->ranks_left);
    rw_sample_free(&run->sample);
}

static void clear_curves(rw_curve *curves, size_t count) {
    for (rw_curve *curve = curves; curve < curves + count; curve++) {
        curve->start = curve->end = RW_NEVER;
        curve->readings.count = 0;
    }
}

static void note(rw_sample_run *run, rw_curve *curve, rw_reading reading) {
    run->out_of_memory |= !RW_PUSH(curve->readings, reading);
}

static void read_member(rw_sample_run *run, size_t index, const rw_engine *engine) {
    const rw_member *member = &run->sample.members.items[index];
    rw_curve *curve = &run->packets[index];
    double done = 1, mean = 0;
    curve->start = curve->end = 0;
    for (uint32_t i = member->index; i < member->index + member->parts; i++) {
        rw_operation_progress part = rw_member_series(run, index)->call
                                         ? rw_call_progress(engine->runner, i)
                                         : rw_flow_progress(engine->runner, i);
        curve->start = RW_MAX(curve->start, part.start);
        curve->end = RW_MAX(curve->end, part.end);
        done = RW_MIN(done, part.done);
        mean += part.mean / member->parts;
    }
    if (mean > 0 && curve->end == RW_NEVER)
        note(run, curve, (rw_reading){engine->now, done, mean});
}

/* Returns the packets that the members have delivered, or a negative number if one has not begun.
 */
static double read_members(rw_sample_run *run, const rw_engine *engine) {
    double delivered = 0;
    for (size_t i = 0; i < run->sample.members.count; i++) {
        if (run->packets[i].end == RW_NEVER)
            read_member(run, i, engine);
        delivered += run->packets[i].start == RW_NEVER
                         ? -INFINITY
                         : rw_curve_done(&run->packets[i]) * rw_member_series(run, i)->packets *
                               run->sample.members.items[i].runs;
    }
    return delivered;
}

static bool is_steady(const rw_sample_run *run, const rw_reading *totals, uint32_t last) {
    const rw_reading *half = &totals[last / 2], *middle = &totals[last * 3 / 4],
                     *end = &totals[last];
    if (last < QUIET_READINGS || half->done < 0 ||
        end->at - run->window->start < rw_round_trips(run->log, QUIET_ROUND_TRIPS))
        return false;
    double earlier = (middle->done - half->done) / (double)(middle->at - half->at);
    double later = (end->done - middle->done) / (double)(end->at - middle->at);
    return fabs(later - earlier) <= SETTLED * later;
}

static rw_status send_packets(rw_sample_run *run, rw_engine *engine, uint64_t packets,
                              rw_diag *diag) {
    for (uint64_t limit = rw_packets_sent(engine) + packets;
         !engine->has_ended && rw_packets_sent(engine) < limit;) {
        RW_TRY(rw_run_packets(engine, limit, diag));
        rw_release_holds(&run->sample.holds, engine, run->ranks_left);
    }
    return RW_OK;
}

/* Without marks, pauses or losses no control has anything to learn, so a steady speed will last,
 * unless flows share links and end one by one. A collective advances in steps, which are too
 * coarse to give a speed so early. */
static rw_status follow_packets(rw_sample_run *run, const rw_sampling *sampling, rw_engine *engine,
                                rw_diag *diag) {
    rw_reading totals[RW_READINGS];
    bool is_uneven = false;
    for (size_t i = 0; i < run->sample.members.count; i++)
        is_uneven |=
            rw_member_series(run, i)->call ||
            run->log->intervals.items[run->sample.members.items[i].interval].stretch > UNSHARED;
    uint64_t each = (run->window->packets - 1) / RW_READINGS + 1;
    for (uint32_t i = 0;
         i < RW_READINGS && !engine->has_ended && sampling->keeps_on(sampling->context); i++) {
        RW_TRY(send_packets(run, engine, each, diag));
        totals[i] = (rw_reading){engine->now, read_members(run, engine), 0};
        run->times[run->reading_count++] = engine->now;
        if (rw_packets_were_quiet(engine) && !is_uneven && is_steady(run, totals, i))
            break;
    }
    run->has_ended = engine->has_ended;
    run->stopped_at = engine->now;
    rw_count_packets(engine);
    return RW_OK;
}

static bool find_companies(rw_sample_run *run) {
    rw_operation_span *spans = RW_NEW(rw_operation_span, run->sample.members.count);
    for (size_t i = 0; spans && i < run->sample.members.count; i++) {
        rw_curve *curve = &run->packets[i];
        spans[i] = (rw_operation_span){
            curve->start, curve->end,
            run->log->intervals.items[run->sample.members.items[i].interval].series,
            &curve->company};
    }
    bool fits = spans && rw_find_companies(run->log, spans, run->sample.members.count);
    free(spans);
    return fits;
}

rw_status rw_sample_run_packets(rw_sample_run *run, const rw_sampling *sampling,
                                rw_result *counters, rw_diag *diag) {
    rw_run_options options = {.threads = rw_packet_threads_for(run->log->model, sampling->threads)};
    rw_engine *engine = NULL;
    clear_curves(run->packets, run->sample.members.count);
    rw_sample_set_engine(&run->sample, RW_PACKET_ENGINE);
    rw_status status = rw_result_init(counters, &run->sample.model, rw_packet_engine.name, diag);
    if (status == RW_OK)
        status = rw_packet_engine.create(&options, counters, &engine, diag);
    if (status == RW_OK)
        status = follow_packets(run, sampling, engine, diag);
    if (engine)
        rw_packet_engine.destroy(engine);
    if (status == RW_OK)
        rw_count_dropped_packets(counters);
    for (int reason = RW_DROP_LOSS; reason <= RW_DROP_NO_ROUTE; reason++)
        run->has_lost |= counters->drops[reason] > 0;
    counters->model =
        run->log->model; /* It outlives the sample, with its fabric and as many jobs. */
    if (status == RW_OK)
        rw_undo_haste(counters, run->sample.haste);
    return status == RW_OK && !find_companies(run) ? rw_fail_memory(diag) : status;
}

static uint32_t on_begin(void *context, const rw_flow_operation *operation, rw_time now) {
    rw_sample_run *run = context;
    const rw_workload *workload = &run->sample.model.workload;
    uint32_t part = operation->call
                        ? run->sample.part_of_call.items[operation->call - workload->calls.items]
                        : run->sample.part_of_flow.items[operation->message->traffic];
    run->flows[part].start =
        operation->call ? now : run->runner->flows.items[operation->message->traffic].start;
    return part;
}

static void on_reading(void *context, uint32_t part, double done, rw_time now) {
    rw_sample_run *run = context;
    note(run, &run->flows[part], (rw_reading){now, done, done});
}

/* A logged call finds dead paths in one run, and avoids them in all later ones. A sample has a
 * fresh call for each run, which must not wait again. */
static bool knows_dead_paths(const rw_sample_run *run, size_t member) {
    const rw_interval *logged =
        &run->log->intervals.items[run->sample.members.items[member].interval];
    bool is_undivided = logged->from <= 0 && logged->to >= 1;
    return rw_member_series(run, member)->call && logged->faults && is_undivided &&
           logged->active >= logged->duration;
}

/* Arrivals keep their fair rates, since they are corrected only after a run. */
static rw_flow_correction on_change(void *context, uint32_t part, double done, rw_time now) {
    rw_sample_run *run = context;
    uint32_t member = run->sample.member_of_part.items[part];
    rw_flow_correction correction = run->corrections[member];
    if (correction.efficiency <= 0 || rw_member_series(run, member)->is_arrival)
        correction = (rw_flow_correction){.efficiency = 1, .is_spared = correction.is_spared};
    correction.knows_dead_paths = knows_dead_paths(run, member);
    correction.is_mouse = rw_member_series(run, member)->is_mouse;
    on_reading(run, part, done, now);
    return correction;
}

static void on_end(void *context, uint32_t part, const rw_flow_outcome *outcome) {
    rw_sample_run *run = context;
    note(run, &run->flows[part], (rw_reading){outcome->last_sent, 1, 1});
    run->flows[part].end = outcome->end;
    run->flows[part].waited = outcome->waited;
    run->flows[part].sending = outcome->sending;
    run->flows[part].contended = outcome->contended;
}

/* After packets that stalled, it must be seen whether flows do too. */
static bool has_caught_up(const rw_sample_run *run) {
    for (size_t part = 0; part < run->sample.member_of_part.count; part++) {
        const rw_curve *packets = &run->packets[run->sample.member_of_part.items[part]];
        if (rw_curve_done(&run->flows[part]) < rw_curve_done(packets) ||
            ((run->has_ended || packets->end != RW_NEVER) && run->flows[part].end == RW_NEVER))
            return false;
    }
    return true;
}

static rw_status run_flows_until(rw_sample_run *run, rw_engine *engine, rw_time limit,
                                 rw_diag *diag) {
    do {
        rw_release_holds(&run->sample.holds, engine, run->ranks_left);
        RW_TRY(rw_flow_engine.run_until(engine, limit, RW_STOP_AT_COMPLETION, diag));
    } while (engine->completions.count);
    return RW_OK;
}

rw_status rw_sample_run_flows(rw_sample_run *run, rw_diag *diag) {
    rw_run_options options = {.threads = 1};
    rw_flow_hooks hooks = {run, on_begin, on_change, on_end};
    rw_result result;
    rw_engine *engine = NULL;
    clear_curves(run->flows, run->sample.member_of_part.count);
    rw_sample_set_engine(&run->sample, RW_FLOW_ENGINE);
    rw_status status = rw_result_init(&result, &run->sample.model, rw_flow_engine.name, diag);
    if (status == RW_OK)
        status = rw_flow_engine.create(&options, &result, &engine, diag);
    if (status == RW_OK) {
        rw_hook_flows(engine, &hooks);
        run->runner = engine->runner;
    }
    memset(run->ranks_left, 0, run->sample.model.workload.calls.count * sizeof *run->ranks_left);
    rw_time start = run->window->start, step = (run->window->end - start) / RW_READINGS + 1;
    for (rw_time now = start; status == RW_OK && !engine->has_ended && !has_caught_up(run);) {
        now = RW_MIN(now + RW_MAX(step, (now - start) / RW_READINGS), RW_LONGEST_RUN);
        status = run_flows_until(run, engine, now, diag);
        rw_read_flows(engine, now, on_reading);
    }
    if (engine)
        rw_flow_engine.destroy(engine);
    rw_result_free(&result);
    return status == RW_OK && run->out_of_memory ? rw_fail_memory(diag) : status;
}

rw_curve rw_flow_times(const rw_sample_run *run, size_t index) {
    const rw_member *member = &run->sample.members.items[index];
    rw_curve times = {0};
    for (const rw_curve *part = run->flows + member->first_part;
         part < run->flows + member->first_part + member->parts; part++) {
        if (part->end > times.end)
            times = (rw_curve){times.start, part->end, part->waited, .sending = part->sending,
                               .contended = part->contended};
        times.start = RW_MAX(times.start, part->start);
    }
    return times;
}

static rw_time time_at(const rw_curve *curve, double done) {
    for (size_t i = 1; i < curve->readings.count; i++) {
        rw_reading before = curve->readings.items[i - 1], after = curve->readings.items[i];
        if (after.done >= done && after.done > before.done)
            return before.at + (rw_time)((double)(after.at - before.at) *
                                         fmax(done - before.done, 0) / (after.done - before.done));
    }
    return RW_NEVER;
}

rw_time rw_flow_time_at(const rw_sample_run *run, size_t index, double done) {
    const rw_member *member = &run->sample.members.items[index];
    rw_time latest = 0;
    for (uint32_t part = member->first_part; part < member->first_part + member->parts; part++) {
        rw_time at = time_at(&run->flows[part], done);
        latest = RW_MAX(latest, at);
    }
    return latest;
}
