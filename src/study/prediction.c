#include "study/prediction.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/formatted.h"
#include "plan/loading.h"
#include "sim/simulate.h"

void rw_predictor_set(rw_predictor *p, const char *path, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    const char *value = length < 0 ? NULL : rw_arena_copy(&p->arena, text, (size_t)length);
    if (length >= 0)
        free(text);
    p->out_of_memory |=
        !path || !value || !RW_PUSH(p->settings, (rw_override){path, value, false, "explain"});
}

void rw_predictor_set_jobs(rw_predictor *p, const char *key, const char *value) {
    for (uint32_t job = 0; job < p->jobs; job++)
        rw_predictor_set(p, rw_arena_print(&p->arena, "jobs.%u.%s", job, key), "%s", value);
}

/* With a cache, the flow engine gives only the jobs' times. */
static rw_status simulate(const rw_predictor *p, const rw_model *model, rw_size_cache *cache,
                          rw_result *result, rw_diag *diag) {
    if (!cache || model->engine != RW_FLOW_ENGINE)
        return rw_simulate(model, p->options, result, diag);
    rw_engine *engine = NULL;
    rw_status status = rw_engine_create(model, p->options, result, &engine, diag);
    if (status == RW_OK)
        status = rw_time_flows(engine, cache, diag);
    rw_engine_destroy(engine);
    return status;
}

static rw_status run(rw_predictor *p, uint64_t size, rw_size_cache *cache,
                     rw_prediction *prediction, rw_diag *diag) {
    rw_scenario *scenario = NULL;
    size_t settings = p->settings.count;
    char total[24] = "";
    assert(p->jobs && p->aggregation && size <= RW_MAX_SIZE / p->aggregation);
    rw_append(total, sizeof total, "%" PRIu64, size * p->aggregation);
    rw_predictor_set_jobs(p, "size", total);
    size_t count = p->settings.count;
    p->settings.count = settings;
    if (p->out_of_memory)
        return rw_fail_memory(diag);
    RW_TRY(rw_scenario_load(&(rw_scenario_source){p->source.path, p->settings.items, count,
                                                  .registry = p->source.registry},
                            &scenario, diag));
    rw_result result;
    rw_status status = simulate(p, &scenario->model, cache, &result, diag);
    if (status == RW_OK) {
        const rw_schedule *schedule =
            rw_job_schedule(&scenario->model.workload, scenario->model.workload.jobs);
        /* nccl-tests reports the mean over all processes. */
        double mean = 0;
        bool completed = true;
        for (uint32_t job = 0; job < p->jobs; job++) {
            mean += (double)result.jobs[job].time / p->jobs / p->aggregation;
            completed &= result.jobs[job].completed;
        }
        const rw_call *call = scenario->model.workload.calls.items;
        rw_time on_nics = result.jobs->parts.sending;
        *prediction = (rw_prediction){
            .time = completed ? RW_MAX((rw_time)mean, 1) : 0,
            .choice = {schedule->algorithm->module.name,
                       rw_is_paced(&call->pacing) ? rw_protocol_names[call->choice.protocol] : NULL,
                       call->choice.channels},
            .ranks = schedule->group->ranks,
            .crosses_network = on_nics > 0,
            .link_share = (double)on_nics / (double)RW_MAX(result.jobs->time, 1)};
        p->interrupted |= result.interrupted ||
                          (p->options->report && !p->options->report(p->options->context, 0, 0));
    }
    if (status == RW_OK && result.completed && p->inspect)
        status = p->inspect(p->context, &result, diag);
    rw_result_free(&result);
    rw_scenario_free(scenario);
    return status;
}

rw_status rw_predict(rw_predictor *p, uint64_t size, rw_prediction *prediction, rw_diag *diag) {
    size_t kept = diag->warning_count;
    rw_status status = run(p, size, NULL, prediction, diag);
    rw_drop_repeated_warnings(diag, kept);
    return status;
}

rw_status rw_predict_size(rw_predictor *p, uint64_t size, rw_size_cache *cache,
                          rw_prediction *prediction, rw_diag *diag) {
    size_t warnings = diag->warning_count;
    rw_status status = run(p, size, cache, prediction, diag);
    diag->warning_count = warnings;
    return status;
}

rw_status rw_try_prediction(rw_predictor *p, uint64_t size, rw_time *time, rw_diag *diag) {
    rw_prediction prediction = {0};
    rw_size_cache cache = {0};
    rw_status status = p->interrupted ? RW_OK : rw_predict_size(p, size, &cache, &prediction, diag);
    rw_size_cache_free(&cache);
    *time = prediction.time;
    return status == RW_EINPUT ? RW_OK : status;
}

void rw_predictor_free(rw_predictor *p) {
    free(p->settings.items);
    rw_arena_free(&p->arena);
}
