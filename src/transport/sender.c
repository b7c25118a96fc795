#include "transport/sender.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/clones.h"

enum { FIRST_RING_PACKETS = 32, ANSWERED_PACKETS = 96 };
enum { PACKETS_PER_LINE = RW_CACHE_LINE / sizeof(rw_sent_packet), LINES_AHEAD = 3 };

typedef struct {
    rw_piece piece;
    int64_t first_psn, end_psn;
} queued_piece;

static size_t aligned(size_t bytes) {
    return (bytes + 7) / 8 * 8;
}

static uint32_t paths_per_port(const rw_transport *transport, uint32_t ports) {
    return transport->balance->choose ? (uint32_t)rw_divide_up(transport->paths, ports) : 1;
}

static size_t balance_size(const rw_balance_ops *balance, uint32_t paths) {
    return aligned(balance->state_size + balance->state_size_per_path * paths);
}

size_t rw_sender_state_size(const rw_transport *transport, uint32_t ports) {
    return aligned(transport->congestion->state_size) + aligned(transport->recovery->state_size) +
           ports * balance_size(transport->balance, paths_per_port(transport, ports)) +
           (ports > 1 ? ports * sizeof(rw_time) : 0);
}

void rw_sender_init(rw_sender *sender, const rw_sender_setup *setup, void *state) {
    const rw_transport *transport = setup->transport;
    char *recovery_state = (char *)state + aligned(transport->congestion->state_size);
    *sender = (rw_sender){
        .limits = {transport, setup->line_rate, transport->round_trip, 0, INFINITY,
                   setup->line_rate, transport->congestion_params},
        .calls = &rw_feedback_calls,
        .deadline = RW_NEVER,
        .connection = setup->connection,
        .tenant = setup->tenant,
        .ports = (uint8_t)setup->ports,
        .paths = {transport, setup->rng, paths_per_port(transport, setup->ports)},
        .congestion_state = state,
        .recovery_state = recovery_state,
        .balance_state = recovery_state + aligned(transport->recovery->state_size),
    };
    if (setup->ports > 1)
        sender->port_silent_since =
            (rw_time *)((char *)state + rw_sender_state_size(transport, setup->ports)) -
            setup->ports;
    sender->first_entropy = (uint16_t)rw_rng_next(&sender->paths.rng);
    if (transport->congestion->start)
        transport->congestion->start(state, &sender->limits);
    rw_sender_check_limits(sender);
}

/* The limits are made valid again, since the packet in hand is still sent. */
__attribute__((cold, noinline)) void rw_sender_reject(rw_sender *sender, unsigned violation) {
    sender->failed = true;
    sender->violations |= (uint8_t)violation;
    sender->limits.window = INFINITY;
    sender->limits.rate = sender->limits.line_rate;
}

void rw_sender_fini(rw_sender *sender) {
    if (sender->limits.transport->recovery->fini)
        sender->limits.transport->recovery->fini(sender);
    free(sender->sent_packets.items);
    free(sender->pieces.items);
}

static queued_piece *piece_at(const rw_sender *sender, size_t index) {
    return RW_RING_AT(&sender->pieces, queued_piece, index);
}

static bool uses_credit(const rw_sender *sender) {
    return (sender->limits.transport->congestion->traits & RW_CC_RECEIVER_CREDIT);
}

static bool has_data(const rw_sender *sender) {
    return sender->lost || sender->sending < sender->pieces.count;
}

/* Spares a short message the ring's first few doublings. If this fails, the ring grows later. */
static void reserve_sent_packets(rw_sender *sender, uint64_t packets) {
    uint32_t capacity = 1U << rw_log2_up(RW_MIN(packets, FIRST_RING_PACKETS));
    rw_sent_packet *items = malloc(capacity * sizeof *items);
    sender->sent_packets = (rw_ring){items, .capacity = items ? capacity : 0};
}

