/* Spreads messages over a link's queue pairs, a burst at a time, and their packets over paths. */
#include <assert.h>
#include <math.h>

#include "base/numbers.h"
#include "live/endpoint/udp_link.h"

/* A thread cannot wake for each packet, so a paced queue pair may catch up by this much at once. */
#define PACING_SLACK (500 * RW_US)
#define UNQUEUED_ROUND_TRIP RW_MS /* A path with a longer one has a queue, or is long. */

enum { BURSTS_PER_POLL = 8 }; /* Then the endpoint reads its sockets again. */
enum { MOST_BATCHES_PER_PIECE = 4 };
enum { TINY_BYTES = 256 };

static rw_udp_piece *piece_numbered(const rw_udp_link *link, uint64_t number) {
    assert(number - link->first_piece < link->pieces.count);
    return RW_RING_AT(&link->pieces, rw_udp_piece, number - link->first_piece);
}

void rw_udp_on_ack(rw_udp_link *link, rw_udp_path *path, const rw_datagram *ack, rw_time at) {
    rw_udp_queue_pair *pair = path->queue_pair;
    if (!pair->state || (pair->path && ack->epoch != pair->epoch))
        return;
    rw_header header = {.kind = RW_ACK,
                        .flags = ack->flags,
                        .psn = ack->psn,
                        .tag = (uint32_t)((at + ack->held_ns * RW_NS) / RW_US) - ack->sent_us,
                        .entropy = (uint16_t)(pair->path ? 0 : path - link->paths),
                        .cumulative = ack->cumulative,
                        .sack = ack->sack,
                        .sack_offset = ack->sack_offset};
    rw_sender_receive(&pair->sender, &header, NULL, at + link->host_delay);
    rw_udp_on_reply(link, path);
    path->counters.marked += ack->flags & RW_MARKED;
    for (rw_piece finished; rw_sender_take_finished(&pair->sender, &finished);) {
        rw_udp_piece *piece = piece_numbered(link, finished.id);
        assert(piece->request); /* A piece is on one queue pair at a time, and finishes once. */
        rw_send_queue_confirm(link->send_queue, piece->request);
        piece->request = NULL;
        pair->resends_without_progress = 0;
    }
    while (link->pieces.count && !piece_numbered(link, link->first_piece)->request) {
        rw_ring_pop(&link->pieces);
        link->first_piece++;
    }
}

/* No caller waits for a tiny message that was copied, and its acknowledgement would cost as much as
 * the message. So a later acknowledgement covers it, or else the recovery's probe asks for one. */
static bool can_delay_ack(const rw_udp_link *link, const rw_udp_path *path,
                          const rw_send_request *request) {
    return !request->pending && request->envelope.flags == RW_MESSAGE_EAGER &&
           request->envelope.bytes <= TINY_BYTES &&
           rw_sender_room(&path->queue_pair->sender) > 1.5 * rw_full_packet(&link->transport);
}

static void send_packet(rw_udp_link *link, rw_udp_path *path, const rw_header *header,
                        uint64_t offset_in_piece) {
    rw_datagram datagram = {RW_DATAGRAM_PROBE, header->flags, .psn = header->psn};
    const uint8_t *payload = NULL;
    if (header->kind == RW_DATA) {
        const rw_udp_piece *piece = piece_numbered(link, header->message);
        assert(piece->request && offset_in_piece + header->payload <= piece->bytes);
        assert(offset_in_piece % link->transport.mtu == 0);
        datagram.kind = RW_DATAGRAM_DATA;
        datagram.envelope = piece->request->envelope;
        datagram.offset = piece->offset + offset_in_piece;
        datagram.serial = piece->first_serial + (uint32_t)(offset_in_piece / link->transport.mtu);
        payload = piece->request->data ? piece->request->data + datagram.offset : NULL;
        if (!(header->flags & RW_RESENT) && can_delay_ack(link, path, piece->request))
            datagram.flags &= (uint8_t)~RW_WANTS_ACK;
        path->counters.packets++;
        path->counters.bytes += header->payload;
        path->counters.resent += (header->flags & RW_RESENT) != 0;
    }
    rw_udp_transmit(link, path, &datagram, payload, header->payload);
}

