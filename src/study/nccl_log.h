/* Reads what nccl-tests prints. */
#ifndef RW_STUDY_NCCL_LOG_H
#define RW_STUDY_NCCL_LOG_H

#include "base/diag.h"
#include "base/units.h"
#include "base/vector.h"
#include "collective/collective.h"

#define RW_MAX_LOG_BYTES (256 * RW_MIB)
enum { RW_MAX_LOG_ROWS = 4096 };

/* The out-of-place columns. */
typedef struct {
    uint64_t size;
    rw_time time;
    double algorithm_bandwidth, bus_bandwidth; /* GB/s. */
    uint32_t line;
} rw_log_row;

typedef struct {
    RW_VECTOR(rw_log_row) rows; /* At least one; none has a size of 0. */
    rw_collective collective;   /* RW_COLLECTIVES if nothing says. */
    uint32_t ranks, hosts;      /* 0 if it does not list them. */
} rw_nccl_log;

/* Of a log with several tests, reads those of one collective: `wanted`, or with RW_COLLECTIVES the
 * first. The caller frees the rows, also after a failure. */
rw_status rw_read_nccl_log(const char *path, rw_collective wanted, rw_nccl_log *log, rw_diag *diag);

#endif
