/* Starts and ends a link's queue pairs, and fits their transport to the network that pings found.
 */
#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "live/endpoint/udp_link.h"

#define ANY_LINE_RATE 1e12 /* So high that the window alone sets the pace. */
#define WAKE_UP_DELAY                                           \
    (500 * RW_US) /* For both ends' threads to notice a packet. \
                   */
/* Sockets are read in turn, which reorders the packets of different paths by about this much. */
#define GAP_PATIENCE RW_MS
#define MAX_WINDOW 1.5 /* The simulator's default. */

enum { MOST_IN_FLIGHT = 16 << 20 }; /* Bytes; far fewer packets than a receiver's bitmap spans. */

double rw_udp_interface_rate(const rw_udp_link *link, const rw_udp_path *path) {
    const rw_peer_info *own = link->context->own_info;
    size_t interface = (size_t)(rw_peer_info_interface_of(own, path->ends.near) - own->interfaces);
    return (double)link->context->devices[interface].rate;
}

/* The rate of the interfaces that the path's queue pair sends from. */
static double line_rate_of(const rw_udp_link *link, const rw_udp_path *path) {
    if (path->queue_pair->path)
        return rw_udp_interface_rate(link, path);
    double rate = 0;
    for (uint32_t i = 0; i < link->spray.port_count; i++)
        rate += link->spray.ports[i].rate;
    return rate;
}

/* The timeout is only a backstop: the recovery's probes find losses, and the path probe finds dead
 * paths. */
void rw_udp_choose_transport(rw_udp_link *link, const rw_peer_info *peer) {
    const rw_wire_mechanisms *chosen = &link->context->settings->mechanisms;
    bool sprays = rw_sprays(chosen->balance), keeps_order = chosen->balance->ordered_probe_delay;
    uint64_t far_sockets = 1;
    for (uint32_t i = 1; sprays && i < link->path_count; i++) {
        uint32_t earlier = 0;
        while (link->paths[earlier].ends.far != link->paths[i].ends.far)
            earlier++;
        far_sockets += earlier == i;
    }
    link->transport = (rw_transport){
        .balance = sprays ? rw_udp_spray_init(link) : chosen->balance,
        .congestion = chosen->congestion,
        .recovery = chosen->recovery,
        .header = link->ip_overhead + RW_DATAGRAM_HEADER + RW_TAG_BYTES,
        .paths = link->path_count,
        .timeout = RW_SECOND,
        .longest_timeout = keeps_order ? 0 : RW_SECOND,
        .is_real_nic = true,
        .retries = UINT32_MAX,
        .max_window = MAX_WINDOW,
        .gap_detection = true,
        .gap_patience = GAP_PATIENCE,
        .ack_interval = RW_BATCH_BYTES,
        .receive_buffer = RW_MIN(far_sockets * peer->buffer / 2, MOST_IN_FLIGHT),
    };
}

/* Derives the mechanisms' settings from the first path that answers.
 *
 * A ping's round trip leaves out the hosts, and can be microseconds. A window or a probe timer of
 * that scale would not last until a thread next runs, or while a batch is sent each way. So the
 * mechanisms that have one see every reply that much later, as if over a longer cable. */
static bool size_transport(rw_udp_link *link, const rw_udp_path *path) {
    rw_transport *t = &link->transport;
    if (rw_follows_line_rate(t->congestion) || !t->balance->ordered_probe_delay)
        link->host_delay =
            WAKE_UP_DELAY + (rw_time)rw_transfer_ps(2 * RW_BATCH_BYTES, line_rate_of(link, path));
    t->target_delay = t->round_trip = path->ping_round_trip + link->host_delay;
    const rw_module *modules[] = {&t->balance->module, &t->congestion->module,
                                  &t->recovery->module};
    static_assert(RW_LENGTH(modules) == RW_LENGTH(link->params), "one set of values for each");
    for (size_t i = 0; i < RW_LENGTH(modules); i++)
        if (!link->params[i] && !rw_wire_params_new(modules[i], t, &link->params[i]))
            return false;
    t->balance_params = link->params[0];
    t->congestion_params = link->params[1];
    t->recovery_params = link->params[2];
    return link->mtu_settled = true;
}

static bool start_queue_pair(rw_udp_link *link, const rw_udp_path *path) {
    rw_udp_queue_pair *pair = path->queue_pair;
    if (!link->mtu_settled && !size_transport(link, path))
        return false;
    uint32_t ports = pair->path ? 1 : link->spray.port_count;
    pair->state = calloc(1, rw_sender_state_size(&link->transport, ports));
    if (!pair->state)
        return false;
    const rw_peer_info *own = link->context->own_info;
    rw_sender_setup setup = {&link->transport, .ports = ports,
                             .line_rate = rw_follows_line_rate(link->transport.congestion)
                                              ? line_rate_of(link, path)
                                              : ANY_LINE_RATE,
                             .rng = {rw_mix_pair(own->host, own->ports[path->ends.near])}};
    rw_sender_init(&pair->sender, &setup, pair->state);
    pair->sender.first_entropy = 0; /* So that a packet's entropy is its path's index. */
    pair->sender.limits.base_rtt = path->ping_round_trip + link->host_delay;
    pair->epoch++;
    pair->resends_without_progress = 0;
    return true;
}

bool rw_udp_bring_up(rw_udp_link *link, rw_udp_path *path) {
    assert(!path->up);
    path->up = path->queue_pair->state || start_queue_pair(link, path);
    link->out_of_memory |= !path->up;
    return path->up;
}

void rw_udp_drop_queue_pair(rw_udp_queue_pair *pair) {
    if (pair->state)
        rw_sender_fini(&pair->sender);
    free(pair->state);
    pair->state = NULL;
}

void rw_udp_take_down(rw_udp_link *link, rw_udp_path *path) {
    rw_udp_queue_pair *pair = path->queue_pair;
    path->up = path->responsive = path->awaits_reply = false;
    if (!pair->path)
        return;
    for (rw_piece piece; rw_sender_take_abandoned(&pair->sender, &piece);) {
        uint64_t *number = RW_RING_PUSH(&link->orphaned, uint64_t);
        if (number)
            *number = piece.id;
        link->out_of_memory |= !number;
    }
    rw_udp_drop_queue_pair(pair);
}
