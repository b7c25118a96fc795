/* ECN marking, by the queue that a packet leaves behind it. */
#ifndef RW_SWITCHING_MARKING_H
#define RW_SWITCHING_MARKING_H

#include "base/random.h"
#include "switching/switching.h"

typedef struct {
    uint64_t low, high; /* A queue up to `low` never marks, and one above `high` always does. */
    double slope;       /* The chance for each byte above `low`. */
} rw_marker;

rw_marker rw_marker_for(const rw_switching *switching, rw_port_scale port, bool faces_host);

/* For a queue between the two thresholds. */
static inline double rw_marking_chance(const rw_marker *marker, uint64_t queued) {
    return (double)(int64_t)(queued - marker->low) * marker->slope;
}

static inline bool rw_should_mark(const rw_marker *marker, uint64_t queued, rw_rng *rng) {
    return queued > marker->low &&
           (queued > marker->high || rw_rng_unit(rng) < rw_marking_chance(marker, queued));
}

#endif
