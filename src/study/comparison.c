#include "study/comparison.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "analysis/verdict.h"
#include "base/thread_pool.h"
#include "plan/loading.h"
#include "sim/simulate.h"
#include "study/fingerprint.h"
#include "study/footprint.h"
#include "study/slowdown.h"
#include "study/sweep.h"

static bool is_engine_varied(const rw_comparison *c, uint32_t combination) {
    for (uint32_t axis = 0; axis < c->axis_count; axis++)
        if (!strcmp(c->axes[axis].path, "engine"))
            return strcasecmp(rw_axis_value(c, combination, axis), "auto") != 0;
    return false;
}

/* Loads the scenario of one combination. `seed` may be NULL, and must outlive the scenario. */
static rw_status load(const rw_sweep *s, uint32_t combination, const char *seed,
                      rw_scenario **scenario, rw_diag *diag) {
    const rw_comparison *c = s->comparison;
    size_t count = c->source.override_count;
    rw_override *overrides = RW_NEW(rw_override, count + c->axis_count + 2);
    *scenario = NULL;
    if (!overrides)
        return rw_fail_memory(diag);
    for (size_t i = 0; i < count; i++)
        overrides[i] = c->source.overrides[i];
    for (uint32_t axis = rw_has_designs(c); axis < c->axis_count; axis++)
        overrides[count++] = (rw_override){c->axes[axis].path, rw_axis_value(c, combination, axis),
                                           false, c->axes[axis].origin};
    if (seed)
        overrides[count++] = (rw_override){"seed", seed, true, "--seeds"};
    if (s->engine != RW_AUTO_ENGINE && !is_engine_varied(c, combination))
        overrides[count++] = (rw_override){"engine", rw_engine_names[s->engine], true, "compare"};
    rw_status status =
        rw_scenario_load(&(rw_scenario_source){rw_scenario_file(c, combination), overrides, count,
                                               .registry = c->source.registry},
                         scenario, diag);
    free(overrides);
    return status;
}

/* Whether a failure only rules out its combination. A misspelling ends the comparison, so that it
 * is put right before the long work. */
static bool is_refusal(rw_status status, const rw_diag *diag) {
    return status == RW_EINPUT && !diag->is_misspelling;
}

static bool report(void *context, rw_time now, double share_done) {
    rw_sweep *s = context;
    if (s->options->report && !atomic_flag_test_and_set(&s->reporting)) {
        if (!s->options->report(s->options->context, now,
                                fmin((s->ended + share_done) * s->run_stride / s->runs, 1)))
            s->stopping = true;
        atomic_flag_clear(&s->reporting);
    }
    return !s->stopping;
}

/* False after an interrupt. Under MPI every rank must still check every combination, since the
 * ranks compare fingerprints afterwards. */
static bool should_keep_checking(rw_sweep *s) {
    return s->options->processes || report(s, 0, 0);
}

/* Chooses one engine for all combinations, since the engines' times differ and would distort the
 * ranking. The hybrid engine can run any combination, so it is used for all if `auto` picks it for
 * one. */
static rw_status choose_engine(rw_sweep *s) {
    rw_engine_kind chosen = RW_AUTO_ENGINE;
    bool differ = false;
    size_t warned = s->diag->warning_count;
    for (uint32_t i = 0; i < s->combinations && !differ && should_keep_checking(s); i++) {
        rw_scenario *scenario = NULL;
        if (is_engine_varied(s->comparison, i))
            continue;
        rw_status status = load(s, i, NULL, &scenario, s->diag);
        s->diag->warning_count = warned;
        if (is_refusal(status, s->diag))
            continue;
        RW_TRY(status);
        rw_engine_kind engine = scenario->model.engine;
        rw_scenario_free(scenario);
        differ = chosen != RW_AUTO_ENGINE && engine != chosen;
        if (chosen == RW_AUTO_ENGINE || engine != RW_PACKET_ENGINE)
            chosen = engine;
    }
    s->engine = chosen;
    if (differ)
        rw_warn(s->diag, RW_NOWHERE,
                "%s, so all take the %s engine; --set engine=packet runs all as packets",
                rw_has_designs(s->comparison)
                    ? "the rows would take different engines"
                    : "some combinations are too large for the packet engine",
                rw_engine_names[chosen]);
    return RW_OK;
}

