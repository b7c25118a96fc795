/* Implements railweave/sim.h. Each public function checks that the simulation is in the right phase
 * for it. Those that read or write numbers switch the calling thread to the C locale meanwhile. */
#include <railweave/sim.h>

#include <assert.h>
#include <locale.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "analysis/verdict.h"
#include "base/machine.h"
#include "model/plugins.h"
#include "plan/loading.h"
#include "report/folder.h"
#include "report/recognition.h"
#include "report/report.h"
#include "sim/simulate.h"
#include "study/failure_modes.h"
#include "study/footprint.h"
#include "study/slowdown.h"

typedef enum { SETTING_UP, RUNNING, FINISHED, FAILED } phase;

struct rw_sim {
    phase phase;
    locale_t c_locale;
    atomic_bool interrupted;

    rw_arena strings; /* Holds a copy of each string that the caller passed. */
    rw_registry registry;
    rw_scenario_source source;
    RW_VECTOR(rw_override) overrides;
    const char *folder;
    bool force;
    uint32_t threads; /* 0 leaves the choice to rw_threads_for. */
    uint64_t memory;  /* In bytes. 0 stands for the memory that is free at the start. */
    rw_run_options options;

    rw_scenario *scenario;
    rw_engine *engine;
    rw_result result;
    RW_VECTOR(uint64_t) tags; /* Of the posted messages, in order. */
    size_t completions_given; /* How many of `engine->completions` the caller has had. */
    size_t open_messages;     /* Posted, and not yet given as a completion. */
    rw_time last_pause;       /* The present when the result was asked for. */
    char *json;
    bool has_written_folder;
    rw_diag diag;
};

/* The engines' progress callback. */
static bool should_continue(void *context, rw_time now, double share_done) {
    (void)now;
    (void)share_done;
    return !atomic_load(&((rw_sim *)context)->interrupted);
}

rw_sim *rw_sim_new(void) {
    rw_sim *sim = RW_NEW(rw_sim, 1);
    if (!sim || !(sim->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0))) {
        free(sim);
        return NULL;
    }
    rw_registry_init(&sim->registry);
    sim->source.registry = &sim->registry;
    sim->options = (rw_run_options){.report = should_continue, .context = sim};
    return sim;
}

static void drop_run(rw_sim *sim) {
    rw_engine_destroy(sim->engine);
    rw_result_free(&sim->result);
    rw_scenario_free(sim->scenario);
    sim->engine = NULL;
    sim->result = (rw_result){0};
    sim->scenario = NULL;
}

void rw_sim_free(rw_sim *sim) {
    if (!sim)
        return;
    drop_run(sim);
    rw_registry_free(&sim->registry);
    rw_arena_free(&sim->strings);
    freelocale(sim->c_locale);
    free(sim->overrides.items);
    free(sim->tags.items);
    free(sim->json);
    free(sim);
}

const char *rw_sim_error(const rw_sim *sim) {
    return sim ? sim->diag.error : "out of memory";
}

const char *rw_sim_warning(const rw_sim *sim, size_t index) {
    return sim && index < sim->diag.warning_count ? sim->diag.warnings[index] : NULL;
}

void rw_sim_interrupt(rw_sim *sim) {
    if (sim)
        atomic_store(&sim->interrupted, true);
}

rw_sim_time rw_sim_now(const rw_sim *sim) {
    if (!sim)
        return 0;
    return sim->engine ? sim->engine->now : RW_MAX(sim->last_pause, sim->result.time);
}

uint32_t rw_sim_gpus(const rw_sim *sim) {
    return sim && sim->scenario ? sim->scenario->model.fabric.gpus : 0;
}

static rw_sim_code code_of(rw_status status) {
    static const rw_sim_code codes[] = {[RW_OK] = RW_SIM_OK,
                                        [RW_EINPUT] = RW_SIM_INVALID,
                                        [RW_ESYSTEM] = RW_SIM_SYSTEM,
                                        [RW_EINTERNAL] = RW_SIM_INTERNAL};
    return codes[status];
}

/* Setting up. */

static rw_status check_setting_up(rw_sim *sim, const char *call) {
    if (sim->phase != SETTING_UP)
        return rw_fail(&sim->diag, RW_EINPUT, "%s must come before the simulation starts", call);
    return RW_OK;
}

static rw_status keep_text(rw_sim *sim, const char *call, const char *text, const char **copy) {
    RW_TRY(check_setting_up(sim, call));
    if (!text)
        return rw_fail(&sim->diag, RW_EINPUT, "%s was given NULL for a string", call);
    *copy = rw_arena_copy(&sim->strings, text, strlen(text));
    return *copy ? RW_OK : rw_fail_memory(&sim->diag);
}

