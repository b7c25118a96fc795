/* Sorts a node's inbox by time of arrival. Packets that arrive in the same picosecond are ordered
 * by a hash of their ports and the time. So the order does not depend on which thread posted first,
 * and no port always wins. */
#ifndef RW_ENGINE_PACKET_CORE_ARRIVALS_H
#define RW_ENGINE_PACKET_CORE_ARRIVALS_H

#include "base/vector.h"
#include "engine/packet/core/calendar.h"

typedef struct {
    union {
        /* During the sort: its offset in the high half, and a tie-breaking hash in the low. */
        uint64_t key;
        void *egress; /* A switch stores the output port here, after the sort. */
    };
    const rw_packet *packet;
} rw_arrival;

typedef struct {
    uint32_t offset, port; /* The first two fields of an rw_packet. */
} rw_origin;

/* Zero is the empty state. The caller empties `arrivals` when it is done with them. */
typedef struct {
    uint32_t width, salt; /* The window's; see rw_sorter_open. */
    RW_VECTOR(rw_arrival) arrivals;
    RW_VECTOR(uint32_t) places; /* By packet: its index in the next two. */
    RW_VECTOR(rw_origin) origins;
    RW_VECTOR(uint32_t) ranks;
    RW_VECTOR(uint32_t) bucket_ends;
} rw_sorter;

/* Sets the window whose inboxes are sorted next. Ties depend on `seed`, and not on the window. */
void rw_sorter_open(rw_sorter *sorter, rw_time start, uint32_t width, uint64_t seed);
bool rw_sorter_reserve(rw_sorter *sorter, size_t room);
void rw_sorter_free(rw_sorter *sorter);

/* Appends `count` places to the sorter's `arrivals`, which may move those. Returns the first, or
 * NULL when memory is short. */
static inline rw_arrival *rw_add_arrivals(rw_sorter *sorter, uint32_t count) {
    size_t first = sorter->arrivals.count, room = first + 2 * (size_t)count + 1;
    if (sorter->arrivals.capacity < room && !rw_sorter_reserve(sorter, room))
        return NULL;
    sorter->arrivals.count += count;
    return sorter->arrivals.items + first;
}

/* Puts the inbox's packets in order into `out`, the places that were added last. The inbox's
 * capacity is a multiple of RW_SMALLEST_INBOX, as a calendar's is. */
void rw_sort_arrivals(rw_sorter *sorter, const rw_inbox *inbox, rw_arrival *out);
/* Finds the same order for rw_rank_of, without listing it. Returns false for an inbox that needs
 * rw_sort_arrivals. */
bool rw_rank_arrivals(rw_sorter *sorter, const rw_inbox *inbox);

/* How many packets arrive before the one at `index` in the inbox. */
static inline uint32_t rw_rank_of(const rw_sorter *sorter, size_t index) {
    return sorter->ranks.items[sorter->places.items[index]];
}

#endif
