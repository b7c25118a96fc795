/* Versions differ in the columns between a row's type and its time, and launchers put their own
 * words before a line. So a row is found by its content: a size, a count and a type, and later
 * three numbers of which the second is the size over the first. */
#include "study/nccl_log.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text_file.h"
#include "workload/workload.h"

enum { MOST_WORDS = 48, FEWEST_COLUMNS = 6 };

typedef struct {
    rw_nccl_log *log;
    rw_where where;
    rw_diag *diag;
    char *words[MOST_WORDS];
    uint32_t count;
    rw_map hosts;
    bool skipping; /* Another collective's test. */
    char other_test[40];
    /* A row whose numbers have not come, since the library's own output can cut in. */
    uint64_t open_size;
    uint32_t open_line; /* 0 without one. */
    uint32_t broken_rows, first_broken, first_wrong;
} reader;

static uint32_t count_words(const char *line, const char *separators) {
    uint32_t count = 0;
    for (line += strspn(line, separators); *line; line += strspn(line, separators), count++)
        line += strcspn(line, separators);
    return count;
}

/* A comma separates columns, unless something else does; then one between digits is a point. */
static void split(reader *r, char *line) {
    static const char separators[] = ", \t;|\"";
    for (char *space; (space = strstr(line, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
    bool has_columns = count_words(line, separators + 1) >= FEWEST_COLUMNS;
    for (char *at = line + (*line != '\0'); has_columns && (at = strchr(at, ',')); at++)
        *at = isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1]) ? '.' : ',';
    char *rest = NULL;
    r->count = 0;
    for (char *word = strtok_r(line, separators, &rest); word && r->count < MOST_WORDS;
         word = strtok_r(NULL, separators, &rest))
        r->words[r->count++] = word;
}

static bool is_word(const reader *r, uint32_t index, const char *word) {
    return index < r->count && strcasecmp(r->words[index], word) == 0;
}

static bool whole_at(const reader *r, uint32_t index, uint64_t *value) {
    return index < r->count && isdigit((unsigned char)*r->words[index]) &&
           !rw_parse_quantity(r->words[index], RW_COUNT, value);
}

static bool real_at(const reader *r, uint32_t index, double *value) {
    return index < r->count && !rw_parse_real(r->words[index], value);
}

static bool is_type(const char *word) {
    static const char *const starts[] = {"int",    "uint", "char", "half", "float",
                                         "double", "bf",   "fp",   "f8"};
    for (size_t i = 0; i < RW_LENGTH(starts); i++)
        if (strncasecmp(word, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void give_up_row(reader *r) {
    if (r->open_line && !r->broken_rows++)
        r->first_broken = r->open_line;
    r->open_line = 0;
}

/* Printing has rounded them. */
static bool has_numbers_at(const reader *r, uint32_t index, double *us, rw_log_row *row) {
    if (!real_at(r, index, us) || !real_at(r, index + 1, &row->algorithm_bandwidth) ||
        !real_at(r, index + 2, &row->bus_bandwidth) || *us < 0.001 || *us > rw_to_us(RW_DAY))
        return false;
    double expected = (double)row->size / *us / 1e3;
    return fabs(row->algorithm_bandwidth - expected) <= 0.011 + 0.02 * expected;
}

static rw_status try_numbers(reader *r, uint32_t index) {
    double us, wrong;
    rw_log_row row = {r->open_size, .line = r->open_line};
    /* A root that happens to be near the bandwidth would pass for the time. */
    bool is_root = !strchr(r->words[index], '.') && has_numbers_at(r, index + 1, &us, &row);
    if (is_root || !has_numbers_at(r, index, &us, &row))
        return RW_OK;
    /* In old logs that column is the largest rounding error, which is far below 1. */
    if (!r->first_wrong && real_at(r, index + 3, &wrong) && wrong >= 1)
        r->first_wrong = row.line;
    row.time = (rw_time)round(us * (double)RW_US);
    r->open_line = 0;
    if (r->log->rows.count == RW_MAX_LOG_ROWS)
        return rw_fail_at(r->diag, r->where,
                          "the log is over the limit of %d rows; cut it down to one sweep",
                          RW_MAX_LOG_ROWS);
    return RW_PUSH(r->log->rows, row) ? RW_OK : rw_fail_memory(r->diag);
}

static rw_status read_row(reader *r) {
    uint64_t size = 0, elements;
    uint32_t at = 0;
    while (at + 2 < r->count &&
           !(whole_at(r, at, &size) && whole_at(r, at + 1, &elements) && is_type(r->words[at + 2])))
        at++;
    if (at + 2 < r->count) {
        give_up_row(r);
        if (size > RW_MAX_SIZE)
            return rw_fail_at(r->diag, r->where, "this size is over the limit of 2^50 bytes");
        r->open_size = size;
        r->open_line = size ? r->where.line : 0;
        at += 3;
    } else {
        at = 0;
    }
    for (; r->open_line && at < r->count; at++)
        RW_TRY(try_numbers(r, at));
    return RW_OK;
}

/* "Rank 3 Group 0 Pid 77 on node7 device 3". */
static rw_status read_rank(reader *r, uint32_t at) {
    uint64_t rank;
    uint32_t on = at + 2;
    while (on < r->count && !is_word(r, on, "on"))
        on++;
    if (!whole_at(r, at + 1, &rank) || !is_word(r, on - 2, "Pid") || on + 1 >= r->count)
        return RW_OK;
    if (rank >= RW_MAX_GPUS)
        return rw_fail_at(r->diag, r->where, "this rank is over the limit of %d GPUs", RW_MAX_GPUS);
    if (!rw_map_add(&r->hosts, rw_hash_text(r->words[on + 1]) >> 1))
        return rw_fail_memory(r->diag);
    r->log->ranks = RW_MAX(r->log->ranks, (uint32_t)rank + 1);
    r->log->hosts = r->hosts.count;
    return RW_OK;
}

static void begin_test(reader *r, const char *name) {
    rw_collective collective = rw_collective_named(name);
    give_up_row(r);
    if (r->log->collective == RW_COLLECTIVES)
        r->log->collective = collective;
    r->skipping = collective == RW_COLLECTIVES || collective != r->log->collective;
    if (r->skipping && !*r->other_test)
        rw_append(r->other_test, sizeof r->other_test, "%s", name);
}

static rw_status read_line(reader *r, char *line) {
    bool is_comment = line[strspn(line, " \t\"")] == '#';
    split(r, line);
    for (uint32_t at = 0; at < r->count; at++) {
        if (is_word(r, at, "test") && is_word(r, at + 1, "starting:") && at + 2 < r->count)
            begin_test(r, r->words[at + 2]);
        if (is_word(r, at, "Rank") && !r->skipping)
            RW_TRY(read_rank(r, at));
    }
    return r->skipping || is_comment ? RW_OK : read_row(r);
}

static rw_status conclude(reader *r) {
    rw_where whole = {r->where.file, 1};
    give_up_row(r);
    if (!r->log->rows.count && *r->other_test)
        return rw_fail_at(r->diag, whole, "this log is of %s, which is %s", r->other_test,
                          rw_collective_named(r->other_test) == RW_COLLECTIVES
                              ? "no collective that can be simulated"
                              : "not what --collective says; leave that out");
    if (!r->log->rows.count)
        return rw_fail_at(r->diag, ((rw_where){whole.file, RW_MAX(r->first_broken, 1)}),
                          "there is no whole row of nccl-tests here, such as '1048576 262144 float "
                          "sum -1 79.74 13.15 24.66 0'");
    if (*r->other_test)
        rw_warn(r->diag, whole, "only %s is explained, and not %s; choose with --collective",
                r->log->collective == RW_COLLECTIVES ? "the first table"
                                                     : rw_collective_names[r->log->collective],
                r->other_test);
    if (r->broken_rows)
        rw_warn(r->diag, (rw_where){whole.file, r->first_broken},
                "rows that are cut short, or whose time and bandwidth disagree, are left out: %u, "
                "from this one",
                r->broken_rows);
    if (r->first_wrong)
        rw_warn(r->diag, (rw_where){whole.file, r->first_wrong},
                "the test found wrong values here, so something is broken whatever the times");
    return RW_OK;
}

rw_status rw_read_nccl_log(const char *path, rw_collective wanted, rw_nccl_log *log,
                           rw_diag *diag) {
    char *text = NULL;
    *log = (rw_nccl_log){.collective = wanted};
    RW_TRY(rw_read_text_file(path, RW_NOWHERE, RW_MAX_LOG_BYTES, &text, diag));
    reader r = {log, {path, 0}, diag, .count = 0};
    rw_status status = RW_OK;
    for (char *rest = text, *line; status == RW_OK && (line = strsep(&rest, "\n"));) {
        r.where.line++;
        status = read_line(&r, line);
    }
    free(text);
    free(r.hosts.entries);
    return status == RW_OK ? conclude(&r) : status;
}
