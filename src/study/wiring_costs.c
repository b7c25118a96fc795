/* Each run is of the scenario that verify saves as found.yaml, with some or all of the mistakes. */
#include "study/wiring_costs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "analysis/fault_effects.h"
#include "base/formatted.h"
#include "plan/found.h"
#include "plan/loading.h"
#include "sim/simulate.h"

typedef struct {
    rw_wiring_costs *costs;
    const rw_wiring *wiring;
    const rw_scenario *design; /* With its jobs. */
    const rw_run_options *options;
    rw_time *planned, *found; /* By job. */
    bool interrupted;
    rw_diag *diag;
} trials;

static rw_status load_with(const trials *t, const rw_mistake *mistakes, size_t count,
                           rw_scenario **scenario) {
    /* A fault may name a cable that is missing, and would blur the mistakes' own cost. */
    const rw_override settings[] = {{"engine", t->costs->engine, false, "verify"},
                                    {"faults", "[]", false, "verify"}};
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return rw_fail_memory(t->diag);
    rw_status status = rw_write_scenario_with(t->wiring, t->design, mistakes, count, out, t->diag);
    bool is_whole = !ferror(out);
    if ((fclose(out) != 0 || !is_whole || !text) && status == RW_OK)
        status = rw_fail_memory(t->diag);
    if (status == RW_OK)
        status = rw_scenario_load(&(rw_scenario_source){NULL, settings, RW_LENGTH(settings),
                                                        t->design->registry, .text = text},
                                  scenario, t->diag);
    free(text);
    return status;
}

/* Warnings are dropped, since they are not about the user's own run. */
static rw_status time_jobs(trials *t, const rw_mistake *mistakes, size_t count, rw_time *times) {
    size_t warnings = t->diag->warning_count;
    rw_scenario *scenario = NULL;
    rw_result result = {0};
    rw_status status = load_with(t, mistakes, count, &scenario);
    if (status == RW_OK)
        status = rw_simulate(&scenario->model, t->options, &result, t->diag);
    for (uint32_t job = 0; status == RW_OK && job < t->design->model.workload.job_count; job++)
        times[job] = rw_time_or_never(&result.jobs[job]);
    t->interrupted |= result.interrupted ||
                      (t->options->report && !t->options->report(t->options->context, 0, 0));
    t->diag->warning_count = warnings;
    rw_result_free(&result);
    rw_scenario_free(scenario);
    return status;
}

/* The message without its place, which is in a scenario that the user never sees. */
static const char *without_place(const char *error) {
    const char *end = strstr(error, ": ");
    return end ? end + strlen(": ") : error;
}

static rw_status find_cost(trials *t, const rw_mistake *mistakes, size_t count,
                           rw_wiring_cost *cost) {
    const rw_workload *workload = &t->design->model.workload;
    rw_status status = time_jobs(t, mistakes, count, t->found);
    if (status != RW_OK && status != RW_EINPUT)
        return status;
    uint32_t worst = 0;
    double most = -INFINITY;
    for (uint32_t job = 0; status == RW_OK && job < workload->job_count; job++) {
        double ratio = (double)t->found[job] / (double)RW_MAX(t->planned[job], 1);
        worst = ratio > most ? job : worst;
        most = fmax(most, ratio);
    }
    *cost = (rw_wiring_cost){rw_arena_print(&t->costs->arena, "%s", workload->jobs[worst].name),
                             t->planned[worst], status == RW_OK ? t->found[worst] : RW_NEVER, NULL};
    if (status == RW_EINPUT) {
        const char *reason = without_place(t->diag->error);
        cost->obstacle =
            rw_arena_print(&t->costs->arena, "%.*s", (int)strcspn(reason, ":;"), reason);
        *t->diag->error = '\0';
    }
    return cost->job && (status == RW_OK || cost->obstacle) ? RW_OK : rw_fail_memory(t->diag);
}

static rw_status run_trials(trials *t) {
    rw_wiring_costs *costs = t->costs;
    const rw_mistake *mistakes = t->wiring->mistakes.items;
    size_t total = t->wiring->mistakes.count;
    RW_TRY(time_jobs(t, NULL, 0, t->planned));
    for (uint32_t job = 0; !t->interrupted && job < t->design->model.workload.job_count; job++)
        if (t->planned[job] == RW_NEVER)
            return rw_fail(t->diag, RW_EINPUT, "the job '%.60s' stalls even as planned",
                           t->design->model.workload.jobs[job].name);
    if (!t->interrupted)
        RW_TRY(find_cost(t, mistakes, total, &costs->together));
    if (t->interrupted)
        costs->engine = NULL;
    while (!t->interrupted && costs->count < RW_MIN(total, RW_MOST_COSTED_MISTAKES)) {
        costs->alone[costs->count] = costs->together;
        if (total > 1)
            RW_TRY(find_cost(t, &mistakes[costs->count], 1, &costs->alone[costs->count]));
        costs->count += !t->interrupted;
    }
    return RW_OK;
}

static rw_status cost_design(trials *t) {
    const rw_scenario *design = t->design;
    uint32_t jobs = design->model.workload.job_count;
    const rw_node *engine = rw_given(&design->top.section, "engine");
    bool is_chosen = engine && strcasecmp(engine->text, "auto") != 0;
    t->planned = rw_arena_take(&t->costs->arena, 2 * (size_t)jobs * sizeof *t->planned);
    if (!t->planned)
        return rw_fail_memory(t->diag);
    t->found = t->planned + jobs;
    t->costs->engine = rw_engine_names[is_chosen ? design->model.engine : RW_FLOW_ENGINE];
    return run_trials(t);
}

rw_status rw_cost_mistakes(rw_wiring_costs *costs, const rw_wiring *wiring,
                           const rw_scenario_source *source, const rw_run_options *options,
                           rw_diag *diag) {
    const rw_node *jobs = wiring->plan->scenario->top.jobs;
    if (!wiring->mistakes.count || !jobs || !jobs->count)
        return RW_OK;
    size_t warnings = diag->warning_count;
    rw_scenario *design = NULL;
    rw_status status = rw_scenario_load_design(source, true, &design, diag);
    diag->warning_count = warnings;
    if (status == RW_OK)
        status = cost_design(&(trials){costs, wiring, design, options, .diag = diag});
    rw_scenario_free(design);
    if (status != RW_EINPUT)
        return status;
    rw_warn(diag, RW_NOWHERE, "the mistakes' costs are not given: %s", diag->error);
    *diag->error = '\0';
    costs->engine = NULL;
    return RW_OK;
}
