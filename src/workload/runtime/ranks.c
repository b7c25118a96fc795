#include "workload/runtime/ranks.h"

#include <assert.h>
#include <stdlib.h>

#include "workload/duration.h"
#include "workload/lockstep.h"
#include "workload/relay.h"
#include "workload/runtime/channels.h"

/* A send up to this size ends once it is issued, as in MPI; a larger one at its acknowledgement. */
enum { EAGER_BYTES = 65535 };

/* Keys in a partition's `early` for a send: its bytes so far, and when the first of them came. */
#define BYTES_SO_FAR RW_SENT_MESSAGE
#define FIRST_ARRIVAL (RW_SENT_MESSAGE | 1ULL << 60)

/* Activities, in order of precedence: a rank's time counts toward the first that is under way.
 * WAITING (for blocking traffic) and WAITING_IN_BACKGROUND each begin a range, with one entry for
 * each purpose. */
enum {
    COMPUTING,
    WAITING,
    RECEIVING = WAITING + RW_PURPOSES,
    WAITING_IN_BACKGROUND,
    IDLING = WAITING_IN_BACKGROUND + RW_PURPOSES
};
#define IN_BACKGROUND (((1U << RW_PURPOSES) - 1) << WAITING_IN_BACKGROUND)

/* The context of one event at one rank. */
typedef struct {
    rw_partition *partition;
    const rw_job *job;
    const rw_program *program;
    rw_rank_state *state;
    uint32_t index, rank; /* In the runner, and in the job. */
    rw_time now;
} rank_context;

static rank_context context_for(const rw_runner *runner, rw_partition *partition, uint32_t index,
                                rw_time now) {
    rw_rank_state *state = &runner->ranks[index];
    const rw_job *job = &runner->workload->jobs[state->job];
    uint32_t rank = index - runner->first_rank[state->job];
    return (rank_context){partition, job, rw_program_of(job, rank), state, index, rank, now};
}

static uint32_t rank_in(uint64_t id) {
    return (uint32_t)(id >> RW_OPERATION_BITS);
}

static uint32_t operation_in(uint64_t id) {
    return (uint32_t)(id % RW_MAX_OPERATIONS);
}

rw_status rw_ranks_init(rw_runner *runner, rw_diag *diag) {
    const rw_workload *workload = runner->workload;
    size_t processors = 0, counters = 0;
    for (uint32_t j = 0; j < workload->job_count; j++) {
        const rw_job *job = &workload->jobs[j];
        runner->first_rank[j + 1] = runner->first_rank[j] + (rw_has_programs(job) ? job->ranks : 0);
        for (uint32_t rank = 0; rw_has_programs(job) && rank < job->ranks; rank++) {
            processors += rw_program_of(job, rank)->processors;
            counters += rw_program_of(job, rank)->counters;
        }
    }
    runner->ranks = RW_NEW(rw_rank_state, runner->first_rank[workload->job_count]);
    runner->processors = RW_NEW(rw_processor, processors);
    runner->counters = RW_NEW(int64_t, counters);
    runner->participants = RW_NEW(rw_participant_state, workload->call_of_participant.count);
    runner->joined = RW_NEW(uint32_t, workload->calls.count);
    if (!runner->ranks || !runner->processors || !runner->counters || !runner->participants ||
        !runner->joined)
        return rw_fail_memory(diag);
    processors = counters = 0;
    for (uint32_t j = 0; j < workload->job_count; j++)
        for (uint32_t i = runner->first_rank[j]; i < runner->first_rank[j + 1]; i++) {
            const rw_program *program =
                rw_program_of(&workload->jobs[j], i - runner->first_rank[j]);
            runner->ranks[i] = (rw_rank_state){.job = j,
                                               .end = workload->jobs[j].start,
                                               .processors = runner->processors + processors,
                                               .counters = runner->counters + counters,
                                               .matcher = {.wildcards = program->has_wildcards}};
            processors += program->processors;
            counters += program->counters;
        }
    return rw_channels_init(runner, diag);
}

void rw_ranks_free(rw_runner *runner) {
    for (uint32_t i = 0; runner->ranks && i < runner->first_rank[runner->workload->job_count]; i++)
        rw_matcher_free(&runner->ranks[i].matcher);
    free(runner->ranks);
    free(runner->processors);
    free(runner->counters);
    free(runner->participants);
    free(runner->joined);
    free(runner->channels);
    free(runner->clocks);
}

void rw_ranks_start(rw_runner *runner, uint32_t job) {
    const rw_job *j = &runner->workload->jobs[job];
    for (uint32_t i = runner->first_rank[job]; i < runner->first_rank[job + 1];
         i += rw_lockstep_width(j)) {
        uint32_t rank = i - runner->first_rank[job];
        if (j->kind != RW_COLLECTIVE_JOB || rw_job_schedule(runner->workload, j)->steps)
            rw_partition_wake(rw_partition_of_gpu(runner, j->gpus[rank]), j->start, RW_WAKE_RANK,
                              i);
        else
            runner->ranks[i].repeats_done = j->repeat;
    }
}

