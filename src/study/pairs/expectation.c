/* Predicts each test, by simulating the first of its shape. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/formatted.h"
#include "result/link_loads.h"
#include "study/health.h"
#include "study/log_adoption.h"
#include "study/pairs/analysis.h"
#include "workload/dictionary.h"

/* The real switches' hashes are unknown, so a hashed test is predicted with this many. */
enum { HASH_SEEDS = 16 };

typedef struct {
    rw_pair_analysis *analysis;
    rw_pair_study *study;
    rw_predictor predictor;
    size_t kind_settings; /* The predictor's number of settings before a test adds its own. */
    rw_dictionary shapes; /* By signature: the shape's index plus 1. */
    RW_VECTOR(uint64_t) signature;
    const rw_pair_test *test; /* The one being simulated. */
    bool leaves_its_leaves;   /* Some of its traffic has a choice of paths. */
    rw_diag *diag;
} forecaster;

static uint32_t gpu_at(const rw_fabric *fabric, const rw_pair_test *test, size_t seat) {
    uint32_t each = fabric->host.gpus;
    return test->hosts[test->seats[seat] / each] * each + test->seats[seat] % each;
}

/* Adds a number that tells which ranks share the thing `key`, but not which thing it is. */
static bool sign_sharing(forecaster *f, rw_map *seen, uint64_t key) {
    uint32_t before = seen->count;
    rw_map_entry *entry = rw_map_add(seen, key);
    if (entry && seen->count > before)
        entry->number = before;
    return entry && RW_PUSH(f->signature, entry->number);
}

/* A test's signature has, for each rank, which others share its NVLink domain, NIC, leaf and pod,
 * and the capacity out of each of those. The scenario's own faults may hit any one test. */
static bool sign(forecaster *f, const rw_pair_test *test) {
    const rw_model *model = &f->study->design->model;
    const rw_fabric *fabric = &model->fabric;
    rw_map seen = {0};
    f->signature.count = 0;
    bool ok = RW_PUSH(f->signature, test->kind);
    for (size_t seat = 0; ok && seat < (size_t)test->groups * test->ranks; seat++) {
        uint32_t gpu = gpu_at(fabric, test, seat), nic = rw_nic_of_gpu(fabric, gpu);
        ok = RW_PUSH(f->signature, model->faults.list.count ? gpu : 0) &&
             RW_PUSH(f->signature, (uint64_t)test->seats[seat] << 32 | nic % fabric->host.nics) &&
             sign_sharing(f, &seen, (uint64_t)RW_MAX_LEVELS << 32 | rw_domain_of_gpu(fabric, gpu));
        for (uint32_t level = 0; ok && level < model->regions.levels; level++) {
            uint32_t region = model->regions.region_of[level][nic];
            ok = sign_sharing(f, &seen, (uint64_t)level << 32 | region) &&
                 RW_PUSH(f->signature, (uint64_t)model->regions.capacity[level][region]);
        }
    }
    free(seen.entries);
    return ok;
}

static void place_jobs(forecaster *f, const rw_pair_test *test) {
    enum { GPU_BYTES = 12 };
    rw_predictor *p = &f->predictor;
    size_t size = (size_t)test->ranks * GPU_BYTES;
    char *text = malloc(size);
    p->out_of_memory |= !text;
    for (uint32_t group = 0; text && group < test->groups; group++) {
        size_t used = 0, first = (size_t)group * test->ranks;
        for (size_t seat = first; seat < first + test->ranks; seat++)
            used += (size_t)snprintf(text + used, size - used, ",%u",
                                     gpu_at(f->analysis->fabric, test, seat));
        rw_predictor_set(p, rw_arena_print(&p->arena, "jobs.%u.gpus", group), "%s", text + 1);
    }
    free(text);
}

