/* Reads what all layouts of a job share, and writes a layout as settings. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "plan/loading.h"
#include "scenario/training_keys.h"
#include "study/search/layouts.h"

#define JOB "jobs.0."

static const char *const paths[RW_LAYOUT_KEYS] = {
    JOB "parallel.tensor", JOB "parallel.context", JOB "parallel.pipeline",
    JOB "parallel.data",   JOB "parallel.expert",  JOB "parallel.expert_tensor",
    JOB "microbatch_size", JOB "interleave",       JOB "recompute",
    JOB "sharding"};

static const rw_key *key_at(const char *path) {
    const rw_key *key = rw_training_keys.keys;
    while (strcmp(key->name, path + strlen(JOB)) != 0)
        key++;
    return key;
}

rw_spelling rw_spell_layout_key(const rw_layout *layout, rw_layout_key index) {
    const rw_key *key = key_at(paths[index]);
    if (key->type != RW_KEY_CHOICE)
        return rw_spell_count(layout->of[index]);
    rw_spelling out = {""};
    rw_append(out.text, sizeof out.text, "%s", rw_choice_name(key, layout->of[index]));
    return out;
}

rw_training rw_training_with(const rw_layout_space *space, const rw_layout *layout) {
    const uint32_t *of = layout->of;
    rw_training t = space->training;
    t.parallel = (rw_parallel){.tensor = of[RW_LAYOUT_TENSOR],
                               .context = of[RW_LAYOUT_CONTEXT],
                               .pipeline = of[RW_LAYOUT_PIPELINE],
                               .data = of[RW_LAYOUT_DATA],
                               .expert = of[RW_LAYOUT_EXPERT],
                               .expert_tensor = of[RW_LAYOUT_EXPERT_TENSOR]};
    t.microbatch_size = of[RW_LAYOUT_MICROBATCH_SIZE];
    t.microbatches =
        (uint32_t)rw_divide_up(rw_divide_up(t.global_batch, t.microbatch_size), t.parallel.data);
    t.interleave = of[RW_LAYOUT_INTERLEAVE];
    t.recompute = of[RW_LAYOUT_RECOMPUTE];
    t.sharding = of[RW_LAYOUT_SHARDING];
    t.shard_group = t.parallel.context * t.parallel.data;
    t.schedule = t.parallel.pipeline == 1 ? RW_1F1B : t.schedule;
    return t;
}

/* A key that would have no effect is left out, or takes back the scenario's value. So the settings
 * cause no warning. */
void rw_add_layout_settings(const rw_layout_space *space, const rw_layout *layout,
                            rw_setting_list *settings) {
    const rw_job_settings *job = space->probe->job_settings;
    rw_training t = rw_training_with(space, layout);
    uint32_t traits = rw_training_traits(&t);
    for (rw_layout_key index = 0; index < RW_LAYOUT_KEYS; index++) {
        const rw_key *key = key_at(paths[index]);
        if (index == RW_LAYOUT_EXPERT ? t.model.experts > 0 : !(key->needs & ~traits))
            rw_add_setting(settings, paths[index], rw_spell_layout_key(layout, index).text);
        else if (rw_given(&job->section, key->name) && index != RW_LAYOUT_EXPERT &&
                 index != RW_LAYOUT_EXPERT_TENSOR)
            rw_add_setting(settings, paths[index],
                           key->type == RW_KEY_CHOICE ? key->fallback : "auto");
    }
    if (rw_given(&job->section, "microbatches"))
        rw_add_setting(settings, JOB "microbatches", "auto");
    if (!rw_given(&job->section, "global_batch"))
        rw_add_setting(settings, JOB "global_batch", rw_spell_count(t.global_batch).text);
    if (rw_given(&job->section, "shard_group") ||
        (t.sharding && rw_given(&job->section, "megatron")))
        rw_add_setting(settings, JOB "shard_group",
                       t.sharding ? rw_spell_count(t.shard_group).text : "auto");
}

static rw_status read_fixed(const rw_setting_list *settings, rw_layout_space *space,
                            rw_diag *diag) {
    for (rw_layout_key index = 0; index < RW_LAYOUT_KEYS; index++) {
        const rw_override *given = rw_find_setting(settings, paths[index]);
        const rw_key *key = key_at(paths[index]);
        uint64_t value = RW_NONE;
        if (given && key->type == RW_KEY_CHOICE) {
            for (uint32_t i = 0; rw_choice_name(key, i); i++)
                if (!strcasecmp(rw_choice_name(key, i), given->value))
                    value = RW_MIN(i, RW_SHARD_WEIGHTS); /* fsdp is zero3. */
        } else if (given && strcasecmp(given->value, "auto") != 0) {
            rw_node node = {.text = given->value, .where = {given->origin, 0}};
            RW_TRY(
                rw_read_quantity(&node, key->name, RW_COUNT, 1, (uint64_t)key->most, &value, diag));
        }
        space->fixed.of[index] = (uint32_t)value;
    }
    return RW_OK;
}

static rw_status load(const rw_search *search, const rw_setting_list *settings,
                      rw_scenario **scenario, rw_diag *diag) {
    rw_scenario_source source = rw_source_with(search, settings);
    return settings->is_short_of_memory ? rw_fail_memory(diag)
                                        : rw_scenario_load(&source, scenario, diag);
}

/* Loads the job with a layout that suits any model and costs little. It has two stages, since one
 * would lose the schedule. */
static rw_status load_probe(const rw_search *search, rw_setting_list *settings, rw_scenario **probe,
                            rw_diag *diag) {
    size_t count = settings->list.count;
    rw_add_setting(settings, JOB "parallel",
                   "{tensor: 1, context: 1, pipeline: 2, data: 1, expert: 1, expert_tensor: 1}");
    rw_add_setting(settings, JOB "microbatch_size", "1024");
    rw_status status = load(search, settings, probe, diag);
    settings->list.count = count;
    return status == RW_EINPUT ? RW_OK : status;
}

/* A job without `global_batch` has the batch of its own layout. */
static rw_status read_job(const rw_search *search, rw_setting_list *settings,
                          rw_layout_space *space, rw_diag *diag) {
    RW_TRY(load_probe(search, settings, &space->probe, diag));
    const rw_training *probed = space->probe ? space->probe->model.workload.jobs->training : NULL;
    if (probed && probed->global_batch) {
        space->training = *probed;
        return RW_OK;
    }
    rw_scenario *own = NULL;
    RW_TRY(load(search, settings, &own, diag));
    const rw_job *job = own->model.workload.jobs;
    bool is_model = job->training != NULL;
    rw_status status = is_model ? RW_OK
                                : rw_fail_at(diag, job->where,
                                             "--layouts needs a first job that trains a model, as "
                                             "in '{model: llama3-70b, global_batch: 512}'");
    if (is_model) {
        space->training = probed ? *probed : *job->training;
        space->training.global_batch = (uint32_t)RW_MIN(job->tokens / job->training->model.sequence,
                                                        key_at(JOB "global_batch")->most);
    }
    if (space->probe)
        rw_scenario_free(own);
    else
        space->probe = own;
    return status;
}

rw_status rw_read_layout_space(rw_search *search, uint32_t combination, rw_layout_space *space,
                               rw_diag *diag) {
    rw_setting_list settings = {.arena = &search->arena};
    size_t warned = diag->warning_count;
    rw_list_combination(search, combination, &settings);
    rw_status status = read_fixed(&settings, space, diag);
    rw_add_setting(&settings, "engine", "flow");
    if (status == RW_OK)
        status = read_job(search, &settings, space, diag);
    diag->warning_count = warned;
    free(settings.list.items);
    return status;
}
