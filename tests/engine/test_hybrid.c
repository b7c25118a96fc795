/* The hybrid engine against its judge, the packet engine, and against arithmetic. */
#include <math.h>

#include "base/random.h"
#include "engine/hybrid/haste.h"
#include "engine/hybrid/shrinking.h"
#include "sim/simulate.h"
#include "support.h"
#include "switching/marking.h"

#define NARROW "fabric: {hosts: 16, hosts_per_leaf: 4, spines: 2, " TIMING "}\n"

/* A fifth of a window cannot fill the link, which the flow engine sees as idle. */
static void a_control__acts_where_no_link_is_contended(void **state) {
    const char *scenario = "fabric: {hosts: 2, " TIMING "}\n"
                           "network: {stack: uec, max_window: 0.2, " PACKETS "}\n"
                           "jobs: [{flows: [{from: 0, to: 1, size: 12GB}]}]";
    double packets = time_on("packet", scenario);
    assert_between(time_on("flow", scenario) / packets, 0, 0.5);
    assert_near(time_on("hybrid", scenario), packets, 0.02);
}

static void contention__costs_what_it_does_as_packets(void **state) {
    static const char *const stacks[] = {"spectrum-x", "uec"};
    for (size_t i = 0; i < RW_LENGTH(stacks); i++) {
        char scenario[256] = "";
        rw_append(scenario, sizeof scenario,
                  NARROW "network: {stack: %s}\njobs: [{pattern: permutation, size: 1GB}]",
                  stacks[i]);
        double packets = time_on("packet", scenario);
        assert_near(time_on("hybrid", scenario), packets, 0.06);
    }
}

/* However slowly a flow goes, its first cable carries its packets once. */
static void links__count_bytes_and_not_the_time_that_they_were_held(void **state) {
    const trial *t = run("engine: hybrid\n" NARROW "network: {stack: roce, " PACKETS "}\n"
                         "jobs: [{pattern: incast, size: 409.6MB, gpus: 0-4}]");
    assert_near(link_between(t, "gpu1", "leaf0")->bytes, 1e5 * 4160, 0.02);
    assert_int_equal(t->result.counters[RW_DATA_PACKETS], 4e5);
    assert_true(t->result.counters[RW_MARKS] > 0 &&
                link_between(t, "leaf0", "gpu0")->max_queue > 0);
    assert_int_equal(t->diag.warning_count, 0);
}

/* The ring sends 127 x 64 MiB, which is 2,080,768 packets. The quiet budget is 24% of that. */
static void paced_collectives__take_few_samples_unless_they_contend(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 128, hosts_per_leaf: 8, spines: %d}\nnetwork: {stack: uec}\n"
        "jobs: [{collective: allgather, size: 64MiB, algorithm: ring, placement: random}]";
    double packets = time_us(run(format, "packet", 16));
    const trial *t = run(format, "hybrid", 16);
    assert_between(t->result.packet_share, 0.1, 0.25);
    assert_near(time_us(t), packets, 0.06);
    assert_true(run(format, "hybrid", 1)->result.packet_share > 0.5);
}

/* Rings that collide by their hashes. Each collective is too short for DCQCN to recover in. */
static void cuts__carry_over_to_later_collectives(void **state) {
    const char *scenario =
        "fabric: {gpu: ideal, hosts: 32, hosts_per_leaf: 8, spines: 4}\nnetwork: {stack: roce}\n"
        "jobs: [{collective: allreduce, algorithm: ring, size: 32MiB, gpus: '0-31:2', placement: "
        "random, repeat: 12}, {collective: alltoall, size: 32MiB, gpus: '1-31:2', repeat: 16}]";
    double packets = time_on("packet", scenario);
    assert_between(time_on("flow", scenario) / packets, 0, 0.85);
    assert_near(time_on("hybrid", scenario), packets, 0.1);
}

