#include "scenario/pattern_keys.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"

/* A pattern, and the arrays that it points to. */
typedef struct {
    rw_pattern pattern;
    rw_sizes sizes;
    rw_gpu_list senders, receivers;
} owned_pattern;

static void free_pattern(owned_pattern *p) {
    free(p->sizes.items);
    free(p->senders.items);
    free(p->receivers.items);
}

static rw_status read_cdf(const rw_job_settings *s, rw_sizes *sizes, rw_diag *diag) {
    const rw_node *written = rw_given(&s->section, "cdf");
    rw_suggestion suggestion = {.typed = written->text};
    for (uint32_t i = 0; rw_sizes_name(i); i++) {
        if (strcmp(s->cdf, rw_sizes_name(i)) == 0)
            return rw_copy_named_sizes(i, sizes) ? RW_OK : rw_fail_memory(diag);
        rw_suggestion_offer(&suggestion, rw_sizes_name(i));
    }
    if (!strpbrk(written->text, "./") && access(s->cdf, F_OK) != 0)
        return rw_fail_at(diag, written->where,
                          "cdf '%.60s' is neither a file nor a built-in distribution; %s",
                          written->text, rw_suggestion_advice(&suggestion));
    return rw_read_sizes(s->cdf, written->where, sizes, diag);
}

/* Reads `senders` or `receivers`, which are all the job's GPUs unless the key lists some. */
static rw_status read_ends(const rw_job_reader *r, const rw_job *job, const char *key,
                           const rw_node *node, rw_gpu_list *ends) {
    uint32_t gpus = r->workload->fabric->gpus;
    if (rw_names_all_gpus(node)) {
        for (uint32_t rank = 0; rank < job->ranks; rank++)
            if (!RW_PUSH(*ends, job->gpus[rank]))
                return rw_fail_memory(r->diag);
        return RW_OK;
    }
    RW_TRY(rw_read_gpu_list(node, key, r->workload->fabric, ends, r->diag));
    bool *is_member = RW_NEW(bool, gpus);
    if (!is_member)
        return rw_fail_memory(r->diag);
    for (uint32_t rank = 0; rank < job->ranks; rank++)
        is_member[job->gpus[rank]] = true;
    size_t checked = 0;
    while (checked < ends->count && is_member[ends->items[checked]])
        checked++;
    free(is_member);
    if (checked < ends->count)
        return rw_fail_at(r->diag, node->where,
                          "%s names GPU %u, which is not among the job's gpus; add it there", key,
                          ends->items[checked]);
    return RW_OK;
}

static rw_status read_poisson(const rw_job_reader *r, const rw_job_settings *s, const rw_job *job,
                              owned_pattern *p) {
    RW_TRY(rw_require(&s->section, "load", "30%", r->diag));
    RW_TRY(rw_require(&s->section, "duration", "1ms", r->diag));
    if (s->warm_up >= s->duration)
        return rw_fail_at(r->diag, rw_where_given(&s->section, "warm_up"),
                          "a warm_up of %s leaves no flow to measure, since it is a part of the "
                          "duration of %s; shorten it, or lengthen the duration",
                          rw_spell_time(s->warm_up).text, rw_spell_time(s->duration).text);
    if (s->cdf)
        RW_TRY(read_cdf(s, &p->sizes, r->diag));
    RW_TRY(read_ends(r, job, "senders", s->senders, &p->senders));
    RW_TRY(read_ends(r, job, "receivers", s->receivers, &p->receivers));
    if (job->ranks > 1 && p->senders.count == 1 && p->receivers.count == 1 &&
        *p->senders.items == *p->receivers.items)
        return rw_fail_at(r->diag, rw_where_given(&s->section, "receivers"),
                          "GPU %u is the only sender and the only receiver; name another",
                          *p->senders.items);
    p->pattern.sizes = s->cdf ? &p->sizes : NULL;
    p->pattern.senders = &p->senders;
    p->pattern.receivers = &p->receivers;
    return RW_OK;
}

/* `p` must be freed even on failure. */
static rw_status read_pattern(const rw_job_reader *r, const rw_job_settings *s, const rw_job *job,
                              owned_pattern *p) {
    *p = (owned_pattern){
        .pattern = {s->pattern, s->size, s->distance, .load = s->load, .duration = s->duration}};
    return s->pattern == RW_POISSON ? read_poisson(r, s, job, p) : RW_OK;
}

rw_status rw_add_pattern_of_keys(const rw_job_reader *r, const rw_job_settings *s, rw_job *job,
                                 uint64_t seed) {
    owned_pattern p;
    rw_status status = read_pattern(r, s, job, &p);
    p.pattern.seed = seed;
    job->warm_up = s->pattern == RW_POISSON ? s->warm_up : 0;
    if (status == RW_OK)
        status = rw_add_pattern(r->workload, job, &p.pattern, r->diag);
    free_pattern(&p);
    return status;
}

rw_status rw_count_poisson_flows(const rw_job_reader *r, const rw_job_settings *s, double *flows) {
    rw_job job = {0};
    owned_pattern p = {0};
    size_t warned = r->diag->warning_count;
    rw_status status = rw_read_gpus(s->gpus, r->workload->fabric, &job, r->diag);
    if (status == RW_OK)
        status = read_pattern(r, s, &job, &p);
    if (status == RW_OK)
        *flows = rw_expected_flows(r->workload->fabric, &job, &p.pattern);
    r->diag->warning_count = warned; /* The file is read again when the job is built. */
    free(job.gpus);
    free_pattern(&p);
    return status;
}
