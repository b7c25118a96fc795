/* Sorts a node's inbox by time of arrival. */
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

enum { RW_MOST_RANKED = 128 };

typedef struct {
    _Alignas(RW_CACHE_LINE) int32_t keys[RW_MOST_RANKED];
    uint32_t ranks[RW_MOST_RANKED];
    struct {
        uint32_t offset, port; /* The first two fields of an rw_packet. */
    } origins[RW_MOST_RANKED];
} rw_ranking;

/* Zero is the empty state. The caller empties `arrivals` when it is done with them. */
typedef struct {
    rw_ranking ranking;
    RW_VECTOR(rw_arrival) arrivals;
    RW_VECTOR(uint32_t) buckets;
} rw_sorter;

/* Appends the inbox's packets to the sorter's `arrivals` in order, which may move those. Returns
 * the first, or NULL when memory is short. Packets that arrive in the same picosecond are ordered
 * by a hash of their ports, the time and `salt`. So the order does not depend on which thread
 * posted first, and no port always wins. */
rw_arrival *rw_sort_arrivals(rw_sorter *sorter, const rw_inbox *inbox, uint32_t width,
                             uint32_t salt);
void rw_sorter_free(rw_sorter *sorter);

#endif
