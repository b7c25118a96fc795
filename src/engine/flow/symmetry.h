/* Finds the links that always carry the same load, so that one can stand for all.
 *
 * Traffic that is spread over all shortest paths cannot tell a pod's spines apart, nor the cores
 * above them. A connection between two pods then needs a handful of links in place of a thousand.
 */
#ifndef RW_ENGINE_FLOW_SYMMETRY_H
#define RW_ENGINE_FLOW_SYMMETRY_H

#include "model/model.h"

/* Gives each port the lowest port whose link is equivalent to its own: any transfer between two
 * NICs that is spread by capacity puts the same share on both, at any time. That is the port itself
 * if it touches a NIC or has a fault. The caller frees the array; NULL when memory is short. */
uint32_t *rw_find_equivalent_ports(const rw_model *model);

#endif