/* Keeps the bytes between the test's NICs, by their places in it. */
static rw_status note_traffic(void *context, const rw_result *result, rw_diag *diag) {
    forecaster *f = context;
    const rw_fabric *fabric = &result->model->fabric;
    const rw_regions *regions = &result->model->regions;
    uint32_t each = fabric->host.nics, *place = RW_NEW(uint32_t, fabric->hosts);
    rw_map pairs = {0};
    bool ok = place != NULL;
    for (uint32_t i = 0; ok && i < f->test->host_count; i++)
        place[f->test->hosts[i]] = i;
    for (size_t i = 0; ok && i < result->traffic.count; i++) {
        rw_nic_pair nics = rw_nics_of(fabric, &result->traffic.items[i]);
        if (nics.from == nics.to)
            continue;
        rw_nic_traffic added = {place[nics.from / each] * each + nics.from % each,
                                place[nics.to / each] * each + nics.to % each, 0};
        rw_map_entry *entry = rw_map_add(&pairs, (uint64_t)added.from << 32 | added.to);
        if (entry && !entry->number && RW_PUSH(f->analysis->traffic, added))
            entry->number = f->analysis->traffic.count;
        ok = entry && entry->number;
        if (ok)
            f->analysis->traffic.items[entry->number - 1].bytes +=
                (double)result->traffic.items[i].bytes;
        f->leaves_its_leaves |= rw_ports_of(fabric, nics.from) > 1 ||
                                (regions->levels > 1 && regions->region_of[1][nics.from] !=
                                                            regions->region_of[1][nics.to]);
    }
    free(place);
    free(pairs.entries);
    return ok ? RW_OK : rw_fail_memory(diag);
}

/* Replaces the prediction by the geometric mean over several hashes. */
static rw_status vary_hashes(forecaster *f, rw_test_shape *shape) {
    double sum = log((double)shape->predicted), squares = sum * sum, count = 1;
    size_t settings = f->predictor.settings.count;
    for (uint64_t i = 1; i < HASH_SEEDS; i++) {
        rw_time time = 0;
        rw_predictor_set(&f->predictor, "seed", "%" PRIu64,
                         (f->study->design->model.seed + i) % INT64_MAX);
        RW_TRY(rw_try_prediction(&f->predictor, f->test->size, &time, f->diag));
        f->predictor.settings.count = settings;
        double logarithm = time ? log((double)time) : 0;
        sum += logarithm;
        squares += logarithm * logarithm;
        count += time > 0;
    }
    shape->predicted = (rw_time)round(exp(sum / count));
    shape->spread = sqrt(fmax(squares / count - (sum / count) * (sum / count), 0));
    return RW_OK;
}

static rw_status simulate_shape(forecaster *f, const rw_pair_test *test) {
    rw_pair_analysis *a = f->analysis;
    rw_predictor *p = &f->predictor;
    rw_test_shape shape = {.first_traffic = a->traffic.count};
    rw_prediction prediction = {0};
    f->test = test;
    f->leaves_its_leaves = false;
    p->settings.count = f->kind_settings;
    place_jobs(f, test);
    p->inspect = note_traffic;
    size_t warnings = f->diag->warning_count;
    RW_TRY(rw_predict(p, test->size, &prediction, f->diag));
    p->inspect = NULL;
    /* Only the first shape's warnings are kept, since the others' would repeat them. */
    f->diag->warning_count = a->shapes.count ? warnings : f->diag->warning_count;
    if (!prediction.time && !p->interrupted)
        return rw_fail_at(f->diag, test->where,
                          "this test stalls in the scenario, so it has no prediction; remove the "
                          "scenario's faults");
    shape.predicted = prediction.time;
    shape.traffic_count = a->traffic.count - shape.first_traffic;
    if (a->hashes && f->leaves_its_leaves && !p->interrupted)
        RW_TRY(vary_hashes(f, &shape));
    return RW_PUSH(a->shapes, shape) ? RW_OK : rw_fail_memory(f->diag);
}