void rw_sender_post(rw_sender *sender, rw_piece piece) {
    const rw_transport *transport = sender->limits.transport;
    uint32_t queued = sender->pieces.count;
    int64_t first = queued ? piece_at(sender, queued - 1)->end_psn : sender->next_psn;
    queued_piece *slot = RW_RING_PUSH(&sender->pieces, queued_piece);
    if (!slot) {
        sender->failed = sender->out_of_memory = true;
        return;
    }
    *slot = (queued_piece){piece, first, first + (int64_t)rw_packets_for(transport, piece.bytes)};
    sender->backlog += rw_wire_bytes(transport, piece.bytes);
    if (!sender->sent_packets.capacity)
        reserve_sent_packets(sender, (uint64_t)(slot->end_psn - first));
    if (!queued && uses_credit(sender))
        rw_credit_speculate(&sender->credit, &sender->limits);
}

void rw_sender_shorten(rw_sender *sender, uint64_t bytes) {
    const rw_transport *transport = sender->limits.transport;
    assert(bytes > 0 && bytes < transport->mtu);
    if (sender->sending == sender->pieces.count)
        return;
    queued_piece whole = *piece_at(sender, sender->sending);
    uint64_t kept = (uint64_t)(sender->next_psn - whole.first_psn) * transport->mtu + bytes;
    if (kept >= whole.piece.bytes || !RW_RING_PUSH(&sender->pieces, queued_piece))
        return;
    queued_piece first = whole, rest = whole;
    first.piece.bytes = kept;
    first.piece.is_continued = true;
    rest.piece.offset += kept;
    rest.piece.bytes -= kept;
    rest.piece.resent = 0;
    first.end_psn = rest.first_psn = sender->next_psn + 1;
    rest.end_psn = rest.first_psn + (int64_t)rw_packets_for(transport, rest.piece.bytes);
    int64_t added = rest.end_psn - whole.end_psn;
    sender->backlog += (uint64_t)added * transport->header;
    for (uint32_t i = sender->pieces.count - 1; i > sender->sending + 1; i--) {
        queued_piece *later = piece_at(sender, i);
        *later = *piece_at(sender, i - 1);
        later->first_psn += added;
        later->end_psn += added;
    }
    *piece_at(sender, sender->sending) = first;
    *piece_at(sender, sender->sending + 1) = rest;
}

RW_HOT bool limits_allow(const rw_sender *sender, bool credited) {
    const rw_limits *limits = &sender->limits;
    uint64_t next = RW_MIN(sender->backlog, rw_full_packet(limits->transport));
    return (double)(int64_t)(limits->in_flight + next) <= limits->window &&
           (!credited || sender->credit.bytes > 0 || !next);
}

/* If the window or credit runs out just after a packet that asked for no acknowledgement, one more
 * may go to ask for it. Otherwise those packets would wait for a timeout. */
RW_HOT bool may_send_data(const rw_sender *sender) {
    return (sender->needs_ack_request && sender->sending < sender->pieces.count) ||
           (has_data(sender) && limits_allow(sender, uses_credit(sender)));
}

static bool must_request(const rw_sender *sender) {
    return uses_credit(sender) && sender->backlog &&
           (sender->request_due || rw_credit_must_ask(&sender->credit));
}

rw_time rw_sender_ready_at(const rw_sender *sender) {
    if (sender->failed)
        return RW_NEVER;
    if (sender->probe_due | sender->telemetry_due)
        return 0;
    if (may_send_data(sender))
        return sender->paced_until;
    return must_request(sender) ? 0 : RW_NEVER;
}

static void *balance_state_of(const rw_sender *sender, uint32_t port) {
    const rw_balance_ops *balance = sender->limits.transport->balance;
    return port ? sender->balance_state + port * balance_size(balance, sender->paths.count)
                : sender->balance_state;
}

RW_HOT uint32_t choose_path(rw_sender *sender, uint32_t port) {
    const rw_balance_ops *balance = sender->limits.transport->balance;
    uint32_t first = port * sender->paths.count;
    uint32_t path =
        balance->choose ? balance->choose(balance_state_of(sender, port), &sender->paths) : 0;
    if (path < sender->paths.count)
        return first + path;
    rw_sender_reject(sender, RW_BAD_PATH);
    return first;
}

