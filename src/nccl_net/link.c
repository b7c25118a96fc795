/* Makes the links between processes, by a handshake of two datagrams. docs/wire.md has its keys.
 *
 * The connecting process sends a hello to the sockets in a handle. The listening one answers with a
 * welcome. Each is its sender's peer info, with a public key and all its sockets. Both go out of
 * every interface, and from other ports at each try, so a dead cable does not keep a link from
 * being made. */
#include <assert.h>
#include <stdlib.h>

#include "live/bytes.h"
#include "nccl_net/network.h"

enum { HEADER_BYTES = 8, HANDSHAKE_BYTES = HEADER_BYTES + RW_PEER_INFO_BYTES };
enum { MARKER = 0x80 | RW_WIRE_VERSION }; /* No datagram of the transport begins with it. */
enum { HELLO, WELCOME };
enum { CONNECTING_END, LISTENING_END };

typedef struct {
    uint8_t kind;
    uint32_t link;  /* The connecting process's number for it. */
    uint32_t hello; /* Counts the link's hellos, from 1. */
} handshake_header;

static const rw_peer_info *own_info(const rw_net_network *network) {
    return network->endpoint->udp_context.own_info;
}

/* The key for the hellos to a process, and the part of a hash of it that its handles show. */
static bool derive_hello_key(const rw_net_network *network, const rw_digest *public_key,
                             const rw_net_token *token, rw_digest *key, uint32_t *check) {
    uint8_t both[sizeof *public_key + sizeof *token], *at = both;
    rw_put_bytes(&at, public_key, sizeof *public_key);
    rw_put_bytes(&at, token, sizeof *token);
    rw_digest hash = {{0}};
    bool derived = rw_sign(&network->master, "hello", both, sizeof both, key) &&
                   rw_sign(key, "check", "", 0, &hash);
    const uint8_t *first = hash.bytes;
    *check = (uint32_t)rw_get(&first, 4);
    return derived;
}

bool rw_net_make_keys(rw_net_network *network) {
    const char *secret = network->endpoint->settings.key;
    return (!secret || rw_stretch_secret(secret, &network->master)) &&
           rw_random_bytes(&network->token, sizeof network->token) &&
           derive_hello_key(network, &own_info(network)->public_key, &network->token,
                            &network->hello_key, &network->key_check);
}

/* Only the holders of the two private keys can derive it, even if others have read the handle. */
static bool derive_pair_key(const rw_net_network *network, rw_net_link *link) {
    struct {
        rw_digest agreed;
        uint8_t random[sizeof link->random];
    } input;
    memcpy(input.random, link->is_outgoing ? link->random : link->remote.random,
           sizeof input.random);
    bool derived =
        rw_agree_secret(&network->endpoint->private_key, &link->remote.public_key, &input.agreed) &&
        rw_sign(&link->hello_key, "pair", &input, sizeof input, &link->pair_key);
    rw_wipe(&input.agreed);
    return derived;
}

static void free_link(rw_net_network *network, rw_net_link *link) {
    assert(!link->users);
    rw_map_remove(&network->links, rw_map_find(&network->links, link->number));
    if (link->peer)
        rw_endpoint_remove_peer(network->endpoint, link->peer);
    rw_wipe(&link->hello_key);
    rw_wipe(&link->pair_key);
    free(link);
}

/* NULL when memory or numbers are short, or if OpenSSL fails. */
static rw_net_link *new_link(rw_net_network *network, bool is_outgoing, const rw_peer_info *remote,
                             const rw_digest *hello_key) {
    if (network->links.count >= RW_MAX_LIVE_RANKS - 1)
        return NULL;
    do
        network->last_link = network->last_link % (RW_MAX_LIVE_RANKS - 1) + 1;
    while (rw_map_find(&network->links, network->last_link));
    rw_net_link *link = malloc(sizeof *link);
    rw_map_entry *entry = link ? rw_map_add(&network->links, network->last_link) : NULL;
    if (!entry) {
        free(link);
        return NULL;
    }
    entry->pointer = link;
    *link =
        (rw_net_link){network->last_link, is_outgoing, .remote = *remote, .hello_key = *hello_key};
    if (rw_random_bytes(link->random, sizeof link->random) && derive_pair_key(network, link))
        return link;
    free_link(network, link);
    return NULL;
}

/* Both ends have put a fresh random number into the secret, so a replayed handshake repeats no
 * key. */
static bool add_peer(rw_net_network *network, rw_net_link *link, const rw_peer_info *remote) {
    rw_link_identity identity = {.own_end = link->is_outgoing ? CONNECTING_END : LISTENING_END,
                                 .peer_end = link->is_outgoing ? LISTENING_END : CONNECTING_END,
                                 .source = remote->world_rank};
    if (rw_sign(&link->pair_key, "link", link->is_outgoing ? remote->random : link->random,
                sizeof link->random, &identity.secret))
        link->peer = rw_endpoint_add_peer(network->endpoint, link->number, remote, &identity);
    rw_wipe(&identity.secret);
    /* NCCL may close a connection, or its process end, as soon as its last send is done. */
    if (link->peer)
        link->peer->matcher.never_copies = true;
    return link->peer;
}

