/* Turns a switch's inbox into its arrivals. Hashed routes do not depend on the queues, so a switch
 * that hashes finds them ahead of its turn. */
#ifndef RW_ENGINE_PACKET_SWITCH_INBOX_H
#define RW_ENGINE_PACKET_SWITCH_INBOX_H

#include "engine/packet/switch/switch.h"

/* For a switch that hashes: sets each arrival's `egress`, and prefetches that port. */
void rw_switch_route(rw_switch_node *node, rw_worker *worker, rw_arrival *arrivals, uint32_t count);
/* As rw_sort_arrivals, and then routes them. With a forwarding policy, `egress` is NULL unless a
 * packet is known to have only one way. Meanwhile it prefetches the `upcoming` inbox, since the
 * processor would stall on all those lines at once. */
void rw_sort_and_route(rw_switch_node *node, rw_worker *worker, const rw_inbox *inbox,
                       const rw_inbox *upcoming, rw_arrival *arrivals);

#endif
