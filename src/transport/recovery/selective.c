/* Selective recovery, as in Ultra Ethernet: packets are placed in any order and only the missing
 * ones go again. A loss is found by a trimmed packet's NACK, by a gap that later packets have left
 * far behind, by a probe that finds the queues empty, or last by a timeout.
 *
 * InfiniBand's out-of-order recovery has the same receiver. Its sender has no probes, and takes a
 * gap for a loss only after a long wait. */
#include <stdlib.h>

#include <railweave/plugin.h>

enum { SACK_BITS = 64, LEAST_GAP_PACKETS = 5, LOSSY_ROUND_TRIPS = 32 };
enum { SILENCES_PER_PROBE = 4, OVERTAKEN_ROUND_TRIPS = 4 };

/* The receiving end. */

static uint64_t held_word(const rw_receiver *r, int64_t word) {
    uint64_t index = (uint64_t)(word - (r->expected >> 6));
    return index < r->held.count ? *RW_RING_AT(&r->held, uint64_t, index) : 0;
}

static bool has_packet(const rw_receiver *r, int64_t psn) {
    return psn < r->expected || held_word(r, psn >> 6) >> (psn & 63) & 1;
}

static bool hold(rw_receiver *r, int64_t psn) {
    uint64_t index = (uint64_t)((psn >> 6) - (r->expected >> 6));
    while (r->held.count <= index) {
        uint64_t *word = RW_RING_PUSH(&r->held, uint64_t);
        if (!word)
            return false;
        *word = 0;
    }
    *RW_RING_AT(&r->held, uint64_t, index) |= 1ULL << (psn & 63);
    return true;
}

/* Moves `expected` past the packets that are held from it on, if any. */
static void advance(rw_receiver *r) {
    for (; r->held.count; rw_ring_pop(&r->held)) {
        uint32_t first = (uint32_t)(r->expected & 63);
        uint64_t missing = ~*RW_RING_AT(&r->held, uint64_t, 0) >> first;
        r->expected += missing ? rw_lowest_bit(missing) : 64 - first;
        if (missing)
            return;
    }
}

static int64_t select_psn(bool condition, int64_t if_true, int64_t if_false) {
    return if_false ^ ((if_true ^ if_false) & -(int64_t)condition);
}

/* Adds a packet, if it is early, to those that the next acknowledgement must name. False if one
 * bitmap cannot span them all; then this packet must be acknowledged now, by its own number. Under
 * spraying none of these conditions can be predicted, so there is no branch. */
static bool defer_report(rw_receiver *r, int64_t psn, bool is_early) {
    bool none = r->unreported_end <= r->expected;
    int64_t first = select_psn(none, psn, RW_MIN(RW_MAX(r->unreported, r->expected), psn));
    int64_t end = RW_MAX(r->unreported_end, psn + 1);
    bool defers = is_early & (end - first <= SACK_BITS) & (end - r->expected <= UINT16_MAX);
    r->unreported = select_psn(defers, first, r->unreported);
    r->unreported_end = select_psn(defers, end, r->unreported_end);
    return defers | !is_early;
}

static unsigned acknowledge(rw_receiver *r, rw_header *reply) {
    int64_t base = RW_MAX(r->unreported_end - SACK_BITS, r->expected);
    uint64_t low = held_word(r, base >> 6), high = held_word(r, (base >> 6) + 1);
    reply->sack_offset = (uint16_t)(base - r->expected);
    reply->sack = low >> (base & 63) | high << 1 << (63 - (base & 63));
    r->unreported_end = 0;
    return RW_REPLY;
}

