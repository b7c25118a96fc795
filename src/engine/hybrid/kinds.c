#include "engine/hybrid/kinds.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/random.h"

/* The kinds that are under way as a fault begins weigh at least this share. */
#define ONSET_WEIGHT 0.25

/* A job's plain flows are all of one kind, since a window shows many of them. */
static uint64_t kind_key(const rw_log *log, uint32_t index) {
    const rw_series_of_runs *series = rw_series_at(log, index);
    const rw_interval *interval = &log->intervals.items[index];
    if (series->packets <= 0)
        return series->shape;
    uint64_t faults =
        rw_mix_pair(interval->faults, rw_is_continued(log, index) && !series->is_arrival);
    return series->flow != RW_NONE ? rw_mix_pair(series->job, faults)
                                   : rw_mix_pair(rw_mix_pair(series->shape, faults),
                                                 rw_bucket_of(interval->duration, 2));
}

bool rw_begins_a_fault(const rw_faults *faults, rw_time at) {
    for (const rw_fault *f = faults->list.items; f < faults->list.items + faults->list.count; f++)
        if (rw_fault_is_active(f, at) && !rw_fault_is_active(f, at - 1))
            return true;
    return false;
}

/* Whether the operation was under way when a fault began, or began in a fault that ended long
 * before its timeout did. */
static bool is_onset(const rw_log *log, uint32_t index) {
    const rw_interval *interval = &log->intervals.items[index];
    if (rw_series_at(log, index)->is_arrival)
        return false;
    if (rw_is_continued(log, index))
        return rw_begins_a_fault(&log->model->faults, interval->start);
    double waited = (interval->duration - interval->active) * (double)interval->runs;
    return interval->faults && waited > 2 * (double)(interval->end - interval->start);
}

/* What a fault's first moments cost has little to do with how long they last in the log. */
static void weigh_onsets(rw_kinds *kinds) {
    double onsets = 0;
    for (const rw_logged_kind *k = kinds->list.items; k < kinds->list.items + kinds->list.count;
         k++)
        onsets += k->is_onset;
    for (rw_logged_kind *k = kinds->list.items; k < kinds->list.items + kinds->list.count; k++)
        k->weight = fmax(k->weight, k->is_onset ? ONSET_WEIGHT * kinds->all_weights / onsets : 0);
}

/* Each job's time is a result, so a short job weighs as much as a long one. False when memory is
 * short. */
static bool weigh_jobs_alike(const rw_log *log, rw_kinds *kinds) {
    uint32_t count = log->model->workload.job_count, jobs = 0;
    double *totals = RW_NEW(double, count);
    if (!totals)
        return false;
    for (const rw_logged_kind *k = kinds->list.items; k < kinds->list.items + kinds->list.count;
         k++) {
        jobs += totals[k->job] <= 0 && k->weight > 0;
        totals[k->job] += k->weight;
    }
    for (rw_logged_kind *k = kinds->list.items;
         jobs > 1 && k < kinds->list.items + kinds->list.count; k++)
        k->weight *= k->weight > 0 ? kinds->all_weights / jobs / totals[k->job] : 1;
    free(totals);
    return true;
}

bool rw_find_kinds(const rw_log *log, rw_kinds *kinds) {
    *kinds = (rw_kinds){.kind_of = RW_NEW(uint32_t, log->intervals.count)};
    rw_map numbers = {0};
    bool fits = kinds->kind_of;
    for (uint32_t i = 0; fits && i < log->intervals.count; i++) {
        const rw_interval *interval = &log->intervals.items[i];
        rw_map_entry *entry = rw_map_add(&numbers, kind_key(log, i) >> 1);
        if (entry && !entry->number &&
            RW_PUSH(kinds->list, (rw_logged_kind){.job = rw_series_at(log, i)->job,
                                                  .is_local = rw_series_at(log, i)->packets <= 0}))
            entry->number = kinds->list.count;
        fits = entry && entry->number;
        if (!fits)
            break;
        assert(kinds->list.items && entry->number <= kinds->list.count);
        rw_logged_kind *k = &kinds->list.items[kinds->kind_of[i] = (uint32_t)entry->number - 1];
        double added = (double)(interval->end - RW_MAX(interval->start, k->until));
        kinds->packets += rw_interval_packets(log, i);
        k->is_onset |= !k->is_local && is_onset(log, i);
        if (added <= 0)
            continue;
        kinds->all_weights += added;
        k->weight += added;
        k->until = interval->end;
        k->latest = i;
    }
    fits = fits && weigh_jobs_alike(log, kinds);
    weigh_onsets(kinds);
    free(numbers.entries);
    return fits;
}

void rw_kinds_free(rw_kinds *kinds) {
    free(kinds->kind_of);
    free(kinds->list.items);
}
