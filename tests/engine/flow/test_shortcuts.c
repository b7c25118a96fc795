/* Each shortcut of the flow engine against a run that cannot take it, on seeded random cases. */
#include "engine/flow/engine.h"
#include "engine/flow/max_min.h"
#include "sim/simulate.h"
#include "support.h"
#include "workload/lockstep.h"

#define PICK(rng, ...)                            \
    pick(rng, (const char *const[]){__VA_ARGS__}, \
         sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *))

static const char *pick(rw_rng *rng, const char *const *words, size_t count) {
    return words[rw_rng_below(rng, (uint32_t)count)];
}

enum { TASKS = 3, CONNECTIONS = 6, PATHS = 4 };

/* Connections among two senders and two receivers, each with two ports. With `own_link`, each path
 * also has a link of its own that never fills, so that none can be merged. */
static rw_load_profile *random_profile(rw_profile_builder *builder, rw_rng *rng,
                                       uint32_t *own_link) {
    for (uint32_t connection = 0; connection < CONNECTIONS; connection++) {
        uint32_t from = 2 * rw_rng_below(rng, 2), to = 4 + 2 * rw_rng_below(rng, 2),
                 first = rw_rng_below(rng, 2);
        double bytes = 1000 + rw_rng_below(rng, 9000);
        for (uint32_t path = 0; path < PATHS; path++) {
            uint32_t port = rw_rng_below(rng, 8) ? (first + path) % 2 : 0;
            rw_builder_open_subflow(builder, path == 0);
            rw_builder_add_load(builder, from + port, bytes);
            rw_builder_add_load(builder, to + port, bytes);
            if (own_link)
                rw_builder_add_load(builder, (*own_link)++, 1e-3);
        }
    }
    return rw_builder_finish(
        builder, (rw_load_profile){.largest_bytes = 1000 + rw_rng_below(rng, 9000), .max_rate = 1});
}

/* Returns the number of subflows. */
static uint32_t solve_random_tasks(rw_links *links, uint64_t seed, bool merges, double *rates) {
    rw_profile_builder builder = {.links = links};
    rw_max_min_solver solver = {.links = links};
    rw_rng rng = {seed};
    uint32_t own_link = 8, subflows = 0;
    for (int i = 0; i < TASKS; i++)
        assert_true(RW_PUSH(
            solver.tasks, (rw_solver_task){.profile = random_profile(&builder, &rng,
                                                                     merges ? NULL : &own_link)}));
    assert_true(rw_max_min_solve(&solver, true));
    for (size_t i = 0; i < solver.tasks.count; i++) {
        rates[i] = solver.tasks.items[i].rate;
        subflows += solver.tasks.items[i].profile->subflow_count;
        free(solver.tasks.items[i].profile);
    }
    rw_max_min_free(&solver);
    rw_builder_free(&builder);
    return subflows;
}

static void merged_subflows__get_the_same_rates(void **state) {
    const trial *t = load("fabric: {hosts: 128, " TIMING "}\njobs: [{collective: barrier}]");
    rw_links links;
    assert_true(rw_links_init(&links, &t->scenario->model, false));
    uint32_t kept = 0, cases = 200;
    for (uint64_t seed = 0; seed < cases; seed++) {
        double merged[TASKS] = {0}, apart[TASKS] = {0};
        kept += solve_random_tasks(&links, seed, true, merged);
        assert_int_equal(solve_random_tasks(&links, seed, false, apart),
                         TASKS * CONNECTIONS * PATHS);
        for (int i = 0; i < TASKS; i++)
            assert_near(merged[i], apart[i], 1e-5);
    }
    /* Merging only the paths of a connection would leave two for each. */
    assert_true(kept < cases * TASKS * CONNECTIONS * 2 * 9 / 10);
    rw_links_free(&links);
}

static double bytes_on_links(const trial *t, uint32_t stride) {
    double bytes = 0;
    for (uint32_t port = 0; port < rw_port_count(&t->scenario->model.fabric); port += stride)
        bytes += (double)t->result.links[port].bytes;
    return bytes;
}

static const trial *run_alltoalls(const char *setting, const unsigned *sizes, unsigned count) {
    char rows[512] = "";
    rw_append(rows, sizeof rows, "MICRO\n%u\n", count);
    for (unsigned i = 0; i < count; i++)
        rw_append(rows, sizeof rows, "row -1 0 NONE 0 0 NONE 0 0 ALLTOALL %u 0\n", sizes[i]);
    write_file("rows.txt", rows);
    return run("engine: flow\n%s\njobs: [{file: rows.txt}]", setting);
}

/* 264 GPUs have enough pairs to be routed once for all sizes. The last size does not divide evenly.
 */
