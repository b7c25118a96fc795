#include "study/explanation.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/formatted.h"
#include "fabric/cabling/cabling.h"
#include "plan/loading.h"
#include "study/diagnosis.h"
#include "study/fitting.h"
#include "study/log_adoption.h"
#include "study/nccl_log/rank_layout.h"

static bool has_key(const rw_node *map, const char *key) {
    return rw_stated_in(map, key) != NULL;
}

/* The scenario's job, if it has just one and that is a collective or has no kind yet. The
 * prediction keeps that job's other keys. Otherwise NULL. */
static const rw_node *own_job(const rw_node *jobs) {
    const rw_node *job = jobs && jobs->kind == RW_LIST && jobs->count == 1 ? jobs->first : NULL;
    return has_key(job, "model") || has_key(job, "flows") || has_key(job, "file") ||
                   has_key(job, "pattern")
               ? NULL
               : job;
}

static void place_groups(const rw_rank_layout *layout, rw_predictor *p) {
    enum { GPU_BYTES = 12 };
    size_t size = (size_t)layout->ranks * GPU_BYTES;
    char *text = malloc(size);
    p->out_of_memory |= !text;
    for (uint32_t group = 0; text && group < layout->groups; group++) {
        const rw_placed_rank *placed = layout->placed + (size_t)group * layout->ranks;
        size_t used = 0;
        for (uint32_t rank = 0; rank < layout->ranks; rank++)
            used += (size_t)snprintf(text + used, size - used, ",%u", placed[rank].gpu);
        rw_predictor_set(p, rw_arena_print(&p->arena, "jobs.%u.gpus", group), "%s", text + 1);
    }
    free(text);
}

/* Without a library, only an all-reduce can follow NCCL_ALGO, as a ring or a tree. */
static const char *logged_algorithm(const rw_explanation *e, const rw_nccl_sweep *sweep,
                                    rw_diag *diag) {
    const char *logged = rw_log_variable_value(&sweep->setup, "NCCL_ALGO");
    if (!logged)
        return "nccl";
    bool is_ring = strcasecmp(logged, "ring") == 0;
    if (sweep->collective == RW_ALLREDUCE && (is_ring || strcasecmp(logged, "tree") == 0))
        return is_ring ? "ring" : "tree";
    if (!is_ring)
        rw_warn(diag, (rw_where){e->log, 0},
                "the test ran with NCCL_ALGO=%s, which the prediction does not follow", logged);
    return "nccl";
}

/* A job's own algorithm wins over the log's. */
static void set_algorithm(const rw_explanation *e, rw_predictor *p, const rw_nccl_sweep *sweep,
                          const rw_scenario *design, rw_diag *diag) {
    const rw_node *stated = rw_stated_in(own_job(design->top.jobs), "algorithm");
    const char *logged = rw_log_variable_value(&sweep->setup, "NCCL_ALGO");
    if (!stated)
        rw_predictor_set_jobs(
            p, "algorithm",
            rw_has_library(design->model.fabric.gpu) ? "nccl" : logged_algorithm(e, sweep, diag));
    else if (logged && stated->kind == RW_SCALAR && strcasecmp(stated->text, logged) != 0)
        rw_warn(diag, stated->where,
                "the job has 'algorithm: %.40s', and the log NCCL_ALGO=%s; leave the key out to "
                "follow the log",
                stated->text, logged);
}

/* Gives every job the log's collective. Jobs after the first copy the first one's own keys. */
static void set_collective(rw_predictor *p, const rw_node *job, rw_collective collective) {
    for (const rw_node *key = job && p->jobs > 1 ? job->first : NULL; key; key = key->next)
        if (key->kind == RW_SCALAR && key->key && strcasecmp(key->key, "name") != 0)
            rw_predictor_set_jobs(p, key->key, key->text);
    rw_predictor_set_jobs(p, "collective", rw_collective_names[collective]);
    rw_predictor_set_jobs(p, "repeat", "1");
    rw_predictor_set_jobs(p, "start", "0");
}

static rw_status count_own_ranks(rw_predictor *p, const rw_node *job, rw_collective collective,
                                 uint32_t *ranks, rw_diag *diag) {
    size_t settings = p->settings.count, warnings = diag->warning_count;
    rw_prediction prediction = {0};
    set_collective(p, job, collective);
    rw_predictor_set(p, "nccl", "{}"); /* The log's NCCL_ALGO has yet to be checked. */
    RW_TRY(rw_predict(p, 1, &prediction, diag));
    p->settings.count = settings;
    diag->warning_count = warnings;
    *ranks = prediction.ranks;
    return RW_OK;
}

/* A fabric with the operator's names has the test on the hosts that ran it, and not on its first.
 */
