/* Workloads that a sample can misjudge, on the hybrid engine against the packet engine. */
#include "sim/simulate.h"
#include "support.h"

#define LONG_CABLES "fabric: {hosts: 32, hosts_per_leaf: 8, spines: 8, latency: 2us}\n"
#define DUAL_PLANE "fabric: {topology: hpn, hosts: 8, hosts_per_leaf: 4, spines: 2, gpu: A100}\n"

/* The chain takes 1 ms to fill, and a run's 8 MB take 160 us of a link. */
static void a_repeated_chain__fills_once(void **state) {
    const char *scenario = LONG_CABLES "network: {stack: uec, followed_messages: 0}\n"
                                       "jobs: [{collective: broadcast, size: 8MB, repeat: 60}]";
    double packets = time_on("packet", scenario);
    assert_between(packets, 1e3 + 60 * 160, 1.5e3 + 60 * 200);
    assert_near(time_on("hybrid", scenario), packets, 0.04);
    assert_near(time_on("flow", scenario), packets, 0.04);
}

/* With several rails, the root's neighbours are at both ends of the chains. */
static void a_repeated_chain__overlaps_its_runs_as_packets_do(void **state) {
    static const char *const hosts[] = {
        "2", "3", "8", "8, nics_per_host: 1", "8, nics_per_host: 2", "8, nics_per_host: 4"};
    for (size_t i = 0; i < RW_LENGTH(hosts); i++) {
        char scenario[RW_MESSAGE_BYTES] = "";
        rw_append(scenario, sizeof scenario,
                  "fabric: {hosts: 8, gpus_per_host: %s}\nnetwork: {stack: uec, "
                  "followed_messages: 0}\njobs: [{collective: reduce, size: 8MB, repeat: 20}]",
                  hosts[i]);
        assert_near(time_on("flow", scenario), time_on("packet", scenario), 0.08);
    }
}

/* A run's latency is many times its period here. */
static void small_repeated_collectives__keep_the_period_of_packets(void **state) {
    static const char *const jobs[] = {"broadcast", "reduce", "sendrecv"};
    static const char *const fabrics[] = {"hosts: 4, gpus_per_host: 8", "hosts: 16",
                                          "hosts: 4, gpus_per_host: 8, gpu: ideal"};
    for (size_t i = 0; i < RW_LENGTH(jobs) * RW_LENGTH(fabrics); i++) {
        const char *job = jobs[i % RW_LENGTH(jobs)], *fabric = fabrics[i / RW_LENGTH(jobs)];
        char scenario[RW_MESSAGE_BYTES] = "";
        rw_append(scenario, sizeof scenario,
                  "fabric: {%s}\nnetwork: {stack: uec, followed_messages: 0}\n"
                  "jobs: [{collective: %s, size: 64KiB, repeat: 600}]",
                  fabric, job);
        double packets = time_on("packet", scenario);
        assert_near(time_on("hybrid", scenario), packets, 0.03);
        if (!strstr(fabric, "ideal")) /* A binomial tree's phases take turns as flows. */
            assert_near(time_on("flow", scenario), packets, 0.03);
    }
}

/* One at a time, so many runs would take half an hour. A fault that never begins rules batches out.
 */
static void a_billion_repeats__keep_the_period_of_a_few_thousand(void **state) {
    static const char *const jobs[] = {"allreduce", "broadcast", "sendrecv", "alltoall"};
    static const char *const format = "engine: %s\nfabric: {hosts: 4}\nnetwork: {stack: uec, "
                                      "followed_messages: 0}\n"
                                      "jobs: [{collective: %s, size: 64KiB, repeat: %u}]\n%s";
    const char *fault = "faults: [{at: 1h, link: [gpu0, leaf0], kind: down}]";
    for (size_t i = 0; i < 2 * RW_LENGTH(jobs); i++) {
        const char *engine = i % 2 ? "hybrid" : "flow", *job = jobs[i / 2];
        double singly = (double)run(format, engine, job, 5000, fault)->result.jobs[0].time;
        const rw_job_result *many = run(format, engine, job, 1000000000, "")->result.jobs;
        assert_true(many->completed);
        assert_near((double)many->time / 1e9, singly / 5000, 0.002);
    }
}

static void a_shrunken_chains_filling__is_not_scaled_up(void **state) {
    const char *scenario = DUAL_PLANE
        "network: {stack: eflops}\n"
        "jobs: [{collective: reduce, size: 1800MB, gpus: '1-63:2', repeat: 2, placement: random}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.02);
}

