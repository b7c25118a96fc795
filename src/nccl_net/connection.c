/* Opens and closes NCCL's connections.
 *
 * Once it has a link, the sender asks a listener for a connection with RW_CONTROL_OPEN. The answer
 * is the same message, or RW_CONTROL_CLOSE. Either end says RW_CONTROL_CLOSE when it ends, so that
 * the other's requests fail and do not wait for ever. */
#include <assert.h>
#include <stdlib.h>

#include "live/bytes.h"
#include "nccl_net/network.h"

/* A connect may wait this many times RAILWEAVE_DEAD_AFTER: for an old link to prove dead, for a new
 * one's handshake, and for the answer. */
enum { SILENCES_TO_CONNECT = 3, ID_BITS = 62 };

/* A process that connects to itself holds both ends. */
static uint64_t key_of(uint64_t id, bool sends) {
    return id << 1 | sends;
}

static void send_control(rw_net_link *link, rw_control_kind kind, uint64_t id, uint64_t value) {
    if (link->peer->state == RW_PEER_PRESENT)
        rw_tag_send_control(&link->peer->matcher, &(rw_control_message){kind, id, .value = value});
}

/* NULL when memory is short. */
static rw_net_connection *new_connection(rw_net_network *network, rw_net_link *link, uint64_t id) {
    rw_net_connection *connection = RW_NEW(rw_net_connection, 1);
    rw_map_entry *entry =
        connection ? rw_map_add(&network->connections, key_of(id, link->is_outgoing)) : NULL;
    if (!entry) {
        free(connection);
        return NULL;
    }
    assert(!entry->pointer);
    entry->pointer = connection;
    *connection = (rw_net_connection){network, link, .id = id};
    TAILQ_INIT(&connection->requests);
    link->users++;
    return connection;
}

rw_comm_code rw_net_listen(rw_net_network *network, uint8_t *handle, rw_net_listener **listener,
                           rw_live_fault *fault) {
    while (rw_map_find(&network->listeners, ++network->last_listener))
        continue;
    rw_net_listener *made = RW_NEW(rw_net_listener, 1);
    rw_map_entry *entry = made ? rw_map_add(&network->listeners, network->last_listener) : NULL;
    if (!entry) {
        free(made);
        return rw_live_fail_memory(fault);
    }
    *made = (rw_net_listener){network, .number = network->last_listener};
    entry->pointer = *listener = made;
    rw_net_handle_encode(&(rw_net_handle){made->number, network->token, network->key_check,
                                          *network->endpoint->udp_context.own_info},
                         handle);
    return RW_COMM_OK;
}

static uint64_t hash_of(const rw_net_handle *handle) {
    const uint8_t *at = handle->process.public_key.bytes;
    return rw_mix_pair(rw_get(&at, 8), handle->listener) >> 1;
}

static rw_comm_code begin_connecting(rw_net_network *network, const rw_net_handle *handle,
                                     rw_net_connection **connection, rw_live_fault *fault) {
    rw_net_link *link = NULL;
    uint64_t id = 0;
    if (!rw_random_bytes(&id, sizeof id))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL has no random numbers");
    RW_LIVE_TRY(rw_net_link_to(network, handle, &link, fault));
    rw_net_connection *made = new_connection(network, link, id >> (64 - ID_BITS));
    rw_map_entry *entry = made ? rw_map_add(&network->connecting, hash_of(handle)) : NULL;
    if (!entry) {
        if (made)
            rw_net_close_connection(made);
        return rw_live_fail_memory(fault);
    }
    made->handle_hash = entry->key;
    made->may_retry = link->peer != NULL;
    entry->pointer = *connection = made;
    return RW_COMM_OK;
}

static void stop_connecting(rw_net_connection *connection) {
    rw_map *connecting = &connection->network->connecting;
    rw_map_entry *entry = rw_map_find(connecting, connection->handle_hash);
    if (entry && entry->pointer == connection)
        rw_map_remove(connecting, entry);
}

static rw_comm_code check_connecting(const rw_net_connection *connection, rw_live_fault *fault) {
    const rw_net_network *network = connection->network;
    RW_LIVE_TRY(rw_net_check_link(network, connection->link, fault));
    if (!connection->peer_closed &&
        connection->waited < SILENCES_TO_CONNECT * network->endpoint->settings.dead_after)
        return RW_COMM_OK;
    return rw_live_fail(fault, RW_COMM_LOST, "the peer at %s %s",
                        rw_net_spell_peer(network, connection->link).text,
                        connection->peer_closed ? "no longer listens for this connection"
                                                : "has stopped answering");
}

