/* A timeline in Chrome's Trace Event Format, which Perfetto opens. Process 1 is the fabric, and
 * each job follows. Events of one thread must nest, so flows, which overlap, are async events. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/json_values.h"
#include "report/report.h"
#include "report/telemetry.h"

enum { FABRIC_PROCESS = 1, FIRST_JOB_PROCESS, MAX_FLOWS = 2000, MAX_FAULTS = 200 };

static const char *activity_name(const rw_model *model, uint32_t job, uint32_t activity) {
    const rw_schedule *schedule = rw_job_schedule(&model->workload, &model->workload.jobs[job]);
    if (schedule)
        return rw_collective_names[schedule->collective];
    return activity == RW_COMPUTING       ? "compute"
           : activity == RW_AWAITING_PEER ? "bubble"
           : activity == RW_MIXED         ? "mixed"
           : activity == RW_UNSTATED      ? "communication"
                                          : rw_purpose_names[activity];
}

/* Begins any event but the file's first, and leaves its object open. */
static void begin_event(char phase, uint32_t process, uint32_t thread, rw_time at, FILE *out) {
    fputs(",\n{\"ph\":\"", out);
    fputc(phase, out);
    fputs("\",\"pid\":", out);
    rw_write_count(process, out);
    fputs(",\"tid\":", out);
    rw_write_count(thread, out);
    fputs(",\"ts\":", out);
    rw_write_microseconds(at, out);
}

static void begin_span(uint32_t process, uint32_t thread, rw_time start, rw_time end, FILE *out) {
    /* Readers keep whole nanoseconds, and rounding must not make neighbours overlap. */
    begin_event('X', process, thread, start - start % RW_NS, out);
    fputs(",\"dur\":", out);
    rw_write_microseconds(end - end % RW_NS - (start - start % RW_NS), out);
}

/* Writes a "name" member, escaped since the user may have written it. Returns false when memory is
 * short. */
static bool write_name(const char *name, FILE *out) {
    json_t *text = json_string(name);
    fputs("\"name\":", out);
    bool written = text && json_dumpf(text, out, JSON_ENCODE_ANY) == 0;
    json_decref(text);
    return written || ferror(out);
}

static bool name_track(const char *kind, uint32_t process, uint32_t thread, const char *name,
                       FILE *out) {
    begin_event('M', process, thread, 0, out);
    fprintf(out, ",\"name\":\"%s_name\",\"args\":{", kind);
    bool written = write_name(name, out);
    fputs("}}", out);
    return written;
}

static bool write_lone_span(uint32_t process, uint32_t thread, const char *track, const char *name,
                            rw_time start, rw_time end, FILE *out) {
    bool written = name_track("thread", process, thread, track, out);
    begin_span(process, thread, start, end, out);
    fputc(',', out);
    written &= write_name(name, out);
    fputc('}', out);
    return written;
}

static void write_flows(const rw_result *result, uint32_t job, FILE *out) {
    const rw_job_result *measured = &result->jobs[job];
    size_t step = rw_divide_up(result->model->workload.flows.count, MAX_FLOWS);
    for (size_t i = 0; i < measured->traffic_count; i += step) {
        const rw_traffic *flow = &result->traffic.items[measured->first_traffic + i];
        rw_time end = rw_traffic_finished(flow) ? flow->end : result->time;
        for (int ending = 0; flow->start != RW_NEVER && ending < 2; ending++) {
            begin_event(ending ? 'e' : 'b', FIRST_JOB_PROCESS + job, 0, ending ? end : flow->start,
                        out);
            fprintf(out, ",\"cat\":\"flow\",\"id\":\"0x%zx\",\"name\":\"gpu%u -> gpu%u\"",
                    measured->first_traffic + i, flow->from, flow->to);
            if (!ending)
                fprintf(out, ",\"args\":{\"bytes\":%" PRIu64 ",\"retransmitted\":%" PRIu64 "}",
                        flow->bytes, flow->retransmitted);
            fputc('}', out);
        }
    }
}

/* Thread numbers are shared by all processes, as an operating system's are. */
static bool write_jobs(const rw_result *result, uint32_t *threads, FILE *out) {
    const rw_workload *workload = &result->model->workload;
    bool written = true;
    for (uint32_t i = 0; i < workload->job_count; i++) {
        const rw_job *job = &workload->jobs[i];
        written &= name_track("process", FIRST_JOB_PROCESS + i, 0, job->name, out) &&
                   write_lone_span(FIRST_JOB_PROCESS + i, ++*threads, "job", job->name, job->start,
                                   job->start + result->jobs[i].time, out);
        if (!rw_has_programs(job))
            write_flows(result, i, out);
    }
    return written;
}