void rw_sender_report_path(rw_sender *sender, uint32_t path, rw_path_event event, rw_time now) {
    const rw_balance_ops *balance = sender->limits.transport->balance;
    if (!balance->learn)
        return;
    uint32_t port = path < sender->paths.count ? 0 : path / sender->paths.count;
    if (port < sender->ports)
        balance->learn(balance_state_of(sender, port), &sender->paths,
                       path - port * sender->paths.count, event, now);
}

/* The probe is in the control class, so that it tests the path and not its queues. */
bool rw_sender_probe_path(rw_sender *sender, uint32_t port, rw_time now, rw_header *header) {
    assert(port < sender->ports);
    if (sender->failed || rw_sender_is_idle(sender))
        return false;
    uint32_t path = sender->limits.transport->balance->probe(balance_state_of(sender, port),
                                                             &sender->paths, now);
    if (path >= sender->paths.count)
        return false;
    *header = (rw_header){
        .kind = RW_SURVEY,
        .flags = RW_PROBED,
        .connection = sender->connection,
        .tenant = sender->tenant,
        .entropy = (uint16_t)(sender->first_entropy + port * sender->paths.count + path)};
    return true;
}

static queued_piece *piece_holding(const rw_sender *sender, int64_t psn) {
    size_t low = 0, high = sender->pieces.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (piece_at(sender, middle)->end_psn > psn)
            high = middle;
        else
            low = middle + 1;
    }
    return piece_at(sender, low);
}

/* Takes the lowest packet that waits to be sent again. */
static rw_sent_packet *take_lost(rw_sender *sender, int64_t *psn) {
    assert(sender->lost > 0 && sender->lost <= sender->sent_packets.count);
    *psn = RW_MAX(sender->lost_from, sender->acked);
    while (rw_sent_packet_at(sender, *psn)->status != RW_LOST)
        ++*psn;
    sender->lost_from = *psn + 1;
    sender->lost--;
    sender->resent_in_vain = sender->resent_from == sender->acked ? sender->resent_in_vain + 1 : 1;
    sender->resent_from = sender->acked;
    return rw_sent_packet_at(sender, *psn);
}

/* Sets the pace, and says whether the next acknowledgement could otherwise come so late that a
 * timer fires first. */
RW_HOT bool pace(rw_sender *sender, const rw_turn *turn, uint64_t bytes) {
    const rw_limits *limits = &sender->limits;
    assert(limits->window > 0 && limits->rate > 0); /* Also false for a NaN. */
    const rw_transport *transport = limits->transport;
    if (limits->rate < limits->line_rate)
        sender->paced_until = turn->now + (rw_time)rw_transfer_ps((double)bytes, limits->rate);
    double slowest = RW_MIN(limits->rate * turn->sharing, limits->line_rate);
    return 8e12 * 4 * (double)(int64_t)transport->ack_interval * turn->sharing >
           (double)transport->timeout * slowest;
}

/* Sends the next new packet, or a lost one `again`. */
RW_HOT uint64_t send_data(rw_sender *sender, const rw_turn *turn, uint32_t path, bool again,
                          bool credited, rw_header *header) {
    const rw_transport *transport = sender->limits.transport;
    bool was_quiet = !sender->sent_packets.count;
    int64_t psn = sender->next_psn;
    rw_sent_packet *packet =
        again ? take_lost(sender, &psn) : RW_RING_PUSH(&sender->sent_packets, rw_sent_packet);
    if (!packet) {
        sender->failed = sender->out_of_memory = true;
        return 0;
    }
    queued_piece *from = again ? piece_holding(sender, psn) : piece_at(sender, sender->sending);
    uint64_t offset = (uint64_t)(psn - from->first_psn) * transport->mtu;
    uint16_t payload = (uint16_t)RW_MIN(from->piece.bytes - offset, transport->mtu);
    uint64_t bytes = payload + transport->header;
    bool ends_piece = psn + 1 == from->end_psn;
    unsigned sends = again ? RW_MIN(packet->sends + 1U, 3) : 1;
    *packet = (rw_sent_packet){
        turn->now, sender->transmissions++, payload, path & 0xfff, RW_IN_FLIGHT, sends & 3};
    from->piece.resent = (from->piece.resent + again) & INT32_MAX;
    sender->next_psn += !again;
    sender->sending += !again && ends_piece;
    assert(bytes <= sender->backlog);
    assert(sender->next_psn - sender->acked == sender->sent_packets.count);
    sender->backlog -= bytes;
    sender->limits.in_flight += bytes;
    sender->credit.bytes -= credited ? (int64_t)bytes : 0;
    if (was_quiet)
        sender->heard_at = turn->now;
    if ((again || was_quiet) && transport->recovery->on_send)
        transport->recovery->on_send(sender, psn, turn->now);

    bool wants_ack =
        pace(sender, turn, bytes) || again || ends_piece || !limits_allow(sender, credited);
    if (!again)
        sender->needs_ack_request = !wants_ack;
    header->kind = RW_DATA;
    header->message = from->piece.id;
    header->psn = (uint32_t)psn;
    header->payload = payload;
    header->flags = (uint8_t)((wants_ack ? RW_WANTS_ACK : 0) | (again ? RW_RESENT : 0) |
                              (has_data(sender) ? 0 : RW_DRAINED));
    return from->piece.offset + offset;
}

