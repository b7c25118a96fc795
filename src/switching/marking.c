#include "switching/marking.h"

/* Deep thresholds are 100 KB and 400 KB for each 25 Gb/s, which is this long at any rate. */
#define DEEP_LOW (32 * RW_US)
#define DEEP_HIGH (128 * RW_US)

rw_marker rw_marker_for(const rw_switching *switching, rw_port_scale port, bool faces_host) {
    rw_marker marker = {switching->ecn[0], switching->ecn[1], 0};
    if (switching->marking == RW_MARKING_NONE || (faces_host && !switching->marks_last_hop))
        return (rw_marker){UINT64_MAX, UINT64_MAX, 0};
    if (!marker.high && switching->marking == RW_MARKING_DEEP) {
        marker.low = (uint64_t)rw_bytes_in(DEEP_LOW, (double)port.rate);
        marker.high = (uint64_t)rw_bytes_in(DEEP_HIGH, (double)port.rate);
    } else if (!marker.high && switching->marking == RW_MARKING_STEP) {
        uint64_t packets = rw_port_bdp(switching, port) / switching->packet;
        marker.low = marker.high = rw_divide_up(packets, 2) * switching->packet;
    } else if (!marker.high) {
        uint64_t packets = rw_port_bdp(switching, port) / switching->packet;
        marker.low = rw_divide_up(packets, 5) * switching->packet;
        marker.high = rw_divide_up(4 * packets, 5) * switching->packet;
    }
    /* A queue too short for the default thresholds would overflow before it warned anyone. */
    if (!switching->ecn[1] && switching->queue && marker.high > switching->queue) {
        bool is_step = switching->marking == RW_MARKING_STEP;
        marker.low = switching->queue / (is_step ? 2 : 5);
        marker.high = is_step ? marker.low : 4 * marker.low;
    }
    double kept = 1 - switching->shortening;
    marker.low -= (uint64_t)(switching->shortening * (double)marker.low);
    marker.high -= (uint64_t)(switching->shortening * (double)marker.high);
    marker.slope = switching->ecn_probability / kept / (double)RW_MAX(marker.high - marker.low, 1);
    return marker;
}
