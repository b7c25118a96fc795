/* Runs every combination of some settings over several seeds, and ranks them. */
#ifndef RW_STUDY_COMPARISON_H
#define RW_STUDY_COMPARISON_H

#include "result/result.h"

enum { RW_MAX_COMPARED_RUNS = 1 << 20 };

typedef struct {
    const char *path;
    const char *origin; /* Names it in errors. */
    const char **values;
    uint32_t count;
} rw_axis;

/* Of building a design, as `plan` gives it. */
typedef struct {
    bool known; /* False if `plan` refuses the design. */
    double cost, watts;
} rw_price;

typedef struct {
    uint32_t combination;
    bool completed; /* With every seed. */
    double mean_time;
    rw_time min_time, max_time;
    rw_price price;
    const char *cause; /* The verdict's first, with the first seed; or NULL. */
} rw_compared_row;

/* The caller sets the first block of fields. */
typedef struct {
    const char *scenario; /* May be NULL. */
    const rw_override *overrides;
    size_t override_count;
    const rw_axis *axes;
    uint32_t axis_count, seeds;
    bool by_cost;
    /* If not NULL, finished runs are kept there and not run again, and rows get their causes. With
     * faults that costs one more run for each combination. */
    const char *folder;
    uint64_t memory; /* That this process's runs may need together; 0 for any amount. */

    /* Fastest or cheapest first, and stalled ones last. The caller frees them. */
    RW_VECTOR(rw_compared_row) rows;
    uint32_t resumed; /* Runs that were found in the folder. */
    bool interrupted; /* Then only the rows whose runs all ended are listed. */
} rw_comparison;

/* Checks every combination before it runs any. Each run takes one of the threads, and partners take
 * the runs in turn; all get the rows. Warns of an axis that made no difference, and then
 * gives the runs' own warnings, in the order of the runs and each once. */
rw_status rw_compare(rw_comparison *comparison, const rw_run_options *options, rw_diag *diag);
bool rw_same_price(const rw_price *a, const rw_price *b);
const char *rw_axis_value(const rw_comparison *comparison, uint32_t combination, uint32_t axis);

#endif