static void alltoalls_in_a_row__take_as_long_as_each_alone(void **state) {
    rw_rng rng = {1};
    for (unsigned seed = 0; seed < 4; seed++) {
        char setting[256] = "";
        rw_append(setting, sizeof setting,
                  "seed: %u\nnetwork: {stack: %s, followed_messages: 0}\nfabric: {gpu: %s, "
                  "topology: spectrum-x, hosts: 33, hosts_per_leaf: 16}\n",
                  seed, PICK(&rng, "roce", "uec", "spectrum-x"), seed % 2 ? "ideal" : "H100");
        if (seed >= 2)
            rw_append(setting, sizeof setting,
                      "faults: [{link: [gpu8, leaf0], kind: slow, rate: 100Gbps}]");
        const unsigned sizes[] = {264 * (1 + rw_rng_below(&rng, 4000)),
                                  264 * (1 + rw_rng_below(&rng, 4000000)), 1000001};
        double time = 0, bytes = 0, packets = 0;
        for (unsigned i = 0; i < RW_LENGTH(sizes); i++) {
            const trial *alone = run_alltoalls(setting, &sizes[i], 1);
            time += time_us(alone);
            bytes += bytes_on_links(alone, 7);
            packets += (double)alone->result.counters[RW_DATA_PACKETS];
        }
        const trial *all = run_alltoalls(setting, sizes, RW_LENGTH(sizes));
        /* Only the last one's acknowledgements add to the time. */
        assert_between(time_us(all), time - 20, time + 1e-3);
        assert_near(bytes_on_links(all, 7), bytes, 1e-6);
        assert_near(all->result.counters[RW_DATA_PACKETS], packets, 0);
        assert_int_equal(all->result.traffic.count, 264 * 263);
    }
}

/* Both rings have one shape, and only the second crosses the spines. */
static void calls_of_one_shape__each_have_their_own_delays(void **state) {
    static const char *const gpus[] = {"[0, 1, 2, 3]", "[4, 8, 12, 16]"};
    const char *setting = "engine: flow\nfabric: {hosts: 20, hosts_per_leaf: 4, spines: 4, " TIMING
                          "}\nnetwork: {stack: uec}";
    const char *ring = "collective: allreduce, algorithm: ring, size: 4KB";
    rw_time alone[2];
    for (int i = 0; i < 2; i++)
        alone[i] = run("%s\njobs: [{%s, gpus: %s}]", setting, ring, gpus[i])->result.time;
    assert_true(alone[1] > alone[0] + RW_US * 6 * 2);
    const trial *t =
        run("%s\njobs: [{%s, gpus: %s}, {%s, gpus: %s}]", setting, ring, gpus[0], ring, gpus[1]);
    for (int i = 0; i < 2; i++)
        assert_int_equal(t->result.jobs[i].time, alone[i]);
}

#define EXPERTS                                                                                    \
    "model: {layers: 8, hidden: 2048, heads: 8, sequence: 2048, vocabulary: 8, experts: 16, ffn: " \
    "2048}"
#define DENSE "model: {layers: 8, hidden: 2048, heads: 8, sequence: 2048, vocabulary: 8}"

static void lockstep__changes_a_step_by_under_half_a_percent(void **state) {
    rw_rng rng = {2};
    for (unsigned seed = 0; seed < 16; seed++) {
        bool has_experts = seed % 2;
        char scenario[512] = "";
        rw_append(scenario, sizeof scenario,
                  "engine: flow\nseed: %u\nfabric: {gpu: %s, hosts: 8, gpus_per_host: 4, ", seed,
                  PICK(&rng, "ideal", "H100"));
        rw_append(scenario, sizeof scenario, "topology: %s}\n", PICK(&rng, "hpn", "spectrum-x"));
        rw_append(scenario, sizeof scenario, "network: {followed_messages: 0, stack: %s}\n",
                  has_experts ? PICK(&rng, "hpn", "uec") : PICK(&rng, "roce", "hpn", "uec"));
        rw_append(scenario, sizeof scenario,
                  "jobs: [{%s, parallel: {pipeline: 2, %s}, microbatches: %u}]",
                  has_experts ? EXPERTS : DENSE, has_experts ? "expert: 8" : "tensor: 4",
                  2 + rw_rng_below(&rng, 6));
        rw_job_result each = run("%s", scenario)->result.jobs[0];
        rw_model *model = &load("%s", scenario)->scenario->model;
        model->workload.jobs->allows_lockstep = true;
        rw_choose_lockstep(&model->workload, (rw_disturbances){.keeps_collisions = !has_experts});
        assert_true(model->workload.jobs->in_lockstep);
        static rw_diag diag;
        rw_result result;
        assert_int_equal(rw_simulate(model, &(rw_run_options){.threads = 1}, &result, &diag),
                         RW_OK);
        assert_near(result.jobs[0].time, (double)each.time, 0.005);
        assert_int_equal(result.jobs[0].bytes, each.bytes);
        rw_result_free(&result);
    }
}

static bool is_in_lockstep(const char *stack, const char *job, const char *rest) {
    return load("engine: flow\nfabric: {gpu: H100, topology: spectrum-x, hosts: 9, gpus_per_host: "
                "4}\nnetwork: {stack: %s}\n"
                "jobs: [{gpus: 0-31, microbatches: 4, repeat: 1000, %s%s",
                stack, job, rest)
        ->scenario->model.workload.jobs->in_lockstep;
}

