/* Lets one simulated packet stand for a train of a connection's packets.
 *
 * DCQCN marks once megabytes have queued, and recovers over milliseconds, so a train of tens of
 * kilobytes is small beside all that it reacts to. Rates, times, thresholds and buffers stay as
 * they are. A switch draws a mark for each packet of a train, and the control hears of each. */
#ifndef RW_ENGINE_HYBRID_TRAINS_H
#define RW_ENGINE_HYBRID_TRAINS_H

#include "result/result.h"

/* A spell of marks, with the quick recoveries and further cuts that follow it, is over once none
 * has come for this long. */
enum { RW_SETTLING_ROUND_TRIPS = 256 };

/* Changes a copy of the network, whose new values go in `arena`. Between one spell of marks and the
 * next, the control recovers `speedup` times as fast as it really does. False when memory is short.
 */
bool rw_use_trains(rw_network_settings *network, uint32_t length, double speedup, rw_arena *arena);
/* Counts each dropped train as a full one's packets. The result's model is the one that ran. */
void rw_count_dropped_packets(rw_result *result);

#endif
