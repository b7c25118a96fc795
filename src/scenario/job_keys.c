#include "scenario/job_keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash_table.h"
#include "scenario/job_traits.h"
#include "scenario/mechanism_keys.h"
#include "scenario/pattern_keys.h"
#include "scenario/training_keys.h"
#include "workload/formats/traffic_file.h"

enum { PACKED, RANDOM };

static const char *placement_name(uint32_t index) {
    return (const char *[]){[PACKED] = "packed", [RANDOM] = "random", NULL}[index];
}

static const char *collective_name(uint32_t index) {
    return index < RW_COLLECTIVES ? rw_collective_names[index] : NULL;
}

/* The values of the key `algorithm`: auto, nccl, and then each algorithm of the registry. */
enum { AUTO, NCCL, FIRST_ALGORITHM };

static const char *pattern_name(uint32_t index) {
    return (const char *[]){[RW_PERMUTATION] = "permutation",
                            [RW_INCAST] = "incast",
                            [RW_SHIFT] = "shift",
                            [RW_POISSON] = "poisson",
                            NULL}[index];
}

static const char *const traits[] = {
    "a collective",
    "a pattern",
    "a job with ranks, and a list of flows names its GPUs itself",
    "a collective that carries data, or a pattern without a cdf",
    "'collective: alltoallv', or a model with parallel.expert above 1",
    "'pattern: shift'",
    "'pattern: poisson'",
    "a stack that isolates tenants, or 'isolate: true'",
    "a collective, a model or a trace",
    "a model",
    "parallel.tensor above 1",
    "parallel.pipeline above 1",
    "parallel.data or parallel.context above 1",
    "checkpoint.size",
    "a model, or Chakra traces that give num_ops in place of durations",
    "a model with experts",
    "a job without global_batch, which sets the number of microbatches",
    "sharding",
    "a schedule other than dualpipe, whose stages each hold two chunks",
    "parallel.expert above 1",
    "a schedule other than gpipe, whose forward and backward passes never meet",
};

#define AT(field) offsetof(rw_job_settings, field)

