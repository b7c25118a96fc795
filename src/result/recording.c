#include "result/recording.h"

#include <inttypes.h>
#include <stdlib.h>

#define SHORTEST_SKIP (30 * RW_MS)

/* Timelines share the spans, so that trace.json stays under about 10 MB. */
enum { MAX_TIMELINES = 128, FEW_TIMELINES = 8, MAX_SPANS = 1 << 16, MAX_SPANS_EACH = 1 << 13 };

/* Every pipeline stage's first rank gets a timeline, and so do as many others as there is `room`
 * for. A model's replicas all do the same, so a few timelines in full detail say more than many
 * coarse ones. */
static bool choose_ranks(rw_recording *recording, uint32_t job, uint32_t room) {
    uint32_t ranks = recording->model->workload.jobs[job].ranks;
    uint32_t stages = rw_stage_count(recording->model, job), each = ranks / stages;
    if (recording->model->workload.jobs[job].kind == RW_MODEL_JOB)
        room = RW_MIN(room, RW_MAX(stages, FEW_TIMELINES));
    uint32_t stage_step = (uint32_t)rw_divide_up(stages, room);
    uint32_t rank_step = (uint32_t)rw_divide_up(each, RW_MAX(room / stages, 1));
    if (recording->model->workload.jobs[job].in_lockstep)
        rank_step = each;
    for (uint32_t stage = 0; stage < stages; stage += stage_step)
        for (uint32_t i = 0; i < each; i += rank_step)
            if (!RW_PUSH(recording->timelines, (rw_timeline){job, .rank = stage * each + i}))
                return false;
    return true;
}

static bool begin_timelines(rw_recording *recording, rw_runner *runner) {
    const rw_workload *workload = &recording->model->workload;
    uint32_t jobs = 0;
    for (uint32_t job = 0; job < workload->job_count; job++)
        jobs += rw_has_programs(&workload->jobs[job]);
    for (uint32_t job = 0; jobs && job < workload->job_count; job++)
        if (rw_has_programs(&workload->jobs[job]) && recording->timelines.count < MAX_TIMELINES &&
            !choose_ranks(recording, job, RW_MAX(MAX_TIMELINES / jobs, 1)))
            return false;
    size_t count = recording->timelines.count;
    size_t capacity = RW_MIN(MAX_SPANS / RW_MAX(count, 1), MAX_SPANS_EACH) / 2 * 2;
    recording->spans = RW_NEW(rw_timeline_span, count * capacity);
    for (size_t i = 0; recording->spans && i < count; i++) {
        rw_timeline *timeline = &recording->timelines.items[i];
        timeline->spans = recording->spans + i * capacity;
        timeline->capacity = (uint32_t)capacity;
        runner->ranks[runner->first_rank[timeline->job] + timeline->rank].timeline = timeline;
    }
    return recording->spans != NULL;
}

static bool begin_series(rw_recording *recording, rw_time tick) {
    const rw_model *model = recording->model;
    rw_time origin = RW_MAX_START;
    for (uint32_t job = 0; job < model->workload.job_count; job++)
        origin = RW_MIN(origin, model->workload.jobs[job].start);
    recording->track_of_port = RW_NEW(uint8_t, rw_port_count(&model->fabric));
    for (uint32_t i = 0; recording->track_of_port && i < model->record.charted_count; i++)
        recording->track_of_port[model->record.charted[i]] = (uint8_t)(i + 1);
    return recording->track_of_port &&
           rw_series_init(&recording->series, 1 + model->record.charted_count,
                          origin - origin % tick, tick);
}

/* Flows are followed from NIC to NIC. A relayed flow enters the fabric at another GPU's NIC, so the
 * user must name that GPU. */
static bool begin_followed_flows(rw_recording *recording) {
    const rw_model *model = recording->model;
    recording->flow_paths = RW_NEW(rw_flow_paths, RW_MAX_FOLLOWED);
    for (uint32_t i = 0; recording->flow_paths && i < model->record.followed_count; i++) {
        const rw_followed_flow *flow = &model->record.followed[i];
        recording->flow_paths[i].from = rw_nic_of_gpu(&model->fabric, flow->from);
        recording->flow_paths[i].to = rw_nic_of_gpu(&model->fabric, flow->to);
    }
    recording->senders = RW_NEW(rw_sender_traces, RW_MAX_FOLLOWED);
    return recording->flow_paths && recording->senders;
}

rw_sender_traces *rw_sender_traces_of(const rw_recording *recording, rw_nic_pair nics) {
    for (uint32_t i = 0; i < recording->model->record.followed_count; i++)
        if (recording->flow_paths[i].from == nics.from && recording->flow_paths[i].to == nics.to)
            return &recording->senders[i];
    return NULL;
}