static unsigned receive(rw_receiver *r, const rw_transport *transport, const rw_header *header,
                        bool ack_due, rw_time now, rw_header *reply) {
    (void)transport;
    int64_t psn = rw_expand_psn(header->psn, r->expected);
    unsigned outcome = RW_PLACE;
    (void)now;
    if (header->kind == RW_PROBE || has_packet(r, psn))
        return acknowledge(r, reply);
    if (header->kind == RW_TRIMMED) {
        reply->kind = RW_NACK;
        return RW_REPLY;
    }
    /* The first packet gives the sender its round trip. One that arrives behind a request for an
     * acknowledgement may be what a stalled sender waits for. */
    bool is_early = psn != r->expected, is_newest = psn >= r->end;
    ack_due |= (r->end == 0) | (!is_newest & r->end_wants_ack);
    if (!(r->held.count | is_early)) {
        r->expected++;
    } else {
        if (!hold(r, psn))
            return RW_NO_ROOM;
        outcome |= is_early * (unsigned)RW_EARLY;
        ack_due |= !defer_report(r, psn, is_early);
        advance(r);
    }
    r->end = RW_MAX(r->end, psn + 1);
    r->end_wants_ack = select_psn(is_newest, header->flags & RW_WANTS_ACK, r->end_wants_ack);
    return ack_due ? outcome | acknowledge(r, reply) : outcome;
}

/* The sending end. */

typedef struct {
    int64_t psn;
    uint32_t order;
} resend;

/* First transmissions leave in the order of their numbers, so only resends need a queue to tell
 * which transmission is the oldest. */
typedef struct {
    rw_ring resends;
    int64_t first_from;    /* No first transmission before it is in flight. */
    uint32_t newest_acked; /* The order of the latest transmission known to have arrived. */
    rw_time probe_at;      /* When the next probe is due; 0 for none. */
    int64_t sack_base;     /* The first packet of the last SACK bitmap, which is `sack`. */
    uint64_t sack;
    rw_time probe_wait; /* The wait for a probe on an ordered path. It doubles while probes go
                           unanswered. */
    rw_time lost_at;    /* When a packet was last found lost, or 0. */
} selective;

static rw_time ordered_probe_delay(const rw_sender *sender) {
    return sender->limits.transport->balance->ordered_probe_delay;
}

static void schedule_ordered_probe(rw_sender *sender, rw_time now) {
    selective *s = sender->recovery_state;
    rw_time round_trip = RW_MAX(sender->smoothed_rtt, sender->limits.base_rtt);
    /* A probe is valid however early it goes, and where losses are common it is worth its cost. */
    bool lossy = s->lost_at && now - s->lost_at < LOSSY_ROUND_TRIPS * round_trip;
    s->probe_wait = (lossy ? round_trip / 4 : round_trip) + ordered_probe_delay(sender);
    s->probe_at = now + s->probe_wait;
    sender->deadline = RW_MIN(sender->deadline, s->probe_at);
}

/* Schedules a tail-loss probe. If this packet and all after it are lost, or their answers are, only
 * a probe can save the wait for a timeout, which is long on a lossless fabric. A probe sent sooner
 * than `gap_patience` could prove no loss. */
static void schedule_probe(rw_sender *sender, rw_time now) {
    selective *s = sender->recovery_state;
    const rw_transport *transport = sender->limits.transport;
    bool probes = transport->gap_detection && transport->gap_patience;
    s->probe_at = probes ? now + transport->gap_patience + 2 * sender->smoothed_rtt : 0;
    sender->deadline = probes ? RW_MIN(sender->deadline, s->probe_at) : sender->deadline;
}

static void queue_resend(rw_sender *sender, int64_t psn, rw_time now) {
    selective *s = sender->recovery_state;
    const rw_sent_packet *packet = rw_sent_packet_at(sender, psn);
    (void)now;
    if (packet->sends == 1)
        return;
    resend *slot = RW_RING_PUSH(&s->resends, resend);
    if (slot)
        *slot = (resend){psn, packet->order};
    else
        sender->failed = sender->out_of_memory = true;
}