static const rw_key keys[] = {
    {"name", RW_KEY_TEXT, AT(name), .derived = "job0, job1, ...",
     .help = "The job's name in the results"},
    {"start", RW_KEY_TIME, AT(start), 0, RW_MAX_START, .fallback = "0",
     .help = "When the job begins, from the start of the run"},
    {"weight", RW_KEY_REAL, AT(weight), 0.001, 1e6, .fallback = "1", .needs = TENANTS,
     .help =
         "With network.isolate, jobs share a contended switch port in proportion to their weights"},
    {"gpus", RW_KEY_NODE, AT(gpus), .derived = "all", .needs = HAS_RANKS,
     .help = "The GPUs that the job runs on: a number, a range such as 0-63, a range with a stride "
             "such as 0-63:8, or a list of those"},
    {"placement", RW_KEY_CHOICE, AT(placement), .fallback = "packed", .choice = placement_name,
     .needs = HAS_RANKS,
     .help = "How ranks map to the job's GPUs. packed takes them in order, and keeps a model's "
             "parallel groups close together. random shuffles them"},
    {"collective", RW_KEY_CHOICE, AT(collective), .choice = collective_name, .needs = COLLECTIVE,
     .help = "Makes the job this collective operation. A job has exactly one of collective, "
             "pattern, flows, file and model or megatron"},
    {"pattern", RW_KEY_CHOICE, AT(pattern), .choice = pattern_name, .needs = PATTERN,
     .help = "Makes the job a synthetic pattern of flows"},
    {"flows", RW_KEY_NODE, AT(flows),
     .help = "Makes the job a list of flows, each with from, to and size"},
    {"file", RW_KEY_PATH, AT(file),
     .help = "Makes the job replay an htsim matrix, HPCC flows, an AICB or GOAL file, or a folder "
             "of Chakra or PyTorch profiler traces"},
    {"model", RW_KEY_NODE, AT(model),
     .help = "Makes the job a training step of this model: the name of a preset, or a map of the "
             "model's keys"},
    {"megatron", RW_KEY_PATH, AT(megatron),
     .help = "Makes the job the training step of a Megatron-LM launch script, list of arguments or "
             "log, which is read and never run. It gives the defaults of the job's and the model's "
             "keys"},
    {"size", RW_KEY_SIZE, AT(size), 0, RW_MAX_SIZE,
     .derived = "required for a collective or pattern, but for barrier and cdf", .needs = SIZED,
     .help = "The size of a collective, as nccl-tests defines it, or of each flow of a pattern"},
    {"algorithm", RW_KEY_CHOICE, AT(algorithm), .derived = "auto for a collective, otherwise nccl",
     .needs = PROGRAMS,
     .help = "The algorithm of the job's collectives. auto takes the one with the least estimated "
             "time, and nccl does so among those that NCCL has"},
    {"repeat", RW_KEY_COUNT, AT(repeat), 1, 1e9, .fallback = "1", .needs = PROGRAMS,
     .help = "How many times the collective, training step or trace runs. Each rank begins again "
             "as soon as it has finished"},
    {"skew", RW_KEY_REAL, AT(skew), 0, 1, .derived = "1, or 0 for a model", .needs = UNEVEN,
     .help = "How uneven the messages of an alltoallv, or the loads of a model's experts, are. "
             "They range from 1 - skew to 1 + skew times their mean"},
    {"distance", RW_KEY_COUNT, AT(distance), 1, RW_MAX_GPUS, .fallback = "1", .needs = SHIFT,
     .help = "With pattern: shift, rank r sends to rank r + distance, modulo the number of ranks"},
    {"cdf", RW_KEY_PATH, AT(cdf), .choice = rw_sizes_name, .needs = POISSON,
     .help = "With pattern: poisson, the distribution of flow sizes: web-search, hadoop, storage, "
             "or a file in which each line has a size in bytes and its cumulative share"},
    {"load", RW_KEY_REAL, AT(load), 1e-9, 1, .derived = "required for poisson", .needs = POISSON,
     .help = "The payload that each sender offers, as a share of its NIC's rate"},
    {"duration", RW_KEY_TIME, AT(duration), RW_NS, RW_MAX_START, .derived = "required for poisson",
     .needs = POISSON, .help = "The time during which new flows arrive"},
    {"warm_up", RW_KEY_TIME, AT(warm_up), 0, RW_MAX_START, .fallback = "0", .needs = POISSON,
     .help = "The first part of the duration. Flows that start within it are sent, and left out of "
             "the statistics"},
    {"senders", RW_KEY_NODE, AT(senders), .derived = "all", .needs = POISSON,
     .help = "Those of the job's GPUs at which flows arrive, written as gpus is"},
    {"receivers", RW_KEY_NODE, AT(receivers), .derived = "all", .needs = POISSON,
     .help = "Those of the job's GPUs that the flows go to. Each flow draws one other than its "
             "sender"},
};

const rw_key_table *rw_list_job_keys(const rw_registry *registry, rw_arena *arena) {
    static const char *const ways_to_choose[] = {[AUTO] = "auto", [NCCL] = "nccl", NULL};
    const char *const *algorithms =
        rw_mechanism_choices(registry, RW_ALGORITHM, ways_to_choose, arena);
    rw_key_table *table = rw_arena_take(arena, sizeof *table);
    size_t count = RW_LENGTH(keys) + rw_training_keys.count;
    rw_key *rows = rw_arena_take(arena, count * sizeof *rows);
    if (!algorithms || !table || !rows)
        return NULL;
    for (size_t i = 0; i < RW_LENGTH(keys); i++) {
        rows[i] = keys[i];
        rows[i].choices = keys[i].offset == AT(algorithm) ? algorithms : NULL;
    }
    memcpy(rows + RW_LENGTH(keys), rw_training_keys.keys, rw_training_keys.count * sizeof *rows);
    *table = (rw_key_table){"a job", rows, count, .traits = traits};
    return table;
}

typedef struct {
    uint32_t from, to;
    uint64_t size;
    rw_time start;
} flow_settings;

