#include "engine/hybrid/log.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "engine/hybrid/haste.h"
#include "engine/hybrid/shrinking.h"
#include "workload/effort.h"
#include "workload/lockstep.h"

/* An interval with less of its operation than this has the duration of the whole. */
#define LEAST_TIMED_SHARE 0.01

/* Later operations are corrected as their series' last one was. */
enum { MOST_INTERVALS = 1 << 23 };
/* Fewer flows than this are each corrected on their own. */
enum { LEAST_ARRIVALS = 64 };

uint32_t rw_bucket_of(double value, uint32_t steps) {
    int exponent;
    double fraction = frexp(fmax(value, 1), &exponent);
    return (uint32_t)exponent * steps + (uint32_t)((2 * fraction - 1) * steps);
}

static bool has_arrivals(const rw_workload *workload, const rw_job *job) {
    const rw_flow *flows = workload->flows.items + job->first_flow;
    uint32_t starts = 0;
    for (uint32_t i = 0; i < job->flow_count; i++) {
        if (flows[i].waits_on != RW_NONE || flows[i].leader != RW_NONE)
            return false;
        starts += !i || flows[i].start != flows[i - 1].start;
    }
    return starts >= LEAST_ARRIVALS;
}

bool rw_log_init(rw_log *log, const rw_model *model) {
    const rw_workload *workload = &model->workload;
    *log =
        (rw_log){model, .series_of_flow = RW_NEW(uint32_t, workload->flows.count),
                 .has_arrivals = RW_NEW(bool, workload->job_count),
                 .trains = rw_train_limits_of(model), .loses_at_random = rw_loses_at_random(model)};
    for (uint32_t job = 0; log->has_arrivals && job < workload->job_count; job++) {
        log->has_arrivals[job] = has_arrivals(workload, &workload->jobs[job]);
        log->trains = log->has_arrivals[job] ? (rw_train_limits){0} : log->trains;
    }
    return log->has_arrivals && log->series_of_flow;
}

void rw_log_free(rw_log *log) {
    free(log->series.items);
    free(log->series_numbers.entries);
    free(log->series_of_flow);
    free(log->intervals.items);
    free(log->has_arrivals);
}

void rw_log_rewind(rw_log *log) {
    log->next_fault = 0;
}

rw_time rw_next_change_of_faults(const rw_model *model, rw_time now) {
    rw_time delay = model->network.convergence;
    rw_time seen =
        delay == RW_NEVER ? RW_NEVER : rw_next_visible_change(&model->faults, now - delay);
    return RW_MIN(rw_next_fault_change(&model->faults, now),
                  seen == RW_NEVER ? RW_NEVER : seen + delay);
}

uint64_t rw_log_faults(rw_log *log, rw_time now) {
    const rw_faults *faults = &log->model->faults;
    if (now < log->next_fault)
        return log->faults;
    rw_time delay = log->model->network.convergence;
    log->next_fault = rw_next_change_of_faults(log->model, now);
    log->faults = 0;
    for (size_t i = 0; i < faults->list.count; i++) {
        const rw_fault *fault = &faults->list.items[i];
        bool is_avoided =
            delay != RW_NEVER && rw_fault_shows(fault) && rw_fault_is_active(fault, now - delay);
        if (rw_fault_is_active(fault, now) || is_avoided)
            log->faults = rw_mix_pair(log->faults,
                                      4 * i + 2ULL * rw_fault_is_active(fault, now) + is_avoided);
    }
    return log->faults;
}

bool rw_senders_find_dead_paths(const rw_model *model) {
    bool goes_down = false;
    for (size_t i = 0; i < model->faults.list.count; i++)
        goes_down |= model->faults.list.items[i].kind == RW_DOWN;
    return goes_down && model->network.convergence == RW_NEVER &&
           model->network.transport.balance->learn;
}

