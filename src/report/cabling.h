/* What was inferred of a fabric that was read from its cabling. */
#ifndef RW_REPORT_CABLING_H
#define RW_REPORT_CABLING_H

#include <stdio.h>

#include "fabric/cabling/cabling.h"
#include "report/json_values.h"

/* Appends words such as "2 tiers (8 and 4 switches), 4 rails, 1 plane; a host has 4 NICs". */
void rw_describe_cabling(const rw_fabric *fabric, char *text, size_t size);
/* Adds the field "cabling", if the fabric has one. */
void rw_put_cabling(json_t **root, const rw_fabric *fabric);

#endif