static rw_status set_source(rw_sim *sim, const char *call, const char *text, bool is_path) {
    const char *copy = NULL;
    RW_TRY(keep_text(sim, call, text, &copy));
    sim->source.path = is_path ? copy : NULL;
    sim->source.text = is_path ? NULL : copy;
    return RW_OK;
}

rw_sim_code rw_sim_load_file(rw_sim *sim, const char *path) {
    return sim ? code_of(set_source(sim, __func__, path, true)) : RW_SIM_SYSTEM;
}

rw_sim_code rw_sim_load_text(rw_sim *sim, const char *text) {
    return sim ? code_of(set_source(sim, __func__, text, false)) : RW_SIM_SYSTEM;
}

/* Whether `path` is `key`, or a key under it. */
static bool is_within(const char *path, const char *key) {
    size_t length = strlen(key);
    return strncasecmp(path, key, length) == 0 && (!path[length] || path[length] == '.');
}

static rw_status add_override(rw_sim *sim, const char *call, const char *key, const char *value) {
    rw_override override = {0};
    RW_TRY(keep_text(sim, call, key, &override.path));
    RW_TRY(keep_text(sim, call, value, &override.value));
    char origin[RW_MESSAGE_BYTES] = "";
    rw_append(origin, sizeof origin, "set %.200s", key);
    RW_TRY(keep_text(sim, call, origin, &override.origin));
    /* Earlier values of this key, and of keys under it, are dropped, since one of them may be what
     * failed to load. The new value takes the first one's place, as later keys may build on it. */
    size_t kept = 0;
    bool is_placed = false;
    for (size_t i = 0; i < sim->overrides.count; i++) {
        rw_override earlier = sim->overrides.items[i];
        if (!is_within(earlier.path, key)) {
            sim->overrides.items[kept++] = earlier;
        } else if (!is_placed) {
            sim->overrides.items[kept++] = override;
            is_placed = true;
        }
    }
    sim->overrides.count = kept;
    return is_placed || RW_PUSH(sim->overrides, override) ? RW_OK : rw_fail_memory(&sim->diag);
}

rw_sim_code rw_sim_set(rw_sim *sim, const char *key, const char *value) {
    return sim ? code_of(add_override(sim, __func__, key, value)) : RW_SIM_SYSTEM;
}

rw_sim_code rw_sim_load_plugin(rw_sim *sim, const char *path) {
    if (!sim)
        return RW_SIM_SYSTEM;
    locale_t callers = uselocale(sim->c_locale);
    rw_status status = keep_text(sim, __func__, path, &path);
    if (status == RW_OK)
        status = rw_load_plugin(&sim->registry, path, &sim->diag);
    uselocale(callers);
    return code_of(status);
}

rw_sim_code rw_sim_set_threads(rw_sim *sim, unsigned threads) {
    if (!sim)
        return RW_SIM_SYSTEM;
    rw_status status = check_setting_up(sim, __func__);
    if (status == RW_OK)
        sim->threads = threads;
    return code_of(status);
}

rw_sim_code rw_sim_set_memory(rw_sim *sim, uint64_t bytes) {
    if (!sim)
        return RW_SIM_SYSTEM;
    rw_status status = check_setting_up(sim, __func__);
    if (status == RW_OK)
        sim->memory = bytes;
    return code_of(status);
}

rw_sim_code rw_sim_set_output(rw_sim *sim, const char *folder, int force) {
    if (!sim)
        return RW_SIM_SYSTEM;
    rw_status status = keep_text(sim, __func__, folder, &folder);
    if (status == RW_OK && !*folder)
        status = rw_fail(&sim->diag, RW_EINPUT, "the output folder's name is empty");
    if (status == RW_OK) {
        sim->folder = folder;
        sim->force = force;
    }
    return code_of(status);
}

rw_sim_code rw_sim_accept_messages(rw_sim *sim) {
    if (!sim)
        return RW_SIM_SYSTEM;
    rw_status status = check_setting_up(sim, __func__);
    sim->source.takes_posts |= status == RW_OK;
    return code_of(status);
}

/* Running. */

static rw_atomic_files output_of(const rw_sim *sim) {
    return (rw_atomic_files){sim->folder,
                             .set = RW_REPORT_SET,
                             .force = sim->force,
                             .recognize = rw_recognize_files,
                             .keeps_unfinished = true,
                             .unfinished = sim->result.interrupted};
}

