/* What a sender does with answers from the receiver, and with silence. */
#include <assert.h>

#include "transport/sender.h"

/* The queueing delay that an acknowledgement shows, or -1 if it is unclear which copy it answers.
 */
static rw_time sample_delay(rw_sender *sender, const rw_header *header, rw_time now) {
    rw_limits *limits = &sender->limits;
    const rw_sent_packet *packet =
        rw_sent_packet_at(sender, rw_expand_psn(header->psn, sender->acked));
    if (!packet || header->flags & RW_PROBED || packet->status == RW_DELIVERED ||
        packet->sends != (header->flags & RW_RESENT ? 2 : 1))
        return -1;
    rw_time round_trip = now - packet->sent_at;
    if (round_trip <= 0) /* A driver's arrival times can come from a clock that was set. */
        return -1;
    sender->smoothed_rtt += (round_trip - sender->smoothed_rtt) / (sender->smoothed_rtt ? 8 : 1);
    if (packet->payload == limits->transport->mtu) /* A short packet crosses switches faster. */
        limits->base_rtt = RW_MIN(limits->base_rtt, round_trip);
    return RW_MAX(round_trip - limits->base_rtt, 0);
}

static uint64_t advance_cumulative(rw_sender *sender, uint32_t cumulative) {
    int64_t end = RW_MIN(rw_expand_psn(cumulative, sender->acked), sender->next_psn);
    uint64_t bytes = 0;
    for (; sender->acked < end; sender->acked++) {
        bytes += rw_mark_delivered(sender, RW_RING_AT(&sender->sent_packets, rw_sent_packet, 0));
        rw_ring_pop(&sender->sent_packets);
    }
    assert(sender->sent_packets.count || (!sender->limits.in_flight && !sender->lost));
    return bytes;
}

typedef void (*feedback_hook)(void *state, rw_limits *limits, const rw_feedback *feedback);

static inline void tell_control(rw_sender *sender, feedback_hook hook, rw_feedback *feedback) {
    if (!hook)
        return;
    feedback->rng = &sender->paths.rng;
    hook(sender->congestion_state, &sender->limits, feedback);
    rw_sender_check_limits(sender);
}

static inline void note_answer_on_path(rw_sender *sender, const rw_header *header,
                                       rw_path_event event, rw_time now) {
    uint32_t path = (uint16_t)(header->entropy - sender->first_entropy);
    if (sender->port_silent_since && path / sender->paths.count < sender->ports)
        sender->port_silent_since[path / sender->paths.count] = 0;
    rw_sender_report_path(sender, path, event, now);
}

static void receive_answer(rw_sender *sender, const rw_header *header, const rw_hops *hops,
                           rw_time now) {
    const rw_transport *transport = sender->limits.transport;
    const rw_congestion_ops *congestion = transport->congestion;
    bool is_ack = header->kind == RW_ACK;
    rw_feedback feedback = {.now = now,
                            .delay = is_ack ? sample_delay(sender, header, now) : -1,
                            .marked = header->flags & RW_MARKED,
                            .last_hop = header->flags & RW_LAST_HOP,
                            .tag = header->tag,
                            .hops = hops};
    int64_t acked_before = sender->acked;
    feedback.bytes = advance_cumulative(sender, header->cumulative);
    rw_path_event event = feedback.marked ? RW_PATH_MARKED : RW_PATH_GOOD;
    if (is_ack) {
        feedback.bytes +=
            transport->recovery->on_ack(sender, header, sender->acked > acked_before, now);
        tell_control(sender, congestion->on_ack, &feedback);
    } else {
        feedback.bytes =
            transport->recovery->on_nack ? transport->recovery->on_nack(sender, header, now) : 0;
        if (feedback.bytes)
            tell_control(sender, congestion->on_nack, &feedback);
        if (!feedback.last_hop) /* No other path avoids the last hop. */
            event = RW_PATH_LOST;
    }
    note_answer_on_path(sender, header, event, now);
}

