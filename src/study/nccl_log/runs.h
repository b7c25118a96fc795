/* The runs in one file of nccl-tests. The text and JSON readers collect them through these calls,
 * and nccl_log.c chooses among them. */
#ifndef RW_STUDY_NCCL_LOG_RUNS_H
#define RW_STUDY_NCCL_LOG_RUNS_H

#include "base/map.h"
#include "study/nccl_log.h"
#include "study/nccl_log/settings.h"
#include "workload/dictionary.h"

#define RW_COLLECTIVE_BIT(collective) (1U << (collective))

typedef struct {
    rw_nccl_sweep sweep;
    uint32_t line;
    char program[RW_LOG_NAME_BYTES]; /* As the run names itself, or empty. */
    char command[RW_LOG_NAME_BYTES]; /* The program on a command line above the run, or empty. */
    uint32_t ruled_out;          /* A bit for each collective that the rows' columns rule out. */
    uint32_t repeated_rank_line; /* Where another process claims a listed rank, or 0. */
    uint64_t last_size;          /* The size that the sweep was to reach (-e), or 0. */
    uint64_t size_factor;        /* From one size to the next (-f), or 0. */
    uint64_t disagreeing_size;   /* The largest row left out as RW_ROW_DISAGREES, or 0. */
    uint32_t disagreeing_line;
    bool has_table; /* A row has begun, whether or not it could be used. */
    bool concluded; /* Its footer was read. */
    rw_log_settings settings;
    char failure[RW_LOG_FAILURE_BYTES]; /* Its first, or empty. */
} rw_nccl_run;

/* Why a row is left out. */
typedef enum {
    RW_ROW_EMPTY,
    RW_ROW_CUT,
    RW_ROW_DISAGREES,
    RW_ROW_UNTIMED,
    RW_ROW_UNREADABLE,
    RW_SKIP_REASONS
} rw_skip_reason;

typedef struct {
    uint32_t count, first_line;
} rw_line_count;

/* The caller sets the first three fields and zeroes the rest. */
typedef struct {
    rw_where where; /* The line being read. */
    rw_diag *diag;
    char *failure; /* Points to `failure` in the rw_nccl_log. */
    RW_VECTOR(rw_nccl_run) list;
    size_t row_count;         /* Of all runs. */
    rw_map listed_ranks;      /* From a rank of the last run to its index in that run's list. */
    rw_dictionary host_names; /* By name, over all runs: the host's number, from 1. */
    RW_VECTOR(const char *) hosts; /* By number: the name, in `arena`. The first is unused. */
    rw_arena arena;
    rw_line_count skipped[RW_SKIP_REASONS];
} rw_nccl_runs;

enum { RW_NO_ROOT_COLUMN = -2 };

/* The columns that say what a row measures. */
typedef struct {
    uint64_t size, count;
    char type[16], operation[16]; /* The second is empty where there is no such column. */
    int64_t root;                 /* -1 for a collective without one, or RW_NO_ROOT_COLUMN. */
    uint32_t line;
} rw_row_label;

/* A printed number, and the most that rounding can have changed it. */
typedef struct {
    double value, rounding;
} rw_printed;

/* The out-of-place or the in-place half of a row. */
typedef struct {
    rw_printed time;           /* Microseconds. */
    rw_printed algorithm, bus; /* GB/s. */
    bool is_cpu_time;          /* With -C 1, `time` is only that of the launch. */
} rw_row_timing;

static inline rw_nccl_run *rw_last_run(const rw_nccl_runs *runs) {
    return &runs->list.items[runs->list.count - 1];
}

rw_status rw_begin_run(rw_nccl_runs *runs);
void rw_nccl_runs_free(rw_nccl_runs *runs);

/* These add to the last run. `address` is the GPU's, as in "[0x18]" or "0000:18:00". */
rw_status rw_add_log_rank(rw_nccl_runs *runs, uint64_t rank, uint64_t group, const char *host,
                          uint64_t device, const char *address);
/* A row that cannot be used is counted as left out. */
rw_status rw_add_log_row(rw_nccl_runs *runs, const rw_row_label *label,
                         const rw_row_timing *timing);
void rw_skip_row(rw_nccl_runs *runs, rw_skip_reason reason, uint32_t line);
/* Notes whether the in-place half of a row was checked, given that the other half was. */
void rw_note_in_place_check(rw_nccl_runs *runs, bool is_checked);
/* Only the first failure of the file, and of its last run, is kept. */
void rw_note_log_failure(rw_nccl_runs *runs, const char *format, ...) RW_PRINTF(2);

/* Whether the bandwidth is what the size and the time give. */
bool rw_timing_agrees(const rw_row_label *label, const rw_row_timing *timing);
/* 0 for a name that is no type. */
uint32_t rw_log_type_bytes(const char *type);

/* The readers of the printed table and of JSON. rw_read_nccl_text overwrites `text`. */
rw_status rw_read_nccl_text(rw_nccl_runs *runs, char *text);
rw_status rw_read_nccl_json(rw_nccl_runs *runs, const char *text);

#endif
