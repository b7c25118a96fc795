/* A switch's shared buffer, with dynamic thresholds (Choudhury and Hahne): a queue may hold alpha
 * times what is free. A lossy switch applies that to each egress queue. A lossless one applies it
 * to what came in by each port, pauses the neighbour at the threshold, and keeps headroom for what
 * is already on its way. */
#ifndef RW_SWITCHING_BUFFER_H
#define RW_SWITCHING_BUFFER_H

#include <assert.h>

#include "switching/switching.h"

/* The bytes that a neighbour may still send after a pause has reached it; 0 without PFC. */
uint64_t rw_pause_response_bytes(const rw_switching *switching, rw_rate rate);
/* The buffer for what can still come in by a port after it decides to pause its neighbour. */
uint64_t rw_headroom_for(const rw_switching *switching, rw_rate rate, rw_time round_trip);
/* The same with a port's own rate and the round trip to its neighbour. */
uint64_t rw_pfc_headroom(const rw_switching *switching, const rw_fabric *fabric, uint32_t port);
/* The limit of a port's data queue, which a lossless one does not have. */
uint64_t rw_queue_limit(const rw_switching *switching, rw_port_scale port);

typedef struct {
    uint64_t total;
    uint64_t headroom;     /* The PFC headroom that its ports need together. */
    double headroom_share; /* The part of it that they get: below 1 if `total` is too small. */
    uint64_t shared;
} rw_buffer_plan;

rw_buffer_plan rw_plan_buffer(const rw_switching *switching, const rw_fabric *fabric,
                              uint32_t device);

enum { RW_CREDIT_BATCH_PACKETS = 2 };

/* With less credit, a sender could stop before a batch of it is due. */
static inline uint64_t rw_least_credit(const rw_switching *switching) {
    return (RW_CREDIT_BATCH_PACKETS + 2ULL) * switching->packet;
}

/* With credit-based flow control the buffer is divided among the ports, and the neighbour at `port`
 * starts with that port's part as credit. */
uint64_t rw_link_credit(const rw_switching *switching, const rw_fabric *fabric, uint32_t port,
                        const rw_buffer_plan *plan);
/* The bits a second that `port` can send: its rate, or less if `lane_buffer` does not cover the
 * round trip of its credit. */
double rw_lane_rate(const rw_switching *switching, const rw_fabric *fabric, uint32_t port);
/* A `lane_buffer` with which `port` reaches its rate. It is a power of two. */
uint64_t rw_ample_lane(const rw_switching *switching, const rw_fabric *fabric, uint32_t port);

typedef struct {
    int64_t free; /* The unused bytes of the shared part. */
    int64_t shared;
    double alpha;
} rw_buffer;

/* What came in by one port of a lossless switch and has not left. */
typedef struct {
    /* Its bytes in each part of the buffer. With link credit, `shared` is the credit to return. */
    int64_t shared, headroom;
    int64_t headroom_limit;
    bool pausing;
} rw_ingress;

static inline bool rw_under_threshold(const rw_buffer *buffer, int64_t bytes) {
    return (double)bytes <= buffer->alpha * (double)buffer->free;
}

/* Whether `incoming` more bytes, wherever they go, would leave every queue under its threshold. */
static inline bool rw_buffer_is_ample(const rw_buffer *buffer, int64_t incoming) {
    int64_t most = buffer->shared - buffer->free + incoming;
    return (double)most <= buffer->alpha * (double)(buffer->shared - most);
}

typedef enum { RW_ADMIT, RW_ADMIT_AND_PAUSE, RW_OVERFLOW } rw_admission;

static inline rw_admission rw_lossless_admit(rw_buffer *buffer, rw_ingress *ingress,
                                             int64_t bytes) {
    assert(buffer->free >= 0 && buffer->free <= buffer->shared);
    assert(ingress->headroom <= ingress->headroom_limit);
    assert(!ingress->headroom || ingress->pausing);
    if (!ingress->headroom && bytes <= buffer->free &&
        rw_under_threshold(buffer, ingress->shared + bytes)) {
        ingress->shared += bytes;
        buffer->free -= bytes;
        return RW_ADMIT;
    }
    if (ingress->headroom + bytes > ingress->headroom_limit)
        return RW_OVERFLOW;
    bool was_pausing = ingress->pausing;
    ingress->headroom += bytes;
    ingress->pausing = true;
    return was_pausing ? RW_ADMIT : RW_ADMIT_AND_PAUSE;
}

/* Headroom drains first. True if the neighbour may resume: that is `gap` under the threshold, so
 * that pauses do not chatter, or at the latest when nothing of its own is left. */
static inline bool rw_lossless_release(rw_buffer *buffer, rw_ingress *ingress, int64_t bytes,
                                       int64_t gap) {
    int64_t from_headroom = RW_MIN(bytes, ingress->headroom);
    ingress->headroom -= from_headroom;
    ingress->shared -= bytes - from_headroom;
    buffer->free += bytes - from_headroom;
    assert(ingress->shared >= 0); /* Only admitted bytes are released. */
    assert(buffer->free <= buffer->shared);
    if (!ingress->pausing || ingress->headroom ||
        (ingress->shared && !rw_under_threshold(buffer, ingress->shared + gap)))
        return false;
    ingress->pausing = false;
    return true;
}

#endif
