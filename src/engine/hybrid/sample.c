#include "engine/hybrid/sample.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "engine/hybrid/order.h"
#include "engine/hybrid/shrinking.h"
#include "workload/lockstep.h"
#include "workload/runtime/followers.h"

typedef struct {
    rw_sample *sample;
    const rw_log *log;
    const rw_window *window;
    rw_map leaders;      /* By connection: its first flow, plus 1. */
    rw_map last_members; /* By series: its latest member, plus 1. */
    rw_order order;
} builder;

/* The operation's interval that is under way at `time`, or else its nearest. */
static uint32_t interval_from(const rw_log *log, uint32_t index, rw_time time) {
    const rw_interval *intervals = log->intervals.items;
    for (uint32_t next; (next = intervals[index].next) != RW_NONE &&
                        intervals[next].start <= time &&
                        intervals[next].operation == intervals[index].operation;)
        index = next;
    return index;
}

/* The latest member's next part. */
static rw_ordered next_part(const rw_sample *sample, size_t number, bool is_cut) {
    const rw_member *member = &sample->members.items[sample->members.count - 1];
    return (rw_ordered){member->interval, (uint32_t)number, member->time_scale, is_cut};
}

static bool add_part(rw_sample *sample) {
    sample->members.items[sample->members.count - 1].parts++;
    return RW_PUSH(sample->member_of_part, (uint32_t)sample->members.count - 1);
}

/* The messages of one connection share it, and with it the state of its control. */
static bool add_flow(builder *b, rw_job *job, uint32_t index, uint32_t part, double scale) {
    rw_sample *sample = b->sample;
    rw_workload *workload = &sample->model.workload;
    const rw_workload *whole = &b->log->model->workload;
    const rw_interval *interval = &b->log->intervals.items[index];
    const rw_series_of_runs *series = rw_series_at(b->log, index);
    rw_message message = rw_follower_message(
        whole,
        (rw_message){
            .job = series->job, .from = series->from, .via = series->via, .to = series->to},
        part);
    uint64_t label = part ? rw_pair_label(message.from, message.to) : series->label;
    rw_flow flow = rw_plain_flow(workload, job, message.from, message.to,
                                 RW_MIN((uint64_t)ceil(scale * (double)series->size), series->size),
                                 rw_scaled_time(b->window, interval->start));
    flow.via = message.via;
    if (series->flow == RW_NONE || whole->flows.items[series->flow].leader != RW_NONE) {
        rw_map_entry *leader = rw_map_add(&b->leaders, rw_mix_pair(series->job, label) >> 1);
        if (!leader)
            return false;
        leader->number = leader->number ? leader->number : workload->flows.count + 1;
        flow.leader = (uint32_t)leader->number - 1;
    }
    if (series->flow == RW_NONE &&
        !rw_order_message(&b->order, next_part(sample, workload->flows.count, false), &flow))
        return false;
    job->flow_count++;
    sample->members.items[sample->members.count - 1].payload += (double)flow.bytes;
    return RW_PUSH(workload->flows, flow) && RW_PUSH(sample->labels, label) &&
           RW_PUSH(sample->part_of_flow, (uint32_t)sample->member_of_part.count) &&
           add_part(sample);
}

/* A call that switches sum needs streams of its own, in the same trees. */
static bool copy_streams(builder *b, rw_call *call) {
    const rw_workload *whole = &b->log->model->workload;
    rw_sharp *sharp = &b->sample->model.sharp;
    uint32_t first = call->first_stream;
    assert(!first || whole->sharp);
    call->first_stream = first ? (uint32_t)sharp->streams.count + 1 : 0;
    for (uint32_t i = first; first && i <= whole->sharp->streams.count &&
                             rw_stream_at(whole, i)->call == rw_stream_at(whole, first)->call;
         i++) {
        rw_sharp_stream stream = *rw_stream_at(whole, i);
        stream.call = (uint32_t)b->sample->model.workload.calls.count;
        if (!RW_PUSH(sharp->streams, stream))
            return false;
    }
    return true;
}

/* Ranks without a part in the sample keep the job's first program, which is empty. A join's slot
 * has its participant as its `size`. */
