/* What each vendor's mechanism should achieve, by arithmetic. */
#include "support.h"

#define ACROSS                                       \
    "fabric: {hosts: 16, hosts_per_leaf: 8, " TIMING \
    "}\njobs: [{pattern: shift, distance: 8, size: 8MB}]\n"

/* Eight flows have eight links, and these give each flow one, or all of them a share of each. */
static void balancers__fill_a_fabric_that_ecmp_does_not(void **state) {
    static const char *const networks[] = {"balance: global", "balance: port",     "stack: eflops",
                                           "stack: hpn",      "stack: spectrum-x", "stack: gse"};
    for (size_t i = 0; i < RW_LENGTH(networks); i++) {
        const trial *t = run(ACROSS "network: {%s, " PACKETS "}", networks[i]);
        assert_between(time_us(t) / wire_us(8000000, 100), 1, 1.1);
        assert_int_equal(t->result.counters[RW_RETRANSMITTED], 0);
    }
    assert_between(time_us(run(ACROSS "network: {" PLAIN "}")) / wire_us(8000000, 100), 1.9, 5);
}

/* Messages a millisecond apart are separate flowlets, and one stream is a single one. */
static void flowlet__moves_only_after_a_gap(void **state) {
    for (int gap = 0; gap <= 1000; gap += 1000) {
        char flows[1024] = "";
        for (int i = 0; i < 12; i++)
            rw_append(flows, sizeof flows, "0->1 id 1 msg start %d size 100000\n", i * gap);
        write_file("f", flows);
        const trial *t = run("fabric: {hosts: 2, hosts_per_leaf: 1, spines: 2}\nnetwork: {balance: "
                             "flowlet}\njobs: [{file: f}]");
        int used = (link_between(t, "leaf0", "spine0")->bytes > 0) +
                   (link_between(t, "leaf0", "spine1")->bytes > 0);
        assert_int_equal(used, gap ? 2 : 1);
        assert_int_equal(t->result.counters[RW_REORDERED], 0);
    }
}

/* With one of a spine's two cables to the far leaf down, 7 of 8 remain. Spreading evenly leaves
 * half. */
static void adaptive__weighs_a_neighbour_by_what_it_has_left(void **state) {
    const trial *t =
        run("fabric: {hosts: 16, hosts_per_leaf: 8, spines: 4, links_per_spine: 2, " TIMING "}\n"
            "network: {stack: spectrum-x, convergence: 0, " PACKETS "}\n"
            "jobs: [{pattern: shift, distance: 8, size: 16MB}]\nfaults: [{link: [spine0, leaf1], "
            "cables: 1, kind: down}]");
    assert_between(wire_us(16000000, 100) / time_us(t), 0.8, 0.875);
}

/* Three flows share a port, and the fourth shares a cable with one of them: 1/3 each, and 2/3. */
static void telemetry__gives_max_min_fair_rates(void **state) {
    const trial *t =
        run("fabric: {topology: custom, " TIMING
            ", links: [[gpu0, b], [gpu1, b], [gpu2, a], [gpu3, a], "
            "[a, b], [b, gpu4], [b, gpu5]]}\nnetwork: {stack: spectrum-x, isolate: false, " PACKETS
            "}\njobs:\n"
            "- {pattern: incast, gpus: [4, 0-2], size: 20MB}\n- {flows: [{from: 3, to: 5, size: "
            "20MB}], start: 500us}");
    assert_near(wire_us(20000000, 100) / rw_to_us(t->result.jobs[1].time), 2 / 3.0, 0.06);
    assert_int_equal(t->result.counters[RW_PAUSES], 0);
}

/* HPCC adds 42 bytes to each packet and leaves at least 5% of the link free. The other two keep a
 * short queue. */
