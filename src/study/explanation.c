#include "study/explanation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "study/fitting.h"
#include "study/nccl_log.h"
#include "study/suspects.h"

/* nccl-tests prints bandwidths with two decimals. */
static bool agrees(const rw_log_row *row, rw_collective collective, uint32_t ranks) {
    double factor = rw_bus_factor(collective, ranks);
    return fabs(row->algorithm_bandwidth * factor - row->bus_bandwidth) <= 0.0051 * (1 + factor);
}

static const rw_log_row *fastest_row(const rw_nccl_log *log) {
    const rw_log_row *best = log->rows.items;
    for (const rw_log_row *row = best; row < log->rows.items + log->rows.count; row++)
        best = row->algorithm_bandwidth > best->algorithm_bandwidth ? row : best;
    return best;
}

/* Only an all-reduce has more bus bandwidth than algorithm bandwidth. */
static rw_status settle_collective(rw_explanation *e, const rw_nccl_log *log, rw_diag *diag) {
    const rw_log_row *row = fastest_row(log);
    e->collective = log->collective;
    if (e->collective == RW_COLLECTIVES && row->bus_bandwidth > row->algorithm_bandwidth + 0.02)
        e->collective = RW_ALLREDUCE;
    if (e->collective == RW_COLLECTIVES)
        return rw_fail_at(
            diag, ((rw_where){e->log, 1}),
            "this log does not name its collective; give it, as in --collective allgather");
    return RW_OK;
}

/* Without a list of ranks, the ratio of the two bandwidths tells how many there were. */
static rw_status settle_ranks(rw_explanation *e, const rw_nccl_log *log, const rw_fabric *fabric,
                              rw_diag *diag) {
    const rw_log_row *row = fastest_row(log);
    rw_where where = {e->log, row->line};
    e->ranks = log->ranks ? log->ranks : fabric->gpus;
    if (!log->ranks && !agrees(row, e->collective, e->ranks)) {
        double ratio =
            row->bus_bandwidth / row->algorithm_bandwidth / (e->collective == RW_ALLREDUCE ? 2 : 1);
        uint32_t ranks =
            ratio < 1 ? (uint32_t)fmin(round(1 / (1 - ratio)), RW_MAX_GPUS) : RW_MAX_GPUS;
        e->ranks = agrees(row, e->collective, ranks) ? ranks : e->ranks;
        if (e->ranks < fabric->gpus)
            rw_warn(
                diag, where,
                "these bandwidths are those of %u ranks, so only that many of the %u GPUs are used",
                e->ranks, fabric->gpus);
    }
    if (!agrees(row, e->collective, e->ranks))
        return rw_fail_at(
            diag, where,
            "busbw is %.3f times algbw here, but %s on %u ranks makes it %.3f; check --collective",
            row->bus_bandwidth / row->algorithm_bandwidth, rw_collective_names[e->collective],
            e->ranks, rw_bus_factor(e->collective, e->ranks));
    if (e->ranks < 2)
        return rw_fail_at(diag, where, "this is a test of one GPU, which uses no network");
    e->hosts = log->hosts ? log->hosts : (uint32_t)rw_divide_up(e->ranks, fabric->host.gpus);
    if (e->hosts > fabric->hosts || rw_divide_up(e->ranks, e->hosts) > fabric->host.gpus)
        return rw_fail_at(diag, where,
                          "the log is of %u ranks on %u hosts, but the fabric has %u hosts of %u "
                          "GPUs; change fabric.hosts or fabric.gpus_per_host",
                          e->ranks, e->hosts, fabric->hosts, fabric->host.gpus);
    return RW_OK;
}

static bool has_key(const rw_node *map, const char *key) {
    for (const rw_node *node = map ? map->first : NULL; node; node = node->next)
        if (node->key && strcasecmp(node->key, key) == 0)
            return true;
    return false;
}

/* A lone job that is a collective, or not yet anything, lends its other keys. */
static const rw_node *lending_job(const rw_node *jobs) {
    const rw_node *job = jobs && jobs->kind == RW_LIST && jobs->count == 1 ? jobs->first : NULL;
    return has_key(job, "model") || has_key(job, "flows") || has_key(job, "file") ||
                   has_key(job, "pattern")
               ? NULL
               : job;
}

static void place_ranks(const rw_explanation *e, rw_predictor *p, const rw_fabric *fabric) {
    if (rw_divide_up(e->ranks, fabric->host.gpus) == e->hosts) {
        rw_predictor_set(p, "jobs.0.gpus", "0-%u", e->ranks - 1);
        return;
    }
    rw_predictor_set(p, "jobs.0.gpus", "[]");
    for (uint32_t host = 0; host < e->hosts; host++) {
        uint32_t first = host * fabric->host.gpus;
        uint32_t count = (uint32_t)(rw_part_start(e->ranks, e->hosts, host + 1) -
                                    rw_part_start(e->ranks, e->hosts, host));
        rw_predictor_set(p, rw_arena_print(&p->arena, "jobs.0.gpus.%u", host), "%u-%u", first,
                         first + count - 1);
    }
}

