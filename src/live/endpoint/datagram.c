#include "live/endpoint/datagram.h"

#include <assert.h>

#include "live/bytes.h"
#include "live/endpoint/peer_info.h"

enum { KIND_BITS = 4, SPRAYED = 0x80, WINDOW_BITS = 64 };

static_assert(RW_MAX_LIVE_RANKS <= 1 << 16, "a datagram has two bytes for its source");

void rw_datagram_encode(const rw_datagram *d, uint8_t *bytes) {
    uint8_t *at = bytes;
    memset(bytes, 0, RW_DATAGRAM_HEADER);
    rw_put(&at, RW_WIRE_VERSION, 1);
    rw_put(&at, d->kind | (unsigned)d->envelope.flags << KIND_BITS | (d->is_sprayed ? SPRAYED : 0),
           1);
    rw_put(&at, d->flags, 1);
    rw_put(&at, d->path, 1);
    rw_put(&at, d->job, 4);
    rw_put(&at, d->source, 2);
    rw_put(&at, d->key_number, 1);
    rw_put(&at, d->envelope.type, 1);
    rw_put(&at, d->epoch, 2);
    rw_put(&at, d->counter, 6);
    rw_put(&at, d->psn, 4);
    if (d->kind == RW_DATAGRAM_DATA) {
        rw_put(&at, d->envelope.context_id, 8);
        rw_put(&at, d->envelope.id, 8);
        rw_put(&at, d->envelope.bytes, 6);
        rw_put(&at, d->offset, 6);
        rw_put(&at, d->serial, 4);
    } else if (rw_datagram_is_reply(d)) {
        rw_put(&at, d->sack, 8);
        rw_put(&at, d->cumulative, 4);
        rw_put(&at, d->held_ns, 4);
        rw_put(&at, d->sack_offset, 2);
        rw_put(&at, d->sent_us, 4);
    }
}

bool rw_datagram_decode(const uint8_t *bytes, size_t size, rw_datagram *d) {
    const uint8_t *at = bytes;
    if (size < RW_DATAGRAM_HEADER || rw_get(&at, 1) != RW_WIRE_VERSION)
        return false;
    uint8_t kind = (uint8_t)rw_get(&at, 1);
    *d = (rw_datagram){.kind = kind % (1 << KIND_BITS),
                       .envelope.flags = kind % SPRAYED >> KIND_BITS,
                       .is_sprayed = kind >= SPRAYED};
    d->flags = (uint8_t)rw_get(&at, 1);
    d->path = (uint8_t)rw_get(&at, 1);
    d->job = (uint32_t)rw_get(&at, 4);
    d->source = (uint32_t)rw_get(&at, 2);
    d->key_number = (uint8_t)rw_get(&at, 1);
    d->envelope.type = (uint8_t)rw_get(&at, 1);
    d->epoch = (uint16_t)rw_get(&at, 2);
    d->counter = rw_get(&at, 6);
    d->psn = (uint32_t)rw_get(&at, 4);
    if (d->kind == RW_DATAGRAM_DATA) {
        d->envelope.context_id = rw_get(&at, 8);
        d->envelope.id = rw_get(&at, 8);
        d->envelope.bytes = rw_get(&at, 6);
        d->offset = rw_get(&at, 6);
        d->serial = (uint32_t)rw_get(&at, 4);
    } else if (rw_datagram_is_reply(d)) {
        d->sack = rw_get(&at, 8);
        d->cumulative = (uint32_t)rw_get(&at, 4);
        d->held_ns = (uint32_t)rw_get(&at, 4);
        d->sack_offset = (uint16_t)rw_get(&at, 2);
        d->sent_us = (uint32_t)rw_get(&at, 4);
    }
    return d->kind < RW_DATAGRAM_KINDS && d->path < RW_ALL_SOCKETS;
}

bool rw_replay_admit(rw_replay_window *window, uint64_t counter) {
    if (counter > window->newest) {
        uint64_t ahead = counter - window->newest;
        window->seen = ahead < WINDOW_BITS ? window->seen << ahead : 0;
        window->newest = counter;
    }
    uint64_t behind = window->newest - counter;
    if (behind >= WINDOW_BITS || window->seen >> behind & 1)
        return false;
    window->seen |= 1ULL << behind;
    return true;
}
