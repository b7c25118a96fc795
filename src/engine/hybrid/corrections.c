/* An operation takes, in this order: its own measurement; those of its series that had about its
 * duration, if they are several; one of its shape with a duration near its own; or the efficiency
 * of its job's nearest size. Each must have had the same faults, and any of its shape but its own
 * the nearest company to the one that it has now. */
#include "engine/hybrid/corrections.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "engine/hybrid/rare_timeouts.h"

/* Two runs of a series are alike if their durations differ by less than this factor. */
#define ALIKE 1.25
/* One of so many nearest measurements is drawn, and not their mean, since the slowest of many
 * operations sets a job's time. */
enum { NEIGHBOURS = 8 };
/* With fewer measurements, one unlucky run would slow all of its series' other runs. */
enum { TELLING_RUNS = 4 };

enum { COMPANY = 3, KEYS };

typedef struct rw_ranked_measurement {
    uint64_t keys[KEYS];
    double feature;
    const rw_measurement *measurement;
} ranked;

typedef struct rw_series_state {
    uint32_t operation; /* The logged one that the present one stands for, or RW_NONE. */
    uint32_t interval;  /* The same for its interval. */
    uint32_t runs;
    uint32_t window; /* Of its present correction, or RW_NONE. */
    uint64_t faults; /* Those that the correction is for. */
    rw_company company;
    bool is_corrected;
    double done;                   /* When it got the correction. */
    rw_flow_correction correction; /* Without its lag. */
    double waits_until; /* When its lags would have ended, had each begun with its correction. */
    double ratio;       /* For an arrival: the factor on its time. */
} series_state;

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    for (int i = 0; i < KEYS; i++)
        if (a->keys[i] != b->keys[i])
            return RW_COMPARE(a->keys[i], b->keys[i]);
    return a->feature != b->feature             ? RW_COMPARE(a->feature, b->feature)
           : !a->measurement || !b->measurement ? 0
           : a->measurement->window != b->measurement->window
               ? RW_COMPARE(a->measurement->window, b->measurement->window)
               : RW_COMPARE(a->measurement->interval, b->measurement->interval);
}

/* The first entry that is not before `wanted`. */
static size_t lower_bound(const ranked *entries, size_t count, ranked wanted) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare_ranked(&entries[middle], &wanted) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static uint64_t context_of(const rw_series_of_runs *series, uint64_t faults, bool is_continued) {
    bool is_local = series->packets <= 0;
    return rw_mix_pair(rw_mix_pair(series->job, is_local ? 0 : faults),
                       is_local ? 2 : is_continued && !series->is_arrival);
}

static ranked rank_by_shape(const rw_log *log, uint32_t index, uint64_t faults, bool is_continued,
                            rw_company company) {
    const rw_series_of_runs *series = rw_series_at(log, index);
    const rw_interval *interval = &log->intervals.items[index];
    return (ranked){
        {context_of(series, faults, is_continued),
         rw_bucket_of((double)series->size, series->is_arrival ? 2 : 8), series->shape, company},
        series->is_arrival ? interval->stretch : interval->duration / fmax((double)series->size, 1),
        NULL};
}

static ranked rank_by_series(const rw_log *log, uint32_t index, uint64_t faults,
                             bool is_continued) {
    return (ranked){{log->intervals.items[index].series,
                     context_of(rw_series_at(log, index), faults, is_continued), 0},
                    0,
                    NULL};
}

bool rw_corrections_init(rw_corrections *c, rw_log *log, const rw_findings *findings,
                         size_t windows) {
    size_t count = 0;
    for (size_t i = 0; i < windows; i++)
        count += findings[i].measurements.count;
    *c = (rw_corrections){log,
                          findings,
                          RW_NEW(ranked, count),
                          RW_NEW(ranked, count),
                          .is_measured = RW_NEW(bool, log->series.count),
                          .has_stalled = RW_NEW(bool, log->model->workload.job_count),
                          .represented = RW_NEW(double, windows)};
    c->timeouts = log->loses_at_random ? rw_charge_timeouts(log) : NULL;
    if ((log->loses_at_random && !c->timeouts) || !rw_overlaps_init(&c->overlaps, log) ||
        !c->by_shape || !c->by_series || !c->is_measured || !c->has_stalled || !c->represented)
        return false;
    for (const rw_findings *f = findings; f < findings + windows; f++)
        for (const rw_measurement *m = f->measurements.items;
             m < f->measurements.items + f->measurements.count; m++, c->count++) {
            uint64_t faults = log->intervals.items[m->interval].faults;
            bool is_continued = rw_is_continued(log, m->interval);
            c->by_shape[c->count] =
                rank_by_shape(log, m->interval, faults, is_continued, m->company);
            c->by_series[c->count] = rank_by_series(log, m->interval, faults, is_continued);
            c->by_shape[c->count].measurement = c->by_series[c->count].measurement = m;
            c->is_measured[log->intervals.items[m->interval].series] = true;
        }
    qsort(c->by_shape, count, sizeof(ranked), compare_ranked);
    qsort(c->by_series, count, sizeof(ranked), compare_ranked);
    for (uint32_t i = 0; i < log->intervals.count; i++)
        if (!rw_is_continued(log, i))
            rw_expect_operation(&c->overlaps, log->intervals.items[i].series);
    rw_log_rewind(log);
    return true;
}