void rw_sender_receive(rw_sender *sender, const rw_header *header, const rw_hops *hops,
                       rw_time now) {
    const rw_transport *transport = sender->limits.transport;
    if (sender->failed)
        return;
    /* A probe in the control class may take another path than the data, so its reply does not show
     * that the data gets through. */
    if (header->kind == RW_REPORT) {
        if (header->flags & RW_PROBED)
            note_answer_on_path(sender, header, RW_PATH_GOOD, now);
        else
            tell_control(sender, transport->congestion->on_report,
                         &(rw_feedback){.now = now, .delay = -1, .tag = header->tag});
        return;
    }
    if (sender->silent_timeouts)
        sender->deadline = now; /* The deadline had backed off. */
    sender->silent_timeouts = 0;
    sender->heard_at = now;
    if (transport->congestion->traits & RW_CC_RECEIVER_CREDIT)
        rw_credit_receive(&sender->credit, &sender->limits, header);
    if (header->kind != RW_CREDIT)
        receive_answer(sender, header, hops, now);
    if (sender->deadline == RW_NEVER && sender->backlog)
        sender->deadline = now + transport->timeout;
}

/* Counts a timeout toward the retry limit, if nothing at all has come for that long. */
static void count_timeout_if_silent(rw_sender *sender, rw_time now) {
    if (now - sender->heard_at < rw_current_timeout(sender))
        return;
    sender->heard_at = now;
    sender->silent_ports |= sender->ports == 1 && sender->silent_timeouts;
    if (sender->limits.transport->balance->traits & RW_BALANCE_REPLACES_SILENT_PATHS)
        sender->first_entropy = (uint16_t)rw_rng_next(&sender->paths.rng);
    sender->failed |= ++sender->silent_timeouts > sender->limits.transport->retries;
}

/* Reports a port as silent only at its second timeout, since one can be just the loss of a
 * message's last packet. */
static void note_port_timeout(rw_sender *sender, uint32_t port, rw_time now) {
    if (!sender->port_silent_since || port >= sender->ports)
        return;
    rw_time *since = &sender->port_silent_since[port];
    *since = *since ? *since : now;
    if (now - *since >= sender->limits.transport->timeout)
        sender->silent_ports |= 1U << port;
}

static void report_timeout(rw_sender *sender, uint32_t path, uint64_t bytes, rw_time now) {
    const rw_congestion_ops *congestion = sender->limits.transport->congestion;
    rw_feedback feedback = {.now = now, .delay = -1, .bytes = bytes};
    note_port_timeout(sender, path / sender->paths.count, now);
    rw_sender_report_path(sender, path, RW_PATH_TIMEOUT, now);
    tell_control(sender, congestion->on_timeout, &feedback);
    count_timeout_if_silent(sender, now);
}

static void report_loss(rw_sender *sender, uint64_t bytes, rw_time now) {
    tell_control(sender, sender->limits.transport->congestion->on_nack,
                 &(rw_feedback){.now = now, .delay = -1, .bytes = bytes});
}

const rw_sender_calls rw_feedback_calls = {rw_sender_report_path, report_timeout, report_loss};

/* A request or its credit can be lost, so a sender that waits for credit asks again. */
static rw_time watch_credit(rw_sender *sender, rw_time now) {
    if (!(sender->limits.transport->congestion->traits & RW_CC_RECEIVER_CREDIT) || !sender->backlog)
        return RW_NEVER;
    if (sender->credit.bytes <= 0 && !sender->request_due) {
        count_timeout_if_silent(sender, now);
        sender->request_due = sender->heard_at == now && sender->silent_timeouts;
    }
    bool waiting = sender->credit.bytes <= 0 && !sender->request_due;
    return waiting ? sender->heard_at + rw_current_timeout(sender) : RW_NEVER;
}

void rw_sender_on_timer(rw_sender *sender, rw_time now) {
    if (now < sender->deadline)
        return;
    rw_time for_loss = sender->limits.transport->recovery->on_timer(sender, now);
    /* The first would run this timer for ever, and the second would never notice a loss. */
    if (for_loss <= now || (for_loss == RW_NEVER && sender->limits.in_flight && !sender->lost))
        rw_sender_reject(sender, RW_BAD_DEADLINE);
    rw_time for_credit = watch_credit(sender, now);
    sender->failed |= rw_sender_is_livelocked(sender);
    sender->deadline = sender->failed ? RW_NEVER : RW_MIN(for_loss, for_credit);
}
