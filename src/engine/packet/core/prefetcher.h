/* Software prefetching. A large fabric does not fit in the cache, so the memory that a node will
 * touch is fetched while the nodes before it run. This affects only speed, so a first reading can
 * skip it. */
#ifndef RW_ENGINE_PACKET_CORE_PREFETCHER_H
#define RW_ENGINE_PACKET_CORE_PREFETCHER_H

#include "engine/packet/core/simulation.h"

/* Room for the lines that one call lists. */
enum { RW_HOST_LINES = 1024 };

/* Call one of these before running due[0]. `count` nodes of its kind are still due in this round.
 * Hop records and the ends of several connections are too many to fetch at once. They are listed in
 * `lines`, for due[0] to fetch as it runs. */
rw_line_list rw_prefetch_host_groups(rw_shard *shard, const uint32_t *due, uint32_t count,
                                     const void **lines);
void rw_prefetch_switches(rw_shard *shard, const uint32_t *due, uint32_t count);

/* In place of rw_prefetch_switches, for a round in which most switches get a packet or two. */
void rw_prefetch_inboxes(const rw_shard *shard, const uint32_t *due, uint32_t count);

typedef enum { RW_PREFETCH_NOTHING, RW_PREFETCH_LITTLE, RW_PREFETCH_ALL } rw_prefetching;

/* `work` is that of the worker's last round: the nodes that ran plus the packets that they got. */
rw_prefetching rw_choose_prefetching(const rw_fabric *fabric, uint64_t work);

#endif
