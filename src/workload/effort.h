/* Estimates what it costs to simulate every packet or every message, for `engine: auto` and
 * `followed_messages`. */
#ifndef RW_WORKLOAD_EFFORT_H
#define RW_WORKLOAD_EFFORT_H

#include "workload/workload.h"

#define RW_PACKET_COST 1.2e-6 /* CPU seconds, in a round figure from `make bench`. */

/* Whether the packet engine needs about a minute or less on one core. The estimate ignores the
 * stack, so that a comparison keeps to one engine. The calls must be planned. */
bool rw_packets_are_affordable(const rw_workload *workload, uint32_t mtu);

/* About the CPU seconds that it needs, or any number over `most` once they are more. */
double rw_packet_seconds(const rw_workload *workload, uint32_t mtu, double most);

/* About how many packets one run of a planned call puts on the fabric. */
double rw_packets_of_call(const rw_workload *workload, const rw_call *call, uint32_t mtu);

/* Chooses the calls that the flow engine takes whole. Steady ones, such as rings, always are, since
 * that costs them no accuracy. A job's other calls are if they have over `most` messages in all. */
void rw_choose_whole_calls(rw_workload *workload, uint32_t most);

#endif
