/* Compares a measured size sweep of one collective with its prediction, and looks for the cause of
 * any gap. */
#ifndef RW_STUDY_EXPLANATION_H
#define RW_STUDY_EXPLANATION_H

#include "result/result.h"
#include "scenario/scenario.h"
#include "study/nccl_log.h"

enum { RW_MAX_FITTED = 4 };

typedef struct {
    const char *algorithm, *protocol; /* The second is NULL, and `channels` 0, without a library. */
    uint32_t channels;
} rw_predicted_choice;

typedef struct {
    uint64_t size;
    rw_time measured;
    /* The predicted times for the scenario as given, and with the fitted values. Each is 0 if the
     * job stalled, and the second also without a fit. */
    rw_time predicted, fitted;
    rw_predicted_choice choice, fitted_choice;
    bool is_short; /* It is slower than the model's error accounts for. */
    uint32_t line;
    char variant[RW_LOG_NAME_BYTES]; /* The log's type, operation and root. */
} rw_explained_row;

typedef struct {
    const char *key;
    rw_unit unit; /* RW_COUNT for a factor, in thousandths. */
    uint64_t given, value;
} rw_fitted;

/* One of a fitted key's values, as --set takes it. */
rw_spelling rw_spell_fitted(const rw_fitted *fitted, uint64_t value);

/* A setting that the log gave, and the scenario did not. */
typedef struct {
    const char *key, *value;
    const char *source; /* What in the log gives it, such as "NCCL 2.21.5". */
} rw_adopted;

/* Successive rows that are all short. */
typedef struct {
    uint64_t from, to; /* Sizes. */
    double ratio;      /* The greatest measured time over its prediction. */
} rw_shortfall;

typedef enum {
    RW_AS_PREDICTED,
    RW_SLOWER,
    RW_FASTER,
    RW_TOO_SMALL,
    RW_UNPREDICTED,
    RW_TEST_FAILED /* The log has wrong values or an error, so its times are not judged. */
} rw_gap;

/* The caller sets the first block of fields, and zeroes the rest. */
typedef struct {
    rw_scenario_source source;
    const char *log, *collective_name; /* `collective_name` may be NULL. */
    bool fit;

    bool interrupted;                /* If set, the other results are incomplete. */
    const char *gpu;                 /* That was predicted; NULL if the log was refused. */
    char library[RW_LOG_NAME_BYTES]; /* With its version, or empty if the log does not say. */
    RW_VECTOR(rw_adopted) adopted;
    /* Sorted by size, and then by measured time. Only a failed test can have no rows, and then the
     * next six fields are unknown. */
    RW_VECTOR(rw_explained_row) rows;
    double link_share; /* Of the largest size's predicted time, what its busiest NIC needs. */
    rw_collective collective;
    uint32_t groups;    /* Collectives that ran at once. */
    uint32_t ranks;     /* In each group. */
    uint32_t hosts;     /* Of all groups. */
    uint32_t first_nic; /* The one that is slowed to try a suspect. */
    bool crosses_network;
    /* The next four fields are about the scenario as given, without fitted values. */
    rw_gap gap;
    RW_VECTOR(rw_shortfall) shortfalls;
    RW_VECTOR(const char *) findings; /* Sentences; the first is the verdict. */
    double median_error;
    bool was_fitted; /* False without `fit`, and for a failed test or a stalled job. */
    uint32_t fitted_count;
    rw_fitted fitted[RW_MAX_FITTED];
    double fitted_error;
    rw_arena arena;
} rw_explanation;

/* Reads the value of --collective. NULL gives RW_COLLECTIVES. */
rw_status rw_read_wanted_collective(const char *name, rw_collective *wanted, rw_diag *diag);
/* The explanation must be freed even after a failure. */
rw_status rw_explain(rw_explanation *explanation, const rw_run_options *options, rw_diag *diag);
void rw_explanation_free(rw_explanation *explanation);

/* Whether the rows differ in type, operation or root. */
bool rw_has_variants(const rw_explanation *explanation);

/* The bus bandwidth in GB/s, as nccl-tests prints it; 0 for a time of 0. */
static inline double rw_explained_bandwidth(const rw_explanation *e, uint64_t size, rw_time time) {
    return time ? (double)size / (double)time * 1e3 * rw_bus_factor(e->collective, e->ranks) : 0;
}

#endif