void rw_corrections_free(rw_corrections *c) {
    rw_overlaps_free(&c->overlaps);
    free(c->timeouts);
    free(c->by_shape);
    free(c->by_series);
    free(c->is_measured);
    free(c->series.items);
    free(c->has_stalled);
    free(c->represented);
}

static bool has_keys(const ranked *entry, const ranked *wanted, int keys) {
    return !memcmp(entry->keys, wanted->keys, (size_t)keys * sizeof *entry->keys);
}

/* Among the companies in which the shape ran to its end, the nearest to the wanted one. Without
 * any, the nearest in which it was cut short. */
static rw_company nearest_company(const rw_corrections *c, ranked wanted) {
    enum { CUT_SHORT = 1 << 16 };
    rw_company own = wanted.keys[COMPANY], nearest = own;
    uint32_t least = UINT32_MAX;
    wanted.keys[COMPANY] = 0;
    wanted.feature = 0;
    const ranked *r = c->by_shape + lower_bound(c->by_shape, c->count, wanted);
    while (r < c->by_shape + c->count && has_keys(r, &wanted, COMPANY)) {
        uint32_t distance =
            rw_company_distance(own, r->keys[COMPANY]) + (r->measurement->is_whole ? 0 : CUT_SHORT);
        nearest = distance < least ? r->keys[COMPANY] : nearest;
        least = RW_MIN(least, distance);
        wanted.keys[COMPANY] = r->keys[COMPANY];
        wanted.feature = INFINITY;
        r = r->measurement->is_whole ? c->by_shape + lower_bound(c->by_shape, c->count, wanted)
                                     : r + 1;
    }
    return nearest;
}

/* Its own measurement, or the mean of its series' that are alike and have a company no further from
 * its own than `reach`. Later runs are better guides than a first one, and whole ones than those
 * that were cut short. Returns how many the mean has, and TELLING_RUNS for its own. */
static uint32_t from_series(const rw_corrections *c, uint32_t index, ranked wanted,
                            rw_company company, uint32_t reach, rw_measurement *out) {
    const rw_interval *intervals = c->log->intervals.items;
    if (!c->is_measured[intervals[index].series])
        return 0;
    bool is_first = rw_series_at(c->log, index)->first == index;
    int best = -1;
    double weights = 0;
    uint32_t count = 0;
    for (const ranked *r = c->by_series + lower_bound(c->by_series, c->count, wanted);
         r < c->by_series + c->count && has_keys(r, &wanted, 2); r++) {
        const rw_measurement *m = r->measurement;
        double longer = intervals[m->interval].duration / intervals[index].duration;
        bool is_own = m->interval == index && m->is_cold == is_first;
        int merit = 4 * m->is_whole + (is_own ? 2 : m->is_cold == is_first);
        if (longer > ALIKE || longer < 1 / ALIKE || merit < best ||
            (!is_own && rw_company_distance(company, m->company) > reach))
            continue;
        weights = (merit > best ? 0 : weights) + m->payload + 1;
        count = (merit > best ? 0 : count) + (is_own ? TELLING_RUNS : 1);
        double share = (m->payload + 1) / weights;
        rw_measurement mean = merit > best ? *m : *out;
        best = merit;
        mean.correction.efficiency =
            1 / ((1 - share) / mean.correction.efficiency + share / m->correction.efficiency);
        mean.lag += share * (m->lag - mean.lag);
        *out = mean;
    }
    return count;
}

/* Draws among the nearest of its shape and company, or else takes the nearest size in the same
 * context. */
