/* A hashing switch's routes, flattened into one lookup by the destination NIC. They choose the same
 * ports as routing.h does, in half the instructions. */
#ifndef RW_ENGINE_PACKET_SWITCH_PORT_TABLE_H
#define RW_ENGINE_PACKET_SWITCH_PORT_TABLE_H

#include "engine/packet/switch/switch.h"

/* An entry has the number of ports to choose from in these low bits, and the first of them above.
 * It is 0 where the ports are not consecutive, or there are none. */
enum { RW_PORT_COUNT_BITS = 16 };

/* Makes the switch's table for the routes in force, in the worker's `port_tables`. It takes time
 * for each NIC of the fabric. */
void rw_make_port_table(rw_switch_node *node, rw_worker *worker);

#endif
