/* The heaviest kind that no window shows yet gets the next one, and windows that overlap are
 * joined. If those do not fit the budget, they are chosen again without joining, and cut down one
 * by one. */
#include "engine/hybrid/windows.h"

#include <math.h>
#include <stdlib.h>

#include "engine/hybrid/budget.h"
#include "engine/hybrid/haste.h"
#include "engine/hybrid/kinds.h"
#include "engine/hybrid/rare_timeouts.h"

/* The budget is this share of the workload's packets, within two limits. */
#define SAMPLED_SHARE 0.16
#define LEAST_BUDGET 2e6
#define MOST_BUDGET 2e7
#define UNEXPOSED_BUDGET 5e6 /* The most where the log `is_unexposed`. */
/* Where no queue can build. That has the same most. */
#define QUIET_SHARE 0.08
#define LEAST_QUIET_BUDGET 5e5
/* A kind that is under way for less than this share of all kinds' time gets no window. */
#define LEAST_WEIGHT 0.002
/* A sample of the whole log may be shrunk this far, and need this multiple of the budget for the
 * operations that cannot shrink as much. */
#define LEAST_WHOLE_SCALE (1.0 / 12)
#define LEAST_SPED_UP_SCALE (1.0 / 50) /* Where its control recovers faster to match. */
#define MOST_EXCESS 2.0
#define MOST_MINIATURE_EXCESS 1.25 /* With more, it is too uneven for its times to carry over. */
/* The fewest repeats that show a slow control settled may need this multiple, which is about the
 * cost of the longest whole run. */
#define FEWEST_REPEATS_EXCESS 6.0
/* The fewest runs that show a period, with some time before it to settle. */
#define CORE_RUNS 1.25

enum {
    MOST_WINDOWS = 64,
    /* A control remembers the last run, so a series' first run differs from the later ones. */
    MOST_RUNS = 8,
    MOST_LOSSY_RUNS = 256,
    MOST_ADDED_OPERATIONS = 128, /* At once, as a cheap window grows. */
};

typedef struct {
    const rw_log *log;
    rw_windows *windows;
    rw_kinds kinds;
    double budget;
    uint32_t runs; /* The most that a window takes of its target's series. */
    bool joins;    /* Windows that overlap become one. */
} planner;

static const rw_interval *interval_at(const planner *p, uint32_t index) {
    return &p->log->intervals.items[index];
}

/* The series that ends last is the likeliest to hold the job up. Its window begins with its first
 * interval of the kind. Flows that keep arriving are sampled once the fabric has filled. */
static rw_window wanted_window(const planner *p, uint32_t number, uint32_t runs) {
    const rw_logged_kind *k = &p->kinds.list.items[number];
    const rw_series_of_runs *series = rw_series_at(p->log, k->latest);
    bool is_flow = series->flow != RW_NONE;
    uint32_t first = is_flow ? 0 : series->first;
    while (p->kinds.kind_of[first] != number)
        first = is_flow ? first + 1 : interval_at(p, first)->next;
    rw_window window = {interval_at(p, first)->start, k->until, .scale = 1, .share = 1,
                        .target = is_flow ? k->latest : first};
    if (series->is_arrival)
        window.start += (interval_at(p, k->latest)->start - window.start) / 3;
    else if (rw_is_continued(p->log, first))
        window.change = window.start;
    /* Before any other change, fresh senders would lose packets on paths that real ones have left.
     */
    if (window.change && rw_begins_a_fault(&p->log->model->faults, window.change))
        window.start = RW_MAX(window.start - rw_round_trips(p->log, RW_FAULT_LEAD),
                              interval_at(p, interval_at(p, first)->operation)->start);
    for (uint32_t i = first; !is_flow && runs && i != RW_NONE && p->kinds.kind_of[i] == number;) {
        const rw_interval *interval = interval_at(p, i);
        uint32_t taken = RW_MIN(runs, interval->runs);
        window.end = interval->end -
                     (interval->end - interval->start) / interval->runs * (interval->runs - taken);
        runs -= taken;
        i = interval->next;
    }
    window.end = RW_MAX(window.end, window.start + 1);
    const rw_interval *one = interval_at(p, first);
    window.core_end =
        is_flow || p->joins
            ? window.end
            : RW_MIN(one->start +
                         (rw_time)(CORE_RUNS * (double)(one->end - one->start) / one->runs),
                     window.end);
    return window;
}

