/* An endpoint's peers and clients, and the loop body that polls its sockets and rings and sends. */
#include "live/endpoint/endpoint.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/numbers.h"

#define RING_SPIN (100 * RW_US)

enum {
    TOTAL_CREDIT = 64 << 20, /* Bytes of eager credit, shared among the peers. */
    MIN_CREDIT = 64 << 10,
    MAX_CREDIT = 16 << 20,
    STANDALONE_CREDIT = 4 << 20, /* For each peer, since their number is unknown. */
    RECORDS_PER_POLL = 16,
    READS_PER_POLL = 8, /* From one socket. */
};

/* The secret that this rank shares with one peer is derived from both the session key and their
 * X25519 exchange. */
static bool open_links(rw_endpoint *e, rw_live_peer *peer) {
    const rw_peer_info *own = e->udp_context.own_info, *info = &e->infos[peer->world_rank];
    rw_send_queue *send_queue = &peer->matcher.send_queue;
    rw_digest agreed;
    rw_link_identity identity = {
        .own_end = own->world_rank, .peer_end = info->world_rank, .source = own->world_rank};
    bool opened =
        rw_agree_secret(&e->private_key, &info->public_key, &agreed) &&
        rw_sign(&e->session, "pair", agreed.bytes, sizeof agreed.bytes, &identity.secret) &&
        rw_udp_open(&peer->udp, &e->udp_context, info, &identity, send_queue) &&
        (!peer->shares_memory || rw_shm_open(&peer->shm, e->doorbell, own, info, &identity.secret,
                                             e->local_ranks, send_queue));
    rw_wipe(&agreed);
    rw_wipe(&identity.secret);
    return opened;
}

static rw_live_peer *new_peer(rw_endpoint *e, uint32_t world_rank, uint64_t credit) {
    rw_live_peer *peer = RW_NEW(rw_live_peer, 1);
    if (!peer)
        return NULL;
    peer->world_rank = world_rank;
    rw_tag_matcher_init(&peer->matcher, credit, &e->closed);
    return peer;
}

/* Lists a new peer if its links opened, and otherwise frees it. */
static rw_live_peer *activate(rw_endpoint *e, rw_live_peer *peer, bool opened) {
    if (opened && RW_PUSH(e->active_peers, peer))
        return e->peers[peer->world_rank] = peer;
    rw_udp_close(&peer->udp);
    free(peer);
    return NULL;
}

rw_live_peer *rw_endpoint_peer(rw_endpoint *e, uint32_t world_rank) {
    assert(world_rank < e->settings.world_size);
    if (e->peers[world_rank] || e->standalone)
        return e->peers[world_rank];
    const rw_peer_info *own = e->udp_context.own_info, *info = &e->infos[world_rank];
    rw_live_peer *peer = new_peer(
        e, world_rank, RW_MIN(RW_MAX(TOTAL_CREDIT / own->world_size, MIN_CREDIT), MAX_CREDIT));
    if (!peer)
        return NULL;
    peer->shares_memory =
        own->host == info->host && own->flags & info->flags & RW_PEER_SHARES_MEMORY;
    return activate(e, peer, open_links(e, peer));
}

rw_live_peer *rw_endpoint_add_peer(rw_endpoint *e, uint32_t number, const rw_peer_info *info,
                                   const rw_link_identity *identity) {
    assert(e->standalone && number && number < e->settings.world_size && !e->peers[number]);
    rw_live_peer *peer = new_peer(e, number, STANDALONE_CREDIT);
    if (!peer)
        return NULL;
    return activate(
        e, peer,
        rw_udp_open(&peer->udp, &e->udp_context, info, identity, &peer->matcher.send_queue));
}

void rw_endpoint_remove_peer(rw_endpoint *e, rw_live_peer *peer) {
    size_t at = e->active_peers.count - 1;
    while (e->active_peers.items[at] != peer)
        at--;
    e->active_peers.items[at] = e->active_peers.items[--e->active_peers.count];
    e->peers[peer->world_rank] = NULL;
    rw_udp_close(&peer->udp);
    if (peer->shares_memory)
        rw_shm_close(&peer->shm);
    rw_tag_matcher_fini(&peer->matcher);
    free(peer);
}