static rw_status plan_combination(rw_sweep *s, const rw_scenario *scenario,
                                  rw_combination_facts *facts) {
    rw_diag of_plan = {0};
    rw_status status = rw_assess_design(scenario, s->comparison->by_cost, &facts->design, &of_plan);
    if (status != RW_OK)
        return rw_fail(s->diag, status, "%s", of_plan.error);
    if (!rw_join_warnings(&of_plan, 0, &facts->plan_warnings))
        return rw_fail_memory(s->diag);
    rw_merge_warnings(facts->plan_warnings, s->diag);
    return RW_OK;
}

/* Checks and plans a combination. It lowers the number of threads if memory is too short for a run
 * on each. */
static rw_status check_combination(rw_sweep *s, const rw_scenario *scenario,
                                   rw_combination_facts *facts) {
    const rw_run_options one = {.threads = 1};
    uint64_t memory = s->comparison->memory, fingerprint = 0;
    if (memory) {
        RW_TRY(rw_check_footprint(&scenario->model, &one, memory, s->diag));
        s->threads =
            (uint32_t)RW_MIN(s->threads, RW_MAX(memory / rw_footprint(&scenario->model, &one), 1));
    }
    if (s->options->processes)
        RW_TRY(rw_fingerprint(scenario, &fingerprint, s->diag));
    s->fingerprint = rw_mix_pair(s->fingerprint, fingerprint);
    facts->first_seed = scenario->model.seed;
    facts->engine = scenario->model.engine;
    for (uint32_t job = 0; job < scenario->model.workload.job_count; job++)
        facts->bytes += scenario->model.workload.jobs[job].bytes;
    return plan_combination(s, scenario, facts);
}

static rw_status load_and_check(rw_sweep *s, uint32_t combination) {
    rw_combination_facts *facts = &s->facts[combination];
    rw_scenario *scenario = NULL;
    size_t warned = s->diag->warning_count;
    rw_status status = load(s, combination, NULL, &scenario, s->diag);
    if (is_refusal(status, s->diag)) {
        s->diag->warning_count = warned;
        facts->refusal = strdup(s->diag->error);
        return facts->refusal ? RW_OK : rw_fail_memory(s->diag);
    }
    RW_TRY(status);
    rw_drop_repeated_warnings(s->diag, warned);
    status = check_combination(s, scenario, facts);
    rw_scenario_free(scenario);
    return status;
}

static rw_status check_combinations(rw_sweep *s) {
    uint32_t refused = 0;
    for (uint32_t i = 0; i < s->combinations && should_keep_checking(s); i++) {
        RW_TRY(load_and_check(s, i));
        refused += s->facts[i].refusal != NULL;
    }
    return refused < s->combinations ? RW_OK : rw_fail(s->diag, RW_EINPUT, "%s", s->facts->refusal);
}

static rw_status find_cause(rw_result *result, const rw_run_options *options, uint32_t *cause,
                            rw_diag *diag) {
    RW_TRY(rw_measure_healthy(result, options, diag));
    RW_TRY(rw_judge(result, diag));
    if (result->verdict->finding_count)
        *cause = result->verdict->findings[0].cause;
    return RW_OK;
}

/* The reason why the first unfinished job stalled, for the caller to free. NULL when memory is
 * short. */
static char *copy_reason(const rw_result *result) {
    const rw_workload *workload = &result->model->workload;
    char text[RW_MESSAGE_BYTES] = "";
    uint32_t job = 0;
    while (job < workload->job_count && result->jobs[job].completed)
        job++;
    assert(job < workload->job_count && result->jobs[job].reason);
    if (workload->job_count > 1)
        rw_append(text, sizeof text, "%.80s: ", workload->jobs[job].name);
    rw_append(text, sizeof text, "%s", result->jobs[job].reason);
    rw_make_printable(text);
    return strdup(text);
}

static rw_status simulate(rw_sweep *s, const rw_scenario *scenario, bool with_cause, uint32_t run,
                          rw_diag *diag) {
    rw_run_options options = {1, report, .context = s};
    rw_sweep_outcome *o = &s->outcomes[run];
    rw_result result;
    rw_status status = rw_simulate(&scenario->model, &options, &result, diag);
    o->run = (rw_run_outcome){result.completed, result.time, .cause = RW_NONE};
    if (status == RW_OK && result.completed)
        o->run.scores = rw_score(&result);
    if (status == RW_OK && result.completed && with_cause &&
        !rw_spell_worst_curve(&result, &s->texts[run].curve))
        status = rw_fail_memory(diag);
    if (status == RW_OK && !result.completed && !(s->texts[run].reason = copy_reason(&result)))
        status = rw_fail_memory(diag);
    if (status == RW_OK && with_cause)
        status = find_cause(&result, &options, &o->run.cause, diag);
    /* An interrupt may have cut short the healthy run, on which the cause rests. */
    o->known = status == RW_OK && !result.interrupted &&
               !(with_cause && s->stopping && scenario->model.faults.list.count);
    rw_result_free(&result);
    return status;
}

