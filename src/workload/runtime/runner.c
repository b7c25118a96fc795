#include "workload/runtime/runner.h"

#include <assert.h>
#include <stdlib.h>

#include "base/prefetch.h"
#include "base/sets.h"
#include "workload/lockstep.h"
#include "workload/runtime/channels.h"
#include "workload/runtime/ranks.h"
#include "workload/triggers.h"

/* A flow's message id is its index, with this bit if its arrival activates a trigger. */
#define WATCHED_FLOW (1ULL << 32)

/* Partitions are numbered in the order of their first hosts. The hosts of an NVLink domain share
 * one, so that NVLink's short delay never lies between two partitions. */
static void number_partitions(rw_runner *runner, uint32_t *host_sets) {
    uint32_t joined = rw_hosts_per_domain(runner->workload->fabric);
    for (uint32_t host = 0; joined > 1 && host < runner->workload->fabric->hosts; host++)
        rw_sets_join(host_sets, host, host - host % joined);
    rw_join_triggered_hosts(runner->workload, host_sets);
    for (uint32_t host = 0; runner->calls.collect && host < runner->workload->fabric->hosts; host++)
        host_sets[host] = 0;
    for (uint32_t host = 0; host < runner->workload->fabric->hosts; host++) {
        uint32_t first = rw_sets_find(host_sets, host);
        runner->partition_of_host[host] =
            first == host ? runner->partition_count++ : runner->partition_of_host[first];
    }
}

static rw_traffic unstarted(const rw_flow *flow) {
    return (rw_traffic){flow->job, flow->from,        flow->to,
                        flow->via, .start = RW_NEVER, .end = RW_NEVER};
}

rw_status rw_runner_init(rw_runner *runner, const rw_workload *workload, rw_engine_calls calls,
                         rw_diag *diag) {
    *runner = (rw_runner){.workload = workload,
                          .calls = calls,
                          .partition_of_host = RW_NEW(uint32_t, workload->fabric->hosts),
                          .activations = RW_NEW(uint32_t, workload->triggers.count),
                          .first_rank = RW_NEW(uint32_t, workload->job_count + 1)};
    uint32_t *host_sets = rw_sets_new(workload->fabric->hosts);
    if (host_sets && runner->partition_of_host) {
        number_partitions(runner, host_sets);
        runner->partitions = RW_NEW(rw_partition, runner->partition_count);
    }
    free(host_sets);
    if (!runner->partitions || !RW_RESERVE(runner->flows, workload->flows.count + 1) ||
        !runner->activations || !runner->first_rank)
        return rw_fail_memory(diag);
    for (uint32_t i = 0; i < runner->partition_count; i++)
        runner->partitions[i].runner = runner;
    for (size_t i = 0; i < workload->flows.count; i++)
        runner->flows.items[runner->flows.count++] = unstarted(&workload->flows.items[i]);
    return rw_ranks_init(runner, diag);
}

void rw_runner_free(rw_runner *runner) {
    for (uint32_t i = 0; runner->partitions && i < runner->partition_count; i++) {
        free(runner->partitions[i].early.entries);
        free(runner->partitions[i].pair_numbers.entries);
        free(runner->partitions[i].pairs.items);
        free(runner->partitions[i].ready.items);
        free(runner->partitions[i].held.items);
        free(runner->partitions[i].steps.items);
    }
    free(runner->partitions);
    free(runner->partition_of_host);
    free(runner->flows.items);
    free(runner->activations);
    rw_ranks_free(runner);
    free(runner->first_rank);
    *runner = (rw_runner){0};
}

void rw_runner_start(rw_runner *runner, uint32_t job) {
    const rw_job *j = &runner->workload->jobs[job];
    for (uint32_t i = j->first_flow; i < j->first_flow + j->flow_count; i++) {
        const rw_flow *flow = &runner->workload->flows.items[i];
        if (flow->waits_on == RW_NONE && flow->start != RW_NEVER)
            rw_partition_wake(rw_partition_of_gpu(runner, flow->from), flow->start, RW_WAKE_FLOW,
                              i);
    }
    rw_ranks_start(runner, job);
}

bool rw_runner_post(rw_runner *runner, uint32_t index) {
    const rw_flow *flow = &runner->workload->flows.items[index];
    assert(index == runner->flows.count);
    if (!RW_PUSH(runner->flows, unstarted(flow)))
        return false;
    rw_partition_wake(rw_partition_of_gpu(runner, flow->from), flow->start, RW_WAKE_FLOW, index);
    return true;
}

