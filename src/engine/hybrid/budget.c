/* Sizes and times shrink first, all by one factor. A window with faults or arrivals ends earlier
 * instead. Only then does a window take fewer operations.
 *
 * An operation shrinks to the part of it that a window holds, so that it ends within the sample.
 * Its end matters, since flows that lag at first speed up once the others are done. */
#include "engine/hybrid/budget.h"

#include <math.h>
#include <stdlib.h>

#include "engine/hybrid/trains.h"

/* A sample may send this many times the packets that were planned, since some go twice. */
#define SLACK 1.3
/* Rather than see less than one part in this many of its core, a window takes fewer operations. */
#define MOST_CUT 2.0
/* A faster recovery would overshoot a link's rate by far before the first mark came. */
#define MOST_SPEEDUP 64.0
#define LEAST_SCALE 0x1p-20

/* The least that an operation is shrunk to. */
static rw_time shortest(const rw_log *log) {
    enum { ROUND_TRIPS = 24, HASTENED_ROUND_TRIPS = 12 };
    return rw_round_trips(log, rw_recovers_slowly(&log->model->network) ? HASTENED_ROUND_TRIPS
                                                                        : ROUND_TRIPS);
}

static const rw_interval *interval_at(const rw_budget *b, uint32_t index) {
    return &b->log->intervals.items[index];
}

/* The share of the operation that was done at `time`. */
static double done_at(const rw_log *log, const rw_interval *interval, rw_time time) {
    while (interval->end < time && interval->next != RW_NONE &&
           log->intervals.items[interval->next].operation == interval->operation)
        interval = &log->intervals.items[interval->next];
    double share =
        (double)(time - interval->start) / (double)RW_MAX(interval->end - interval->start, 1);
    return interval->from + (interval->to - interval->from) * fmin(fmax(share, 0), 1);
}

static double least_scale(const rw_log *log, uint32_t index) {
    double briefest = (double)shortest(log) / log->intervals.items[index].duration;
    return fmin(fmax(rw_series_at(log, index)->least_scale, briefest), 1);
}

rw_portion rw_portion_of(const rw_log *log, const rw_window *window, uint32_t index) {
    const rw_interval *interval = &log->intervals.items[index];
    const rw_series_of_runs *series = rw_series_at(log, index);
    double before = done_at(log, interval, window->start);
    if (series->is_arrival)
        return (rw_portion){1, 1 - before};
    double runs = (done_at(log, interval, window->end) - before) * interval->runs;
    double whole_runs = fmax(round(runs), 1);
    double least =
        fmax(series->least_scale, fmin((double)shortest(log) / interval->duration, runs));
    /* One that stood still in the log must still be sending when the faults change. */
    if (window->change)
        least = fmax(
            least, fmin((double)(window->change - window->start + shortest(log)) / interval->active,
                        (1 - before) * interval->runs));
    return (rw_portion){(uint32_t)whole_runs,
                        fmin(fmax(window->scale * runs / whole_runs, least), 1)};
}

/* The thresholds shrink only as far as the target needs, to outlast a spell of marks. */
rw_haste rw_haste_of(const rw_log *log, const rw_window *window) {
    double times = window->is_timed ? window->haste : window->scale;
    rw_haste haste = {fmax(times, 1.0 / RW_MOST_HASTE), 1, 1};
    if (!rw_recovers_slowly(&log->model->network))
        return (rw_haste){1, 1, 1};
    if (window->is_timed || !rw_allows_trains(&log->trains))
        return haste;
    double duration = window->scale * log->intervals.items[window->target].duration;
    haste.scale =
        fmax(haste.scale, fmin(duration / (double)rw_round_trips(log, RW_SETTLING_ROUND_TRIPS), 1));
    haste.speedup = fmin(haste.scale / times, MOST_SPEEDUP);
    haste.train = rw_longest_train(&log->trains, haste.scale, window->scale);
    return haste;
}

/* How many packets a window gets for the cost of one. Trains save less than their length, and
 * nothing once chunks are so small that the messages cost more than their packets. */
static double saving_of(const rw_log *log, const rw_window *window) {
    if (window->is_timed)
        return 1;
    rw_haste haste = rw_haste_of(log, window);
    return fmin(haste.train, RW_MOST_HASTE * haste.scale);
}