static void on_send(rw_sender *sender, int64_t psn, rw_time now) {
    if (ordered_probe_delay(sender))
        schedule_ordered_probe(sender, now);
    else if (rw_sent_packet_at(sender, psn)->sends == 1)
        schedule_probe(sender, now);
    queue_resend(sender, psn, now);
}

static const rw_sent_packet *oldest_resend(const rw_sender *sender, selective *s, int64_t *psn) {
    for (; s->resends.count; rw_ring_pop(&s->resends)) {
        const resend *entry = RW_RING_AT(&s->resends, resend, 0);
        const rw_sent_packet *packet = rw_sent_packet_at(sender, entry->psn);
        *psn = entry->psn;
        if (packet && packet->status == RW_IN_FLIGHT && packet->order == entry->order)
            return packet;
    }
    return NULL;
}

/* NULL when nothing is in flight. */
static const rw_sent_packet *oldest_in_flight(rw_sender *sender, int64_t *psn) {
    selective *s = sender->recovery_state;
    const rw_sent_packet *again = oldest_resend(sender, s, psn), *first = NULL;
    s->first_from = RW_MAX(s->first_from, sender->acked);
    while ((first = rw_sent_packet_at(sender, s->first_from)) &&
           (first->status != RW_IN_FLIGHT || first->sends > 1))
        s->first_from++;
    if (!first || (again && (int32_t)(again->order - first->order) < 0))
        return again;
    *psn = s->first_from;
    return first;
}

static rw_time probe_round_trip(const rw_header *answer, rw_time now) {
    return ((uint32_t)(now / RW_NS) - answer->psn) * RW_NS;
}

/* On a path that keeps order, whatever left before an answered packet or probe is lost. No switch
 * reports such a loss, so the congestion control hears of it here. */
static void detect_ordered_gaps(rw_sender *sender, const rw_header *header, rw_time now) {
    selective *s = sender->recovery_state;
    rw_time lost_before =
        header->flags & RW_PROBED ? now - probe_round_trip(header, now) - RW_NS : 0;
    uint64_t lost_bytes = 0;
    int64_t psn = 0;
    for (const rw_sent_packet *oldest;
         (oldest = oldest_in_flight(sender, &psn)) &&
         ((int32_t)(s->newest_acked - oldest->order) > 0 || oldest->sent_at < lost_before);)
        lost_bytes += rw_mark_lost(sender, psn);
    s->lost_at = lost_bytes ? now : s->lost_at;
    if (lost_bytes)
        rw_report_loss(sender, lost_bytes, now);
    schedule_ordered_probe(sender, now);
}

static rw_path_event silent_loss(const rw_sender *sender) {
    return sender->limits.transport->balance->probe ? RW_PATH_TIMEOUT : RW_PATH_LOST;
}

/* Spraying reorders packets by up to about a window, so only a wider gap is a loss. */
static bool is_wide_gap(const rw_limits *limits, int32_t packets) {
    if (packets < LEAST_GAP_PACKETS)
        return false;
    double window = RW_MIN(1.5 * limits->window, rw_max_window(limits, limits->base_rtt));
    return packets >= window / limits->transport->mtu;
}

/* A probe that met no queue proves that what left well before it will not come. */
static void detect_gaps(rw_sender *sender, const rw_header *header, rw_time now) {
    selective *s = sender->recovery_state;
    const rw_limits *limits = &sender->limits;
    rw_time slack = limits->transport->target_delay, lost_before = 0;
    if (header->flags & RW_PROBED) {
        rw_time round_trip = probe_round_trip(header, now);
        lost_before = round_trip < limits->base_rtt + slack ? now - round_trip - slack : 0;
    }
    rw_time patience = limits->transport->gap_patience;
    rw_time old_before = patience ? now - patience - 2 * sender->smoothed_rtt : RW_NEVER;
    int64_t psn = 0;
    uint64_t lost_bytes = 0;
    for (const rw_sent_packet *oldest;
         (oldest = oldest_in_flight(sender, &psn)) && oldest->sent_at < old_before;) {
        if (!is_wide_gap(limits, (int32_t)(s->newest_acked - oldest->order)) &&
            oldest->sent_at >= lost_before)
            break;
        rw_report_path(sender, oldest->path, silent_loss(sender), now);
        lost_bytes += rw_mark_lost(sender, psn);
    }
    if (lost_bytes && !(limits->transport->congestion->traits & RW_CC_IGNORES_GAPS))
        rw_report_loss(sender, lost_bytes, now);
    bool all_sent = sender->sending == sender->pieces.count;
    s->probe_at = now + (all_sent ? limits->base_rtt + slack : 3 * limits->base_rtt);
    sender->deadline = RW_MIN(sender->deadline, s->probe_at);
}