static const rw_key flow_keys[] = {
    {"from", RW_KEY_COUNT, offsetof(flow_settings, from), 0, RW_MAX_GPUS - 1, .derived = "required",
     .help = "The number of the GPU that sends"},
    {"to", RW_KEY_COUNT, offsetof(flow_settings, to), 0, RW_MAX_GPUS - 1, .derived = "required",
     .help = "The number of the GPU that receives"},
    {"size", RW_KEY_SIZE, offsetof(flow_settings, size), 0, RW_MAX_SIZE, .derived = "required",
     .help = "The flow's payload"},
    {"start", RW_KEY_TIME, offsetof(flow_settings, start), 0, RW_MAX_START, .fallback = "0",
     .help = "When the flow begins, from the start of its job"},
};

const rw_key_table rw_flow_keys = {"a flow", flow_keys, RW_LENGTH(flow_keys), NULL};

static rw_status check_end(const rw_job_reader *r, const rw_section *section, const char *name,
                           uint32_t gpu) {
    uint32_t gpus = r->workload->fabric->gpus;
    RW_TRY(rw_require(section, name, "0", r->diag));
    if (gpu >= gpus)
        return rw_fail_at(r->diag, rw_where_given(section, name),
                          "%s is GPU %u, but the fabric has GPUs 0 to %u", name, gpu, gpus - 1);
    return RW_OK;
}

static rw_status add_flows(const rw_job_reader *r, const rw_job_settings *s, rw_job *job) {
    job->takes_posts = s->flows == r->open_flows;
    if (s->flows->kind != RW_LIST || (!s->flows->count && !job->takes_posts))
        return rw_fail_at(r->diag, s->flows->where,
                          "flows must be a list, as in [{from: 0, to: 1, size: 1MB}]");
    job->file = s->flows->where.file;
    for (const rw_node *node = s->flows->first; node; node = node->next) {
        flow_settings f = {0};
        rw_section section;
        RW_TRY(rw_section_read(&section, &rw_flow_keys, &f, node, node->where, r->arena, r->diag));
        RW_TRY(check_end(r, &section, "from", f.from));
        RW_TRY(check_end(r, &section, "to", f.to));
        RW_TRY(rw_require(&section, "size", "1MB", r->diag));
        rw_flow flow = rw_plain_flow(r->workload, job, f.from, f.to, f.size, f.start);
        flow.line = node->where.file == job->file ? node->where.line : 0;
        RW_TRY(rw_add_flow(r->workload, flow, r->diag));
    }
    return RW_OK;
}

static const rw_algorithm_ops *chosen_algorithm(const rw_job_reader *r, const rw_job_settings *s) {
    return s->algorithm < FIRST_ALGORITHM
               ? NULL
               : r->workload->algorithms->algorithms[s->algorithm - FIRST_ALGORITHM];
}

static rw_status fail_no_such_form(const rw_job_reader *r, const rw_job_settings *s,
                                   rw_collective collective) {
    char others[RW_MESSAGE_BYTES / 2] = "";
    for (uint32_t i = 0; i < r->workload->algorithms->count; i++)
        if (rw_algorithm_runs(r->workload->algorithms->algorithms[i], collective))
            rw_append(others, sizeof others, "%s, ",
                      r->workload->algorithms->algorithms[i]->module.name);
    return rw_fail_at(r->diag, rw_where_given(&s->section, "algorithm"),
                      "%s cannot run by 'algorithm: %s'; use %snccl or auto",
                      rw_collective_names[collective], chosen_algorithm(r, s)->module.name, others);
}

/* A model or trace has collectives of several kinds. The algorithm must suit at least one. */
static rw_status check_algorithm_of_calls(const rw_job_reader *r, const rw_job_settings *s,
                                          const rw_job *job) {
    const rw_algorithm_ops *algorithm = chosen_algorithm(r, s);
    unsigned used = 0;
    if (!algorithm || !rw_has_programs(job))
        return RW_OK;
    for (size_t i = job->first_call; i < r->workload->calls.count; i++)
        used |= 1U << r->workload->calls.items[i].schedule.collective;
    unsigned lacking = used & ~algorithm->collectives;
    if (lacking && lacking == used)
        return fail_no_such_form(r, s, rw_lowest_bit(lacking));
    char names[RW_MESSAGE_BYTES / 2] = "";
    for (; lacking; lacking &= lacking - 1)
        rw_append(names, sizeof names, "%s%s", *names ? ", " : "",
                  rw_collective_names[rw_lowest_bit(lacking)]);
    if (*names)
        rw_warn(r->diag, rw_where_given(&s->section, "algorithm"),
                "'algorithm: %s' has no form of this job's %s, for which auto chooses",
                algorithm->module.name, names);
    return RW_OK;
}

