#include "live/endpoint/udp_link.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/vector.h"
#include "live/bytes.h"

enum {
    CACHE_LINE = 64,
    UDP_HEADER = 8,
    IPV4_HEADER = 20,
    IPV6_HEADER = 40,
    HEADER_BYTES = RW_DATAGRAM_HEADER + RW_TAG_BYTES,
    LARGEST_MTU = 32000, /* Two such packets fill a batch. Only the loopback offers more. */
};

void rw_udp_set_mtu(rw_udp_link *link, uint32_t mtu) {
    link->mtu = mtu;
    assert(!link->mtu_settled && mtu >= link->transport.header + RW_WIDEST_ELEMENT);
    link->transport.mtu = (mtu - link->transport.header) / RW_WIDEST_ELEMENT * RW_WIDEST_ELEMENT;
}

/* Both ends derive each other's paths from the signed peer info, so no datagram's source address is
 * trusted. */
static bool create_paths(rw_udp_link *link, const rw_peer_info *own, const rw_peer_info *peer) {
    rw_socket_pair pairs[RW_ALL_SOCKETS];
    uint32_t count = rw_pair_sockets(own, peer, pairs), mtu = LARGEST_MTU;
    bool sprays = rw_sprays(link->context->settings->mechanisms.balance);
    link->rx_path_count = rw_peer_info_first_socket(peer, peer->interface_count);
    link->paths = RW_NEW(rw_udp_path, count);
    link->queue_pairs = RW_NEW(rw_udp_queue_pair, sprays ? 1 : count);
    link->rx_paths = RW_NEW(rw_udp_rx_path, link->rx_path_count);
    if (!link->paths || !link->queue_pairs || !link->rx_paths)
        return false;
    link->path_count = count;
    link->queue_pair_count = sprays ? 1 : count;
    link->ip_overhead = UDP_HEADER + IPV4_HEADER;
    for (uint32_t i = 0; i < count; i++) {
        const rw_interface *near = rw_peer_info_interface_of(own, pairs[i].near),
                           *far = rw_peer_info_interface_of(peer, pairs[i].far);
        link->paths[i] = (rw_udp_path){pairs[i], rw_peer_info_address(peer, pairs[i].far),
                                       .queue_pair = &link->queue_pairs[sprays ? 0 : i]};
        link->paths[i].queue_pair->path = sprays ? NULL : &link->paths[i];
        mtu = RW_MIN(mtu, RW_MIN(near->mtu, far->mtu));
        if (near->version == 6)
            link->ip_overhead = UDP_HEADER + IPV6_HEADER;
    }
    rw_udp_choose_transport(link, peer);
    rw_udp_set_mtu(link, mtu);
    for (uint32_t i = rw_pair_sockets(peer, own, pairs); i--;)
        link->rx_paths[pairs[i].near] =
            (rw_udp_rx_path){true, pairs[i].far, .from = rw_peer_info_address(peer, pairs[i].near)};
    return true;
}

bool rw_udp_open(rw_udp_link *link, rw_udp_context *context, const rw_peer_info *peer,
                 const rw_link_identity *identity, rw_send_queue *send_queue) {
    assert(identity->own_end != identity->peer_end || peer == context->own_info);
    link->context = context;
    link->send_queue = send_queue;
    link->round_began_at = RW_NEVER;
    link->keys =
        (rw_link_keys){identity->secret, identity->own_end, .peer_rank = identity->peer_end};
    link->source = identity->source;
    return create_paths(link, context->own_info, peer);
}

void rw_udp_stop_sending(rw_udp_link *link) {
    for (uint32_t i = 0; i < link->path_count; i++)
        link->paths[i].up = link->paths[i].responsive = false;
    for (uint32_t i = 0; i < link->queue_pair_count; i++)
        rw_udp_drop_queue_pair(&link->queue_pairs[i]);
    link->pieces.count = link->orphaned.count = 0;
}

void rw_udp_close(rw_udp_link *link) {
    rw_udp_stop_sending(link);
    for (uint32_t i = 0; link->rx_paths && i < link->rx_path_count; i++)
        rw_receiver_fini(&link->rx_paths[i].receiver);
    rw_receiver_fini(&link->serials);
    rw_receiver_fini(&link->sprayed);
    rw_link_keys_fini(&link->keys);
    for (size_t i = 0; i < RW_LENGTH(link->params); i++)
        free(link->params[i]);
    free(link->paths);
    free(link->queue_pairs);
    free(link->rx_paths);
    free(link->pieces.items);
    free(link->orphaned.items);
}