static bool write_faults(const rw_result *result, uint32_t *threads, FILE *out) {
    const rw_faults *faults = &result->model->faults;
    bool written = true;
    for (size_t i = 0; i < RW_MIN(faults->list.count, MAX_FAULTS); i++) {
        const rw_fault *fault = &faults->list.items[i];
        char name[RW_MESSAGE_BYTES] = "";
        rw_describe_fault(fault, &result->model->fabric, name, sizeof name);
        rw_make_printable(name);
        if (fault->at < result->time)
            written &= write_lone_span(FABRIC_PROCESS, ++*threads, "fault", name, fault->at,
                                       RW_MIN(fault->until, result->time), out);
    }
    return written;
}

static bool write_rank(const rw_model *model, const rw_timeline *timeline, uint32_t thread,
                       FILE *out) {
    uint32_t process = FIRST_JOB_PROCESS + timeline->job;
    char name[RW_MESSAGE_BYTES] = "";
    rw_append(
        name, sizeof name, "rank %u (%s)", timeline->rank,
        rw_gpu_name(&model->fabric, model->workload.jobs[timeline->job].gpus[timeline->rank]).text);
    for (const rw_timeline_span *span = timeline->spans; span < timeline->spans + timeline->count;
         span++) {
        begin_span(process, thread, span->start, span->end, out);
        fprintf(out, ",\"name\":\"%s\",\"args\":{\"repeat\":%u",
                activity_name(model, timeline->job, span->activity), span->repeat);
        if (span->activity == RW_MIXED) {
            fputs(",\"compute_us\":", out);
            rw_write_microseconds(span->compute, out);
            fputs(",\"exposed_us\":", out);
            rw_write_microseconds(span->exposed, out);
        }
        fputs("}}", out);
    }
    return name_track("thread", process, thread, name, out);
}

static void write_counters(const rw_result *result, FILE *out) {
    const rw_series *series = &result->recording->series;
    const struct {
        const char *name, *unit;
        rw_column column;
        bool is_rate;
        double scale;
    } counters[] = {{"into NICs", "Gbps", RW_SERIES_BYTES, true, 8e3},
                    {"deepest queue", "bytes", RW_SERIES_QUEUE, false, 1},
                    {"paused", "links", RW_SERIES_PAUSED, true, 1},
                    {"marked", "packets", RW_SERIES_MARKS, false, 1},
                    {"dropped", "packets", RW_SERIES_DROPS, false, 1}};
    uint32_t bins = rw_recorded_bins(result);
    for (size_t c = 0; c < RW_LENGTH(counters); c++) {
        const uint64_t *values = rw_series_column(series, RW_WHOLE_FABRIC, counters[c].column);
        double last = -1;
        for (uint32_t bin = 0;
             bin < bins && rw_is_recorded(result, RW_WHOLE_FABRIC, counters[c].column); bin++) {
            rw_time start = rw_bin_start(series, bin),
                    length = rw_bin_start(series, bin + 1) - start;
            double value = (double)values[bin] *
                           (counters[c].scale / (counters[c].is_rate ? (double)length : 1));
            if (value == last)
                continue;
            last = value;
            begin_event('C', FABRIC_PROCESS, 0, start, out);
            fprintf(out, ",\"name\":\"%s\",\"args\":{\"%s\":%.6g}}", counters[c].name,
                    counters[c].unit, value);
        }
    }
}

bool rw_write_trace(const rw_result *result, FILE *out) {
    const rw_recording *recording = result->recording;
    uint32_t threads = FIRST_JOB_PROCESS + result->model->workload.job_count;
    fprintf(out,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"tid\":0,"
            "\"ts\":0,\"name\":\"process_name\",\"args\":{\"name\":\"fabric\"}}",
            FABRIC_PROCESS);
    bool written = write_faults(result, &threads, out) && write_jobs(result, &threads, out);
    for (size_t i = 0; recording && i < recording->timelines.count; i++)
        written &= write_rank(result->model, &recording->timelines.items[i], ++threads, out);
    if (recording)
        write_counters(result, out);
    fputs("\n]}\n", out);
    return written;
}
