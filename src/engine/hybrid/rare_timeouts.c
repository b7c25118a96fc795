/* A loss waits for the timeout only if its connection then falls silent. Any later packet reveals a
 * lost tail. A lost repair needs one that comes once the receiver may ask again. */
#include "engine/hybrid/rare_timeouts.h"

#include <math.h>
#include <stdlib.h>

#include "engine/hybrid/shrinking.h"
#include "transport/recovery/go_back_n.h"

/* The chances of more timeouts in one operation than this are left out. */
enum { MOST_COUNTED = 32 };

/* Whether its ranks can end a run although one of them is stuck. A tree's wait for each other. */
static bool outruns_a_stuck_rank(const rw_schedule *schedule) {
    return rw_is_ring(schedule) || rw_is_exchange(schedule->collective) ||
           rw_is_rooted(schedule->collective) || schedule->collective == RW_SENDRECV;
}

/* Such a sender gives its later pieces to the queue pairs that are not stuck. */
static bool has_several_queue_pairs(const rw_log *log, const rw_series_of_runs *series) {
    const rw_model *model = log->model;
    const rw_transport *transport = &model->network.transport;
    uint32_t gpu = series->call ? series->call->communicator->gpus[0] : series->via;
    uint32_t paths = transport->balance->traits & RW_BALANCE_PATH_PER_PORT
                         ? rw_ports_of(&model->fabric, rw_nic_of_gpu(&model->fabric, gpu))
                         : transport->paths;
    return transport->balance->traits & RW_BALANCE_PAIR_PER_PATH && paths > 1;
}

/* The time from the operation's end until its senders use their connections again, although a
 * receiver is stuck. A message's sender waits for the acknowledgement. */
static double silence_after(const rw_log *log, uint32_t index) {
    const rw_interval *intervals = log->intervals.items, *own = &intervals[index];
    const rw_call *call = rw_series_at(log, index)->call;
    if (!call || !outruns_a_stuck_rank(&call->schedule) ||
        has_several_queue_pairs(log, rw_series_at(log, index)))
        return INFINITY;
    if (own->runs > 1)
        return 0;
    own = rw_last_interval(log, own);
    return own->next == RW_NONE ? INFINITY
                                : (double)RW_MAX(intervals[own->next].start - own->end, 0);
}

/* Whether a sender stops soon after its acknowledgements do. An exchange's window counts peers. */
static bool has_window(const rw_log *log, const rw_series_of_runs *series) {
    const rw_call *call = series->call;
    const rw_transport *transport = &log->model->network.transport;
    return (transport->congestion->traits & RW_CC_ACK_CLOCKED && !rw_is_selective(transport)) ||
           has_several_queue_pairs(log, series) ||
           (call && !rw_is_paced(&call->pacing) && !rw_is_exchange(call->schedule.collective));
}

bool rw_risks_timeouts(const rw_log *log) {
    for (size_t i = 0; log->loses_at_random && i < log->intervals.count; i++)
        if (log->intervals.items[i].losses.tails > 0)
            return true;
    return false;
}

bool rw_loss_is_brief(const rw_log *log, uint32_t index) {
    const rw_faults *faults = &log->model->faults;
    rw_time start = log->intervals.items[index].start, last_end = 0;
    for (const rw_fault *f = faults->list.items; f < faults->list.items + faults->list.count; f++)
        if (f->kind == RW_LOSS && f->at < log->intervals.items[index].end && f->until > start)
            last_end = RW_MAX(last_end, f->until);
    return last_end && last_end - start < log->model->network.transport.timeout;
}

double rw_expected_timeouts(const rw_log *log, uint32_t index) {
    const rw_interval *own = &log->intervals.items[index];
    const rw_call *call = rw_series_at(log, index)->call;
    if (own->losses.tails <= 0)
        return 0;
    double silence = silence_after(log, index);
    double waited = fmin(silence / (double)log->model->network.transport.timeout, 1);
    if (has_window(log, rw_series_at(log, index)))
        return own->losses.tails * waited + own->losses.repairs;
    /* The next run goes on for half to all of its time before it needs the stuck receiver's data.
     * A chain's never does. */
    bool is_chain = call && rw_is_rooted(call->schedule.collective);
    double ends_soon =
        is_chain ? 0 : fmin(fmax(2 - (silence + own->active) / RW_NACK_REPEAT, 0), 1);
    double in_last_moments = fmin(RW_NACK_REPEAT / (double)own->active, 1);
    return own->losses.tails * waited +
           own->losses.repairs * in_last_moments * fmax(waited, ends_soon);
}