bool rw_endpoint_attach(rw_endpoint *e, rw_endpoint_client client) {
    return RW_PUSH(e->clients, client);
}

void rw_endpoint_detach(rw_endpoint *e, const void *owner) {
    for (size_t i = 0; i < e->clients.count; i++)
        if (e->clients.items[i].owner == owner)
            e->clients.items[i] = e->clients.items[--e->clients.count];
}

void rw_endpoint_close_context(rw_endpoint *e, uint64_t context_id) {
    rw_map_add(&e->closed, context_id); /* If this fails, late messages merely take up memory. */
    for (size_t i = 0; i < e->active_peers.count; i++)
        rw_tag_cancel_context(&e->active_peers.items[i]->matcher, context_id);
}

const rw_live_fault *rw_endpoint_context_failure(const rw_endpoint *e, uint64_t context_id) {
    const rw_map_entry *entry = rw_map_find(&e->closed, context_id);
    return entry ? entry->pointer : NULL;
}

void rw_endpoint_send_control(rw_endpoint *e, uint32_t world_rank,
                              const rw_control_message *control) {
    rw_live_peer *peer =
        world_rank == e->settings.world_rank ? NULL : rw_endpoint_peer(e, world_rank);
    if (peer && peer->state == RW_PEER_PRESENT)
        rw_tag_send_control(&peer->matcher, control);
}

static void deliver(rw_endpoint *e, rw_live_peer *peer, const rw_fragment *fragment) {
    rw_control_message control;
    if (peer->state == RW_PEER_PRESENT && rw_tag_deliver(&peer->matcher, fragment, &control))
        rw_liveness_on_control(e, peer, &control);
}

/* A rank that was declared dead gets no reply, so if it resumes, it finds all its peers dead. */
void rw_endpoint_receive(rw_endpoint *e, uint8_t *bytes, uint32_t size, rw_udp_arrival arrival) {
    rw_datagram datagram;
    bool decoded = rw_datagram_decode(bytes, size, &datagram);
    if (!decoded && e->standalone) {
        e->standalone->on_handshake(e->owner, bytes, size);
        return;
    }
    if (!decoded || datagram.job != e->udp_context.job ||
        datagram.source >= e->settings.world_size || datagram.source == e->settings.world_rank) {
        e->udp_context.malformed++;
        return;
    }
    rw_live_peer *peer = rw_endpoint_peer(e, datagram.source);
    rw_fragment fragment;
    if (peer && peer->state != RW_PEER_DEAD &&
        rw_udp_receive(&peer->udp, &datagram, bytes, size, arrival, &fragment))
        deliver(e, peer, &fragment);
}

static void read_socket(rw_endpoint *e, uint32_t socket) {
    rw_gro_buffer buffers[RW_RECEIVE_SLOTS];
    uint32_t count = RW_RECEIVE_SLOTS;
    for (uint32_t reads = 0; reads < READS_PER_POLL && count == RW_RECEIVE_SLOTS; reads++) {
        count = rw_sockets_receive(&e->sockets, socket, buffers);
        rw_time now = rw_endpoint_now(e);
        for (const rw_gro_buffer *b = buffers; b < buffers + count; b++)
            for (uint32_t at = 0; !at || at < b->size; at += b->stride)
                rw_endpoint_receive(e, b->bytes + at, RW_MIN(b->stride, b->size - at),
                                    (rw_udp_arrival){now - b->age, b->marked});
        rw_sockets_flush(&e->sockets);
    }
}

static void read_doorbell(rw_endpoint *e) {
    rw_shm_offer offer;
    for (uint32_t i = 0; i < RECORDS_PER_POLL && rw_doorbell_read(e->doorbell, &offer); i++) {
        if (offer.file < 0)
            continue;
        rw_live_peer *peer = offer.world_rank < e->settings.world_size
                                 ? rw_endpoint_peer(e, offer.world_rank)
                                 : NULL;
        bool authentic =
            peer && peer->shares_memory && rw_shm_offer_is_authentic(&peer->shm, &offer);
        if (authentic)
            rw_shm_accept(&peer->shm, &offer);
        e->udp_context.forged += !authentic;
        close(offer.file);
    }
}

