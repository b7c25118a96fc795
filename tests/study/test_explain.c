/* Reading nccl-tests' logs, and explaining them. */
#include <inttypes.h>

#include "study/explanation.h"
#include "study/nccl_log.h"
#include "support.h"

static rw_diag diag;
static rw_explanation explanation;

static void expect_one_row(const char *text) {
    rw_nccl_log log;
    diag.warning_count = 0;
    write_file("log", text);
    assert_int_equal(rw_read_nccl_log("log", RW_COLLECTIVES, &log, &diag), RW_OK);
    assert_int_equal(log.rows.count, 1);
    assert_int_equal(log.rows.items[0].size, 1048576);
    assert_int_equal(log.rows.items[0].time, 79740 * RW_NS);
    free(log.rows.items);
}

static void rows__read_alike_in_every_form(void **state) {
    static const char *const forms[] = {
        "  1048576  262144  float  sum  -1  79.74  13.15  24.66  0  76.66  13.68  25.65  0\n",
        "1048576 262144 float sum 79.74 13.15 24.66 2e-07 76.66 13.68 25.65 2e-07",
        "1048576\t262144\tfloat\t79.74\t13.15\t12.33\t0e+00\r\n",
        "1048576 262144 bfloat16 none 13 79.74 13.15 13.15 N/A 76.66 13.68 13.68 N/A 12:00:01\n",
        "# 2048 512 float sum -1 1.00 2.05 3.84 0\n0 0 float none -1 0.27 0.00 0.00 "
        "0\n[1,0]<stdout>: 1048576 262144 float sum -1 79.74 13.15 24.66 0\n",
        " 0: 1048576 262144 float sum -1n1:7:7 [0] NCCL INFO Channel 00 : 0 1 2 3\nn1:7:9 [0] NCCL "
        "INFO 8 coll channels\n 79.74 13.15 24.66 0\n",
        "| 1048576 | 262144 | float | sum | -1 | 79.74 | 13.15 | 24.66 | 0 |\n",
        "size,count,type,redop,root,time,algbw,busbw\n1048576,262144,\"float\",sum,-1,79.74,13.15,"
        "24.66,0\n",
        "\xef\xbb\xbf"
        "1048576;262144;Float;sum;-1;79,74;13,15;24,66;0\n"};
    for (size_t i = 0; i < RW_LENGTH(forms); i++) {
        expect_one_row(forms[i]);
        assert_int_equal(diag.warning_count, 0);
    }
    expect_one_row(
        "1048576 262144 float sum -1 79.74 13.15 24.66 5\n2097152 524288 float sum -1 8");
    assert_contains(diag.warnings[0], "log:2: rows that are cut short");
    assert_contains(diag.warnings[1], "wrong values");
    expect_one_row("1048576 262144 float sum -1 79.74 13.15 24.66 0\n# Collective test starting: "
                   "hypercube_perf\n"
                   "2097152 524288 float sum -1 159.48 13.15 24.66 0\n");
    assert_contains(diag.warnings[0], "only the first table is explained, and not hypercube_perf");
}

static rw_status explain(const char *scenario, const char *collective, bool fit) {
    write_file("s.yaml", scenario);
    diag.warning_count = 0;
    rw_explanation_free(&explanation);
    explanation =
        (rw_explanation){"s.yaml", .log = "log", .collective_name = collective, .fit = fit};
    return rw_explain(&explanation, &(rw_run_options){.threads = 1}, &diag);
}

/* An all-gather by rings on hosts of 8 GPUs: n - 1 steps, or the NICs' payload rate if slower. */
static void write_sweep(const char *head, int ranks, double step_us, double gbps) {
    FILE *file = fopen("log", "w");
    fputs(head, file);
    for (uint64_t size = 4096; size <= 4 * RW_GIB; size *= 4) {
        double factor = (ranks - 1.0) / ranks,
               sending = (double)size * factor / (gbps * 1e3) * 4178 / 4096;
        double us = RW_MAX((ranks - 1) * step_us, sending), algorithm = (double)size / us / 1e3;
        fprintf(file, "%" PRIu64 " 1 float none -1 %.2f %.2f %.2f 0\n", size, us, algorithm,
                algorithm * factor);
    }
    assert_int_equal(fclose(file), 0);
}

#define CLUSTER "fabric: {topology: spectrum-x, hosts: 4}"

static bool finds(const char *words) {
    for (size_t i = 0; i < explanation.findings.count; i++)
        if (strstr(explanation.findings.items[i], words))
            return true;
    return false;
}