static rw_series_of_runs describe_call(const rw_log *log, const rw_call *call) {
    const rw_schedule *schedule = &call->schedule;
    uint64_t group = (uint64_t)schedule->group->ranks << 32 | schedule->group->hosts;
    uint64_t work = (uint64_t)rw_bucket_of((double)schedule->size, 8) << 8 | schedule->collective;
    const rw_workload *workload = &log->model->workload;
    uint32_t parts = 0;
    for (const rw_call *part = call; part; part = rw_next_in_lockstep(workload, part))
        parts++;
    return (rw_series_of_runs){
        call,
        .parts = parts,
        .size = schedule->size,
        .least_scale = rw_least_call_scale(call, rw_recovers_slowly(&log->model->network)),
        .shape = rw_mix_pair(rw_mix_pair(call->job, group), work),
        .packets = parts * rw_packets_of_call(workload, call, log->model->network.transport.mtu),
        .job = call->job,
        .flow = RW_NONE};
}

/* Such a flow has ended before any control could give way to it. */
static bool is_mouse(const rw_model *model, const rw_message *m) {
    double rate = (double)rw_nic_rate(&model->fabric, rw_nic_of_gpu(&model->fabric, m->via));
    return (double)m->bytes <= rw_bytes_in(model->network.transport.round_trip / 2, rate);
}

static rw_series_of_runs describe_message(const rw_log *log, const rw_flow_operation *operation) {
    const rw_message *m = operation->message;
    bool is_arrival = rw_is_flow(m) && log->has_arrivals[m->job];
    uint32_t parts = rw_lockstep_width(&log->model->workload.jobs[m->job]);
    return (rw_series_of_runs){
        .parts = parts,
        .label = operation->label,
        .size = m->bytes,
        .least_scale = is_arrival ? 1
                                  : rw_least_message_scale(
                                        (double)m->bytes, rw_recovers_slowly(&log->model->network)),
        .shape = rw_mix_pair(m->job, rw_bucket_of((double)m->bytes, is_arrival ? 2 : 8)),
        .packets = parts * (double)rw_packets_for(&log->model->network.transport, m->bytes),
        .job = m->job,
        .from = m->from,
        .via = m->via,
        .to = m->to,
        .flow = rw_is_flow(m) ? m->traffic : RW_NONE,
        .is_arrival = is_arrival,
        .is_mouse = is_arrival && is_mouse(log->model, m)};
}

/* Returns its index, plus 1; or 0 when memory is short. */
static uint32_t add_series(rw_log *log, const rw_flow_operation *operation) {
    rw_series_of_runs series =
        operation->message ? describe_message(log, operation) : describe_call(log, operation->call);
    series.first = series.last = RW_NONE;
    log->out_of_memory |= !RW_PUSH(log->series, series);
    return log->out_of_memory ? 0 : (uint32_t)log->series.count;
}

uint32_t rw_log_series(rw_log *log, const rw_flow_operation *operation) {
    const rw_message *m = operation->message;
    if (m && rw_local_rate(&log->model->fabric, m->from, m->to))
        return RW_NONE;
    if (m && rw_is_flow(m)) {
        uint32_t *number = &log->series_of_flow[m->traffic];
        *number = *number ? *number : add_series(log, operation);
        return *number - 1;
    }
    uint64_t key = m ? rw_mix_pair(rw_mix_pair(m->job, m->bytes), operation->label) >> 2 | 1ULL
                                                                                               << 62
                     : (uint64_t)(operation->call - log->model->workload.calls.items);
    rw_map_entry *entry = rw_map_add(&log->series_numbers, key);
    if (entry && !entry->number)
        entry->number = add_series(log, operation);
    log->out_of_memory |= !entry;
    return entry ? (uint32_t)entry->number - 1 : RW_NONE;
}

static uint32_t append(rw_log *log, rw_interval interval) {
    uint32_t index = (uint32_t)log->intervals.count;
    rw_series_of_runs *series = &log->series.items[interval.series];
    interval.next = RW_NONE;
    interval.end = RW_NEVER;
    interval.to = interval.from;
    if (!RW_PUSH(log->intervals, interval)) {
        log->out_of_memory = true;
        return RW_NONE;
    }
    *(series->first == RW_NONE ? &series->first : &log->intervals.items[series->last].next) = index;
    series->last = index;
    return index;
}

static uint32_t on_begin(void *context, const rw_flow_operation *operation, rw_time now) {
    rw_log *log = context;
    uint32_t series =
        log->intervals.count < MOST_INTERVALS ? rw_log_series(log, operation) : RW_NONE;
    if (series == RW_NONE)
        return RW_NONE;
    return append(log, (rw_interval){series, .operation = (uint32_t)log->intervals.count,
                                     .runs = operation->runs, .faults = rw_log_faults(log, now),
                                     .start = now});
}