static rw_status add_collective(const rw_job_reader *r, const rw_job_settings *s, rw_job *job,
                                const rw_collective_options *options) {
    if (options->algorithm && options->algorithm->traits & RW_ALGORITHM_PLACES_RANKS &&
        s->placement == RANDOM)
        rw_warn(r->diag, rw_where_given(&s->section, "placement"),
                "placement has no effect, since %s places the ranks itself",
                options->algorithm->module.name);
    if (job->ranks == 1)
        rw_warn(r->diag, job->where, "this collective has one rank, and so sends nothing");
    return rw_make_collective(r->workload, job, s->collective,
                              s->collective == RW_BARRIER ? 0 : s->size, options, r->diag);
}

static rw_status check_one_kind(const rw_section *section, rw_diag *diag) {
    static const char *const kinds[] = {"collective", "pattern", "flows",
                                        "file",       "model",   "megatron"};
    const char *found = NULL;
    /* A model may stand beside megatron. */
    for (size_t i = 0; i < RW_LENGTH(kinds) - (rw_given(section, "model") != NULL); i++) {
        if (found && rw_given(section, kinds[i]))
            return rw_fail_at(diag, rw_where_given(section, kinds[i]),
                              "this job has both %s and %s; make them two jobs, each after a '-'",
                              found, kinds[i]);
        found = rw_given(section, kinds[i]) ? kinds[i] : found;
    }
    if (!found)
        return rw_fail_at(diag, section->where,
                          "this job has nothing to send; add collective, model, megatron, pattern, "
                          "flows or file");
    return RW_OK;
}

static uint32_t traits_of(const rw_job_settings *s, const rw_job *job) {
    if (s->model)
        return HAS_RANKS | PROGRAMS | rw_training_traits(&s->training);
    if (s->flows || s->file)
        return (s->file ? HAS_RANKS : 0) | (rw_has_programs(job) ? PROGRAMS : 0) |
               (job->uses_tflops ? OPERATIONS : 0);
    if (rw_given(&s->section, "collective"))
        return HAS_RANKS | PROGRAMS | COLLECTIVE | (s->collective != RW_BARRIER ? SIZED : 0) |
               (s->collective == RW_ALLTOALLV ? UNEVEN : 0);
    if (s->pattern == RW_POISSON)
        return HAS_RANKS | PATTERN | POISSON | (s->cdf ? 0 : SIZED);
    return HAS_RANKS | PATTERN | SIZED | (s->pattern == RW_SHIFT ? SHIFT : 0);
}

static rw_status place(rw_job_reader *r, const rw_job_settings *s, rw_job *job, uint64_t seed) {
    RW_TRY(rw_read_gpus(s->gpus, r->workload->fabric, job, r->diag));
    rw_rng rng = rw_rng_for(seed, RW_STREAM_PLACEMENT, 0);
    if (s->placement == RANDOM)
        rw_rng_shuffle(&rng, job->gpus, job->ranks);
    return RW_OK;
}

static rw_status fill_job(rw_job_reader *r, rw_job_settings *s, rw_job *job, uint64_t seed) {
    if (s->flows)
        return add_flows(r, s, job);
    if (traits_of(s, job) & SIZED)
        RW_TRY(rw_require(&s->section, "size", "16MiB", r->diag));
    RW_TRY(
        rw_section_preset(&s->section, s->model || s->file ? "algorithm=nccl" : "skew=1", r->diag));
    if (r->workload->nccl && s->algorithm == AUTO)
        s->algorithm = NCCL;
    RW_TRY(place(r, s, job, seed));
    rw_collective_options options = {chosen_algorithm(r, s), r->chunk, seed, s->skew};
    job->nccl_only = s->algorithm == NCCL;
    job->limits_algorithm = s->algorithm != AUTO;
    if (s->model)
        return rw_add_model(r, s, job, s->placement == PACKED, &options);
    if (!s->file)
        return rw_given(&s->section, "collective") ? add_collective(r, s, job, &options)
                                                   : rw_add_pattern_of_keys(r, s, job, seed);
    job->file = s->file;
    if (!rw_given(&s->section, "tflops"))
        s->training.tflops = rw_product_tflops(r->workload->fabric->gpu);
    job->tflops = s->training.tflops;
    return rw_read_traffic_file(&(rw_file_reader){r->workload, job, options, s->placement == PACKED,
                                                  rw_where_given(&s->section, "file"), r->arena,
                                                  r->diag});
}

