/* A worker's event queue: the inboxes of its nodes, for this window and those to come.
 *
 * It is a calendar queue. Each of the next few windows has a slot, with an inbox for every node and
 * a bit for each node that has work. Events further off, such as a timeout or a packet on a very
 * long cable, wait in a heap. An inbox returns its memory to a free list once it has been read, so
 * that memory is reused while it is still in the cache. */
#ifndef RW_ENGINE_PACKET_CORE_CALENDAR_H
#define RW_ENGINE_PACKET_CORE_CALENDAR_H

#include <assert.h>

#include "base/heap.h"
#include "base/pool.h"
#include "base/prefetch.h"
#include "base/vector.h"
#include "engine/packet/core/packet.h"

/* The longest window. It keeps any time within the slots to 32 bits. */
#define RW_MAX_WINDOW ((rw_time)1 << 24)
enum { RW_MAX_SLOTS = 64, RW_INBOX_SIZES = 30 };
/* Dividing by a window's width is done by multiplying with its reciprocal. This many bits make that
 * exact for any time within two turns of the slots, since 2^56 > 2 x 64 x 2^24 x 2^24. */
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

/* In most fabrics every cable joins an even tier to an odd one. Hosts are in tier 0. */
typedef enum { RW_EVEN_TIERS, RW_ODD_TIERS, RW_ALL_TIERS } rw_tiers;

/* A round is what runs between two synchronizations of the workers: the nodes of `tiers`, for one
 * window or two. */
typedef struct {
    rw_time start;
    rw_tiers tiers;
    uint32_t windows;
    bool leaves_others; /* The other tiers have yet to run the first window. */
} rw_round;

typedef struct {
    rw_time start;      /* Of the current window. */
    uint64_t horizon;   /* The time that the slots cover. */
    uint64_t per_width; /* 1 / width, rounded up, with RW_RECIPROCAL_BITS after the point. */
    uint32_t width;     /* Of a window. */
    uint32_t slot, slot_mask, slot_bits;
    uint32_t nodes;
    /* By node, then slot. It points to the first whole cache line of `inbox_memory`. */
    rw_inbox *inboxes;
    char *inbox_memory;
    /* A two-level bitmap for each slot: a bit for each node that has work, followed by a bit for
     * each of those words that is not 0. */
    uint64_t *due;
    uint32_t node_words, slot_words;
    /* A bit for each slot in which some node has work. */
    uint64_t busy_slots;
    uint64_t *odd;                          /* A bit for each node of an odd tier. */
    uint8_t *usual_size;                    /* By node: the size class of its last inbox. */
    rw_time *far_wake;                      /* By node: the last wake-up put in the heap. */
    rw_spare_inboxes spare[RW_INBOX_SIZES]; /* By size class. */
    /* The events beyond the horizon, and the packets of those that are arrivals. */
    rw_heap far;
    rw_pool far_packets;
    /* A dummy destination for a packet when memory is short, so that callers need no check. */
    rw_packet overflow;
    bool out_of_memory;
} rw_calendar;

/* `slots` is a power of two from 2 to RW_MAX_SLOTS. Free the calendar even if this returns false.
 */
bool rw_calendar_init(rw_calendar *calendar, uint32_t nodes, uint32_t width, uint32_t slots);
void rw_calendar_free(rw_calendar *calendar);

/* Returns a time within the next window that has work, or RW_NEVER. */
rw_time rw_calendar_next(const rw_calendar *calendar);
/* Advances to the first window of a round. The windows that it skips must have no work. */
void rw_calendar_open(rw_calendar *calendar, const rw_round *round);
/* Lists the round's nodes that have work, in rising order, and returns their number. In a round of
 * two windows, the caller must then call rw_calendar_claim for each of them in each window. */
uint32_t rw_calendar_list_due(rw_calendar *calendar, const rw_round *round, uint32_t *nodes);
/* Empties a node's inbox for this window, among its `inboxes` by slot. That may make the node run
 * once more without work. */
void rw_calendar_release(rw_calendar *calendar, uint32_t node, rw_inbox *inboxes);
/* Makes the node run in the window that holds `at`, even if no packet arrives. */
void rw_calendar_wake(rw_calendar *calendar, uint32_t node, rw_time at);

/* The slow paths of rw_calendar_post. */
bool rw_calendar_grow(rw_calendar *calendar, rw_inbox *inbox);
rw_packet *rw_calendar_post_far(rw_calendar *calendar, uint32_t node, rw_time at);

static inline rw_inbox *rw_calendar_inbox(const rw_calendar *calendar, uint32_t slot,
                                          uint32_t node) {
    return &calendar->inboxes[(size_t)node << calendar->slot_bits | slot];
}

/* Returns how many packets the node has in this window and, with 2 `windows`, the next. */
static inline uint32_t rw_calendar_arrivals(const rw_calendar *calendar, uint32_t node,
                                            uint32_t windows) {
    const rw_inbox *inboxes = rw_calendar_inbox(calendar, 0, node);
    return inboxes[calendar->slot].count +
           (windows - 1) * inboxes[(calendar->slot + 1) & calendar->slot_mask].count;
}

static inline void rw_calendar_mark_odd(rw_calendar *calendar, uint32_t node) {
    calendar->odd[node / 64] |= 1ULL << node % 64;
}

/* Moves forward or back between the windows of one round. */
static inline void rw_calendar_step(rw_calendar *calendar, int windows) {
    calendar->start += windows * (rw_time)calendar->width;
    calendar->slot = (calendar->slot + (uint32_t)windows) & calendar->slot_mask;
}

/* Returns whether the node has work in this window, and clears that mark. */
static inline bool rw_calendar_claim(rw_calendar *calendar, uint32_t node) {
    uint64_t *word = &calendar->due[(size_t)calendar->slot * calendar->slot_words + node / 64];
    uint64_t bit = *word & 1ULL << node % 64;
    *word ^= bit;
    return bit;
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

/* As rw_calendar_post, for a time that is `ahead` of the window's start and within the horizon.
 * `inboxes` are the node's own, by slot. */
static inline rw_packet *rw_calendar_post_near(rw_calendar *calendar, rw_inbox *inboxes,
                                               uint64_t ahead) {
    assert(ahead < calendar->horizon);
    uint32_t windows = rw_whole_windows(calendar, ahead);
    uint32_t offset = (uint32_t)ahead - windows * calendar->width;
    assert(offset < calendar->width);
    rw_packet *packet =
        rw_inbox_append(calendar, inboxes + ((calendar->slot + windows) & calendar->slot_mask));
    packet->offset = offset;
    return packet;
}

/* Returns the place for a packet that reaches `node` at `at`. Its offset is set, and the caller
 * fills in the rest. */
static inline rw_packet *rw_calendar_post(rw_calendar *calendar, uint32_t node, rw_time at) {
    assert(node < calendar->nodes && at >= calendar->start);
    uint64_t ahead = (uint64_t)(at - calendar->start);
    if (__builtin_expect(ahead >= calendar->horizon, 0))
        return rw_calendar_post_far(calendar, node, at);
    return rw_calendar_post_near(calendar, rw_calendar_inbox(calendar, 0, node), ahead);
}

#endif
