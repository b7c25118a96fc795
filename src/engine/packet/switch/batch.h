/* Runs a busy plain switch in a batch. All arrivals of a round are first appended to their queues,
 * each with its time, and then each port sends all that is due. The result is the same as that of
 * rw_switch_run, which takes a packet at a time and cannot predict what each will find. */
#ifndef RW_ENGINE_PACKET_SWITCH_BATCH_H
#define RW_ENGINE_PACKET_SWITCH_BATCH_H

#include "engine/packet/switch/switch.h"

/* Begins a batch of `count` arrivals. Returns false if a queue is full, or they might fill the
 * buffer or a control queue. They must then be taken one at a time. */
bool rw_batch_begin(rw_switch_node *node, rw_worker *worker, uint32_t count);
/* Appends the arrivals of the current window, which rw_switch_route has seen. */
void rw_batch_add(rw_switch_node *node, rw_worker *worker, const rw_arrival *arrivals,
                  uint32_t count);
/* Sends what is due by the end of the current window. Returns when the switch next has work. */
rw_time rw_batch_finish(rw_switch_node *node, rw_worker *worker);

#endif
