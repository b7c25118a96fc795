/* NCCL's sends and receives, as the endpoint's tagged messages.
 *
 * NCCL matches them in the order of their posting, and a tag picks a buffer within a group. So the
 * n-th send with a tag belongs to the n-th buffer with that tag, and both ends can name the message
 * without asking each other. */
#include <assert.h>
#include <stdlib.h>

#include "nccl_net/network.h"

static rw_tag_matcher *matcher_of(const rw_net_connection *connection) {
    return &connection->link->peer->matcher;
}

/* Ends the connection with the fault just recorded, and returns its code. */
static rw_comm_code end(rw_net_connection *connection, const rw_live_fault *fault) {
    rw_net_end(connection, fault);
    return fault->code;
}

/* Fails once the peer's end is closed. */
static rw_comm_code fail_as_closed(rw_net_connection *connection, rw_live_fault *fault) {
    (void)rw_live_fail(fault, RW_COMM_LOST, "the peer at %s has closed the connection",
                       rw_net_spell_peer(connection->network, connection->link).text);
    return end(connection, fault);
}

static rw_comm_code check_usable(rw_net_connection *connection, rw_live_fault *fault) {
    if (connection->fault.code) {
        *fault = connection->fault;
        return fault->code;
    }
    return rw_net_check_link(connection->network, connection->link, fault) == RW_COMM_OK
               ? RW_COMM_OK
               : end(connection, fault);
}

/* A receive may be posted after the sender has gone, since its message may be here already. */
static rw_comm_code check_postable(rw_net_connection *connection, const rw_net_buffer *buffers,
                                   uint32_t count, rw_live_fault *fault) {
    bool sends = connection->link->is_outgoing;
    for (uint32_t i = 0; i < count; i++)
        if (buffers[i].bytes > RW_NET_MOST_BYTES)
            return rw_live_fail(fault, RW_COMM_INVALID, "a message must have from 0 bytes to %s",
                                rw_spell_exact(RW_NET_MOST_BYTES, RW_SIZE).text);
    if (sends || connection->fault.code)
        RW_LIVE_TRY(check_usable(connection, fault));
    return sends && connection->peer_closed ? fail_as_closed(connection, fault) : RW_COMM_OK;
}

/* False when memory is short. */
static bool post_part(rw_net_request *request, const rw_net_buffer *buffer) {
    rw_net_connection *connection = request->connection;
    rw_map_entry *tag = rw_map_add(&connection->tags, (uint32_t)buffer->tag);
    if (!tag)
        return false;
    uint64_t id = rw_mix_pair(rw_mix_pair(connection->id, tag->key), tag->number++) >> 1;
    request->parts[request->count].region = buffer->region;
    rw_receive_request *receive = &request->parts[request->count++].receive;
    *receive = (rw_receive_request){id, buffer->bytes, buffer->data, .takes_less = true};
    if (connection->link->is_outgoing)
        rw_tag_send(matcher_of(connection),
                    (rw_live_envelope){connection->id, id, .bytes = buffer->bytes}, buffer->data,
                    &request->sending);
    else
        rw_tag_post_receive(matcher_of(connection), receive);
    return !matcher_of(connection)->broken;
}

rw_comm_code rw_net_post(rw_net_connection *connection, const rw_net_buffer *buffers,
                         uint32_t count, rw_net_request **request, rw_live_fault *fault) {
    assert(count >= 1 && count <= (connection->link->is_outgoing ? 1 : RW_NET_MOST_GROUPED));
    RW_LIVE_TRY(check_postable(connection, buffers, count, fault));
    rw_net_request *made = calloc(1, sizeof *made + count * sizeof *made->parts);
    if (!made)
        return rw_live_fail_memory(fault);
    made->connection = connection;
    TAILQ_INSERT_TAIL(&connection->requests, made, in_connection);
    for (uint32_t i = 0; i < count; i++)
        if (!post_part(made, &buffers[i])) {
            (void)rw_live_fail_memory(fault);
            return end(connection, fault);
        }
    if (rw_send_queue_next(&matcher_of(connection)->send_queue))
        rw_progress_poll(connection->network->endpoint);
    *request = made;
    return RW_COMM_OK;
}

/* When a peer dies, the send queue drops even the messages that were never acknowledged. */
bool rw_net_is_done(const rw_net_request *request) {
    bool done = !request->is_cancelled && !request->sending;
    for (uint32_t i = 0; i < request->count; i++)
        done &= request->parts[i].receive.state == RW_RECEIVE_DONE;
    const rw_net_link *link = request->connection->link;
    return done && !(link->is_outgoing && link->peer->state == RW_PEER_DEAD);
}

/* Fails an unfinished request that never can finish. A receiver that took every message may close
 * before its last acknowledgements arrive, so a send fails only if some data is still to go.
 * Whatever a sender finished before it closed has arrived. */
static rw_comm_code check_unfinished(rw_net_request *request, rw_live_fault *fault) {
    rw_net_connection *connection = request->connection;
    for (uint32_t i = 0; i < request->count; i++) {
        const rw_receive_request *receive = &request->parts[i].receive;
        if (receive->state != RW_RECEIVE_MISMATCHED)
            continue;
        (void)rw_live_fail(fault, RW_COMM_MISMATCH,
                           "the peer at %s sent %llu bytes to a buffer of %llu; check that all "
                           "ranks make the same calls, with the same NCCL variables",
                           rw_net_spell_peer(connection->network, connection->link).text,
                           (unsigned long long)receive->arrived,
                           (unsigned long long)receive->bytes);
        return end(connection, fault);
    }
    RW_LIVE_TRY(check_usable(connection, fault));
    bool is_lost = connection->peer_closed &&
                   (!connection->link->is_outgoing ||
                    rw_send_queue_has_unsent(&matcher_of(connection)->send_queue, connection->id));
    return is_lost ? fail_as_closed(connection, fault) : RW_COMM_OK;
}

rw_comm_code rw_net_test(rw_net_request *request, bool *done, int *bytes, rw_live_fault *fault) {
    rw_net_connection *connection = request->connection;
    if (!rw_net_is_done(request))
        rw_progress_poll(connection->network->endpoint);
    *done = rw_net_is_done(request);
    if (!*done)
        return check_unfinished(request, fault);
    for (uint32_t i = 0; bytes && i < request->count; i++)
        bytes[i] = (int)request->parts[i].receive.bytes;
    TAILQ_REMOVE(&connection->requests, request, in_connection);
    free(request);
    return RW_COMM_OK;
}

/* After an abort, NCCL deregisters and frees its buffers before it closes their connection. */
void rw_net_deregister(rw_net_connection *connection, uintptr_t region) {
    for (const rw_net_request *request = TAILQ_FIRST(&connection->requests); request;
         request = TAILQ_NEXT(request, in_connection))
        for (uint32_t i = 0; i < request->count; i++)
            if (request->parts[i].region == region && !rw_net_is_done(request))
                rw_net_end(connection,
                           &(rw_live_fault){RW_COMM_ABORTED, "a buffer in use was deregistered"});
}