/* A ring of n ranks has n - 1 steps in a round, and each moves 1/n of the buffer for each rank. */
static void a_shrunken_ring__moves_its_share_in_whole_steps(void **state) {
    for (uint32_t seed = 0; seed < 24; seed++) {
        rw_rng rng = {seed};
        uint32_t hosts = 4U << rw_rng_below(&rng, 4), size = 8U << rw_rng_below(&rng, 8);
        bool is_hastened = seed % 2;
        rw_call call = *load("fabric: {gpu: %s, topology: spectrum-x, hosts: %u}\n"
                             "jobs: [{collective: allgather, algorithm: ring, size: %uMiB}]",
                             seed % 4 < 2 ? "ideal" : "H100", hosts, size)
                            ->scenario->model.workload.calls.items;
        double least = rw_least_call_scale(&call, is_hastened);
        double scale = least + (1 - least) * rw_rng_unit(&rng), sent = 0;
        rw_arena arena = {0};
        double payload = rw_shrink_call(&call, scale, is_hastened ? scale : 0, &arena);
        for (uint32_t channel = 0; channel < call.schedule.channels; channel++)
            for (uint32_t step = 0; step < call.schedule.steps; step++)
                sent += (double)rw_schedule_step(&call.schedule, 5, channel, step).sent.bytes;
        assert_near(payload, scale * size * RW_MIB * (8 * hosts - 1), 0.04);
        assert_near(8 * hosts * sent, payload, 0.001);
        rw_arena_free(&arena);
    }
}

/* At a quarter of the scale, thresholds of 400 KB and 800 KB with a chance of 0.1 become 100 KB and
 * 200 KB with a chance of 0.4. */
static void haste__scales_thresholds_and_leaves_the_model_alone(void **state) {
    const rw_network_settings *whole =
        &load(NARROW "network: {stack: roce, ecn: [400KB, 800KB], ecn_probability: 0.1}\n"
                     "jobs: [{pattern: shift, size: 1}]")
             ->scenario->model.network;
    rw_network_settings network = *whole;
    rw_arena arena = {0};
    assert_true(rw_hasten_control(&network, (rw_haste){0.25, 1, 1}, &arena));
    rw_marker marker = rw_marker_for(&network.switching, (rw_port_scale){RW_GBPS, RW_US}, false);
    assert_true(marker.low == 100000 && marker.high == 200000);
    assert_near(marker.slope * 100000, 0.4, 1e-9);
    const rw_param *row = whole->transport.congestion->module.params->rows;
    while (strcmp(row->name, "increase_period") != 0)
        row++;
    assert_int_equal(
        *(const rw_time *)((const char *)network.transport.congestion_params + row->offset),
        75 * RW_US);
    assert_int_equal(
        *(const rw_time *)((const char *)whole->transport.congestion_params + row->offset),
        300 * RW_US);
    rw_arena_free(&arena);
}

/* Such low thresholds rule trains out. */
static void cuts_that_outlast_the_samples__get_a_warning(void **state) {
    const trial *t = run("engine: hybrid\n" NARROW "network: {stack: roce, ecn: [40KB, 160KB]}\n"
                         "jobs: [{pattern: incast, size: 5GB, gpus: 0-4}]");
    assert_contains(t->diag.warnings[0], "dcqcn cut rates");
}

static void samples__do_not_grow_with_repeats(void **state) {
    static const char *const format = "engine: hybrid\n" NARROW "network: {stack: uec}\n"
                                      "jobs: [{collective: alltoall, size: 1MiB, repeat: %u}]";
    double few = run(format, 1000)->result.packet_share * 1000;
    assert_near(run(format, 20000)->result.packet_share * 20000, few, 0.01);
}