static void lockstep__ends_where_ranks_are_set_apart(void **state) {
    const char *dense = DENSE ", parallel: {tensor: 4}",
               *experts = EXPERTS ", parallel: {expert: 8}";
    assert_true(is_in_lockstep("roce", dense, "}]"));
    assert_true(is_in_lockstep("uec", experts, "}]"));
    assert_false(is_in_lockstep("roce", experts, "}]"));
    for (int slow = 0; slow < 2; slow++) {
        const trial *t = load(
            "engine: flow\nfabric: {topology: custom, links: [[gpu0, a, 100G], [gpu1, a, %s]]}\n"
            "jobs: [{" DENSE ", microbatches: 4, repeat: 4000}]",
            slow ? "50G" : "100G");
        assert_int_equal(t->scenario->model.workload.jobs->in_lockstep, !slow);
    }
    assert_false(is_in_lockstep("uec", dense, ", placement: random}]"));
    assert_false(is_in_lockstep("uec", dense, "}, {gpus: 32-35, collective: barrier}]"));
    assert_false(is_in_lockstep("uec", dense,
                                "}]\nfaults: [{link: [gpu4, leaf0], kind: slow, rate: 1Gbps}]"));
}

/* Ten equal layers of four random rows. 256 ranks pass them 50 times, which is enough to fold. */
static void folded_rows__take_as_long(void **state) {
    rw_rng rng = {3};
    for (unsigned seed = 0; seed < 6; seed++) {
        char layer[512] = "",
             rows[8192] = "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 ep: 8\n40\n",
             setting[256] = "";
        for (int row = 0; row < 4; row++) {
            const char *collective = PICK(&rng, "ALLGATHER", "ALLREDUCE", "ALLTOALL_EP");
            unsigned size = rw_rng_below(&rng, 4) << 22;
            rw_append(layer, sizeof layer, "row -1 %u %s %u 5000 %s %u 0 NONE 0 3000\n",
                      rw_rng_below(&rng, 100000), collective, size, collective, size);
        }
        for (int i = 0; i < 10; i++)
            rw_append(rows, sizeof rows, "%s", layer);
        write_file("rows.txt", rows);
        rw_append(setting, sizeof setting,
                  "engine: flow\nnetwork: {stack: %s, followed_messages: 0}\nfabric: {gpu: %s, "
                  "topology: spectrum-x, hosts: 32}\n%s",
                  PICK(&rng, "roce", "uec"), seed % 2 ? "ideal" : "H100",
                  seed % 3 ? "" : "faults: [{link: [gpu8, leaf0], kind: slow, rate: 100Gbps}]");
        const trial *t = run("%s\njobs: [{file: rows.txt}]", setting);
        rw_job_result once = t->result.jobs[0];
        size_t operations = rw_program_of(t->scenario->model.workload.jobs, 0)->operations.count;
        t = run("%s\njobs: [{file: rows.txt, repeat: 50}]", setting);
        assert_true(5 * rw_program_of(t->scenario->model.workload.jobs, 0)->operations.count <
                    operations);
        assert_near(t->result.jobs[0].time, 50 * (double)once.time, 0.005);
        assert_int_equal(t->result.jobs[0].bytes, 50 * once.bytes);
    }
}

/* 264 ranks have enough pairs for their routing to be scaled from one size to the next. */
static void sizes_that_share_a_cache__take_their_own_times(void **state) {
    for (uint32_t seed = 1; seed <= 6; seed++) {
        rw_rng rng = {seed};
        const char *stack = PICK(&rng, "roce", "uec", "infiniband");
        const char *collective = seed % 2 ? "alltoall" : PICK(&rng, "allreduce", "broadcast");
        rw_size_cache cache = {0};
        for (int i = 0; i < 3; i++) {
            uint32_t size =
                264 * (1 + rw_rng_below(&rng, 1 << 6 * (i + 1))) + (seed + (uint32_t)i == 2);
            const trial *t =
                run("engine: flow\nfabric: {gpu: H100, topology: spectrum-x, hosts: 33}\n"
                    "network: {stack: %s}\njobs: [{collective: %s, size: %u}]",
                    stack, collective, size);
            static rw_diag diag;
            rw_run_options options = {.threads = 1};
            rw_engine *engine = NULL;
            rw_result result;
            assert_int_equal(
                rw_engine_create(&t->scenario->model, &options, &result, &engine, &diag), RW_OK);
            assert_int_equal(rw_time_flows(engine, &cache, &diag), RW_OK);
            assert_true(result.jobs->completed);
            assert_near(result.jobs->time, (double)t->result.jobs->time, 1e-6);
            rw_engine_destroy(engine);
            rw_result_free(&result);
        }
        rw_size_cache_free(&cache);
    }
}

RUN_TESTS(TEST(sizes_that_share_a_cache__take_their_own_times),
          TEST(merged_subflows__get_the_same_rates),
          TEST(alltoalls_in_a_row__take_as_long_as_each_alone),
          TEST(calls_of_one_shape__each_have_their_own_delays),
          TEST(lockstep__changes_a_step_by_under_half_a_percent),
          TEST(lockstep__ends_where_ranks_are_set_apart), TEST(folded_rows__take_as_long))