static bool add_join(builder *b, rw_job *job, const rw_call *call, uint32_t member_rank,
                     rw_ordered part) {
    rw_workload *workload = &b->sample->model.workload;
    uint32_t rank = call->communicator->ranks[member_rank];
    rw_rank_role *role = &job->roles[rank];
    if (!role->program && RW_PUSH(job->programs, (rw_program){0}))
        role->program = (uint32_t)job->programs.count - 1;
    rw_program *program = &job->programs.items[role->program];
    rw_operation join = {
        .amount = call->runs - 1, .subject = (uint32_t)program->slots.count, .kind = RW_JOIN};
    return role->program && RW_PUSH(workload->call_of_participant, part.number) &&
           RW_PUSH(program->slots, (rw_slot){.size = call->first_participant + member_rank}) &&
           rw_order_join(&b->order, part, job, rank, join);
}

static bool add_call(builder *b, rw_job *job, rw_call call, double scale) {
    rw_sample *sample = b->sample;
    rw_workload *workload = &sample->model.workload;
    uint32_t member = (uint32_t)sample->members.count - 1;
    call.runs = sample->members.items[member].runs;
    call.first_participant = (uint32_t)workload->call_of_participant.count;
    call.next_in_lockstep = 0;
    uint32_t steps = call.schedule.steps;
    double payload = rw_shrink_call(
        &call, scale, rw_recovers_slowly(&sample->model.network) ? sample->haste.scale : 0,
        &sample->arena);
    if (payload < 0)
        return false;
    sample->members.items[member].payload += payload * (double)call.runs;
    if (!job->roles) {
        job->kind = RW_TRACE_JOB;
        job->roles = RW_NEW(rw_rank_role, job->ranks);
        if (!job->roles || !RW_PUSH(job->programs, (rw_program){0}))
            return false;
    }
    rw_ordered part = next_part(sample, workload->calls.count, call.schedule.steps < steps);
    for (uint32_t i = 0; i < call.communicator->group.ranks; i++)
        if (!add_join(b, job, &call, i, part))
            return false;
    return copy_streams(b, &call) && RW_PUSH(workload->calls, call) &&
           RW_PUSH(sample->part_of_call, (uint32_t)sample->member_of_part.count) &&
           add_part(sample);
}

static bool add_member(builder *b, rw_job *job, uint32_t index) {
    const rw_workload *workload = &b->sample->model.workload;
    const rw_series_of_runs *series = rw_series_at(b->log, index);
    const rw_interval *interval = &b->log->intervals.items[index];
    rw_portion portion = rw_portion_of(b->log, b->window, index);
    rw_member member = {
        .interval = index,
        .subject = interval_from(b->log, index, b->window->change),
        .index = (uint32_t)(series->call ? workload->calls.count : workload->flows.count),
        .first_part = (uint32_t)b->sample->member_of_part.count,
        .runs = portion.runs,
        .time_scale = fmax(b->window->scale, portion.scale),
        .is_partial = b->log->intervals.items[interval->operation].start < b->window->start};
    rw_map_entry *last = rw_map_add(&b->last_members, interval->series);
    member.is_first = last && !last->number;
    bool fits = last && RW_PUSH(b->sample->members, member);
    if (fits && !member.is_first)
        b->sample->members.items[last->number - 1].next = (uint32_t)b->sample->members.count - 1;
    if (fits)
        last->number = b->sample->members.count;
    const rw_call *call = series->call;
    for (uint32_t part = 0; fits && (!part || part < b->window->share * series->parts); part++) {
        fits = call ? add_call(b, job, *call, portion.scale)
                    : add_flow(b, job, index, part, portion.scale);
        call = call ? rw_next_in_lockstep(&b->log->model->workload, call) : NULL;
    }
    return fits;
}

static rw_status close_programs(rw_job *job, rw_diag *diag) {
    for (size_t i = 0; i < job->programs.count; i++)
        RW_TRY(rw_program_close(&job->programs.items[i], job->where, diag));
    for (uint32_t rank = 0; job->roles && rank < job->ranks; rank++) {
        const rw_program *program = rw_program_of(job, rank);
        job->roles[rank].first_slot = (uint32_t)job->participants.count;
        for (size_t slot = 0; slot < program->slots.count; slot++)
            if (!RW_PUSH(job->participants, (uint32_t)program->slots.items[slot].size))
                return rw_fail_memory(diag);
    }
    return RW_OK;
}

