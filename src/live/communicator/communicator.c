#include "live/communicator/communicator.h"

#include <stdlib.h>

static bool init_group(const rw_comm *comm, uint32_t root, rw_group *group) {
    const rw_peer_info *infos = comm->endpoint->infos;
    rw_rank_location *locations = RW_NEW(rw_rank_location, comm->size);
    for (uint32_t i = 0; locations && i < comm->size; i++)
        locations[i].host = (uint32_t)infos[comm->world_ranks[(root + i) % comm->size]].host;
    bool made = locations && rw_group_init(group, locations, comm->size);
    free(locations);
    return made;
}

const rw_group *rw_communicator_group(rw_comm *comm, uint32_t root) {
    if (root && root != comm->rooted_at) {
        rw_group_free(&comm->rooted);
        comm->rooted_at = init_group(comm, root, &comm->rooted) ? root : 0;
    }
    return !root ? &comm->group : comm->rooted_at ? &comm->rooted : NULL;
}

static bool contains(const rw_comm *comm, uint32_t world_rank) {
    for (uint32_t i = 0; i < comm->size; i++)
        if (comm->world_ranks[i] == world_rank)
            return true;
    return false;
}

static bool advance(void *owner) {
    rw_comm *comm = owner;
    bool more = false;
    for (rw_comm_work *work = TAILQ_FIRST(&comm->transfers), *next; work && !comm->failure.code;
         work = next) {
        next = TAILQ_NEXT(work, in_list);
        more |= rw_work_advance(work);
    }
    return (!TAILQ_EMPTY(&comm->collectives) && rw_work_advance(TAILQ_FIRST(&comm->collectives))) ||
           more;
}

static void time_out(rw_comm *comm, const rw_comm_work *work) {
    uint32_t awaited = rw_channel_awaited(&work->direct);
    for (uint32_t i = 0; work->executor.channels && i < work->executor.schedule.channels; i++)
        awaited = RW_MIN(awaited, rw_channel_awaited(&work->executor.channels[i]));
    const rw_live_settings *settings = &comm->endpoint->settings;
    rw_live_fault fault;
    (void)rw_live_fail(&fault, RW_COMM_TIMEOUT, "%s timed out on rank %u after %s",
                       rw_call_name(work->call.kind), settings->world_rank,
                       rw_spell_time(settings->timeout).text);
    if (awaited != RW_NONE)
        rw_append(fault.text, sizeof fault.text, ", waiting for rank %u", awaited);
    rw_communicator_fail_everywhere(comm, &fault, RW_NONE);
}

/* Only the first operation of each list is checked, since it has the earliest deadline. */
static void check_deadlines(void *owner, rw_time now) {
    rw_comm *comm = owner;
    comm->endpoint->has_completions =
        true; /* Wakes the callers of rw_comm_poll, whose time may be up. */
    const rw_work_list *lists[] = {&comm->collectives, &comm->transfers};
    for (size_t i = 0; i < RW_LENGTH(lists); i++)
        if (!TAILQ_EMPTY(lists[i]) && TAILQ_FIRST(lists[i])->deadline <= now)
            time_out(comm, TAILQ_FIRST(lists[i]));
}

/* Fails the communicator on this rank only. Its first failure is the one that counts. */
static void fail_locally(rw_comm *comm, const rw_live_fault *fault) {
    if (comm->failure.code)
        return;
    comm->failure = *fault;
    rw_endpoint_close_context(comm->endpoint, comm->id);
    while (!TAILQ_EMPTY(&comm->collectives))
        rw_work_finish(TAILQ_FIRST(&comm->collectives), fault);
    while (!TAILQ_EMPTY(&comm->transfers))
        rw_work_finish(TAILQ_FIRST(&comm->transfers), fault);
}

void rw_communicator_fail_everywhere(rw_comm *comm, const rw_live_fault *fault,
                                     uint32_t left_rank) {
    if (comm->failure.code)
        return;
    rw_control_message control = {RW_CONTROL_FAILURE, comm->id, .value = left_rank,
                                  .fault = *fault};
    for (uint32_t i = 0; i < comm->size; i++)
        rw_endpoint_send_control(comm->endpoint, comm->world_ranks[i], &control);
    fail_locally(comm, fault);
}