rw_comm_code rw_net_connect(rw_net_network *network, const uint8_t *handle,
                            rw_net_connection **connection, rw_live_fault *fault) {
    rw_net_handle decoded;
    if (!rw_net_handle_decode(handle, &decoded))
        return rw_live_fail(fault, RW_COMM_MISMATCH,
                            "the peer has another plug-in, or another version of railweave; give "
                            "every rank the same");
    const rw_map_entry *entry = rw_map_find(&network->connecting, hash_of(&decoded));
    rw_net_connection *c = entry ? entry->pointer : NULL;
    if (!c)
        RW_LIVE_TRY(begin_connecting(network, &decoded, &c, fault));
    if (c->link->peer && !c->asked) {
        send_control(c->link, RW_CONTROL_OPEN, c->id, decoded.listener);
        c->asked = true;
    }
    rw_progress_poll(network->endpoint);
    if (c->answered) {
        stop_connecting(c);
        *connection = c;
        return RW_COMM_OK;
    }
    if (check_connecting(c, fault) == RW_COMM_OK)
        return RW_COMM_OK;
    bool retries = c->may_retry && c->link->peer->state == RW_PEER_DEAD;
    rw_net_close_connection(c);
    return retries ? begin_connecting(network, &decoded, &c, fault) : fault->code;
}

void rw_net_drop_connects(rw_net_network *network) {
    while (network->connecting.count)
        rw_net_close_connection(rw_net_any_of(&network->connecting));
}

rw_net_connection *rw_net_accept(rw_net_listener *listener) {
    if (!listener->waiting)
        rw_progress_poll(listener->network->endpoint);
    rw_net_connection *connection = listener->waiting;
    listener->waiting = NULL;
    return connection;
}

static void on_open(rw_net_network *network, rw_net_link *link, const rw_control_message *open) {
    const rw_map_entry *entry =
        open->value <= UINT32_MAX ? rw_map_find(&network->listeners, open->value) : NULL;
    rw_net_listener *listener = entry ? entry->pointer : NULL;
    bool taken = listener && !listener->waiting &&
                 (listener->waiting = new_connection(network, link, open->context_id));
    send_control(link, taken ? RW_CONTROL_OPEN : RW_CONTROL_CLOSE, open->context_id, 0);
}

void rw_net_on_control(rw_net_network *network, rw_live_peer *from,
                       const rw_control_message *control) {
    rw_net_link *link = rw_map_find(&network->links, from->world_rank)->pointer;
    if (control->context_id >> ID_BITS)
        return;
    const rw_map_entry *entry =
        rw_map_find(&network->connections, key_of(control->context_id, link->is_outgoing));
    rw_net_connection *connection = entry ? entry->pointer : NULL;
    if (!connection && control->kind == RW_CONTROL_OPEN && !link->is_outgoing)
        on_open(network, link, control);
    if (!connection || connection->link != link)
        return;
    connection->answered |= control->kind == RW_CONTROL_OPEN;
    connection->peer_closed |= control->kind == RW_CONTROL_CLOSE;
}

void rw_net_end(rw_net_connection *connection, const rw_live_fault *fault) {
    rw_net_link *link = connection->link;
    if (connection->fault.code)
        return;
    connection->fault = *fault;
    if (!link->peer)
        return;
    for (rw_net_request *request = TAILQ_FIRST(&connection->requests); request;
         request = TAILQ_NEXT(request, in_connection)) {
        request->is_cancelled = !rw_net_is_done(request);
        for (uint32_t i = 0; i < request->count; i++)
            rw_tag_cancel_receive(&link->peer->matcher, &request->parts[i].receive);
    }
    /* If this fails, late messages merely take up memory. */
    if (!link->is_outgoing)
        rw_map_add(&connection->network->endpoint->closed, connection->id);
    rw_tag_cancel_context(&link->peer->matcher, connection->id);
    send_control(link, RW_CONTROL_CLOSE, connection->id, 0);
    rw_progress_wake(connection->network->endpoint);
}

void rw_net_close_connection(rw_net_connection *connection) {
    rw_net_network *network = connection->network;
    rw_net_end(connection, &(rw_live_fault){RW_COMM_ABORTED, "the connection is closed"});
    for (rw_net_request *request = TAILQ_FIRST(&connection->requests), *next; request;
         request = next) {
        next = TAILQ_NEXT(request, in_connection);
        free(request);
    }
    stop_connecting(connection);
    rw_map_remove(
        &network->connections,
        rw_map_find(&network->connections, key_of(connection->id, connection->link->is_outgoing)));
    bool was_last = !--connection->link->users;
    free(connection->tags.entries);
    free(connection);
    if (was_last)
        rw_net_free_links(network, false);
}

void rw_net_close_listener(rw_net_listener *listener) {
    rw_map *listeners = &listener->network->listeners;
    if (listener->waiting)
        rw_net_close_connection(listener->waiting);
    rw_map_remove(listeners, rw_map_find(listeners, listener->number));
    free(listener);
}