/* The flows and payload of the jobs read so far, estimated from their keys before any is built. */
typedef struct {
    double flows, bytes;
} job_totals;

/* Refuses jobs that are over a limit together, before any of them takes memory. */
static rw_status count_job(rw_job_reader *r, const rw_job_settings *s, job_totals *totals) {
    rw_where where = s->section.where;
    uint32_t ranks = s->flows ? 0 : rw_count_gpus(s->gpus, r->workload->fabric);
    r->ranks += ranks;
    if (r->ranks > RW_MAX_RANKS)
        return rw_fail_at(r->diag, where,
                          "the jobs have over the limit of %d ranks in all; a job without gpus "
                          "takes every GPU, so give each its own",
                          RW_MAX_RANKS);
    if (rw_given(&s->section, "collective"))
        totals->bytes +=
            (double)rw_buffers_moved(s->collective, ranks) * (double)s->size * s->repeat;
    if (rw_given(&s->section, "pattern") && ranks > 1) {
        double flows = ranks - (s->pattern == RW_INCAST);
        if (s->pattern == RW_POISSON)
            RW_TRY(rw_count_poisson_flows(r, s, &flows));
        else
            totals->bytes += flows * (double)s->size;
        totals->flows += flows;
    }
    if (totals->flows > RW_MAX_FLOWS)
        return rw_fail_at(r->diag, where,
                          "the jobs make about %.3g flows, over the limit of %d; shorten the "
                          "duration, or use fewer GPUs",
                          totals->flows, RW_MAX_FLOWS);
    if (totals->bytes > (double)RW_MAX_JOB_BYTES)
        return rw_fail_at(r->diag, where,
                          "the jobs would move over the limit of 2^60 bytes; send less");
    return RW_OK;
}

static rw_status read_settings(const rw_job_reader *r, const rw_node *node, rw_job_settings *s) {
    RW_TRY(rw_section_read(&s->section, r->keys, s, node, node->where, r->arena, r->diag));
    RW_TRY(check_one_kind(&s->section, r->diag));
    if (s->megatron && !s->model) {
        rw_node *no_keys = rw_arena_take(r->arena, sizeof *no_keys);
        if (!no_keys)
            return rw_fail_memory(r->diag);
        *no_keys = (rw_node){.text = "", .where = node->where, .kind = RW_MAP};
        s->model = no_keys;
    }
    if (rw_given(&s->section, "collective") && chosen_algorithm(r, s) &&
        !rw_algorithm_runs(chosen_algorithm(r, s), s->collective))
        return fail_no_such_form(r, s, s->collective);
    return RW_OK;
}

static rw_status build_job(rw_job_reader *r, const rw_node *node, rw_job_settings *s) {
    uint32_t index = r->workload->job_count++;
    rw_job *job = &r->workload->jobs[index];
    char name[16] = "";
    rw_append(name, sizeof name, "job%u", index);
    s->name = s->name ? s->name : rw_arena_copy(r->arena, name, strlen(name));
    if (!s->name)
        return rw_fail_memory(r->diag);
    *job = (rw_job){.name = s->name,
                    .where = node->where,
                    .file = node->where.file,
                    .start = s->start,
                    .weight = s->weight,
                    .load = s->pattern == RW_POISSON ? s->load : 0,
                    .training = s->model ? &s->training : NULL,
                    .repeat = s->repeat};
    RW_TRY(fill_job(r, s, job, rw_mix_pair(r->seed, index)));
    RW_TRY(check_algorithm_of_calls(r, s, job));
    rw_section_settle(&s->section,
                      traits_of(s, job) | (r->isolates || s->weight == 1 ? TENANTS : 0), r->diag);
    return RW_OK;
}