static bool from_others(const rw_corrections *c, uint32_t index, ranked wanted,
                        rw_measurement *out) {
    const ranked *entries = c->by_shape;
    size_t low = lower_bound(entries, c->count, wanted), high = low;
    while (high - low < NEIGHBOURS) {
        bool has_below = low && has_keys(&entries[low - 1], &wanted, KEYS);
        bool has_above = high < c->count && has_keys(&entries[high], &wanted, KEYS);
        double below = has_below ? wanted.feature / entries[low - 1].feature : INFINITY;
        double above = has_above ? entries[high].feature / wanted.feature : INFINITY;
        if ((!has_below && !has_above) || (high > low && fmin(below, above) > ALIKE))
            break;
        below < above || !has_above ? low-- : high++;
    }
    if (high > low) {
        rw_rng rng = rw_rng_for(c->log->model->seed, RW_STREAM_SAMPLE, index);
        *out = *entries[low + rw_rng_below(&rng, (uint32_t)(high - low))].measurement;
        out->correction.stalls = false;
        out->start_up = 0;
        return true;
    }
    const ranked *above =
        high < c->count && has_keys(&entries[high], &wanted, 1) ? &entries[high] : NULL;
    const ranked *below = low && has_keys(&entries[low - 1], &wanted, 1) ? &entries[low - 1] : NULL;
    const ranked *nearest =
        !above || (below && wanted.keys[1] - below->keys[1] < above->keys[1] - wanted.keys[1])
            ? below
            : above;
    if (!nearest)
        return false;
    const rw_measurement *m = nearest->measurement;
    *out = (rw_measurement){.window = m->window, .correction = m->correction, .ratio = m->ratio};
    out->correction.stalls = false;
    out->correction.speedup = 0;
    return true;
}

static bool find(const rw_corrections *c, uint32_t index, uint64_t faults, bool is_continued,
                 rw_measurement *out) {
    rw_company company = c->series.items[c->log->intervals.items[index].series].company;
    ranked wanted = rank_by_shape(c->log, index, faults, is_continued, company);
    wanted.keys[COMPANY] = nearest_company(c, wanted);
    uint32_t runs = from_series(c, index, rank_by_series(c->log, index, faults, is_continued),
                                company, rw_company_distance(company, wanted.keys[COMPANY]), out);
    if (runs >= TELLING_RUNS || (runs && (out->correction.stalls || out->start_up > 0)))
        return true;
    rw_measurement other;
    bool has_other = from_others(c, index, wanted, &other);
    if (has_other && (!runs || other.is_whole))
        *out = other;
    return runs || has_other;
}

/* Faults that no sample met leave the operation as fast as it was without them. The flow engine's
 * own model of them still applies. */
static rw_measurement measurement_for(const rw_corrections *c, uint32_t index, uint64_t faults,
                                      bool is_continued) {
    rw_measurement own = {.window = RW_NONE, .correction.efficiency = 1, .ratio = 1}, other;
    bool has_own = find(c, index, faults, is_continued, &own);
    if (has_own && !own.is_brief)
        return own;
    if (!(find(c, index, faults, !is_continued, &other) && !(has_own && other.is_brief)) &&
        !(find(c, index, 0, false, &other) && !(has_own && other.is_brief)))
        return own;
    other.lag = 0;
    other.correction.stalls = other.is_period = false;
    return other;
}

/* False when memory is short. */
static bool begin_operation(rw_corrections *c, uint32_t number, uint32_t runs) {
    const rw_log *log = c->log;
    while (c->series.count <= number)
        if (!RW_PUSH(c->series, (series_state){.operation = RW_NONE, .ratio = 1})) {
            c->log->out_of_memory = true;
            return false;
        }
    series_state *state = &c->series.items[number];
    uint32_t next = state->operation == RW_NONE ? log->series.items[number].first
                                                : log->intervals.items[state->operation].next;
    while (next != RW_NONE && rw_is_continued(log, next))
        next = log->intervals.items[next].next;
    state->interval = state->operation = next == RW_NONE ? state->operation : next;
    state->runs = runs;
    rw_operation_begins(&c->overlaps, number);
    state->is_corrected = false;
    return true;
}

static uint32_t on_begin(void *context, const rw_flow_operation *operation, rw_time now) {
    rw_corrections *c = context;
    (void)now;
    uint32_t number = rw_log_series(c->log, operation);
    bool is_logged = number != RW_NONE && c->log->series.items[number].first != RW_NONE;
    return is_logged && begin_operation(c, number, operation->runs) ? number : RW_NONE;
}

