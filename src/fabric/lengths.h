/* The delay of a cable of a given length. */
#ifndef RW_FABRIC_LENGTHS_H
#define RW_FABRIC_LENGTHS_H

#include <math.h>

#include "base/numbers.h"
#include "base/units.h"

/* The propagation delay of light in fibre. */
#define RW_TIME_PER_METRE (5 * RW_NS)
/* The delay of any cable within a hall, which is up to 100 m. For a shorter one it also stands for
 * the optics and the error correction at its ends. */
#define RW_USUAL_LATENCY (500 * RW_NS)

static inline rw_time rw_flight_time(double metres) {
    return (rw_time)ceil(metres * RW_TIME_PER_METRE);
}

static inline rw_time rw_cable_latency(double metres) {
    return RW_MAX(rw_flight_time(metres), RW_USUAL_LATENCY);
}

#endif
