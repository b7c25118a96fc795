#include "engine/hybrid/period.h"

#include "engine/hybrid/fixed_delays.h"

/* With more than this share of a run's time between two, runs that ended have times of their own.
 */
#define MOST_GAP 0.02

typedef enum { MEAN_RANK, SLOWEST_RANK } followed_rank;

/* The runs that a series had done at a reading. */
static double runs_done(const rw_sample_run *run, size_t member, followed_rank rank, rw_time at) {
    double runs = 0;
    do {
        const rw_curve *curve = &run->packets[member];
        double done = curve->end <= at;
        for (size_t i = 0; i < curve->readings.count; i++) {
            rw_reading reading = curve->readings.items[i];
            if (reading.at == at)
                done = rank == SLOWEST_RANK ? reading.done : reading.mean;
        }
        runs += done * run->sample.members.items[member].runs;
        member = run->sample.members.items[member].next;
    } while (member);
    return runs;
}

typedef struct {
    double period; /* 0 if the sample has no whole one. */
    double excess; /* Of the time until then over as many such periods. */
} pace;

/* The time of a run of a series as packets, over whole periods that end as late as can be, but
 * while its last run still has most of its way to go. They begin after `skipped` runs. */
static pace pace_of(const rw_sample_run *run, size_t first, followed_rank rank, double runs,
                    double skipped) {
    double done[RW_READINGS] = {0};
    uint32_t last = 0;
    for (uint32_t i = 0; i < run->reading_count; i++) {
        done[i] = runs_done(run, first, rank, run->times[i]);
        last = done[i] <= runs - 0.5 && (!i || done[i] > done[i - 1]) ? i : last;
    }
    double periods = fmax(floor(done[last] - skipped), 1), from = done[last] - periods;
    for (uint32_t i = 1; from > 0 && i <= last; i++)
        if (done[i] >= from && done[i - 1] < from) {
            double period = ((double)(run->times[last] - run->times[i]) +
                             (double)(run->times[i] - run->times[i - 1]) * (done[i] - from) /
                                 (done[i] - done[i - 1])) /
                            periods;
            return (pace){period, (double)(run->times[last] - run->packets[first].start) -
                                      done[last] * period};
        }
    return (pace){0};
}

/* The runs of a series that follow its first in the sample closely, and are like it. */
typedef struct {
    size_t last; /* Member. */
    double runs;
    double gap; /* The mean time between two, of those that began as packets. */
    /* The last member that ended as packets with all before it, and the runs up to there. */
    size_t ended;
    double ended_runs;
} close_runs;

/* A window's end may leave it only part of a run. */
static bool have_one_size(const rw_member *a, const rw_member *b) {
    return fabs(b->payload / b->runs / (a->payload / a->runs) - 1) < 0.02;
}

/* From a member's end to the start of the next of its series, as flows. That can be far from the
 * log's, if the next waits for operations that shrank less. */
static double gap_after(const rw_sample_run *run, size_t member) {
    const rw_member *members = run->sample.members.items, *next = &members[members[member].next];
    const rw_interval *intervals = run->log->intervals.items;
    rw_time end = rw_flow_times(run, member).end,
            start = rw_flow_times(run, members[member].next).start;
    if (end != RW_NEVER && start != RW_NEVER)
        return (double)(start - end);
    return next->time_scale *
           (double)(intervals[next->interval].start - intervals[members[member].interval].end);
}

/* As far as the sample's flows have shown. A run that does not has other company. */
static bool lasts_as_first(const rw_sample_run *run, size_t member, double time) {
    rw_curve flows = rw_flow_times(run, member);
    double own = (double)(flows.end - flows.start) / run->sample.members.items[member].runs;
    return flows.end == RW_NEVER || rw_last_alike(own, time);
}

static close_runs find_close_runs(const rw_sample_run *run, size_t first, double time) {
    const rw_member *members = run->sample.members.items;
    const rw_interval *intervals = run->log->intervals.items;
    close_runs found = {.last = first};
    double gaps = 0;
    for (size_t i = first;; found.last = i = members[i].next) {
        if (found.ended_runs == found.runs && run->packets[i].end != RW_NEVER) {
            found.ended = i;
            found.ended_runs += members[i].runs;
        }
        found.runs += members[i].runs;
        const rw_interval *before = &intervals[members[i].interval],
                          *after = &intervals[members[members[i].next].interval];
        double gap = gap_after(run, i);
        if (!members[i].next || gap > time / 2 || after->faults != before->faults ||
            !have_one_size(&members[i], &members[members[i].next]) ||
            !lasts_as_first(run, members[i].next, time) ||
            !rw_last_alike(after->duration, before->duration))
            break;
        const rw_curve *next = &run->packets[members[i].next];
        if (gaps <= 0 || next->end != RW_NEVER || next->readings.count) {
            found.gap += gap;
            gaps = found.runs;
        }
    }
    found.gap /= fmax(gaps, 1);
    return found;
}

/* From the first run's start until the slowest rank had ended the last that it did; or 0. */
static double slowest_period(const rw_sample_run *run, size_t first, const close_runs *close) {
    if (close->ended_runs <= 0)
        return 0;
    double span = (double)(run->packets[close->ended].end - run->packets[first].start);
    return (span + close->gap) / close->ended_runs;
}

