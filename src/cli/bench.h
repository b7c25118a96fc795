/* The parts of railweave bench: its options, its test data and its report. */
#ifndef RW_CLI_BENCH_H
#define RW_CLI_BENCH_H

#include <railweave/comm.h>

#include "cli/cli.h"
#include "collective/collective.h"

enum { RW_MAX_LOCAL_RANKS = 256 };

typedef struct {
    rw_collective collective;
    uint64_t least_bytes, most_bytes, factor;
    uint64_t iterations, warmups, root;
    uint64_t ranks;    /* How many to start on this host; 0 makes this process one rank of a job. */
    uint64_t duration; /* In picoseconds; if not 0, it stands in for `iterations`. */
    rw_comm_type type;
    rw_comm_op op;
    bool json, counters, help;
} rw_bench_options;

extern const struct poptOption rw_bench_option_table[];
rw_status rw_read_bench_options(rw_bench_options *b, int argc, char **argv, rw_diag *diag);

/* One rank's buffers for one size. */
typedef struct {
    const rw_bench_options *options;
    rw_comm *comm;
    uint32_t rank, ranks, width;
    uint64_t count; /* Elements in a block. */
    uint64_t size;  /* In bytes, as in the size column of nccl-tests. */
    bool in_place;
    uint32_t round; /* Changes the data, so that an earlier result cannot pass for this one. */
    uint8_t *input, *output;
    size_t *counts, *offsets; /* For alltoallv. Each pair swaps the same count both ways. */
} rw_bench_case;

/* False when memory is short. It must be freed either way. */
bool rw_bench_case_init(rw_bench_case *c, const rw_bench_options *options, rw_comm *comm,
                        uint64_t size);
void rw_bench_case_free(rw_bench_case *c);
bool rw_bench_reduces(rw_collective collective);
bool rw_bench_works_in_place(rw_collective collective);
void rw_bench_fill(rw_bench_case *c);
rw_comm_code rw_bench_operate(const rw_bench_case *c);
uint64_t rw_bench_count_wrong(const rw_bench_case *c);

/* An operation's time is that of its slowest rank. */
typedef struct {
    double mean_us, most_us;
    uint64_t operations, wrong;
} rw_bench_timing;

typedef struct {
    uint64_t size, count;
    rw_bench_timing timings[2]; /* Out of place and in place; the same twice if only one is run. */
} rw_bench_row;

typedef struct {
    const rw_bench_options *options;
    uint32_t ranks;
    RW_VECTOR(rw_bench_row) rows;
    uint64_t wrong;
} rw_bench_report;

/* These write to standard output. `counters` is the text of rw_comm_counters, which they show only
 * if the options ask for it. */
void rw_bench_write_head(const rw_bench_report *report);
void rw_bench_write_row(const rw_bench_report *report, const rw_bench_row *row);
void rw_bench_write_foot(const rw_bench_report *report, const char *counters);
/* False when memory is short. */
bool rw_bench_write_json(const rw_bench_report *report, const char *counters);

#endif
