#include "scenario/training_keys.h"

#include <stdlib.h>
#include <string.h>

#include "scenario/job_traits.h"
#include "scenario/megatron_keys.h"
#include "scenario/model_keys.h"
#include "scenario/training_checks.h"

/* The names follow the order of rw_sharding. The extra one, fsdp, is a synonym of zero3. */
static const char *sharding_name(uint32_t index) {
    return (const char *[]){"none", "zero1", "zero2", "zero3", "fsdp", NULL}[index];
}

/* These names follow the order of their enums too. */
static const char *precision_name(uint32_t index) {
    return (const char *[]){"bf16", "fp8", "fp4", NULL}[index];
}

static const char *attention_name(uint32_t index) {
    return (const char *[]){"flash", "plain", NULL}[index];
}

static const char *recompute_name(uint32_t index) {
    return (const char *[]){"none", "selective", "full", NULL}[index];
}

static const char *schedule_name(uint32_t index) {
    return (const char *[]){"1f1b", "gpipe", "zero-bubble", "dualpipe", NULL}[index];
}

static const char *dispatch_name(uint32_t index) {
    return (const char *[]){"plain", "merged", NULL}[index];
}

static const char *software_name(uint32_t index) {
    return rw_software_at(index) ? rw_software_at(index)->name : NULL;
}

#define AT(field) offsetof(rw_job_settings, field)

