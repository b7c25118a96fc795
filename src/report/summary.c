/* The text that `railweave run` prints. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/verdict.h"
#include "report/cabling.h"
#include "report/goodput.h"
#include "report/report.h"
#include "workload/training/step.h"

enum { LISTED_JOBS = 12, NAME_BYTES = 80, MARGIN = 12, LINE_WIDTH = 100 };

typedef struct {
    char text[NAME_BYTES];
} phrase;

/* A user's name may hold control characters, which must not reach the terminal. */
static phrase printable(const char *name) {
    phrase out = {""};
    rw_append(out.text, sizeof out.text, "%s", name);
    rw_make_printable(out.text);
    return out;
}

static phrase with_commas(uint64_t count) {
    phrase out = {""};
    uint64_t scale = 1;
    while (count / scale >= 1000)
        scale *= 1000;
    rw_append(out.text, sizeof out.text, "%" PRIu64, count / scale);
    for (scale /= 1000; scale; scale /= 1000)
        rw_append(out.text, sizeof out.text, ",%03" PRIu64, count / scale % 1000);
    return out;
}

static phrase counted(uint64_t count, const char *one, const char *ending) {
    phrase out = with_commas(count);
    rw_append(out.text, sizeof out.text, " %s%s", one, count == 1 ? "" : ending);
    return out;
}

/* A round size keeps its exact form, such as "256 MiB". Any other is rounded. */
static rw_spelling size(uint64_t bytes) {
    rw_spelling exact = rw_spell_exact(bytes, RW_SIZE);
    size_t digits = strspn(exact.text, "0123456789");
    if (digits > 3 || !exact.text[digits])
        return rw_spell_rounded(bytes, RW_SIZE);
    memmove(exact.text + digits + 1, exact.text + digits, strlen(exact.text + digits) + 1);
    exact.text[digits] = ' ';
    return exact;
}

void rw_write_wrapped(const char *label, const char *text, FILE *out) {
    for (; *text; label = "") {
        size_t length = strlen(text), room = LINE_WIDTH - MARGIN;
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        length = space ? (size_t)(space - text) : length;
        fprintf(out, "%-*s%.*s\n", MARGIN, label, (int)length, text);
        text += length + (space != NULL);
    }
}

static void write_setting(const rw_result *result, FILE *out) {
    const rw_fabric *fabric = &result->model->fabric;
    const rw_network_settings *network = &result->model->network;
    double oversubscription = result->model->regions.oversubscription;
    fprintf(out, "fabric      %s, %s (%s), %s, %s", counted(fabric->hosts, "host", "s").text,
            counted(fabric->gpus, "GPU", "s").text, fabric->gpu->name,
            counted(fabric->switches.count, "switch", "es").text,
            counted(fabric->cables.count, "cable", "s").text);
    if (fabric->host.nvlink && fabric->nvlink_domain != fabric->host.gpus)
        fprintf(out, ", %s of %u", counted(rw_domain_count(fabric), "NVLink domain", "s").text,
                fabric->nvlink_domain);
    if (oversubscription > 1.005)
        fprintf(out, ", oversubscribed %.3g:1", oversubscription);
    fputc('\n', out);
    if (fabric->cabling) {
        char shape[RW_MESSAGE_BYTES] = "";
        rw_describe_cabling(fabric, shape, sizeof shape);
        rw_write_wrapped("  from", shape, out);
    }
    fprintf(out, "network     %s (%s, %s, %s, %s), on the %s engine\n", network->stack,
            network->transport.balance->module.name, network->transport.congestion->module.name,
            network->transport.recovery->module.name, rw_overflow_name(network->switching.overflow),
            result->engine);
}

static void write_model_title(const rw_job *job, FILE *out) {
    const rw_parallel *p = &job->training->parallel;
    double weights = rw_model_weights(&job->training->model);
    fprintf(out, "a step of %.3g %s weights on %s (tensor %u, pipeline %u, data %u",
            weights / (weights < 1e9    ? 1e6
                       : weights < 1e12 ? 1e9
                                        : 1e12),
            weights < 1e9    ? "million"
            : weights < 1e12 ? "billion"
                             : "trillion",
            counted(job->ranks, "GPU", "s").text, p->tensor, p->pipeline, p->data);
    if (p->context > 1)
        fprintf(out, ", context %u", p->context);
    if (p->expert > 1)
        fprintf(out, ", expert %u", p->expert);
    if (p->expert_tensor != p->tensor)
        fprintf(out, ", expert tensor %u", p->expert_tensor);
    fputc(')', out);
}

