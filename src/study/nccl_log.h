/* Reads the results of nccl-tests and rccl-tests: the printed table, or the JSON of -J. */
#ifndef RW_STUDY_NCCL_LOG_H
#define RW_STUDY_NCCL_LOG_H

#include "base/arena.h"
#include "base/diag.h"
#include "base/units.h"
#include "base/vector.h"
#include "collective/collective.h"
#include "study/nccl_log/setup.h"

#define RW_MAX_LOG_BYTES (256 * RW_MIB)
enum { RW_MAX_LOG_ROWS = 4096, RW_LOG_NAME_BYTES = 40, RW_LOG_FAILURE_BYTES = 400 };

/* The range of values that a printed number can stand for, given its rounding. */
typedef struct {
    double least, most;
} rw_log_range;

/* A row's out-of-place measurement, or its in-place one where it has no other. */
typedef struct {
    uint64_t size;
    rw_time time;
    rw_log_range bus_factor; /* busbw over algbw. */
    /* Size over the bytes of `count` elements, which for an all-gather, a reduce-scatter or an
     * all-to-all is the number of ranks. 0 if unknown. */
    uint32_t blocks;
    uint32_t line;
    char variant[RW_LOG_NAME_BYTES]; /* Type, operation and root, as in "float sum root 3". */
} rw_log_row;

/* An entry of the "Using devices" list. */
typedef struct {
    uint32_t host; /* Numbers the file's host names, in the order of their first use. */
    uint32_t rank, group, device;
    uint32_t bus; /* Its GPU's PCI address as a number, or 0 if the log has none. */
} rw_log_rank;

/* One run of a test, or several runs that differ only in their results. */
typedef struct {
    RW_VECTOR(rw_log_row) rows; /* None has a size of 0. */
    /* As the log lists them, which may be only some ranks, or none. */
    RW_VECTOR(rw_log_rank) ranks;
    rw_collective collective;
    uint32_t aggregation; /* Operations launched as one group (-m); at least 1. */
    rw_log_setup setup;
} rw_nccl_sweep;

typedef struct {
    rw_nccl_sweep sweep; /* Has at least one row. */
    /* The first wrong value or error anywhere in the file, as a clause that starts with its line;
     * or empty. It is set even if the file is refused. */
    char failure[RW_LOG_FAILURE_BYTES];
    const char **host_names; /* By a rank's `host`. The texts are in the arena. */
    rw_arena arena;
} rw_nccl_log;

/* Of a file with several runs, takes those of one collective on the most ranks, and warns of the
 * rest. The collective is `wanted`, or with RW_COLLECTIVES the first in the file. The caller frees
 * the log, also after a failure. */
rw_status rw_read_nccl_log(const char *path, rw_collective wanted, rw_nccl_log *log, rw_diag *diag);
void rw_nccl_log_free(rw_nccl_log *log);

/* One run of a file, which is valid only during the call that gets it. */
typedef struct {
    /* It has at least one row. A failed run has just one, of a usual size and with no time. */
    const rw_nccl_sweep *sweep;
    const char *const *host_names; /* By a rank's `host`. */
    const char *failure;           /* As in an rw_nccl_log, but of this run alone. */
    uint32_t line;
} rw_nccl_test;

/* If the run cannot be used, `test` is NULL and `status` is that of the error in the diag. */
typedef rw_status rw_test_taker(void *context, const rw_nccl_test *test, rw_status status);

/* Gives each run of the file that lists its ranks to `take`, or only those that can be of `wanted`.
 * An empty file has none, and is no error. */
rw_status rw_read_nccl_tests(const char *path, rw_collective wanted, rw_test_taker *take,
                             void *context, rw_diag *diag);

/* The bus factors that every row allows. `least` is over `most` if the rows disagree. */
rw_log_range rw_sweep_bus_factor(const rw_nccl_sweep *sweep);

#endif
