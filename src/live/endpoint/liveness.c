/* Detects that a rank has died or left, and tells the clients and the other ranks.
 *
 * A rank monitors the next rank, and any that it is waiting for. A silent peer is pinged, and its
 * progress thread replies even while it computes. The rank that finds another dead tells all.
 * A standalone endpoint monitors only the peers that it is waiting for, and tells nobody. */
#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "live/endpoint/endpoint.h"

#define CHECK_INTERVAL (50 * RW_MS)
#define PING_AFTER (200 * RW_MS)
#define LEAVE_TIMEOUT (250 * RW_MS)

static void stop_sending(rw_live_peer *peer, rw_peer_state state) {
    peer->state = state;
    rw_udp_stop_sending(&peer->udp);
    rw_send_queue_clear(&peer->matcher.send_queue);
}

static void on_death(rw_endpoint *e, uint32_t world_rank, const rw_live_fault *fault) {
    rw_live_peer *peer = rw_endpoint_peer(e, world_rank);
    if (peer && peer->state != RW_PEER_PRESENT)
        return;
    for (size_t i = 0; i < e->clients.count; i++)
        e->clients.items[i].hooks->on_peer_dead(e->clients.items[i].owner, world_rank, fault);
    if (peer)
        stop_sending(peer, RW_PEER_DEAD);
}

static void declare_dead(rw_endpoint *e, uint32_t world_rank) {
    rw_control_message control = {RW_CONTROL_DEATH, .value = world_rank};
    (void)rw_live_fail(&control.fault, RW_COMM_LOST,
                       "rank %u is dead or cut off: rank %u heard nothing from it for %s",
                       world_rank, e->settings.world_rank,
                       rw_spell_time(e->settings.dead_after).text);
    on_death(e, world_rank, &control.fault);
    for (uint32_t other = 0; !e->standalone && other < e->settings.world_size; other++)
        rw_endpoint_send_control(e, other, &control);
}

/* A peer has left. All its messages have arrived, but it will accept no more. Its last
 * acknowledgements may have been lost, so a message that was wholly sent to it counts as
 * delivered. */
static void on_leave(rw_endpoint *e, rw_live_peer *peer) {
    peer->state = RW_PEER_LEFT;
    for (size_t i = 0; i < e->clients.count; i++)
        if (rw_send_queue_has_unsent(&peer->matcher.send_queue, e->clients.items[i].context_id))
            e->clients.items[i].hooks->on_send_refused(e->clients.items[i].owner, peer->world_rank);
    stop_sending(peer, RW_PEER_LEFT);
}

static void on_failure(rw_endpoint *e, const rw_control_message *control) {
    bool names_rank =
        control->value < e->settings.world_size && control->value != e->settings.world_rank;
    rw_live_peer *departed = names_rank ? rw_endpoint_peer(e, (uint32_t)control->value) : NULL;
    for (size_t i = 0; i < e->clients.count; i++)
        if (e->clients.items[i].context_id == control->context_id)
            e->clients.items[i].hooks->on_remote_failure(e->clients.items[i].owner,
                                                         &control->fault);
    if (departed && departed->state == RW_PEER_PRESENT)
        on_leave(e, departed);
    if (rw_map_find(&e->closed, control->context_id))
        return;
    rw_map_entry *entry = rw_map_add(&e->closed, control->context_id);
    if (entry && (entry->pointer = malloc(sizeof control->fault)))
        *(rw_live_fault *)entry->pointer = control->fault;
}

void rw_liveness_on_control(rw_endpoint *e, rw_live_peer *from, const rw_control_message *control) {
    if (control->kind == RW_CONTROL_LEAVE)
        on_leave(e, from);
    else if (control->kind >= RW_CONTROL_OPEN && e->standalone)
        e->standalone->on_control(e->owner, from, control);
    else if (control->kind >= RW_CONTROL_OPEN || e->standalone)
        e->udp_context.malformed++;
    else if (control->kind == RW_CONTROL_FAILURE)
        on_failure(e, control);
    else if (control->value < e->settings.world_size && control->value != e->settings.world_rank)
        on_death(e, (uint32_t)control->value, &control->fault);
}