/* `resends_are_sure` says that a packet is sent again only once its older copy is proved lost. */
static uint64_t deliver(rw_sender *sender, int64_t psn, bool resends_are_sure) {
    selective *s = sender->recovery_state;
    rw_sent_packet *packet = rw_sent_packet_at(sender, psn);
    if (!packet)
        return 0;
    bool is_latest = packet->sends == 1 || (resends_are_sure && packet->status == RW_IN_FLIGHT);
    if (is_latest && (int32_t)(packet->order - s->newest_acked) > 0)
        s->newest_acked = packet->order;
    return rw_mark_delivered(sender, packet);
}

/* Successive bitmaps mostly overlap, and only the new bits are worth looking up. */
static uint64_t new_sack_bits(selective *s, int64_t base, uint64_t sack) {
    uint64_t shift = (uint64_t)(base - s->sack_base),
             known = shift < SACK_BITS ? s->sack >> shift : 0;
    s->sack_base = base;
    s->sack = sack;
    return sack & ~known;
}

static inline __attribute__((always_inline)) uint64_t
deliver_named(rw_sender *sender, const rw_header *header, bool resends_are_sure) {
    int64_t base = rw_expand_psn(header->cumulative, sender->acked) + header->sack_offset;
    uint64_t bytes = 0;
    if (!(header->flags & RW_PROBED))
        bytes += deliver(sender, rw_expand_psn(header->psn, sender->acked), resends_are_sure);
    for (uint64_t bits = new_sack_bits(sender->recovery_state, base, header->sack); bits;
         bits &= bits - 1)
        bytes += deliver(sender, base + rw_lowest_bit(bits), resends_are_sure);
    return bytes;
}

static uint64_t on_ack(rw_sender *sender, const rw_header *header, bool progress, rw_time now) {
    uint64_t bytes = deliver_named(sender, header, ordered_probe_delay(sender) != 0);
    (void)progress;
    if (ordered_probe_delay(sender))
        detect_ordered_gaps(sender, header, now);
    else if (sender->limits.transport->gap_detection)
        detect_gaps(sender, header, now);
    return bytes;
}

static uint64_t on_nack(rw_sender *sender, const rw_header *header, rw_time now) {
    (void)now;
    return rw_mark_lost(sender, rw_expand_psn(header->psn, sender->acked));
}

static rw_time on_timer(rw_sender *sender, rw_time now) {
    selective *s = sender->recovery_state;
    const rw_sent_packet *oldest = NULL;
    int64_t psn = 0;
    while ((oldest = oldest_in_flight(sender, &psn)) &&
           oldest->sent_at + rw_current_timeout(sender) <= now)
        rw_report_timeout(sender, oldest->path, rw_mark_lost(sender, psn), now);
    if (!oldest)
        return RW_NEVER;
    if (s->probe_at && s->probe_at <= now) {
        sender->probe_due = true;
        s->probe_wait *= 2;
        rw_time wait = s->probe_wait ? s->probe_wait : 5 * sender->limits.base_rtt;
        /* A real NIC's timeout is seconds long, and probes at an even pace would fill it. */
        if (sender->limits.transport->longest_timeout)
            wait = RW_MAX(wait, (now - sender->heard_at) / SILENCES_PER_PROBE);
        s->probe_at = sender->silent_timeouts ? 0 : now + wait;
    }
    rw_time timeout_at = oldest->sent_at + rw_current_timeout(sender);
    return s->probe_at ? RW_MIN(s->probe_at, timeout_at) : timeout_at;
}

