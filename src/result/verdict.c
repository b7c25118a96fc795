#include "result/verdict.h"

#include "result/blame.h"

/* Judging a job reads every link, so only those that fared worst are judged. */
enum { JUDGED_JOBS = 8 };
/* A job within this share of its bound has nothing left to explain. */
#define CLOSE_TO_BOUND 0.15

const char *const rw_cause_names[RW_CAUSES] = {"hash collision",
                                               "incast",
                                               "pause spreading",
                                               "oversubscription",
                                               "loss",
                                               "fault",
                                               "latency",
                                               "idle NIC port",
                                               "other jobs",
                                               "exposed communication",
                                               "expert imbalance",
                                               "slowed flows"};

/* The share of a job's time from which a cause is named. Every run has some latency, and a fault's
 * cost is measured and not estimated. */
static double threshold(const rw_blame *blame, rw_cause cause) {
    bool is_measured = cause == RW_CAUSE_FAULT ||
                       (cause == RW_CAUSE_LOSS && blame->fault && blame->fault->kind == RW_LOSS);
    if (cause == RW_CAUSE_SLOW_FLOWS)
        return 0;
    return is_measured ? 0.03 : cause == RW_CAUSE_LATENCY ? 0.3 : 0.12;
}

static double active_time(const rw_job_result *job) {
    return (double)RW_MAX(job->time - job->lead, 1);
}

static double share_beyond_bound(const rw_job_result *job) {
    return (double)(job->time - job->bound) / active_time(job);
}

static double share_lost_by_flows(const rw_job_result *job) {
    return rw_is_paced_by_arrivals(job) ? 1 - 1 / job->slowdown.mean : 0;
}

/* The share that was lost, of its time or of its flows'; more than all for a job that stalled. */
static double plight(const rw_job_result *job) {
    return job->completed ? RW_MAX(share_beyond_bound(job), share_lost_by_flows(job)) : 2;
}

static uint32_t pick_worst_jobs(const rw_result *result, uint32_t worst[JUDGED_JOBS + 1]) {
    uint32_t count = 0;
    for (uint32_t job = 0; job < result->scenario->workload.job_count; job++) {
        uint32_t at = count;
        for (; at && plight(&result->jobs[worst[at - 1]]) < plight(&result->jobs[job]); at--)
            worst[at] = worst[at - 1];
        worst[at] = job;
        count = RW_MIN(count + 1, JUDGED_JOBS);
    }
    return count;
}

static void add_findings(rw_run_verdict *verdict, const rw_blame *blame) {
    double time = active_time(&blame->result->jobs[blame->job]);
    for (unsigned named = 0; verdict->finding_count < RW_MAX_FINDINGS;) {
        rw_cause next = RW_CAUSES;
        for (rw_cause cause = 0; cause < RW_CAUSES; cause++) {
            double cost = blame->charges[cause].cost;
            if (!(named >> cause & 1) && cost > 0 && cost >= threshold(blame, cause) * time &&
                (next == RW_CAUSES || cost > blame->charges[next].cost))
                next = cause;
        }
        if (next == RW_CAUSES)
            return;
        named |= 1U << next;
        const rw_charge *charge = &blame->charges[next];
        rw_finding *finding = &verdict->findings[verdict->finding_count++];
        *finding = (rw_finding){next, blame->job, charge->link.port, (rw_time)charge->cost,
                                .in_bound = (rw_time)charge->in_bound};
        rw_word_finding(blame, finding);
    }
}

double rw_share_of_cost(const rw_result *result, const rw_finding *finding) {
    const rw_job_result *job = &result->jobs[finding->job];
    return finding->cause == RW_CAUSE_SLOW_FLOWS
               ? share_lost_by_flows(job)
               : (double)finding->cost / (double)RW_MAX(job->time, 1);
}

void rw_describe_cost(const rw_result *result, const rw_finding *finding, char *text, size_t size) {
    bool per_flow = finding->cause == RW_CAUSE_SLOW_FLOWS;
    rw_append(text, size, "about %s of %s%.79s's %s", rw_spell_time(finding->cost).text,
              per_flow ? "each of " : "", result->scenario->workload.jobs[finding->job].name,
              per_flow ? "flows, on average" : "time");
    if (finding->in_bound && finding->in_bound == finding->cost)
        rw_append(text, size, ", which the bound includes");
    else if (finding->in_bound > finding->cost / 10)
        rw_append(text, size, ", of which the bound includes %s",
                  rw_spell_time(finding->in_bound).text);
    rw_make_printable(text);
}

static void write_headline(const rw_result *result, uint32_t worst, rw_run_verdict *verdict) {
    const rw_job_result *job = &result->jobs[worst];
    const rw_finding *first = verdict->finding_count ? verdict->findings : NULL;
    char *text = verdict->headline;
    rw_append(text, RW_MESSAGE_BYTES, "%.80s%s %s %s", result->scenario->workload.jobs[worst].name,
              result->scenario->workload.job_count > 1 ? ", which fared worst," : "",
              job->completed        ? "took"
              : result->interrupted ? "was interrupted after"
                                    : "stalled after",
              rw_spell_time(job->time).text);
    if (job->completed && job->bound)
        rw_append(text, RW_MESSAGE_BYTES, ", %.2f x its bound of %s",
                  (double)job->time / (double)job->bound, rw_spell_time(job->bound).text);
    if (rw_is_paced_by_arrivals(job))
        rw_append(text, RW_MESSAGE_BYTES,
                  ", but that follows its flows' arrivals. A flow took %.2f x its least time at "
                  "the median, and %.2f x at the 99th percentile",
                  job->slowdown.median, job->slowdown.p99);
    if (first && first->job == worst)
        rw_append(text, RW_MESSAGE_BYTES, ". %s: %s",
                  rw_is_mostly_in_bound(first) ? "What sets the bound" : "The main cause",
                  rw_cause_names[first->cause]);
    else if (job->completed &&
             (!rw_is_paced_by_arrivals(job) || share_beyond_bound(job) >= CLOSE_TO_BOUND))
        rw_append(text, RW_MESSAGE_BYTES, ". %s",
                  plight(job) < CLOSE_TO_BOUND ? "Nothing in the network held it back"
                                               : "No single cause stands out");
    rw_append(text, RW_MESSAGE_BYTES, ".");
    rw_make_printable(text);
}

rw_status rw_judge(rw_result *result, rw_diag *diag) {
    uint32_t worst[JUDGED_JOBS + 1], count = pick_worst_jobs(result, worst);
    rw_run_verdict *verdict = result->verdict = RW_NEW(rw_run_verdict, 1);
    if (!verdict)
        return rw_fail_memory(diag);
    for (uint32_t i = 0; i < count && !result->interrupted; i++) {
        rw_blame blame;
        if (!rw_apportion_blame(result, worst[i], &blame))
            return rw_fail_memory(diag);
        add_findings(verdict, &blame);
    }
    if (count)
        write_headline(result, worst[0], verdict);
    return RW_OK;
}