static rw_status create_engine(rw_sim *sim) {
    rw_diag *diag = &sim->diag;
    if (!sim->source.path && !sim->source.text && !sim->overrides.count)
        return rw_fail(diag, RW_EINPUT,
                       "there is no scenario; call rw_sim_load_file or rw_sim_load_text first");
    sim->source.overrides = sim->overrides.items;
    sim->source.override_count = sim->overrides.count;
    RW_TRY(rw_scenario_load(&sim->source, &sim->scenario, diag));
    const rw_model *model = &sim->scenario->model;
    sim->options.record = sim->folder != NULL;
    sim->options.threads = sim->threads ? sim->threads : rw_threads_for(model, rw_usable_cores());
    uint64_t memory = sim->memory ? sim->memory : rw_free_memory();
    RW_TRY(rw_check_footprint(model, &sim->options, memory, diag));
    if (sim->folder) {
        rw_atomic_files output = output_of(sim);
        RW_TRY(
            rw_atomic_files_end(&output, rw_check_run_files(&output, sim->scenario, diag), diag));
    }
    return rw_engine_create(model, &sim->options, &sim->result, &sim->engine, diag);
}

/* Starts the simulation if it has not begun, and refuses one that cannot go on. */
static rw_status need_running(rw_sim *sim) {
    if (sim->phase == FAILED)
        return rw_fail(&sim->diag, RW_EINPUT, "this simulation has failed, and can only be freed");
    if (sim->phase == FINISHED)
        return rw_fail(&sim->diag, RW_EINPUT,
                       "this simulation has given its result, and cannot go on");
    if (sim->phase == RUNNING)
        return RW_OK;
    sim->diag.warning_count = 0;
    rw_status status = create_engine(sim);
    if (status == RW_OK)
        sim->phase = RUNNING;
    else
        drop_run(sim);
    return status;
}

/* An engine that fails in the middle of a step is in no state to take another. */
static rw_status note_failure(rw_sim *sim, rw_status status) {
    sim->phase = status == RW_OK ? sim->phase : FAILED;
    return status;
}

static rw_status check_limit(rw_sim *sim, rw_time limit) {
    RW_TRY(need_running(sim));
    if (limit < sim->engine->now || (limit > RW_LONGEST_RUN && limit != RW_NEVER))
        return rw_fail(
            &sim->diag, RW_EINPUT,
            "the time to run to must lie from the present, %s, up to 50 days, or be RW_SIM_NEVER",
            rw_spell_time(sim->engine->now).text);
    return RW_OK;
}

static rw_status run_until(rw_sim *sim, rw_time limit, rw_stop stop) {
    RW_TRY(check_limit(sim, limit));
    if (atomic_load(&sim->interrupted))
        return RW_OK;
    return note_failure(sim, sim->engine->ops->run_until(sim->engine, limit, stop, &sim->diag));
}

/* Ends a call that began with `callers = uselocale(sim->c_locale)`: restores the caller's locale,
 * and reports an interrupt. One that comes after the result was made changes nothing. */
static rw_sim_code leave(rw_sim *sim, locale_t callers, rw_status status) {
    uselocale(callers);
    bool is_interrupted =
        sim->phase == FINISHED ? sim->result.interrupted : atomic_load(&sim->interrupted);
    if (status != RW_OK || !is_interrupted)
        return code_of(status);
    rw_set_error(&sim->diag, RW_NOWHERE, "interrupted");
    return RW_SIM_INTERRUPTED;
}

rw_sim_code rw_sim_start(rw_sim *sim) {
    if (!sim)
        return RW_SIM_SYSTEM;
    locale_t callers = uselocale(sim->c_locale);
    return leave(sim, callers, need_running(sim));
}

rw_sim_code rw_sim_run_until(rw_sim *sim, rw_sim_time time) {
    if (!sim)
        return RW_SIM_SYSTEM;
    locale_t callers = uselocale(sim->c_locale);
    return leave(sim, callers, run_until(sim, time, RW_STOP_AT_LIMIT));
}

static rw_status post(rw_sim *sim, uint32_t from, uint32_t to, uint64_t bytes, uint64_t tag) {
    if (!sim->source.takes_posts)
        return rw_fail(&sim->diag, RW_EINPUT,
                       "rw_sim_post needs rw_sim_accept_messages before the simulation starts");
    RW_TRY(need_running(sim));
    if (atomic_load(&sim->interrupted))
        return RW_OK;
    if (!RW_RESERVE(sim->tags, sim->tags.count + 1))
        return rw_fail_memory(&sim->diag);
    uint32_t index = 0;
    rw_status status = rw_model_post_flow(&sim->scenario->model, from, to, bytes, sim->engine->now,
                                          &index, &sim->diag);
    if (status == RW_EINPUT) /* Nothing has changed. */
        return status;
    RW_TRY(note_failure(sim, status));
    sim->tags.items[sim->tags.count++] = tag;
    sim->open_messages++;
    return note_failure(sim, sim->engine->ops->post_flow(sim->engine, index, &sim->diag));
}

