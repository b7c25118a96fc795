/* Real time, in the transport's picoseconds. */
#ifndef RW_LIVE_CLOCK_H
#define RW_LIVE_CLOCK_H

#include <time.h>

#include "base/units.h"

#define RW_MAX_LIFETIME (100 * RW_DAY)

/* A signed 64-bit count of picoseconds overflows after 106 days, so time counts from the clock's
 * start. */
typedef struct {
    time_t first_second;
} rw_clock;

static inline rw_clock rw_clock_start(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (rw_clock){now.tv_sec - 1};
}

static inline rw_time rw_clock_now(rw_clock clock) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec - clock.first_second) * RW_SECOND + now.tv_nsec * RW_NS;
}

static inline struct timespec rw_timespec_of(rw_time span) {
    return span > 0 ? (struct timespec){span / RW_SECOND, span % RW_SECOND / RW_NS}
                    : (struct timespec){0};
}

#endif
