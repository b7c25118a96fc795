/* Finds a percentile in linear time, for lists with an entry for each flow. */
#ifndef RW_BASE_ORDER_STATISTIC_H
#define RW_BASE_ORDER_STATISTIC_H

#include <stddef.h>

/* The value that a sort would put at `index`. It reorders the values, of which none may be NaN. */
double rw_select_real(double *values, size_t count, size_t index);

#endif