static uint32_t activity_of(const rank_context *r, const rw_operation *operation) {
    if (operation->kind == RW_COMPUTE)
        return operation->idle ? IDLING : COMPUTING;
    if (operation->kind == RW_RECEIVE)
        return RECEIVING;
    bool background = operation->kind == RW_JOIN
                          ? r->program->slots.items[operation->subject].background
                          : operation->purpose == RW_PIPELINE;
    return (uint32_t)(background ? WAITING_IN_BACKGROUND : WAITING) + operation->purpose;
}

/* Adds the time since the rank's last event to its totals and its timeline. */
static void account_time(const rank_context *r) {
    rw_rank_state *state = r->state;
    rw_time passed = r->now - state->since;
    assert(passed >= 0);
    state->since = r->now;
    if (!(state->activities & ~(1U << IDLING)) || !passed)
        return;
    uint32_t first = rw_lowest_bit(state->activities);
    uint32_t shown = first == COMPUTING ? RW_COMPUTING
                     : first == RECEIVING
                         ? RW_AWAITING_PEER
                         : first - (first < RECEIVING ? WAITING : WAITING_IN_BACKGROUND);
    if (first == COMPUTING && state->activities & IN_BACKGROUND)
        state->lost += (rw_time)(r->job->overlap_cost * (double)passed);
    if (first == COMPUTING)
        state->account.compute += passed;
    else if (first == RECEIVING)
        state->receive_wait += passed;
    else
        state->account.exposed[shown] += passed;
    if (state->timeline)
        rw_timeline_add(state->timeline, shown, state->repeats_done, r->now - passed, r->now);
}

/* Readies the followers for which this operation's end, or with RW_ON_START its start, was the last
 * dependency. Counters run on through all repeats, hence the remainder. */
static void release_followers(const rank_context *r, uint32_t index, uint32_t on_start) {
    const rw_program *program = r->program;
    /* Backward, so that the stack `ready` pops the followers in their listed order. */
    for (const uint32_t *f = rw_followers_end(program, index);
         f-- > rw_followers(program, index);) {
        const rw_operation *follower = &program->operations.items[*f & ~RW_ON_START];
        if ((*f & RW_ON_START) != on_start ||
            (follower->waits > 1 && ++r->state->counters[follower->counter] % follower->waits))
            continue;
        r->partition->out_of_memory |= !RW_PUSH(r->partition->ready, *f & ~RW_ON_START);
    }
}

static void end_repeat(const rank_context *r) {
    r->state->end = r->now;
    if (++r->state->repeats_done < r->job->repeat)
        rw_partition_wake(r->partition, r->now, RW_WAKE_RANK, r->index);
}

static void end(const rank_context *r, uint32_t index) {
    uint32_t activity = activity_of(r, &r->program->operations.items[index]);
    assert(r->state->counts[activity] > 0 && r->state->unfinished > 0);
    if (!--r->state->counts[activity])
        r->state->activities &= ~(1U << activity);
    release_followers(r, index, 0);
    if (!--r->state->unfinished)
        end_repeat(r);
}

/* When a send or receive can have its processor. Computations that began at this very time do not
 * hold it up, since LogGOPSim issues the messages among simultaneous operations first. */
static rw_time issue_time(const rank_context *r, const rw_operation *message) {
    if (!message->held_by)
        return r->now;
    const rw_processor *processor = &r->state->processors[message->held_by - 1];
    return processor->busy_since < r->now ? RW_MAX(processor->free_at, r->now) : r->now;
}

static void end_receive(const rank_context *r, uint32_t index) {
    rw_time issue_at = issue_time(r, &r->program->operations.items[index]);
    if (issue_at > r->now)
        rw_partition_wake(r->partition, issue_at, RW_WAKE_ENDED, rw_operation_id(r->index, index));
    else
        end(r, index);
}

static void begin_receive(const rank_context *r, uint32_t index, const rw_operation *receive) {
    rw_rank_state *state = r->state;
    rw_envelope wanted = {
        receive->subject == RW_ANY ? RW_ANY : rw_peer_of(r->job, r->rank, receive), receive->tag};
    if (rw_match_receive(&state->matcher, wanted, index))
        end_receive(r, index);
    r->partition->out_of_memory |= state->matcher.out_of_memory;
}

/* Matches a message that has arrived in full. `arriving` is the time from its first byte to its
 * last, which is the most of the receiver's wait that a faster network could have saved. */