static rw_status warn_of_shared_names(const rw_workload *workload, rw_diag *diag) {
    struct name_entry {
        UT_hash_handle hh; /* The key is the job's name. */
    } *entries = RW_NEW(struct name_entry, workload->job_count), *seen = NULL;
    bool fits = entries != NULL;
    for (uint32_t i = 0; fits && i < workload->job_count; i++) {
        const rw_job *job = &workload->jobs[i];
        struct name_entry *earlier, *entry = &entries[i];
        unsigned length = (unsigned)strlen(job->name);
        HASH_FIND(hh, seen, job->name, length, earlier);
        if (earlier) {
            rw_warn(diag, job->where,
                    "an earlier job is also named '%.60s', so flows.csv cannot tell them apart",
                    job->name);
        } else {
            HASH_ADD_KEYPTR(hh, seen, job->name, length, entry);
            fits = RW_HASH_HAS(entry);
        }
    }
    HASH_CLEAR(hh, seen);
    free(entries);
    return fits ? RW_OK : rw_fail_memory(diag);
}

rw_status rw_read_jobs(rw_job_reader *r, const rw_node *list, rw_job_settings **settings) {
    if (list->kind != RW_LIST || !list->count)
        return rw_fail_at(r->diag, list->where,
                          "jobs must be a list with a '-' before each, as in '- {collective: "
                          "allreduce, size: 1GiB}'");
    if (list->count > RW_MAX_JOBS)
        return rw_fail_at(r->diag, list->where, "over the limit of %d jobs", RW_MAX_JOBS);
    r->workload->jobs = RW_NEW(rw_job, list->count);
    *settings = rw_arena_take(r->arena, list->count * sizeof **settings);
    if (!r->workload->jobs || !*settings)
        return rw_fail_memory(r->diag);
    job_totals totals = {0};
    rw_job_settings *s = *settings;
    for (const rw_node *node = list->first; node; node = node->next, s++) {
        RW_TRY(read_settings(r, node, s));
        RW_TRY(count_job(r, s, &totals));
    }
    for (const rw_node *node = list->first; node; node = node->next)
        RW_TRY(build_job(r, node, *settings + r->workload->job_count));
    return warn_of_shared_names(r->workload, r->diag);
}

void rw_record_algorithms(rw_job_settings *settings, const rw_workload *workload) {
    for (uint32_t job = 0; !workload->nccl && job < workload->job_count; job++) {
        const rw_schedule *schedule = rw_job_schedule(workload, &workload->jobs[job]);
        for (uint32_t i = 0; schedule && i < workload->algorithms->count; i++)
            if (workload->algorithms->algorithms[i] == schedule->algorithm)
                settings[job].algorithm = FIRST_ALGORITHM + i;
    }
}

rw_status rw_list_flows(rw_job_settings *settings, const rw_workload *workload, const rw_job *job,
                        rw_arena *arena, rw_diag *diag) {
    enum { FIELDS = RW_LENGTH(flow_keys) };
    rw_node *list =
        rw_arena_take(arena, (1 + (size_t)job->flow_count * (1 + FIELDS)) * sizeof *list);
    if (!list)
        return rw_fail_memory(diag);
    *list = (rw_node){.text = "", .kind = RW_LIST, .count = job->flow_count};
    rw_node **link = &list->first, *map = list + 1;
    for (uint32_t i = 0; i < job->flow_count; i++, map += 1 + FIELDS) {
        const rw_flow *flow = &workload->flows.items[job->first_flow + i];
        const uint64_t values[FIELDS] = {flow->from, flow->to, flow->bytes,
                                         (uint64_t)(flow->start - job->start)};
        *map = (rw_node){.text = "", .first = map + 1, .kind = RW_MAP, .count = FIELDS};
        *link = map;
        link = &map->next;
        for (size_t k = 0; k < FIELDS; k++) {
            rw_spelling value = rw_spell_exact(values[k], rw_key_unit(&flow_keys[k]));
            map[1 + k] =
                (rw_node){flow_keys[k].name, rw_arena_copy(arena, value.text, strlen(value.text)),
                          .next = k + 1 < FIELDS ? &map[2 + k] : NULL};
            if (!map[1 + k].text)
                return rw_fail_memory(diag);
        }
    }
    settings->flows = list;
    return RW_OK;
}
