#include "engine/packet/core/worker.h"

#include <assert.h>
#include <stdlib.h>

#include "engine/packet/core/observer.h"
#include "result/pause_trees.h"

/* An outbox was last in another core's cache, so it is prefetched this far ahead. */
enum { EVENTS_AHEAD = 12 };

void rw_worker_free(rw_worker *worker) {
    rw_calendar_free(&worker->calendar);
    rw_sorter_free(&worker->sorter);
    rw_packet_pool_free(&worker->waiting);
    free(worker->completions.items);
    free(worker->hop_records.pool.items);
    free(worker->hop_records.vacant.items);
    free(worker->departures.items);
    rw_lists_free(&worker->port_tables);
    rw_excess_cache_free(&worker->excesses);
    rw_arena_free(&worker->arena);
}

const rw_transport *rw_worker_transport(rw_worker *worker, uint32_t from, uint32_t to) {
    const rw_transport *transport = rw_transport_between(
        &worker->model->network, &worker->model->routes, &worker->excesses, from, to);
    worker->out_of_memory |= worker->excesses.out_of_memory;
    return transport;
}

__attribute__((noinline)) rw_packet *rw_worker_post_remote(rw_worker *worker, uint32_t node,
                                                           uint32_t tag, rw_time at) {
    const rw_header header = {.tag = tag};
    assert(node >> RW_NODE_BITS);
    rw_outbox *outbox = &worker->outboxes[node >> RW_NODE_BITS ^ worker->number];
    if (!RW_RESERVE(outbox->remote_events, outbox->remote_events.count + 1) ||
        (rw_has_hops(worker, &header) &&
         !RW_PUSH(outbox->hop_records, *rw_hops_of(worker, &header)))) {
        worker->out_of_memory = true;
        return &worker->calendar.overflow;
    }
    rw_release_hops(worker, &header);
    rw_remote_event *remote_event = &outbox->remote_events.items[outbox->remote_events.count++];
    rw_prefetch(remote_event + EVENTS_AHEAD, 1);
    remote_event->at = at;
    remote_event->node = node & ((1U << RW_NODE_BITS) - 1);
    worker->earliest_remote_event = RW_MIN(worker->earliest_remote_event, at);
    return &remote_event->packet;
}

void rw_worker_collect(rw_worker *worker, rw_outbox *outbox) {
    const rw_hops *hops = outbox->hop_records.items;
    if (!outbox->remote_events.count)
        return;
    for (size_t i = 0; i < outbox->remote_events.count; i++) {
        const rw_remote_event *remote_event = &outbox->remote_events.items[i];
        rw_prefetch(remote_event + EVENTS_AHEAD, 1);
        rw_packet *packet =
            rw_calendar_post(&worker->calendar, remote_event->node, remote_event->at);
        rw_copy_packet(packet, &remote_event->packet, remote_event->packet.port);
        if (!hops || !rw_has_hops(worker, &packet->header))
            continue;
        packet->header.tag = rw_hops_copy(&worker->hop_records, hops++);
        worker->out_of_memory |= !packet->header.tag;
    }
    assert(!hops || hops == outbox->hop_records.items + outbox->hop_records.count);
    outbox->remote_events.count = outbox->hop_records.count = 0;
}

void rw_worker_drop(rw_worker *worker, const rw_transmitter *tx, const rw_packet *packet,
                    rw_drop_reason reason) {
    assert(!rw_is_link_frame(packet));
    rw_release_hops(worker, &packet->header);
    worker->drops[reason]++;
    uint32_t port = rw_port_number(worker, tx);
    worker->links[port].dropped++;
    worker->troubles[port].drops[reason]++;
    if (worker->observer)
        rw_observe_drop(worker, port);
}

void rw_worker_end_pause(rw_worker *worker, const rw_transmitter *tx, rw_time now) {
    rw_link_trouble *incidents = &worker->troubles[rw_port_number(worker, tx)];
    assert(now >= incidents->changed_at);
    if (incidents->last_root)
        rw_vote_for_root(incidents, now - incidents->changed_at);
    if (worker->observer)
        rw_observe_pause(worker, tx, incidents->changed_at, now);
}

/* A link's paused time is summed by subtracting each pause's start and adding its end. A packet
 * that is already leaving finishes first, and that time does not count. */
static void set_paused(rw_worker *worker, rw_transmitter *tx, bool paused, rw_time now) {
    now = RW_MAX(now, tx->free_at);
    if (paused == tx->paused)
        return;
    uint32_t port = rw_port_number(worker, tx);
    worker->links[port].paused += paused ? -now : now;
    tx->paused = paused;
    if (!paused)
        rw_worker_end_pause(worker, tx, now);
    worker->troubles[port].pauses += paused;
    worker->troubles[port].changed_at = now;
}

void rw_worker_add_credit(rw_worker *worker, rw_transmitter *tx, int64_t bytes, rw_time now) {
    int64_t credit = worker->credits[rw_port_number(worker, tx)] += bytes;
    assert(credit >= 0); /* A port never sends more than its neighbour has room for. */
    set_paused(worker, tx, credit < worker->model->network.switching.packet, now);
}

void rw_worker_handle_frame(rw_worker *worker, rw_transmitter *tx, const rw_packet *frame,
                            rw_time now) {
    /* Pauses and resumes alternate, since link frames are neither lost nor reordered. */
    assert(frame->to == RW_CREDIT_FRAME || tx->paused == (frame->to == RW_RESUME_FRAME));
    if (frame->to == RW_PAUSE_FRAME || (frame->to == RW_CREDIT_FRAME && frame->from))
        worker->troubles[frame->port].last_root = frame->from;
    if (frame->to == RW_CREDIT_FRAME)
        rw_worker_add_credit(worker, tx, frame->header.credit, now);
    else
        set_paused(worker, tx, frame->to == RW_PAUSE_FRAME, now);
}