static void telemetry_controls__hold_an_incast_with_a_short_queue(void **state) {
    static const struct {
        const char *name;
        double least, most, queue;
    } cases[] = {{"hpcc", 1.01 / 0.95, 1.15, 3 * 4202},
                 {"csig", 1, 1.03, 60000},
                 {"telemetry", 1, 1.03, 60000}};
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        const trial *t =
            run("fabric: {hosts: 9, " TIMING "}\nnetwork: {congestion: %s, " PACKETS "}\n"
                "jobs: [{pattern: incast, size: 8MB}]",
                cases[i].name);
        assert_between(time_us(t) / (8 * wire_us(8000000, 100)), cases[i].least, cases[i].most);
        assert_between(rw_link_mean_queue(&t->result, t->result.bottleneck), 0, cases[i].queue);
    }
}

/* Weight 3 against 1 is 3/4 of the link however many flows the other has, and without isolation
 * 1/5. */
static void tenants__share_by_weight(void **state) {
    static const struct {
        const char *network;
        double share;
    } cases[] = {{"stack: spectrum-x", 0.75},
                 {"stack: solar", 0.75 * 0.94},
                 {"stack: spectrum-x, isolate: false", 0.2}};
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        const trial *t = run("fabric: {hosts: 6, " TIMING "}\nnetwork: {%s, " PACKETS "}\njobs:\n"
                             "- {flows: [{from: 1, to: 0, size: 20MB}], weight: 3}\n- {pattern: "
                             "incast, gpus: [0, 2-5], size: 20MB}",
                             cases[i].network);
        assert_near(wire_us(20000000, 100) / rw_to_us(t->result.jobs[0].time), cases[i].share,
                    0.05);
    }
}

/* The last queue holds about four containers, and the backlog waits at the sources. */
static void gse__keeps_order_and_holds_an_incast_at_its_sources(void **state) {
    const trial *t = run("fabric: {hosts: 12, hosts_per_leaf: 4, " TIMING
                         "}\nnetwork: {stack: gse, buffer: 4MB, " PACKETS "}\n"
                         "jobs: [{pattern: incast, gpus: [0, 4-11], size: 4MB}]");
    assert_int_equal(t->result.counters[RW_REORDERED] + t->result.counters[RW_DROPPED], 0);
    assert_between(link_between(t, "leaf0", "gpu0")->max_queue, 0, 8 * 16384);
    assert_true(link_between(t, "spine0", "leaf0")->paused == 0 &&
                link_between(t, "gpu4", "leaf1")->paused > 0);
    assert_between(time_us(t) / (8 * wire_us(4000000, 100)), 1, 1.02);
}

/* While three send, each has a third of the port. */
static void gse__shares_a_port_between_its_own_leaf_and_others(void **state) {
    const trial *t = run(
        "fabric: {hosts: 8, hosts_per_leaf: 4, " TIMING "}\nnetwork: {stack: gse, " PACKETS "}\n"
        "jobs: [{flows: [{from: 1, to: 0, size: 20MB}, {from: 2, to: 0, size: 20MB}]},"
        " {flows: [{from: 4, to: 0, size: 4MB}]}]");
    assert_near((double)t->result.jobs[1].time / RW_US, 3 * wire_us(4000000, 100), 0.03);
    assert_between(time_us(t) / wire_us(44000000, 100), 1, 1.01);
}

/* A turn of 40 containers of 1 MB takes 3.2 ms, and 16 timeouts of the gap 0.8 ms. The sender's
 * slow cable adds to each of its requests. */
static void gse__drops_nothing_while_a_source_waits_its_turn(void **state) {
    const trial *t = run("fabric: {hosts: 48, hosts_per_leaf: 8, " TIMING
                         "}\nnetwork: {stack: gse, container: {size: 1MB, timeout: 50us}, " PACKETS
                         "}\njobs: [{pattern: incast, gpus: [0, 8-47], size: 2MB}]\n"
                         "faults: [{link: [gpu8, leaf1], kind: slow, rate: 2Gbps}]");
    assert_int_equal(t->result.counters[RW_DROPPED], 0);
}

