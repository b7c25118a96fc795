/* How one operation of a sample went as packets, in terms of the flow engine's corrections. */
#ifndef RW_ENGINE_HYBRID_MEASUREMENT_H
#define RW_ENGINE_HYBRID_MEASUREMENT_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "engine/hybrid/log.h"

/* One connection among many may get this multiple of its fair share. */
#define RW_MOST_EFFICIENCY 16.0
/* Packets that beat an idle fabric's flows by less are taken to equal them. */
#define RW_LEAST_SPEEDUP 1.03

typedef struct {
    uint32_t interval;
    uint32_t window;
    rw_company company;            /* In the sample, as packets. */
    rw_flow_correction correction; /* Without its lag. */
    double lag;      /* Picoseconds for each run, or once where the faults have just changed. */
    double start_up; /* Picoseconds, once for the whole series, for a control to settle or a
                        pipeline to fill. */
    /* For an arrival, in place of those: its time as packets over its time as a flow. */
    double ratio;
    double payload; /* What it sent in the sample, which weighs it against others. */
    bool is_whole;  /* It ran to its end. */
    bool is_period; /* It gives the pace of runs in a row, with what they overlap. */
    bool is_brief;  /* It was cut short so early that any other is a better guide. */
    bool is_cold;   /* Its series had no earlier run in the sample. */
} rw_measurement;

/* What such an operation loses as packets is taken for lag. */
static inline bool rw_is_mostly_latency(double sending, double time) {
    return 4 * sending < time;
}

/* For an operation that took `time` as a flow, `sending` of it on the links, and `extra` more as
 * packets. */
static inline double rw_efficiency_for(double sending, double time, double extra) {
    return (rw_is_mostly_latency(sending, time) && extra > 0) || sending + extra <= 0
               ? 1
               : fmin(sending / (sending + extra), RW_MOST_EFFICIENCY);
}

#endif