rw_sim_code rw_sim_post(rw_sim *sim, uint32_t from, uint32_t to, uint64_t bytes, uint64_t tag) {
    if (!sim)
        return RW_SIM_SYSTEM;
    locale_t callers = uselocale(sim->c_locale);
    return leave(sim, callers, post(sim, from, to, bytes, tag));
}

static rw_status next_completion(rw_sim *sim, rw_time limit, rw_sim_completion *completion) {
    if (!completion)
        return rw_fail(&sim->diag, RW_EINPUT, "rw_sim_next_completion was given NULL to fill in");
    RW_TRY(check_limit(sim, limit));
    rw_completions *list = &sim->engine->completions;
    if (sim->completions_given == list->count) {
        sim->completions_given = list->count = 0;
        if (sim->open_messages || limit != RW_NEVER)
            RW_TRY(run_until(sim, limit, RW_STOP_AT_COMPLETION));
    }
    if (!list->count)
        return RW_OK;
    const rw_workload *workload = &sim->scenario->model.workload;
    rw_completion next = list->items[sim->completions_given++];
    const rw_flow *flow = &workload->flows.items[next.flow];
    assert(sim->open_messages > 0);
    sim->open_messages--;
    size_t number = next.flow - workload->jobs[flow->job].first_flow;
    assert(number < sim->tags.count && flow->start <= next.at);
    *completion = (rw_sim_completion){.found = 1,
                                      .from = flow->from,
                                      .to = flow->to,
                                      .bytes = flow->bytes,
                                      .tag = sim->tags.items[number],
                                      .start = flow->start,
                                      .end = next.at};
    return RW_OK;
}

rw_sim_code rw_sim_next_completion(rw_sim *sim, rw_sim_time limit, rw_sim_completion *completion) {
    if (completion)
        *completion = (rw_sim_completion){0};
    if (!sim)
        return RW_SIM_SYSTEM;
    locale_t callers = uselocale(sim->c_locale);
    return leave(sim, callers, next_completion(sim, limit, completion));
}

static rw_status write_json(rw_sim *sim) {
    size_t size = 0;
    FILE *out = open_memstream(&sim->json, &size);
    bool whole = out && rw_write_json(&sim->result, &sim->diag, out) && !ferror(out);
    if (out && fclose(out) == 0 && whole)
        return RW_OK;
    free(sim->json);
    sim->json = NULL;
    return rw_fail_memory(&sim->diag);
}

static rw_status conclude(rw_sim *sim) {
    rw_diag *diag = &sim->diag;
    sim->last_pause = sim->engine->now;
    RW_TRY(rw_engine_finish(&sim->engine, &sim->options, &sim->result, diag));
    RW_TRY(rw_measure_healthy(&sim->result, &sim->options, diag));
    RW_TRY(
        rw_measure_goodput(&sim->result, &sim->scenario->reliability.values, &sim->options, diag));
    sim->result.interrupted |= atomic_load(&sim->interrupted);
    RW_TRY(rw_judge(&sim->result, diag));
    if (sim->folder)
        RW_TRY(rw_scenario_list_posts(sim->scenario, diag));
    return write_json(sim);
}

static rw_status write_folder(rw_sim *sim) {
    rw_atomic_files output = output_of(sim);
    rw_status drafted = rw_draft_run_files(&output, sim->scenario, &sim->result, &sim->diag);
    RW_TRY(rw_atomic_files_end(&output, drafted, &sim->diag));
    sim->has_written_folder = true;
    return RW_OK;
}

static rw_status finish(rw_sim *sim) {
    if (sim->phase != FINISHED) {
        RW_TRY(need_running(sim));
        RW_TRY(note_failure(sim, conclude(sim)));
        sim->phase = FINISHED;
    }
    return sim->folder && !sim->has_written_folder ? write_folder(sim) : RW_OK;
}

rw_sim_code rw_sim_result(rw_sim *sim, const char **json) {
    if (json)
        *json = NULL;
    if (!sim)
        return RW_SIM_SYSTEM;
    locale_t callers = uselocale(sim->c_locale);
    rw_status status = finish(sim);
    if (json)
        *json = sim->json;
    return leave(sim, callers, status);
}