static rw_status predict_test(forecaster *f, rw_pair_test *test) {
    uint32_t *shape = sign(f, test) ? rw_dictionary_add(&f->shapes, f->signature.items,
                                                        f->signature.count * sizeof(uint64_t))
                                    : NULL;
    if (!shape)
        return rw_fail_memory(f->diag);
    if (!*shape)
        RW_TRY(simulate_shape(f, test));
    *shape = *shape ? *shape : (uint32_t)f->analysis->shapes.count;
    test->shape = *shape - 1;
    test->predicted = f->analysis->shapes.items[test->shape].predicted;
    return RW_OK;
}

/* Gives the predictor the scenario, what the kind's logs add to it, and its jobs. */
static rw_status set_up_kind(forecaster *f, const rw_test_kind *kind, rw_explanation *adoption) {
    const rw_pair_study *study = f->study;
    const rw_pair_test *first = &study->tests.items[kind->first_test];
    rw_predictor *p = &f->predictor;
    p->settings.count = 0;
    p->jobs = first->groups;
    p->aggregation = kind->aggregation;
    for (size_t i = 0; i < study->source.override_count; i++)
        p->out_of_memory |= !RW_PUSH(p->settings, study->source.overrides[i]);
    adoption->log = first->where.file;
    adoption->collective = first->collective;
    RW_TRY(rw_adopt_log_setup(adoption, p, &kind->setup, study->design, f->diag));
    rw_predictor_set(p, "jobs", "[]");
    if (study->design->model.engine == RW_AUTO_ENGINE)
        rw_predictor_set(p, "engine", "flow");
    rw_predictor_set_jobs(p, "collective", rw_collective_names[first->collective]);
    rw_predictor_set_jobs(p, "algorithm", "nccl");
    place_jobs(f, first);
    RW_TRY(rw_check_adopted_algorithm(adoption, p, f->diag));
    f->kind_settings = p->settings.count;
    return RW_OK;
}

static rw_status predict_kind(forecaster *f, uint32_t index, rw_explanation *adoption) {
    rw_pair_study *study = f->study;
    rw_test_kind *kind = &f->analysis->kinds.items[index];
    size_t warnings = f->diag->warning_count;
    rw_health_basis basis = {.has_library = true};
    RW_TRY(set_up_kind(f, kind, adoption));
    rw_drop_repeated_warnings(f->diag, warnings);
    RW_TRY(rw_try_prediction(&f->predictor, 1, &basis.tiny, f->diag));
    for (size_t i = kind->first_test; i < study->tests.count && !f->predictor.interrupted; i++)
        if (study->tests.items[i].kind == index)
            RW_TRY(predict_test(f, &study->tests.items[i]));
    rw_time predicted = RW_MAX(study->tests.items[kind->first_test].predicted, 1);
    kind->limit = log(rw_normal_bandwidth(&basis, predicted).slowest);
    return RW_OK;
}

rw_status rw_predict_pair_tests(rw_pair_analysis *a) {
    const rw_network_settings *network = &a->study->design->model.network;
    const rw_balance_ops *balance = network->transport.balance;
    forecaster f = {a, a->study, {a->study->source, .options = a->options}, .diag = a->diag};
    rw_status status = RW_OK;
    f.predictor.context = &f;
    a->hashes =
        !balance->choose && !balance->cost_of_piece && !network->switching.forwarding->select;
    for (uint32_t i = 0; status == RW_OK && !f.predictor.interrupted && i < a->kinds.count; i++) {
        rw_explanation adoption = {.fit = false};
        if (a->kinds.items[i].first_test != RW_NONE)
            status = predict_kind(&f, i, &adoption);
        rw_explanation_free(&adoption);
    }
    a->study->interrupted = f.predictor.interrupted;
    rw_predictor_free(&f.predictor);
    rw_dictionary_clear(&f.shapes);
    free(f.signature.items);
    return status;
}
