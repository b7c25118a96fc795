/* Sets a measured sweep of one collective beside its prediction, and looks for what could account
 * for a gap. */
#ifndef RW_STUDY_EXPLANATION_H
#define RW_STUDY_EXPLANATION_H

#include "result/result.h"

enum { RW_MAX_FITTED = 4 };

typedef struct {
    uint64_t size;
    rw_time measured, predicted; /* The second is 0 if the job stalled. */
    const char *algorithm;
} rw_explained_row;

typedef struct {
    const char *key;
    rw_unit unit;
    uint64_t given, value;
} rw_fitted;

typedef enum { RW_AS_PREDICTED, RW_SLOWER, RW_FASTER, RW_TOO_SMALL, RW_UNPREDICTED } rw_gap;

/* The caller sets the first block of fields, and zeroes the rest. */
typedef struct {
    const char *scenario; /* May be NULL. */
    const rw_override *overrides;
    size_t override_count;
    const char *log, *collective_name; /* The second may be NULL. */
    bool fit;

    rw_collective collective;
    uint32_t ranks, hosts;
    RW_VECTOR(rw_explained_row) rows; /* By size. After a fit, predictions use the fitted values. */
    /* These are about the scenario as given. */
    rw_gap gap;                       /* At the largest size. */
    RW_VECTOR(const char *) findings; /* Sentences; the first is the verdict. */
    double median_error;
    rw_fitted fitted[RW_MAX_FITTED];
    uint32_t fitted_count;
    double fitted_error;
    bool interrupted; /* Then the rest is incomplete. */
    rw_arena arena;
} rw_explanation;

/* It must be freed even after a failure. */
rw_status rw_explain(rw_explanation *explanation, const rw_run_options *options, rw_diag *diag);
void rw_explanation_free(rw_explanation *explanation);

/* In GB/s, as nccl-tests prints it; 0 for a time of 0. */
static inline double rw_explained_bandwidth(const rw_explanation *e, uint64_t size, rw_time time) {
    return time ? (double)size / (double)time * 1e3 * rw_bus_factor(e->collective, e->ranks) : 0;
}

#endif