uint32_t rw_runner_release(rw_runner *runner, rw_held held, rw_time at) {
    const rw_workload *workload = runner->workload;
    bool is_flow = held.rank == RW_NONE;
    uint32_t gpu =
        is_flow ? workload->flows.items[held.index].from : workload->jobs[held.job].gpus[held.rank];
    rw_partition_wake(rw_partition_of_gpu(runner, gpu), at, is_flow ? RW_WAKE_FLOW : RW_WAKE_ENDED,
                      is_flow
                          ? held.index
                          : rw_operation_id(runner->first_rank[held.job] + held.rank, held.index));
    return gpu;
}

/* Prefetches what a flow's end will read, one after another: its trigger, that trigger's waiters
 * and the flow that it starts. The last two are guesses, which hold where a file lists chains in
 * order. */
static void prefetch_successor(const rw_runner *runner, const rw_message *message) {
    const rw_workload *workload = runner->workload;
    if (message->on_sent == RW_NONE)
        return;
    rw_prefetch(runner->activations + message->on_sent, 1);
    rw_prefetch(workload->triggers.items + message->on_sent, 1);
    rw_prefetch(workload->waiters + message->on_sent, 1);
    rw_prefetch_object(runner->flows.items + message->traffic, 2 * sizeof(rw_traffic));
    rw_prefetch_object(workload->flows.items + message->traffic + 1, sizeof(rw_flow));
}

static void start_flow(rw_partition *partition, uint32_t index, rw_time now) {
    const rw_runner *runner = partition->runner;
    const rw_flow *flow = &runner->workload->flows.items[index];
    uint32_t leader = flow->leader == RW_NONE ? index : flow->leader;
    rw_message message = {.id = index | (flow->on_received == RW_NONE ? 0 : WATCHED_FLOW),
                          .bytes = flow->bytes,
                          .job = flow->job,
                          .from = flow->from,
                          .via = flow->via,
                          .to = flow->to,
                          .on_sent = flow->on_sent,
                          .traffic = index,
                          .is_last = flow->leader == RW_NONE};
    prefetch_successor(runner, &message);
    runner->flows.items[index].start = now;
    runner->flows.items[index].unfinished = 1;
    runner->calls.send(partition->engine, &message, &runner->flows.items[leader].connection,
                       rw_flow_label(runner->workload, index));
}

void rw_runner_prefetch_wake(const rw_runner *runner, uint64_t token) {
    if (token >> RW_WAKE_INDEX_BITS != RW_WAKE_FLOW)
        return;
    rw_prefetch_object(runner->workload->flows.items + (uint32_t)token, sizeof(rw_flow));
    rw_prefetch_object(runner->flows.items + (uint32_t)token, sizeof(rw_traffic));
}

void rw_partition_on_wake(rw_partition *partition, uint64_t token, rw_time now) {
    uint64_t index = token & ((1ULL << RW_WAKE_INDEX_BITS) - 1);
    switch ((rw_wake_kind)(token >> RW_WAKE_INDEX_BITS)) {
    case RW_WAKE_FLOW:
        start_flow(partition, (uint32_t)index, now);
        break;
    case RW_WAKE_RANK:
        rw_rank_begin(partition, (uint32_t)index, now);
        break;
    case RW_WAKE_CHANNEL:
        rw_channel_run(partition, (uint32_t)index, now);
        break;
    case RW_WAKE_HELD:
        rw_channel_release(partition, (uint32_t)index);
        break;
    case RW_WAKE_BEGUN:
        rw_operation_on_begun(partition, index, now);
        break;
    case RW_WAKE_ENDED:
        rw_operation_on_ended(partition, index, now);
        break;
    }
}

static void activate(rw_partition *partition, uint32_t trigger, rw_time now) {
    rw_released released =
        rw_activate(partition->runner->workload, trigger, partition->runner->activations);
    for (uint32_t i = 0; i < released.count; i++)
        rw_partition_wake(partition, now, RW_WAKE_FLOW, released.flows[i]);
}

void rw_partition_on_data(rw_partition *partition, uint64_t id, uint64_t bytes, rw_time now) {
    if (id & RW_COLLECTIVE_MESSAGE) {
        rw_channel_on_data(partition, id, bytes, now);
        return;
    }
    if (id & RW_SENT_MESSAGE) {
        rw_send_on_data(partition, id & ~RW_SENT_MESSAGE, bytes, now);
        return;
    }
    rw_traffic *traffic = &partition->runner->flows.items[(uint32_t)id];
    const rw_flow *flow = &partition->runner->workload->flows.items[(uint32_t)id];
    traffic->bytes += bytes;
    assert(traffic->bytes <= flow->bytes);
    if (id & WATCHED_FLOW && traffic->bytes == flow->bytes)
        activate(partition, flow->on_received, now);
}