static void make_job(const rw_explanation *e, rw_predictor *p, const rw_scenario *design) {
    const rw_node *lender = lending_job(design->top.jobs);
    for (size_t i = 0; i < e->override_count; i++)
        p->out_of_memory |= !RW_PUSH(p->settings, e->overrides[i]);
    if (!lender)
        rw_predictor_set(p, "jobs", "[]");
    rw_predictor_set(p, "jobs.0.collective", "%s", rw_collective_names[e->collective]);
    rw_predictor_set(p, "jobs.0.repeat", "1");
    rw_predictor_set(p, "jobs.0.start", "0");
    if (!has_key(lender, "algorithm"))
        rw_predictor_set(p, "jobs.0.algorithm", "nccl");
    if (!has_key(lender, "gpus"))
        place_ranks(e, p, &design->fabric);
    if (design->top.engine == RW_AUTO_ENGINE)
        rw_predictor_set(p, "engine", "flow");
}

static int compare_rows(const void *left, const void *right) {
    const rw_explained_row *a = left, *b = right;
    return a->size != b->size ? RW_COMPARE(a->size, b->size) : RW_COMPARE(a->measured, b->measured);
}

static rw_status predict_rows(rw_explanation *e, rw_predictor *p, double *median_error,
                              rw_diag *diag) {
    double errors[RW_MAX_LOG_ROWS];
    size_t count = e->rows.count, warnings = diag->warning_count;
    rw_prediction prediction = {0};
    for (size_t i = 0; i < count; i++) {
        rw_explained_row *row = &e->rows.items[i];
        diag->warning_count = warnings; /* Those of the largest size stay. */
        if (!p->interrupted && (!i || row[-1].size != row->size))
            RW_TRY(rw_predict(p, row->size, &prediction, diag));
        row->predicted = prediction.time;
        row->algorithm = prediction.algorithm;
        errors[i] = fabs((double)row->predicted / (double)row->measured - 1);
    }
    qsort(errors, count, sizeof *errors, rw_compare_reals);
    *median_error = (errors[(count - 1) / 2] + errors[count / 2]) / 2;
    return RW_OK;
}

static rw_status explain(rw_explanation *e, rw_predictor *p, const rw_nccl_log *log,
                         const rw_scenario *design, rw_diag *diag) {
    RW_TRY(settle_collective(e, log, diag));
    RW_TRY(settle_ranks(e, log, &design->fabric, diag));
    for (const rw_log_row *row = log->rows.items; row < log->rows.items + log->rows.count; row++)
        if (!RW_PUSH(e->rows, (rw_explained_row){row->size, row->time, 0, NULL}))
            return rw_fail_memory(diag);
    qsort(e->rows.items, e->rows.count, sizeof *e->rows.items, compare_rows);
    make_job(e, p, design);
    size_t warnings = diag->warning_count;
    RW_TRY(predict_rows(e, p, &e->median_error, diag));
    RW_TRY(rw_examine_gap(e, p, design, diag));
    if (!e->fit || e->gap == RW_UNPREDICTED)
        return RW_OK;
    RW_TRY(rw_fit(e, p, design, diag));
    diag->warning_count = warnings;
    return predict_rows(e, p, &e->fitted_error, diag);
}

rw_status rw_explain(rw_explanation *e, const rw_run_options *options, rw_diag *diag) {
    rw_collective wanted =
        e->collective_name ? rw_collective_named(e->collective_name) : RW_COLLECTIVES;
    if (e->collective_name && (wanted == RW_COLLECTIVES || wanted == RW_BARRIER))
        return rw_fail(diag, RW_EINPUT,
                       "--collective: '%.60s' is none of allreduce, allgather, reducescatter, "
                       "alltoall, alltoallv, broadcast, reduce and sendrecv",
                       e->collective_name);
    rw_scenario *design = NULL;
    RW_TRY(rw_scenario_load_design(e->scenario, e->overrides, e->override_count, false, &design,
                                   diag));
    rw_nccl_log log;
    rw_predictor predictor = {e->scenario, .options = options};
    rw_status status = rw_read_nccl_log(e->log, wanted, &log, diag);
    if (status == RW_OK)
        status = explain(e, &predictor, &log, design, diag);
    e->interrupted = predictor.interrupted;
    rw_predictor_free(&predictor);
    free(log.rows.items);
    rw_scenario_free(design);
    return status;
}

void rw_explanation_free(rw_explanation *e) {
    free(e->rows.items);
    free(e->findings.items);
    rw_arena_free(&e->arena);
}
