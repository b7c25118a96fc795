/* Chooses the simulator's mechanisms for the UDP driver, and gives them their settings. */
#ifndef RW_LIVE_ENDPOINT_WIRE_MECHANISMS_H
#define RW_LIVE_ENDPOINT_WIRE_MECHANISMS_H

#include "live/fault.h"
#include "transport/mechanisms.h"

typedef struct {
    const rw_balance_ops *balance;
    const rw_congestion_ops *congestion;
    const rw_recovery_ops *recovery;
    bool is_stated; /* The user set one of the variables. */
} rw_wire_mechanisms;

/* Reads RAILWEAVE_STACK, RAILWEAVE_BALANCE and RAILWEAVE_CONGESTION. A choice that needs more than
 * an IP network and UDP sockets is refused. */
rw_comm_code rw_wire_mechanisms_read(rw_wire_mechanisms *chosen, rw_live_fault *fault);

/* Gives a mechanism's keys their defaults, for a transport whose round trip is known. `*params` is
 * then the caller's to free, and NULL if there are no keys. False when memory is short. */
bool rw_wire_params_new(const rw_module *module, const rw_transport *transport, void **params);

/* Whether one queue pair sends on all paths, and the balance picks one for each packet. */
static inline bool rw_sprays(const rw_balance_ops *balance) {
    return !(balance->traits & RW_BALANCE_PAIR_PER_PATH);
}

/* Whether the control takes its window or its rate from the line rate. Any other finds its own. */
static inline bool rw_follows_line_rate(const rw_congestion_ops *congestion) {
    return congestion->traits & RW_CC_USES_MAX_WINDOW || !(congestion->traits & RW_CC_ACK_CLOCKED);
}

#endif