/* A CSIG tag asks for either delay or utilization, by a hash and not in turn, so that
 * acknowledgements at any interval bring back both. */
static void ask_for_signal(rw_sender *sender, rw_header *header, rw_time now) {
    rw_signal signal = sender->limits.transport->congestion->signal;
    if (signal == RW_CSIG && rw_mix(sender->transmissions) >> 63)
        header->tag = RW_TAG_UTILISATION;
    sender->telemetry_due = signal == RW_TELEMETRY_PROBES && sender->backlog &&
                            now - sender->telemetry_sent_at >= sender->limits.base_rtt;
}

/* `is_plain` says that the packet can only be new data, which needs no credit. */
RW_HOT uint64_t next_packet(rw_sender *sender, const rw_turn *turn, bool is_plain,
                            rw_header *header) {
    const rw_transport *transport = sender->limits.transport;
    uint32_t path = choose_path(sender, turn->port);
    uint64_t offset = 0;
    *header = (rw_header){.kind = RW_REQUEST,
                          .connection = sender->connection,
                          .tenant = sender->tenant,
                          .entropy = (uint16_t)(sender->first_entropy + path)};
    if (!is_plain && sender->telemetry_due) {
        sender->telemetry_due = false;
        sender->telemetry_sent_at = turn->now;
        header->kind = RW_SURVEY;
        /* Where switches spread the data, each telemetry probe samples another path. */
        if (transport->balance->traits & RW_BALANCE_PATH_PER_PORT)
            header->entropy = (uint16_t)rw_rng_next(&sender->paths.rng);
        return 0;
    }
    if (!is_plain && sender->probe_due) {
        sender->probe_due = false;
        header->kind = RW_PROBE;
        header->flags = RW_PROBED | RW_WANTS_ACK;
        header->psn = (uint32_t)(turn->now / RW_NS); /* It comes back as a timestamp. */
        return 0;
    }
    bool credited = !is_plain && uses_credit(sender);
    if (is_plain || may_send_data(sender)) {
        if (transport->congestion->before_send) {
            transport->congestion->before_send(sender->congestion_state, &sender->limits,
                                               turn->now);
            rw_sender_check_limits(sender);
        }
        bool again = !is_plain && sender->lost && limits_allow(sender, credited);
        offset = send_data(sender, turn, path, again, credited, header);
        if (transport->congestion->signal)
            ask_for_signal(sender, header, turn->now);
    }
    if (credited) {
        sender->request_due = false;
        header->credit =
            rw_credit_ask(&sender->credit, &sender->limits, sender->backlog, turn->sharing);
    }
    if (sender->deadline == RW_NEVER)
        sender->deadline = turn->now + rw_current_timeout(sender);
    return offset;
}

uint64_t rw_sender_next(rw_sender *sender, const rw_turn *turn, rw_header *header) {
    assert(!sender->failed && turn->port < sender->ports && turn->sharing > 0);
    return next_packet(sender, turn, false, header);
}