static void write_random_scenario(uint32_t seed) {
    static const char *const stacks[] = {"roce", "hpn", "solar",      "spectrum-x",
                                         "gse",  "uec", "infiniband", "mrc"};
    static const char *const jobs[] = {
        "{collective: allreduce, size: 2MiB, repeat: 3}",
        "{collective: alltoall, size: 1MiB, placement: random}",
        "{collective: broadcast, size: 3MB, start: 40us}",
        "{collective: barrier, repeat: 5}",
        "{pattern: incast, size: 300KB}",
        "{pattern: poisson, cdf: sizes.txt, load: 20%, duration: 300us}",
        ("{model: {layers: 2, hidden: 256, heads: 4, sequence: 256, vocabulary: 512}, "
         "parallel: {pipeline: 2}, microbatches: 3}")};
    static const char *const faults[] = {
        "", "", "{link: [leaf0, spine0], kind: slow, rate: 25Gbps, at: 20us}",
        "{link: [leaf0, spine1], kind: loss, share: 0.1%}",
        "{switch: spine0, kind: down, at: 30us, until: 200us}"};
    rw_rng rng = {seed};
    uint32_t draws[6];
    for (size_t i = 0; i < RW_LENGTH(draws); i++)
        draws[i] = rw_rng_below(&rng, 840);
    char text[1024] = "";
    rw_append(text, sizeof text,
              "engine: hybrid\nfabric: {hosts: 8, hosts_per_leaf: 2, spines: 2, gpus_per_host: %u, "
              "gpu: %s}\nnetwork: {stack: %s}\njobs: [%s, %s]\nfaults: [%s]",
              1 + draws[0] % 2, draws[1] % 2 ? "ideal" : "H100",
              stacks[draws[2] % RW_LENGTH(stacks)], jobs[draws[3] % RW_LENGTH(jobs)],
              jobs[draws[4] % RW_LENGTH(jobs)], faults[draws[5] % RW_LENGTH(faults)]);
    write_file("sizes.txt", "1000 0\n20000 50\n400000 100\n");
    write_file("s.yaml", text);
}

/* Each run also checks that no job beats its bound, and that all bytes arrive. */
static void any_scenario__gives_the_same_bytes_on_any_threads(void **state) {
    for (uint32_t seed = 0; seed < 40; seed++) {
        write_random_scenario(seed);
        const trial *t = run_file("s.yaml", 1);
        uint64_t drops = 0;
        for (int reason = 0; reason < RW_DROP_REASONS; reason++)
            drops += t->result.drops[reason];
        assert_int_equal(t->result.counters[RW_DROPPED], drops);
        char *one = all_output(t), *three = all_output(run_file("s.yaml", 3));
        assert_string_equal(one, three);
        free(one);
        free(three);
    }
}

/* Without retries the flow ends at its first timeout, which flows alone never meet. */
static void a_sample_that_stalls__stalls_its_job(void **state) {
    const trial *t = run("engine: hybrid\nfabric: {hosts: 2, " TIMING "}\n"
                         "network: {" PLAIN ", retries: 0}\n"
                         "jobs: [{flows: [{from: 0, to: 1, size: 4MB}]}]\n"
                         "faults: [{kind: loss, link: [gpu0, leaf0], share: 30%%}]");
    assert_contains(t->result.jobs[0].reason, "stalled in a sample");
}

/* The spine dies just as a run ends, and the next one waits out a timeout of 67 ms. DCQCN costs far
 * less here than a second one would. */
static void a_fault_between_two_runs__costs_its_timeout_once(void **state) {
    const char *scenario =
        "fabric: {gpu: ideal, hosts: 32, hosts_per_leaf: 8, spines: 4}\nnetwork: {stack: roce}\n"
        "jobs: [{collective: allreduce, size: 64MiB, algorithm: ring, placement: random, "
        "repeat: 16}]\nfaults: [{at: 8ms, switch: spine0, kind: down}]";
    double flows = time_on("flow", scenario);
    assert_between(flows, 67e3 + 16 * 7.5e3, 2 * 67e3 + 16 * 7.5e3);
    assert_between(time_on("hybrid", scenario) - flows, -67e3 / 8, 67e3 / 4);
}