static void deliver(const rank_context *r, rw_envelope message, rw_time arriving) {
    rw_rank_state *state = r->state;
    uint32_t index = rw_match_message(&state->matcher, message);
    r->partition->out_of_memory |= state->matcher.out_of_memory;
    if (index == RW_NONE)
        return;
    rw_time exposed = RW_MIN(state->receive_wait, arriving);
    state->account.exposed[r->program->operations.items[index].purpose] += exposed;
    state->receive_wait = state->matcher.posted ? state->receive_wait - exposed : 0;
    end_receive(r, index);
}

static void begin_send(const rank_context *r, uint32_t index, const rw_operation *send) {
    const rw_runner *runner = r->partition->runner;
    uint32_t from = rw_source_gpu(r->job, r->rank, send),
             to = rw_destination_gpu(r->job, r->rank, send);
    if (from == to) {
        deliver(r, (rw_envelope){r->rank, send->tag}, 0);
        end(r, index);
        return;
    }
    rw_traffic *pair =
        rw_runner_pair(runner, r->state->job, from, rw_relay_message(runner->workload, from, to),
                       to, false, r->now);
    if (pair)
        rw_partition_send(r->partition, pair,
                          &(rw_message){.id = RW_SENT_MESSAGE | rw_operation_id(r->index, index),
                                        .bytes = send->amount,
                                        .payload = send->amount});
    if (send->amount <= EAGER_BYTES)
        end(r, index);
}

static void begin_join(const rank_context *r, uint32_t index, const rw_operation *join) {
    const rw_runner *runner = r->partition->runner;
    uint32_t participant = rw_participant_of(r->job, r->rank, join),
             number = runner->workload->call_of_participant.items[participant];
    const rw_call *call = &runner->workload->calls.items[number];
    runner->participants[participant].rank = r->index;
    runner->participants[participant].operation = index;
    runner->participants[participant].joined_at = r->now;
    runner->participants[participant].runs_left = call->schedule.steps ? (uint32_t)join->amount : 0;
    if (!call->schedule.steps)
        rw_partition_wake(r->partition, r->now + rw_delay_of(call, join), RW_WAKE_ENDED,
                          rw_operation_id(r->index, index));
    else if (!call->whole)
        rw_channels_begin(r->partition, participant, r->now);
    else if (++runner->joined[number] == rw_joining_ranks(runner->workload, call))
        runner->calls.collect(r->partition->engine, number);
}

/* Begins the next run of a join that has several, and says whether there was one. */
static bool run_again(const rank_context *r, const rw_operation *join) {
    uint32_t participant = rw_participant_of(r->job, r->rank, join);
    rw_participant_state *state = &r->partition->runner->participants[participant];
    if (!state->runs_left || rw_call_at(r->partition->runner->workload, participant)->whole)
        return false;
    state->runs_left--;
    rw_channels_begin(r->partition, participant, r->now);
    return true;
}

static void leave(const rank_context *r, const rw_operation *join) {
    const rw_runner *runner = r->partition->runner;
    uint32_t participant = rw_participant_of(r->job, r->rank, join);
    runner->participants[participant].left_at = r->now;
    if (runner->workload->has_holds)
        runner->calls.complete(
            r->partition->engine,
            RW_LEFT_CALL | runner->workload->call_of_participant.items[participant], r->now);
}

/* Queues a computation on its processor, and returns when it starts. */
static rw_time queue_computation(const rank_context *r, uint32_t index,
                                 const rw_operation *compute) {
    rw_processor *processor = &r->state->processors[compute->subject];
    rw_time start = RW_MAX(processor->free_at, r->now);
    if (processor->free_at <= r->now)
        processor->busy_since = r->now;
    uint32_t most_loaded = r->rank + rw_lockstep_width(r->job) - 1;
    processor->free_at = start + rw_compute_time(r->job, most_loaded, compute) + r->state->lost;
    r->state->lost = 0;
    if (start > r->now)
        rw_partition_wake(r->partition, start, RW_WAKE_BEGUN, rw_operation_id(r->index, index));
    rw_partition_wake(r->partition, processor->free_at, RW_WAKE_ENDED,
                      rw_operation_id(r->index, index));
    return start;
}

static void begin(const rank_context *r, uint32_t index) {
    const rw_operation *operation = &r->program->operations.items[index];
    uint32_t activity = activity_of(r, operation);
    r->state->counts[activity]++;
    r->state->activities |= 1U << activity;
    r->state->last_begun = index;
    if (rw_skips(r->job, r->rank, operation)) {
        end(r, index);
        return;
    }
    if (operation->kind == RW_COMPUTE) {
        if (!operation->held && queue_computation(r, index, operation) == r->now)
            release_followers(r, index, RW_ON_START);
        return;
    }
    rw_time issue_at = operation->kind == RW_SEND ? issue_time(r, operation) : r->now;
    if (issue_at > r->now) {
        rw_partition_wake(r->partition, issue_at, RW_WAKE_BEGUN, rw_operation_id(r->index, index));
        return;
    }
    release_followers(r, index, RW_ON_START);
    if (operation->kind == RW_JOIN)
        begin_join(r, index, operation);
    else if (operation->kind == RW_RECEIVE)
        begin_receive(r, index, operation);
    else
        begin_send(r, index, operation);
}

