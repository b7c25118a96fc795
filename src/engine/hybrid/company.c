/* A company has a bit for each class of its job's longer operations that is under way, and above
 * those a bit for each doubling of the other jobs that are active. Shorter operations come and go
 * while it runs, so one moment says nothing of them. */
#include "engine/hybrid/company.h"

#include <assert.h>
#include <stdlib.h>

#include "base/random.h"

#define CLASS_BITS ((1ULL << RW_TRAFFIC_CLASSES) - 1)

typedef struct rw_job_activity {
    uint32_t expected; /* Operations that have not ended. */
    bool has_begun;
} job_activity;

bool rw_overlaps_init(rw_overlaps *overlaps, const rw_log *log) {
    *overlaps = (rw_overlaps){log, .jobs = RW_NEW(job_activity, log->model->workload.job_count)};
    return overlaps->jobs;
}

void rw_overlaps_free(rw_overlaps *overlaps) {
    free(overlaps->jobs);
}

void rw_expect_operation(rw_overlaps *overlaps, uint32_t series) {
    const rw_series_of_runs *own = &overlaps->log->series.items[series];
    overlaps->jobs[own->job].expected += own->packets > 0;
}

void rw_operation_begins(rw_overlaps *overlaps, uint32_t series) {
    const rw_series_of_runs *own = &overlaps->log->series.items[series];
    job_activity *job = &overlaps->jobs[own->job];
    if (own->packets <= 0)
        return;
    overlaps->active_jobs += !job->has_begun && job->expected;
    job->has_begun = true;
    overlaps->under_way[own->traffic_class]++;
    overlaps->classes |= 1ULL << own->traffic_class;
}

void rw_operation_ends(rw_overlaps *overlaps, uint32_t series) {
    const rw_series_of_runs *own = &overlaps->log->series.items[series];
    job_activity *job = &overlaps->jobs[own->job];
    if (own->packets <= 0)
        return;
    assert(overlaps->under_way[own->traffic_class] > 0);
    if (job->expected && !--job->expected)
        overlaps->active_jobs--;
    if (!--overlaps->under_way[own->traffic_class])
        overlaps->classes &= ~(1ULL << own->traffic_class);
}

rw_company rw_company_of(const rw_overlaps *overlaps, uint32_t series) {
    const rw_series_of_runs *own = &overlaps->log->series.items[series];
    if (own->packets <= 0)
        return 0;
    uint32_t others = overlaps->active_jobs - (overlaps->jobs[own->job].expected > 0);
    rw_company company = overlaps->classes & own->longer_classes;
    for (uint32_t bit = RW_TRAFFIC_CLASSES; others && bit < 64; bit++, others /= 2)
        company |= 1ULL << bit;
    return company;
}

uint32_t rw_company_distance(rw_company one, rw_company other) {
    return (uint32_t)(__builtin_popcountll((one ^ other) & CLASS_BITS) +
                      RW_TRAFFIC_CLASSES * __builtin_popcountll((one ^ other) & ~CLASS_BITS));
}

typedef struct {
    rw_time at;
    uint32_t span;
    bool begins;
} boundary;

static int compare_boundaries(const void *left, const void *right) {
    const boundary *a = left, *b = right;
    return a->at != b->at ? RW_COMPARE(a->at, b->at) : RW_COMPARE(a->begins, b->begins);
}

/* Operations that begin together are in each other's company. */
static void sweep(rw_overlaps *overlaps, const rw_operation_span *spans, const boundary *boundaries,
                  size_t count) {
    for (size_t first = 0, end = 0; first < count && boundaries[first].at != RW_NEVER;
         first = end) {
        for (; end < count && boundaries[end].at == boundaries[first].at; end++)
            (boundaries[end].begins ? rw_operation_begins : rw_operation_ends)(
                overlaps, spans[boundaries[end].span].series);
        for (const boundary *b = boundaries + first; b < boundaries + end; b++)
            if (b->begins)
                *spans[b->span].company = rw_company_of(overlaps, spans[b->span].series);
    }
}