/* An arrival is not shrunk, but the sample stops at about the window's end. */
static double cost_of(const rw_budget *b, const rw_window *window, uint32_t index) {
    const rw_series_of_runs *series = rw_series_at(b->log, index);
    const rw_interval *interval = interval_at(b, index);
    if (interval->start >= window->end)
        return 0;
    if (series->is_arrival)
        return series->packets *
               (done_at(b->log, interval, window->end) - done_at(b->log, interval, window->start));
    rw_portion portion = rw_portion_of(b->log, window, index);
    return series->packets * portion.runs * portion.scale / saving_of(b->log, window);
}

static double window_cost(const rw_budget *b, const rw_window *window) {
    double packets = 0;
    for (size_t i = 0; i < window->intervals.count; i++)
        packets += cost_of(b, window, window->intervals.items[i]);
    return packets;
}

double rw_whole_cost(const rw_budget *b) {
    double packets = 0;
    for (size_t i = 0; i < b->windows->count; i++) {
        rw_window whole = b->windows->items[i];
        whole.scale = 1;
        packets += window_cost(b, &whole);
    }
    return packets;
}

/* Below this, the operations that can shrink no further would outlast the others by far. A slow
 * control has more to lose from a window that ends early. */
static double least_even_scale(const rw_budget *b, rw_window window) {
    if (rw_recovers_slowly(&b->log->model->network))
        return 0;
    window.scale = 1;
    double whole = window_cost(b, &window);
    window.scale = LEAST_SCALE;
    return fmin(window_cost(b, &window) / fmax(whole, 1), 1);
}

/* Sets the scale of every window that has a choice, and returns the cost of all. A window with
 * faults or arrivals counts as no more than its share of the budget. */
double rw_set_scale(const rw_budget *b, double scale) {
    double cost = 0, weights = 0;
    for (size_t i = 0; i < b->windows->count; i++)
        weights += b->windows->items[i].weight;
    for (rw_window *w = b->windows->items; w < b->windows->items + b->windows->count; w++) {
        w->scale = w->is_timed
                       ? 1
                       : fmax(scale, fmax(least_scale(b->log, w->target), least_even_scale(b, *w)));
        cost += fmin(window_cost(b, w), w->is_timed ? b->packets * w->weight / weights : INFINITY);
    }
    return cost;
}

bool rw_fit_scale(const rw_budget *b) {
    double low = LEAST_SCALE, high = 1;
    if (rw_set_scale(b, high) <= b->packets)
        return true;
    while (high > 1.02 * low)
        *(rw_set_scale(b, sqrt(low * high)) <= b->packets ? &low : &high) = sqrt(low * high);
    return rw_set_scale(b, low) <= b->packets;
}

static double core_cost(const rw_budget *b, rw_window window) {
    window.end = window.core_end;
    return window_cost(b, &window);
}

/* Gives a window the largest scale at which its core fits; or the least, if none does. */
static void shrink(const rw_budget *b, rw_window *window, double packets) {
    double low = least_scale(b->log, window->target), high = window->scale = 1;
    if (core_cost(b, *window) <= packets)
        return;
    while (high > 1.02 * low) {
        window->scale = sqrt(low * high);
        *(core_cost(b, *window) <= packets ? &low : &high) = window->scale;
    }
    window->scale = low;
}

static void end_earlier(const rw_budget *b, rw_window *window, double packets) {
    rw_time lead = shortest(b->log) + rw_round_trips(b->log, RW_FAULT_LEAD);
    rw_time high = window->end, low = RW_MIN(window->start + lead, high);
    while (high - low > (high - window->start) / 128 + 1) {
        window->end = low + (high - low) / 2;
        *(window_cost(b, window) <= packets ? &low : &high) = window->end;
    }
    window->end = low;
    while (window->intervals.count > 1 &&
           interval_at(b, window->intervals.items[window->intervals.count - 1])->start >= low)
        window->intervals.count--;
}

