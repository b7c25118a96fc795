/* Creates and frees an endpoint. A rank opens its sockets, exchanges peer info with all others
 * (rendezvous.c), checks that they belong to one job, and derives the session key. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/numbers.h"
#include "live/bytes.h"
#include "live/endpoint/endpoint.h"
#include "live/endpoint/rendezvous.h"

static char *next_warning(rw_endpoint *e) {
    assert(e->warning_count < RW_MAX_LIVE_WARNINGS);
    return e->warnings[e->warning_count++];
}

/* Each epoll event carries its socket's index. The doorbell's index follows the last socket's. */
static rw_comm_code open_sockets(rw_endpoint *e, rw_peer_info *info, rw_live_fault *fault) {
    RW_LIVE_TRY(rw_sockets_open(&e->sockets, info, e->devices, e->settings.offload, fault));
    e->doorbell = e->settings.shared_memory ? rw_doorbell_open(info) : -1;
    e->poller = epoll_create1(EPOLL_CLOEXEC);
    for (uint32_t i = 0; i < e->sockets.count + (e->doorbell >= 0); i++) {
        struct epoll_event event = {EPOLLIN, {.u64 = i}};
        int file = i < e->sockets.count ? e->sockets.files[i] : e->doorbell;
        if (e->poller < 0 || epoll_ctl(e->poller, EPOLL_CTL_ADD, file, &event) != 0)
            return rw_live_fail(fault, RW_COMM_SYSTEM, "cannot poll sockets: %s", strerror(errno));
    }
    return RW_COMM_OK;
}

/* Opens the sockets, and describes them. `rendezvous` and `local` are as for rw_find_interfaces. */
static rw_comm_code make_own_info(rw_endpoint *e, const rw_socket_address *rendezvous, bool local,
                                  rw_peer_info *info, rw_live_fault *fault) {
    const rw_live_settings *s = &e->settings;
    *info = (rw_peer_info){
        .world_rank = s->world_rank, .world_size = s->world_size, .job_id = s->job_id.hash};
    if (!rw_random_bytes(info->random, sizeof info->random) ||
        !rw_key_pair_new(&e->private_key, &info->public_key))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL has no random numbers");
    RW_LIVE_TRY(rw_find_interfaces(s, rendezvous, local, info, e->devices, fault));
    RW_LIVE_TRY(open_sockets(e, info, fault));
    info->flags = (uint8_t)((s->encrypt ? RW_PEER_ENCRYPTS : 0) |
                            (e->doorbell >= 0 ? RW_PEER_SHARES_MEMORY : 0));
    return RW_COMM_OK;
}

static rw_comm_code write_own_info(rw_endpoint *e, const rw_rendezvous *rendezvous, uint8_t *bytes,
                                   rw_live_fault *fault) {
    rw_peer_info info;
    RW_LIVE_TRY(make_own_info(e, &rendezvous->address, rendezvous->local, &info, fault));
    return rw_peer_info_encode(&info, &rendezvous->key, bytes)
               ? RW_COMM_OK
               : rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL cannot sign");
}

/* Checks and decodes every rank's peer info, and derives the session key from all of it. This
 * rank's own info holds a fresh random number, so no earlier job had the same key. */