static const rw_key keys[] = {
    {"parallel.tensor", RW_KEY_COUNT, AT(training.parallel.tensor), 1, RW_MAX_GPUS, .fallback = "1",
     .needs = MODEL,
     .help = "The tensor-parallel size: the number of GPUs that split each weight matrix"},
    {"parallel.context", RW_KEY_COUNT, AT(training.parallel.context), 1, RW_MAX_GPUS,
     .fallback = "1", .needs = MODEL,
     .help = "The context-parallel size: the number of GPUs that split each sequence, and pass its "
             "keys and values round a ring"},
    {"parallel.pipeline", RW_KEY_COUNT, AT(training.parallel.pipeline), 1, RW_MAX_GPUS,
     .fallback = "1", .needs = MODEL,
     .help = "The pipeline-parallel size: the number of stages that split the layers"},
    {"parallel.data", RW_KEY_COUNT, AT(training.parallel.data), 1, RW_MAX_GPUS,
     .derived = "as many as the GPUs hold", .needs = MODEL,
     .help = "The data-parallel size: the number of replicas of the model. The job uses tensor x "
             "context x pipeline x data GPUs"},
    {"parallel.expert", RW_KEY_COUNT, AT(training.parallel.expert), 1, RW_MAX_GPUS, .fallback = "1",
     .needs = MODEL,
     .help = "The expert-parallel size: the number of GPUs among which a layer's experts are "
             "shared out. expert x expert_tensor must divide tensor x context x data"},
    {"parallel.expert_tensor", RW_KEY_COUNT, AT(training.parallel.expert_tensor), 1, RW_MAX_GPUS,
     .derived = "parallel.tensor", .needs = MODEL | ROUTED,
     .help = "The number of GPUs that split each expert's matrices"},
    {"global_batch", RW_KEY_COUNT, AT(training.global_batch), 1, 1 << 30,
     .derived = "microbatches x microbatch_size x data", .needs = MODEL,
     .help = "The number of sequences in a step, in place of microbatches. Where it does not "
             "divide evenly, some replicas have one microbatch more"},
    {"microbatches", RW_KEY_COUNT, AT(training.microbatches), 1, 1 << 20,
     .derived = "one for each stage", .needs = MODEL | COUNTED_MICROBATCHES,
     .help = "The number of microbatches that each replica processes in one step"},
    {"microbatch_size", RW_KEY_COUNT, AT(training.microbatch_size), 1, 1 << 20, .fallback = "1",
     .needs = MODEL, .help = "The number of sequences in a microbatch"},
    {"tflops", RW_KEY_REAL, AT(training.tflops), 0.001, 1e9,
     .derived = "a model's kernels are timed one by one; for a trace, the GPU's speed on a large "
                "matrix product",
     .needs = OPERATIONS,
     .help = "A flat speed that each GPU sustains while it computes, in TFLOP/s"},
    {"software", RW_KEY_CHOICE, AT(training.software),
     .derived = "megatron-core; ideal on the ideal GPU", .choice = software_name, .needs = MODEL,
     .help = "The generation of training software. It sets how well kernels are fused and "
             "launched, the size of a gradient, and what traffic can be hidden"},
    {"precision", RW_KEY_CHOICE, AT(training.precision), .fallback = "bf16",
     .choice = precision_name, .needs = MODEL,
     .help = "The format of the inputs to the layers' matrix products. fp16 counts as bf16, and "
             "MXFP8 as fp8"},
    {"attention", RW_KEY_CHOICE, AT(training.attention), .fallback = "flash",
     .choice = attention_name, .needs = MODEL,
     .help = "The attention kernel. flash is fused and skips the masked half; plain writes every "
             "score to memory"},
    {"recompute", RW_KEY_CHOICE, AT(training.recompute), .fallback = "none",
     .choice = recompute_name, .needs = MODEL,
     .help = "What the backward pass computes again, in place of keeping it in memory: the cheap "
             "parts of a layer, or all of it"},
    {"schedule", RW_KEY_CHOICE, AT(training.schedule), .fallback = "1f1b", .choice = schedule_name,
     .needs = MODEL | STAGES,
     .help = "The order of each pipeline stage's forward and backward passes"},
    {"interleave", RW_KEY_COUNT, AT(training.interleave), 1, 65536, .fallback = "1",
     .needs = MODEL | STAGES | ONE_DIRECTION,
     .help = "The number of separate chunks of layers on each pipeline stage, or virtual stages. "
             "They need not divide the layers"},
    {"sequence_parallel", RW_KEY_FLAG, AT(training.sequence_parallel), .fallback = "true",
     .needs = MODEL | TENSORS,
     .help = "Whether tensor parallelism uses an all-gather and a reduce-scatter in place of each "
             "all-reduce"},
    {"overlap.tensor", RW_KEY_FLAG, AT(training.overlap.tensor), .fallback = "false",
     .needs = MODEL | TENSORS,
     .help = "Whether tensor-parallel traffic runs beside the matrix products that it feeds"},
    {"overlap.expert", RW_KEY_FLAG, AT(training.overlap.expert), .fallback = "false",
     .needs = MODEL | SPREAD_EXPERTS | ALTERNATES,
     .help = "Whether one microbatch's dispatch and combine run beside another's computing"},
    {"overlap.data", RW_KEY_FLAG, AT(training.overlap.data), .fallback = "true",
     .needs = MODEL | REPLICAS,
     .help = "Whether gradients are reduced, and sharded weights gathered, beside computing"},
    {"dispatch", RW_KEY_CHOICE, AT(training.dispatch),
     .derived = "merged for tuned-2025 and tuned-2026, otherwise plain", .choice = dispatch_name,
     .needs = MODEL | SPREAD_EXPERTS,
     .help = "How tokens reach their experts. plain sends a copy for each expert. merged sends one "
             "for each NVLink domain, as DeepEP does"},
    {"sharding", RW_KEY_CHOICE, AT(sharding), .fallback = "none", .choice = sharding_name,
     .needs = MODEL | REPLICAS,
     .help = "What the data-parallel replicas split among them. zero1 splits the optimiser's "
             "state, zero2 also the gradients, and zero3 or fsdp also the weights"},
    {"shard_group", RW_KEY_COUNT, AT(training.shard_group), 1, RW_MAX_GPUS,
     .derived = "context x data", .needs = MODEL | REPLICAS | SHARDED,
     .help = "The number of replicas over which that state is sharded. With fewer than all, as in "
             "hybrid sharding, the groups all-reduce their shards of the gradients"},
    {"bucket", RW_KEY_SIZE, AT(training.bucket), 1, RW_MAX_SIZE, .fallback = "256MiB",
     .needs = MODEL | REPLICAS,
     .help =
         "A rank starts to reduce its gradients each time that this many bytes of them are ready"},
    {"checkpoint.size", RW_KEY_SIZE, AT(training.checkpoint), 1, RW_MAX_SIZE, .fallback = "none",
     .zero_word = "none", .needs = MODEL,
     .help = "The bytes that each rank sends to storage after each step"},
    {"checkpoint.to", RW_KEY_NODE, AT(storage), .derived = "the job's next host",
     .needs = MODEL | CHECKPOINTS,
     .help = "The GPUs whose NICs stand in for the storage servers, written as in gpus. Ranks take "
             "them in turn"},
};

const rw_key_table rw_training_keys = {"a job", keys, RW_LENGTH(keys), NULL};

uint32_t rw_training_traits(const rw_training *t) {
    const rw_parallel *p = &t->parallel;
    bool has_replicas =
        p->context * p->data > 1 || rw_stage_ranks(p) > p->expert * p->expert_tensor;
    return MODEL | (t->tflops > 0 ? OPERATIONS : 0) | (p->tensor > 1 ? TENSORS : 0) |
           (p->pipeline > 1 ? STAGES : 0) | (has_replicas ? REPLICAS : 0) |
           (p->expert > 1 ? UNEVEN | SPREAD_EXPERTS : 0) |
           (t->schedule == RW_GPIPE ? 0 : ALTERNATES) | (t->checkpoint ? CHECKPOINTS : 0) |
           (t->model.experts ? ROUTED : 0) | (t->global_batch ? 0 : COUNTED_MICROBATCHES) |
           (t->sharding ? SHARDED : 0) | (t->schedule == RW_DUALPIPE ? 0 : ONE_DIRECTION);
}

