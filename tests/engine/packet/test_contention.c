/* What queues, pauses, marks and losses do to flows. */
#include "result/reasons.h"
#include "sim/simulate.h"
#include "support.h"

#define INCAST(network, size)                                                                 \
    run("fabric: {hosts: 9, " TIMING "}\nnetwork: {%s}\njobs: [{pattern: incast, size: " size \
        "}]",                                                                                 \
        network)

/* Eight senders share one port equally, so each stands for 7/8 of the time. */
static void pfc__loses_nothing_and_keeps_the_port_busy(void **state) {
    const trial *t = INCAST(PLAIN ", buffer: 1MB", "10MB");
    assert_true(t->result.counters[RW_PAUSES] > 0 && t->result.counters[RW_DROPPED] == 0);
    assert_between(time_us(t) / (8 * wire_us(10000000, 100)), 1, 1.002);
    assert_near(rw_to_us(link_between(t, "gpu3", "leaf0")->paused), time_us(t) * 7 / 8, 0.02);
    assert_int_equal(t->result.bottleneck,
                     port_between(&t->scenario->model.fabric, "leaf0", "gpu0"));
    assert_between(link_between(t, "leaf0", "gpu0")->max_queue, 100000, 1000000);
}

static void pfc__without_its_headroom_drops_and_says_so(void **state) {
    const trial *t = INCAST(PLAIN ", buffer: 100KB, timeout: 1ms", "200KB");
    assert_contains(t->diag.warnings[0], "PFC headroom");
    assert_true(t->result.completed && t->result.drops[RW_DROP_HEADROOM] > 0);
}

/* A flow that shares a cable with one of three incast senders is paused with it, and gets 1/3. */
static void pfc__has_victims(void **state) {
    const trial *t =
        run("fabric: {topology: custom, " TIMING
            ", links: [[gpu0, b], [gpu1, b], [gpu2, a], [gpu3, a], "
            "[a, b], [b, gpu4], [b, gpu5]]}\nnetwork: {" PLAIN ", buffer: 1MB}\njobs:\n"
            "- {pattern: incast, gpus: [4, 0-2], size: 20MB}\n"
            "- {flows: [{from: 3, to: 5, size: 10MB}], start: 200us}");
    assert_near(wire_us(10000000, 100) / rw_to_us(t->result.jobs[1].time), 1 / 3.0, 0.05);
}

/* Five switches in a ring, each sending two hops the same way round, close a cycle of buffers. */
static void pfc__deadlock_ends_the_run_and_is_named(void **state) {
    const trial *t = run("fabric: {topology: custom, " TIMING
                         ", links: [[gpu0, a], [gpu1, b], [gpu2, c], [gpu3, d], "
                         "[gpu4, e], [a, b], [b, c], [c, d], [d, e], [e, a]]}\nnetwork: {" PLAIN
                         ", buffer: 200KB}\n"
                         "jobs: [{pattern: shift, distance: 2, size: 100MB}]");
    assert_false(t->result.completed);
    assert_contains(t->result.jobs[0].reason, "PFC deadlock");
    assert_contains(t->result.jobs[0].reason, "unfinished: gpu0 -> gpu2");
}

/* Two arrive for each that leaves, so the queue climbs to 1,000 packets and falls again. */
static void queue_statistics__follow_the_triangle(void **state) {
    const trial *t = run("fabric: {hosts: 3, " TIMING "}\nnetwork: {" PLAIN
                         "}\njobs: [{pattern: incast, size: 4096000}]");
    assert_int_equal(link_between(t, "leaf0", "gpu0")->max_queue, 4160000);
    assert_near(rw_link_mean_queue(&t->result, t->result.bottleneck), 4160000 / 2.0, 0.01);
}

/* One queue alone may take alpha / (1 + alpha) of the buffer. */
static void lossy_queue__keeps_to_its_limit_and_its_threshold(void **state) {
    const char *limits[] = {PLAIN ", recovery: selective, overflow: drop, queue: 300KB", PLAIN
                            ", recovery: selective, overflow: drop, queue: 9MB, buffer: 600KB"};
    for (int i = 0; i < 2; i++) {
        const trial *t = INCAST(limits[i], "1MB");
        assert_true(t->result.completed && t->result.drops[RW_DROP_QUEUE] > 0);
        assert_near(link_between(t, "leaf0", "gpu0")->max_queue, 300000, 0.014);
        assert_int_equal(link_between(t, "leaf0", "gpu0")->dropped, t->result.counters[RW_DROPPED]);
    }
}