/* Lists the window's operations, and counts the kinds of which it holds a whole interval. */
static bool fill(planner *p, rw_window *window) {
    window->intervals.count = 0;
    for (uint32_t i = 0; i < p->log->intervals.count && interval_at(p, i)->start < window->end;
         i++) {
        const rw_interval *interval = interval_at(p, i);
        rw_logged_kind *k = &p->kinds.list.items[p->kinds.kind_of[i]];
        if (interval->end <= window->start || k->is_local)
            continue;
        if ((!rw_is_continued(p->log, i) || interval->start <= window->start) &&
            !RW_PUSH(window->intervals, i))
            return false;
        /* The faults may also change between two operations, and then none is continued. */
        window->is_timed |= rw_is_continued(p->log, i) || rw_series_at(p->log, i)->is_arrival ||
                            interval->faults != interval_at(p, window->target)->faults;
        if (k->is_shown || interval->start < window->start || interval->end > window->core_end ||
            rw_series_at(p->log, i)->is_arrival)
            continue;
        k->is_shown = true;
        window->weight += k->weight;
    }
    return true;
}

/* Faults and arrivals come at their own times, so a window with either keeps to itself. */
static bool add_window(planner *p, rw_window wanted) {
    rw_windows *windows = p->windows;
    bool fits = fill(p, &wanted);
    for (size_t i = 0; fits && p->joins && !wanted.is_timed && i < windows->count; i++) {
        rw_window *other = &windows->items[i];
        if (other->is_timed || other->start > wanted.end || other->end < wanted.start)
            continue;
        wanted.start = RW_MIN(wanted.start, other->start);
        wanted.core_end = wanted.end = RW_MAX(wanted.end, other->end);
        wanted.target = other->weight > wanted.weight ? other->target : wanted.target;
        wanted.weight += other->weight;
        uint32_t *joined = other->intervals.items;
        *other = windows->items[--windows->count];
        windows->items[windows->count].intervals.items = NULL;
        free(joined);
        i--;
        fits = fill(p, &wanted);
    }
    if (fits && RW_PUSH(*windows, wanted))
        return true;
    free(wanted.intervals.items);
    return false;
}

static uint32_t heaviest_unshown(const planner *p, bool is_local) {
    uint32_t best = RW_NONE;
    for (uint32_t i = 0; i < p->kinds.list.count; i++) {
        const rw_logged_kind *k = &p->kinds.list.items[i];
        if (!k->is_shown && k->is_local == is_local &&
            k->weight >= LEAST_WEIGHT * p->kinds.all_weights &&
            (best == RW_NONE || k->weight > p->kinds.list.items[best].weight))
            best = i;
    }
    return best;
}

static void start_over(planner *p, bool joins) {
    p->joins = joins;
    rw_windows_free(p->windows);
    for (rw_logged_kind *k = p->kinds.list.items; k < p->kinds.list.items + p->kinds.list.count;
         k++)
        k->is_shown = false;
}

static bool show_kinds(planner *p, bool joins) {
    start_over(p, joins);
    for (uint32_t i = 0, number;
         i < MOST_WINDOWS && (number = heaviest_unshown(p, false)) != RW_NONE; i++) {
        rw_window window = wanted_window(p, number, p->runs);
        window.weight = p->kinds.list.items[number].weight;
        p->kinds.list.items[number].is_shown = true;
        if (!add_window(p, window))
            return false;
    }
    return true;
}

/* An operation within hosts has no packets. One run of one part is sampled, alone. */
static bool show_local_kinds(planner *p) {
    for (uint32_t i = 0, number;
         i < MOST_WINDOWS && (number = heaviest_unshown(p, true)) != RW_NONE; i++) {
        rw_window window = wanted_window(p, number, 1);
        p->kinds.list.items[number].is_shown = true;
        window.packets = UINT64_MAX;
        window.share = 0;
        window.haste = 1;
        if (!RW_PUSH(*p->windows, window) ||
            !RW_PUSH(p->windows->items[p->windows->count - 1].intervals, window.target))
            return false;
    }
    return true;
}

