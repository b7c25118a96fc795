/* Runs a busy plain switch in a batch. All arrivals of a round are first listed by their queues,
 * each with its time, and then each port sends all that is due. The result is the same as that of
 * rw_switch_run, which takes a packet at a time and cannot predict what each will find. */
#ifndef RW_ENGINE_PACKET_SWITCH_BATCH_H
#define RW_ENGINE_PACKET_SWITCH_BATCH_H

#include "engine/packet/switch/switch.h"

/* As rw_switch_run, but sets when the switch next has work. Returns false, having changed
 * nothing, if a packet might be dropped or trimmed: the arrivals must then be taken one at a time.
 */
bool rw_run_batch(rw_switch_node *node, rw_worker *worker, const rw_arrival *arrivals,
                  uint32_t count, rw_time *next);

#endif