static rw_comm_code read_peer_infos(rw_endpoint *e, const rw_digest *key, const uint8_t *own,
                                    const uint8_t *table, rw_live_fault *fault) {
    uint32_t world_size = e->settings.world_size;
    if (memcmp(own, table + (size_t)e->settings.world_rank * RW_PEER_INFO_BYTES,
               RW_PEER_INFO_BYTES) != 0)
        return rw_live_fail(fault, RW_COMM_MISMATCH, "another process has joined as rank %u",
                            e->settings.world_rank);
    for (uint32_t world_rank = 0; world_rank < world_size; world_rank++) {
        const uint8_t *bytes = table + (size_t)world_rank * RW_PEER_INFO_BYTES;
        rw_peer_info *info = &e->infos[world_rank];
        if (!rw_peer_info_decode(bytes, info) || info->world_rank != world_rank ||
            info->world_size != world_size)
            return rw_live_fail(fault, RW_COMM_MISMATCH,
                                "rank %u has another version or another number of ranks",
                                world_rank);
        if (!rw_peer_info_is_signed(bytes, key))
            return rw_live_fail(fault, RW_COMM_KEY,
                                "rank %u has another key; give every rank the same RAILWEAVE_KEY",
                                world_rank);
        if (info->job_id != e->settings.job_id.hash)
            return rw_live_fail(fault, RW_COMM_MISMATCH,
                                "rank %u belongs to another job than this rank (%s); give each job "
                                "its own MASTER_PORT or, if they are one job, every rank the same "
                                "RAILWEAVE_JOB",
                                world_rank, e->settings.job_id.text);
        if ((info->flags ^ e->infos[0].flags) & RW_PEER_ENCRYPTS)
            return rw_live_fail(fault, RW_COMM_MISMATCH,
                                "rank %u and rank 0 differ in RAILWEAVE_ENCRYPT", world_rank);
    }
    rw_digest job;
    if (!rw_sign(key, "session", table, (size_t)world_size * RW_PEER_INFO_BYTES, &e->session) ||
        !rw_sign(&e->session, "job", "", 0, &job))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL cannot sign");
    const uint8_t *at = job.bytes;
    e->udp_context.job = (uint32_t)rw_get(&at, 4);
    e->udp_context.own_info = &e->infos[e->settings.world_rank];
    return RW_COMM_OK;
}

static void warn_of_shared_subnets(rw_endpoint *e, const rw_peer_info *own) {
    for (uint32_t a = 1; a < own->interface_count; a++)
        for (uint32_t b = a + 1; b < own->interface_count; b++)
            if (rw_same_subnet(&own->interfaces[a], &own->interfaces[b])) {
                rw_append(
                    next_warning(e), RW_FAULT_BYTES,
                    "%s and %s are in one subnet, so either may receive the other's traffic; set "
                    "arp_ignore to 1 and rp_filter to 2",
                    e->devices[a].name, e->devices[b].name);
                return;
            }
}

static rw_comm_code check_reachability(rw_endpoint *e, rw_live_fault *fault) {
    const rw_peer_info *own = e->udp_context.own_info;
    bool mtus_differ = false;
    for (const rw_peer_info *peer = e->infos; peer < e->infos + own->world_size; peer++) {
        rw_socket_pair pairs[RW_ALL_SOCKETS];
        uint32_t count = rw_pair_sockets(own, peer, pairs);
        e->local_ranks += peer->host == own->host;
        if (!count)
            return rw_live_fail(fault, RW_COMM_INVALID,
                                "rank %u is on another host, and no interface here can reach it; "
                                "check MASTER_ADDR and RAILWEAVE_INTERFACES",
                                peer->world_rank);
        for (uint32_t i = 0; i < count && !mtus_differ; i++) {
            uint32_t near = rw_peer_info_interface_of(own, pairs[i].near)->mtu,
                     far = rw_peer_info_interface_of(peer, pairs[i].far)->mtu;
            if ((mtus_differ = near != far))
                rw_append(next_warning(e), RW_FAULT_BYTES,
                          "the MTU is %u on rank %u and %u on rank %u; both use at most %u", near,
                          own->world_rank, far, peer->world_rank, RW_MIN(near, far));
        }
    }
    warn_of_shared_subnets(e, own);
    if (e->settings.mechanisms.is_stated && own->flags & RW_PEER_SHARES_MEMORY &&
        own->world_rank == 0 && e->local_ranks == own->world_size)
        rw_append(next_warning(e), RW_FAULT_BYTES,
                  "the choice of balance and congestion control has no effect, since all ranks "
                  "share memory; RAILWEAVE_SHM=0 makes them use UDP");
    return RW_COMM_OK;
}

