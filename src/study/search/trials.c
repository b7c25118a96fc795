#include "study/search/trials.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/thread_pool.h"
#include "plan/loading.h"
#include "sim/simulate.h"
#include "study/fingerprint.h"
#include "study/footprint.h"

#define ORIGIN "search"

void rw_add_setting(rw_setting_list *s, const char *path, const char *value) {
    rw_override added = {path, rw_arena_copy(s->arena, value, strlen(value)), false, ORIGIN};
    s->is_short_of_memory |= !added.value || !RW_PUSH(s->list, added);
}

rw_spelling rw_spell_count(uint32_t count) {
    rw_spelling out = {""};
    rw_append(out.text, sizeof out.text, "%u", count);
    return out;
}

/* The last axis varies fastest. */
void rw_list_combination(const rw_search *search, uint32_t combination, rw_setting_list *s) {
    size_t given = search->source.override_count;
    if (!RW_RESERVE(s->list, given + search->axis_count + 1)) {
        s->is_short_of_memory = true;
        return;
    }
    for (size_t i = 0; i < given; i++)
        s->list.items[i] = search->source.overrides[i];
    for (uint32_t i = search->axis_count; i-- > 0; combination /= search->axes[i].count) {
        const rw_axis *axis = &search->axes[i];
        s->list.items[given + i] =
            (rw_override){axis->path, axis->values[combination % axis->count], false, axis->origin};
    }
    s->list.count = given + search->axis_count;
}

const rw_override *rw_find_setting(const rw_setting_list *s, const char *path) {
    for (size_t i = s->list.count; i-- > 0;)
        if (!strcasecmp(s->list.items[i].path, path))
            return &s->list.items[i];
    return NULL;
}

rw_scenario_source rw_source_with(const rw_search *search, const rw_setting_list *s) {
    rw_scenario_source source = search->source;
    source.overrides = s->list.items;
    source.override_count = s->list.count;
    return source;
}

/* The command line's overrides are kept before `settings`, and one that selects the flow engine
 * after them. So either source of the trial is one array. */
rw_trial *rw_add_trial(rw_search *search, rw_trial trial, const rw_setting_list *s) {
    rw_trial *added = rw_arena_take(&search->arena, sizeof *added);
    rw_override *all = rw_arena_take(&search->arena, (s->list.count + 1) * sizeof *all);
    if (s->is_short_of_memory || !added || !all || !RW_PUSH(search->trials, added))
        return NULL;
    memcpy(all, s->list.items, s->list.count * sizeof *all);
    all[s->list.count] = (rw_override){"engine", "flow", true, ORIGIN};
    trial.settings = all + search->source.override_count;
    trial.setting_count = (uint32_t)(s->list.count - search->source.override_count);
    trial.rejection = RW_REJECTED_INTERRUPTED; /* Until it has run. */
    *added = trial;
    return added;
}

static rw_scenario_source source_of(const rw_search *search, const rw_trial *trial, bool screens) {
    rw_scenario_source source = search->source;
    source.overrides = trial->settings - source.override_count;
    source.override_count += trial->setting_count + screens;
    return source;
}

rw_rejection rw_check_limits(const rw_search *search, const rw_design *design) {
    const rw_price *price = &design->price;
    if (!price->known)
        return search->fabrics || search->most_cost > 0 || search->most_watts > 0
                   ? RW_REJECTED_UNBUILDABLE
                   : RW_NOT_REJECTED;
    if (search->most_cost > 0 && price->cost > search->most_cost)
        return RW_REJECTED_COST;
    return search->most_watts > 0 && price->watts > search->most_watts ? RW_REJECTED_POWER
                                                                       : RW_NOT_REJECTED;
}

/* The trials of one call, which the threads take in turn. */
typedef struct {
    rw_search_state *state;
    rw_trial *const *trials;
    size_t count;
    rw_trial_purpose purpose;
    double share;
    uint32_t threads;
    bool *is_done; /* By trial. One that needs more than a thread's part of the memory waits, to run
                      alone. */
    atomic_uint taken, ended, runs, resumed;
    atomic_bool stopping;
    atomic_flag reporting; /* Held by the thread that is in `options->report`. */
    atomic_flag
        failed; /* Set by the first to fail, which then owns `status` and the search's diag. */
    rw_status status;
} batch;

static bool report(void *context, rw_time now, double share_done) {
    batch *b = context;
    const rw_run_options *options = b->state->options;
    if (options->report && !atomic_flag_test_and_set(&b->reporting)) {
        double of_batch = RW_MIN((b->ended + share_done) / (double)b->count, 1);
        if (!options->report(options->context, now, b->state->share_done + b->share * of_batch))
            b->stopping = true;
        atomic_flag_clear(&b->reporting);
    }
    return !b->stopping;
}

