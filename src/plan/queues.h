/* PFC headroom and ECN thresholds for each port, from the simulator's own functions. */
#ifndef RW_PLAN_QUEUES_H
#define RW_PLAN_QUEUES_H

#include "plan/plan.h"
#include "switching/marking.h"

uint32_t rw_interface_mtu(const rw_plan *plan);
/* The bytes on the wire of the largest frame that the MTU allows. */
uint32_t rw_largest_frame(const rw_plan *plan);

/* The next four functions take a switch's port on the training network. */

/* The PFC headroom in bytes, for the cable's planned length and the largest frame that the MTU
 * allows. 0 on a lossy fabric, and on InfiniBand or other lanes of fixed credit. */
uint64_t rw_planned_headroom(const rw_plan *plan, uint32_t port);
/* The same for other settings than the scenario's. */
uint64_t rw_headroom_with(const rw_plan *plan, const rw_switching *switching, uint32_t port);
rw_port_scale rw_planned_scale(const rw_plan *plan, uint32_t port);
/* The port's ECN marker. Its thresholds are UINT64_MAX if the port does not mark. */
rw_marker rw_planned_marker(const rw_plan *plan, uint32_t port);

/* Refuses headroom that exceeds a stated buffer, and warns of cables that are longer than the
 * simulated ones. */
rw_status rw_check_queues(const rw_plan *plan, rw_diag *diag);

#endif
