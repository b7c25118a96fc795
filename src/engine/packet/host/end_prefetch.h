/* Prefetches the queue pairs and responders of a host group that has too many to stay in the cache,
 * as in an all-to-all. */
#ifndef RW_ENGINE_PACKET_HOST_END_PREFETCH_H
#define RW_ENGINE_PACKET_HOST_END_PREFETCH_H

#include "engine/packet/host/host_group.h"

enum { RW_MANY_READY = 8 };

/* Whether it has many, and its last turn changed between them often for so many `arrivals`. */
static inline bool rw_has_cold_ends(const rw_host_group *host_group, uint32_t arrivals) {
    enum { MANY_ENDS = 32, ARRIVALS_PER_SEARCH = 6 };
    return host_group->queue_pairs.count > MANY_ENDS &&
           host_group->searches > arrivals / ARRIVALS_PER_SEARCH;
}

/* Call the first before a turn's arrivals, and the second before each, with those that are left. */
void rw_prefetch_first_ends(const rw_host_group *host_group, const rw_arrival *arrivals,
                            uint32_t count);
void rw_prefetch_later_ends(const rw_host_group *host_group, const rw_arrival *arrivals,
                            uint32_t count);
/* For the next timer, if it is a queue pair's and due in this turn. */
void rw_prefetch_next_timer(const rw_host_group *host_group);
/* For those that a port will serve soon. It must have over RW_MANY_READY. */
void rw_prefetch_ready_pairs(const rw_nic_port *port);

#endif
