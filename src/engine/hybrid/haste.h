/* Shortens a slow control's memory together with a sample's operations.
 *
 * DCQCN marks once megabytes have queued, and recovers over milliseconds. Transfers that are shrunk
 * to a sixth would end before they caused a mark. So the sample also has a sixth of the thresholds,
 * the buffers, and the times and sizes among the control's keys, and each packet has six times the
 * chance of a mark. Rates stay as they are. So does the round trip, which limits the factor.
 *
 * Against a round trip that has not shrunk, small thresholds draw deeper cuts than the real ones.
 * So where operations stay long, the thresholds stay too, and only the recovery between spells of
 * marks is sped up; see trains.h. */
#ifndef RW_ENGINE_HYBRID_HASTE_H
#define RW_ENGINE_HYBRID_HASTE_H

#include "result/result.h"

enum { RW_MOST_HASTE = 8 };

typedef struct {
    double scale;   /* Of the thresholds, the buffers and the control's keys. */
    double speedup; /* Of the control's recovery between marks, beyond that. */
    uint32_t train;
} rw_haste;

static inline bool rw_recovers_slowly(const rw_network_settings *network) {
    return network->transport.congestion->traits & RW_CC_RECOVERS_SLOWLY;
}

/* Changes a sample's copy of the network, whose new values go in `arena`. False when memory is
 * short. */
bool rw_hasten_control(rw_network_settings *network, rw_haste haste, rw_arena *arena);
/* Turns the marks and queues that a sample had into those of real thresholds. */
void rw_undo_haste(rw_result *counters, rw_haste haste);

#endif
