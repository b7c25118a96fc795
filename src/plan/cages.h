/* Where a switch's ports sit on its front panel. A cage takes one optic, and a breakout splits it
 * into 2, 4 or 8 ports. */
#ifndef RW_PLAN_CAGES_H
#define RW_PLAN_CAGES_H

#include "plan/naming.h"

enum { RW_CAGE_LANES = 8 };

typedef struct {
    uint32_t cage;        /* From 1. */
    uint32_t part, parts; /* `part` counts from 0. `parts` is 1 without a breakout. */
} rw_cage_place;

/* The place of a switch's n-th port, given that of the one before. Ports fill the cages in the
 * order of their numbers, and another rate begins another cage. A number that is kept for a later
 * host keeps its place too, so that adding the host renames nothing. */
rw_cage_place rw_next_place(const rw_plan *plan, const rw_plan_device *device, uint32_t n,
                            rw_cage_place before);

/* With `site.cable.breakout`, names the switches' ports after their cages, as in swp1s0. A
 * fabric that is read from its cabling keeps the names that it has. */
rw_status rw_name_breakouts(rw_plan *plan, rw_diag *diag);

/* Fills `places` for each port of a switch, in the order of rw_nth_port. Names such as swp3s1,
 * etp3b and Ethernet20 give the place, if all the switch's are of one such kind. Otherwise the
 * ports' numbers do. `counts_lanes` is set for the last kind. */
rw_status rw_place_ports(const rw_plan *plan, const rw_plan_device *device, rw_cage_place *places,
                         bool *counts_lanes, rw_diag *diag);

/* The name that Cumulus Linux has for the port. */
rw_label rw_swp_name(rw_cage_place place);

#endif
