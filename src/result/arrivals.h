/* Jobs whose flows arrive over most of their time, and are judged by how each flow fared. */
#ifndef RW_RESULT_ARRIVALS_H
#define RW_RESULT_ARRIVALS_H

#include "result/result.h"

/* Sets the `slowdown` of each such job. */
rw_status rw_find_flow_slowdowns(rw_result *result, rw_diag *diag);

#endif