static void write_job_title(const rw_model *model, uint32_t index, FILE *out) {
    const rw_job *job = &model->workload.jobs[index];
    const rw_schedule *schedule = rw_job_schedule(&model->workload, job);
    fprintf(out, "\n%s: ", printable(job->name).text);
    if (schedule) {
        fputs(rw_collective_names[schedule->collective], out);
        if (schedule->collective != RW_BARRIER)
            fprintf(out, " of %s", size(schedule->size).text);
        fprintf(out, " on %s, by %s", counted(job->ranks, "GPU", "s").text,
                schedule->algorithm->module.name);
        const rw_call *call = &model->workload.calls.items[job->first_call];
        if (rw_is_paced(&call->pacing))
            fprintf(out, " with %s on %s", rw_protocol_names[call->choice.protocol],
                    counted(call->choice.channels, "channel", "s").text);
    } else if (job->kind == RW_MODEL_JOB) {
        write_model_title(job, out);
    } else if (job->kind == RW_TRACE_JOB) {
        fprintf(out, "a trace on %s", counted(job->ranks, "GPU", "s").text);
    } else {
        fprintf(out, "%s, %s in all", counted(job->flow_count, "flow", "s").text,
                size(job->bytes).text);
    }
    if (job->repeat > 1 && rw_has_programs(job))
        fprintf(out, ", %s times", with_commas(job->repeat).text);
    fputc('\n', out);
}

/* If the first flow starts late, the ratio to the bound leaves out that wait, which would hide the
 * flows' own slowdown. */
static void write_time(const rw_job_result *job, FILE *out) {
    rw_time lead = job->lead > job->time / 20 ? job->lead : 0;
    fprintf(out, "  time      %s", rw_spell_time(job->time).text);
    if (lead)
        fprintf(out, "; from the first flow's start %s", rw_spell_time(job->time - lead).text);
    if (job->bound > lead)
        fprintf(out, ", which is %.2f x the bound of %s",
                (double)(job->time - lead) / (double)(job->bound - lead),
                rw_spell_time(job->bound - lead).text);
    fputc('\n', out);
}

static void write_reference(const char *label, const rw_job_result *job, rw_time reference,
                            FILE *out) {
    if (reference)
        fprintf(out, "  %-9s %s, so the slowdown is %.2f x\n", label, rw_spell_time(reference).text,
                (double)job->time / (double)reference);
}

static void write_share(const char *label, rw_time part, rw_time whole, FILE *out) {
    fprintf(out, "  %-9s %s, %.1f%%", label, rw_spell_time(part).text,
            100 * (double)part / (double)RW_MAX(whole, 1));
}

static phrase rounded_count(double count) {
    phrase out = {""};
    rw_append(out.text, sizeof out.text, "%.4g", count);
    return count < 1000 ? out : with_commas((uint64_t)RW_MIN(count, 0x1p63));
}

static rw_spelling rounded_size(double bytes) {
    return rw_spell_rounded((uint64_t)RW_MIN(bytes, 0x1p62), RW_SIZE);
}

static void write_memory(const rw_training *t, FILE *out) {
    const rw_memory *m = &t->memory;
    fprintf(out, "  memory    %s on the fullest GPU", rounded_size(rw_peak_memory(m)).text);
    if (t->parallel.pipeline > 1)
        fprintf(out, " (stage %u)", m->stage);
    if (m->capacity > 0)
        fprintf(out, ", which %s its %s (%.0f GiB)",
                rw_memory_fits(m) ? "fits in" : "DOES NOT FIT in", rounded_size(m->capacity).text,
                m->capacity / RW_GIB);
    fprintf(out, "\n    weights %s, gradients %s, optimizer %s, activations %s\n",
            rounded_size(m->weights).text, rounded_size(m->gradients).text,
            rounded_size(m->optimizer).text, rounded_size(m->activations).text);
}

static void write_recording(const rw_job *job, const rw_job_result *measured, FILE *out) {
    fprintf(out, "  recorded  %s", rw_spell_time(job->recorded_time).text);
    if (job->recorded_steps)
        fprintf(out, " for %s", counted(job->recorded_steps, "profiler step", "s").text);
    fprintf(out, ", so the replay takes %.2f x as long\n",
            (double)measured->time / job->repeat / (double)job->recorded_time);
}