bool rw_sender_has_new_data(const rw_sender *sender, rw_time now) {
    return !(sender->lost | sender->failed | sender->probe_due | sender->telemetry_due) &&
           !uses_credit(sender) && sender->sending < sender->pieces.count &&
           sender->paced_until <= now && (sender->needs_ack_request || limits_allow(sender, false));
}

uint64_t rw_sender_next_new_data(rw_sender *sender, const rw_turn *turn, rw_header *header) {
    assert(rw_sender_has_new_data(sender, turn->now));
    assert(turn->port < sender->ports && turn->sharing > 0);
    return next_packet(sender, turn, true, header);
}

static void prefetch_sent_packet(const rw_sender *sender, uint32_t index, rw_line_list *list) {
    rw_prefetch_later(list, RW_RING_AT(&sender->sent_packets, rw_sent_packet, index), 1);
}

void rw_sender_prefetch(const rw_sender *sender, rw_line_list *list) {
    if (!sender->sent_packets.count)
        return;
    rw_prefetch_object_later(list, piece_at(sender, sender->sending), sizeof(queued_piece));
    for (uint32_t i = 0; i < RW_MIN(sender->sending, 2); i++)
        rw_prefetch_object_later(list, piece_at(sender, i), sizeof(queued_piece));
    if (sender->pieces.count > sender->sending + 1) /* The next one to be posted follows it. */
        rw_prefetch_object_later(list, piece_at(sender, sender->pieces.count - 1),
                                 sizeof(queued_piece));
    for (uint32_t line = 0; line < LINES_AHEAD; line++) {
        prefetch_sent_packet(sender, sender->sent_packets.count + line * PACKETS_PER_LINE, list);
        prefetch_sent_packet(sender, line * PACKETS_PER_LINE, list);
    }
}

void rw_sender_prefetch_for_answer(const rw_sender *sender, const rw_header *answer) {
    uint32_t end = RW_MIN(answer->psn - (uint32_t)sender->acked + 2 * PACKETS_PER_LINE,
                          sender->sent_packets.count);
    for (uint32_t i = end - RW_MIN(end, ANSWERED_PACKETS); i < end; i += PACKETS_PER_LINE)
        prefetch_sent_packet(sender, i, NULL);
}

void rw_sender_prefetch_next(const rw_sender *sender) {
    if (sender->sending < sender->pieces.count)
        rw_prefetch_object(piece_at(sender, sender->sending), sizeof(queued_piece));
    if (sender->sent_packets.items)
        prefetch_sent_packet(sender, sender->sent_packets.count, NULL);
}

void rw_sender_prefetch_answered(const rw_sender *sender, const rw_header *answer) {
    if (!sender->sent_packets.count || !sender->pieces.count)
        return;
    prefetch_sent_packet(sender, 0, NULL);
    prefetch_sent_packet(
        sender, RW_MIN(answer->psn - (uint32_t)sender->acked, sender->sent_packets.count), NULL);
    rw_prefetch_object(piece_at(sender, 0), sizeof(queued_piece));
    const rw_balance_ops *balance = sender->limits.transport->balance;
    uint32_t path =
        RW_MIN((uint16_t)(answer->entropy - sender->first_entropy), sender->paths.count);
    rw_prefetch(sender->balance_state + balance->state_size + path * balance->state_size_per_path,
                1);
}

static bool take_oldest(rw_sender *sender, rw_piece *piece) {
    *piece = piece_at(sender, 0)->piece;
    rw_ring_pop(&sender->pieces);
    sender->sending -= sender->sending > 0;
    rw_ring_shrink(&sender->pieces);
    rw_ring_shrink(&sender->sent_packets);
    return true;
}

bool rw_sender_take_finished(rw_sender *sender, rw_piece *piece) {
    return sender->sending && piece_at(sender, 0)->end_psn <= sender->acked &&
           take_oldest(sender, piece);
}

bool rw_sender_take_abandoned(rw_sender *sender, rw_piece *piece) {
    return sender->pieces.count && take_oldest(sender, piece);
}