static bool has_outstanding_sends(const rw_live_peer *peer) {
    return !TAILQ_EMPTY(&peer->matcher.send_queue.all);
}

static bool is_needed(const rw_endpoint *e, const rw_live_peer *peer) {
    bool is_next = peer->world_rank == (e->settings.world_rank + 1) % e->settings.world_size;
    return (is_next && !e->standalone) || has_outstanding_sends(peer) || peer->matcher.posted.count;
}

static void fail_clients(rw_endpoint *e, const rw_live_fault *fault) {
    for (size_t i = 0; i < e->clients.count; i++)
        e->clients.items[i].hooks->on_local_failure(e->clients.items[i].owner, fault);
}

static void check_peer(rw_endpoint *e, rw_live_peer *peer, rw_time elapsed, rw_time now) {
    rw_live_fault fault;
    if (peer->matcher.broken || peer->udp.out_of_memory || peer->shm.broken) {
        (void)rw_live_fail(&fault, RW_COMM_SYSTEM,
                           "rank %u lost a message to or from rank %u: memory ran short, or it was "
                           "malformed",
                           e->settings.world_rank, peer->world_rank);
        fail_clients(e, &fault);
    }
    if (peer->world_rank == e->settings.world_rank)
        return;
    peer->silence = peer->udp.heard || !is_needed(e, peer) ? 0 : peer->silence + elapsed;
    peer->udp.heard = false;
    if (peer->silence >= e->settings.dead_after)
        declare_dead(e, peer->world_rank);
    else if (peer->silence >= PING_AFTER)
        rw_udp_probe_paths(&peer->udp, now);
}

void rw_liveness_check(rw_endpoint *e, rw_time now) {
    if (now < e->liveness_due_at)
        return;
    assert(e->liveness_checked_at <= now);
    /* Time in which this rank itself did not run does not count as a peer's silence. */
    rw_time elapsed = RW_MIN(now - e->liveness_checked_at, 2 * CHECK_INTERVAL);
    e->liveness_checked_at = now;
    e->liveness_due_at = now + CHECK_INTERVAL;
    for (size_t i = 0; i < e->active_peers.count; i++)
        if (e->active_peers.items[i]->state == RW_PEER_PRESENT)
            check_peer(e, e->active_peers.items[i], elapsed, now);
    for (size_t i = 0; i < e->clients.count; i++)
        e->clients.items[i].hooks->on_timer(e->clients.items[i].owner, now);
    if (e->standalone)
        e->standalone->on_timer(e->owner, elapsed);
    if (now > RW_MAX_LIFETIME)
        fail_clients(e, &(rw_live_fault){RW_COMM_TIMEOUT, "a job can last 100 days; join anew"});
}

typedef struct {
    const rw_endpoint *endpoint;
    rw_time deadline;
} flush_goal;

static bool is_flushed(const void *goal) {
    const flush_goal *f = goal;
    bool unsent = false;
    for (size_t i = 0; i < f->endpoint->active_peers.count; i++)
        unsent |= has_outstanding_sends(f->endpoint->active_peers.items[i]);
    return !unsent || rw_endpoint_now(f->endpoint) >= f->deadline;
}

void rw_endpoint_leave(rw_endpoint *e) {
    rw_time timeout = e->settings.dead_after;
    for (size_t i = 0; i < e->active_peers.count; i++)
        if (e->active_peers.items[i]->state != RW_PEER_PRESENT) /* Others may be gone too. */
            timeout = 2 * LEAVE_TIMEOUT;
    rw_progress_until(e, is_flushed, &(flush_goal){e, rw_endpoint_now(e) + timeout});
    /* RW_CONTROL_LEAVE must not overtake a message. */
    for (size_t i = 0; i < e->active_peers.count; i++)
        if (!has_outstanding_sends(e->active_peers.items[i]))
            rw_endpoint_send_control(e, e->active_peers.items[i]->world_rank,
                                     &(rw_control_message){.kind = RW_CONTROL_LEAVE});
    rw_progress_until(e, is_flushed, &(flush_goal){e, rw_endpoint_now(e) + LEAVE_TIMEOUT});
}
