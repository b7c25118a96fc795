/* The public operations: each is checked, queued, and perhaps waited for. */
#include "base/numbers.h"
#include "live/communicator/communicator.h"

static bool overlap(const uint8_t *a, uint64_t a_bytes, const uint8_t *b, uint64_t b_bytes) {
    return a_bytes && b_bytes &&
           ((uintptr_t)a - (uintptr_t)b < b_bytes || (uintptr_t)b - (uintptr_t)a < a_bytes);
}

static const char *check_block(const void *buffer, size_t count, size_t offset, uint64_t most) {
    if (count > most || (count && offset > most))
        return "a count or offset is too large";
    return count && !buffer ? "a buffer is NULL" : NULL;
}

static const char *check_blocks(const rw_comm *comm, const rw_live_call *c) {
    if (!c->input_counts || !c->input_offsets || !c->output_counts || !c->output_offsets)
        return "an array of counts or offsets is NULL";
    uint64_t most = RW_MAX_MESSAGE_BYTES / rw_call_width(c);
    const char *problem = NULL;
    for (uint32_t i = 0; i < comm->size && !problem; i++) {
        problem = check_block(c->input, c->input_counts[i], c->input_offsets[i], most);
        if (!problem)
            problem = check_block(c->output, c->output_counts[i], c->output_offsets[i], most);
    }
    return problem;
}

static const char *check_buffers(const rw_comm *comm, const rw_live_call *c) {
    uint64_t block = c->count * rw_call_width(c), all = block * comm->size;
    bool idle_output =
        c->kind == RW_CALL_SEND || (c->kind == RW_REDUCE && (uint32_t)c->root != comm->rank);
    uint64_t input = c->kind == RW_REDUCESCATTER || c->kind == RW_ALLTOALL ? all : block;
    uint64_t output = c->kind == RW_ALLGATHER || c->kind == RW_ALLTOALL ? all : block;
    input = c->kind == RW_CALL_RECEIVE ? 0 : input;
    output = idle_output ? 0 : output;
    if ((input && !c->input) || (output && !c->output))
        return "a buffer is NULL";
    if (!overlap(c->input, input, c->output, output))
        return NULL;
    uint64_t own = comm->rank * block;
    bool in_place = c->kind != RW_ALLTOALL &&
                    c->input + (input > output ? own : 0) == c->output + (output > input ? own : 0);
    return in_place ? NULL : "the input and output overlap, and are not in place";
}

/* Returns what is wrong with the call's arguments, or NULL. */
static const char *check(const rw_comm *comm, const rw_live_call *c) {
    if ((unsigned)c->type >= RW_ELEMENT_TYPES)
        return "the type is unknown";
    if ((unsigned)c->op >= RW_REDUCTIONS)
        return "the reduction is unknown";
    if ((unsigned)c->root >= comm->size)
        return "the communicator has no such rank";
    if (c->count > RW_MAX_MESSAGE_BYTES / rw_call_width(c) / comm->size)
        return "the count is too large";
    return c->kind == RW_ALLTOALLV ? check_blocks(comm, c) : check_buffers(comm, c);
}

static bool is_done(const void *work) {
    return ((const rw_comm_work *)work)->stage == RW_STAGE_DONE;
}

static rw_comm_code report(rw_comm *comm, const rw_live_fault *fault) {
    if (fault->code)
        comm->error = *fault;
    return fault->code;
}

static rw_comm_code await(rw_comm_work *work) {
    rw_progress_until(work->comm->endpoint, is_done, work);
    rw_comm_code code = report(work->comm, &work->fault);
    rw_work_free(work);
    return code;
}

rw_comm_code rw_communicator_call(rw_comm *comm, const rw_live_call *call, rw_comm_work **handle) {
    const char *problem = check(comm, call);
    if (problem)
        return rw_live_fail(&comm->error, RW_COMM_INVALID, "%s: %s", rw_call_name(call->kind),
                            problem);
    rw_comm_work *work = comm->failure.code ? NULL : rw_work_begin(comm, call);
    if (!work) {
        rw_communicator_fail_memory(comm);
        return report(comm, &comm->failure);
    }
    if (!handle)
        return await(work);
    *handle = work;
    rw_progress_wake(comm->endpoint);
    return RW_COMM_OK;
}

static rw_comm_code submit(rw_comm *comm, rw_live_call call, rw_comm_work **work) {
    if (work)
        *work = NULL;
    if (!comm || !comm->endpoint)
        return RW_COMM_INVALID;
    rw_endpoint_lock(comm->endpoint);
    rw_comm_code code = rw_communicator_call(comm, &call, work);
    rw_endpoint_unlock(comm->endpoint);
    return code;
}

