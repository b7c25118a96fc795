#include "study/comparison.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/crew.h"
#include "plan/plan.h"
#include "result/verdict.h"
#include "study/fingerprint.h"
#include "study/footprint.h"
#include "study/journal.h"
#include "study/run_warnings.h"
#include "study/simulate.h"
#include "study/slowdown.h"

typedef struct {
    bool known, resumed;
    rw_run_outcome run;
} outcome;

typedef struct {
    const rw_comparison *comparison;
    const rw_run_options *options;
    uint32_t combinations, runs;
    uint64_t *first_seeds; /* By combination. */
    rw_price *prices;      /* The same. */
    outcome *outcomes;     /* By combination, then seed. */
    rw_journal journal;    /* Open if there is a folder. */
    uint64_t fingerprint;  /* Of all combinations, if there are partners. */
    rw_run_warnings warnings;
    uint32_t threads;
    uint32_t first_run, run_stride; /* Of this process's. */
    atomic_uint taken, ended;
    atomic_bool stopping;
    atomic_flag reporting; /* Held by the thread that is in `options->report`. */
    atomic_flag failed;    /* Set by the first to fail, which then owns `status` and `diag`. */
    rw_status status;
    rw_diag *diag;
} sweep;

/* The last axis turns fastest. */
static uint32_t stride_of(const rw_comparison *c, uint32_t axis) {
    uint32_t stride = 1;
    while (++axis < c->axis_count)
        stride *= c->axes[axis].count;
    return stride;
}

static uint32_t place_on(const rw_comparison *c, uint32_t combination, uint32_t axis) {
    return combination / stride_of(c, axis) % c->axes[axis].count;
}

const char *rw_axis_value(const rw_comparison *c, uint32_t combination, uint32_t axis) {
    return c->axes[axis].values[place_on(c, combination, axis)];
}

/* `seed` may be NULL, and must outlive the scenario. */
static rw_status load(const rw_comparison *c, uint32_t combination, const char *seed,
                      rw_scenario **scenario, rw_diag *diag) {
    size_t count = c->override_count;
    rw_override *overrides = RW_NEW(rw_override, count + c->axis_count + 1);
    *scenario = NULL;
    if (!overrides)
        return rw_fail_memory(diag);
    for (size_t i = 0; i < count; i++)
        overrides[i] = c->overrides[i];
    for (uint32_t axis = 0; axis < c->axis_count; axis++)
        overrides[count++] = (rw_override){c->axes[axis].path, rw_axis_value(c, combination, axis),
                                           false, c->axes[axis].origin};
    if (seed)
        overrides[count++] = (rw_override){"seed", seed, true, "--seeds"};
    rw_status status = rw_scenario_load(c->scenario, overrides, count, scenario, diag);
    free(overrides);
    return status;
}

/* A design that cannot be built can still be simulated. That is worth a warning only to someone who
 * asked about building it. */
static rw_status find_price(const sweep *s, const rw_scenario *scenario, rw_price *price) {
    rw_plan plan = {0};
    rw_diag diag = {0};
    rw_status status = rw_plan_price(&plan, scenario, &diag);
    *price = (rw_price){status == RW_OK, plan.cost, plan.watts};
    rw_plan_free(&plan);
    if (status == RW_EINPUT && (scenario->top.site || s->comparison->by_cost))
        rw_warn(s->diag, RW_NOWHERE, "a design has no cost: %s", diag.error);
    return status == RW_OK || status == RW_EINPUT ? RW_OK
                                                  : rw_fail(s->diag, status, "%s", diag.error);
}

/* Fewer run at once where memory is short for a run on every thread. */
static rw_status check_combination(sweep *s, const rw_scenario *scenario, rw_price *price) {
    const rw_run_options one = {.threads = 1};
    uint64_t memory = s->comparison->memory, fingerprint = 0;
    if (memory) {
        RW_TRY(rw_check_footprint(scenario, &one, memory, s->diag));
        s->threads = (uint32_t)RW_MIN(s->threads, RW_MAX(memory / rw_footprint(scenario, &one), 1));
    }
    if (s->options->partners)
        RW_TRY(rw_fingerprint(scenario, &fingerprint, s->diag));
    s->fingerprint = rw_mix_pair(s->fingerprint, fingerprint);
    return find_price(s, scenario, price);
}

static rw_status check_combinations(sweep *s) {
    for (uint32_t i = 0; i < s->combinations; i++) {
        rw_scenario *scenario = NULL;
        size_t warned = s->diag->warning_count;
        RW_TRY(load(s->comparison, i, NULL, &scenario, s->diag));
        s->first_seeds[i] = scenario->top.seed;
        rw_status status = check_combination(s, scenario, &s->prices[i]);
        rw_scenario_free(scenario);
        RW_TRY(status);
        rw_drop_repeated_warnings(s->diag, warned);
    }
    return RW_OK;
}

static bool report(void *context, rw_time now, double share_done) {
    sweep *s = context;
    if (s->options->report && !atomic_flag_test_and_set(&s->reporting)) {
        if (!s->options->report(s->options->context, now,
                                fmin((s->ended + share_done) * s->run_stride / s->runs, 1)))
            s->stopping = true;
        atomic_flag_clear(&s->reporting);
    }
    return !s->stopping;
}