static void move_to_named_hosts(rw_explanation *e, const rw_nccl_log *log, const rw_fabric *fabric,
                                rw_rank_layout *layout, rw_diag *diag) {
    uint32_t *hosts = layout->logged_hosts, each = fabric->host.gpus;
    if (!fabric->cabling || layout->listed_hosts != layout->hosts)
        return;
    for (uint32_t i = 0; i < layout->hosts; i++) {
        const char *name = log->host_names[hosts[i]];
        hosts[i] = rw_cabled_host_named(fabric->cabling, name);
        if (hosts[i] == RW_NONE) {
            rw_warn(diag, (rw_where){e->log, 0},
                    "the fabric has no host '%.60s', so the test is predicted on its first hosts",
                    name);
            return;
        }
    }
    for (size_t i = 0; i < (size_t)layout->groups * layout->ranks; i++)
        layout->placed[i].gpu =
            hosts[layout->placed[i].gpu / each] * each + layout->placed[i].gpu % each;
    e->first_nic = rw_nic_of_gpu(fabric, layout->placed[0].gpu);
}

/* Makes a job for each group of the log's ranks. */
static rw_status make_jobs(rw_explanation *e, rw_predictor *p, const rw_nccl_log *log,
                           const rw_scenario *design, rw_diag *diag) {
    const rw_nccl_sweep *sweep = &log->sweep;
    const rw_node *job = own_job(design->top.jobs);
    if (!job)
        rw_predictor_set(p, "jobs", "[]");
    if (design->model.engine == RW_AUTO_ENGINE)
        rw_predictor_set(p, "engine", "flow");
    uint32_t own_ranks = 0;
    if (has_key(job, "gpus"))
        RW_TRY(count_own_ranks(p, job, sweep->collective, &own_ranks, diag));
    rw_rank_layout layout;
    rw_status status =
        rw_lay_out_ranks(sweep, e->log, &design->model.fabric, own_ranks, &layout, diag);
    if (status == RW_OK) {
        e->collective = sweep->collective;
        e->groups = p->jobs = layout.groups;
        e->ranks = layout.ranks;
        e->hosts = layout.hosts;
        p->aggregation = sweep->aggregation;
        set_collective(p, job, e->collective);
        set_algorithm(e, p, sweep, design, diag);
        if (!own_ranks) {
            move_to_named_hosts(e, log, &design->model.fabric, &layout, diag);
            place_groups(&layout, p);
        }
    }
    rw_rank_layout_free(&layout);
    return status;
}

static int compare_rows(const void *left, const void *right) {
    const rw_explained_row *a = left, *b = right;
    if (a->size != b->size)
        return RW_COMPARE(a->size, b->size);
    if (a->measured != b->measured)
        return RW_COMPARE(a->measured, b->measured);
    return a->line != b->line ? RW_COMPARE(a->line, b->line) : strcmp(a->variant, b->variant);
}

static rw_status copy_rows(rw_explanation *e, const rw_nccl_sweep *sweep, rw_diag *diag) {
    for (const rw_log_row *row = sweep->rows.items; row < sweep->rows.items + sweep->rows.count;
         row++) {
        if (row->size > RW_MAX_SIZE / sweep->aggregation)
            return rw_fail_at(diag, ((rw_where){e->log, row->line}),
                              "this size times the %u agg iters is over the limit of 2^50 bytes",
                              sweep->aggregation);
        rw_explained_row copy = {row->size, row->time, .line = row->line};
        memcpy(copy.variant, row->variant, sizeof copy.variant);
        if (!RW_PUSH(e->rows, copy))
            return rw_fail_memory(diag);
    }
    qsort(e->rows.items, e->rows.count, sizeof *e->rows.items, compare_rows);
    return RW_OK;
}

/* Predicts every row: into `fitted` if `was_fitted` is set, and otherwise into `predicted`. */
static rw_status predict_rows(rw_explanation *e, rw_predictor *p, rw_diag *diag) {
    double errors[RW_MAX_LOG_ROWS];
    size_t count = e->rows.count;
    assert(count > 0 && count <= RW_MAX_LOG_ROWS);
    rw_prediction prediction = {0};
    rw_size_cache cache = {0};
    rw_status status = RW_OK;
    for (size_t i = 0; status == RW_OK && i < count; i++) {
        rw_explained_row *row = &e->rows.items[i];
        /* Only the largest size gives warnings, and its share of the links' time. */
        if (!p->interrupted && (!i || row[-1].size != row->size))
            status = row->size == e->rows.items[count - 1].size
                         ? rw_predict(p, row->size, &prediction, diag)
                         : rw_predict_size(p, row->size, &cache, &prediction, diag);
        *(e->was_fitted ? &row->fitted : &row->predicted) = prediction.time;
        *(e->was_fitted ? &row->fitted_choice : &row->choice) = prediction.choice;
        errors[i] = fabs((double)prediction.time / (double)row->measured - 1);
    }
    rw_size_cache_free(&cache);
    RW_TRY(status);
    e->crosses_network = prediction.crosses_network;
    e->link_share = prediction.link_share;
    qsort(errors, count, sizeof *errors, rw_compare_reals);
    *(e->was_fitted ? &e->fitted_error : &e->median_error) =
        (errors[(count - 1) / 2] + errors[count / 2]) / 2;
    return RW_OK;
}