/* A few pairs share a link, and the other ranks do not wait for them. */
static void ranks_with_paces_of_their_own__take_the_slowest(void **state) {
    const char *scenario =
        DUAL_PLANE "network: {stack: infiniband}\n"
                   "jobs: [{collective: sendrecv, size: 64MB, repeat: 4, placement: random}]";
    double packets = time_on("packet", scenario);
    assert_between(time_on("flow", scenario) / packets, 0, 0.8);
    assert_near(time_on("hybrid", scenario), packets, 0.06);
}

static void a_short_job__is_sampled_as_well_as_a_long_one(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 32, hosts_per_leaf: 4, spines: 4, gpu: A100}\n"
        "network: {stack: uec}\njobs: [{collective: reduce, size: 200MB, gpus: '0-31:2'}, "
        "{pattern: poisson, cdf: web-search, load: 0.2, duration: 200ms, gpus: '1-31:2'}]";
    double packets = (double)run(format, "packet")->result.jobs[0].time;
    assert_near((double)run(format, "hybrid")->result.jobs[0].time, packets, 0.02);
}

/* The flow engine's first run in the black hole waits for a timeout, and no later one does. */
static void a_lasting_black_hole__costs_each_run_what_it_does_as_packets(void **state) {
    const char *scenario =
        "fabric: {hosts: 32, hosts_per_leaf: 8, spines: 4}\nnetwork: {stack: uec}\n"
        "jobs: [{collective: allreduce, size: 1MiB, placement: random, repeat: 200}]\n"
        "faults: [{link: [leaf0, spine0], kind: blackhole, at: 2ms}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.05);
}

/* A chain takes 900 us to fill, so the log has only ten runs before the fault, of over 300. */
static void a_few_runs_of_a_chain__give_its_period(void **state) {
    const char *scenario =
        "fabric: {hosts: 32, hosts_per_leaf: 8, spines: 4}\nnetwork: {stack: uec}\n"
        "jobs: [{collective: broadcast, size: 1MiB, repeat: 700}]\n"
        "faults: [{link: [gpu3, leaf0], kind: slow, rate: 50Gbps, at: 10ms}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.06);
}

/* A shortened exchange has nothing else to send while its connections find the dead switch. It
 * waits longer than the real one, so the limit is wide. Scaled up, it would be over 4. */
static void learning_dead_paths__is_not_scaled_up(void **state) {
    const char *scenario =
        "fabric: {hosts: 32, hosts_per_leaf: 4, spines: 2, gpu: ideal}\nnetwork: {stack: mrc}\n"
        "jobs: [{collective: alltoall, size: 512MiB}]\n"
        "faults: [{switch: spine0, kind: down, at: 5ms}]";
    assert_between(time_on("hybrid", scenario) / time_on("packet", scenario), 0.8, 3);
}

/* Most of these flows are mice, which no link lists among its users. */
static void short_arrivals__leave_their_bytes_on_the_links(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 16, hosts_per_leaf: 4, spines: 2}\nnetwork: {stack: roce}\n"
        "jobs: [{pattern: poisson, cdf: hadoop, load: 0.3, duration: 5ms}]";
    const rw_result *flows = &run(format, "flow")->result;
    double expected[256] = {0};
    uint32_t ports = rw_port_count(&flows->model->fabric);
    assert_true(ports <= RW_LENGTH(expected));
    for (uint32_t port = 0; port < ports; port++)
        expected[port] = (double)flows->links[port].bytes;
    const rw_result *hybrid = &run(format, "hybrid")->result;
    for (uint32_t port = 0; port < ports; port++) {
        assert_true(expected[port] > 1e6);
        assert_near((double)hybrid->links[port].bytes, expected[port], 1e-4);
    }
}

/* Swift begins with a small window, which the first few of thousands of collectives suffer. */
static void a_slow_start__is_not_charged_to_every_operation(void **state) {
    const char *scenario =
        "fabric: {hosts: 4, gpus_per_host: 8, hosts_per_leaf: 2, spines: 8}\n"
        "network: {stack: uec, congestion: swift}\n"
        "jobs: [{model: {layers: 8, hidden: 256, heads: 16, vocabulary: 8192, sequence: 1024}, "
        "parallel: {tensor: 2}, microbatches: 4, sharding: zero1, tflops: 2000, placement: random, "
        "repeat: 8}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.02);
}