static void write_training(const rw_result *result, uint32_t index, FILE *out) {
    const rw_job *job = &result->model->workload.jobs[index];
    const rw_job_result *measured = &result->jobs[index];
    double tokens = rw_tokens_per_second(result, index);
    if (job->repeat > 1)
        fprintf(out, "  each step %s\n", rw_spell_time(measured->time / job->repeat).text);
    if (tokens > 0)
        fprintf(out, "  tokens    %s a second, %s for each GPU\n",
                with_commas((uint64_t)RW_MIN(tokens, 0x1p63)).text,
                rounded_count(tokens / job->ranks).text);
    if (job->training)
        fprintf(out, "  MFU       %.1f%% of the GPU's peak of %g TFLOP/s\n",
                100 * rw_mfu(result, index),
                rw_peak_tflops(job->training->gpu, rw_running_precision(job->training)));
    if (job->recorded_time)
        write_recording(job, measured, out);
    write_share("compute", measured->compute, measured->time, out);
    fputc('\n', out);
    write_share("exposed", measured->exposed, measured->time, out);
    fputs(" waiting for communication\n", out);
    for (int purpose = 0; purpose < RW_PURPOSES; purpose++)
        if (measured->bytes_by_purpose[purpose])
            fprintf(out, "    %-10s %s, of %s sent\n", rw_purpose_names[purpose],
                    rw_spell_time(measured->exposed_by_purpose[purpose]).text,
                    rw_spell_rounded(measured->bytes_by_purpose[purpose], RW_SIZE).text);
    write_share("bubble", measured->bubble, measured->time, out);
    fprintf(out, " waiting for %sother ranks\n", job->recorded_time ? "the host or " : "");
    if (job->training)
        write_memory(job->training, out);
}

static void write_slowdown(const rw_job_result *job, FILE *out) {
    if (!rw_has_flow_slowdown(job))
        return;
    fprintf(out, "  slowdown  %.2f x mean, %.2f x median, %.2f x at the 99th percentile",
            job->slowdown.mean, job->slowdown.median, job->slowdown.p99);
    if (job->slowdown.unfinished)
        fprintf(out, ", or more: %s did not end",
                counted(job->slowdown.unfinished, "flow", "s").text);
    fputc('\n', out);
}

static void write_job(const rw_result *result, uint32_t index, FILE *out) {
    const rw_job *job = &result->model->workload.jobs[index];
    const rw_job_result *measured = &result->jobs[index];
    write_job_title(result->model, index, out);
    if (!measured->completed) {
        fprintf(out, "  STALLED   %s\n", measured->reason);
        write_slowdown(measured, out);
        return;
    }
    write_time(measured, out);
    write_reference("no faults", measured, measured->healthy_time, out);
    write_reference("alone", measured, measured->alone_time, out);
    if (job->kind == RW_MODEL_JOB || job->kind == RW_TRACE_JOB)
        write_training(result, index, out);
    if (job->kind == RW_COLLECTIVE_JOB && job->bytes)
        fprintf(out, "  bandwidth %.4g GB/s bus, %.4g GB/s algorithm\n",
                rw_bus_bandwidth(result, index), rw_algorithm_bandwidth(result, index));
    if (job->flow_count > 1)
        fprintf(out, "  each flow %s median, %s at the 99th percentile, %s at most\n",
                rw_spell_time(measured->median_flow).text, rw_spell_time(measured->p99_flow).text,
                rw_spell_time(measured->slowest_flow).text);
    write_slowdown(measured, out);
}