/* A message's header goes into the key that signs its peer info. */
static bool derive_signing_key(const rw_digest *base, const uint8_t *message, rw_digest *key) {
    return rw_sign(base, "handshake", message, HEADER_BYTES, key);
}

static bool is_signed(const rw_digest *base, const uint8_t *message) {
    rw_digest key;
    return derive_signing_key(base, message, &key) &&
           rw_peer_info_is_signed(message + HEADER_BYTES, &key);
}

/* A message that OpenSSL cannot sign is lost, as any datagram may be. */
static void send_handshake(rw_net_network *network, const rw_net_link *link) {
    uint8_t message[HANDSHAKE_BYTES], *at = message;
    rw_put(&at, MARKER, 1);
    rw_put(&at, link->is_outgoing ? HELLO : WELCOME, 1);
    rw_put(&at, link->is_outgoing ? link->number : link->remote.world_rank, 2);
    rw_put(&at, link->hellos, 4);
    rw_peer_info own = *own_info(network);
    own.world_rank = link->number;
    memcpy(own.random, link->random, sizeof own.random);
    rw_digest key;
    if (!derive_signing_key(link->is_outgoing ? &link->hello_key : &link->pair_key, message,
                            &key) ||
        !rw_peer_info_encode(&own, &key, at))
        return;
    rw_sockets *sockets = &network->endpoint->sockets;
    rw_socket_pair pairs[RW_ALL_SOCKETS];
    for (uint32_t i = rw_pair_sockets(&own, &link->remote, pairs); i--;) {
        if ((pairs[i].near + link->hellos) %
            rw_peer_info_interface_of(&own, pairs[i].near)->sockets)
            continue;
        rw_socket_address to = rw_peer_info_address(&link->remote, pairs[i].far);
        struct iovec *parts =
            rw_sockets_add(sockets, pairs[i].near, &to, HEADER_BYTES, RW_PEER_INFO_BYTES);
        memcpy(parts[0].iov_base, message, HEADER_BYTES);
        memcpy(parts[1].iov_base, at, RW_PEER_INFO_BYTES);
    }
    rw_sockets_flush(sockets);
}

static void send_hello(rw_net_network *network, rw_net_link *link) {
    link->hellos++;
    send_handshake(network, link);
}

static bool can_reach(const rw_net_network *network, const rw_peer_info *remote) {
    rw_socket_pair pairs[RW_ALL_SOCKETS];
    return rw_pair_sockets(own_info(network), remote, pairs);
}

static bool encrypts_alike(const rw_net_network *network, const rw_peer_info *remote) {
    return !((remote->flags ^ own_info(network)->flags) & RW_PEER_ENCRYPTS);
}

static rw_address_text spell_process(const rw_net_network *network, const rw_peer_info *remote) {
    uint32_t interface = remote->host != own_info(network)->host && remote->interface_count > 1;
    rw_socket_address address =
        rw_peer_info_address(remote, rw_peer_info_first_socket(remote, interface));
    return rw_spell_socket(&address);
}

rw_address_text rw_net_spell_peer(const rw_net_network *network, const rw_net_link *link) {
    return spell_process(network, &link->remote);
}

static bool has_failed(const rw_net_network *network, const rw_net_link *link) {
    const rw_live_peer *peer = link->peer;
    if (!peer)
        return link->waited >= network->endpoint->settings.dead_after;
    return peer->state != RW_PEER_PRESENT || peer->matcher.broken || peer->udp.out_of_memory;
}

rw_comm_code rw_net_check_link(const rw_net_network *network, const rw_net_link *link,
                               rw_live_fault *fault) {
    if (rw_endpoint_now(network->endpoint) > RW_MAX_LIFETIME)
        return rw_live_fail(fault, RW_COMM_TIMEOUT, "a job can last 100 days; start it anew");
    if (!has_failed(network, link))
        return RW_COMM_OK;
    rw_address_text peer = rw_net_spell_peer(network, link);
    rw_spelling silence = rw_spell_time(network->endpoint->settings.dead_after);
    if (!link->peer)
        return rw_live_fail(fault, RW_COMM_LOST,
                            "the peer at %s has not answered for %s; check that it runs, that "
                            "firewalls pass UDP, and RAILWEAVE_INTERFACES",
                            peer.text, silence.text);
    if (link->peer->state == RW_PEER_DEAD)
        return rw_live_fail(fault, RW_COMM_LOST,
                            "the peer at %s is dead or cut off: nothing came from it for %s",
                            peer.text, silence.text);
    if (link->peer->state == RW_PEER_LEFT)
        return rw_live_fail(fault, RW_COMM_LOST, "the peer at %s has closed its connections",
                            peer.text);
    return rw_live_fail(fault, RW_COMM_SYSTEM,
                        "a message to or from %s was lost: memory ran short, or it was malformed",
                        peer.text);
}

