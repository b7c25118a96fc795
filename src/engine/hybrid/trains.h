/* Lets one simulated packet stand for a train of a connection's packets.
 *
 * DCQCN marks once megabytes have queued, and recovers over milliseconds, so a train of tens of
 * kilobytes is small beside all that it reacts to. Rates, times, thresholds and buffers stay as
 * they are. A switch draws a mark for each packet of a train, and the control hears of each. */
#ifndef RW_ENGINE_HYBRID_TRAINS_H
#define RW_ENGINE_HYBRID_TRAINS_H

#include "result/result.h"

/* The most packets that a train may have on this model. It is 1 where single packets matter. */
uint32_t rw_longest_train(const rw_model *model);
/* Changes a copy of the network, whose new values go in `arena`. False when memory is short. */
bool rw_use_trains(rw_network_settings *network, uint32_t length, rw_arena *arena);
/* Counts each dropped train as a full one's packets. The result's model is the one that ran. */
void rw_count_dropped_packets(rw_result *result);

#endif
