/* Finds out which of a link's paths work.
 *
 * When one path falls silent, a path probe pings them all, since a cable or switch takes many with
 * it. A path that misses several rounds of pings has failed: its pieces go to the others, and it is
 * pinged until it returns. A round counts only once some path has replied, so a peer that is merely
 * preempted loses no path. */
#include "base/numbers.h"
#include "live/endpoint/udp_link.h"

#define MIN_SILENCE (5 * RW_MS)
#define ROUND_GRACE RW_MS /* From a round's first reply until the next round. */
#define FIRST_PING_INTERVAL (3 * RW_MS)
#define LAST_PING_INTERVAL (200 * RW_MS)
#define LONGEST_ROUND_TRIP RW_SECOND

enum { ROUNDS_TO_FAIL = 3, MAX_RESENDS_WITHOUT_PROGRESS = 12 };
enum { SMALL_ROUNDS = 6, ETHERNET_MTU = 1500, LEAST_IPV6_MTU = 1280 };

static rw_time silence_limit(const rw_udp_path *path) {
    return MIN_SILENCE + 2 * RW_MAX(path->queue_pair->sender.smoothed_rtt, path->ping_round_trip);
}

static bool is_reply_due(const rw_udp_path *path) {
    return path->queue_pair->sender.pieces.count && (path->queue_pair->path || path->awaits_reply);
}

/* A queue pair that sprays resends on any path, so its resends say nothing of one. */
static bool is_stuck(const rw_udp_path *path) {
    return path->queue_pair->path &&
           path->queue_pair->resends_without_progress > MAX_RESENDS_WITHOUT_PROGRESS;
}

static void ping(rw_udp_link *link, rw_udp_path *path, uint32_t padding) {
    rw_datagram datagram = {RW_DATAGRAM_PING,
                            .psn = (uint32_t)(rw_clock_now(link->context->clock) / RW_US)};
    rw_udp_transmit(link, path, &datagram, NULL, padding);
    rw_sockets_flush(link->context->sockets);
}

void rw_udp_probe_paths(rw_udp_link *link, rw_time now) {
    if (link->probing)
        return;
    for (uint32_t i = 0; i < link->path_count; i++)
        link->paths[i].responsive = false;
    link->probing = link->ping_wanted = true;
    link->rounds_with_reply = 0;
    link->ping_interval = FIRST_PING_INTERVAL;
    link->deadline = link->ping_at = link->probing_since = now;
    link->round_began_at = RW_NEVER;
}

void rw_udp_on_reply(rw_udp_link *link, rw_udp_path *path) {
    path->responsive = path->up;
    path->awaits_reply = false;
    path->silent_since = rw_clock_now(link->context->clock);
}

void rw_udp_on_pong(rw_udp_link *link, rw_udp_path *path, const rw_datagram *pong, rw_time at) {
    rw_time took = (int32_t)((uint32_t)(at / RW_US) - pong->psn) * RW_US;
    path->ping_round_trip = RW_MIN(RW_MAX(took, RW_US), LONGEST_ROUND_TRIP);
    if (at - took + RW_US >= link->round_began_at) {
        link->round_began_at = RW_NEVER;
        link->rounds_with_reply++;
        if (link->probing) {
            link->ping_interval = FIRST_PING_INTERVAL;
            link->ping_at = rw_clock_now(link->context->clock) + ROUND_GRACE;
        }
    }
    /* A path that lets small packets through must also show that it takes full ones. */
    if (!path->up && (pong->cumulative < link->transport.mtu || !rw_udp_bring_up(link, path))) {
        ping(link, path, link->transport.mtu);
        return;
    }
    rw_udp_on_reply(link, path);
    if (link->transport.balance->probe)
        rw_sender_receive(&path->queue_pair->sender,
                          &(rw_header){.kind = RW_REPORT,
                                       .flags = RW_PROBED,
                                       .entropy = (uint16_t)(path - link->paths)},
                          NULL, at + link->host_delay);
}

/* A balance that keeps its own record of bad paths asks for probes, which go as pings. */
static void ping_for_balance(rw_udp_link *link, rw_time now) {
    rw_udp_queue_pair *pair = link->queue_pairs;
    rw_header probe;
    if (!link->transport.balance->probe || !pair->state)
        return;
    for (uint32_t port = 0; port < link->spray.port_count; port++)
        if (rw_sender_probe_path(&pair->sender, port, now + link->host_delay, &probe))
            ping(link, &link->paths[probe.entropy], 0);
}

/* If small pings return but full ones do not, a switch on the path has a smaller MTU than either
 * end. The MTU never changes once data has been sent. */
static void lower_mtu_if_needed(rw_udp_link *link) {
    if (link->mtu_settled || link->rounds_with_reply < SMALL_ROUNDS || link->mtu <= LEAST_IPV6_MTU)
        return;
    rw_udp_set_mtu(link, link->mtu > ETHERNET_MTU ? ETHERNET_MTU : LEAST_IPV6_MTU);
    link->rounds_with_reply = 0;
    link->ping_interval = FIRST_PING_INTERVAL;
}

static void ping_round(rw_udp_link *link) {
    rw_time now = rw_clock_now(link->context->clock);
    lower_mtu_if_needed(link);
    for (uint32_t i = 0; i < link->path_count; i++)
        if (link->probing || !link->paths[i].responsive)
            ping(link, &link->paths[i], 0);
    link->round_began_at = RW_MIN(link->round_began_at, now);
    link->ping_interval = RW_MAX(link->ping_interval, FIRST_PING_INTERVAL);
    link->ping_at = now + link->ping_interval;
    link->ping_interval = RW_MIN(2 * link->ping_interval, LAST_PING_INTERVAL);
    link->ping_wanted = link->probing || link->pieces.count || link->blocked;
}

static void fail_path(rw_udp_link *link, rw_udp_path *path) {
    rw_udp_take_down(link, path);
    path->counters.failures++;
    link->ping_wanted = true;
    link->blocked = false;
}

rw_time rw_udp_check_health(rw_udp_link *link, rw_time now) {
    rw_time overdue_at = RW_NEVER;
    bool time_is_up = link->rounds_with_reply >= ROUNDS_TO_FAIL && now >= link->ping_at;
    bool any_silent = false, any_in_doubt = false;
    for (rw_udp_path *path = link->paths; path < link->paths + link->path_count; path++) {
        bool unresponsive =
            time_is_up && !path->responsive && now >= link->probing_since + silence_limit(path);
        if (path->up && (unresponsive || is_stuck(path)))
            fail_path(link, path);
        any_silent |= !path->responsive;
        any_in_doubt |= !path->responsive && path->up;
        if (path->responsive && is_reply_due(path))
            overdue_at = RW_MIN(overdue_at, path->silent_since + silence_limit(path));
    }
    ping_for_balance(link, now);
    link->probing &= any_in_doubt || !link->rounds_with_reply;
    if (now >= overdue_at)
        rw_udp_probe_paths(link, now);
    if (!link->probing && !(any_silent && link->ping_wanted))
        return overdue_at;
    if (now >= link->ping_at)
        ping_round(link);
    return link->probing ? link->ping_at : RW_MIN(overdue_at, link->ping_at);
}
