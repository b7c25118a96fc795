/* An endpoint's counters as JSON. docs/live.md explains them. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "live/endpoint/endpoint.h"

#define COUNT(value) ((json_int_t)(value))

static json_t *describe_path(const rw_endpoint *e, const rw_udp_link *link,
                             const rw_udp_path *path) {
    const rw_sender *sender = &path->queue_pair->sender;
    const rw_peer_info *info = e->udp_context.own_info;
    const rw_path_counters *c = &path->counters;
    const rw_device *device =
        &e->devices[rw_peer_info_interface_of(info, path->ends.near) - info->interfaces];
    char name[sizeof device->name] = "";
    rw_append(name, sizeof name, "%s", device->name);
    rw_make_printable(name);
    rw_socket_address from = rw_peer_info_address(info, path->ends.near);
    return json_pack(
        "{ss ss ss sb sI sI sI sI sI sI sI}", "interface", name, "from",
        rw_spell_socket(&from).text, "to", rw_spell_socket(&path->to).text, "up", path->up,
        "packets", COUNT(c->packets), "bytes", COUNT(c->bytes), "resent", COUNT(c->resent),
        "marked", COUNT(c->marked), "failures", COUNT(c->failures), "round_trip_us",
        COUNT(RW_MAX(sender->smoothed_rtt - link->host_delay, 0) / RW_US), "window",
        COUNT(path->up && isfinite(sender->limits.window) ? sender->limits.window : 0));
}

/* Takes ownership of both arguments. NULL if either is NULL, or if memory is short. */
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *describe_peer(const rw_endpoint *e, const rw_live_peer *peer) {
    static const char *const states[] = {"present", "left", "dead"};
    json_t *paths = json_array();
    for (uint32_t i = 0; i < peer->udp.path_count; i++)
        paths = append(paths, describe_path(e, &peer->udp, &peer->udp.paths[i]));
    return json_pack("{sI ss sI sI sI sI sI sI so}", "rank", COUNT(peer->world_rank), "state",
                     states[peer->state], "mtu", COUNT(peer->udp.mtu), "shared_memory_bytes",
                     COUNT(peer->shm.out.position), "received_bytes",
                     COUNT(peer->udp.received_bytes), "duplicates", COUNT(peer->udp.duplicates),
                     "early_bytes", COUNT(peer->matcher.unexpected_bytes), "key_renewals",
                     COUNT(peer->udp.keys.sending.number), "paths", paths);
}

char *rw_endpoint_counters(const rw_endpoint *e) {
    const rw_wire_mechanisms *chosen = &e->settings.mechanisms;
    json_t *peers = json_array();
    for (uint32_t world_rank = 0; world_rank < e->settings.world_size; world_rank++)
        if (e->peers[world_rank] && world_rank != e->settings.world_rank)
            peers = append(peers, describe_peer(e, e->peers[world_rank]));
    json_t *all = json_pack(
        "{sI ss ss s{sI sI sI sI sI} so}", "rank", COUNT(e->settings.world_rank), "balance",
        chosen->balance->module.name, "congestion", chosen->congestion->module.name, "dropped",
        "stray_connections", COUNT(e->stray_connections), "malformed",
        COUNT(e->udp_context.malformed), "forged", COUNT(e->udp_context.forged), "replayed",
        COUNT(e->udp_context.replayed), "unsent", COUNT(e->sockets.refused), "peers", peers);
    /* Not json_dumps: the program may have given Jansson another allocator than malloc. */
    size_t size = all ? json_dumpb(all, NULL, 0, JSON_COMPACT) : 0;
    char *text = size ? calloc(size + 1, 1) : NULL;
    if (text)
        json_dumpb(all, text, size, JSON_COMPACT);
    json_decref(all);
    return text;
}
