/* Which operations meet in the hybrid engine's samples, and which take their corrections. */
#include "base/random.h"
#include "engine/hybrid/company.h"
#include "sim/simulate.h"
#include "support.h"

enum { JOBS = 5, SERIES = 3 * JOBS, OPERATIONS = 40 };

/* Counts over all operations what the sweep keeps track of. */
static rw_company counted_company(const rw_log *log, const rw_operation_span *spans, size_t own) {
    const rw_series_of_runs *series = &log->series.items[spans[own].series];
    rw_time now = spans[own].start;
    bool has_begun[JOBS] = {0}, goes_on[JOBS] = {0};
    rw_company company = 0;
    for (const rw_operation_span *span = spans; span < spans + OPERATIONS; span++) {
        const rw_series_of_runs *other = &log->series.items[span->series];
        has_begun[other->job] |= span->start <= now;
        goes_on[other->job] |= span->end > now;
        if (span->start <= now && span->end > now)
            company |= 1ULL << other->traffic_class & series->longer_classes;
    }
    uint32_t others = 0;
    for (uint32_t job = 0; job < JOBS; job++)
        others += job != series->job && has_begun[job] && goes_on[job];
    static const rw_company doublings[JOBS] = {0, 1, 3, 3, 7};
    return company | doublings[others] << RW_TRAFFIC_CLASSES;
}

static void a_company__has_the_longer_classes_and_the_other_jobs(void **state) {
    rw_model model = {.workload.job_count = JOBS};
    rw_series_of_runs series[SERIES];
    for (uint32_t i = 0; i < SERIES; i++)
        series[i] = (rw_series_of_runs){.packets = 1,
                                        .job = i / 3,
                                        .traffic_class = (uint8_t)i,
                                        .longer_classes = ((1ULL << i % 3) - 1) << (i - i % 3)};
    rw_log log = {&model, .series = {series, SERIES, SERIES}};
    for (uint32_t seed = 0; seed < 200; seed++) {
        rw_rng rng = {seed};
        rw_operation_span spans[OPERATIONS];
        rw_company found[OPERATIONS];
        for (size_t i = 0; i < OPERATIONS; i++) {
            rw_time start = rw_rng_below(&rng, 30), end = start + 1 + rw_rng_below(&rng, 8);
            uint32_t number = rw_rng_below(&rng, SERIES);
            spans[i] = (rw_operation_span){start, i ? end : RW_NEVER, number, &found[i]};
        }
        assert_true(rw_find_companies(&log, spans, OPERATIONS));
        for (size_t i = 0; i < OPERATIONS; i++)
            assert_int_equal(found[i], counted_company(&log, spans, i));
    }
}

/* The incast's pauses hold the first step up for milliseconds, and it ends within that step. */
static void a_job_that_has_ended__slows_no_later_operation(void **state) {
    const char *scenario =
        "fabric: {hosts: 64, hosts_per_leaf: 4, spines: 2}\n"
        "network: {stack: roce, congestion: timely}\n"
        "jobs: [{model: {layers: 8, hidden: 768, heads: 16, vocabulary: 8192, sequence: 1024}, "
        "parallel: {tensor: 2, pipeline: 4}, microbatches: 4, sharding: fsdp, tflops: 2000, "
        "placement: random, repeat: 3, gpus: '0-63:2'}, "
        "{pattern: incast, size: 30MB, gpus: '1-63:2'}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.06);
}

/* Each stage's exchanges meet the other's gradients only as far as its messages allow. */
static void a_pipelines_stages__wait_for_each_other_in_a_sample(void **state) {
    const char *scenario =
        "fabric: {hosts: 32, hosts_per_leaf: 8, spines: 2, gpu: ideal}\n"
        "network: {stack: spectrum-x}\njobs: [{model: {layers: 4, hidden: 2048, heads: 16, "
        "vocabulary: 8192, sequence: 2048, ffn: 1024, experts: 32, top_k: 2}, "
        "parallel: {pipeline: 2, expert: 16}, microbatches: 2, sharding: zero2, tflops: 2000, "
        "placement: random}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.04);
}

/* A release can follow a round of the switches as well as one of the hosts. Long waits for timeouts
 * leave rounds of either kind last. */
static void releases__give_the_same_bytes_on_any_threads(void **state) {
    load("engine: hybrid\nfabric: {hosts: 8, hosts_per_leaf: 4, spines: 1, fabric_link: 1600Gbps}\n"
         "network: {stack: infiniband, timeout: 1s}\njobs: [{model: {layers: 4, hidden: 256, "
         "heads: 4, vocabulary: 1024, sequence: 1024}, microbatches: 2, tflops: 400, "
         "parallel: {pipeline: 4}, repeat: 100, placement: random}]\n"
         "faults: [{link: [leaf0, spine0], kind: loss, share: 0.003}]");
    char *one = all_output(run_file("s.yaml", 1)), *three = all_output(run_file("s.yaml", 3));
    assert_string_equal(one, three);
    free(one);
    free(three);
}

RUN_TESTS(TEST(releases__give_the_same_bytes_on_any_threads),
          TEST(a_company__has_the_longer_classes_and_the_other_jobs),
          TEST(a_job_that_has_ended__slows_no_later_operation),
          TEST(a_pipelines_stages__wait_for_each_other_in_a_sample))