/* Paces as a NIC would. The sender has set the gap after this packet, unless it is at the line
 * rate, where a control without a window still must not outrun the port. */
static void pace(rw_sender *sender, rw_time was_due_at, rw_time now, uint32_t payload) {
    const rw_limits *limits = &sender->limits;
    if (!rw_follows_line_rate(limits->transport->congestion) ||
        (limits->rate >= limits->line_rate && isfinite(limits->window)))
        return;
    rw_time gap = (rw_time)rw_transfer_ps(payload + limits->transport->header, limits->rate);
    sender->paced_until = RW_MAX(was_due_at, now - PACING_SLACK) + gap;
}

/* Sends all that the queue pair allows. */
static void drain(rw_udp_link *link, rw_udp_queue_pair *pair) {
    rw_sender *sender = &pair->sender;
    rw_turn turn = {rw_clock_now(link->context->clock), 0, 1};
    bool resent = false;
    while (rw_sender_ready_at(sender) <= turn.now) {
        rw_header header;
        turn.port = pair->path ? 0 : rw_udp_spray_port(link);
        rw_time due_at = sender->paced_until;
        uint64_t offset = rw_sender_next(sender, &turn, &header);
        if (sender->failed)
            break;
        if (header.kind == RW_DATA)
            pace(sender, due_at, turn.now, header.payload);
        resent |= header.flags & RW_RESENT;
        send_packet(link, pair->path ? pair->path : rw_udp_spray_packet(link, &header, turn.now),
                    &header, offset);
    }
    rw_sockets_flush(link->context->sockets);
    pair->resends_without_progress += resent;
    link->out_of_memory |= sender->failed;
}

/* The wire bytes that both the window and the peer's sockets have room for. */
static double room_of(const rw_udp_link *link, const rw_sender *sender) {
    uint64_t held = RW_MAX(link->transport.receive_buffer, rw_full_packet(&link->transport));
    return fmin(rw_sender_room(sender),
                (double)held - (double)(sender->limits.in_flight + sender->backlog));
}

/* A new piece is cut to fit the window, so a queue pair needs room for a full packet, or a burst if
 * it sprays, whatever the balance says. Under a balance that does not rank them, the least loaded
 * is the cheapest. */
static double cost_of_queue_pair(const rw_udp_link *link, const rw_udp_queue_pair *pair) {
    const rw_balance_ops *balance = link->transport.balance;
    const rw_sender *sender = &pair->sender;
    if (room_of(link, sender) <
        (pair->path ? rw_full_packet(&link->transport) : rw_udp_burst_bytes(link)))
        return INFINITY;
    return balance->cost_of_piece ? balance->cost_of_piece(sender)
                                  : (double)(sender->limits.in_flight + sender->backlog);
}

static bool is_responsive(const rw_udp_link *link, const rw_udp_queue_pair *pair) {
    if (pair->path)
        return pair->path->responsive;
    for (uint32_t i = 0; i < link->path_count; i++)
        if (link->paths[i].responsive)
            return true;
    return false;
}

/* NULL if none can take a piece now. */
static rw_udp_queue_pair *best_queue_pair(const rw_udp_link *link, rw_time now) {
    rw_udp_queue_pair *best = NULL, *end = link->queue_pairs + link->queue_pair_count;
    double least = INFINITY;
    for (rw_udp_queue_pair *pair = link->queue_pairs; pair < end; pair++) {
        if (!is_responsive(link, pair) || pair->sender.paced_until > now)
            continue;
        assert(pair->state);
        double cost = cost_of_queue_pair(link, pair);
        if (cost < least) {
            least = cost;
            best = pair;
        }
    }
    return best;
}

/* Pieces of one packet are joined, since a batch costs little more than a packet. A path without a
 * queue is limited by the hosts' CPUs, so it takes several batches, which the peer then reads and
 * acknowledges with one system call each. */