/* Whether a series has a NIC under a marked leaf. With `marks`, it also marks all its leaves. */
static bool touches(const rw_budget *b, uint32_t index, bool *leaves, bool marks) {
    const rw_model *model = b->log->model;
    const rw_series_of_runs *series = rw_series_at(b->log, index);
    const uint32_t pair[] = {series->via, series->to};
    const uint32_t *gpus = series->call ? series->call->communicator->gpus : pair;
    const uint32_t *leaf_of = model->regions.region_of[RW_MIN(model->regions.levels - 1, 1)];
    bool found = false;
    for (uint32_t i = 0; i < (series->call ? series->call->communicator->group.ranks : 2); i++) {
        bool *leaf = &leaves[leaf_of[rw_nic_of_gpu(&model->fabric, gpus[i])]];
        found |= *leaf;
        *leaf |= marks;
    }
    return found;
}

/* Keeps the operations nearest to the target: first those that share a leaf with it, then those
 * that share one with these, and so on. */
static bool keep_nearest(const rw_budget *b, rw_window *window, double packets) {
    uint32_t *items = window->intervals.items;
    bool *leaves = RW_NEW(bool, b->log->model->fabric.nics);
    bool *kept = RW_NEW(bool, window->intervals.count);
    bool fits = leaves && kept;
    if (fits)
        touches(b, interval_at(b, window->target)->start < window->end ? window->target : items[0],
                leaves, true);
    for (bool grew = fits; grew && packets > 0;) {
        grew = false;
        for (size_t i = 0; i < window->intervals.count && packets > 0; i++) {
            if (kept[i] || !touches(b, items[i], leaves, false))
                continue;
            kept[i] = grew = true;
            packets -= cost_of(b, window, items[i]);
        }
        for (size_t i = 0; i < window->intervals.count; i++)
            if (kept[i])
                touches(b, items[i], leaves, true);
    }
    size_t count = 0;
    for (size_t i = 0; fits && i < window->intervals.count; i++)
        if (kept[i])
            items[count++] = items[i];
    window->intervals.count = count;
    free(leaves);
    free(kept);
    return fits;
}

/* The limit on packets will stop the sample, so only its core must fit. A slow control must get as
 * far in a window that ends earlier, unless short arrivals would then meet too low thresholds. */
static bool cut_down(const rw_budget *b, rw_window *window, double packets) {
    double span = (double)(window->end - window->start);
    if (window->is_timed)
        end_earlier(b, window, packets);
    else
        shrink(b, window, packets);
    double even = window->is_timed ? 0 : least_even_scale(b, *window);
    if (window->scale < even) {
        window->scale = even;
        if (core_cost(b, *window) > packets)
            end_earlier(b, window, packets);
    }
    if (window->is_timed && !rw_series_at(b->log, window->target)->is_arrival)
        window->haste = (double)(window->end - window->start) / span;
    window->core_end = RW_MIN(window->core_end, window->end);
    double core = core_cost(b, *window);
    if (core <= MOST_CUT * packets)
        return true;
    if (!keep_nearest(b, window, packets * window_cost(b, window) / core))
        return false;
    window->share = fmin(packets / fmax(core_cost(b, *window), 1), 1);
    return true;
}

static int compare_needs(const void *left, const void *right) {
    const rw_window *a = left, *b = right;
    double needs[] = {(double)a->packets / a->weight, (double)b->packets / b->weight};
    return needs[0] != needs[1] ? RW_COMPARE(needs[0], needs[1]) : RW_COMPARE(a->target, b->target);
}

bool rw_share_budget(const rw_budget *b) {
    rw_windows *windows = b->windows;
    double left = b->packets, weights = 0, all = 0;
    for (rw_window *w = windows->items; w < windows->items + windows->count; w++) {
        w->packets = (uint64_t)window_cost(b, w) + 1;
        weights += w->weight;
        all += (double)w->packets - 1;
    }
    if (windows->count)
        qsort(windows->items, windows->count, sizeof *windows->items, compare_needs);
    for (rw_window *w = windows->items; w < windows->items + windows->count; w++) {
        double cost = (double)w->packets;
        double packets = all <= b->packets ? cost : fmax(fmin(cost, left * w->weight / weights), 1);
        if (packets < cost && !cut_down(b, w, packets))
            return false;
        w->haste = w->haste > 0 ? w->haste : w->scale;
        bool completes = !rw_series_at(b->log, w->target)->is_arrival &&
                         window_cost(b, w) * w->share <= SLACK * packets;
        w->packets = (uint64_t)((completes ? SLACK : 1) * packets * saving_of(b->log, w));
        left -= packets;
        weights -= w->weight;
    }
    return true;
}
