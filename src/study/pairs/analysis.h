/* What the steps of a pair study share. Tests of one kind differ only in their hosts. Those of one
 * shape also lie alike in the fabric, so one simulation predicts them all. */
#ifndef RW_STUDY_PAIRS_ANALYSIS_H
#define RW_STUDY_PAIRS_ANALYSIS_H

#include "study/nccl_log.h"
#include "study/pairs/pairs.h"

/* A test is slow from this `excess`, which is 10% more time, if its noise allows. */
#define RW_LEAST_EXCESS 0.095
/* The `excess` of a failed test, and the most of any: 20 times the expected time. */
#define RW_MOST_EXCESS 3.0

typedef struct {
    uint32_t first_test, aggregation;
    rw_log_setup setup;
    double limit;  /* The most of log(measured / predicted) that the model's error accounts for. */
    double offset; /* That logarithm for the fastest tests. */
    uint32_t timed_tests;
    bool is_slow_throughout; /* Even its fastest tests are slow, from a cause that all share. */
} rw_test_kind;

/* The bytes from one NIC to another. Each is its host's place in the test x the NICs of a host +
 * its number in the host. */
typedef struct {
    uint32_t from, to;
    double bytes;
} rw_nic_traffic;

typedef struct {
    rw_time predicted;
    double spread; /* The standard deviation of its logarithm over ECMP's hashes. */
    size_t first_traffic, traffic_count;
} rw_test_shape;

typedef struct {
    rw_pair_study *study;
    const rw_fabric *fabric;
    const rw_run_options *options;
    RW_VECTOR(rw_test_kind) kinds;
    RW_VECTOR(rw_test_shape) shapes;
    RW_VECTOR(rw_nic_traffic) traffic;
    bool hashes; /* A connection keeps to a path that a hash picks, and does not spread over all. */
    rw_diag *diag;
} rw_pair_analysis;

/* The steps, in their order. */

/* Fills the tests and their kinds. Their `hosts` index `names`, which holds those of the logs. */
typedef RW_VECTOR(const char *) rw_logged_hosts;
rw_status rw_read_pair_tests(rw_pair_analysis *analysis, rw_logged_hosts *names);
/* Turns those into the fabric's hosts, and drops the tests of hosts that it lacks. */
rw_status rw_match_logged_hosts(rw_pair_analysis *analysis, const rw_logged_hosts *names);
/* Corrects the tests' seats by their GPUs' PCI addresses. */
rw_status rw_identify_gpus(rw_pair_analysis *analysis);
rw_status rw_predict_pair_tests(rw_pair_analysis *analysis);
/* Sets each test's `excess`, its limits, and `is_slow`. */
rw_status rw_judge_pair_tests(rw_pair_analysis *analysis);
rw_status rw_locate_suspects(rw_pair_analysis *analysis);

#endif