/* Routes avoid the spine from 18 ms on, and senders lose some milliseconds as they do. The flow
 * engine has the rest: a ring that three spines carry in place of four. */
static void a_change_of_routes__costs_its_loss_once(void **state) {
    const char *scenario =
        "fabric: {gpu: ideal, hosts: 32, hosts_per_leaf: 8, spines: 4}\nnetwork: {stack: uec}\n"
        "jobs: [{collective: allreduce, size: 64MiB, algorithm: ring, placement: random, "
        "repeat: 16}]\nfaults: [{at: 8ms, switch: spine0, kind: down}]";
    assert_between(time_on("hybrid", scenario) - time_on("flow", scenario), 0, 10e3);
}

/* The windows before and in each fault hold under a tenth of the broadcast. A timeout of 5 ms must
 * not grow with the rest, though more than one window may count it. */
static void a_timeout_in_a_short_window__is_not_scaled_up(void **state) {
    static const char *const faults[] = {"down, at: 100us, until: 2ms",
                                         "flap, period: 1ms, until: 5ms"};
    for (size_t i = 0; i < RW_LENGTH(faults); i++) {
        char scenario[320] = "";
        rw_append(scenario, sizeof scenario,
                  "fabric: {hosts: 4, hosts_per_leaf: 2, spines: 2}\n"
                  "network: {stack: solar, timeout: 5ms, convergence: 500us}\n"
                  "jobs: [{collective: broadcast, size: 400MB}]\n"
                  "faults: [{link: [leaf0, spine0], kind: %s}]",
                  faults[i]);
        assert_between(time_on("hybrid", scenario) - time_on("packet", scenario), -10e3, 20e3);
    }
}

/* Solar moves its pieces off the paths that collide, by more than the flow engine expects. */
static void packets_that_beat_flows__are_believed(void **state) {
    const char *scenario =
        "fabric: {gpu: ideal, topology: spectrum-x, hosts: 16, hosts_per_leaf: 4, spines: 2}\n"
        "network: {stack: solar}\njobs: [{collective: allgather, size: 128MiB, algorithm: ring, "
        "placement: random, repeat: 3}]";
    double packets = time_on("packet", scenario);
    assert_between(time_on("flow", scenario) / packets, 1.1, 2);
    assert_near(time_on("hybrid", scenario), packets, 0.06);
}

/* The flow engine takes a tail to be lost in the 10 us before the routes change, at a cost of 4.3
 * s. The library has sent nothing by then. */
static void a_timeout_that_packets_avoid__is_not_charged(void **state) {
    const char *scenario =
        "fabric: {topology: hpn, hosts: 8, hosts_per_leaf: 4, spines: 1}\n"
        "network: {stack: infiniband}\njobs: [{collective: reduce, size: 1300MB}]\n"
        "faults: [{link: [leaf0, spine0], kind: down}]";
    assert_true(time_on("flow", scenario) > 4e6);
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.06);
}

/* The messages go on for 18 ms. The windows hold a few of those, with a wait of 500 us in one. */
static void a_faults_first_moments__do_not_slow_the_rest(void **state) {
    const char *scenario =
        "fabric: {hosts: 16, hosts_per_leaf: 4, spines: 4}\nnetwork: {stack: spectrum-x}\n"
        "jobs: [{collective: alltoall, size: 900MB}]\n"
        "faults: [{at: 1ms, until: 1500us, switch: spine0, kind: down}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.06);
}

/* The fault ends a window within the third run. Each NIC still has 10 x 15/16 x 200 MB to send, at
 * 50 GB/s, and its ring needs only one of four uplinks. */
static void part_of_a_run__is_not_taken_for_a_whole_one(void **state) {
    const char *scenario =
        "fabric: {hosts: 16, hosts_per_leaf: 4, spines: 4, gpu: ideal}\nnetwork: {stack: "
        "uec, " PACKETS "}\n"
        "jobs: [{collective: allgather, size: 200MB, repeat: 10}]\n"
        "faults: [{at: 10ms, until: 20ms, link: [leaf0, spine0], kind: blackhole}]";
    assert_between(time_on("hybrid", scenario) / (10 * 15.0 / 16 * 4e3 * 4160 / 4096), 1, 1.06);
}