/* The end of the target's series after so many more operations with the same faults. */
static rw_time end_after(const planner *p, const rw_window *window, uint32_t operations) {
    rw_time end = window->end;
    for (uint32_t i = window->target;
         operations && i != RW_NONE &&
         interval_at(p, i)->faults == interval_at(p, window->target)->faults;
         i = interval_at(p, i)->next) {
        operations -= interval_at(p, i)->end > end;
        end = RW_MAX(end, interval_at(p, i)->end);
    }
    return end;
}

static bool lengthen(planner *p, rw_window *window, double more) {
    rw_budget alone = {p->log, &(rw_windows){window, 1, 1}, INFINITY};
    double most = rw_whole_cost(&alone) + more;
    for (uint32_t operations = 1; operations <= MOST_ADDED_OPERATIONS; operations *= 2) {
        rw_time end = window->end;
        window->end = end_after(p, window, operations);
        if (!fill(p, window))
            return false;
        if (window->end == end || window->is_timed || rw_whole_cost(&alone) > most) {
            window->end = end;
            window->is_timed = false;
            return fill(p, window);
        }
    }
    return true;
}

/* A few short operations end before a control has found its rate, so cheap windows grow. They stay
 * within the least budget, so that the cost does not grow with the repeats. */
static bool lengthen_windows(planner *p, const rw_budget *budget) {
    double spare = fmin(budget->packets, LEAST_BUDGET) - rw_whole_cost(budget) - 1, weights = 0;
    rw_window *begin = p->windows->items, *end = begin + p->windows->count;
    for (const rw_window *w = begin; w < end; w++)
        weights += w->weight;
    for (rw_window *w = begin; spare > 0 && w < end; w++)
        if (!w->is_timed && !lengthen(p, w, spare * w->weight / weights))
            return false;
    return true;
}

/* Without queues, a sample corrects only delays within operations. That is worth a small budget,
 * and only if at least one run of each reaches its end. */
static bool plan_without_queues(planner *p) {
    rw_budget budget = {
        p->log, p->windows,
        fmin(fmax(QUIET_SHARE * p->kinds.packets, LEAST_QUIET_BUDGET), UNEXPOSED_BUDGET)};
    if (!show_kinds(p, true))
        return false;
    while (!rw_fit_scale(&budget)) {
        double usual = fmin(p->budget, UNEXPOSED_BUDGET);
        if (p->runs == 1 && budget.packets < usual) {
            budget.packets = usual;
            continue;
        }
        p->runs /= 2;
        if (!p->runs)
            rw_windows_free(p->windows);
        else if (!show_kinds(p, true))
            return false;
    }
    return lengthen_windows(p, &budget) && rw_share_budget(&budget) && show_local_kinds(p);
}

/* A slow control carries its cuts from any operation to any later one, and each of several jobs
 * decides how long it meets the others. For those a sample of the whole log is best. It leaves no
 * window if that would have to be shrunk too far. */
static bool show_everything(planner *p, rw_budget *budget) {
    rw_window window = {p->log->intervals.items->start, .weight = p->kinds.all_weights, .scale = 1,
                        .share = 1};
    for (const rw_logged_kind *k = p->kinds.list.items;
         k < p->kinds.list.items + p->kinds.list.count; k++)
        window.core_end = window.end = RW_MAX(window.end, k->until);
    window.target = p->kinds.list.items[heaviest_unshown(p, false)].latest;
    if (!add_window(p, window))
        return false;
    double scale = fmin(budget->packets / p->kinds.packets, 1);
    if (!p->windows->items->is_timed && rw_fit_scale(budget))
        scale = fmax(scale, p->windows->items->scale);
    double cost = rw_set_scale(budget, scale);
    double least = rw_haste_of(p->log, p->windows->items).speedup > 1 ? LEAST_SPED_UP_SCALE
                                                                      : LEAST_WHOLE_SCALE;
    rw_window *all = p->windows->items;
    all->is_miniature = p->log->model->workload.job_count > 1 &&
                        cost <= MOST_MINIATURE_EXCESS * scale * p->kinds.packets;
    bool is_affordable = rw_recovers_slowly(&p->log->model->network)
                             ? cost <= MOST_EXCESS * budget->packets
                             : all->is_miniature && cost <= 1.01 * budget->packets;
    if (all->is_timed || scale < least || !is_affordable)
        rw_windows_free(p->windows);
    else
        budget->packets = fmax(budget->packets, cost + 1);
    return true;
}