/* The keys then hold all that the script gave, so the saved scenario does not name it. */
static rw_status read_megatron(const rw_job_reader *r, rw_job_settings *s, uint32_t gpus) {
    rw_megatron_arguments script = {0};
    rw_status status =
        rw_read_megatron(s->megatron, rw_where_given(&s->section, "megatron"), &script, r->diag);
    if (status == RW_OK)
        status = rw_check_megatron_flags(&script, r->diag);
    if (status == RW_OK)
        status = rw_read_model(&s->model, &script, &s->training.model, r->arena, r->diag);
    if (status == RW_OK)
        status = rw_preset_megatron_job(&script, s, gpus, r->diag);
    rw_megatron_free(&script);
    s->megatron = NULL;
    return status;
}

/* Reads the model, and sets the defaults that follow from the GPU and the software. */
static rw_status read_training(const rw_job_reader *r, rw_job_settings *s, uint32_t gpus) {
    rw_training *t = &s->training;
    t->gpu = r->workload->fabric->gpu;
    RW_TRY(rw_section_preset(&s->section,
                             rw_has_library(t->gpu) ? "software=megatron-core" : "software=ideal",
                             r->diag));
    if (!rw_given(&s->section, "dispatch"))
        t->dispatch = RW_NONE;
    RW_TRY(s->megatron ? read_megatron(r, s, gpus)
                       : rw_read_model(&s->model, NULL, &t->model, r->arena, r->diag));
    if (t->dispatch == RW_NONE)
        t->dispatch =
            rw_software_at(t->software)->merges_dispatch ? RW_MERGED_DISPATCH : RW_PLAIN_DISPATCH;
    t->sharding = RW_MIN(s->sharding, RW_SHARD_WEIGHTS);
    if (rw_running_precision(t) != t->precision)
        rw_warn(r->diag, rw_where_given(&s->section, "precision"),
                "the %s has no %s arithmetic, so the step runs in %s", t->gpu->name,
                precision_name(t->precision), precision_name(rw_running_precision(t)));
    return RW_OK;
}

/* `model` is as the user wrote it. A limit from a preset or a file gets no warning. */
static void warn_of_idle_limit(const rw_node *model, const rw_training *t, rw_diag *diag) {
    bool merges = t->dispatch == RW_MERGED_DISPATCH && t->parallel.expert > 1;
    if (!model || merges || !t->model.experts || !t->model.domains_per_token)
        return;
    for (const rw_node *node = model->first; node; node = node->next)
        if (!strcmp(node->key, "domains_per_token"))
            rw_warn(diag, node->where,
                    "domains_per_token has no effect, since it needs 'dispatch: merged' and "
                    "parallel.expert above 1");
}

static void warn_of_memory(const rw_job_settings *s, rw_diag *diag) {
    const rw_training *t = &s->training;
    const rw_memory *m = &t->memory;
    if (rw_memory_fits(m))
        return;
    bool is_state = m->activations < rw_peak_memory(m) / 2;
    const char *fix = is_state ? (t->sharding < RW_SHARD_WEIGHTS && rw_training_traits(t) & REPLICAS
                                      ? "shard more with 'sharding', or "
                                      : "")
                               : (t->recompute < RW_RECOMPUTE_FULL ? "set 'recompute', or " : "");
    rw_warn(diag, s->section.where,
            "the step needs %.0f GB of memory on its fullest GPU, %.0f GB of it for activations, "
            "and the %s has %.0f GB (%.0f GiB); %sraise parallel.tensor or parallel.%s",
            rw_peak_memory(m) / 1e9, m->activations / 1e9, t->gpu->name, m->capacity / 1e9,
            m->capacity / RW_GIB, fix, is_state ? "pipeline" : "context");
}

rw_status rw_add_model(const rw_job_reader *r, rw_job_settings *s, rw_job *job, bool packed,
                       const rw_collective_options *options) {
    const rw_node *written = s->model;
    RW_TRY(read_training(r, s, job->ranks));
    warn_of_idle_limit(written, &s->training, r->diag);
    RW_TRY(rw_complete_training(&s->section, &s->training, r->workload, job, r->diag));
    RW_TRY(rw_lay_out(r->workload, job, &s->training.parallel, packed, r->diag));
    rw_job storage = {0};
    rw_status status =
        s->storage ? rw_read_gpus(s->storage, r->workload->fabric, &storage, r->diag) : RW_OK;
    if (status == RW_OK)
        status = rw_make_training(r->workload, job, &s->training, storage.gpus, storage.ranks,
                                  options, r->diag);
    free(storage.gpus);
    if (status == RW_OK)
        warn_of_memory(s, r->diag);
    return status;
}
