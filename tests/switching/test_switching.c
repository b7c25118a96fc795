#include "support.h"
#include "switching/adaptive.h"
#include "switching/buffer.h"
#include "switching/marking.h"

static const rw_scenario *scenario_with(const char *network) {
    return load("fabric: {hosts: 16, hosts_per_leaf: 2, hosts_per_pod: 4, " TIMING "}\n"
                "network: {mtu: 4086, header: 64, %s}\njobs: [{collective: barrier}]",
                network)
        ->scenario;
}

/* htsim has 43, 9 and 35 packets on this tree. DCQCN's are 100 and 400 KB for each 25 Gb/s. */
static void defaults__follow_rate_and_round_trip(void **state) {
    const rw_switching *switching = &scenario_with("stack: uec")->model.network.switching;
    rw_marker marker =
        rw_marker_for(switching, (rw_port_scale){100 * RW_GBPS, switching->round_trip}, false);
    assert_int_equal(
        rw_queue_limit(switching, (rw_port_scale){100 * RW_GBPS, switching->round_trip}),
        43 * 4150);
    assert_true(marker.low == 9 * 4150ULL && marker.high == 35 * 4150ULL);
    marker = rw_marker_for(&scenario_with("stack: roce")->model.network.switching,
                           (rw_port_scale){400 * RW_GBPS, RW_US}, false);
    assert_true(marker.low == 1600000 && marker.high == 6400000);
    assert_true(scenario_with("stack: roce")->model.network.transport.timeout >= 67 * RW_MS);
}

/* Halfway between the thresholds, DCQCN's 20% is 10%. */
static void marking__rises_in_a_line(void **state) {
    rw_marker marker = rw_marker_for(&scenario_with("ecn: [100KB, 300KB]")->model.network.switching,
                                     (rw_port_scale){RW_GBPS, RW_US}, false);
    rw_rng rng = {1};
    int marked = 0;
    for (int i = 0; i < 50000; i++) {
        assert_false(rw_should_mark(&marker, 100000, &rng));
        assert_true(rw_should_mark(&marker, 300001, &rng));
        marked += rw_should_mark(&marker, 200000, &rng);
    }
    assert_near(marked, 5000, 0.05);
}

/* 40 m at 100 Gb/s with frames of 9,216 bytes needs 400 ns x 12.5 + 2 x 9,216 at the least, and
 * 394 quanta of 64 bytes for the peer's response. */
static void headroom__covers_the_cable_and_the_frames(void **state) {
    const rw_scenario *s =
        load("fabric: {hosts: 3, host_link: 100G, latency: 200ns, switch_latency: 0}\n"
             "network: {mtu: 9134, header: 82}\njobs: [{collective: barrier}]")
            ->scenario;
    assert_between(rw_pfc_headroom(&s->model.network.switching, &s->model.fabric, 3),
                   23432 + 394 * 64, 2 * 23432 + 394 * 64);
}

/* k queues that all fill settle at alpha B / (1 + k alpha) each. */
static void dynamic_thresholds__share_the_buffer(void **state) {
    for (int queues = 1; queues <= 8; queues *= 2) {
        rw_buffer buffer = {9000000, 9000000, 0.125};
        rw_ingress ingress[8] = {0};
        for (int i = 0; i < queues; i++)
            ingress[i].headroom_limit = 100;
        for (int i = 0; !ingress[0].pausing; i = (i + 1) % queues)
            assert_int_not_equal(rw_lossless_admit(&buffer, &ingress[i], 100), RW_OVERFLOW);
        assert_near(ingress[0].shared, 0.125 * 9000000 / (1 + queues * 0.125), 0.001);
        assert_int_equal(rw_lossless_admit(&buffer, &ingress[0], 100), RW_OVERFLOW);
        assert_false(rw_lossless_release(&buffer, &ingress[0], 100, 1000));
        assert_true(rw_lossless_release(&buffer, &ingress[0], 2000, 1000));
    }
}

static uint32_t grade_from_table(void *queues, uint32_t index) {
    return rw_queue_grade(((const uint64_t *)queues)[index], 1000);
}

static void adaptive__chooses_evenly_within_the_best_grade(void **state) {
    uint64_t queues[] = {4000, 2000, 9000, 3999};
    int chosen[4] = {0};
    rw_rng rng = {1};
    for (int i = 0; i < 10000; i++)
        chosen[rw_choose_adaptively(4, grade_from_table, queues, &rng)]++;
    assert_int_equal(chosen[0] + chosen[2], 0);
    assert_near(chosen[1], 5000, 0.05);
}

/* The scan takes 64 ports at a time. Here the first such part has none of the best. */
static void adaptive__chooses_evenly_among_many_ports(void **state) {
    enum { PORTS = 200, DRAWS = 20000 };
    static const uint32_t best[] = {64, 70, 127, 199};
    uint64_t queues[PORTS];
    int chosen[PORTS] = {0};
    rw_rng rng = {2};
    for (int i = 0; i < PORTS; i++)
        queues[i] = i % 2 ? 4000 : 9000;
    for (int i = 0; i < 4; i++)
        queues[best[i]] = 2000;
    for (int i = 0; i < DRAWS; i++)
        chosen[rw_choose_adaptively(PORTS, grade_from_table, queues, &rng)]++;
    assert_int_equal(chosen[64] + chosen[70] + chosen[127] + chosen[199], DRAWS);
    for (int i = 0; i < 4; i++)
        assert_near(chosen[best[i]], DRAWS / 4.0, 0.05);
}

RUN_TESTS(TEST(adaptive__chooses_evenly_among_many_ports),
          TEST(defaults__follow_rate_and_round_trip), TEST(marking__rises_in_a_line),
          TEST(headroom__covers_the_cable_and_the_frames),
          TEST(dynamic_thresholds__share_the_buffer),
          TEST(adaptive__chooses_evenly_within_the_best_grade))