/* Whether there is one window, which leaves out at least half of the log. */
static bool is_one_short_window(const planner *p) {
    const rw_window *window = p->windows->items;
    rw_time end = 0;
    for (const rw_logged_kind *k = p->kinds.list.items;
         k < p->kinds.list.items + p->kinds.list.count; k++)
        end = RW_MAX(end, k->until);
    return p->windows->count == 1 && !window->is_timed &&
           2 * (window->end - window->start) <= end - p->log->intervals.items->start;
}

/* Where one pattern repeats many times, each run draws cuts, which a shrunken run would get wrong.
 * So the sample has the first few at their real size if it can, and the later half of them gives
 * the period. It leaves no window for another workload. */
static bool show_first_repeats(planner *p, rw_budget *budget) {
    static const uint32_t runs[] = {16, 12, MOST_RUNS, 16}; /* The last may shrink. */
    double usual = budget->packets, cost = INFINITY, most = 0;
    bool fits = true;
    for (size_t i = 0; fits && cost > most && i < RW_LENGTH(runs); i++) {
        p->runs = runs[i];
        most = usual * (p->runs == MOST_RUNS && !p->log->is_unexposed ? FEWEST_REPEATS_EXCESS
                                                                      : MOST_EXCESS);
        fits = show_kinds(p, true);
        cost = rw_set_scale(budget, 1);
    }
    p->runs = MOST_RUNS;
    budget->packets = cost > most ? usual : fmax(usual, cost + 1);
    if (fits && is_one_short_window(p) && rw_fit_scale(budget)) {
        p->windows->items->settles = true;
        return true;
    }
    budget->packets = usual;
    start_over(p, false);
    return fits;
}

/* A shrunken operation falls silent sooner after a loss, and so has more timeouts for its size. So
 * the windows take as many runs as fit at their real size. It leaves none if one is too many. */
static bool show_whole_runs(planner *p, const rw_budget *budget) {
    for (p->runs = MOST_LOSSY_RUNS; p->runs; p->runs = p->runs * 3 / 4) {
        if (!show_kinds(p, true))
            return false;
        if (rw_set_scale(budget, 1) <= budget->packets)
            break;
    }
    if (!p->runs)
        start_over(p, false);
    p->runs = MOST_RUNS;
    return true;
}

static bool plan(planner *p) {
    if (!rw_log_can_queue(p->log))
        return plan_without_queues(p);
    rw_budget budget = {p->log, p->windows, p->budget};
    if (rw_allows_trains(&p->log->trains) && !show_first_repeats(p, &budget))
        return false;
    if (rw_risks_timeouts(p->log) && !show_whole_runs(p, &budget))
        return false;
    bool is_tied =
        rw_recovers_slowly(&p->log->model->network) || p->log->model->workload.job_count > 1;
    if (!p->windows->count && is_tied && heaviest_unshown(p, false) != RW_NONE &&
        !show_everything(p, &budget))
        return false;
    if (p->windows->count)
        return rw_share_budget(&budget) && show_local_kinds(p);
    if (!show_kinds(p, true) || (!rw_fit_scale(&budget) && !show_kinds(p, false)))
        return false;
    return lengthen_windows(p, &budget) && rw_share_budget(&budget) && show_local_kinds(p);
}

bool rw_choose_windows(const rw_log *log, rw_windows *windows) {
    planner p = {log, windows, .runs = MOST_RUNS};
    bool fits = rw_find_kinds(log, &p.kinds);
    p.budget = fmin(fmax(SAMPLED_SHARE * p.kinds.packets, LEAST_BUDGET),
                    log->is_unexposed ? UNEXPOSED_BUDGET : MOST_BUDGET);
    fits = fits && plan(&p);
    rw_kinds_free(&p.kinds);
    return fits;
}

void rw_windows_free(rw_windows *windows) {
    for (size_t i = 0; i < windows->count; i++)
        free(windows->items[i].intervals.items);
    free(windows->items);
    *windows = (rw_windows){0};
}