static uint32_t packets_of_piece(const rw_udp_link *link, const rw_udp_queue_pair *pair) {
    const rw_transport *transport = &link->transport;
    double room = room_of(link, &pair->sender), packet = rw_full_packet(transport);
    double burst = fmin(room, pair->path ? RW_BATCH_BYTES : rw_udp_burst_bytes(link));
    uint32_t packets = RW_MIN((uint32_t)(burst / packet), RW_BATCH_DATAGRAMS);
    if (pair->path && pair->sender.smoothed_rtt < UNQUEUED_ROUND_TRIP)
        packets *= (uint32_t)fmin(room / (packets * packet), MOST_BATCHES_PER_PIECE);
    if (transport->balance->piece_bytes <= 1)
        return packets;
    return (uint32_t)RW_MIN(packets, rw_packets_for(transport, transport->balance->piece_bytes));
}

/* Gives the number of an orphaned piece, or else of a new one that fits the pair's window. False
 * when memory is short. */
static bool take_piece(rw_udp_link *link, const rw_udp_queue_pair *pair, uint64_t *number) {
    if (link->orphaned.count) {
        *number = *RW_RING_AT(&link->orphaned, uint64_t, 0);
        rw_ring_pop(&link->orphaned);
        return true;
    }
    const rw_transport *transport = &link->transport;
    uint32_t packets = packets_of_piece(link, pair);
    assert(packets > 0);
    *number = link->first_piece + link->pieces.count;
    rw_udp_piece *piece = RW_RING_PUSH(&link->pieces, rw_udp_piece);
    if (!piece)
        return false;
    rw_send_request *request = rw_send_queue_next(link->send_queue);
    *piece = (rw_udp_piece){request, request->taken, 0, link->next_serial};
    piece->bytes = rw_send_queue_take(link->send_queue, packets * transport->mtu);
    link->next_serial += (uint32_t)rw_packets_for(transport, piece->bytes);
    return true;
}

static bool has_data(const rw_udp_link *link, bool carries_data) {
    return link->orphaned.count || (carries_data && rw_send_queue_next(link->send_queue));
}

static void assign_pieces(rw_udp_link *link, bool carries_data, rw_time now) {
    link->blocked = false;
    for (uint32_t burst = 0; burst < BURSTS_PER_POLL && has_data(link, carries_data); burst++) {
        rw_udp_queue_pair *pair = best_queue_pair(link, now);
        uint64_t number = 0;
        link->ping_wanted = true;
        link->blocked = !pair || !take_piece(link, pair, &number);
        if (link->blocked) {
            link->out_of_memory |= pair != NULL;
            return;
        }
        if (pair->path && !pair->sender.pieces.count)
            pair->path->silent_since = now;
        uint32_t bytes = piece_numbered(link, number)->bytes;
        burst += bytes / RW_BATCH_BYTES; /* Each batch of a piece counts. */
        rw_sender_post(&pair->sender, (rw_piece){.id = number, .bytes = bytes});
        drain(link, pair);
    }
}

void rw_udp_send(rw_udp_link *link, bool carries_data, rw_time now) {
    if (now < link->deadline && (link->blocked || !has_data(link, carries_data)))
        return;
    rw_udp_queue_pair *end = link->queue_pairs + link->queue_pair_count;
    for (rw_udp_queue_pair *pair = link->queue_pairs; pair < end; pair++) {
        if (!pair->state || !pair->sender.pieces.count)
            continue;
        rw_sender_on_timer(&pair->sender, now);
        if (rw_sender_ready_at(&pair->sender) <= now)
            drain(link, pair);
    }
    assign_pieces(link, carries_data, now);
    rw_time deadline = rw_udp_check_health(link, now);
    link->deeply_queued = link->blocked && link->pieces.count;
    for (const rw_udp_queue_pair *pair = link->queue_pairs; pair < end; pair++) {
        const rw_sender *sender = &pair->sender;
        if (pair->state && sender->pieces.count) {
            link->deeply_queued &= sender->smoothed_rtt - link->host_delay > RW_MS;
            deadline = RW_MIN(deadline, RW_MIN(sender->deadline, rw_sender_ready_at(sender)));
        }
        if (link->blocked && sender->paced_until > now && is_responsive(link, pair))
            deadline = RW_MIN(deadline, sender->paced_until);
    }
    link->deadline = !link->blocked && has_data(link, carries_data) ? now : deadline;
}