/* Each leaf sends 8 x 56 MB over two uplinks of 50 GB/s, in packets of 4,194 bytes for 4,096. */
static void gse__keeps_order_on_an_oversubscribed_fabric(void **state) {
    const trial *t = run("fabric: {hosts: 64, hosts_per_leaf: 8, spines: 2, gpu: ideal}\n"
                         "network: {stack: gse}\njobs: [{collective: alltoall, size: 64MB}]");
    assert_int_equal(t->result.counters[RW_RETRANSMITTED], 0);
    assert_between(time_us(t) / (8 * 56e6 / 1e5 * 4194 / 4096), 1, 1.05);
}

/* With too little buffer for the cable, credit costs throughput where PFC would lose packets. */
static void credit__never_drops(void **state) {
    const char *rest =
        "fabric: {hosts: 9, " TIMING
        "}\njobs: [{pattern: incast, size: 2MB}]\nnetwork: {overflow: credit, " PLAIN;
    const trial *t = run("%s, buffer: 900KB}", rest);
    assert_between(link_between(t, "leaf0", "gpu0")->max_queue, 500000, 800000);
    assert_between(time_us(t) / (8 * wire_us(2000000, 100)), 1, 1.005);
    t = run("%s, buffer: 160KB}", rest);
    assert_true(t->result.completed && t->result.counters[RW_DROPPED] == 0);
}

/* Each rank sends 62/32 of the buffer at line rate, and only acknowledgements, 0.4% of each of two
 * lanes, add to a cable's load. */
static void hdrm__runs_at_line_rate(void **state) {
    const trial *t = run("fabric: {topology: bigraph, hosts: 8, gpus_per_host: 4, "
                         "switches_per_side: 2, nvlink: none, " TIMING "}\n"
                         "network: {stack: eflops, step_latency: 0, " PACKETS
                         "}\njobs: [{collective: allreduce, size: 16MiB, algorithm: hdrm}]");
    assert_between(time_us(t) / wire_us(31 * RW_MIB, 100), 1, 1.1);
    assert_between(link_between(t, "upper0", "lower1")->max_queue, 0, 0.008 * 8 * RW_MIB);
    assert_contains(
        refusal("fabric: {hosts: 8}\njobs: [{collective: allreduce, size: 1, algorithm: hdrm}]"),
        "needs a job on every GPU of a bigraph");
}

/* NVLink moves 3/4 of the buffer twice, and each NIC 3/16 twice. One after the other would add up.
 */
static void hierarchical__overlaps_nvlink_and_network(void **state) {
    const trial *t =
        run("fabric: {hosts: 4, gpus_per_host: 4, rails: true, nvlink: 400G, " TIMING "}\n"
            "network: {stack: uec, chunk: 128KiB, " PACKETS
            "}\njobs: [{collective: allreduce, size: 64MiB, algorithm: hierarchical}]");
    assert_between(time_us(t) / wire_us(24 * RW_MIB, 100), 1, 1.3);
}

/* A spine's cable to the far leaf runs at a quarter, which only that spine can see. So 3.25 of 4
 * links remain, and spreading evenly leaves 1. */
static void adaptive__heeds_its_neighbours_status(void **state) {
    for (int status = 0; status < 2; status++) {
        const trial *t =
            run("fabric: {hosts: 8, hosts_per_leaf: 4, " TIMING
                "}\nnetwork: {stack: spectrum-x, adaptive: {status: %s}, " PACKETS "}\n"
                "jobs: [{flows: [{from: 0, to: 4, size: 16MB}, {from: 1, to: 5, size: 16MB}, "
                "{from: 2, to: 6, size: 16MB}, {from: 3, to: 7, size: 16MB}]}]\n"
                "faults: [{link: [spine0, leaf1], kind: slow, rate: 25G}]",
                status ? "true" : "false");
        assert_between(wire_us(16000000, 100) / time_us(t), status ? 0.6 : 0.2,
                       status ? 3.25 / 4 : 0.3);
    }
}