static void fini(rw_sender *sender) {
    free(((selective *)sender->recovery_state)->resends.items);
}

const rw_recovery_ops rw_selective = {
    .module = {RW_RECOVERY, "selective",
               "Packets are placed in any order, and only the missing ones go again",
               .has_flow_model = true},
    .traits = RW_RECOVERY_SELECTIVE | RW_RECOVERY_DETECTS_GAPS,
    .state_size = sizeof(selective),
    .max_doublings = 6,
    .receive = receive,
    .on_send = on_send,
    .on_ack = on_ack,
    .on_nack = on_nack,
    .on_timer = on_timer,
    .fini = fini,
};

/* Out-of-order recovery. */

typedef struct {
    rw_time wait;
} out_of_order_params;

static const rw_param rows[] = {
    {"wait", RW_PARAM_TIME, offsetof(out_of_order_params, wait), 0, 1000.0 * RW_SECOND, "1ms",
     .help = "A packet that a later one has overtaken is taken as lost after this time and four "
             "measured round trips"},
};

static const rw_param_group keys = {"out_of_order", sizeof(out_of_order_params), rows,
                                    RW_LENGTH(rows), NULL};

/* When a packet in flight will be taken as lost. RW_NEVER unless a later one has arrived. */
static rw_time overtaken_deadline(const rw_sender *sender, const rw_sent_packet *packet) {
    const selective *s = sender->recovery_state;
    const out_of_order_params *settings = sender->limits.transport->recovery_params;
    return packet && (int32_t)(s->newest_acked - packet->order) > 0
               ? packet->sent_at + settings->wait + OVERTAKEN_ROUND_TRIPS * sender->smoothed_rtt
               : RW_NEVER;
}

static uint64_t on_out_of_order_ack(rw_sender *sender, const rw_header *header, bool progress,
                                    rw_time now) {
    uint64_t bytes = deliver_named(sender, header, true);
    int64_t psn = 0;
    rw_time lost_at = overtaken_deadline(sender, oldest_in_flight(sender, &psn));
    (void)progress;
    sender->deadline = RW_MIN(sender->deadline, RW_MAX(lost_at, now));
    return bytes;
}

static rw_time on_out_of_order_timer(rw_sender *sender, rw_time now) {
    const rw_sent_packet *oldest = NULL;
    int64_t psn = 0;
    uint64_t lost_bytes = 0;
    while ((oldest = oldest_in_flight(sender, &psn)) && overtaken_deadline(sender, oldest) <= now) {
        rw_report_path(sender, oldest->path, silent_loss(sender), now);
        lost_bytes += rw_mark_lost(sender, psn);
    }
    if (lost_bytes)
        rw_report_loss(sender, lost_bytes, now);
    rw_time timeout_at = on_timer(sender, now);
    rw_time lost_at = overtaken_deadline(sender, oldest_in_flight(sender, &psn));
    return RW_MIN(timeout_at, lost_at);
}

const rw_recovery_ops rw_out_of_order = {
    .module =
        {RW_RECOVERY, "out-of-order",
         "InfiniBand's: packets are placed in any order, and a lost tail waits for the timeout",
         &keys, .has_flow_model = true},
    .traits = RW_RECOVERY_SELECTIVE | RW_RECOVERY_WAITS_FOR_TAIL,
    .state_size = sizeof(selective),
    .receive = receive,
    .on_send = queue_resend,
    .on_ack = on_out_of_order_ack,
    .on_nack = on_nack,
    .on_timer = on_out_of_order_timer,
    .fini = fini,
};
