/* A worker's event queue: the inboxes of its nodes, for this window and those to come.
 *
 * It is a calendar queue. Each of the next few windows has a slot, with an inbox for every node and
 * a bit for each node that has work. Events further off, such as a timeout or a packet on a very
 * long cable, wait in a heap. An inbox returns its memory to a free list once it has been read, so
 * that memory is reused while it is still in the cache.
 *
 * A window starts at each multiple of the lookahead, which is the shortest cable's delay. Where
 * every cable joins an even tier to an odd one, the windows are staggered: they are twice as long,
 * and belong to the even and the odd tiers in turn. Hosts are in tier 0. */
#ifndef RW_ENGINE_PACKET_CORE_CALENDAR_H
#define RW_ENGINE_PACKET_CORE_CALENDAR_H

#include <assert.h>

#include "base/heap.h"
#include "base/pool.h"
#include "base/prefetch.h"
#include "base/vector.h"
#include "engine/packet/core/packet.h"

/* The longest lookahead. It keeps any time within the slots to 32 bits. */
#define RW_MAX_LOOKAHEAD ((rw_time)1 << 24)
enum { RW_MAX_SLOTS = 64, RW_SMALLEST_INBOX = 4, RW_INBOX_SIZES = 30 };
/* Dividing by a window's width is done by multiplying with its reciprocal. This many bits make that
 * exact for any time within two turns of the slots, since that is under 2^31 and a width is at most
 * 2^25. */
enum { RW_RECIPROCAL_BITS = 56 };

typedef struct {
    rw_packet *items;
    uint32_t count, capacity;
} rw_inbox;

/* A stack of unused inbox memory of one size. It has room for all that was ever `made`. */
typedef struct {
    RW_VECTOR(rw_packet *) stack;
    size_t made;
} rw_spare_inboxes;

/* A round is what runs between two synchronizations of the workers: the nodes that have work in the
 * window at `start`, for all of it or for one half. */
typedef struct {
    rw_time start, from, until;
} rw_round;

typedef struct {
    rw_time start, from, until; /* The current round's. */
    rw_time next_start;         /* Of the first window that its packets can reach. */
    uint64_t horizon;           /* The time from then on that the inboxes cover. */
    uint64_t per_width; /* 1 / width, rounded up, with RW_RECIPROCAL_BITS after the point. */
    uint32_t width;     /* Of a window. */
    uint32_t lookahead; /* From one window's start to the next one's. */
    uint32_t stagger;   /* 1 if the windows overlap by half, and otherwise 0. */
    uint32_t slot, slot_mask;
    /* Two staggered slots share one index among the inboxes, since a node has work in only one. */
    uint32_t inbox, next_inbox, inbox_mask, inbox_bits;
    uint32_t nodes;
    /* By node, then window. It points to the first whole cache line of `inbox_memory`. */
    rw_inbox *inboxes;
    char *inbox_memory;
    /* A two-level bitmap for each slot: a bit for each node that has work, followed by a bit for
     * each of those words that is not 0. */
    uint64_t *due;
    uint32_t node_words, slot_words;
    /* A bit for each slot in which some node has work. */
    uint64_t busy_slots;
    uint8_t *usual_size; /* By node: the size class of its last inbox. */
    rw_time *far_wake;   /* By node: the window of its last wake-up in the heap. */
    rw_spare_inboxes spare[RW_INBOX_SIZES]; /* By size class. */
    /* The events beyond the horizon, by the starts of their windows, and the packets of those that
     * are arrivals. */
    rw_heap far;
    rw_pool far_packets;
    /* A dummy destination for a packet when memory is short, so that callers need no check. */
    rw_packet overflow;
    bool out_of_memory;
} rw_calendar;

/* Each node gets `inboxes`, a power of two from 4 that needs at most RW_MAX_SLOTS. Free the
 * calendar even if this returns false. */
bool rw_calendar_init(rw_calendar *calendar, uint32_t nodes, uint32_t lookahead, bool is_staggered,
                      uint32_t inboxes);
void rw_calendar_free(rw_calendar *calendar);

/* Returns the start of the next window that has work, or RW_NEVER. */
rw_time rw_calendar_next(const rw_calendar *calendar);
/* Returns the start of the window in which a packet that this round sent arrives, `at` that time.
 */
rw_time rw_calendar_window_of(const rw_calendar *calendar, rw_time at);
/* Advances to a round. The windows that it skips must have no work. */
void rw_calendar_open(rw_calendar *calendar, const rw_round *round);
/* Lists the nodes that have work in this window, in rising order, and returns their number. They
 * are then due no more. */
uint32_t rw_calendar_list_due(rw_calendar *calendar, uint32_t *nodes);
/* Empties a node's `inbox` for this window. That may make the node run once more without work. */
void rw_calendar_release(rw_calendar *calendar, uint32_t node, rw_inbox *inbox);
/* Makes a node of this round's tiers run in its window that holds `at`, even if no packet arrives.
 */
void rw_calendar_wake(rw_calendar *calendar, uint32_t node, rw_time at);
/* The same for a host between two rounds, whichever tiers the last one was for. */
void rw_calendar_wake_host(rw_calendar *calendar, uint32_t node, rw_time at);

/* The slow paths of rw_calendar_post. */
bool rw_calendar_grow(rw_calendar *calendar, rw_inbox *inbox);
rw_packet *rw_calendar_post_far(rw_calendar *calendar, uint32_t node, rw_time at);

static inline rw_inbox *rw_calendar_inboxes(const rw_calendar *calendar, uint32_t node) {
    return &calendar->inboxes[(size_t)node << calendar->inbox_bits];
}

/* The node's inbox for this window. */
static inline rw_inbox *rw_calendar_inbox(const rw_calendar *calendar, uint32_t node) {
    return rw_calendar_inboxes(calendar, node) + calendar->inbox;
}

/* Divides a time within the horizon by the width. */
static inline uint32_t rw_whole_windows(const rw_calendar *calendar, uint64_t time) {
    return (uint32_t)(time * calendar->per_width >> RW_RECIPROCAL_BITS);
}

/* Returns the place for one more packet. */
static inline rw_packet *rw_inbox_append(rw_calendar *calendar, rw_inbox *inbox) {
    if (__builtin_expect(inbox->count == inbox->capacity, 0) && !rw_calendar_grow(calendar, inbox))
        return &calendar->overflow;
    rw_packet *packet = &inbox->items[inbox->count++];
    rw_prefetch(packet + 2, 1);
    return packet;
}

/* Returns the place for a packet that this round sends, and that reaches `node` at `at`. Its offset
 * is set, and the caller fills in the rest. */
static inline rw_packet *rw_calendar_post(rw_calendar *calendar, uint32_t node, rw_time at) {
    assert(node < calendar->nodes && at >= calendar->next_start);
    uint64_t ahead = (uint64_t)(at - calendar->next_start);
    if (__builtin_expect(ahead >= calendar->horizon, 0))
        return rw_calendar_post_far(calendar, node, at);
    uint32_t windows = rw_whole_windows(calendar, ahead);
    uint32_t offset = (uint32_t)ahead - windows * calendar->width;
    assert(offset < calendar->width);
    uint32_t index = (calendar->next_inbox + windows) & calendar->inbox_mask;
    rw_packet *packet = rw_inbox_append(calendar, rw_calendar_inboxes(calendar, node) + index);
    packet->offset = offset;
    return packet;
}

#endif
