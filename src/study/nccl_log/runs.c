#include "study/nccl_log/runs.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "workload/workload.h"

/* With -C 1 a time comes from the bandwidth, whose rounding may change it by this share at most. */
#define COARSEST_BANDWIDTH 0.06

enum { MOST_RUNS = 4096, MOST_ROWS_IN_FILE = 64 * RW_MAX_LOG_ROWS };

rw_status rw_begin_run(rw_nccl_runs *runs) {
    if (runs->list.count == MOST_RUNS)
        return rw_fail_at(runs->diag, runs->where,
                          "the log is over the limit of %d runs; cut it down to one", MOST_RUNS);
    free(runs->listed_ranks.entries);
    runs->listed_ranks = (rw_map){0};
    rw_nccl_run run = {{.collective = RW_COLLECTIVES, .aggregation = 1}, .line = runs->where.line};
    return RW_PUSH(runs->list, run) ? RW_OK : rw_fail_memory(runs->diag);
}

void rw_nccl_runs_free(rw_nccl_runs *runs) {
    for (size_t i = 0; i < runs->list.count; i++) {
        free(runs->list.items[i].sweep.rows.items);
        free(runs->list.items[i].sweep.ranks.items);
    }
    free(runs->list.items);
    rw_dictionary_clear(&runs->host_names);
    free(runs->listed_ranks.entries);
    free(runs->hosts.items);
    rw_arena_free(&runs->arena);
}

/* The domain and the bus, which are what tells a host's GPUs apart. */
static uint32_t bus_of(const char *address) {
    char *end = NULL;
    address += *address == '[';
    unsigned long bus = isdigit((unsigned char)*address) ? strtoul(address, &end, 16) : 0;
    return (uint32_t)(end && *end == ':' ? bus << 8 | strtoul(end + 1, NULL, 16) : bus);
}

rw_status rw_add_log_rank(rw_nccl_runs *runs, uint64_t rank, uint64_t group, const char *host,
                          uint64_t device, const char *address) {
    if (rank >= RW_MAX_GPUS || device >= RW_MAX_GPUS)
        return rw_fail_at(runs->diag, runs->where, "this rank is over the limit of %d GPUs",
                          RW_MAX_GPUS);
    rw_nccl_run *run = rw_last_run(runs);
    uint32_t *number = rw_dictionary_add(&runs->host_names, host, strlen(host));
    if (!number)
        return rw_fail_memory(runs->diag);
    if (!*number) {
        const char *name = rw_arena_copy(&runs->arena, host, strlen(host));
        if (!name || (!runs->hosts.count && !RW_PUSH(runs->hosts, "")) ||
            !RW_PUSH(runs->hosts, name))
            return rw_fail_memory(runs->diag);
        *number = (uint32_t)runs->hosts.count - 1;
    }
    rw_log_rank added = {*number, (uint32_t)rank, (uint32_t)group, (uint32_t)device,
                         bus_of(address)};
    uint32_t known = runs->listed_ranks.count;
    rw_map_entry *entry = rw_map_add(&runs->listed_ranks, rank);
    if (!entry)
        return rw_fail_memory(runs->diag);
    if (runs->listed_ranks.count > known) {
        entry->number = run->sweep.ranks.count;
        return RW_PUSH(run->sweep.ranks, added) ? RW_OK : rw_fail_memory(runs->diag);
    }
    const rw_log_rank *listed = &run->sweep.ranks.items[entry->number];
    if (!run->repeated_rank_line && (listed->host != added.host || listed->device != added.device))
        run->repeated_rank_line = runs->where.line;
    return RW_OK;
}

uint32_t rw_log_type_bytes(const char *type) {
    static const struct {
        const char *start;
        uint32_t bytes;
    } types[] = {{"int8", 1},   {"uint8", 1},   {"char", 1},   {"f8", 1},    {"fp8", 1},
                 {"float8", 1}, {"bfloat8", 1}, {"bf8", 1},    {"half", 2},  {"float16", 2},
                 {"fp16", 2},   {"bf16", 2},    {"bfloat", 2}, {"int64", 8}, {"uint64", 8},
                 {"double", 8}, {"float64", 8}, {"fp64", 8},   {"int32", 4}, {"uint32", 4},
                 {"float", 4},  {"fp32", 4}};
    for (size_t i = 0; i < RW_LENGTH(types); i++)
        if (strncasecmp(type, types[i].start, strlen(types[i].start)) == 0)
            return types[i].bytes;
    return strcasecmp(type, "int") == 0 ? 4 : 0;
}

static uint32_t count_blocks(const rw_row_label *label) {
    uint64_t bytes = rw_log_type_bytes(label->type);
    if (!bytes || !label->count || label->count > label->size)
        return 0;
    bytes *= label->count;
    return label->size % bytes || label->size / bytes > RW_MAX_GPUS
               ? 0
               : (uint32_t)(label->size / bytes);
}

static bool gives_bandwidth(double bytes, const rw_row_timing *t) {
    double expected = bytes / t->time.value / 1e3;
    double slack = 2 * t->algorithm.rounding + expected * (0.02 + t->time.rounding / t->time.value);
    return fabs(t->algorithm.value - expected) <= slack;
}

/* The share of the size that algbw counts. Until June 2020, all_gather and reduce_scatter left out
 * a rank's own block, and printed the same number as busbw. Those versions had no root column. */
static double counted_share(const rw_row_label *label, const rw_row_timing *t) {
    uint32_t blocks = count_blocks(label);
    if (blocks < 2 || label->root != RW_NO_ROOT_COLUMN || t->algorithm.value != t->bus.value)
        return 1;
    double share = (blocks - 1.0) / blocks;
    return gives_bandwidth((double)label->size * share, t) ? share : 1;
}