static void write_bottleneck(const rw_result *result, FILE *out) {
    const rw_fabric *fabric = &result->model->fabric;
    uint32_t port = result->bottleneck;
    double busy = port == RW_NONE ? 0 : rw_link_utilization(result, port);
    double local_busy = rw_busiest_gpu_utilization(result);
    const char *label = "bottleneck ";
    rw_name_buffer from, to;
    if (local_busy > busy) {
        fprintf(out, "%s %s's %s, %.0f%% busy\n", label,
                rw_gpu_name(fabric, result->busiest_gpu).text,
                fabric->host.nvlink ? "NVLink" : "PCIe", 100 * local_busy);
        label = "  then     ";
    }
    if (port == RW_NONE)
        return;
    fprintf(out, "%s %s -> %s, %.0f%% busy", label,
            printable(rw_device_name(fabric, fabric->ports[port].device, &from)).text,
            printable(rw_device_name(fabric, rw_peer_device(fabric, port), &to)).text, 100 * busy);
    rw_rate mean_rate = (rw_rate)round(rw_link_mean_rate(result, port));
    if (mean_rate < rw_port_link(fabric, port)->rate)
        fprintf(out, " at the %s that a fault left it", rw_spell_rounded(mean_rate, RW_RATE).text);
    if (rw_port_rate(fabric, port) < mean_rate)
        fprintf(out, ", held to %s by PCIe",
                rw_spell_rounded(rw_port_rate(fabric, port), RW_RATE).text);
    if (result->links[port].max_queue)
        fprintf(out, ", with a queue of up to %s",
                rw_spell_rounded(result->links[port].max_queue, RW_SIZE).text);
    fputc('\n', out);
}

static void write_packets(const rw_result *result, FILE *out) {
    const uint64_t *counters = result->counters;
    fprintf(out, "packets     %s ", with_commas(counters[RW_DATA_PACKETS]).text);
    if (result->model->engine == RW_FLOW_ENGINE) {
        fputs("by the messages' sizes; the flow engine measures no drops or queues\n", out);
        return;
    }
    fprintf(out, "sent, %s resent, %s dropped, %s trimmed, %s marked, %s\n",
            with_commas(counters[RW_RETRANSMITTED]).text, with_commas(counters[RW_DROPPED]).text,
            with_commas(counters[RW_TRIMS]).text, with_commas(counters[RW_MARKS]).text,
            counted(counters[RW_PAUSES], "pause", "s").text);
    if (result->model->engine == RW_HYBRID_ENGINE && !result->samples)
        fputs("            nothing contended, so no samples were run as packets\n", out);
    else if (result->is_exact)
        fputs("            none of these is an estimate: the whole workload ran as packets\n", out);
    else if (result->model->engine == RW_HYBRID_ENGINE)
        fprintf(out,
                "            these are estimates, from %s that sent %.3g%% of the payload %s\n",
                counted(result->samples, "sample", "s").text, 100 * result->packet_share,
                result->train > 1 ? "in trains of packets" : "as packets");
}

static void write_verdict(const rw_result *result, FILE *out) {
    fputc('\n', out);
    rw_write_wrapped("verdict", result->verdict->headline, out);
    for (uint32_t i = 0; i < result->verdict->finding_count; i++) {
        const rw_finding *finding = &result->verdict->findings[i];
        char cost[RW_MESSAGE_BYTES] = "";
        rw_describe_cost(result, finding, cost, sizeof cost);
        fprintf(out, "  %u.%*s%s: %s\n", i + 1, MARGIN - 4, "", rw_cause_names[finding->cause],
                cost);
        rw_write_wrapped("     seen", finding->evidence, out);
        rw_write_wrapped("     try", finding->advice, out);
        for (uint32_t k = 0; k < finding->remedy_count && rw_has_helped(&finding->remedies[k]);
             k++) {
            char trial[RW_MESSAGE_BYTES] = "";
            rw_describe_trial(finding, &finding->remedies[k], trial, sizeof trial);
            rw_write_wrapped("     tried", trial, out);
        }
    }
}

void rw_write_summary(const rw_result *result, FILE *out) {
    uint32_t jobs = result->model->workload.job_count, listed = 0;
    write_setting(result, out);
    /* If there are too many jobs to list and some stalled, only those are listed. */
    for (uint32_t i = 0; i < jobs && listed < LISTED_JOBS; i++)
        if (jobs <= LISTED_JOBS || result->completed || !result->jobs[i].completed) {
            write_job(result, i, out);
            if (result->jobs[i].goodput)
                rw_write_goodput(result->jobs[i].goodput, out);
            listed++;
        }
    if (listed < jobs)
        fprintf(out, "\n%s; --json lists them all\n", counted(jobs - listed, "more job", "s").text);
    fputc('\n', out);
    if (jobs > 1)
        fprintf(out, "all jobs    %s at %s\n", rw_status_word(result->completed),
                rw_spell_time(result->time).text);
    write_bottleneck(result, out);
    write_packets(result, out);
    if (result->verdict)
        write_verdict(result, out);
}