bool rw_find_companies(const rw_log *log, const rw_operation_span *spans, size_t count) {
    rw_overlaps overlaps;
    boundary *boundaries = RW_NEW(boundary, 2 * count);
    bool fits = rw_overlaps_init(&overlaps, log) && boundaries;
    for (size_t i = 0; fits && i < count; i++) {
        rw_time start = spans[i].start;
        rw_expect_operation(&overlaps, spans[i].series);
        boundaries[2 * i] = (boundary){start, (uint32_t)i, true};
        boundaries[2 * i + 1] = (boundary){
            start == RW_NEVER ? start : RW_MAX(spans[i].end, start + 1), (uint32_t)i, false};
    }
    if (fits) {
        qsort(boundaries, 2 * count, sizeof *boundaries, compare_boundaries);
        sweep(&overlaps, spans, boundaries, 2 * count);
    }
    rw_overlaps_free(&overlaps);
    free(boundaries);
    return fits;
}

/* A job's plain flows are all of one class. */
static uint64_t class_key(const rw_series_of_runs *series) {
    uint64_t work = (uint64_t)rw_bucket_of((double)series->size, 1) << 8 |
                    (series->call ? series->call->schedule.collective + 1U : 0);
    return rw_mix_pair(series->job, series->flow == RW_NONE ? work : 0) >> 1;
}

typedef struct {
    double time, runs; /* Of all its intervals. */
    uint32_t job;
    uint64_t longer;
} traffic_class;

/* Returns the number of classes, or RW_NONE when memory is short. Where there are more than bits,
 * the later ones are told only by their jobs. */
static uint32_t classify(rw_log *log) {
    enum { LAST = RW_TRAFFIC_CLASSES - 1 };
    traffic_class classes[RW_TRAFFIC_CLASSES] = {0};
    rw_map numbers = {0};
    uint32_t count = 0;
    rw_series_of_runs *begin = log->series.items, *end = begin + log->series.count;
    for (rw_series_of_runs *series = begin; count != RW_NONE && series < end; series++) {
        if (series->packets <= 0)
            continue;
        rw_map_entry *entry = rw_map_add(&numbers, class_key(series));
        count = !entry ? RW_NONE : count + !entry->number;
        if (!entry)
            break;
        entry->number = entry->number ? entry->number : count;
        series->traffic_class = (uint8_t)RW_MIN(entry->number - 1, LAST);
        classes[series->traffic_class].job = series->job;
    }
    free(numbers.entries);
    for (uint32_t i = 0; i < log->intervals.count; i++)
        if (rw_series_at(log, i)->packets > 0) {
            classes[rw_series_at(log, i)->traffic_class].time += log->intervals.items[i].duration;
            classes[rw_series_at(log, i)->traffic_class].runs++;
        }
    for (traffic_class *own = classes; own < classes + LAST; own++)
        for (uint32_t i = 0; i < LAST; i++)
            if (classes[i].job == own->job &&
                classes[i].time * own->runs > own->time * classes[i].runs)
                own->longer |= 1ULL << i;
    for (rw_series_of_runs *series = begin; series < end; series++)
        series->longer_classes = classes[series->traffic_class].longer;
    return count;
}

bool rw_find_logged_companies(rw_log *log) {
    uint32_t classes = classify(log);
    if (classes < 2)
        return true;
    rw_operation_span *spans =
        classes == RW_NONE ? NULL : RW_NEW(rw_operation_span, log->intervals.count);
    for (size_t i = 0; spans && i < log->intervals.count; i++) {
        rw_interval *interval = &log->intervals.items[i];
        spans[i] = (rw_operation_span){interval->start, interval->end, interval->series,
                                       &interval->company};
    }
    bool fits = spans && rw_find_companies(log, spans, log->intervals.count);
    free(spans);
    return fits;
}
