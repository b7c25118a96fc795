/* A run as JSON. */
#include <math.h>
#include <string.h>

#include "analysis/verdict.h"
#include "report/cabling.h"
#include "report/goodput.h"
#include "report/json_values.h"
#include "report/report.h"
#include "workload/training/training.h"

/* Adds the job's time in a reference run, such as one without faults, and the slowdown against it.
 */
static void put_reference(json_t **out, const char *time_key, const char *ratio_key,
                          const rw_job_result *job, rw_time reference) {
    if (reference)
        rw_json_put(out, time_key, rw_json_microseconds(reference));
    if (reference && job->completed)
        rw_json_put(out, ratio_key, rw_json_rounded((double)job->time / (double)reference));
}

static json_t *faults_json(const rw_fault_effect *effect) {
    json_t *faults = json_array();
    for (uint32_t i = 0; i < effect->count; i++)
        rw_json_append(&faults, rw_json_count(effect->faults[i]));
    return faults;
}

static json_t *fault_effects_json(const rw_job_result *job) {
    json_t *effects = json_array();
    for (size_t i = 0; i < job->fault_effects.count; i++) {
        const rw_fault_effect *effect = &job->fault_effects.items[i];
        json_t *out = json_pack("{s:o, s:s}", "faults", faults_json(effect), "status",
                                rw_status_word(effect->time != RW_NEVER));
        if (effect->time != RW_NEVER)
            rw_json_put(&out, "time_us", rw_json_microseconds(effect->time));
        rw_json_append(&effects, out);
    }
    return effects;
}

static json_t *slowdown_json(const rw_flow_slowdown *slowdown) {
    json_t *out =
        json_pack("{s:o, s:o, s:o}", "mean", rw_json_rounded(slowdown->mean), "median",
                  rw_json_rounded(slowdown->median), "p99", rw_json_rounded(slowdown->p99));
    if (slowdown->unfinished)
        rw_json_put(&out, "unfinished", rw_json_count(slowdown->unfinished));
    return out;
}

/* Format 1 promises a number in each of these fields, so the flow engine leaves 0 there. */
static json_t *unmeasured_json(void) {
    json_t *fields = json_array();
    for (int counter = 0; counter < RW_COUNTERS; counter++)
        if (counter != RW_DATA_PACKETS)
            rw_json_append(&fields, json_sprintf("packets.%s", rw_counter_names[counter]));
    rw_json_append(&fields, json_string("drops"));
    return fields;
}

static json_t *stages_json(const rw_result *result, uint32_t index) {
    const rw_job_result *job = &result->jobs[index];
    json_t *stages = json_array();
    for (uint32_t i = 0; i < rw_stage_count(result->model, index); i++) {
        rw_stage_result stage = job->stages[i];
        rw_time bubble = RW_MAX(job->time - stage.compute - stage.exposed, 0);
        rw_json_append(&stages, json_pack("{s:f, s:f, s:f}", "compute_us", rw_to_us(stage.compute),
                                          "exposed_us", rw_to_us(stage.exposed), "bubble_us",
                                          rw_to_us(bubble)));
    }
    return stages;
}

static json_t *memory_json(const rw_memory *m) {
    static const char *const parts[] = {"peak_bytes", "weights_bytes", "gradients_bytes",
                                        "optimizer_bytes", "activations_bytes"};
    const double sizes[] = {rw_peak_memory(m), m->weights, m->gradients, m->optimizer,
                            m->activations};
    uint64_t bytes[RW_LENGTH(sizes)];
    /* An absurd shape can need more than JSON's integers hold. */
    for (size_t i = 0; i < RW_LENGTH(sizes); i++)
        bytes[i] = (uint64_t)RW_MIN(sizes[i], 0x1p62);
    json_t *out = rw_json_counts(parts, bytes, RW_LENGTH(parts));
    rw_json_put(&out, "fits", json_boolean(rw_memory_fits(m)));
    return out;
}

static void put_model(json_t **out, const rw_result *result, uint32_t index) {
    const rw_job *job = &result->model->workload.jobs[index];
    double tokens = rw_tokens_per_second(result, index);
    rw_json_put(out, "tokens_per_second", rw_json_rounded(tokens));
    rw_json_put(out, "tokens_per_second_per_gpu", rw_json_rounded(tokens / job->ranks));
    rw_json_put(out, "mfu", rw_json_rounded(rw_mfu(result, index)));
    rw_json_put(out, "memory", memory_json(&job->training->memory));
}

