#include "study/advice_trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/remedy.h"
#include "plan/loading.h"
#include "sim/simulate.h"
#include "study/footprint.h"
#include "workload/training/training.h"

/* A smaller gain than this can come from a change of hashes alone. */
#define LEAST_SPEEDUP 1.01

typedef struct {
    rw_result *result;
    const rw_scenario_source *source;
    rw_run_options options;
    uint64_t memory;
    bool is_tried[RW_MAX_FINDINGS][RW_MAX_REMEDIES];
    rw_diag *diag;
} trier;

/* A scenario with a remedy's settings, and the overrides that must outlive it. */
typedef struct {
    rw_scenario *scenario;
    rw_override *overrides;
    char texts[RW_MAX_SETTINGS][RW_SETTING_BYTES];
} variant;

static void free_variant(variant *v) {
    rw_scenario_free(v->scenario);
    free(v->overrides);
    *v = (variant){0};
}

static rw_status load_variant(const trier *t, const rw_remedy *remedy, variant *v) {
    rw_scenario_source source = *t->source;
    v->overrides = RW_NEW(rw_override, source.override_count + remedy->setting_count);
    if (!v->overrides)
        return rw_fail_memory(t->diag);
    for (size_t i = 0; i < source.override_count; i++)
        v->overrides[i] = source.overrides[i];
    memcpy(v->texts, remedy->settings, sizeof v->texts);
    for (uint32_t i = 0; i < remedy->setting_count; i++) {
        char *equals = strchr(v->texts[i], '=');
        *equals = '\0';
        v->overrides[source.override_count++] =
            (rw_override){v->texts[i], equals + 1, .origin = "the advice"};
    }
    source.overrides = v->overrides;
    return rw_scenario_load(&source, &v->scenario, t->diag);
}

/* If the settings make `auto` take another engine, the first run's engine becomes one of them. */
static rw_status load_on_same_engine(const trier *t, rw_remedy *remedy, variant *v) {
    uint32_t engine = t->result->model->engine;
    RW_TRY(load_variant(t, remedy, v));
    if (v->scenario->model.engine == engine || remedy->setting_count == RW_MAX_SETTINGS)
        return RW_OK;
    free_variant(v);
    rw_append(remedy->settings[remedy->setting_count++], RW_SETTING_BYTES, "engine=%s",
              rw_engine_name(engine));
    return load_variant(t, remedy, v);
}

/* What advice on this finding is to raise. A step's time would mislead where the batch changes. */
static double speed_of(const rw_result *result, const rw_finding *finding) {
    const rw_job_result *job = &result->jobs[finding->job];
    if (!job->completed)
        return 0;
    if (finding->cause == RW_CAUSE_SLOW_FLOWS)
        return rw_has_flow_slowdown(job) ? 1 / job->slowdown.mean : 0;
    return result->model->workload.jobs[finding->job].training
               ? rw_tokens_per_second(result, finding->job)
               : 1 / (double)RW_MAX(job->time, 1);
}

static bool fits_in_memory(const rw_result *result, uint32_t job) {
    const rw_training *training = result->model->workload.jobs[job].training;
    return !training || rw_memory_fits(&training->memory);
}

static void judge(const rw_result *before, const rw_result *after, const rw_finding *finding,
                  rw_remedy *remedy) {
    uint32_t job = finding->job;
    double old_speed = speed_of(before, finding), new_speed = speed_of(after, finding);
    if (new_speed <= LEAST_SPEEDUP * old_speed ||
        (fits_in_memory(before, job) && !fits_in_memory(after, job)))
        return;
    remedy->speedup = old_speed > 0 ? new_speed / old_speed : INFINITY;
    remedy->run_time = after->time;
    remedy->job_time = after->jobs[job].time;
    if (after->model->workload.jobs[job].training)
        remedy->tokens_per_second = rw_tokens_per_second(after, job);
}

static bool have_same_settings(const rw_remedy *a, const rw_remedy *b) {
    bool same = a->setting_count == b->setting_count;
    for (uint32_t i = 0; same && i < a->setting_count; i++)
        same = strcmp(a->settings[i], b->settings[i]) == 0;
    return same;
}

/* One run serves every remedy with the `advised` settings. `used` has those that it took. `after`
 * is NULL if they could not be run. */
static void judge_all_alike(trier *t, const rw_remedy *advised, const rw_remedy *used,
                            const rw_result *after) {
    rw_run_verdict *verdict = t->result->verdict;
    for (uint32_t i = 0; i < verdict->finding_count; i++)
        for (uint32_t k = 0; k < verdict->findings[i].remedy_count; k++) {
            rw_remedy *remedy = &verdict->findings[i].remedies[k];
            if (t->is_tried[i][k] || !have_same_settings(remedy, advised))
                continue;
            t->is_tried[i][k] = true;
            memcpy(remedy->settings, used->settings, sizeof remedy->settings);
            remedy->setting_count = used->setting_count;
            if (after)
                judge(t->result, after, &verdict->findings[i], remedy);
        }
}

static rw_status try_remedy(trier *t, const rw_remedy *remedy) {
    rw_remedy advised = *remedy, used = *remedy;
    variant v = {0};
    rw_result after = {0};
    size_t warnings = t->diag->warning_count;
    rw_status status = load_on_same_engine(t, &used, &v);
    bool can_run = status == RW_OK &&
                   rw_check_footprint(&v.scenario->model, &t->options, t->memory, t->diag) == RW_OK;
    if (can_run)
        status = rw_simulate(&v.scenario->model, &t->options, &after, t->diag);
    t->diag->warning_count = warnings;
    t->result->interrupted |= after.interrupted;
    if (status == RW_EINPUT || (status == RW_OK && !can_run)) {
        rw_warn(t->diag, RW_NOWHERE, "the advice %s is left out, since it cannot run: %s",
                used.settings[0], t->diag->error);
        can_run = false;
        status = RW_OK;
    }
    if (status == RW_OK && !after.interrupted)
        judge_all_alike(t, &advised, &used, can_run ? &after : NULL);
    rw_result_free(&after);
    free_variant(&v);
    return status;
}

static void keep_what_helps(rw_finding *finding, const bool *is_tried) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < finding->remedy_count; i++) {
        rw_remedy remedy = finding->remedies[i];
        if (is_tried[i] && !rw_has_helped(&remedy))
            continue;
        uint32_t at = kept++;
        for (; at && finding->remedies[at - 1].speedup < remedy.speedup; at--)
            finding->remedies[at] = finding->remedies[at - 1];
        finding->remedies[at] = remedy;
    }
    finding->remedy_count = kept;
    rw_join_remedies(finding);
}

rw_status rw_try_advice(rw_result *result, const rw_scenario_source *source,
                        const rw_run_options *options, uint64_t memory, rw_diag *diag) {
    rw_run_verdict *verdict = result->verdict;
    trier t = {result, source, *options, memory, .diag = diag};
    t.options.record = false;
    t.options.processes = NULL;
    for (uint32_t i = 0; i < verdict->finding_count; i++)
        for (uint32_t k = 0; k < verdict->findings[i].remedy_count && !result->interrupted; k++)
            if (!t.is_tried[i][k] && verdict->findings[i].remedies[k].setting_count)
                RW_TRY(try_remedy(&t, &verdict->findings[i].remedies[k]));
    for (uint32_t i = 0; i < verdict->finding_count; i++)
        keep_what_helps(&verdict->findings[i], t.is_tried[i]);
    return RW_OK;
}