static rw_status find_cause(rw_result *result, const rw_run_options *options, uint32_t *cause,
                            rw_diag *diag) {
    RW_TRY(rw_measure_healthy(result, options, diag));
    RW_TRY(rw_judge(result, diag));
    if (result->verdict->finding_count)
        *cause = result->verdict->findings[0].cause;
    return RW_OK;
}

static rw_status simulate(sweep *s, const rw_scenario *scenario, bool with_cause, outcome *o,
                          rw_diag *diag) {
    rw_run_options options = {1, report, .context = s};
    rw_result result;
    rw_status status = rw_simulate(scenario, &options, &result, diag);
    o->run = (rw_run_outcome){result.completed, result.time, RW_NONE};
    if (status == RW_OK && with_cause)
        status = find_cause(&result, &options, &o->run.cause, diag);
    /* An interrupt may have cut short the healthy run, on which the cause rests. */
    o->known = status == RW_OK && !result.interrupted &&
               !(with_cause && s->stopping && scenario->faults.list.count);
    rw_result_free(&result);
    return status;
}

static rw_status recall_or_simulate(sweep *s, const rw_scenario *scenario, bool with_cause,
                                    outcome *o, rw_diag *diag) {
    uint64_t fingerprint = 0;
    RW_TRY(rw_fingerprint(scenario, &fingerprint, diag));
    fingerprint = rw_mix_pair(fingerprint, with_cause);
    o->known = o->resumed = rw_journal_recall(&s->journal, fingerprint, &o->run, diag);
    if (o->resumed)
        return RW_OK;
    size_t of_loading = diag->warning_count;
    RW_TRY(simulate(s, scenario, with_cause, o, diag));
    return o->known ? rw_journal_add(&s->journal, fingerprint, o->run, of_loading, diag) : RW_OK;
}

static rw_status run_one(sweep *s, uint32_t run, rw_diag *diag) {
    const rw_comparison *c = s->comparison;
    rw_spelling seed = rw_spell_exact(s->first_seeds[run / c->seeds] + run % c->seeds, RW_COUNT);
    rw_scenario *scenario = NULL;
    RW_TRY(load(c, run / c->seeds, seed.text, &scenario, diag));
    rw_status status =
        c->folder ? recall_or_simulate(s, scenario, run % c->seeds == 0, &s->outcomes[run], diag)
                  : simulate(s, scenario, false, &s->outcomes[run], diag);
    rw_scenario_free(scenario);
    return status;
}

static void take_runs(void *context, uint32_t member) {
    sweep *s = context;
    rw_diag diag;
    (void)member;
    for (uint32_t run;
         report(s, 0, 0) && (run = s->first_run + s->taken++ * s->run_stride) < s->runs;
         s->ended++) {
        diag.warning_count = 0;
        rw_status status = run_one(s, run, &diag);
        if (s->outcomes[run].known)
            rw_run_warnings_add(&s->warnings, run, &diag);
        if (status != RW_OK && !atomic_flag_test_and_set(&s->failed)) {
            s->status = status;
            memcpy(s->diag->error, diag.error, sizeof diag.error);
            s->stopping = true;
        }
    }
}

static bool pool_outcomes(sweep *s, rw_partners *partners) {
    for (uint32_t rank = 0; rank < partners->count; rank++)
        if (rank != partners->rank) {
            rw_cargo_put_used(&partners->out[rank], s->outcomes, s->runs, sizeof *s->outcomes);
            rw_run_warnings_put(&s->warnings, &partners->out[rank]);
        }
    if (!partners->exchange(partners))
        return false;
    for (uint32_t rank = 0; rank < partners->count; rank++)
        if (rank != partners->rank) {
            rw_cargo_take_used(&partners->in[rank], s->outcomes, sizeof *s->outcomes);
            rw_run_warnings_take(&s->warnings, &partners->in[rank]);
        }
    return true;
}

static int compare_rows(const void *left, const void *right, void *comparison) {
    const rw_compared_row *a = left, *b = right;
    bool by_cost = ((const rw_comparison *)comparison)->by_cost;
    if (a->completed != b->completed)
        return a->completed ? -1 : 1;
    if (by_cost && a->price.known != b->price.known)
        return a->price.known ? -1 : 1;
    if (by_cost && a->price.cost != b->price.cost)
        return RW_COMPARE(a->price.cost, b->price.cost);
    return a->mean_time != b->mean_time ? RW_COMPARE(a->mean_time, b->mean_time)
                                        : RW_COMPARE(a->combination, b->combination);
}

