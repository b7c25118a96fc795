#include "workload/runtime/channels.h"

#include <assert.h>

#include "base/prefetch.h"
#include "workload/relay.h"
#include "workload/sharp.h"

typedef struct rw_channel {
    uint64_t received; /* Payload bytes, in all runs. A library's count only by whole messages. */
    uint64_t payload;  /* Of the library's message that the channel waits for. */
    uint64_t missing;  /* Bytes of this step's message that the channel still waits for. */
    uint32_t participant, step;
    uint32_t tag_base;       /* Steps of earlier runs, so that their messages are told apart. */
    uint32_t peer, pair;     /* The last rank sent to, and that pair's index in the partition. */
    uint32_t unacknowledged; /* Messages in flight. */
    uint32_t kept_step;      /* An index in the partition's `steps`, or 0. */
    bool needs_step_latency; /* The next send begins a step, so software time comes first. */
    bool throttled;          /* It waits because the schedule's window of messages is full. */
    bool is_awaited; /* It receives sums, and the channel before it waits for one to send more. */
} rw_channel;

/* What a simulation needs of a step. A running channel keeps its present one, to compute it
 * neither again after a pause, nor for the next steps if those are like it. */
typedef struct {
    uint64_t sent, received; /* Bytes. */
    uint32_t to, from, to_channel;
    uint32_t lead;  /* The step in which `to` receives it, less this one's index. */
    uint32_t until; /* The first later step that differs. */
} transfers;

/* An empty message counts as one byte, so that its arrival shows. */
static uint64_t counted_bytes(uint64_t bytes) {
    return RW_MAX(bytes, 1);
}

static uint64_t message_id(uint32_t channel_index, uint32_t tag) {
    return RW_COLLECTIVE_MESSAGE | (uint64_t)channel_index << 32 | tag;
}

static uint32_t channel_of(uint64_t id) {
    return (uint32_t)((id & ~RW_COLLECTIVE_MESSAGE) >> 32);
}

uint64_t rw_readdress(const rw_call *call, uint64_t id, uint32_t rank, uint32_t other_rank) {
    uint32_t channels = call->schedule.channels;
    return message_id(channel_of(id) - rank * channels + other_rank * channels, (uint32_t)id);
}

static uint32_t channels_at(const rw_workload *workload, uint32_t participant) {
    const rw_call *call = rw_call_at(workload, participant);
    return call->whole ? 0 : call->schedule.channels;
}

rw_status rw_channels_init(rw_runner *runner, rw_diag *diag) {
    const rw_workload *workload = runner->workload;
    uint64_t channels = 0;
    for (uint32_t participant = 0; participant < workload->call_of_participant.count;
         participant++) {
        const rw_call *call = rw_call_at(workload, participant);
        runner->participants[participant].first_channel = (uint32_t)channels;
        channels += channels_at(workload, participant);
        if (channels > RW_MAX_CHANNELS)
            return rw_fail_at(diag, workload->jobs[call->job].where,
                              "the collectives run over the limit of %d transfers at once; use "
                              "fewer ranks, or the flow engine",
                              RW_MAX_CHANNELS);
    }
    runner->channels = RW_NEW(rw_channel, channels);
    runner->clocks = workload->nccl ? RW_NEW(rw_channel_clock, channels) : NULL;
    if (!runner->channels || (workload->nccl && !runner->clocks))
        return rw_fail_memory(diag);
    for (uint32_t participant = 0, channel = 0; participant < workload->call_of_participant.count;
         participant++)
        for (uint32_t i = 0; i < channels_at(workload, participant); i++)
            runner->channels[channel++] = (rw_channel){.participant = participant, .peer = RW_NONE};
    return RW_OK;
}

/* Returns the place for a message that reaches its link at `until`, or NULL when memory is short.
 */
static rw_message *hold(rw_partition *partition, rw_time until) {
    uint32_t index = rw_pool_take(&partition->held, sizeof(rw_message));
    partition->out_of_memory |= !index;
    if (!index)
        return NULL;
    rw_partition_wake(partition, until, RW_WAKE_HELD, index);
    return RW_POOL_AT(&partition->held, rw_message, index);
}

void rw_channel_release(rw_partition *partition, uint32_t index) {
    rw_message message = *RW_POOL_AT(&partition->held, rw_message, index);
    rw_pool_give(&partition->held, index, sizeof message);
    rw_partition_send(partition, &partition->pairs.items[message.traffic], &message);
}

