/* Finds the slow part of a cluster from many nccl-tests logs of pairs or groups of its hosts. */
#ifndef RW_STUDY_PAIRS_PAIRS_H
#define RW_STUDY_PAIRS_PAIRS_H

#include <math.h>

#include "plan/plan.h"
#include "result/result.h"

enum { RW_MAX_PAIR_TESTS = 1 << 18 };

/* One run of nccl-tests, judged by its largest size. */
typedef struct {
    rw_where where;
    const char *failure; /* A clause that says how it failed, or NULL. A failed test has no time. */
    uint32_t kind, shape; /* Indexes; see pairs/analysis.h. */
    rw_collective collective;
    uint64_t size;
    uint32_t groups, ranks;      /* As in an rw_rank_layout. */
    uint32_t host_count, *hosts; /* The fabric's hosts, in the order of their ranks. */
    /* For each rank, group by group: its host's place in `hosts` x the GPUs of a host + its GPU. */
    uint32_t *seats;
    uint32_t *buses; /* For each rank, its GPU's PCI address, or 0. */
    rw_time measured, predicted;
    /* The natural logarithm of its time over that expected, which is the prediction as corrected by
     * the healthy tests of its kind. */
    double excess;
    /* For a healthy test, the standard deviations of that from run to run, and from hash to hash;
     * and the excess above which it is slow. */
    double noise, spread, limit;
    bool is_slow;
    uint32_t suspect; /* The one that accounts for it, or RW_NONE. */
} rw_pair_test;

typedef enum { RW_SUSPECT_HOST, RW_SUSPECT_SWITCH, RW_SUSPECT_LINK } rw_suspect_kind;

extern const char *const rw_suspect_kind_names[];

typedef struct {
    rw_suspect_kind kind;
    const char *name;
} rw_named_part;

enum { RW_MAX_ALTERNATIVES = 1024 };

typedef struct {
    rw_named_part part;
    const char *evidence;
    double share; /* Of the expected bandwidth, what the slow tests that it accounts for reach. */
    uint32_t slow_tests;
    /* The parts that account for those tests as well. The count also has those past the limit. */
    rw_named_part *alternatives;
    uint32_t alternative_count;
    const char *next_test; /* What would tell them apart, or NULL if there are none. */
} rw_suspect;

typedef enum {
    RW_PAIRS_NORMAL,
    RW_PAIRS_SCATTERED, /* Some tests are slow, but no part accounts for them. */
    RW_PAIRS_SLOW,
    RW_PAIRS_FAILED
} rw_pairs_verdict;

/* The caller sets the first block of fields, and zeroes the rest. */
typedef struct {
    rw_scenario_source source;
    const char *folder;
    rw_collective collective; /* Only its tests are read; RW_COLLECTIVES for all. */

    bool interrupted; /* If set, the other results are incomplete. */
    rw_scenario *design;
    rw_plan plan;
    const char **host_names; /* By host of the fabric, as the logs have them; NULL if untested. */
    uint32_t tested_hosts;
    RW_VECTOR(rw_pair_test) tests;
    RW_VECTOR(rw_suspect) suspects; /* The likeliest first. */
    rw_pairs_verdict verdict;
    RW_VECTOR(const char *) findings; /* Sentences; the first is the verdict. */
    rw_arena arena;
} rw_pair_study;

/* The study must be freed even after a failure. */
rw_status rw_study_pairs(rw_pair_study *study, const rw_run_options *options, rw_diag *diag);
void rw_pair_study_free(rw_pair_study *study);

/* The share of its expected bandwidth that a test reached. */
static inline double rw_test_share(const rw_pair_test *test) {
    return test->failure ? 0 : exp(-test->excess);
}

/* In GB/s, as nccl-tests prints it; 0 for a time of 0. */
static inline double rw_test_bandwidth(const rw_pair_test *test, rw_time time) {
    return time ? (double)test->size / (double)time * 1e3 *
                      rw_bus_factor(test->collective, test->ranks)
                : 0;
}

typedef struct {
    char text[256];
} rw_host_list;

/* Such as "node1 and node7", or "node1, node2 and 14 more hosts". */
rw_host_list rw_hosts_of_test(const rw_pair_study *study, const rw_pair_test *test);

#endif
