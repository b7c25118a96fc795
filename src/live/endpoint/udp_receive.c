/* Handles the datagrams that a link receives from its peer. */
#include "live/endpoint/udp_link.h"

/* How far ahead of the first missing packet a sequence number or serial may be. These bound the
 * memory of the receivers' bitmaps. */
enum { PSN_WINDOW = 1 << 16, SERIAL_WINDOW = 1 << 24 };

static bool is_within(const rw_receiver *receiver, uint32_t number, int64_t window) {
    int64_t expanded = rw_expand_psn(number, receiver->expected);
    return expanded >= 0 && expanded - receiver->expected < window;
}

static bool is_valid_data(const rw_udp_link *link, const rw_receiver *receiver,
                          const rw_datagram *data, uint32_t bytes) {
    return data->offset + bytes <= data->envelope.bytes &&
           is_within(receiver, data->psn, PSN_WINDOW) &&
           is_within(&link->serials, data->serial, SERIAL_WINDOW);
}

/* A packet may come by two paths, if the first was failed too soon. So a second receiver, whose
 * acknowledgements are never sent, tracks the serials of all paths. */
static bool is_new(rw_udp_link *link, const rw_datagram *data, rw_time now) {
    rw_header header = {.kind = RW_DATA, .psn = data->serial}, unsent;
    unsigned outcome = rw_receiver_receive(&link->serials, &link->transport, &header, now, &unsent);
    link->out_of_memory |= (outcome & RW_NO_ROOM) != 0;
    return outcome & RW_PLACE;
}

/* The receiving end of the queue pair that sent a request; NULL if that one has been replaced. */
static rw_receiver *receiver_of(rw_udp_link *link, const rw_datagram *request) {
    rw_udp_rx_path *rx_path = &link->rx_paths[request->path];
    if (request->is_sprayed) {
        /* Each burst asks for an acknowledgement, so one that comes late needs none for each of its
         * packets. */
        link->sprayed.end_wants_ack = false;
        return &link->sprayed;
    }
    if ((int16_t)(request->epoch - rx_path->epoch) > 0) {
        rw_receiver_fini(&rx_path->receiver);
        rx_path->receiver = (rw_receiver){0};
        rx_path->epoch = request->epoch;
    }
    return request->epoch == rx_path->epoch ? &rx_path->receiver : NULL;
}

/* True for new data. */
static bool on_request(rw_udp_link *link, const rw_datagram *request, uint32_t bytes,
                       rw_udp_arrival arrival) {
    bool is_data = request->kind == RW_DATAGRAM_DATA;
    if (request->kind == RW_DATAGRAM_PING) {
        rw_udp_transmit_reply(link, request, &(rw_datagram){RW_DATAGRAM_PONG, .cumulative = bytes},
                              arrival.at);
        return false;
    }
    rw_receiver *receiver = receiver_of(link, request);
    if (!receiver)
        return false;
    if (is_data && !is_valid_data(link, receiver, request, bytes)) {
        link->context->malformed++;
        return false;
    }
    rw_header ack, header = {.kind = is_data ? RW_DATA : RW_PROBE,
                             .flags = request->flags | (arrival.marked ? RW_MARKED : 0),
                             .psn = request->psn,
                             .payload = (uint16_t)bytes};
    unsigned outcome = rw_receiver_receive(receiver, &link->transport, &header, arrival.at, &ack);
    if (outcome & RW_REPLY)
        rw_udp_transmit_reply(link, request,
                              &(rw_datagram){RW_DATAGRAM_ACK, ack.flags,
                                             .cumulative = ack.cumulative, .sack = ack.sack,
                                             .sack_offset = ack.sack_offset},
                              arrival.at);
    bool fresh = outcome & RW_PLACE && is_new(link, request, arrival.at);
    link->duplicates += is_data && !fresh;
    link->received_bytes += fresh ? bytes : 0;
    return fresh;
}

static rw_udp_path *path_from(const rw_udp_link *link, uint32_t socket) {
    for (uint32_t i = 0; i < link->path_count; i++)
        if (link->paths[i].ends.near == socket)
            return &link->paths[i];
    return NULL;
}

/* Time spent waiting in either host's socket is left out, so delay measures only the network. */
static void on_reply(rw_udp_link *link, const rw_datagram *reply, uint8_t *bytes, uint32_t size,
                     rw_time arrived_at) {
    rw_udp_path *path = path_from(link, reply->path);
    if (!rw_udp_open_datagram(link, reply, path ? &path->reply_window : NULL, &bytes, &size) ||
        !path)
        return;
    link->deadline = 0;
    if (!path->queue_pair->path) {
        rw_udp_port *port = rw_udp_port_of(link, path);
        if ((uint16_t)(port->sent - reply->epoch) < (uint16_t)(port->sent - port->answered))
            port->answered = reply->epoch;
    }
    (reply->kind == RW_DATAGRAM_ACK ? rw_udp_on_ack : rw_udp_on_pong)(
        link, path, reply, arrived_at - reply->held_ns * RW_NS);
}

bool rw_udp_receive(rw_udp_link *link, const rw_datagram *datagram, uint8_t *bytes, uint32_t size,
                    rw_udp_arrival arrival, rw_fragment *fragment) {
    if (rw_datagram_is_reply(datagram)) {
        on_reply(link, datagram, bytes, size, arrival.at);
        return false;
    }
    bool known = datagram->path < link->rx_path_count && link->rx_paths[datagram->path].exists;
    if (!rw_udp_open_datagram(link, datagram,
                              known ? &link->rx_paths[datagram->path].request_window : NULL, &bytes,
                              &size))
        return false;
    *fragment = (rw_fragment){datagram->envelope, datagram->offset, bytes, size};
    return on_request(link, datagram, size, arrival);
}