static void send(rw_partition *partition, const rw_call *call, uint32_t channel_index,
                 const transfers *step, rw_time now) {
    const rw_runner *runner = partition->runner;
    rw_channel *channel = &runner->channels[channel_index];
    uint32_t from = channel->participant - call->first_participant;
    uint32_t stream = rw_stream_between(call, from, step->to);
    if (channel->peer != step->to) {
        const rw_traffic *pair =
            rw_runner_pair(runner, call->job, call->communicator->gpus[from],
                           rw_relay_gpu(runner->workload, call, from, step->to),
                           call->communicator->gpus[step->to], stream != 0, now);
        if (!pair)
            return;
        channel->peer = step->to;
        channel->pair = (uint32_t)(pair - partition->pairs.items);
    }
    uint32_t peer_channel =
        runner->participants[call->first_participant + step->to].first_channel + step->to_channel;
    channel->unacknowledged++;
    rw_message at_once, *message = &at_once;
    uint64_t bytes = step->sent;
    if (runner->clocks) {
        rw_hop_kind hop = rw_hop_between(call->schedule.group, from, step->to);
        bytes = rw_message_size(&call->pacing, hop, step->sent);
        message = hold(partition, rw_take_turn(&runner->clocks[channel_index], &call->pacing,
                                               channel->step, hop, step->sent, now));
        if (!message)
            return;
    }
    *message =
        (rw_message){.id = message_id(peer_channel, channel->tag_base + channel->step + step->lead),
                     .bytes = bytes,
                     .payload = step->sent,
                     .stream = stream,
                     .channel = channel_index,
                     .traffic = channel->pair,
                     .is_striped = runner->clocks != NULL};
    if (!runner->clocks)
        rw_partition_send(partition, &partition->pairs.items[channel->pair], message);
}

/* Starts to wait for this step's message. True if all of it has arrived already. */
static bool expect(rw_partition *partition, const rw_call *call, uint32_t channel_index,
                   const transfers *step) {
    rw_channel *channel = &partition->runner->channels[channel_index];
    uint64_t bytes = step->received;
    if (partition->runner->clocks) {
        uint32_t rank = channel->participant - call->first_participant;
        channel->payload = bytes;
        bytes = rw_message_size(&call->pacing,
                                rw_hop_between(call->schedule.group, rank, step->from), bytes);
    }
    rw_map_entry *early = rw_map_find(&partition->early,
                                      message_id(channel_index, channel->tag_base + channel->step));
    channel->needs_step_latency = true;
    assert(!early || early->number <= counted_bytes(bytes));
    channel->missing = counted_bytes(bytes) - (early ? early->number : 0);
    if (early)
        rw_map_remove(&partition->early, early);
    channel->received += channel->missing ? 0 : channel->payload;
    return !channel->missing;
}

/* Whether a send for the switches to sum must wait, because the sums of too many rounds are still
 * out. The channel that receives them then wakes this one. */
static bool awaits_sum(const rw_call *call, rw_channel *channel, const transfers *step) {
    if (!rw_stream_between(call, channel->participant - call->first_participant, step->to))
        return false;
    rw_channel *sums = channel + 1;
    uint32_t period = call->schedule.period;
    sums->is_awaited = channel->step / period >= sums->step / period + RW_COLLNET_ROUNDS_AT_ONCE;
    return sums->is_awaited;
}

/* Returns the channel's present step, or NULL when memory is short. */
static const transfers *present_step(rw_partition *partition, const rw_call *call,
                                     uint32_t channel_index) {
    const rw_runner *runner = partition->runner;
    rw_channel *channel = &runner->channels[channel_index];
    bool was_kept = channel->kept_step;
    if (!was_kept && !(channel->kept_step = rw_pool_take(&partition->steps, sizeof(transfers)))) {
        partition->out_of_memory = true;
        return NULL;
    }
    transfers *kept = RW_POOL_AT(&partition->steps, transfers, channel->kept_step);
    if (was_kept && channel->step < kept->until)
        return kept;
    rw_step step = rw_schedule_step(
        &call->schedule, channel->participant - call->first_participant,
        channel_index - runner->participants[channel->participant].first_channel, channel->step);
    *kept = (transfers){step.sent.bytes,
                        step.received.bytes,
                        step.to,
                        step.from,
                        step.to_channel,
                        step.to_step - channel->step,
                        rw_steps_are_alike_until(&call->schedule, channel->step)};
    return kept;
}

void rw_channel_run(rw_partition *partition, uint32_t channel_index, rw_time now) {
    const rw_runner *runner = partition->runner;
    rw_channel *channel = &runner->channels[channel_index];
    rw_participant_state *participant = &runner->participants[channel->participant];
    const rw_call *call = rw_call_at(runner->workload, channel->participant);
    rw_time latency = runner->workload->step_latency;
    for (; channel->step < call->schedule.steps; channel->step++) {
        const transfers *kept = present_step(partition, call, channel_index);
        if (!kept)
            return;
        transfers step = *kept; /* The engine's calls may move the pool. */
        if (channel->is_awaited) {
            channel->is_awaited = false;
            rw_partition_wake(partition, now, RW_WAKE_CHANNEL, channel_index - 1);
        }
        if (step.to != RW_NONE) {
            if (channel->needs_step_latency && latency) {
                channel->needs_step_latency = false;
                rw_partition_wake(partition, now + latency, RW_WAKE_CHANNEL, channel_index);
                return;
            }
            rw_time ready = runner->clocks ? rw_next_turn(&runner->clocks[channel_index],
                                                          &call->pacing, channel->step)
                                           : 0;
            if (ready > now) {
                rw_partition_wake(partition, ready, RW_WAKE_CHANNEL, channel_index);
                return;
            }
            channel->throttled =
                step.from == RW_NONE && channel->unacknowledged >= call->schedule.window;
            if (channel->throttled || awaits_sum(call, channel, &step))
                return;
            send(partition, call, channel_index, &step, now);
        }
        if (step.from != RW_NONE && !expect(partition, call, channel_index, &step))
            return;
    }
    if (channel->kept_step)
        rw_pool_give(&partition->steps, channel->kept_step, sizeof(transfers));
    channel->kept_step = 0;
    assert(participant->channels_running > 0);
    if (!--participant->channels_running)
        rw_partition_wake(partition, now + call->delay, RW_WAKE_ENDED,
                          rw_operation_id(participant->rank, participant->operation));
}

