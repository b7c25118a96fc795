#include "study/search/layouts.h"

#include <stdlib.h>
#include <string.h>

#include "scenario/training_checks.h"
#include "scenario/training_keys.h"

enum {
    MOST_CHOICES = 64,
    MOST_TENSOR = 16,            /* Or an NVLink domain, if that is more. */
    LEAST_CONTEXT_TOKENS = 1024, /* Of a sequence, on each GPU. */
    MOST_MICROBATCH_SIZE = 32,
    MOST_INTERLEAVE = 32
};

/* The values to try for one key. */
typedef struct {
    uint32_t count, items[MOST_CHOICES];
} choices;

typedef struct {
    rw_search *search;
    rw_layout_space *space;
    const rw_fabric *fabric;
    rw_job job;       /* Has all the job's GPUs. */
    rw_diag *scratch; /* For the messages of layouts that are not valid. */
    bool is_short_of_memory;
} lister;

/* The divisors of `whole` up to `most`, unless the key is fixed. */
static choices divisors(const lister *l, rw_layout_key key, uint32_t whole, uint32_t most) {
    choices found = {0};
    if (l->space->fixed.of[key] != RW_NONE)
        return (choices){1, {l->space->fixed.of[key]}};
    for (uint32_t n = 1; n <= RW_MIN(whole, RW_MAX(most, 1)) && found.count < MOST_CHOICES; n++)
        if (whole % n == 0)
            found.items[found.count++] = n;
    return found;
}

/* Of the counts that give the longest chunk equally many layers, only the least is tried. */
static choices interleaves(const lister *l, const rw_training *t) {
    choices found = {1, {1}};
    if (t->parallel.pipeline == 1 || t->schedule == RW_DUALPIPE)
        return found;
    if (l->space->fixed.of[RW_LAYOUT_INTERLEAVE] != RW_NONE)
        return (choices){1, {l->space->fixed.of[RW_LAYOUT_INTERLEAVE]}};
    uint64_t layers = rw_divide_up(t->model.layers, t->parallel.pipeline);
    for (uint32_t n = 2; n <= RW_MIN(layers, MOST_INTERLEAVE); n++)
        if (rw_divide_up(layers, n) < rw_divide_up(layers, n - 1))
            found.items[found.count++] = n;
    return found;
}

static bool is_allowed(const lister *l, const rw_layout *layout, rw_layout_key key) {
    return l->space->fixed.of[key] == RW_NONE || l->space->fixed.of[key] == layout->of[key];
}

static void count_rejected(lister *l, rw_rejection rejection) {
    l->search->tried++;
    l->search->rejected[rejection]++;
}

static void add_candidate(lister *l, const rw_layout *layout, const rw_unit_estimates *units) {
    rw_training t = rw_training_with(l->space, layout);
    if (rw_may_fit(&t))
        l->is_short_of_memory |= !RW_PUSH(
            l->space->candidates,
            (rw_layout_candidate){*layout, .estimate = rw_estimate_step(&t, units, l->fabric)});
    else
        count_rejected(l, RW_REJECTED_MEMORY);
}

/* Chooses the recomputation, the interleaving and the sharding. */
static void list_schedules(lister *l, rw_layout layout) {
    rw_training t = rw_training_with(l->space, &layout);
    rw_step_traffic traffic = rw_size_traffic(&t, l->fabric, &l->job, false);
    choices chunks = interleaves(l, &t);
    bool has_replicas =
        rw_replicas(&t, RW_DENSE_WEIGHTS) > 1 || rw_replicas(&t, RW_EXPERT_WEIGHTS) > 1;
    uint32_t *of = layout.of;
    for (t.recompute = 0; t.recompute <= RW_RECOMPUTE_FULL; t.recompute++) {
        of[RW_LAYOUT_RECOMPUTE] = t.recompute;
        if (!is_allowed(l, &layout, RW_LAYOUT_RECOMPUTE))
            continue;
        rw_unit_estimates units = rw_estimate_units(&t, &traffic, l->fabric);
        for (uint32_t i = 0; i < chunks.count; i++)
            for (uint32_t level = 0; level <= (has_replicas ? RW_SHARD_WEIGHTS : RW_NO_SHARDS);
                 level++) {
                of[RW_LAYOUT_INTERLEAVE] = chunks.items[i];
                of[RW_LAYOUT_SHARDING] = level;
                if (!has_replicas || is_allowed(l, &layout, RW_LAYOUT_SHARDING))
                    add_candidate(l, &layout, &units);
            }
    }
}