static void count_represented(rw_corrections *c, uint32_t number, double done) {
    series_state *state = &c->series.items[number];
    if (state->is_corrected && state->window != RW_NONE)
        c->represented[state->window] +=
            (done - state->done) * state->runs * c->log->series.items[number].packets;
    state->done = done;
}

/* Moves on to the logged interval of the operation that had these faults, if there is one. */
static void follow_faults(const rw_log *log, series_state *state, uint64_t faults) {
    const rw_interval *intervals = log->intervals.items;
    for (uint32_t i = state->is_corrected ? intervals[state->interval].next : state->interval;
         i != RW_NONE && intervals[i].operation == state->operation; i = intervals[i].next)
        if (intervals[i].faults == faults) {
            state->interval = i;
            return;
        }
}

static rw_flow_correction on_change(void *context, uint32_t number, double done, rw_time now) {
    rw_corrections *c = context;
    series_state *state = &c->series.items[number];
    const rw_series_of_runs *series = &c->log->series.items[number];
    uint64_t faults = rw_log_faults(c->log, now);
    bool is_continued = state->is_corrected;
    if (is_continued && (faults == state->faults || series->is_arrival || series->packets <= 0))
        return state->correction;
    count_represented(c, number, done);
    follow_faults(c->log, state, faults);
    state->company = c->is_logged_run ? c->log->intervals.items[state->interval].company
                                      : rw_company_of(&c->overlaps, number);
    rw_measurement found = measurement_for(c, state->interval, faults, is_continued);
    state->is_corrected = true;
    state->faults = faults;
    state->window = found.window;
    state->correction = series->is_arrival
                            ? (rw_flow_correction){1, .stalls = found.correction.stalls,
                                                   .is_spared = found.correction.is_spared}
                            : found.correction;
    state->correction.overlaps_runs = !found.is_period && (found.is_cold || !found.is_whole);
    state->correction.is_mouse = series->is_mouse;
    state->ratio = found.ratio;
    c->has_stalled[series->job] |= found.correction.stalls;
    double lag =
        series->is_arrival ? 0 : found.lag * (is_continued || !found.is_whole ? 1 : state->runs);
    lag += !is_continued && state->interval == series->first ? found.start_up : 0;
    /* The waits that changes of the faults cause overlap, if those come quickly. */
    double waited = is_continued ? fmax(state->waits_until - (double)now, 0) : 0;
    state->waits_until = (double)now + fmax(lag, waited);
    lag = lag > 0 ? fmax(lag - waited, 0) : lag;
    rw_time timeout = c->log->model->network.transport.timeout;
    if (!is_continued && c->timeouts)
        lag += (found.window == RW_NONE ? 1 : c->findings[found.window].timeout_factor) *
               c->timeouts[state->operation] * (double)timeout;
    rw_flow_correction correction = state->correction;
    correction.lag = (rw_time)fmin(lag, RW_DAY);
    return correction;
}

static void on_end(void *context, uint32_t number, const rw_flow_outcome *outcome) {
    (void)outcome;
    count_represented(context, number, 1);
    rw_operation_ends(&((rw_corrections *)context)->overlaps, number);
}

rw_flow_hooks rw_correction_hooks(rw_corrections *c) {
    return (rw_flow_hooks){c, on_begin, on_change, on_end};
}

bool rw_correct_logged_run(rw_corrections *c) {
    for (size_t i = 0; i < c->count; i++)
        if (c->by_shape[i].measurement->correction.stalls)
            return false;
    c->is_logged_run = true;
    for (uint32_t number = 0; number < c->log->series.count; number++) {
        const rw_series_of_runs *series = &c->log->series.items[number];
        assert(series->is_arrival);
        if (series->first == RW_NONE || !begin_operation(c, number, 1))
            continue;
        on_change(c, number, 0, c->log->intervals.items[series->first].start);
        count_represented(c, number, 1);
    }
    return true;
}

void rw_correct_arrivals(const rw_corrections *c, rw_runner *runner) {
    for (size_t i = 0; i < c->series.count; i++) {
        const rw_series_of_runs *series = &c->log->series.items[i];
        if (!series->is_arrival || series->first == RW_NONE)
            continue;
        rw_traffic *flow = &runner->flows.items[series->flow];
        if (!rw_traffic_finished(flow))
            continue;
        const rw_interval *logged = &c->log->intervals.items[series->first];
        double time = (double)(flow->end - flow->start);
        double alone = fmin(time, (double)logged->duration / logged->stretch);
        flow->end =
            flow->start + (rw_time)fmin(fmax(time * c->series.items[i].ratio, alone), RW_DAY);
    }
}