static void begin_ready(const rank_context *r) {
    while (r->partition->ready.count)
        begin(r, r->partition->ready.items[--r->partition->ready.count]);
}

/* Every event at a rank begins here, so that its time is accounted for before its state changes. */
static rank_context enter(rw_partition *partition, uint32_t rank, rw_time now) {
    rank_context r = context_for(partition->runner, partition, rank, now);
    account_time(&r);
    return r;
}

void rw_rank_begin(rw_partition *partition, uint32_t rank, rw_time now) {
    rank_context r = enter(partition, rank, now);
    assert(!r.state->unfinished && !r.state->activities);
    r.state->unfinished = (uint32_t)r.program->operations.count;
    if (!r.state->unfinished)
        r.state->repeats_done = r.job->repeat;
    for (uint32_t index = r.state->unfinished; index-- > 0;)
        if (!r.program->operations.items[index].waits)
            partition->out_of_memory |= !RW_PUSH(partition->ready, index);
    begin_ready(&r);
}

void rw_operation_on_begun(rw_partition *partition, uint64_t id, rw_time now) {
    rank_context r = enter(partition, rank_in(id), now);
    const rw_operation *operation = &r.program->operations.items[operation_in(id)];
    release_followers(&r, operation_in(id), RW_ON_START);
    if (operation->kind == RW_SEND)
        begin_send(&r, operation_in(id), operation);
    begin_ready(&r);
}

void rw_operation_on_ended(rw_partition *partition, uint64_t id, rw_time now) {
    rank_context r = enter(partition, rank_in(id), now);
    const rw_operation *operation = &r.program->operations.items[operation_in(id)];
    if (operation->kind == RW_JOIN && operation->amount && run_again(&r, operation))
        return;
    if (operation->kind == RW_JOIN)
        leave(&r, operation);
    end(&r, operation_in(id));
    begin_ready(&r);
}

void rw_send_on_data(rw_partition *partition, uint64_t id, uint64_t bytes, rw_time now) {
    rank_context sender = context_for(partition->runner, NULL, rank_in(id), now);
    const rw_operation *send = &sender.program->operations.items[operation_in(id)];
    if (send->kind == RW_STORE)
        return;
    rw_map_entry *arrival = rw_map_add(&partition->early, FIRST_ARRIVAL | id);
    rw_time first = arrival && arrival->number ? (rw_time)arrival->number - 1 : now;
    if (arrival)
        arrival->number = (uint64_t)first + 1;
    rw_map_entry *so_far = arrival ? rw_map_add(&partition->early, BYTES_SO_FAR | id) : NULL;
    partition->out_of_memory |= !so_far;
    if (!so_far || (so_far->number += bytes) < send->amount)
        return;
    /* Surplus bytes belong to the same send in the next repeat. */
    if (!(so_far->number -= send->amount))
        rw_map_remove(&partition->early, so_far);
    rw_map_remove(&partition->early, rw_map_find(&partition->early, FIRST_ARRIVAL | id));
    uint32_t peer = rw_peer_of(sender.job, sender.rank, send);
    /* Within a host, a message may come all at once. */
    double local_rate = (double)rw_local_rate(
        partition->runner->workload->fabric, sender.job->gpus[sender.rank], sender.job->gpus[peer]);
    rw_time crossing =
        local_rate > 0 ? (rw_time)rw_transfer_ps((double)send->amount, local_rate) : 0;
    rank_context r = enter(partition, sender.index - sender.rank + peer, now);
    deliver(&r, (rw_envelope){sender.rank, send->tag}, RW_MAX(now - first, crossing));
    begin_ready(&r);
}

void rw_send_on_finished(rw_partition *partition, uint64_t id, rw_time now) {
    rank_context r = enter(partition, rank_in(id), now);
    const rw_operation *send = &r.program->operations.items[operation_in(id)];
    r.state->account.bytes[send->purpose] += send->amount;
    if (send->amount > EAGER_BYTES)
        end(&r, operation_in(id));
    begin_ready(&r);
}

uint32_t rw_send_receiver_of(const rw_runner *runner, uint64_t id) {
    rank_context sender = context_for(runner, NULL, rank_in(id), 0);
    return rw_destination_gpu(sender.job, sender.rank,
                              &sender.program->operations.items[operation_in(id)]);
}