static void a_pipelines_drain__is_not_scaled_up(void **state) {
    const char *scenario =
        "fabric: {hosts: 32, hosts_per_leaf: 8, spines: 8}\nnetwork: {stack: infiniband}\n"
        "jobs: [{collective: allreduce, algorithm: tree, size: 128MB, repeat: 2}]";
    assert_near(time_on("hybrid", scenario), time_on("packet", scenario), 0.02);
}

/* The ring has one connection on an uplink, and so as a flow a small share of it. */
static void tenants__keep_the_times_of_their_miniature(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 16, hosts_per_leaf: 4, spines: 1, gpu: ideal}\n"
        "network: {stack: infiniband}\n"
        "jobs: [{collective: allgather, size: 256MB, repeat: 2, gpus: '0-15:2'}, "
        "{collective: alltoall, size: 512MB, repeat: 2, gpus: '1-15:2'}]";
    const trial *t = run(format, "packet");
    double ring = (double)t->result.jobs[0].time, both = time_us(t);
    double bytes = (double)link_between(t, "gpu0", "leaf0")->bytes;
    t = run(format, "hybrid");
    assert_near((double)t->result.jobs[0].time, ring, 0.02);
    assert_near(time_us(t), both, 0.02);
    assert_near(link_between(t, "gpu0", "leaf0")->bytes, bytes, 0.02);
}

static bool stop_at_once(void *context, rw_time now, double share) {
    return false;
}

static void an_interrupt__ends_the_samples_and_the_run(void **state) {
    write_file("s.yaml", "engine: hybrid\n" NARROW "jobs: [{pattern: permutation, size: 1TB}]");
    const trial *t =
        run_file_with("s.yaml", (rw_run_options){.threads = 2, .report = stop_at_once});
    assert_true(t->result.interrupted && !t->result.completed);
}

static void auto__takes_it_for_large_work(void **state) {
    static const char *const format = NARROW "jobs: [{pattern: permutation, size: %s}]";
    assert_int_equal(load(format, "1MB")->scenario->model.engine, RW_PACKET_ENGINE);
    assert_int_equal(load(format, "1TB")->scenario->model.engine, RW_HYBRID_ENGINE);
}

RUN_TESTS(
    TEST(cuts__carry_over_to_later_collectives),
    TEST(a_shrunken_ring__moves_its_share_in_whole_steps),
    TEST(haste__scales_thresholds_and_leaves_the_model_alone),
    TEST(a_sample_that_stalls__stalls_its_job), TEST(a_control__acts_where_no_link_is_contended),
    TEST(contention__costs_what_it_does_as_packets),
    TEST(links__count_bytes_and_not_the_time_that_they_were_held),
    TEST(samples__do_not_grow_with_repeats), TEST(a_fault_between_two_runs__costs_its_timeout_once),
    TEST(a_change_of_routes__costs_its_loss_once), TEST(packets_that_beat_flows__are_believed),
    TEST(a_timeout_in_a_short_window__is_not_scaled_up),
    TEST(any_scenario__gives_the_same_bytes_on_any_threads),
    TEST(a_timeout_that_packets_avoid__is_not_charged),
    TEST(a_faults_first_moments__do_not_slow_the_rest),
    TEST(part_of_a_run__is_not_taken_for_a_whole_one), TEST(a_pipelines_drain__is_not_scaled_up),
    TEST(tenants__keep_the_times_of_their_miniature),
    TEST(an_interrupt__ends_the_samples_and_the_run), TEST(auto__takes_it_for_large_work),
    TEST(paced_collectives__take_few_samples_unless_they_contend),
    TEST(cuts_that_outlast_the_samples__get_a_warning))