static rw_comm_code begin_link(rw_net_network *network, const rw_net_handle *handle,
                               rw_net_link **link, rw_live_fault *fault) {
    const rw_peer_info *remote = &handle->process;
    rw_address_text peer = spell_process(network, remote);
    rw_digest hello_key;
    uint32_t check = 0;
    if (!derive_hello_key(network, &remote->public_key, &handle->token, &hello_key, &check))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL cannot sign");
    if (check != handle->key_check)
        return rw_live_fail(fault, RW_COMM_KEY,
                            "the peer at %s has another key; give every rank the same "
                            "RAILWEAVE_KEY, or none",
                            peer.text);
    if (!encrypts_alike(network, remote))
        return rw_live_fail(fault, RW_COMM_MISMATCH,
                            "the peer at %s and this rank differ in RAILWEAVE_ENCRYPT", peer.text);
    if (!can_reach(network, remote))
        return rw_live_fail(fault, RW_COMM_INVALID,
                            "the peer at %s is on another host, and no interface here can reach "
                            "it; check RAILWEAVE_INTERFACES",
                            peer.text);
    *link = new_link(network, true, remote, &hello_key);
    if (!*link)
        return rw_live_fail(fault, RW_COMM_SYSTEM, "out of memory, or of numbers for peers");
    send_hello(network, *link);
    return RW_COMM_OK;
}

rw_comm_code rw_net_link_to(rw_net_network *network, const rw_net_handle *handle,
                            rw_net_link **link, rw_live_fault *fault) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&network->links, &entry);) {
        rw_net_link *known = entry->pointer;
        if (known->is_outgoing && !has_failed(network, known) &&
            rw_same_digest(&known->remote.public_key, &handle->process.public_key)) {
            *link = known;
            return RW_COMM_OK;
        }
    }
    return begin_link(network, handle, link, fault);
}

/* The link that a hello asks for, which is made for its first. NULL if that fails. */
static rw_net_link *incoming_link(rw_net_network *network, const rw_peer_info *remote) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&network->links, &entry);) {
        rw_net_link *known = entry->pointer;
        if (!known->is_outgoing &&
            memcmp(known->remote.random, remote->random, sizeof remote->random) == 0)
            return known;
    }
    rw_net_link *link = new_link(network, false, remote, &network->hello_key);
    if (!link || add_peer(network, link, remote))
        return link;
    free_link(network, link);
    return NULL;
}

/* A hello comes by several interfaces, and only the first copy is answered. */
static void on_hello(rw_net_network *network, const handshake_header *header,
                     const rw_peer_info *remote) {
    rw_net_link *link = incoming_link(network, remote);
    if (!link || has_failed(network, link) || header->hello <= link->hellos)
        return;
    link->hellos = header->hello;
    send_handshake(network, link);
}

void rw_net_on_handshake(rw_net_network *network, const uint8_t *bytes, uint32_t size) {
    rw_udp_context *counters = &network->endpoint->udp_context;
    rw_peer_info remote;
    const uint8_t *at = bytes;
    if (size != HANDSHAKE_BYTES || rw_get(&at, 1) != MARKER ||
        !rw_peer_info_decode(bytes + HEADER_BYTES, &remote) || !encrypts_alike(network, &remote) ||
        !can_reach(network, &remote)) {
        counters->malformed++;
        return;
    }
    handshake_header header = {.kind = (uint8_t)rw_get(&at, 1)};
    header.link = (uint32_t)rw_get(&at, 2);
    header.hello = (uint32_t)rw_get(&at, 4);
    const rw_map_entry *entry = rw_map_find(&network->links, header.link);
    rw_net_link *link = entry ? entry->pointer : NULL;
    if (header.kind == HELLO && is_signed(&network->hello_key, bytes))
        on_hello(network, &header, &remote);
    else if (header.kind != WELCOME || !link || !is_signed(&link->pair_key, bytes))
        counters->forged++;
    else if (!link->peer && !has_failed(network, link))
        add_peer(network, link, &remote); /* If this fails, the next welcome tries again. */
}

void rw_net_link_on_timer(rw_net_network *network, rw_net_link *link, rw_time elapsed) {
    if (has_failed(network, link))
        return;
    if (!link->peer) {
        link->waited += elapsed;
        send_hello(network, link);
        return;
    }
    const rw_udp_link *udp = &link->peer->udp;
    uint32_t failed = 0;
    for (uint32_t i = 0; i < udp->path_count; i++)
        failed += udp->paths[i].counters.failures && !udp->paths[i].up;
    if (failed != link->failed_paths)
        rw_net_log(network->logger, RW_NCCL_INFO, "%u of the %u paths to %s are down", failed,
                   udp->path_count, rw_net_spell_peer(network, link).text);
    link->failed_paths = failed;
}

/* A removal moves later entries down, so the same slot is examined again. */
void rw_net_free_links(rw_net_network *network, bool all) {
    for (uint32_t at = 0; at < network->links.capacity;) {
        const rw_map_entry *entry = &network->links.entries[at];
        rw_net_link *link = entry->key == RW_MAP_VACANT ? NULL : entry->pointer;
        if (link && !link->users && (all || has_failed(network, link)))
            free_link(network, link);
        else
            at++;
    }
}
