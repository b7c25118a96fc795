/* Fetches a GSE leaf's streams into the cache before its turn. */
#include "engine/packet/switch/gse_streams.h"

#define INDICES_PER_LINE (RW_CACHE_LINE / sizeof(uint32_t))

static void prefetch_streams(const rw_gse_port *at, const rw_worker *worker, int step) {
    if (at->last_sink && step == 1)
        rw_prefetch_object(at->last_sink, sizeof(rw_gse_sink));
    if (at->last_sink && step == 2)
        rw_prefetch(RW_RING_AT(&at->last_sink->early, uint32_t, 0), 1);
    if (!at->last_source)
        return;
    const rw_ring *waiting = &at->last_source->waiting;
    if (step == 1)
        rw_prefetch_object(at->last_source, sizeof(rw_gse_source));
    for (size_t i = 0; step == 2 && i < 2; i++) /* Two lines at each end of the ring. */
        for (size_t place = 0; place < 2 * INDICES_PER_LINE; place += INDICES_PER_LINE)
            rw_prefetch(RW_RING_AT(waiting, uint32_t, i * waiting->count + place), 1);
    for (uint32_t i = 0; step == 3 && i < RW_MIN(waiting->count, RW_PREFETCHED_HELD); i++)
        rw_prefetch(rw_queued_at(worker, rw_held_index(waiting, i)), 1);
}

/* Each step follows the pointers that the one before it fetched. */
void rw_gse_prefetch(const rw_gse *gse, const rw_worker *worker, uint32_t arrivals, int step) {
    if (gse->port_count > arrivals)
        return;
    if (step == 0) {
        rw_prefetch(gse->timers.items, gse->timers.count * sizeof(rw_timed));
        rw_prefetch(gse->ports, gse->port_count * sizeof *gse->ports);
    }
    for (uint32_t port = 0; step && port < gse->port_count; port++)
        prefetch_streams(&gse->ports[port], worker, step);
}
