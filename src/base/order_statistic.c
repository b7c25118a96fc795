/* Quickselect, with pivots drawn from a fixed stream. */
#include "base/order_statistic.h"

#include <assert.h>
#include <stdbool.h>

#include "base/random.h"

/* Moves the values below `limit`, and with `or_equal` those at it, to the front. Returns their
 * number. */
static size_t partition(double *values, size_t count, double limit, bool or_equal) {
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[front];
        values[front] = value;
        front += (value < limit) | (or_equal & (value == limit));
    }
    return front;
}

double rw_select_real(double *values, size_t count, size_t index) {
    for (rw_rng rng = {0};;) {
        assert(index < count);
        double pivot = values[rw_rng_next(&rng) % count];
        size_t below = partition(values, count, pivot, false);
        if (index < below) {
            count = below;
            continue;
        }
        size_t passed = below + partition(values + below, count - below, pivot, true);
        assert(passed > below);
        if (index < passed)
            return pivot;
        values += passed;
        count -= passed;
        index -= passed;
    }
}