static void uec__resends_exactly_what_was_trimmed_and_shares_fairly(void **state) {
    const char *networks[] = {"stack: uec, " PACKETS, "stack: uec, congestion: rccc, " PACKETS,
                              "stack: uec, congestion: nscc-rccc, " PACKETS};
    for (int i = 0; i < 3; i++) {
        const trial *t = INCAST(networks[i], "4MB");
        assert_true(t->result.counters[RW_TRIMS] > 0 && t->result.counters[RW_DROPPED] == 0);
        assert_int_equal(t->result.counters[RW_RETRANSMITTED], t->result.counters[RW_TRIMS]);
        assert_between(time_us(t) / (8 * wire_us(4000000, 100)), 1, 1.03);
        assert_between(t->result.jobs[0].median_flow, 0.85 * (double)t->result.time,
                       (double)t->result.time);
    }
}

/* Credit alone would offer the uplinks four times what they carry. */
static void rccc__guards_an_oversubscribed_fabric(void **state) {
    const trial *t = run("fabric: {hosts: 32, hosts_per_leaf: 16, spines: 4}\nnetwork: {stack: "
                         "uec, congestion: rccc, " PACKETS "}\n"
                         "jobs: [{pattern: shift, distance: 16, size: 8MB}]");
    assert_between(time_us(t) / (4 * wire_us(8000000, 400)), 1, 1.15);
    assert_between(t->result.counters[RW_TRIMS], 0,
                   0.2 * (double)t->result.counters[RW_DATA_PACKETS]);
}

static void dcqcn__holds_an_incast_without_pauses(void **state) {
    const trial *t = INCAST(PACKETS, "20MB");
    assert_true(t->result.counters[RW_MARKS] > 0 && t->result.counters[RW_PAUSES] == 0);
    assert_between(rw_link_mean_queue(&t->result, t->result.bottleneck), 0, 1600000);
    assert_between(time_us(t) / (8 * wire_us(20000000, 100)), 1, 1.25);
}

/* Some simulators route on only the last of several cables between two switches. Hashing 256
 * entropy values onto four leaves a spread of 11%. */
static void parallel_cables__each_carry_their_share(void **state) {
    const trial *t = run(
        "fabric: {hosts: 8, hosts_per_leaf: 4, spines: 1, links_per_spine: 4, " TIMING "}\n"
        "network: {stack: uec, " PACKETS "}\njobs: [{pattern: shift, distance: 4, size: 10MB}]");
    for (int i = 0; i < 4; i++)
        assert_near(link_between(t, "leaf0", "spine0")[i].bytes, 10.2e6, 0.25);
    assert_between(time_us(t) / wire_us(10000000, 100), 1, 1.15);
}

static uint32_t ports_used(const trial *t, const char *from, const char *to, uint32_t count) {
    uint32_t used = 0;
    for (uint32_t i = 0; i < count; i++)
        used += link_between(t, from, to)[i].bytes >= 4096;
    return used;
}

/* n paths hashed onto 16 links use 16 (1 - (15/16)^n) of them. */
static void ecmp__uses_the_links_that_chance_gives(void **state) {
    const double expected[] = {10.3, 15.7};
    for (int i = 0; i < 2; i++) {
        uint32_t used = 0;
        for (int seed = 0; seed < 40; seed++)
            used += ports_used(
                run("seed: %d\nfabric: {hosts: 32, hosts_per_leaf: 16}\nnetwork: {paths: %d}\n"
                    "jobs: [{pattern: shift, distance: 16, size: 16KiB}]",
                    seed, i ? 4 : 1),
                "leaf0", "spine0", 16);
        assert_near(used / 40.0, expected[i], 0.05);
    }
}

static void shared_hash__leaves_each_spine_one_uplink(void **state) {
    for (int shared = 0; shared < 2; shared++) {
        const trial *t = run(
            "fabric: {hosts: 32, hosts_per_leaf: 4, hosts_per_pod: 16}\n"
            "network: {paths: 16, hash: %s}\njobs: [{pattern: shift, distance: 16, size: 64KiB}]",
            shared ? "shared" : "independent");
        assert_int_equal(ports_used(t, "spine0", "core0", 4), shared ? 1 : 4);
    }
}

static void spraying__fills_the_fabric_and_upsets_only_go_back_n(void **state) {
    const char *format = "fabric: {hosts: 16, hosts_per_leaf: 8, " TIMING
                         "}\njobs: [{pattern: shift, distance: 8, size: 4MB}]";
    const char *balances[] = {"spray", "bitmap", "reps", "adaptive"};
    for (int i = 0; i < 4; i++) {
        const trial *t =
            run("%s\nnetwork: {stack: uec, balance: %s, " PACKETS "}", format, balances[i]);
        assert_between(time_us(t) / wire_us(4000000, 100), 1, i == 0 ? 1.4 : 1.2);
        assert_true(t->result.counters[RW_REORDERED] > 0);
        assert_int_equal(t->result.counters[RW_RETRANSMITTED], t->result.counters[RW_TRIMS]);
    }
    const trial *t = run("%s\nnetwork: {balance: spray}", format);
    assert_true(t->result.completed && t->result.counters[RW_RETRANSMITTED] > 1000);
}