/* The last has 8.4 million packets, and samples get at most 2 million of them. */
static void a_workload_near_its_samples_cost__runs_whole(void **state) {
    static const char *const jobs[] = {
        "collective: alltoall, size: 32MB, repeat: 3",
        "pattern: poisson, cdf: web-search, load: 0.3, duration: 5ms",
        "collective: alltoall, size: 32MB, repeat: 35"};
    for (size_t i = 0; i < RW_LENGTH(jobs); i++) {
        static const char *const format =
            "engine: %s\n" LONG_CABLES "network: {stack: uec}\njobs: [{%s}]";
        bool is_small = i < 2;
        rw_time packets = is_small ? run(format, "packet", jobs[i])->result.time : 0;
        load(format, "hybrid", jobs[i]);
        const rw_result *result = &run_file_with("s.yaml", (rw_run_options){.threads = 1})->result;
        assert_int_equal(result->is_exact, is_small);
        assert_true(is_small ? result->time == packets : result->packet_share < 0.3);
    }
}

/* The budget ends each of several windows after a few steps of a ring. */
static void a_rings_first_steps__are_not_taken_for_its_speed(void **state) {
    const char *scenario =
        "fabric: {hosts: 32, hosts_per_leaf: 8, spines: 4}\nnetwork: {stack: uec}\n"
        "jobs: [{model: {layers: 3, hidden: 2048, heads: 16, vocabulary: 8192, sequence: 1024}, "
        "parallel: {tensor: 1}, microbatches: 1, sharding: fsdp, tflops: 400, placement: random}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.05);
}

/* In the sample, a ring waits between its runs for exchanges that shrank less. */
static void a_wait_between_runs__is_no_part_of_their_period(void **state) {
    const char *scenario =
        "fabric: {topology: spectrum-x, hosts: 8, hosts_per_leaf: 4, spines: 2}\n"
        "network: {stack: infiniband}\njobs: [{model: {layers: 4, hidden: 3328, heads: 16, "
        "vocabulary: 8192, sequence: 2048, ffn: 1024, experts: 32, top_k: 2}, "
        "parallel: {expert: 32}, microbatches: 1, sharding: zero2, tflops: 2000}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.06);
}

static void a_shrunken_exchanges_start_and_end__are_not_scaled_up(void **state) {
    const char *scenario = "fabric: {hosts: 64, hosts_per_leaf: 8, spines: 8}\n"
                           "network: {stack: mrc}\njobs: [{collective: alltoallv, size: 500MB}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.01);
}

/* Source routes never react, and each connection learns of the cable in the first steps. */
static void a_dead_path__is_not_learnt_anew_in_each_sample(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 16, hosts_per_leaf: 4, spines: 4, gpus_per_host: 4, "
        "host_link: 200Gbps, "
        "fabric_link: 400Gbps, gpu: A100}\nnetwork: {stack: mrc}\n"
        "jobs: [{model: {layers: 8, hidden: 256, heads: 16, vocabulary: 8192, sequence: 4096}, "
        "parallel: {tensor: 4, pipeline: 4}, microbatches: 2, sharding: fsdp, tflops: 400, "
        "placement: random, repeat: %d, recompute: full}]\n"
        "faults: [{link: [leaf0, spine0], kind: down}]";
    rw_time packets = run(format, "packet", 6)->result.time;
    packets -= run(format, "packet", 3)->result.time;
    rw_time hybrid = run(format, "hybrid", 6)->result.time;
    hybrid -= run(format, "hybrid", 3)->result.time;
    assert_near((double)hybrid, (double)packets, 0.04);
}

/* A timeout of 67 ms spans several cycles of 15 ms, and none of 10 s. */
static void timeouts_that_outlast_a_flap__take_every_packet(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 16, hosts_per_leaf: 4, spines: 2, gpu: ideal}\n"
        "network: {stack: roce, congestion: dctcp}\njobs: [{collective: allreduce, "
        "algorithm: halving-doubling, size: 400MB, placement: random}]\n"
        "faults: [{at: 5ms, link: [leaf0, spine0], kind: flap, period: %s}]";
    rw_time packets = run(format, "packet", "15ms")->result.time;
    assert_int_equal(run(format, "hybrid", "15ms")->result.time, packets);
    assert_between(run(format, "hybrid", "10s")->result.packet_share, 0, 0.9);
}