/* From the ends of the later half of the runs, which have all ended. Ranks that only send run far
 * ahead, so the mean rank's pace is not the period, and the readings may show none at all. */
static pace pace_of_ends(const rw_sample_run *run, size_t first, const close_runs *close) {
    const rw_member *members = run->sample.members.items;
    size_t middle = first;
    double runs = members[first].runs;
    while (2 * runs < close->runs) {
        middle = members[middle].next;
        runs += members[middle].runs;
    }
    if (middle == close->last)
        return (pace){0};
    rw_time end = run->packets[close->last].end;
    double period = (double)(end - run->packets[middle].end) / (close->runs - runs);
    return (pace){period, (double)(end - run->packets[first].start) - close->runs * period};
}

/* The pace of the whole series, with an excess that counts once. */
static pace lasting_pace(const rw_sample_run *run, size_t first, const close_runs *close,
                         double slowest) {
    /* A slow control's first cuts are its deepest, and a longer series has them only once. */
    pace late = run->window->settles && close->ended_runs > 2
                    ? pace_of(run, first, MEAN_RANK, close->runs, close->ended_runs / 2)
                    : (pace){0};
    if (late.period > 0)
        return (pace){late.period, fmax(late.excess, 0) / run->window->scale};
    const rw_job *job = &run->log->model->workload.jobs[rw_member_series(run, first)->job];
    bool all_ended = close->ended_runs == close->runs,
         only_repeats = job->kind == RW_COLLECTIVE_JOB;
    if (close->runs <= 1 || (all_ended && run->window->scale == 1 && !only_repeats))
        return (pace){slowest, 0};
    double mean = pace_of(run, first, MEAN_RANK, close->runs, 0.5).period;
    bool runs_ahead =
        mean <= 0 || rw_is_rooted(rw_member_series(run, first)->call->schedule.collective);
    pace by_ends =
        all_ended && only_repeats && runs_ahead ? pace_of_ends(run, first, close) : (pace){0};
    if (mean <= 0 || by_ends.period > 0)
        return by_ends;
    /* In a sample that is cut short, ranks are still drifting apart, and collide more the further
     * they do. The mean rank's period is then too short, and the slowest's too long. */
    if (!all_ended)
        return (pace){(mean + fmax(slowest, mean)) / 2, 0};
    /* `slowest` includes a pipeline's filling and the last rank's lag, which do not recur. But
     * ranks that hardly wait for each other keep their own paces, and the slowest of those lasts.
     */
    double lagging = pace_of(run, first, SLOWEST_RANK, close->runs, 0.5).period;
    double period = fmin(fmax(mean, lagging), slowest);
    return (pace){period, only_repeats ? (slowest - period) * close->runs : 0};
}

static bool has_waits(const rw_sample_run *run, size_t member) {
    do {
        rw_curve flows = rw_flow_times(run, member);
        if (run->packets[member].waited || 4 * flows.waited > flows.sending)
            return true;
        member = run->sample.members.items[member].next;
    } while (member);
    return false;
}

rw_measurement rw_measure_period(const rw_sample_run *run, size_t first) {
    const rw_member *members = run->sample.members.items;
    rw_measurement m = {.ratio = 1, .is_whole = true, .is_period = true};
    rw_curve one = rw_flow_times(run, first);
    if (!rw_member_series(run, first)->call || members[first].is_partial || one.end == RW_NEVER ||
        has_waits(run, first))
        return m;
    double time = (double)(one.end - one.start) / members[first].runs;
    double sending = (double)one.sending / members[first].runs;
    close_runs close = find_close_runs(run, first, time);
    double slowest = slowest_period(run, first, &close), as_flow = time + close.gap;
    double stretch = run->log->intervals.items[members[first].interval].stretch;
    /* A few periods are too uncertain to show that it beats flows on an idle fabric. Only whole
     * runs can. */
    double extra = slowest - as_flow;
    extra -= fmin(rw_fixed_part_of(run, first, &one, members[first].runs, extra), 0);
    double speedup = m.correction.speedup =
        slowest > 0 ? rw_efficiency_for(sending, time, extra) / stretch : 0;
    bool all_ended = close.ended_runs == close.runs;
    /* A lone run needs a period only for that. If it waited, some ranks had a head start. */
    if (close.runs <= 1 && (speedup < RW_LEAST_SPEEDUP || run->packets[first].start != one.start))
        return m;
    if (all_ended && (members[close.last].next || close.gap > MOST_GAP * time))
        return m;
    pace lasting = lasting_pace(run, first, &close, slowest);
    double period = lasting.period;
    m.start_up = lasting.excess;
    m.lag = rw_fixed_part_of(run, first, &one, members[first].runs, period - as_flow);
    if (rw_is_mostly_latency(sending, time))
        m.lag = fmax(m.lag, period - as_flow);
    if (period > 0)
        m.correction.efficiency = fmin(rw_efficiency_for(sending, time, period - as_flow - m.lag),
                                       stretch * fmax(speedup, 1));
    return m;
}