void rw_channels_begin(rw_partition *partition, uint32_t participant_index, rw_time now) {
    rw_participant_state *participant = &partition->runner->participants[participant_index];
    const rw_call *call = rw_call_at(partition->runner->workload, participant_index);
    const rw_schedule *schedule = &call->schedule;
    uint32_t tag_base = participant->runs++ * schedule->steps;
    assert(!participant->channels_running);
    participant->channels_running = schedule->channels;
    for (uint32_t i = participant->first_channel;
         i < participant->first_channel + schedule->channels; i++) {
        rw_channel *channel = &partition->runner->channels[i];
        channel->step = 0;
        channel->tag_base = tag_base;
        channel->needs_step_latency = true;
        if (!partition->runner->clocks) {
            rw_channel_run(partition, i, now);
            continue;
        }
        partition->runner->clocks[i] = (rw_channel_clock){0};
        rw_partition_wake(partition, now + call->pacing.launch, RW_WAKE_CHANNEL, i);
    }
}

void rw_channel_on_data(rw_partition *partition, uint64_t id, uint64_t bytes, rw_time now) {
    uint32_t channel_index = channel_of(id);
    rw_channel *channel = &partition->runner->channels[channel_index];
    channel->received += partition->runner->clocks ? 0 : bytes;
    if (channel->missing && (uint32_t)id == channel->tag_base + channel->step) {
        assert(counted_bytes(bytes) <= channel->missing);
        channel->missing -= counted_bytes(bytes);
        if (!channel->missing) {
            channel->received += channel->payload;
            channel->step++;
            rw_channel_run(partition, channel_index, now);
        }
        return;
    }
    rw_map_entry *early = rw_map_add(&partition->early, id);
    if (early)
        early->number += counted_bytes(bytes);
    else
        partition->out_of_memory = true;
}

/* The channels of a direct exchange share their NIC, so one that lags speeds up once the others
 * end. Any others may each have their own rail, and the slowest counts. */
double rw_participant_progress(const rw_runner *runner, uint32_t participant) {
    const rw_call *call = rw_call_at(runner->workload, participant);
    const rw_schedule *schedule = &call->schedule;
    const rw_channel *channels = &runner->channels[runner->participants[participant].first_channel];
    uint32_t rank = participant - call->first_participant;
    double least = 1, sum = 0;
    for (uint32_t i = 0; i < schedule->channels; i++) {
        double steps = channels[i].step;
        if (channels[i].missing) {
            rw_step step = rw_schedule_step(schedule, rank, i, channels[i].step);
            uint64_t bytes =
                rw_message_size(&call->pacing, rw_hop_between(schedule->group, rank, step.from),
                                step.received.bytes);
            steps += 1 - (double)channels[i].missing / (double)counted_bytes(bytes);
        }
        least = RW_MIN(least, steps / schedule->steps);
        sum += steps / schedule->steps;
    }
    bool shares = rw_is_exchange(schedule->collective) && !rw_is_paced(&call->pacing);
    return shares ? sum / schedule->channels : least;
}

void rw_channel_prefetch_data(const rw_partition *partition, uint64_t id) {
    rw_prefetch_object(&partition->runner->channels[channel_of(id)], sizeof(rw_channel));
    if (partition->early.count)
        rw_prefetch(partition->early.entries + rw_map_home(&partition->early, id), 1);
}

uint32_t rw_channel_receiver_of(const rw_runner *runner, uint64_t id) {
    uint32_t participant = runner->channels[channel_of(id)].participant;
    const rw_call *call = rw_call_at(runner->workload, participant);
    return call->communicator->gpus[participant - call->first_participant];
}

void rw_channel_on_finished(rw_partition *partition, uint32_t channel_index, rw_time now) {
    rw_channel *channel = &partition->runner->channels[channel_index];
    assert(channel->unacknowledged > 0);
    channel->unacknowledged--;
    if (channel->throttled)
        rw_channel_run(partition, channel_index, now);
}

uint64_t rw_participant_bytes_received(const rw_runner *runner, uint32_t participant) {
    const rw_channel *channels = runner->channels + runner->participants[participant].first_channel;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < channels_at(runner->workload, participant); i++)
        bytes += channels[i].received;
    return bytes;
}