static void both_ports__serve_one_connection(void **state) {
    const char *networks[] = {"stack: uec", "paths: 2", "paths: 1"};
    for (int i = 0; i < 3; i++) {
        const trial *t = run("fabric: {topology: hpn, hosts: 2}\nnetwork: {%s, " PACKETS "}\n"
                             "jobs: [{flows: [{from: 3, to: 11, size: 16MB}]}]",
                             networks[i]);
        assert_between(time_us(t) / wire_us(16000000, i < 2 ? 400 : 200), 1, 1.02);
    }
}

static const trial *over_lossy_cable(const char *loss, const char *network) {
    char topology[120] = "";
    rw_append(topology, sizeof topology,
              "4 2 3\n2 3\n0 2 400Gbps 1us 0\n2 3 400Gbps 2us %s\n3 1 400Gbps 1us 0\n", loss);
    write_file("f", topology);
    return run("fabric: {file: f}\nnetwork: {%s}\njobs: [{flows: [{from: 0, to: 1, size: 40MB}]}]",
               network);
}

/* With 100 packets in flight and 1% lost, go-back-N keeps at most (1 - p) / (1 + 99 p), or half. */
static void loss__costs_go_back_n_a_window_and_selective_a_packet(void **state) {
    double ideal = wire_us(40000000, 400);
    assert_between(ideal / time_us(over_lossy_cable("0.01", PLAIN ", timeout: 50us")), 0.25, 0.55);
    const trial *t = over_lossy_cable("0.01", "stack: uec, overflow: drop, " PACKETS);
    assert_between(ideal / time_us(t), 0.93, 0.99);
    assert_near(t->result.counters[RW_RETRANSMITTED], 98, 0.35);
}

/* The first try and 7 retries each wait 4.096 us x 2^20, by NCCL_IB_TIMEOUT's default. */
static void dead_cable__stalls_with_its_reason(void **state) {
    const trial *t = over_lossy_cable("1", PACKETS);
    assert_false(t->result.completed);
    assert_contains(t->result.jobs[0].reason, "retries exhausted: gpu0 heard nothing from gpu1");
    assert_contains(t->result.jobs[0].reason, "most drops were on switch2 -> switch3");
    assert_near(time_us(t), 8 * 4.096 * (1 << 20), 1e-6);
    assert_false(over_lossy_cable("1", "stack: uec, congestion: rccc")->result.completed);
}

static void a_livelock__is_told_apart_from_silence(void **state) {
    const rw_model *model = &over_lossy_cable("1", PACKETS)->scenario->model;
    rw_result result;
    rw_diag diag = {0};
    assert_int_equal(rw_simulate(model, &(rw_run_options){.threads = 1}, &result, &diag), RW_OK);
    free(result.jobs[0].reason);
    rw_failure failure = {0};
    rw_note_failure(&failure, RW_MS, 0, 1, true);
    assert_int_equal(rw_give_reasons(&result, RW_RAN_OUT, "", &failure, &diag), RW_OK);
    assert_contains(result.jobs[0].reason, "gpu0 had answers from gpu1 but lost the same packet");
    rw_result_free(&result);
}

RUN_TESTS(TEST(a_livelock__is_told_apart_from_silence),
          TEST(pfc__loses_nothing_and_keeps_the_port_busy),
          TEST(pfc__without_its_headroom_drops_and_says_so), TEST(pfc__has_victims),
          TEST(pfc__deadlock_ends_the_run_and_is_named),
          TEST(queue_statistics__follow_the_triangle),
          TEST(lossy_queue__keeps_to_its_limit_and_its_threshold),
          TEST(uec__resends_exactly_what_was_trimmed_and_shares_fairly),
          TEST(rccc__guards_an_oversubscribed_fabric), TEST(dcqcn__holds_an_incast_without_pauses),
          TEST(parallel_cables__each_carry_their_share),
          TEST(ecmp__uses_the_links_that_chance_gives),
          TEST(shared_hash__leaves_each_spine_one_uplink),
          TEST(spraying__fills_the_fabric_and_upsets_only_go_back_n),
          TEST(both_ports__serve_one_connection),
          TEST(loss__costs_go_back_n_a_window_and_selective_a_packet),
          TEST(dead_cable__stalls_with_its_reason))
