/* Follows a link through patch panels, where a cable list has a row for each of its cables. */
#ifndef RW_FABRIC_CABLING_PATCH_PANELS_H
#define RW_FABRIC_CABLING_PATCH_PANELS_H

#include "fabric/fabric.h"

typedef enum {
    RW_TERMINATION_UNSTATED,
    RW_TERMINATION_INTERFACE,
    RW_TERMINATION_PANEL, /* A front or a rear port. */
    RW_TERMINATION_CIRCUIT,
    RW_TERMINATION_NOT_NETWORK, /* Power or a console. */
} rw_termination_type;

/* One end of a listed cable. Cable c has the terminations 2c and 2c + 1. */
typedef struct {
    const char *device, *port;
    rw_termination_type type;
    uint32_t through; /* The termination on the other face of its panel, or RW_NONE. */
} rw_termination;

/* Sets `through`, and the `type` of panels' ports where the list states none. A front port leads to
 * the rear port of the same name, as it does by NetBox's convention. */
rw_status rw_join_panel_ports(rw_termination *terminations, size_t count, rw_diag *diag);

#endif