void rw_partition_prefetch_data(const rw_partition *partition, uint64_t id) {
    if (id & RW_COLLECTIVE_MESSAGE)
        rw_channel_prefetch_data(partition, id);
    else if (!(id & RW_SENT_MESSAGE))
        rw_prefetch(&partition->runner->flows.items[(uint32_t)id].bytes, 1);
}

uint32_t rw_partition_receiver_of(const rw_partition *partition, uint64_t id) {
    if (id & RW_SENT_MESSAGE)
        return rw_send_receiver_of(partition->runner, id & ~RW_SENT_MESSAGE);
    return id & RW_COLLECTIVE_MESSAGE ? rw_channel_receiver_of(partition->runner, id)
                                      : partition->runner->flows.items[(uint32_t)id].to;
}

static rw_traffic *traffic_of(const rw_partition *partition, const rw_message *message) {
    return (rw_is_flow(message) ? partition->runner->flows.items : partition->pairs.items) +
           message->traffic;
}

void rw_partition_on_finished(rw_partition *partition, const rw_message *message, rw_time now) {
    if (rw_is_flow(message))
        prefetch_successor(partition->runner, message);
    rw_traffic *traffic = traffic_of(partition, message);
    assert(traffic->unfinished > 0 && now >= traffic->start);
    traffic->end = now;
    traffic->unfinished--;
    if (rw_is_flow(message)) {
        activate(partition, message->on_sent, now);
        const rw_workload *workload = partition->runner->workload;
        if (workload->has_holds || workload->jobs[message->job].takes_posts)
            partition->runner->calls.complete(partition->engine, message->traffic, now);
        return;
    }
    traffic->bytes += message->payload;
    traffic->carried += message->bytes;
    if (message->id & RW_SENT_MESSAGE)
        rw_send_on_finished(partition, message->id & ~RW_SENT_MESSAGE, now);
    else
        rw_channel_on_finished(partition, message->channel, now);
}

void rw_partition_count_resent(rw_partition *partition, const rw_message *message,
                               uint64_t packets) {
    traffic_of(partition, message)->retransmitted += packets;
}

void rw_runner_add_repeats(rw_runner *runner, const rw_call *call, uint32_t repeats) {
    assert(call->is_repeated);
    for (uint32_t i = 0; i < rw_joining_ranks(runner->workload, call); i++) {
        uint32_t rank = runner->participants[call->first_participant + i].rank;
        runner->ranks[rank].repeats_done += repeats;
        assert(runner->ranks[rank].repeats_done < runner->workload->jobs[call->job].repeat);
    }
}

void rw_runner_end_call(rw_runner *runner, uint32_t number, rw_time now) {
    const rw_call *call = &runner->workload->calls.items[number];
    uint32_t joined = runner->joined[number];
    assert(joined == rw_joining_ranks(runner->workload, call));
    runner->joined[number] = 0;
    for (uint32_t i = 0; i < joined; i++) {
        const rw_participant_state *participant =
            &runner->participants[call->first_participant + i];
        rw_operation_on_ended(rw_partition_of_gpu(runner, call->communicator->gpus[i]),
                              rw_operation_id(participant->rank, participant->operation), now);
    }
}

rw_operation_progress rw_flow_progress(const rw_runner *runner, uint32_t index) {
    const rw_traffic *traffic = &runner->flows.items[index];
    double done =
        (double)traffic->bytes / (double)RW_MAX(runner->workload->flows.items[index].bytes, 1);
    return (rw_operation_progress){traffic->start, traffic->end, done, done};
}

rw_operation_progress rw_call_progress(const rw_runner *runner, uint32_t number) {
    const rw_call *call = &runner->workload->calls.items[number];
    uint32_t ranks = call->communicator->group.ranks;
    rw_operation_progress progress = {0, 0, 1, 0};
    for (uint32_t i = call->first_participant; i < call->first_participant + ranks; i++) {
        const rw_participant_state *state = &runner->participants[i];
        double done = state->runs ? (state->runs - 1 + rw_participant_progress(runner, i)) /
                                        (double)call->runs
                                  : 0;
        progress.start = RW_MAX(progress.start, state->runs ? state->joined_at : RW_NEVER);
        progress.end =
            RW_MAX(progress.end, state->left_at > state->joined_at ? state->left_at : RW_NEVER);
        progress.done = RW_MIN(progress.done, done);
        progress.mean += done / ranks;
    }
    return progress;
}

void rw_runner_settle(rw_runner *runner) {
    for (uint32_t participant = 0; participant < runner->workload->call_of_participant.count;
         participant++) {
        const rw_call *call = rw_call_at(runner->workload, participant);
        uint32_t rank = runner->first_rank[call->job] +
                        call->communicator->ranks[participant - call->first_participant];
        runner->ranks[rank].account.bytes[call->purpose] +=
            rw_participant_bytes_received(runner, participant);
    }
}