static bool rank(const sweep *s, rw_comparison *c) {
    if (!RW_RESERVE(c->rows, s->combinations))
        return false;
    for (uint32_t i = 0; i < s->combinations; i++) {
        const outcome *first = &s->outcomes[(size_t)i * c->seeds];
        rw_compared_row row = {i,
                               true,
                               0,
                               RW_NEVER,
                               0,
                               s->prices[i],
                               first->run.cause == RW_NONE ? NULL
                                                           : rw_cause_names[first->run.cause]};
        bool all_ran = true;
        for (const outcome *o = first; o < first + c->seeds; o++) {
            all_ran &= o->known;
            c->resumed += o->resumed;
            row.completed &= o->run.completed;
            row.mean_time += (double)o->run.time;
            row.min_time = RW_MIN(row.min_time, o->run.time);
            row.max_time = RW_MAX(row.max_time, o->run.time);
        }
        row.mean_time /= c->seeds;
        c->rows.items[c->rows.count] = row;
        c->rows.count += all_ran;
    }
    c->interrupted = c->rows.count < s->combinations;
    qsort_r(c->rows.items, c->rows.count, sizeof *c->rows.items, compare_rows, c);
    return true;
}

bool rw_same_price(const rw_price *a, const rw_price *b) {
    return a->known == b->known && a->cost == b->cost && a->watts == b->watts;
}

/* Whether every run has the same time and price with the axis at `a` as with it at `b`. */
static bool alike(const sweep *s, uint32_t axis, uint32_t a, uint32_t b) {
    const rw_comparison *c = s->comparison;
    uint32_t apart = (b - a) * stride_of(c, axis) * c->seeds;
    for (uint32_t run = 0; run < s->runs; run++)
        if (place_on(c, run / c->seeds, axis) == a &&
            (s->outcomes[run].run.time != s->outcomes[run + apart].run.time ||
             !rw_same_price(&s->prices[run / c->seeds], &s->prices[(run + apart) / c->seeds])))
            return false;
    return true;
}

static void warn_of_idle_axis(const sweep *s, uint32_t index) {
    const rw_axis *axis = &s->comparison->axes[index];
    uint32_t like_first = 1;
    while (like_first < axis->count && alike(s, index, 0, like_first))
        like_first++;
    if (axis->count > 1 && like_first == axis->count) {
        rw_warn(s->diag, RW_NOWHERE, "%.100s made no difference: every value gave the same times",
                axis->path);
        return;
    }
    for (uint32_t b = 1; b < axis->count && s->diag->warning_count < RW_MAX_WARNINGS; b++) {
        uint32_t a = 0;
        while (a < b && !alike(s, index, a, b))
            a++;
        if (a < b)
            rw_warn(s->diag, RW_NOWHERE, "%.100s made no difference between %.100s and %.100s",
                    axis->path, axis->values[a], axis->values[b]);
    }
}

static rw_status run_all(sweep *s, rw_comparison *c) {
    rw_crew *crew = NULL;
    if (!s->first_seeds || !s->prices || !s->outcomes)
        return rw_fail_memory(s->diag);
    RW_TRY(check_combinations(s));
    rw_partners *partners = s->options->partners;
    RW_TRY(rw_check_same_work(
        partners, rw_mix_pair(s->fingerprint, 2 * c->seeds + (c->folder != NULL)), s->diag));
    s->first_run = partners ? partners->rank : 0;
    s->run_stride = partners ? partners->count : 1;
    if (c->folder)
        RW_TRY(rw_journal_open(&s->journal, c->folder, s->first_run, s->diag));
    rw_status status = rw_crew_start(&crew, RW_MIN(s->threads, s->runs), take_runs, s, s->diag);
    if (status == RW_OK)
        rw_crew_run(crew);
    rw_crew_stop(crew);
    RW_TRY(status);
    RW_TRY(s->status);
    if ((partners && !pool_outcomes(s, partners)) || !rank(s, c))
        return rw_fail_memory(s->diag);
    for (uint32_t axis = 0; !c->interrupted && axis < c->axis_count; axis++)
        warn_of_idle_axis(s, axis);
    rw_run_warnings_tell(&s->warnings, s->diag); /* Last, since they can use up all room. */
    return RW_OK;
}

rw_status rw_compare(rw_comparison *c, const rw_run_options *options, rw_diag *diag) {
    double combinations = 1;
    for (uint32_t axis = 0; axis < c->axis_count; axis++)
        combinations *= c->axes[axis].count;
    if (combinations * c->seeds > RW_MAX_COMPARED_RUNS)
        return rw_fail(diag, RW_EINPUT, "that is %.0f runs, over the limit of %d; vary less",
                       combinations * c->seeds, RW_MAX_COMPARED_RUNS);
    sweep s = {c,
               options,
               (uint32_t)combinations,
               (uint32_t)combinations * c->seeds,
               .warnings = RW_NO_RUN_WARNINGS,
               .threads = options->threads,
               .reporting = ATOMIC_FLAG_INIT,
               .failed = ATOMIC_FLAG_INIT,
               .diag = diag};
    s.first_seeds = RW_NEW(uint64_t, s.combinations);
    s.prices = RW_NEW(rw_price, s.combinations);
    s.outcomes = RW_NEW(outcome, s.runs);
    rw_status status = run_all(&s, c);
    rw_journal_close(&s.journal);
    free(s.first_seeds);
    free(s.prices);
    free(s.outcomes);
    return status;
}