/* The nonce never repeats: a key serves one direction, and within it each path's requests and
 * replies have counters of their own. */
static rw_aead_args aead_args_of(const rw_udp_link *link, const rw_datagram *datagram,
                                 uint8_t *header, uint32_t payload_bytes, uint8_t *output) {
    rw_aead_args aead = {
        .header = header, .header_bytes = RW_DATAGRAM_HEADER, .payload_bytes = payload_bytes};
    aead.tag = header + RW_DATAGRAM_HEADER;
    aead.output = link->context->own_info->flags & RW_PEER_ENCRYPTS ? output : NULL;
    uint8_t *at = aead.nonce;
    rw_put(&at, datagram->counter, 8);
    rw_put(&at, datagram->path, 1);
    rw_put(&at, rw_datagram_is_reply(datagram), 1);
    return aead;
}

static void emit(rw_udp_link *link, uint32_t socket, const rw_socket_address *to,
                 rw_datagram *datagram, const uint8_t *payload, uint32_t bytes) {
    if (!rw_link_keys_count_sealed(&link->keys, link->context->datagrams_per_key)) {
        link->out_of_memory = true;
        return;
    }
    /* The cipher alone would keep few of a large message's cache misses in flight. */
    for (uint32_t at = 0; payload && at < bytes; at += CACHE_LINE)
        __builtin_prefetch(payload + at);
    struct iovec *parts = rw_sockets_add(link->context->sockets, socket, to, HEADER_BYTES, bytes);
    uint8_t *room = parts[1].iov_base;
    datagram->job = link->context->job;
    datagram->source = link->source;
    datagram->key_number = (uint8_t)link->keys.sending.number;
    rw_datagram_encode(datagram, parts[0].iov_base);
    parts[1].iov_base = payload ? (void *)payload : memset(room, 0, bytes);
    rw_aead_args aead = aead_args_of(link, datagram, parts[0].iov_base, bytes, room);
    aead.payload = parts[1].iov_base;
    if (aead.output)
        parts[1].iov_base = room;
    link->out_of_memory |= !rw_cipher_seal(link->keys.sending.cipher, &aead);
}

void rw_udp_transmit(rw_udp_link *link, rw_udp_path *path, rw_datagram *datagram,
                     const uint8_t *payload, uint32_t bytes) {
    datagram->path = path->ends.near;
    datagram->is_sprayed = !path->queue_pair->path;
    datagram->epoch =
        datagram->is_sprayed ? rw_udp_port_of(link, path)->sent : path->queue_pair->epoch;
    datagram->counter = ++path->counter;
    emit(link, path->ends.near, &path->to, datagram, payload, bytes);
}

void rw_udp_transmit_reply(rw_udp_link *link, const rw_datagram *request, rw_datagram *reply,
                           rw_time request_at) {
    assert(request->path < link->rx_path_count && link->rx_paths[request->path].exists);
    rw_udp_rx_path *rx_path = &link->rx_paths[request->path];
    rw_time now = rw_clock_now(link->context->clock), held = (now - request_at) / RW_NS;
    reply->sent_us = (uint32_t)(now / RW_US);
    reply->path = request->path;
    reply->epoch = request->epoch;
    reply->psn = request->psn;
    reply->counter = ++rx_path->counter;
    reply->held_ns = (uint32_t)RW_MIN(held, UINT32_MAX);
    emit(link, rx_path->socket, &rx_path->from, reply, NULL, 0);
}

bool rw_udp_open_datagram(rw_udp_link *link, const rw_datagram *datagram, rw_replay_window *window,
                          uint8_t **bytes, uint32_t *size) {
    uint8_t *header = *bytes;
    if (!window || *size < HEADER_BYTES) {
        link->context->malformed++;
        return false;
    }
    *bytes += HEADER_BYTES;
    *size -= HEADER_BYTES;
    rw_aead_args aead = aead_args_of(link, datagram, header, *size, *bytes);
    aead.payload = *bytes;
    if (!rw_link_keys_open(&link->keys, datagram->key_number, &aead)) {
        link->context->forged++;
        return false;
    }
    bool fresh = rw_replay_admit(window, datagram->counter);
    link->context->replayed += !fresh;
    link->heard |= fresh;
    return fresh;
}