static void put_training(json_t **out, const rw_result *result, uint32_t index) {
    const rw_job *job = &result->model->workload.jobs[index];
    const rw_job_result *measured = &result->jobs[index];
    json_t *exposed = json_object();
    for (int purpose = 0; purpose < RW_PURPOSES; purpose++)
        rw_json_put(&exposed, rw_purpose_names[purpose],
                    rw_json_microseconds(measured->exposed_by_purpose[purpose]));
    rw_json_put(out, "ranks", rw_json_count(job->ranks));
    if (measured->completed)
        rw_json_put(out, "step_us", rw_json_microseconds(measured->time / job->repeat));
    if (job->kind == RW_MODEL_JOB)
        put_model(out, result, index);
    if (job->recorded_time) {
        rw_json_put(out, "recorded_us", rw_json_microseconds(job->recorded_time));
        rw_json_put(out, "recorded_steps", rw_json_count(job->recorded_steps));
    }
    rw_json_put(out, "compute_us", rw_json_microseconds(measured->compute));
    rw_json_put(out, "exposed_us", rw_json_microseconds(measured->exposed));
    rw_json_put(out, "bubble_us", rw_json_microseconds(measured->bubble));
    rw_json_put(out, "exposed_by_kind_us", exposed);
    rw_json_put(out, "stages", stages_json(result, index));
    rw_json_put(out, "traffic",
                rw_json_counts(rw_purpose_names, measured->bytes_by_purpose, RW_PURPOSES));
}

static json_t *job_json(const rw_result *result, uint32_t index) {
    const rw_job *job = &result->model->workload.jobs[index];
    const rw_job_result *measured = &result->jobs[index];
    json_t *out = json_object();
    rw_json_put(&out, "name", json_string(job->name));
    rw_json_put(&out, "status", json_string(rw_status_word(measured->completed)));
    if (measured->reason)
        rw_json_put(&out, "reason", json_string(measured->reason));
    rw_json_put(&out, "time_us", rw_json_microseconds(measured->time));
    if (measured->gave_up_after)
        rw_json_put(&out, "stalled_after_us", rw_json_microseconds(measured->gave_up_after));
    rw_json_put(&out, "bound_us", rw_json_microseconds(measured->bound));
    rw_json_put(&out, "bytes", rw_json_count(measured->bytes));
    put_reference(&out, "healthy_time_us", "fault_slowdown", measured, measured->healthy_time);
    if (measured->fault_effects.count)
        rw_json_put(&out, "fault_effects", fault_effects_json(measured));
    put_reference(&out, "alone_time_us", "sharing_slowdown", measured, measured->alone_time);
    if (rw_has_flow_slowdown(measured))
        rw_json_put(&out, "flow_slowdown", slowdown_json(&measured->slowdown));
    if (job->kind == RW_MODEL_JOB || job->kind == RW_TRACE_JOB)
        put_training(&out, result, index);
    if (measured->goodput)
        rw_json_put(&out, "goodput", rw_goodput_json(measured->goodput));
    if (job->kind == RW_COLLECTIVE_JOB) {
        rw_json_put(
            &out, "algorithm",
            json_string(rw_job_schedule(&result->model->workload, job)->algorithm->module.name));
        const rw_call *call = &result->model->workload.calls.items[job->first_call];
        if (rw_is_paced(&call->pacing)) {
            rw_json_put(&out, "protocol", json_string(rw_protocol_names[call->choice.protocol]));
            rw_json_put(&out, "channels", rw_json_count(call->choice.channels));
        }
        rw_json_put(&out, "algbw_GBps", rw_json_rounded(rw_algorithm_bandwidth(result, index)));
        rw_json_put(&out, "busbw_GBps", rw_json_rounded(rw_bus_bandwidth(result, index)));
    }
    return out;
}

static json_t *bottleneck_json(const rw_result *result) {
    const rw_fabric *fabric = &result->model->fabric;
    uint32_t port = result->bottleneck;
    rw_name_buffer from, to;
    if (port == RW_NONE)
        return json_pack("{s:n, s:n, s:f}", "from", "to", "utilization", 0.0);
    json_t *out =
        json_pack("{s:s, s:s}", "from", rw_device_name(fabric, fabric->ports[port].device, &from),
                  "to", rw_device_name(fabric, rw_peer_device(fabric, port), &to));
    rw_json_put(&out, "utilization", rw_json_rounded(rw_link_utilization(result, port)));
    return out;
}

static json_t *settings_json(const rw_remedy *remedy) {
    json_t *settings = json_object();
    for (uint32_t i = 0; i < remedy->setting_count; i++) {
        char key[RW_SETTING_BYTES] = "";
        int length = (int)strcspn(remedy->settings[i], "=");
        rw_append(key, sizeof key, "%.*s", length, remedy->settings[i]);
        rw_json_put(&settings, key, rw_json_printable(remedy->settings[i] + length + 1));
    }
    return settings;
}