static void list_microbatches(lister *l, rw_layout layout) {
    const rw_scenario *probe = l->space->probe;
    rw_training t = rw_training_with(l->space, &layout);
    l->scratch->warning_count = 0;
    if (rw_complete_training(&probe->job_settings->section, &t, &probe->model.workload, &l->job,
                             l->scratch) != RW_OK) {
        count_rejected(l, RW_REJECTED_SPLIT);
        return;
    }
    uint32_t batch = l->space->training.global_batch, for_each = batch / layout.of[RW_LAYOUT_DATA];
    choices sizes =
        divisors(l, RW_LAYOUT_MICROBATCH_SIZE, batch, RW_MIN(for_each, MOST_MICROBATCH_SIZE));
    for (uint32_t i = 0; i < sizes.count; i++) {
        layout.of[RW_LAYOUT_MICROBATCH_SIZE] = sizes.items[i];
        if (sizes.items[i] > for_each)
            count_rejected(l, RW_REJECTED_BATCH);
        else
            list_schedules(l, layout);
    }
}

/* An expert is whole on one GPU, or split as the other weights are. */
static void list_experts(lister *l, rw_layout layout) {
    uint32_t experts = l->space->training.model.experts, tensor = layout.of[RW_LAYOUT_TENSOR];
    uint32_t fixed = l->space->fixed.of[RW_LAYOUT_EXPERT_TENSOR];
    choices spreads = divisors(l, RW_LAYOUT_EXPERT, RW_MAX(experts, 1),
                               l->job.ranks / layout.of[RW_LAYOUT_PIPELINE]);
    choices splits = experts && fixed != RW_NONE
                         ? (choices){1, {fixed}}
                         : (choices){experts && tensor > 1 ? 2 : 1, {tensor, 1}};
    for (uint32_t i = 0; i < spreads.count; i++)
        for (uint32_t j = 0; j < splits.count; j++) {
            layout.of[RW_LAYOUT_EXPERT] = spreads.items[i];
            layout.of[RW_LAYOUT_EXPERT_TENSOR] = splits.items[j];
            list_microbatches(l, layout);
        }
}

static void list_stages(lister *l, uint32_t tensor, uint32_t context) {
    uint32_t gpus = l->job.ranks;
    choices stages = divisors(l, RW_LAYOUT_PIPELINE, RW_MAX(gpus / tensor / context, 1),
                              l->space->training.model.layers);
    for (uint32_t i = 0; i < stages.count; i++) {
        uint64_t replica = (uint64_t)tensor * context * stages.items[i];
        rw_layout layout = {{[RW_LAYOUT_TENSOR] = tensor,
                             [RW_LAYOUT_CONTEXT] = context,
                             [RW_LAYOUT_PIPELINE] = stages.items[i],
                             [RW_LAYOUT_DATA] = (uint32_t)(gpus / replica),
                             [RW_LAYOUT_MICROBATCH_SIZE] = 1,
                             [RW_LAYOUT_INTERLEAVE] = 1}};
        if (gpus % replica)
            count_rejected(l, RW_REJECTED_SPLIT);
        else if (is_allowed(l, &layout, RW_LAYOUT_DATA))
            list_experts(l, layout);
    }
}

/* Among equals, the one with the least parallelism, recomputation and sharding comes first. */
static int compare_candidates(const void *left, const void *right) {
    const rw_layout_candidate *a = left, *b = right;
    if (a->estimate.likely != b->estimate.likely)
        return RW_COMPARE(a->estimate.likely, b->estimate.likely);
    rw_layout_key key = 0;
    while (key + 1 < RW_LAYOUT_KEYS && a->layout.of[key] == b->layout.of[key])
        key++;
    return RW_COMPARE(a->layout.of[key], b->layout.of[key]);
}

rw_status rw_list_layouts(rw_search *search, rw_layout_space *space, rw_diag *diag) {
    rw_diag scratch;
    lister l = {search, space, &space->probe->model.fabric, .scratch = &scratch};
    rw_status status = rw_read_gpus(space->probe->job_settings->gpus, l.fabric, &l.job, diag);
    uint32_t gpus = status == RW_OK ? l.job.ranks : 0;
    choices tensors =
        divisors(&l, RW_LAYOUT_TENSOR, gpus, RW_MAX(MOST_TENSOR, l.fabric->nvlink_domain));
    for (uint32_t i = 0; gpus && i < tensors.count; i++) {
        choices contexts = divisors(&l, RW_LAYOUT_CONTEXT, RW_MAX(gpus / tensors.items[i], 1),
                                    space->training.model.sequence / LEAST_CONTEXT_TOKENS);
        for (uint32_t j = 0; j < contexts.count; j++)
            list_stages(&l, tensors.items[i], contexts.items[j]);
    }
    free(l.job.gpus);
    if (space->candidates.count)
        qsort(space->candidates.items, space->candidates.count, sizeof *space->candidates.items,
              compare_candidates);
    return l.is_short_of_memory ? rw_fail_memory(diag) : status;
}

void rw_layout_space_free(rw_layout_space *space) {
    rw_scenario_free(space->probe);
    free(space->candidates.items);
}