static double expected_in_all(const rw_log *log, uint32_t index) {
    bool counts = !rw_is_continued(log, index) && !rw_series_at(log, index)->is_arrival;
    return counts ? rw_expected_timeouts(log, index) * log->intervals.items[index].runs : 0;
}

/* A job's operations that are under way together. Their timeouts overlap, so the one that has the
 * most decides. Each one's number follows a Poisson distribution. */
typedef struct {
    rw_time until;                /* The end of its first operation. */
    double at_most[MOST_COUNTED]; /* By n: the chance that none has more than n. */
    double largest;               /* Of their expected numbers. */
} group;

static void add_to_group(group *g, double expected) {
    double exactly = exp(-expected), at_most = 0;
    for (int n = 0; n < MOST_COUNTED; n++) {
        at_most += exactly;
        g->at_most[n] = (g->largest > 0 ? g->at_most[n] : 1) * at_most;
        exactly *= expected / (n + 1);
    }
    g->largest = fmax(g->largest, expected);
}

/* Returns the expected number of the one with the most, and empties the group. */
static double close_group(group *g) {
    double most = 0;
    for (int n = 0; g->largest > 0 && n < MOST_COUNTED; n++)
        most += 1 - g->at_most[n];
    most = fmax(most, g->largest);
    g->largest = 0;
    return most;
}

typedef struct {
    group open;
    uint32_t series; /* That pays for all; the job's likeliest to have a timeout. */
    uint32_t payer;  /* Its latest operation, or else its first. */
    double most;     /* That series' expected number. */
    /* Of a brief loss: the faults then, and the chance that it has caused a timeout so far. */
    uint64_t faults;
    double chance;
} job_timeouts;

/* False when memory is short. */
static bool choose_payers(const rw_log *log, job_timeouts *jobs) {
    double *totals = RW_NEW(double, log->series.count);
    for (uint32_t i = 0; totals && i < log->intervals.count; i++) {
        uint32_t series = log->intervals.items[i].series;
        job_timeouts *job = &jobs[rw_series_at(log, i)->job];
        totals[series] += expected_in_all(log, i);
        if (totals[series] > job->most)
            *job = (job_timeouts){
                .series = series, .payer = rw_series_at(log, i)->first, .most = totals[series]};
    }
    bool fits = totals;
    free(totals);
    return fits;
}

float *rw_charge_timeouts(const rw_log *log) {
    uint32_t count = log->model->workload.job_count;
    job_timeouts *jobs = RW_NEW(job_timeouts, count);
    float *charged = jobs && choose_payers(log, jobs) ? RW_NEW(float, log->intervals.count) : NULL;
    for (uint32_t i = 0; charged && i < log->intervals.count; i++) {
        const rw_interval *interval = &log->intervals.items[i];
        job_timeouts *job = &jobs[rw_series_at(log, i)->job];
        double expected = expected_in_all(log, i);
        if (expected <= 0)
            continue;
        job->payer = interval->series == job->series ? i : job->payer;
        if (rw_loss_is_brief(log, i)) {
            job->chance = interval->faults && interval->faults != job->faults ? 0 : job->chance;
            job->faults = interval->faults ? interval->faults : job->faults;
            double added = (1 - job->chance) * -expm1(-expected);
            job->chance += added;
            charged[job->payer] += (float)added;
            continue;
        }
        if (interval->start >= job->open.until) {
            charged[job->payer] += (float)close_group(&job->open);
            job->open.until = interval->end;
        }
        add_to_group(&job->open, expected);
    }
    for (job_timeouts *job = jobs; charged && job < jobs + count; job++)
        if (job->most > 0)
            charged[job->payer] += (float)close_group(&job->open);
    free(jobs);
    return charged;
}