static bool is_time(double us) {
    return us >= 0.001 && us <= rw_to_us(RW_DAY);
}

bool rw_timing_agrees(const rw_row_label *label, const rw_row_timing *t) {
    return t->is_cpu_time || (is_time(t->time.value) &&
                              gives_bandwidth((double)label->size * counted_share(label, t), t));
}

static rw_log_range bus_factor(const rw_row_timing *t, double counted) {
    double least_algorithm = t->algorithm.value - t->algorithm.rounding;
    return (rw_log_range){counted * fmax(t->bus.value - t->bus.rounding, 0) /
                              (t->algorithm.value + t->algorithm.rounding),
                          least_algorithm > 0
                              ? counted * (t->bus.value + t->bus.rounding) / least_algorithm
                              : INFINITY};
}

/* The collectives that never print such a redop or root. sendrecv prints a redop that it ignores.
 */
static uint32_t ruled_out_by(const rw_row_label *label) {
    const uint32_t rooted = RW_COLLECTIVE_BIT(RW_BROADCAST) | RW_COLLECTIVE_BIT(RW_REDUCE);
    const uint32_t with_operation = RW_COLLECTIVE_BIT(RW_ALLREDUCE) |
                                    RW_COLLECTIVE_BIT(RW_REDUCESCATTER) |
                                    RW_COLLECTIVE_BIT(RW_REDUCE) | RW_COLLECTIVE_BIT(RW_SENDRECV);
    uint32_t bits = label->root >= 0 ? ~rooted : label->root == -1 ? rooted : 0;
    if (strcasecmp(label->operation, "none") == 0)
        return bits | with_operation;
    return *label->operation ? bits | ~with_operation : bits;
}

/* Only alltoall and sendrecv cannot be checked in place. */
void rw_note_in_place_check(rw_nccl_runs *runs, bool is_checked) {
    const uint32_t unchecked = RW_COLLECTIVE_BIT(RW_ALLTOALL) | RW_COLLECTIVE_BIT(RW_ALLTOALLV) |
                               RW_COLLECTIVE_BIT(RW_SENDRECV);
    rw_last_run(runs)->ruled_out |= is_checked ? unchecked : ~unchecked;
}

void rw_skip_row(rw_nccl_runs *runs, rw_skip_reason reason, uint32_t line) {
    assert(reason < RW_SKIP_REASONS);
    if (!runs->skipped[reason].count++)
        runs->skipped[reason].first_line = line;
}

/* Why a row must be skipped, or RW_SKIP_REASONS if it can be used. Then `us` is its time. */
static rw_skip_reason find_skip_reason(const rw_row_label *label, const rw_row_timing *t,
                                       double *us) {
    if (!label->size)
        return RW_ROW_EMPTY;
    if (t->is_cpu_time && t->algorithm.rounding > COARSEST_BANDWIDTH * t->algorithm.value)
        return RW_ROW_UNTIMED;
    *us = t->is_cpu_time ? (double)label->size / t->algorithm.value / 1e3 : t->time.value;
    return is_time(*us) && rw_timing_agrees(label, t) ? RW_SKIP_REASONS : RW_ROW_DISAGREES;
}

rw_status rw_add_log_row(rw_nccl_runs *runs, const rw_row_label *label, const rw_row_timing *t) {
    rw_nccl_run *run = rw_last_run(runs);
    rw_where where = {runs->where.file, label->line};
    run->has_table = true;
    if (label->size > RW_MAX_SIZE)
        return rw_fail_at(runs->diag, where, "this size is over the limit of 2^50 bytes");
    double us = 0;
    rw_skip_reason reason = find_skip_reason(label, t, &us);
    if (reason == RW_ROW_DISAGREES && label->size > run->disagreeing_size) {
        run->disagreeing_size = label->size;
        run->disagreeing_line = label->line;
    }
    if (reason != RW_SKIP_REASONS) {
        rw_skip_row(runs, reason, label->line);
        return RW_OK;
    }
    if (run->sweep.rows.count == RW_MAX_LOG_ROWS || runs->row_count++ == MOST_ROWS_IN_FILE)
        return rw_fail_at(runs->diag, where,
                          "the log is over the limit of %d rows in a run, or %d in all; cut it "
                          "down to one sweep",
                          RW_MAX_LOG_ROWS, MOST_ROWS_IN_FILE);
    rw_log_row row = {label->size,
                      (rw_time)round(us * (double)RW_US),
                      bus_factor(t, t->is_cpu_time ? 1 : counted_share(label, t)),
                      count_blocks(label),
                      label->line,
                      ""};
    rw_append(row.variant, sizeof row.variant, "%s", label->type);
    if (*label->operation && strcasecmp(label->operation, "none") != 0)
        rw_append(row.variant, sizeof row.variant, " %s", label->operation);
    if (label->root >= 0)
        rw_append(row.variant, sizeof row.variant, " root %lld", (long long)label->root);
    rw_make_printable(row.variant);
    run->ruled_out |= ruled_out_by(label);
    return RW_PUSH(run->sweep.rows, row) ? RW_OK : rw_fail_memory(runs->diag);
}

void rw_note_log_failure(rw_nccl_runs *runs, const char *format, ...) {
    char *own = rw_last_run(runs)->failure;
    if (*own)
        return;
    char text[RW_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rw_append(own, RW_LOG_FAILURE_BYTES, "%s", text);
    rw_make_printable(own);
    if (!*runs->failure)
        memcpy(runs->failure, own, RW_LOG_FAILURE_BYTES);
}