void rw_communicator_fail_rank_left(rw_comm *comm, uint32_t world_rank) {
    rw_live_fault fault;
    (void)rw_live_fail(&fault, RW_COMM_LOST, "rank %u has left the job", world_rank);
    rw_communicator_fail_everywhere(comm, &fault, world_rank);
}

static void fail_as_this_rank(rw_comm *comm, rw_comm_code code, const char *reason) {
    rw_live_fault fault;
    (void)rw_live_fail(&fault, code, "rank %u %s", comm->endpoint->settings.world_rank, reason);
    rw_communicator_fail_everywhere(comm, &fault, RW_NONE);
}

void rw_communicator_abort(rw_comm *comm) {
    fail_as_this_rank(comm, RW_COMM_ABORTED, "aborted the communicator");
}

void rw_communicator_fail_memory(rw_comm *comm) {
    fail_as_this_rank(comm, RW_COMM_SYSTEM, "is out of memory");
}

static void on_peer_dead(void *owner, uint32_t world_rank, const rw_live_fault *fault) {
    if (contains(owner, world_rank))
        fail_locally(owner, fault);
}

static void on_send_refused(void *owner, uint32_t world_rank) {
    rw_communicator_fail_rank_left(owner, world_rank);
}

static void on_remote_failure(void *owner, const rw_live_fault *fault) {
    fail_locally(owner, fault);
}

static void on_local_failure(void *owner, const rw_live_fault *fault) {
    rw_communicator_fail_everywhere(owner, fault, RW_NONE);
}

static const rw_endpoint_hooks hooks = {
    .advance = advance,
    .on_timer = check_deadlines,
    .on_peer_dead = on_peer_dead,
    .on_send_refused = on_send_refused,
    .on_remote_failure = on_remote_failure,
    .on_local_failure = on_local_failure,
};

bool rw_communicator_init(rw_comm *comm, rw_endpoint *e, uint64_t id, uint32_t *world_ranks,
                          uint32_t size) {
    comm->endpoint = e;
    comm->id = comm->origin_id = id;
    comm->world_ranks = world_ranks;
    comm->size = world_ranks ? size : 0;
    TAILQ_INIT(&comm->collectives);
    TAILQ_INIT(&comm->transfers);
    TAILQ_INIT(&comm->finished);
    for (uint32_t i = 0; i < comm->size; i++) {
        if (world_ranks[i] == e->settings.world_rank)
            comm->rank = i;
        if (rw_endpoint_peer_state(e, world_ranks[i]) == RW_PEER_DEAD)
            (void)rw_live_fail(&comm->failure, RW_COMM_LOST, "rank %u is dead or cut off",
                               world_ranks[i]);
    }
    const rw_live_fault *known = rw_endpoint_context_failure(e, id);
    if (known)
        comm->failure = *known;
    return world_ranks && init_group(comm, 0, &comm->group) &&
           rw_endpoint_attach(e, (rw_endpoint_client){&hooks, comm, id});
}

/* Tells the peers of the failure again before this rank leaves. Its RW_CONTROL_LEAVE could
 * otherwise reach a peer ahead of the first report, and be taken for the cause. */
static void repeat_failure(const rw_comm *comm) {
    rw_control_message control = {RW_CONTROL_FAILURE, comm->id, .value = RW_NONE,
                                  .fault = comm->failure};
    for (uint32_t i = 0; i < comm->size; i++)
        if (comm->endpoint->peers[comm->world_ranks[i]])
            rw_endpoint_send_control(comm->endpoint, comm->world_ranks[i], &control);
}

void rw_communicator_fini(rw_comm *comm) {
    if (!TAILQ_EMPTY(&comm->collectives) || !TAILQ_EMPTY(&comm->transfers))
        rw_communicator_abort(comm);
    else if (comm->failure.code)
        repeat_failure(comm);
    rw_endpoint_close_context(comm->endpoint, comm->id);
    for (rw_comm_work *work = TAILQ_FIRST(&comm->finished), *next; work; work = next) {
        next = TAILQ_NEXT(work, in_list);
        rw_work_free(work);
    }
    rw_endpoint_detach(comm->endpoint, comm);
    rw_group_free(&comm->group);
    rw_group_free(&comm->rooted);
    free(comm->transfers_begun.entries);
    free(comm->scratch);
    free(comm->world_ranks);
}