static rw_comm_code bootstrap(rw_endpoint *e, rw_rendezvous *rendezvous, uint8_t *table,
                              rw_live_fault *fault) {
    uint8_t own[RW_PEER_INFO_BYTES];
    RW_LIVE_TRY(rw_rendezvous_prepare(rendezvous, &e->settings, fault));
    RW_LIVE_TRY(write_own_info(e, rendezvous, own, fault));
    RW_LIVE_TRY(rw_rendezvous_exchange(rendezvous, own, table, fault));
    RW_LIVE_TRY(read_peer_infos(e, &rendezvous->key, own, table, fault));
    return check_reachability(e, fault);
}

static rw_endpoint *new_endpoint(void) {
    rw_endpoint *e = RW_NEW(rw_endpoint, 1);
    if (!e)
        return NULL;
    e->poller = e->doorbell = -1;
    e->udp_context =
        (rw_udp_context){&e->sockets, rw_clock_start(), .devices = e->devices,
                         .settings = &e->settings, .datagrams_per_key = RW_DATAGRAMS_PER_KEY};
    return e;
}

rw_comm_code rw_endpoint_join(rw_endpoint **endpoint, const rw_comm_config *config,
                              rw_live_fault *fault) {
    rw_endpoint *e = *endpoint = new_endpoint();
    if (!e)
        return rw_live_fail_memory(fault);
    RW_LIVE_TRY(rw_live_settings_read(&e->settings, config, fault));
    uint32_t world_size = e->settings.world_size, world_rank = e->settings.world_rank;
    e->infos = RW_NEW(rw_peer_info, world_size);
    e->peers = RW_NEW(rw_live_peer *, world_size);
    uint8_t *table = rw_new_array(world_size, RW_PEER_INFO_BYTES);
    rw_rendezvous rendezvous = {0};
    rw_comm_code code = e->infos && e->peers && table ? bootstrap(e, &rendezvous, table, fault)
                                                      : rw_live_fail_memory(fault);
    e->stray_connections = rendezvous.stray_connections;
    rw_wipe(&rendezvous.key);
    free(table);
    RW_LIVE_TRY(code);
    /* Each rank monitors the next. The previous rank monitors this one, and so must be told when it
     * leaves. */
    if (!rw_endpoint_peer(e, (world_rank + 1) % world_size) ||
        !rw_endpoint_peer(e, (world_rank + world_size - 1) % world_size))
        return rw_live_fail_memory(fault);
    return RW_COMM_OK;
}

rw_comm_code rw_endpoint_open_standalone(rw_endpoint **endpoint, const rw_standalone_hooks *hooks,
                                         void *owner, rw_live_fault *fault) {
    rw_endpoint *e = *endpoint = new_endpoint();
    if (!e)
        return rw_live_fail_memory(fault);
    e->standalone = hooks;
    e->owner = owner;
    RW_LIVE_TRY(rw_live_settings_read_options(&e->settings, fault));
    e->settings.world_size = RW_MAX_LIVE_RANKS;
    e->settings.shared_memory = false;
    e->udp_context.own_info = e->infos = RW_NEW(rw_peer_info, 1);
    e->peers = RW_NEW(rw_live_peer *, RW_MAX_LIVE_RANKS);
    if (!e->infos || !e->peers)
        return rw_live_fail_memory(fault);
    RW_LIVE_TRY(
        make_own_info(e, &(rw_socket_address){.any.sa_family = AF_INET}, false, e->infos, fault));
    warn_of_shared_subnets(e, e->infos);
    return RW_COMM_OK;
}

void rw_endpoint_free(rw_endpoint *e) {
    while (e->active_peers.count)
        rw_endpoint_remove_peer(e, e->active_peers.items[e->active_peers.count - 1]);
    for (const rw_map_entry *entry = NULL; rw_map_next(&e->closed, &entry);)
        free(entry->pointer);
    rw_sockets_close(&e->sockets);
    if (e->poller >= 0)
        close(e->poller);
    if (e->doorbell >= 0)
        close(e->doorbell);
    rw_wipe(&e->session);
    rw_wipe(&e->private_key);
    free(e->closed.entries);
    free(e->active_peers.items);
    free(e->clients.items);
    free(e->peers);
    free(e->infos);
    free(e);
}