static void healthy_run__is_normal_and_blames_nothing(void **state) {
    write_sweep("# Collective test starting: all_gather_perf\n", 32, 2.3, 400);
    assert_int_equal(explain(CLUSTER, NULL, false), RW_OK);
    assert_int_equal(explanation.gap, RW_AS_PREDICTED);
    assert_int_equal(explanation.findings.count, 1);
    assert_between(explanation.median_error, 0, 0.03);
    const rw_explained_row *largest = &explanation.rows.items[explanation.rows.count - 1];
    assert_between(rw_explained_bandwidth(&explanation, largest->size, largest->predicted),
                   0.93 * 400, 400);
}

static void gaps__name_what_would_give_them(void **state) {
    write_sweep("", 32, 2.3, 195);
    assert_int_equal(explain(CLUSTER, "all_gather", false), RW_OK);
    assert_true(explanation.gap == RW_SLOWER && finds("one rail at half rate") &&
                finds("4 of a host's 8 NICs"));
    assert_false(finds("quarter") || finds("Small messages"));
    write_sweep("", 32, 12, 800);
    assert_int_equal(explain(CLUSTER, "allgather", false), RW_OK);
    assert_true(explanation.gap == RW_FASTER && finds("Small messages"));
}

/* 32 bytes take under a nanosecond of any link here, so no time says anything of a rate. */
static void log_of_tiny_sizes__is_too_small_to_judge(void **state) {
    static const char *const logs[] = {
        "8 2 float sum -1 1.0 0.01 0.02 0\n32 8 float sum -1 1.0 0.03 0.06 0\n",
        "8 2 float sum -1 900.0 0.00 0.00 0\n32 8 float sum -1 900.0 0.00 0.00 0\n"};
    for (size_t i = 0; i < RW_LENGTH(logs); i++) {
        write_file("log", logs[i]);
        assert_int_equal(explain(CLUSTER, "allreduce", false), RW_OK);
        assert_int_equal(explanation.gap, RW_TOO_SMALL);
        assert_true(finds("the log stops at 32 B") && finds("Small messages"));
        assert_false(finds("NIC"));
    }
}

/* A step of 5 us holds about 0.2 us of cables and switches. */
static void fit__finds_the_values_behind_a_sweep(void **state) {
    write_sweep("", 32, 5, 300);
    assert_int_equal(explain(CLUSTER, "allgather", true), RW_OK);
    assert_int_equal(explanation.fitted_count, 2);
    assert_near(explanation.fitted[0].value, 4.8e6, 0.03);
    assert_near(explanation.fitted[1].value, 300e9, 0.02);
    assert_between(explanation.fitted_error, 0, 0.01);
}

static void ranks__come_from_the_list_or_the_bandwidths(void **state) {
    write_sweep("", 16, 2.3, 400);
    assert_int_equal(explain(CLUSTER, "allgather", false), RW_OK);
    assert_true(explanation.ranks == 16 && explanation.hosts == 2);
    assert_contains(diag.warnings[0], "16 ranks");
    write_sweep("#  Rank  0 Group  0 Pid 7 on a device 0\n#   Rank  1 Pid 8 on b device 0\n", 2,
                3.3, 50);
    assert_int_equal(explain(CLUSTER, "allgather", false), RW_OK);
    assert_true(explanation.hosts == 2 && explanation.gap == RW_AS_PREDICTED);
}

static void logs_that_do_not_fit__are_refused(void **state) {
    write_sweep("", 32, 2, 400);
    assert_int_equal(explain(CLUSTER, NULL, false), RW_EINPUT);
    assert_contains(diag.error, "--collective");
    assert_int_equal(explain(CLUSTER, "broadcast", false), RW_EINPUT);
    assert_contains(diag.error, "busbw is 0.969 times algbw");
    assert_int_equal(explain("fabric: {hosts: 4}", "allgather", false), RW_EINPUT);
    assert_contains(diag.error, "32 ranks");
    write_sweep("# Collective test starting: scatter_perf\n", 32, 2, 400);
    assert_int_equal(explain(CLUSTER, NULL, false), RW_EINPUT);
    assert_contains(diag.error, "scatter_perf");
    write_file("log", "NCCL version 2.21.5\n");
    assert_int_equal(explain(CLUSTER, "allgather", false), RW_EINPUT);
    assert_contains(diag.error, "log:1: there is no whole row");
}

RUN_TESTS(TEST(rows__read_alike_in_every_form), TEST(healthy_run__is_normal_and_blames_nothing),
          TEST(gaps__name_what_would_give_them), TEST(log_of_tiny_sizes__is_too_small_to_judge),
          TEST(fit__finds_the_values_behind_a_sweep),
          TEST(ranks__come_from_the_list_or_the_bandwidths),
          TEST(logs_that_do_not_fit__are_refused))