static bool copy_text(const char *text, char **copy) {
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

/* Adds a run to the journal, with the warnings of `diag` from the `from`-th on. */
static rw_status keep_run(const rw_sweep *s, uint32_t run, uint64_t fingerprint, size_t from,
                          rw_diag *diag) {
    const rw_comparison *c = s->comparison;
    char settings[4 * RW_MESSAGE_BYTES] = "";
    for (uint32_t axis = 0; axis < c->axis_count; axis++)
        rw_append(settings, sizeof settings, "%s%s=%s", axis ? " " : "", c->axes[axis].path,
                  rw_axis_value(c, run / c->seeds, axis));
    rw_spelling seed = rw_spell_exact(rw_seed_of_run(s, run), RW_COUNT);
    rw_run_outcome kept = s->outcomes[run].run;
    kept.reason = s->texts[run].reason;
    kept.curve = s->texts[run].curve;
    kept.settings = settings;
    kept.seed = seed.text;
    return rw_journal_add(&s->journal, fingerprint, kept, from, diag);
}

static rw_status recall_or_simulate(rw_sweep *s, const rw_scenario *scenario, bool with_cause,
                                    uint32_t run, rw_diag *diag) {
    rw_sweep_outcome *o = &s->outcomes[run];
    uint64_t fingerprint = 0;
    RW_TRY(rw_fingerprint(scenario, &fingerprint, diag));
    fingerprint = rw_mix_pair(fingerprint, with_cause);
    o->known = o->resumed = rw_journal_recall(&s->journal, fingerprint, &o->run, diag);
    if (o->resumed)
        return copy_text(o->run.reason, &s->texts[run].reason) &&
                       copy_text(o->run.curve, &s->texts[run].curve)
                   ? RW_OK
                   : rw_fail_memory(diag);
    size_t of_loading = diag->warning_count;
    RW_TRY(simulate(s, scenario, with_cause, run, diag));
    return o->known ? keep_run(s, run, fingerprint, of_loading, diag) : RW_OK;
}

static rw_status load_and_run(rw_sweep *s, uint32_t run, rw_diag *diag) {
    const rw_comparison *c = s->comparison;
    rw_spelling seed = rw_spell_exact(rw_seed_of_run(s, run), RW_COUNT);
    rw_scenario *scenario = NULL;
    RW_TRY(load(s, run / c->seeds, seed.text, &scenario, diag));
    rw_status status = c->folder ? recall_or_simulate(s, scenario, run % c->seeds == 0, run, diag)
                                 : simulate(s, scenario, false, run, diag);
    rw_scenario_free(scenario);
    if (s->outcomes[run].known && !rw_join_warnings(diag, 0, &s->texts[run].warnings))
        return rw_fail_memory(diag);
    return status;
}

/* A combination that passed its checks may yet be refused by its engine, or with another seed. */
static rw_status run_one(rw_sweep *s, uint32_t run, rw_diag *diag) {
    const char *refusal = s->facts[run / s->comparison->seeds].refusal;
    if (!refusal) {
        rw_status status = load_and_run(s, run, diag);
        if (!is_refusal(status, diag))
            return status;
        refusal = diag->error;
    }
    s->outcomes[run] = (rw_sweep_outcome){.known = true, .is_invalid = true, .run.cause = RW_NONE};
    free(s->texts[run].reason);
    return copy_text(refusal, &s->texts[run].reason) ? RW_OK : rw_fail_memory(diag);
}

static void take_runs(void *context, uint32_t thread) {
    rw_sweep *s = context;
    rw_diag diag;
    (void)thread;
    for (uint32_t run;
         report(s, 0, 0) && (run = s->first_run + s->taken++ * s->run_stride) < s->runs;
         s->ended++) {
        diag.warning_count = 0;
        rw_status status = run_one(s, run, &diag);
        if (status != RW_OK && !atomic_flag_test_and_set(&s->failed)) {
            s->status = status;
            memcpy(s->diag->error, diag.error, sizeof diag.error);
            s->stopping = true;
        }
    }
}

static void put_text(rw_pack_buffer *buffer, const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    RW_PUT(buffer, size);
    if (size)
        rw_pack(buffer, text, size);
}

static bool take_text(rw_pack_buffer *buffer, char **text) {
    size_t size = 0;
    RW_TAKE(buffer, size);
    *text = size ? malloc(size) : NULL;
    if (*text)
        rw_unpack(buffer, *text, size);
    return *text || !size;
}

/* Gives every MPI rank all outcomes. Rank r of n has made the runs r, r + n, and so on. False when
 * memory is short. */
static bool gather_outcomes(rw_sweep *s, rw_process_group *processes) {
    for (uint32_t rank = 0; rank < processes->count; rank++)
        for (uint32_t run = s->first_run; rank != processes->rank && run < s->runs;
             run += processes->count) {
            RW_PUT(&processes->out[rank], s->outcomes[run]);
            put_text(&processes->out[rank], s->texts[run].reason);
            put_text(&processes->out[rank], s->texts[run].warnings);
            put_text(&processes->out[rank], s->texts[run].curve);
        }
    if (!processes->exchange(processes))
        return false;
    for (uint32_t run = 0; run < s->runs; run++) {
        rw_pack_buffer *in = &processes->in[run % processes->count];
        if (run % processes->count == processes->rank)
            continue;
        RW_TAKE(in, s->outcomes[run]);
        if (!take_text(in, &s->texts[run].reason) || !take_text(in, &s->texts[run].warnings) ||
            !take_text(in, &s->texts[run].curve))
            return false;
    }
    return true;
}

static rw_status run_all(rw_sweep *s, rw_comparison *c) {
    rw_thread_pool *pool = NULL;
    if (!s->facts || !s->outcomes || !s->texts)
        return rw_fail_memory(s->diag);
    RW_TRY(choose_engine(s));
    RW_TRY(check_combinations(s));
    rw_process_group *processes = s->options->processes;
    RW_TRY(rw_check_same_work(
        processes, rw_mix_pair(s->fingerprint, 2 * c->seeds + (c->folder != NULL)), s->diag));
    s->first_run = processes ? processes->rank : 0;
    s->run_stride = processes ? processes->count : 1;
    if (c->folder) {
        RW_TRY(rw_journal_make_room(c->folder, s->first_run, c->force, s->diag));
        RW_TRY(rw_journal_open(&s->journal, c->folder, s->first_run, s->diag));
    }
    rw_status status =
        rw_thread_pool_start(&pool, RW_MIN(s->threads, s->runs), take_runs, s, s->diag);
    if (status == RW_OK)
        rw_thread_pool_run(pool);
    rw_thread_pool_stop(pool);
    RW_TRY(status);
    RW_TRY(s->status);
    if ((processes && !gather_outcomes(s, processes)) || !rw_rank_rows(s, c))
        return rw_fail_memory(s->diag);
    return RW_OK;
}

static void free_sweep(rw_sweep *s) {
    rw_journal_close(&s->journal);
    for (uint32_t i = 0; s->facts && i < s->combinations; i++) {
        free(s->facts[i].refusal);
        free(s->facts[i].plan_warnings);
    }
    for (uint32_t run = 0; s->texts && run < s->runs; run++) {
        free(s->texts[run].reason);
        free(s->texts[run].warnings);
        free(s->texts[run].curve);
    }
    free(s->facts);
    free(s->outcomes);
    free(s->texts);
}

rw_status rw_compare(rw_comparison *c, const rw_run_options *options, rw_diag *diag) {
    double combinations = 1;
    for (uint32_t axis = 0; axis < c->axis_count; axis++)
        combinations *= c->axes[axis].count;
    if (combinations * c->seeds > RW_MAX_COMPARED_RUNS)
        return rw_fail(diag, RW_EINPUT, "that is %.0f runs, over the limit of %d; vary less",
                       combinations * c->seeds, RW_MAX_COMPARED_RUNS);
    rw_sweep s = {c,
                  options,
                  (uint32_t)combinations,
                  (uint32_t)combinations * c->seeds,
                  .threads = options->threads,
                  .reporting = ATOMIC_FLAG_INIT,
                  .failed = ATOMIC_FLAG_INIT,
                  .diag = diag};
    s.facts = RW_NEW(rw_combination_facts, s.combinations);
    s.outcomes = RW_NEW(rw_sweep_outcome, s.runs);
    s.texts = RW_NEW(rw_run_texts, s.runs);
    rw_status status = run_all(&s, c);
    free_sweep(&s);
    return status;
}

void rw_comparison_free(rw_comparison *c) {
    free(c->rows.items);
    rw_row_warnings_free(&c->row_warnings);
    rw_arena_free(&c->arena);
}