typedef struct {
    const rw_comm_work *work;
    rw_time deadline;
} timed_goal;

static bool is_done_or_late(const void *goal) {
    const timed_goal *g = goal;
    return is_done(g->work) || rw_endpoint_now(g->work->comm->endpoint) >= g->deadline;
}

int rw_comm_poll(rw_comm_work *work, double seconds) {
    if (!work)
        return 1;
    rw_endpoint *endpoint = work->comm->endpoint;
    rw_endpoint_lock(endpoint);
    if (seconds > 0) {
        rw_time span = (rw_time)RW_MIN(seconds * (double)RW_SECOND, (double)RW_DAY);
        rw_progress_until(endpoint, is_done_or_late,
                          &(timed_goal){work, rw_endpoint_now(endpoint) + span});
    }
    bool done = is_done(work);
    rw_endpoint_unlock(endpoint);
    return done;
}

int rw_comm_test(rw_comm_work *work) {
    return rw_comm_poll(work, 0);
}

rw_comm_code rw_comm_wait(rw_comm_work *work) {
    if (!work)
        return RW_COMM_INVALID;
    rw_endpoint *endpoint = work->comm->endpoint;
    rw_endpoint_lock(endpoint);
    rw_comm_code code = await(work);
    rw_endpoint_unlock(endpoint);
    return code;
}

#define BUFFERS .count = count, .input = input, .output = output

rw_comm_code rw_comm_allreduce(rw_comm *comm, const void *input, void *output, size_t count,
                               rw_comm_type type, rw_comm_op op, rw_comm_work **work) {
    return submit(comm, (rw_live_call){RW_ALLREDUCE, type, op, BUFFERS}, work);
}

rw_comm_code rw_comm_reduce(rw_comm *comm, const void *input, void *output, size_t count,
                            rw_comm_type type, rw_comm_op op, int root, rw_comm_work **work) {
    return submit(comm, (rw_live_call){RW_REDUCE, type, op, root, BUFFERS}, work);
}

rw_comm_code rw_comm_broadcast(rw_comm *comm, void *buffer, size_t count, rw_comm_type type,
                               int root, rw_comm_work **work) {
    void *input = buffer, *output = buffer;
    return submit(comm, (rw_live_call){RW_BROADCAST, type, .root = root, BUFFERS}, work);
}

rw_comm_code rw_comm_allgather(rw_comm *comm, const void *input, void *output, size_t count,
                               rw_comm_type type, rw_comm_work **work) {
    return submit(comm, (rw_live_call){RW_ALLGATHER, type, BUFFERS}, work);
}

rw_comm_code rw_comm_reducescatter(rw_comm *comm, const void *input, void *output, size_t count,
                                   rw_comm_type type, rw_comm_op op, rw_comm_work **work) {
    return submit(comm, (rw_live_call){RW_REDUCESCATTER, type, op, BUFFERS}, work);
}

rw_comm_code rw_comm_alltoall(rw_comm *comm, const void *input, void *output, size_t count,
                              rw_comm_type type, rw_comm_work **work) {
    return submit(comm, (rw_live_call){RW_ALLTOALL, type, BUFFERS}, work);
}

rw_comm_code rw_comm_alltoallv(rw_comm *comm, const void *input, const size_t *input_counts,
                               const size_t *input_offsets, void *output,
                               const size_t *output_counts, const size_t *output_offsets,
                               rw_comm_type type, rw_comm_work **work) {
    return submit(comm,
                  (rw_live_call){RW_ALLTOALLV, type, .input = input, output, input_counts,
                                 input_offsets, output_counts, output_offsets},
                  work);
}

rw_comm_code rw_comm_barrier(rw_comm *comm, rw_comm_work **work) {
    return submit(comm, (rw_live_call){.kind = RW_BARRIER}, work);
}

rw_comm_code rw_comm_send(rw_comm *comm, const void *input, size_t count, rw_comm_type type, int to,
                          int tag, rw_comm_work **work) {
    return submit(comm, (rw_live_call){RW_CALL_SEND, type, .root = to, tag, count, input}, work);
}

rw_comm_code rw_comm_receive(rw_comm *comm, void *output, size_t count, rw_comm_type type, int from,
                             int tag, rw_comm_work **work) {
    return submit(comm,
                  (rw_live_call){RW_CALL_RECEIVE, type, .root = from, tag, count, .output = output},
                  work);
}