/* Routes leave the cable after 10 us. The jobs take a few milliseconds, and a timeout 4.3 s. */
static void prompt_routes__spare_sprayed_packets_a_timeout(void **state) {
    static const char *const jobs[] = {"allreduce, algorithm: tree, size: 10MB",
                                       "alltoall, size: 20MB"};
    for (uint32_t i = 0; i < 12; i++) {
        char scenario[320] = "";
        rw_append(scenario, sizeof scenario,
                  "fabric: {hosts: 16, hosts_per_leaf: 4, spines: 4}\nnetwork: {stack: %s}\n"
                  "jobs: [{collective: %s, repeat: 4, placement: random}]\n"
                  "faults: [{at: %uus, link: [leaf0, spine0], kind: down}]",
                  i % 2 ? "gse" : "infiniband", jobs[i / 2 % 2], 300 + 83 * (i / 4));
        double packets = time_on("packet", scenario);
        assert_between(time_on("hybrid", scenario) - packets, -1.5e3, 1.5e3);
        assert_between(time_on("flow", scenario) - packets, -1.5e3, 1.5e3);
    }
}

/* A sample that lies within the black hole must see it end too. */
static void a_repair__ends_a_samples_waits(void **state) {
    const char *scenario =
        "fabric: {topology: spectrum-x, gpu: H100, hosts: 16, hosts_per_leaf: 4, spines: 2}\n"
        "network: {stack: spectrum-x}\n"
        "jobs: [{model: {layers: 8, hidden: 256, heads: 16, vocabulary: 8192, sequence: 1024}, "
        "parallel: {tensor: 2, pipeline: 1}, microbatches: 4, sharding: none, tflops: 400, "
        "placement: random}]\n"
        "faults: [{at: 6536us, until: 10218us, link: [leaf0, spine0], kind: blackhole}]\n";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.06);
}

/* Without a pause the flows run only once, and with one twice. */
static void a_pause__changes_nothing_for_arrivals(void **state) {
    for (uint32_t seed = 1; seed <= 4; seed++) {
        const trial *whole =
            run("engine: hybrid\nseed: %u\nfabric: {hosts: 16, hosts_per_leaf: 4, spines: 2}\n"
                "network: {stack: %s}\n"
                "jobs: [{pattern: poisson, cdf: web-search, load: 0.3, duration: 50ms}]",
                seed, seed % 2 ? "uec" : "roce");
        rw_run_options options = {.threads = 1, .always_samples = true};
        trial paused = {0};
        rw_engine *engine = NULL;
        assert_between(whole->result.packet_share, 0.1, 0.9);
        assert_int_equal(rw_engine_create(&whole->scenario->model, &options, &paused.result,
                                          &engine, &paused.diag),
                         RW_OK);
        assert_int_equal(engine->ops->run_until(engine, RW_MS, RW_STOP_AT_LIMIT, &paused.diag),
                         RW_OK);
        assert_int_equal(engine->now, RW_MS);
        assert_int_equal(rw_engine_finish(&engine, &options, &paused.result, &paused.diag), RW_OK);
        char *expected = all_output(whole), *found = all_output(&paused);
        assert_string_equal(found, expected);
        free(expected);
        free(found);
        rw_result_free(&paused.result);
    }
}

RUN_TESTS(TEST(a_repeated_chain__fills_once),
          TEST(a_repeated_chain__overlaps_its_runs_as_packets_do),
          TEST(small_repeated_collectives__keep_the_period_of_packets),
          TEST(a_billion_repeats__keep_the_period_of_a_few_thousand),
          TEST(short_arrivals__leave_their_bytes_on_the_links),
          TEST(a_lasting_black_hole__costs_each_run_what_it_does_as_packets),
          TEST(a_few_runs_of_a_chain__give_its_period), TEST(learning_dead_paths__is_not_scaled_up),
          TEST(a_shrunken_chains_filling__is_not_scaled_up),
          TEST(ranks_with_paces_of_their_own__take_the_slowest),
          TEST(a_short_job__is_sampled_as_well_as_a_long_one),
          TEST(a_slow_start__is_not_charged_to_every_operation),
          TEST(a_workload_near_its_samples_cost__runs_whole),
          TEST(a_rings_first_steps__are_not_taken_for_its_speed),
          TEST(a_dead_path__is_not_learnt_anew_in_each_sample),
          TEST(a_wait_between_runs__is_no_part_of_their_period),
          TEST(a_shrunken_exchanges_start_and_end__are_not_scaled_up),
          TEST(timeouts_that_outlast_a_flap__take_every_packet),
          TEST(prompt_routes__spare_sprayed_packets_a_timeout),
          TEST(a_repair__ends_a_samples_waits), TEST(a_pause__changes_nothing_for_arrivals))