static rw_status add_job(builder *b, uint32_t number, rw_diag *diag) {
    rw_workload *workload = &b->sample->model.workload;
    const rw_job *whole = &b->log->model->workload.jobs[number];
    rw_job *job = &workload->jobs[workload->job_count++];
    *job = (rw_job){.name = whole->name,
                    .where = whole->where,
                    .gpus = whole->gpus,
                    .first_flow = (uint32_t)workload->flows.count,
                    .ranks = whole->ranks,
                    .weight = whole->weight,
                    .repeat = 1,
                    .first_call = (uint32_t)workload->calls.count};
    for (size_t i = 0; i < b->window->intervals.count; i++) {
        uint32_t index = b->window->intervals.items[i];
        if (rw_series_at(b->log, index)->job == number && !add_member(b, job, index))
            return rw_fail_memory(diag);
    }
    return close_programs(job, diag);
}

/* Whether senders may be waiting for the fault's end at `now`, since routes do not avoid it. */
static bool blocks_senders(const rw_model *model, const rw_fault *fault, rw_time now) {
    return fault->kind == RW_BLACKHOLE ||
           (fault->kind == RW_DOWN && now - fault->at < model->network.convergence);
}

/* A sample may outlast its window. Unless it is there to show a change of the faults, it must not
 * meet one, whose cost would grow with the operation. But a repair that ends a wait must come.
 * False when memory is short. */
static bool hold_faults(rw_sample *sample, const rw_window *window) {
    rw_faults *faults = &sample->model.faults;
    if (window->is_timed || !faults->list.count)
        return true;
    rw_fault *held = rw_arena_take(&sample->arena, faults->list.count * sizeof *held);
    for (size_t i = 0; held && i < faults->list.count; i++) {
        held[i] = faults->list.items[i];
        if (held[i].at > window->start)
            held[i].until = held[i].at;
        else if (held[i].until > window->start && held[i].kind != RW_FLAP &&
                 !blocks_senders(&sample->model, &held[i], window->start))
            held[i].until = RW_NEVER;
    }
    faults->list.items = held;
    return held;
}

rw_status rw_sample_init(rw_sample *sample, const rw_log *log, const rw_window *window,
                         rw_diag *diag) {
    const rw_workload *whole = &log->model->workload;
    *sample = (rw_sample){.model = *log->model,
                          .haste = rw_haste_of(log, window),
                          .flow_network = log->model->network,
                          .packet_network = log->model->network};
    /* Real senders have learnt by now what a sample's fresh ones get from the routes. */
    if (!window->change && rw_senders_find_dead_paths(log->model))
        sample->flow_network.convergence = sample->packet_network.convergence = 0;
    sample->model.sharp.streams.items = NULL;
    sample->model.sharp.streams.count = sample->model.sharp.streams.capacity = 0;
    sample->model.workload = rw_workload_like(whole);
    sample->model.workload.sharp = whole->sharp ? &sample->model.sharp : NULL;
    sample->model.workload.jobs = RW_NEW(rw_job, whole->job_count);
    builder b = {sample, log, .window = window};
    bool fits = rw_order_init(&b.order, log, window, &sample->holds) &&
                sample->model.workload.jobs && hold_faults(sample, window) &&
                rw_hasten_control(&sample->packet_network, sample->haste, &sample->arena);
    rw_status status = fits ? RW_OK : rw_fail_memory(diag);
    for (uint32_t job = 0; status == RW_OK && job < whole->job_count; job++)
        status = add_job(&b, job, diag);
    sample->model.workload.flow_labels = sample->labels.items;
    sample->model.workload.has_holds = sample->holds.count;
    rw_sort_holds(&sample->holds);
    rw_order_free(&b.order);
    free(b.leaders.entries);
    free(b.last_members.entries);
    return status;
}

void rw_sample_set_engine(rw_sample *sample, rw_engine_kind engine) {
    sample->model.engine = engine;
    sample->model.network =
        engine == RW_FLOW_ENGINE ? sample->flow_network : sample->packet_network;
    for (size_t i = 0; i < sample->model.workload.calls.count; i++)
        sample->model.workload.calls.items[i].whole = engine == RW_FLOW_ENGINE;
}

void rw_sample_free(rw_sample *sample) {
    for (uint32_t job = 0; job < sample->model.workload.job_count; job++)
        sample->model.workload.jobs[job].gpus = NULL;
    rw_workload_free(&sample->model.workload);
    free(sample->members.items);
    free(sample->model.sharp.streams.items);
    free(sample->member_of_part.items);
    free(sample->part_of_call.items);
    free(sample->part_of_flow.items);
    free(sample->labels.items);
    free(sample->holds.items);
    rw_arena_free(&sample->arena);
}
