/* Jobs that cannot exist, or that are over a limit. */
#include "support.h"

/* The ideal GPU holds any model, and so warns of no lack of memory. */
#define MODEL_JOB "fabric: {hosts: 48, gpu: ideal}\njobs: [{model: {%s}, %s}]"

static void impossible_models__are_refused(void **state) {
    static const char *const cases[][3] = {
        {"preset: llama-7b", "parallel: {tensor: 48}", "does not divide the model's 32 heads"},
        {"preset: mixtral-8x22b", "parallel: {tensor: 3}", "model's 8 kv_heads"},
        {"preset: mixtral-8x7b", "parallel: {expert: 3}", "model's 8 experts"},
        {"preset: llama-7b, ffn: 11001", "parallel: {tensor: 2}", "11001 columns of ffn"},
        {"preset: deepseek-v3, dense_ffn: 99", "parallel: {tensor: 2}", "99 columns of dense_ffn"},
        {"preset: llama-7b, sequence: 1001", "parallel: {tensor: 2}", "sequence_parallel: false"},
        {"preset: llama-7b, kv_heads: 64", "repeat: 1", "kv_heads 64 does not divide"},
        {"preset: llama-7b, heads: 48", "repeat: 1", "heads 48 does not divide hidden 4096"},
        {"preset: mixtral-8x7b, dense_layers: 33", "repeat: 1", "only 32 layers"},
        {"preset: deepseek-v3, layers: 3", "parallel: {expert: 2}", "none has experts"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(refusal(MODEL_JOB, cases[i][0], cases[i][1]), cases[i][2]);
}

static void possible_models__get_no_warning(void **state) {
    static const char *const cases[][2] = {
        {"preset: mixtral-8x7b, kv_heads: 2", "parallel: {tensor: 4}"},
        {"preset: mixtral-8x7b", "parallel: {expert: 4}"},
        {"preset: llama-7b, heads: 48, head_size: 128", "parallel: {tensor: 2}"},
        {"preset: llama-7b, sequence: 1001", "parallel: {tensor: 2}, sequence_parallel: false"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_int_equal(load(MODEL_JOB, cases[i][0], cases[i][1])->diag.warning_count, 0);
}

static void algorithm_that_a_collective_lacks__is_refused(void **state) {
    static const char *const cases[][2] = {{"alltoall", "tree"},
                                           {"alltoallv", "tree"},
                                           {"sendrecv", "ring"},
                                           {"broadcast", "hierarchical"},
                                           {"reduce", "hdrm"}};
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(
            refusal("fabric: {hosts: 4}\njobs: [{collective: %s, algorithm: %s, size: 8}]",
                    cases[i][0], cases[i][1]),
            "cannot run by");
    assert_contains(refusal(MODEL_JOB, "preset: llama-7b", "sharding: zero1, algorithm: hdrm"),
                    "cannot run by 'algorithm: hdrm'");
    assert_contains(
        load(MODEL_JOB, "preset: mixtral-8x7b", "parallel: {expert: 2}, algorithm: tree")
            ->diag.warnings[0],
        "this job's alltoall");
}

/* The first job's file is missing, so a limit is named only if it is checked before any building.
 */
static const char *refuse_after_a_missing_file(const char *job, int count) {
    char jobs[3000] = "";
    for (int i = 0; i < count; i++)
        rw_append(jobs, sizeof jobs, ", %s", job);
    return refusal("fabric: {hosts: 1024, gpus_per_host: 1024, nics_per_host: 1}\n"
                   "jobs: [{file: missing, gpus: 0}%s]",
                   jobs);
}

static void limits_of_all_jobs__are_checked_before_building(void **state) {
    assert_contains(refuse_after_a_missing_file("{collective: barrier}", 64), "ranks in all");
    assert_contains(refuse_after_a_missing_file("{collective: barrier}", 63), "missing");
    assert_contains(refuse_after_a_missing_file("{pattern: shift, size: 1e15}", 1), "2^60 bytes");
    assert_contains(refuse_after_a_missing_file("{collective: reduce, size: 1e12}", 2),
                    "2^60 bytes");
    /* 1,024 GPUs share 400 Gb/s, so that each job makes 50 million flows of 1,000 bytes. */
    const char *poisson = "{pattern: poisson, gpus: 0-1023, size: 1000, load: 1, duration: 1s}";
    assert_contains(refuse_after_a_missing_file(poisson, 2), "1e+08 flows");
}

static void counted_gpus__are_those_that_are_read(void **state) {
    static const char *const lists[] = {"all", "5", "0-47:5", "'1-3, 7, 9-20:4'", "[0-9:3, 40-47]"};
    for (size_t i = 0; i < RW_LENGTH(lists); i++) {
        const rw_scenario *s =
            load("fabric: {hosts: 48}\njobs: [{collective: barrier, gpus: %s}]", lists[i])
                ->scenario;
        assert_int_equal(rw_count_gpus(s->job_settings[0].gpus, &s->model.fabric),
                         s->model.workload.jobs[0].ranks);
    }
}

RUN_TESTS(TEST(impossible_models__are_refused), TEST(possible_models__get_no_warning),
          TEST(algorithm_that_a_collective_lacks__is_refused),
          TEST(limits_of_all_jobs__are_checked_before_building),
          TEST(counted_gpus__are_those_that_are_read))