static rw_status reject(rw_trial *trial, rw_rejection rejection, const char *reason,
                        rw_diag *diag) {
    trial->rejection = rejection;
    if (!reason)
        return RW_OK;
    free(trial->reason);
    trial->reason = strdup(reason);
    return trial->reason ? RW_OK : rw_fail_memory(diag);
}

/* Reads no jobs, so that a design over the limits costs little. */
static rw_status price(const rw_search *search, rw_trial *trial, rw_diag *diag) {
    rw_scenario_source source = source_of(search, trial, false);
    rw_scenario *scenario = NULL;
    RW_TRY(rw_scenario_load_design(&source, false, &scenario, diag));
    rw_status status = rw_assess_design(scenario, false, &trial->design, diag);
    trial->is_priced = status == RW_OK;
    rw_scenario_free(scenario);
    if (status == RW_OK && rw_check_limits(search, &trial->design) == RW_REJECTED_UNBUILDABLE)
        return reject(trial, RW_REJECTED_UNBUILDABLE, diag->error, diag);
    return status;
}

static void describe(rw_trial *trial, const rw_scenario *scenario, const rw_run_outcome *outcome) {
    const rw_model *model = &scenario->model;
    const rw_job *job = model->workload.jobs;
    const rw_training *t = job->training;
    double seconds = (double)RW_MAX(outcome->time, 1) / (double)RW_SECOND;
    trial->time = outcome->time;
    trial->slowdown = outcome->scores.of[RW_BY_SLOWDOWN];
    trial->engine = rw_chosen(&scenario->top.section, "engine");
    trial->tokens_per_second = job->tokens * job->repeat / seconds;
    trial->speed = job->tokens > 0       ? trial->tokens_per_second
                   : trial->slowdown > 0 ? 1 / trial->slowdown
                                         : (double)model->workload.bytes / seconds;
    trial->mfu = t ? trial->tokens_per_second / job->ranks * rw_model_operations(&t->model) /
                         (rw_peak_tflops(t->gpu, rw_running_precision(t)) * 1e12)
                   : 0;
    trial->memory = t ? rw_peak_memory(&t->memory) : 0;
    trial->fabric.stack = rw_chosen(&scenario->network_section.section, "stack");
    if (model->clos) {
        trial->fabric.rails = model->clos->rails;
        trial->fabric.planes = model->clos->planes;
        trial->fabric.tiers = 1U + (model->clos->spines > 0) + (model->clos->cores > 0);
    }
}

/* `reason` receives why the run stalled. `is_known` is cleared if it was interrupted. */
static rw_status simulate(batch *b, const rw_model *model, rw_run_outcome *outcome, char *reason,
                          bool *is_known, rw_diag *diag) {
    rw_run_options options = {1, report, .context = b};
    rw_result result;
    rw_status status = rw_simulate(model, &options, &result, diag);
    *is_known = status == RW_OK && !result.interrupted;
    if (*is_known) {
        *outcome = (rw_run_outcome){.completed = result.completed,
                                    .time = model->workload.jobs->tokens > 0 ? result.jobs->time
                                                                             : result.time,
                                    .cause = RW_NONE,
                                    .reason = result.completed ? NULL : reason,
                                    .scores = rw_score(&result)};
        for (uint32_t job = 0; !*reason && job < model->workload.job_count; job++)
            if (!result.jobs[job].completed)
                rw_append(reason, RW_MESSAGE_BYTES, "%s", result.jobs[job].reason);
        rw_make_printable(reason);
    }
    rw_result_free(&result);
    return status;
}

/* The settings tell a reader of the journal which run a line is. */
static rw_status keep(const rw_journal *journal, uint64_t fingerprint, const rw_trial *trial,
                      rw_run_outcome outcome, size_t first_warning, rw_diag *diag) {
    char settings[RW_MESSAGE_BYTES] = "";
    for (uint32_t i = 0; i < trial->setting_count; i++)
        rw_append(settings, sizeof settings, "%s%s=%s", i ? " " : "", trial->settings[i].path,
                  trial->settings[i].value);
    outcome.settings = settings;
    return rw_journal_add(journal, fingerprint, outcome, first_warning, diag);
}

