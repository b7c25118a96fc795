/* Links that carry the same load are merged, and still each report it. */
#include "engine/flow/symmetry.h"
#include "support.h"

#define SHAPE "hosts: 8, hosts_per_leaf: 2, hosts_per_pod: 4, spines: 4, spine_uplinks: 2, cores: 8"
#define PODS SHAPE ", " TIMING
#define ONE_FLOW                                   \
    "engine: flow\nnetwork: {stack: uec, " PACKETS \
    "}\njobs: [{flows: [{from: 0, to: 7, size: 4096000}]}]\n"

static uint32_t count_distinct_links(const trial *t) {
    const rw_fabric *fabric = &t->scenario->model.fabric;
    uint32_t *representative = rw_find_equivalent_ports(&t->scenario->model), count = 0;
    assert_non_null(representative);
    for (uint32_t port = 0; port < rw_port_count(fabric); port++)
        count += representative[port] == port && fabric->ports[port].device >= fabric->nics &&
                 rw_peer_device(fabric, port) >= fabric->nics;
    free(representative);
    return count;
}

/* Up and down for each of 4 leaves, and for each of 2 pods. */
static void regular_fabric__keeps_a_link_for_each_leaf_and_pod(void **state) {
    assert_int_equal(count_distinct_links(load("fabric: {" PODS "}\n" ONE_FLOW)), 2 * (4 + 2));
}

/* Buildings of 10 kW put the pods, and some of their switches, at different distances. */
static void unequal_lengths__keep_links_equivalent(void **state) {
    const trial *t = load("fabric: {" SHAPE "}\nsite: {building: {megawatts: 0.01}}\n" ONE_FLOW);
    assert_true(!t->scenario->fabric_settings.latency);
    assert_int_equal(count_distinct_links(t), 2 * (4 + 2));
}

/* 1,000 packets of 4,160 bytes go evenly over 4 spines and 8 cores. */
static void merged_links__each_report_their_share(void **state) {
    const trial *t = run("fabric: {" PODS "}\n" ONE_FLOW);
    assert_near(link_between(t, "leaf0", "spine3")->bytes, 4160000 / 4.0, 1e-5);
    assert_near(link_between(t, "core7", "spine7")->bytes, 4160000 / 8.0, 1e-5);
    assert_int_equal(link_between(t, "leaf1", "spine3")->bytes, 0);
}

/* The far leaf's cable from spine4 is dead, so spine0, which leads only there, gets nothing. */
static void fault__sets_apart_the_links_that_lead_to_it(void **state) {
    const trial *t = run("fabric: {" PODS ", remove_links: [[leaf3, spine4]]}\n" ONE_FLOW);
    assert_int_equal(link_between(t, "leaf0", "spine0")->bytes, 0);
    assert_near(link_between(t, "leaf0", "spine3")->bytes, 4160000 / 3.0, 1e-5);
    t = run("fabric: {" PODS "}\nfaults: [{link: [leaf3, spine4], kind: down}]\n" ONE_FLOW);
    assert_int_equal(link_between(t, "spine4", "leaf3")->bytes, 0);
    assert_true(count_distinct_links(t) > 2 * (4 + 2));
}

/* A fault that never begins sets its switch's links apart, and must change nothing else. */
static void merging__changes_no_result(void **state) {
    rw_rng rng = {7};
    for (unsigned seed = 0; seed < 12; seed++) {
        char scenario[512] = "";
        rw_append(scenario, sizeof scenario,
                  "engine: flow\nseed: %u\nnetwork: {stack: %s}\nfabric: {hosts: %u, "
                  "hosts_per_leaf: 2, hosts_per_pod: 4, spines: 3, links_per_spine: %u, "
                  "spine_uplinks: %u, cores: 3}\njobs: [{pattern: permutation, size: 4MB}]\n",
                  seed, seed % 2 ? "uec" : "spectrum-x", 5 + rw_rng_below(&rng, 8),
                  1 + rw_rng_below(&rng, 2), 1 + rw_rng_below(&rng, 4));
        const trial *t = run("%s", scenario);
        double time = time_us(t), bytes = (double)link_between(t, "leaf0", "spine2")->bytes;
        t = run("%sfaults: [{switch: spine0, kind: down, at: 1s}, {switch: spine1, kind: down, at: "
                "1s}, {switch: spine3, kind: down, at: 1s}, {switch: spine4, kind: down, at: 1s}]",
                scenario);
        assert_near(time_us(t), time, 1e-6);
        assert_near(link_between(t, "leaf0", "spine2")->bytes, bytes, 1e-5);
    }
}

RUN_TESTS(TEST(regular_fabric__keeps_a_link_for_each_leaf_and_pod),
          TEST(unequal_lengths__keep_links_equivalent), TEST(merged_links__each_report_their_share),
          TEST(fault__sets_apart_the_links_that_lead_to_it), TEST(merging__changes_no_result))
