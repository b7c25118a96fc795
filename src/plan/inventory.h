/* Reads what the operator knows of the real equipment: names, aliases, MAC addresses and measured
 * lengths. */
#ifndef RW_PLAN_INVENTORY_H
#define RW_PLAN_INVENTORY_H

#include "plan/plan.h"

rw_status rw_read_inventory(rw_plan *plan, rw_diag *diag);
/* Why the generated scripts and configurations cannot use that name for a port, or NULL. */
const char *rw_why_port_name_is_reserved(const char *name);

#endif