static rw_status recall_or_simulate(batch *b, rw_trial *trial, const rw_scenario *scenario,
                                    rw_diag *diag) {
    const rw_journal *journal = b->state->search->folder ? &b->state->journal : NULL;
    char reason[RW_MESSAGE_BYTES] = "";
    rw_run_outcome outcome = {0};
    uint64_t fingerprint = 0;
    if (journal)
        RW_TRY(rw_fingerprint(scenario, &fingerprint, diag));
    /* A comparison may share the folder, and keeps another time for the same scenario. */
    fingerprint = rw_mix_pair(fingerprint, rw_hash_text(ORIGIN));
    if (journal && rw_journal_recall(journal, fingerprint, &outcome, diag)) {
        b->resumed++;
    } else {
        size_t of_loading = diag->warning_count;
        bool is_known = false;
        if (simulate(b, &scenario->model, &outcome, reason, &is_known, diag) != RW_OK)
            return reject(trial, RW_REJECTED_INVALID, diag->error, diag);
        if (!is_known)
            return RW_OK;
        if (journal)
            RW_TRY(keep(journal, fingerprint, trial, outcome, of_loading, diag));
    }
    b->runs++;
    if (!outcome.completed)
        return reject(trial, RW_REJECTED_STALLED, outcome.reason, diag);
    describe(trial, scenario, &outcome);
    trial->has_run = true;
    trial->is_confirmed = b->purpose == RW_CONFIRM;
    trial->screened_speed = trial->is_confirmed ? trial->screened_speed : trial->speed;
    trial->rejection = rw_check_limits(b->state->search, &trial->design);
    free(trial->warnings);
    return rw_join_warnings(diag, 0, &trial->warnings) ? RW_OK : rw_fail_memory(diag);
}

static rw_status run_loaded(batch *b, size_t index, const rw_scenario *scenario, rw_diag *diag) {
    const rw_search *search = b->state->search;
    const rw_run_options one = {.threads = 1};
    const rw_training *training = scenario->model.workload.jobs->training;
    rw_trial *trial = b->trials[index];
    if (search->layouts && !rw_memory_fits(&training->memory))
        return reject(trial, RW_REJECTED_MEMORY, NULL, diag);
    if (b->purpose == RW_CONFIRM && scenario->model.engine == RW_FLOW_ENGINE) {
        trial->is_confirmed = true;
        return RW_OK;
    }
    if (search->memory && rw_check_footprint(&scenario->model, &one, search->memory, diag) != RW_OK)
        return reject(trial, RW_REJECTED_INVALID, diag->error, diag);
    b->is_done[index] =
        !search->memory || rw_footprint(&scenario->model, &one) <= search->memory / b->threads;
    return b->is_done[index] ? recall_or_simulate(b, trial, scenario, diag) : RW_OK;
}

static rw_status run_trial(batch *b, size_t index, rw_diag *diag) {
    const rw_search *search = b->state->search;
    rw_trial *trial = b->trials[index];
    b->is_done[index] = true;
    if (!trial->is_priced && price(search, trial, diag) != RW_OK)
        return reject(trial, RW_REJECTED_INVALID, diag->error, diag);
    rw_rejection over = rw_check_limits(search, &trial->design);
    if (over && b->purpose == RW_SCREEN)
        return reject(trial, over, NULL, diag);
    diag->warning_count = 0;
    rw_scenario_source source = source_of(search, trial, b->purpose != RW_CONFIRM);
    rw_scenario *scenario = NULL;
    if (rw_scenario_load(&source, &scenario, diag) != RW_OK)
        return reject(trial, RW_REJECTED_INVALID, diag->error, diag);
    rw_status status = run_loaded(b, index, scenario, diag);
    rw_scenario_free(scenario);
    return status;
}

static void take_trials(void *context, uint32_t thread) {
    batch *b = context;
    rw_diag diag;
    (void)thread;
    for (size_t index; report(b, 0, 0) && (index = b->taken++) < b->count;) {
        if (b->is_done[index])
            continue;
        diag.error[0] = '\0';
        diag.warning_count = 0;
        rw_status status = run_trial(b, index, &diag);
        b->ended += b->is_done[index];
        if (status != RW_OK && !atomic_flag_test_and_set(&b->failed)) {
            b->status = status;
            memcpy(b->state->diag->error, diag.error, sizeof diag.error);
            b->stopping = true;
        }
    }
}

rw_status rw_run_trials(rw_search_state *state, rw_trial *const *trials, size_t count,
                        rw_trial_purpose purpose, double share) {
    rw_search *search = state->search;
    if (!count || search->interrupted) {
        state->share_done += share;
        return RW_OK;
    }
    batch b = {state,
               trials,
               count,
               purpose,
               share,
               (uint32_t)RW_MIN(state->options->threads, count),
               RW_NEW(bool, count),
               .reporting = ATOMIC_FLAG_INIT,
               .failed = ATOMIC_FLAG_INIT};
    rw_thread_pool *pool = NULL;
    rw_status status = b.is_done
                           ? rw_thread_pool_start(&pool, b.threads, take_trials, &b, state->diag)
                           : rw_fail_memory(state->diag);
    if (status == RW_OK) {
        rw_thread_pool_run(pool);
        b.threads = 1;
        b.taken = 0;
        take_trials(&b, 0);
        status = b.status;
    }
    rw_thread_pool_stop(pool);
    free(b.is_done);
    search->runs += b.runs;
    search->resumed += b.resumed;
    search->interrupted = b.stopping;
    state->share_done += share;
    return status;
}
