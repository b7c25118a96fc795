/* What railweave bench prints: the table of nccl-tests, or JSON. */
#include <jansson.h>
#include <stdlib.h>

#include "cli/bench.h"
#include "live/kernels.h"

static double algorithm_bandwidth(const rw_bench_row *row, const rw_bench_timing *timing) {
    return (double)row->size / timing->mean_us / 1e3;
}

static double bus_bandwidth(const rw_bench_report *r, const rw_bench_row *row,
                            const rw_bench_timing *timing) {
    return algorithm_bandwidth(row, timing) * rw_bus_factor(r->options->collective, r->ranks);
}

void rw_bench_write_head(const rw_bench_report *r) {
    printf("# railweave bench %s on %u ranks\n#\n", rw_collective_names[r->options->collective],
           r->ranks);
    printf("#%74s%31s\n", "out-of-place", "in-place");
    printf("#%11s  %12s  %8s  %6s  %6s", "size", "count", "type", "redop", "root");
    for (int i = 0; i < 2; i++)
        printf("  %7s  %6s  %6s %6s", "time", "algbw", "busbw", "#wrong");
    printf("\n#%11s  %12s%26s", "(B)", "(elements)", "");
    printf("  %7s  %6s  %6s %6s  %7s  %6s  %6s\n", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)",
           "(GB/s)");
}

void rw_bench_write_row(const rw_bench_report *r, const rw_bench_row *row) {
    const rw_bench_options *o = r->options;
    printf("%12llu  %12llu  %8s  %6s  %6d", (unsigned long long)row->size,
           (unsigned long long)row->count, rw_elements[o->type].name,
           rw_bench_reduces(o->collective) ? rw_reduction_names[o->op] : "none",
           rw_is_rooted(o->collective) ? (int)o->root : -1);
    for (const rw_bench_timing *t = row->timings; t < row->timings + 2; t++)
        printf("  %7.*f  %6.2f  %6.2f %6llu", t->mean_us < 100 ? 2 : t->mean_us < 10000, t->mean_us,
               algorithm_bandwidth(row, t), bus_bandwidth(r, row, t), (unsigned long long)t->wrong);
    putchar('\n');
    (void)fflush(stdout);
}

void rw_bench_write_foot(const rw_bench_report *r, const char *counters) {
    double total = 0;
    for (const rw_bench_row *row = r->rows.items; row < r->rows.items + r->rows.count; row++)
        total += bus_bandwidth(r, row, &row->timings[0]) + bus_bandwidth(r, row, &row->timings[1]);
    printf("# Out of bounds values : %llu %s\n# Avg bus bandwidth    : %g\n#\n",
           (unsigned long long)r->wrong, r->wrong ? "FAILED" : "OK",
           total / 2 / (double)r->rows.count);
    if (r->options->counters)
        printf("# %s\n", counters);
}

bool rw_bench_write_json(const rw_bench_report *r, const char *counters) {
    json_t *rows = json_array();
    bool whole = true;
    for (const rw_bench_row *row = r->rows.items; row < r->rows.items + r->rows.count; row++) {
        const rw_bench_timing *t = row->timings;
        json_t *item =
            json_pack("{sI sf sf sf sf sI sI}", "size", (json_int_t)row->size, "time_us",
                      t->mean_us, "max_time_us", t->most_us, "algbw_GBps",
                      algorithm_bandwidth(row, t), "busbw_GBps", bus_bandwidth(r, row, t), "wrong",
                      (json_int_t)t->wrong, "operations", (json_int_t)t->operations);
        whole &= json_array_append_new(rows, item) == 0;
    }
    json_t *counted = json_loads(counters, 0, NULL);
    json_t *all =
        json_pack("{ss sI sO sO so}", "collective", rw_collective_names[r->options->collective],
                  "ranks", (json_int_t)r->ranks, "balance", json_object_get(counted, "balance"),
                  "congestion", json_object_get(counted, "congestion"), "rows", rows);
    whole &= all && (!r->options->counters || json_object_set(all, "counters", counted) == 0);
    json_decref(counted);
    if (whole) {
        json_dumpf(all, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
        putchar('\n');
    }
    json_decref(all);
    return whole;
}