/* A message's next one may begin before it has arrived, but only this one is still sending. */
static rw_flow_correction on_change(void *context, uint32_t operation, double done, rw_time now) {
    rw_log *log = context;
    rw_interval *last = &log->intervals.items[rw_series_at(log, operation)->last];
    last->to = (float)done;
    if (last->faults != rw_log_faults(log, now) && log->intervals.count < MOST_INTERVALS) {
        last->end = now;
        append(log, (rw_interval){last->series, .operation = operation, .runs = last->runs,
                                  .faults = log->faults, .start = now, .from = (float)done});
    }
    return (rw_flow_correction){.efficiency = 1,
                                .is_mouse = rw_series_at(log, operation)->is_mouse};
}

static void on_end(void *context, uint32_t operation, const rw_flow_outcome *outcome) {
    rw_log *log = context;
    rw_interval *intervals = log->intervals.items;
    double runs = intervals[operation].runs;
    double duration = (double)RW_MAX(outcome->end - intervals[operation].start, 1);
    uint32_t last = rw_series_at(log, operation)->last;
    log->has_timeouts |= outcome->waited >= log->model->network.transport.timeout / 2;
    intervals[last].end = outcome->end;
    intervals[last].to = 1;
    for (uint32_t i = operation; i != RW_NONE; i = intervals[i].next) {
        intervals[i].duration = (float)(duration / runs);
        intervals[i].active = (float)(fmax(duration - (double)outcome->waited, 1) / runs);
        /* Each part of an operation that a change of the faults divides has a speed of its own. */
        double share = intervals[i].to - intervals[i].from;
        if (operation != last && share > LEAST_TIMED_SHARE &&
            !rw_has_phases(rw_series_at(log, i))) {
            intervals[i].duration =
                (float)((double)RW_MAX(intervals[i].end - intervals[i].start, 1) / share / runs);
            intervals[i].active = fminf(intervals[i].active, intervals[i].duration);
        }
        intervals[i].stretch = (float)(duration / fmax(duration - outcome->contended, 1));
        intervals[i].losses = (rw_risky_losses){(float)(outcome->losses.tails / runs),
                                                (float)(outcome->losses.repairs / runs)};
    }
}

rw_flow_hooks rw_log_hooks(rw_log *log) {
    return (rw_flow_hooks){log, on_begin, on_change, on_end};
}

void rw_log_close(rw_log *log, rw_time now) {
    for (rw_interval *interval = log->intervals.items;
         interval < log->intervals.items + log->intervals.count; interval++) {
        interval->end =
            interval->end == RW_NEVER ? RW_MAX(now, interval->start + 1) : interval->end;
        if (interval->duration <= 0) {
            interval->duration = (float)(interval->end - interval->start) / (float)interval->runs;
            interval->active = interval->duration;
            interval->stretch = 1;
        }
    }
}

/* Collectives that a library paces, each rank among a few peers, build no queues on a sound fabric
 * with room for them. The exception is where a tree's children send at once, which is enough to
 * make a control with a window back off. */
static bool call_can_queue(const rw_model *model, const rw_call *call) {
    bool has_window = model->network.transport.congestion->traits & RW_CC_ACK_CLOCKED;
    return !rw_is_paced(&call->pacing) || rw_is_exchange(call->schedule.collective) ||
           (has_window && call->schedule.group->hosts > 2 && !rw_is_ring(&call->schedule));
}

bool rw_calls_can_queue(const rw_model *model) {
    const rw_workload *workload = &model->workload;
    for (const rw_call *call = workload->calls.items;
         call < workload->calls.items + workload->calls.count; call++)
        if (call->schedule.group->hosts > 1 && call_can_queue(model, call))
            return true;
    return false;
}

bool rw_log_can_queue(const rw_log *log) {
    for (size_t i = 0; i < log->series.count; i++) {
        const rw_series_of_runs *series = &log->series.items[i];
        if (series->packets > 0 && (!series->call || call_can_queue(log->model, series->call)))
            return true;
    }
    return !log->was_uncontended || log->model->faults.list.count;
}
