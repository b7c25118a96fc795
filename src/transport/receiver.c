#include "transport/receiver.h"

#include <stdlib.h>

/* A recovery must take the expected packet and move past it, and must not place an older one. */
static bool is_valid_outcome(const rw_receiver *receiver, const rw_header *header, int64_t expected,
                             unsigned outcome) {
    int32_t ahead = header->kind == RW_DATA ? (int32_t)(header->psn - (uint32_t)expected) : -1;
    if (outcome & RW_PLACE)
        return (ahead > 0) | ((ahead == 0) & (receiver->expected > expected));
    return ahead != 0 || outcome & RW_NO_ROOM;
}

unsigned rw_receiver_receive(rw_receiver *receiver, const rw_transport *transport,
                             const rw_header *header, rw_time now, rw_header *reply) {
    *reply = (rw_header){.kind = RW_ACK,
                         .connection = header->connection,
                         .psn = header->psn,
                         .tag = header->tag,
                         .entropy = header->entropy,
                         .flags = header->flags};
    if (header->kind == RW_SURVEY) {
        reply->kind = RW_REPORT;
        return RW_REPLY;
    }
    if (header->kind == RW_DATA)
        receiver->unacked_bytes += header->payload + transport->header;
    bool ack_due = (header->flags & (RW_MARKED | RW_WANTS_ACK)) |
                   (receiver->unacked_bytes >= transport->ack_interval);
    int64_t expected = receiver->expected;
    unsigned outcome =
        transport->recovery->receive(receiver, transport, header, ack_due, now, reply);
    if (!is_valid_outcome(receiver, header, expected, outcome))
        return RW_MISHANDLED;
    reply->cumulative = (uint32_t)receiver->expected;
    if (outcome & RW_REPLY && reply->kind == RW_ACK)
        receiver->unacked_bytes = 0;
    return outcome;
}

void rw_receiver_fini(rw_receiver *receiver) {
    free(receiver->held.items);
}