static rw_status explain(rw_explanation *e, rw_predictor *p, const rw_nccl_log *log,
                         const rw_scenario *design, rw_diag *diag) {
    RW_TRY(make_jobs(e, p, log, design, diag));
    RW_TRY(rw_check_adopted_algorithm(e, p, diag));
    RW_TRY(copy_rows(e, &log->sweep, diag));
    size_t warnings = diag->warning_count;
    RW_TRY(predict_rows(e, p, diag));
    if (*log->failure)
        return RW_OK;
    RW_TRY(rw_examine_gap(e, p, design, &log->sweep.setup, diag));
    if (!e->fit || e->gap == RW_UNPREDICTED)
        return RW_OK;
    RW_TRY(rw_fit(e, p, design, diag));
    e->was_fitted = true;
    diag->warning_count = warnings;
    return predict_rows(e, p, diag);
}

/* Replaces `design` by the scenario with what the log adds to it. */
static rw_status adopt_log(rw_explanation *e, rw_predictor *p, const rw_nccl_log *log,
                           rw_scenario **design, rw_diag *diag) {
    for (size_t i = 0; i < e->source.override_count; i++)
        p->out_of_memory |= !RW_PUSH(p->settings, e->source.overrides[i]);
    RW_TRY(rw_adopt_log_setup(e, p, &log->sweep.setup, *design, diag));
    if (!e->adopted.count)
        return RW_OK;
    rw_scenario_source source = e->source;
    source.overrides = p->settings.items;
    source.override_count = p->settings.count;
    size_t warnings = diag->warning_count;
    rw_scenario_free(*design);
    rw_status status = rw_scenario_load_without_jobs(&source, design, diag);
    rw_drop_repeated_warnings(diag, warnings);
    return status;
}

/* A failed test gets its verdict even if its rows were refused (`status`), or it has none. */
static rw_status report_failure(rw_explanation *e, const char *failure, rw_status status,
                                rw_diag *diag) {
    if (status == RW_EINPUT) {
        rw_warn(diag, RW_NOWHERE, "no times are shown: %s", diag->error);
        *diag->error = '\0';
        e->rows.count = 0;
    } else if (status != RW_OK) {
        return status;
    }
    e->gap = RW_TEST_FAILED;
    const char *verdict = rw_arena_print(&e->arena, "Failed: %s.", failure);
    const char *advice = rw_arena_print(
        &e->arena,
        "The test's times are not judged%s. Find the cause first: NCCL_DEBUG=WARN often "
        "names it, and a run on half of the hosts narrows it down.",
        e->fit ? " or fitted" : "");
    return verdict && advice && RW_PUSH(e->findings, verdict) && RW_PUSH(e->findings, advice)
               ? RW_OK
               : rw_fail_memory(diag);
}

rw_status rw_read_wanted_collective(const char *name, rw_collective *wanted, rw_diag *diag) {
    *wanted = name ? rw_collective_named(name) : RW_COLLECTIVES;
    if (name && (*wanted == RW_COLLECTIVES || *wanted == RW_BARRIER))
        return rw_fail(diag, RW_EINPUT,
                       "--collective: '%.60s' is none of allreduce, allgather, reducescatter, "
                       "alltoall, alltoallv, broadcast, reduce and sendrecv",
                       name);
    return RW_OK;
}

rw_status rw_explain(rw_explanation *e, const rw_run_options *options, rw_diag *diag) {
    rw_collective wanted = RW_COLLECTIVES;
    RW_TRY(rw_read_wanted_collective(e->collective_name, &wanted, diag));
    rw_scenario *design = NULL;
    RW_TRY(rw_scenario_load_without_jobs(&e->source, &design, diag));
    rw_nccl_log log;
    rw_predictor predictor = {e->source, .options = options, .jobs = 1, .aggregation = 1};
    rw_status status = rw_read_nccl_log(e->log, wanted, &log, diag);
    if (status == RW_OK)
        status = adopt_log(e, &predictor, &log, &design, diag);
    if (status == RW_OK)
        status = explain(e, &predictor, &log, design, diag);
    if (*log.failure)
        status = report_failure(e, log.failure, status, diag);
    e->interrupted = predictor.interrupted;
    rw_predictor_free(&predictor);
    rw_nccl_log_free(&log);
    rw_scenario_free(design);
    return status;
}

bool rw_has_variants(const rw_explanation *e) {
    for (size_t i = 1; i < e->rows.count; i++)
        if (strcasecmp(e->rows.items[i].variant, e->rows.items[0].variant) != 0)
            return true;
    return false;
}

void rw_explanation_free(rw_explanation *e) {
    free(e->rows.items);
    free(e->findings.items);
    free(e->adopted.items);
    free(e->shortfalls.items);
    rw_arena_free(&e->arena);
}
