#include "result/reasons.h"

#include <inttypes.h>
#include <string.h>

enum { NAMED_FLOWS = 3, NAMED_FAULTS = 3 };

void rw_append_device(char *text, const rw_fabric *fabric, const char *before, uint32_t device) {
    rw_name_buffer name;
    rw_append(text, RW_MESSAGE_BYTES, "%s%.60s", before, rw_device_name(fabric, device, &name));
}

static void describe_faults(const rw_model *model, rw_time now, char *text) {
    size_t named = 0;
    for (size_t i = 0; i < model->faults.list.count; i++) {
        const rw_fault *fault = &model->faults.list.items[i];
        if (fault->at > now || fault->until <= now || named++ >= NAMED_FAULTS)
            continue;
        rw_append(text, RW_MESSAGE_BYTES, named == 1 ? "; in force then: " : ", ");
        rw_describe_fault(fault, &model->fabric, text, RW_MESSAGE_BYTES);
    }
    if (named > NAMED_FAULTS)
        rw_append(text, RW_MESSAGE_BYTES, " and %zu more", named - NAMED_FAULTS);
}

static void describe_failure(const rw_result *result, const rw_failure *first, char *text) {
    const rw_fabric *fabric = &result->model->fabric;
    rw_excess_cache cache = {0};
    const rw_transport *transport =
        rw_model_transport(result->model, &cache, first->from, first->to);
    rw_excess_cache_free(&cache);
    uint32_t worst = 0;
    rw_append_device(text, fabric, "retries exhausted: ", first->from);
    if (first->is_livelocked) {
        rw_append_device(text, fabric, " had answers from ", first->to);
        rw_append(text, RW_MESSAGE_BYTES, " but lost the same packet each time that it resent it");
    } else {
        rw_append_device(text, fabric, " heard nothing from ", first->to);
        rw_append(text, RW_MESSAGE_BYTES, " after a timeout of %s and %u retries",
                  rw_spell_time(transport->timeout).text, transport->retries);
    }
    rw_append(text, RW_MESSAGE_BYTES, ", and gave up at %s", rw_spell_time(first->at).text);
    if (RW_MAX(first->from, first->to) >= fabric->nics)
        rw_append(text, RW_MESSAGE_BYTES,
                  "; their cable is in a SHARP tree, which is not rerouted");
    describe_faults(result->model, first->at, text);
    if (first->count > 1)
        rw_append(text, RW_MESSAGE_BYTES, "; %" PRIu64 " more connection%s had given up by %s",
                  first->count - 1, first->count == 2 ? "" : "s",
                  rw_spell_time(first->last_at).text);
    for (uint32_t port = 0; port < rw_port_count(fabric); port++)
        worst = result->links[port].dropped > result->links[worst].dropped ? port : worst;
    if (result->links[worst].dropped) {
        rw_append_device(text, fabric, "; most drops were on ", fabric->ports[worst].device);
        rw_append_device(text, fabric, " -> ", rw_peer_device(fabric, worst));
    }
    rw_append(text, RW_MESSAGE_BYTES, "; ");
}

static void list_unfinished(const rw_result *result, uint32_t index, char *text) {
    const rw_job_result *job = &result->jobs[index];
    const rw_traffic *traffic = result->traffic.items + job->first_traffic;
    size_t named = 0, unstarted = 0;
    rw_append(text, RW_MESSAGE_BYTES, "%s of %s delivered",
              rw_spell_rounded(job->bytes, RW_SIZE).text,
              rw_spell_rounded(result->model->workload.jobs[index].bytes, RW_SIZE).text);
    for (size_t i = 0; i < job->traffic_count; i++) {
        unstarted += traffic[i].start == RW_NEVER;
        if (traffic[i].unfinished && named++ < NAMED_FLOWS)
            rw_append(text, RW_MESSAGE_BYTES, "%s%s -> %s", named == 1 ? "; unfinished: " : ", ",
                      rw_gpu_name(&result->model->fabric, traffic[i].from).text,
                      rw_gpu_name(&result->model->fabric, traffic[i].to).text);
    }
    if (named > NAMED_FLOWS)
        rw_append(text, RW_MESSAGE_BYTES, " and %zu more", named - NAMED_FLOWS);
    if (unstarted)
        rw_append(text, RW_MESSAGE_BYTES, "; flows not yet started: %zu", unstarted);
}

/* If no message of a trace is in flight, its ranks wait for each other. This names one, and its
 * line in the trace. */
static void name_waiting_rank(const rw_result *result, uint32_t index, char *text) {
    const rw_job_result *measured = &result->jobs[index];
    const rw_job *job = &result->model->workload.jobs[index];
    if (measured->unfinished || measured->waiting_rank == RW_NONE || job->kind != RW_TRACE_JOB)
        return;
    const rw_program *program = rw_program_of(job, measured->waiting_rank);
    rw_append(text, RW_MESSAGE_BYTES, "; rank %u got as far as %.300s:%u", measured->waiting_rank,
              program->file ? program->file : job->file,
              program->operations.items[measured->waiting_at].line);
}

/* Ends a stalled job's time at its last activity, since the run goes on for as long as any other
 * job does. */
static void end_stalled_job(rw_job_result *job, rw_time start, const rw_failure *failure) {
    job->gave_up_after = failure->at - start;
    job->time = RW_MIN(job->time, RW_MAX(job->active_until, failure->last_at) - start);
    job->bubble = RW_MAX(job->time - job->compute - job->exposed, 0);
}

rw_status rw_give_reasons(rw_result *result, rw_ending ending, const char *cause,
                          const rw_failure *failures, rw_diag *diag) {
    result->interrupted = ending == RW_INTERRUPTED && !result->completed;
    result->out_of_time = ending == RW_OUT_OF_TIME && !result->completed;
    for (uint32_t i = 0; i < result->model->workload.job_count; i++) {
        const rw_job *job = &result->model->workload.jobs[i];
        char text[RW_MESSAGE_BYTES] = "";
        if (result->jobs[i].completed)
            continue;
        if (result->out_of_time)
            return rw_refuse_long_job(job, diag);
        rw_append(text, sizeof text, "%s", cause);
        result->jobs[i].interrupted = result->interrupted;
        if (result->interrupted)
            rw_append(text, sizeof text, "interrupted at %s; ", rw_spell_time(result->time).text);
        else if (failures[i].count)
            end_stalled_job(&result->jobs[i], job->start, &failures[i]);
        if (failures[i].count)
            describe_failure(result, &failures[i], text);
        list_unfinished(result, i, text);
        name_waiting_rank(result, i, text);
        rw_make_printable(text);
        result->jobs[i].reason = strdup(text);
        if (!result->jobs[i].reason)
            return rw_fail_memory(diag);
    }
    return RW_OK;
}
