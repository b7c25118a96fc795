/* Shortens a slow control's memory together with a sample's operations.
 *
 * DCQCN marks once megabytes have queued, and recovers over milliseconds. Transfers that are shrunk
 * to a sixth would end before they caused a mark. So the sample also has a sixth of the thresholds,
 * the buffers, and the times and sizes among the control's keys, and each packet has six times the
 * chance of a mark. Rates stay as they are. So does the round trip, which limits the factor. */
#ifndef RW_ENGINE_HYBRID_HASTE_H
#define RW_ENGINE_HYBRID_HASTE_H

#include "result/result.h"

enum { RW_MOST_HASTE = 8 };

static inline bool rw_recovers_slowly(const rw_network_settings *network) {
    return network->transport.congestion->traits & RW_CC_RECOVERS_SLOWLY;
}

/* Changes a sample's copy of the network, whose new values go in `arena`. `scale` is that of the
 * sample's sizes and times. False when memory is short. */
bool rw_hasten_control(rw_network_settings *network, double scale, rw_arena *arena);
/* Turns the marks and queues that a sample had with `switching` into those of real thresholds. */
void rw_undo_haste(rw_result *counters, const rw_switching *switching);

#endif