rw_status rw_recording_begin(rw_result *result, const rw_run_options *options, rw_runner *runner,
                             rw_time tick, rw_diag *diag) {
    const rw_model *model = result->model;
    if (!options->record || !model->record.enabled)
        return RW_OK;
    rw_recording *recording = result->recording = RW_NEW(rw_recording, 1);
    if (!recording)
        return rw_fail_memory(diag);
    *recording = (rw_recording){model, .sampling = 1,
                                .sharers = RW_NEW(rw_sharers, rw_port_count(&model->fabric))};
    bool fits = recording->sharers && begin_series(recording, tick) &&
                begin_timelines(recording, runner) && begin_followed_flows(recording);
    return fits ? RW_OK : rw_fail_memory(diag);
}

/* Without a fault, a long silence is a job's own computing, which the charts should show. */
void rw_record_silence(const rw_recording *recording, rw_series *series, rw_time start,
                       rw_time end) {
    const rw_model *model = recording->model;
    if (model->faults.list.count &&
        end - start >= RW_MAX(model->network.transport.timeout / 2, SHORTEST_SKIP))
        rw_series_skip(series, start, end);
}

bool rw_is_recorded(const rw_result *result, uint32_t track, rw_column column) {
    return column == RW_SERIES_BYTES ||
           (rw_has_packets(result) && (track == RW_WHOLE_FABRIC || column < RW_SERIES_TRIMS));
}

static void warn_of_missing_data(const rw_result *result, rw_diag *diag) {
    const rw_record_options *settings = &result->model->record;
    const rw_recording *recording = result->recording;
    if (!rw_has_packets(result)) {
        if (settings->followed_count || settings->captured != RW_NONE)
            rw_warn(diag, settings->where,
                    "flows and capture have no effect, since they need 'engine: packet'");
        return;
    }
    for (uint32_t i = 0; i < settings->followed_count; i++)
        if (!recording->flow_paths[i].postcards.cards.count)
            rw_warn(diag, settings->followed[i].where,
                    "no packet went from gpu%u's NIC to gpu%u's, so there is no path to show; "
                    "flows.csv lists the pairs that talked",
                    settings->followed[i].from, settings->followed[i].to);
    for (uint32_t i = 0; i < settings->followed_count; i++)
        if (recording->senders[i].untraced)
            rw_warn(diag, settings->followed[i].where,
                    "queue_pairs.csv has the first %d queue pairs from gpu%u to gpu%u, and leaves "
                    "out %" PRIu64 " more",
                    RW_MAX_SENDER_TRACES, settings->followed[i].from, settings->followed[i].to,
                    recording->senders[i].untraced);
    if (settings->captured != RW_NONE && !recording->captured[0].count &&
        !recording->captured[1].count)
        rw_warn(diag, settings->capture_where,
                "the capture is empty, since nothing crossed that cable from %s on",
                rw_spell_time(settings->capture_from).text);
}

rw_status rw_recording_conclude(rw_result *result, rw_diag *diag) {
    rw_recording *recording = result->recording;
    if (!recording)
        return RW_OK;
    rw_series_reach(&recording->series, result->time - 1);
    for (uint32_t i = 0; i < result->model->record.followed_count; i++)
        if (!rw_flow_paths_assemble(&recording->flow_paths[i], &result->model->fabric))
            return rw_fail_memory(diag);
    warn_of_missing_data(result, diag);
    return RW_OK;
}

void rw_recording_free(rw_recording *recording) {
    if (!recording)
        return;
    for (uint32_t i = 0; recording->flow_paths && i < recording->model->record.followed_count; i++)
        rw_flow_paths_free(&recording->flow_paths[i]);
    for (uint32_t i = 0; recording->senders && i < recording->model->record.followed_count; i++)
        rw_sender_traces_free(&recording->senders[i]);
    void *owned[] = {recording->series.cells,
                     recording->track_of_port,
                     recording->sharers,
                     recording->timelines.items,
                     recording->captured[0].items,
                     recording->captured[1].items,
                     recording->flow_paths,
                     recording->spans,
                     recording->senders};
    for (size_t i = 0; i < RW_LENGTH(owned); i++)
        free(owned[i]);
    free(recording);
}

/* Late duplicates and ACKs can outlast the jobs, so the bins after the end are checked too. */
uint32_t rw_recorded_bins(const rw_result *result) {
    const rw_series *series = &result->recording->series;
    uint32_t bins =
        (uint32_t)(RW_MAX(rw_series_offset(series, result->time - 1), 0) / series->width) + 1;
    for (uint32_t bin = bins; bin < RW_BINS; bin++)
        for (rw_column column = 0; column < RW_COLUMNS; column++)
            bins = rw_series_column(series, RW_WHOLE_FABRIC, column)[bin] ? bin + 1 : bins;
    return bins;
}