static bool read_ring(rw_endpoint *e, rw_live_peer *peer) {
    uint32_t records = 0;
    for (rw_fragment fragment; records < RECORDS_PER_POLL && rw_shm_peek(&peer->shm, &fragment);
         records++) {
        deliver(e, peer, &fragment);
        rw_shm_release(&peer->shm, &fragment);
    }
    peer->udp.heard |= records > 0;
    if (records)
        e->spin_until = rw_endpoint_now(e) + RING_SPIN;
    return records;
}

static bool send_to_self(rw_endpoint *e, rw_live_peer *self) {
    rw_send_queue *send_queue = &self->matcher.send_queue;
    rw_send_request *request = rw_send_queue_next(send_queue);
    if (!request)
        return false;
    rw_fragment fragment = {.envelope = request->envelope, .offset = request->taken};
    fragment.data = request->data ? request->data + request->taken : NULL;
    fragment.bytes = rw_send_queue_take(send_queue, RW_SLICE_BYTES);
    deliver(e, self, &fragment);
    rw_send_queue_confirm(send_queue, request);
    return true;
}

/* True if it moved something that may finish an operation, or has more to send at once. */
static bool send_to(rw_endpoint *e, rw_live_peer *peer, rw_time now) {
    if (peer->world_rank == e->settings.world_rank)
        return send_to_self(e, peer);
    if (peer->state != RW_PEER_PRESENT)
        return false;
    rw_udp_send(&peer->udp, !peer->shares_memory, now);
    return (peer->shares_memory && rw_shm_send(&peer->shm)) || peer->udp.deadline <= now;
}

static bool advance_clients(rw_endpoint *e) {
    bool moved = false;
    for (size_t i = 0; i < e->clients.count; i++)
        moved |= e->clients.items[i].hooks->advance(e->clients.items[i].owner);
    return moved;
}

bool rw_endpoint_progress(rw_endpoint *e) {
    struct epoll_event events[RW_ALL_SOCKETS + 1];
    /* Timers are checked against the time before the sockets are read. Otherwise a preemption after
     * the read would look like packet loss. */
    rw_time now = rw_endpoint_now(e);
    bool busy = advance_clients(e);
    int ready = epoll_wait(e->poller, events, RW_LENGTH(events), 0);
    for (int i = 0; i < ready; i++) {
        if (events[i].data.u64 < e->sockets.count)
            read_socket(e, (uint32_t)events[i].data.u64);
        else
            read_doorbell(e);
        /* This posts the next receive before more of its message is read. */
        advance_clients(e);
    }
    for (size_t i = 0; i < e->active_peers.count; i++)
        busy |= e->active_peers.items[i]->shares_memory && read_ring(e, e->active_peers.items[i]);
    rw_liveness_check(e, now);
    busy |= advance_clients(e);
    for (size_t i = 0; i < e->active_peers.count; i++)
        busy |= send_to(e, e->active_peers.items[i], now);
    return busy || ready > 0;
}

rw_time rw_endpoint_prepare_to_sleep(rw_endpoint *e) {
    rw_time deadline = e->liveness_due_at;
    for (size_t i = 0; i < e->active_peers.count; i++) {
        rw_live_peer *peer = e->active_peers.items[i];
        if (peer->world_rank == e->settings.world_rank || peer->state != RW_PEER_PRESENT)
            continue;
        deadline = RW_MIN(deadline, peer->udp.deadline);
        if (peer->shares_memory && !rw_shm_prepare_to_sleep(&peer->shm))
            return 0;
    }
    return deadline;
}

bool rw_endpoint_can_coalesce(const rw_endpoint *e) {
    bool any = false;
    for (size_t i = 0; i < e->active_peers.count; i++) {
        const rw_live_peer *peer = e->active_peers.items[i];
        if (peer->shares_memory
                ? peer->matcher.posted.count || rw_send_queue_next(&peer->matcher.send_queue)
                : peer->udp.pieces.count && !peer->udp.deeply_queued)
            return false;
        any |= peer->udp.pieces.count > 0;
    }
    return any;
}