static void put_trial(json_t **out, const rw_remedy *remedy) {
    rw_json_put(out, "settings", settings_json(remedy));
    rw_json_put(out, "time_us", rw_json_microseconds(remedy->run_time));
    rw_json_put(out, "job_time_us", rw_json_microseconds(remedy->job_time));
    if (remedy->tokens_per_second > 0)
        rw_json_put(out, "tokens_per_second", rw_json_rounded(remedy->tokens_per_second));
    if (isfinite(remedy->speedup))
        rw_json_put(out, "speedup", rw_json_rounded(remedy->speedup));
}

/* The cause gets the figures of its best remedy, and a list of all that helped. */
static void put_trials(json_t **cause, const rw_finding *f) {
    if (!f->remedy_count || !rw_has_helped(f->remedies))
        return;
    json_t *trials = json_array();
    for (uint32_t i = 0; i < f->remedy_count && rw_has_helped(&f->remedies[i]); i++) {
        json_t *trial = json_pack("{s:s}", "advice", f->remedies[i].words);
        put_trial(&trial, &f->remedies[i]);
        rw_json_append(&trials, trial);
    }
    put_trial(cause, f->remedies);
    rw_json_put(cause, "tried", trials);
}

static json_t *verdict_json(const rw_result *result) {
    json_t *causes = json_array();
    for (uint32_t i = 0; i < result->verdict->finding_count; i++) {
        const rw_finding *f = &result->verdict->findings[i];
        json_t *cause = json_pack(
            "{s:s, s:s, s:f, s:f, s:s, s:s}", "cause", rw_cause_names[f->cause], "job",
            result->model->workload.jobs[f->job].name, "cost_us", rw_to_us(f->cost), "in_bound_us",
            rw_to_us(f->in_bound), "evidence", f->evidence, "advice", f->advice);
        if (f->faults)
            rw_json_put(&cause, "faults", faults_json(f->faults));
        put_trials(&cause, f);
        rw_json_append(&causes, cause);
    }
    return json_pack("{s:s, s:o}", "headline", result->verdict->headline, "causes", causes);
}

bool rw_write_json(const rw_result *result, const rw_diag *diag, FILE *out) {
    static const char *const parts[] = {"hosts", "gpus", "switches", "cables"};
    const rw_fabric *fabric = &result->model->fabric;
    const uint64_t sizes[] = {fabric->hosts, fabric->gpus, fabric->switches.count,
                              fabric->cables.count};
    json_t *root = json_object(), *jobs = json_array();
    for (uint32_t i = 0; i < result->model->workload.job_count; i++)
        rw_json_append(&jobs, job_json(result, i));
    rw_json_put(&root, "format", rw_json_count(RW_RESULT_FORMAT));
    rw_json_put(&root, "engine", json_string(result->engine));
    rw_json_put(&root, "status", json_string(rw_status_word(result->completed)));
    if (result->interrupted)
        rw_json_put(&root, "interrupted", json_true());
    rw_json_put(&root, "time_us", rw_json_microseconds(result->time));
    rw_json_put(&root, "fabric", rw_json_counts(parts, sizes, RW_LENGTH(parts)));
    rw_put_cabling(&root, fabric);
    rw_json_put(&root, "jobs", jobs);
    rw_json_put(&root, "packets", rw_json_counts(rw_counter_names, result->counters, RW_COUNTERS));
    rw_json_put(&root, "drops", rw_json_counts(rw_drop_names, result->drops, RW_DROP_REASONS));
    if (!rw_has_packets(result) && !result->is_exact)
        rw_json_put(&root, "unmeasured", unmeasured_json());
    if (result->model->engine == RW_HYBRID_ENGINE)
        rw_json_put(&root, "hybrid",
                    json_pack("{s:o, s:i, s:i, s:o}", "packet_share",
                              rw_json_rounded(result->packet_share), "samples",
                              (int)result->samples, "train", (int)RW_MAX(result->train, 1),
                              "estimated", result->is_exact ? json_array() : unmeasured_json()));
    rw_json_put(&root, "bottleneck", bottleneck_json(result));
    if (result->busiest_gpu != RW_NONE)
        rw_json_put(&root, "busiest_within_host",
                    json_pack("{s:i, s:o}", "gpu", (int)result->busiest_gpu, "utilization",
                              rw_json_rounded(rw_busiest_gpu_utilization(result))));
    if (result->verdict)
        rw_json_put(&root, "verdict", verdict_json(result));
    return rw_json_finish(root, diag, out);
}
