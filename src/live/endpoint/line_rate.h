/* Asks the kernel how fast an interface sends. */
#ifndef RW_LIVE_ENDPOINT_LINE_RATE_H
#define RW_LIVE_ENDPOINT_LINE_RATE_H

#include "base/units.h"

/* The speed that its driver reports, or 10 Gb/s if that reports none; or, if it is less, the limit
 * of a token bucket (tbf) at the root of its queues. */
rw_rate rw_line_rate_of(const char *interface);

#endif