/* A lone flow changes rails in its host and needs no spine. Two that would share a NIC do not. */
static void relay__is_taken_where_it_is_faster(void **state) {
    const char *rest = "fabric: {topology: hpn, hosts: 3}\nnetwork: {stack: hpn, " PACKETS
                       "}\njobs: [{flows: [{from: 0, to: 9, size: 16MB}";
    const trial *t = run("%s]}]", rest);
    assert_int_equal(link_between(t, "gpu0", "leaf0")->bytes, 0);
    assert_between(time_us(t) / wire_us(16000000, 400), 1, 1.04);
    assert_between(time_us(run("%s, {from: 1, to: 17, size: 16MB}]}]", rest)) /
                       wire_us(16000000, 400),
                   1, 1.04);
    assert_true(run("fabric: {topology: hpn, hosts: 2, spines: 0}\nnetwork: {stack: hpn}\njobs: "
                    "[{collective: alltoall, size: 4MiB}]")
                    ->result.completed);
}

/* The NIC's link takes turns between the GPU beside it and the root, so that GPU has half and two
 * far ones a quarter each. A NIC for each cures it. */
static void pcie_tree__shares_a_nic_by_port(void **state) {
    for (int nics = 1; nics <= 4; nics += 3) {
        const trial *t = run("fabric: {hosts: 4, gpus_per_host: 4, nics_per_host: %d, "
                             "pcie_switches: 2, nvlink: none, " TIMING "}\nnetwork: {" PLAIN "}\n"
                             "jobs: [{flows: [{from: 0, to: 4, size: 8MB}, {from: 2, to: 8, size: "
                             "8MB}, {from: 3, to: 12, size: 8MB}]}]",
                             nics);
        assert_near(rw_to_us(t->result.traffic.items[0].end) / wire_us(8000000, 100),
                    nics == 1 ? 2.0 : 1.0, 0.04);
        assert_near(time_us(t) / wire_us(8000000, 100), nics == 1 ? 3.0 : 1.0, 0.04);
    }
}

/* 50 MB to a peer and 50 MB to the network leave by one link of 400 Gb/s. */
static void pcie_tree__does_not_isolate_kinds_of_traffic(void **state) {
    assert_near(
        time_us(
            run("fabric: {hosts: 2, gpus_per_host: 2, nics_per_host: 1, pcie_switches: 1, nvlink: "
                "none, pcie: 400G}\n"
                "jobs: [{flows: [{from: 0, to: 1, size: 50MB}, {from: 0, to: 2, size: 50MB}]}]")),
        2000.0, 0.01);
}

static void meaningless_combination__is_refused_by_name(void **state) {
    assert_contains(refusal(ACROSS "network: {stack: gse, overflow: trim}"),
                    "'congestion: dgsq' has no meaning with 'overflow: trim'");
    assert_contains(refusal(ACROSS "network: {congestion: dgsq}"),
                    "'balance: ecmp' has no meaning with 'congestion: dgsq'");
    assert_contains(refusal("fabric: {topology: dcn, hosts: 32}\nnetwork: {stack: gse}\njobs: "
                            "[{collective: barrier}]"),
                    "two ports in one plane");
}

RUN_TESTS(TEST(balancers__fill_a_fabric_that_ecmp_does_not), TEST(flowlet__moves_only_after_a_gap),
          TEST(adaptive__weighs_a_neighbour_by_what_it_has_left),
          TEST(telemetry__gives_max_min_fair_rates),
          TEST(telemetry_controls__hold_an_incast_with_a_short_queue),
          TEST(tenants__share_by_weight), TEST(gse__keeps_order_and_holds_an_incast_at_its_sources),
          TEST(gse__shares_a_port_between_its_own_leaf_and_others),
          TEST(gse__drops_nothing_while_a_source_waits_its_turn),
          TEST(gse__keeps_order_on_an_oversubscribed_fabric), TEST(credit__never_drops),
          TEST(hdrm__runs_at_line_rate), TEST(hierarchical__overlaps_nvlink_and_network),
          TEST(adaptive__heeds_its_neighbours_status), TEST(relay__is_taken_where_it_is_faster),
          TEST(pcie_tree__shares_a_nic_by_port), TEST(pcie_tree__does_not_isolate_kinds_of_traffic),
          TEST(meaningless_combination__is_refused_by_name))
