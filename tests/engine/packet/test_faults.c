#include "support.h"

#define TWO_LEAVES "fabric: {hosts: 2, hosts_per_leaf: 1, spines: 2, " TIMING "}\n"
#define FLOW "jobs: [{flows: [{from: 0, to: 1, size: 4096000}]}]\n"

static const trial *with_fault(const char *network, const char *fault) {
    return run(TWO_LEAVES FLOW "network: {%s}\nfaults: [{%s}]", network, fault);
}

/* For 100 us the cable carries a quarter, which costs 75 us. */
static void slow__holds_between_its_times(void **state) {
    const trial *t =
        with_fault(PLAIN, "link: [gpu0, leaf0], kind: slow, rate: 25G, at: 50us, until: 150us");
    assert_between(time_us(t), 341.8 + 74, 341.8 + 77);
}

/* A packet in the cable is lost too, so a gap of 33.28 us costs 100 packets and 4 more. */
static void down_and_blackhole__drop_with_their_reasons(void **state) {
    for (int silent = 0; silent < 2; silent++) {
        char fault[100] = "";
        rw_append(fault, sizeof fault, "link: [leaf0, gpu0], at: 100us, until: 133.28us, kind: %s",
                  silent ? "blackhole" : "down");
        const trial *t = with_fault(PLAIN, fault);
        assert_true(t->result.completed);
        assert_between(link_between(t, "gpu0", "leaf0")->dropped, silent ? 100 : 103,
                       silent ? 101 : 105);
        assert_int_equal(t->result.drops[silent ? RW_DROP_BLACKHOLE : RW_DROP_DOWN],
                         t->result.counters[RW_DROPPED]);
    }
}

static void flap__is_down_for_the_first_half_of_each_period(void **state) {
    const rw_faults *faults =
        &load(TWO_LEAVES FLOW
              "faults: [{switch: leaf0, kind: flap, at: 3us, period: 10us, until: 25us}]")
             ->scenario->model.faults;
    const rw_time changes[] = {3, 8, 13, 18, 23, 25};
    rw_time now = 0;
    for (size_t i = 0; i < RW_LENGTH(changes); i++) {
        now = rw_next_visible_change(faults, now);
        assert_int_equal(now, changes[i] * RW_US);
        assert_int_equal(rw_cable_condition(faults, 0, now).down, i % 2 == 0);
    }
    assert_int_equal(rw_next_visible_change(faults, now), RW_NEVER);
}

static void flap__can_be_seconds_in_every_hour(void **state) {
    const rw_faults *faults =
        &load(TWO_LEAVES FLOW "faults: [{switch: leaf0, kind: flap, period: 1h, down_for: 5s}]")
             ->scenario->model.faults;
    assert_int_equal(rw_next_visible_change(faults, 0), 5 * RW_SECOND);
    assert_int_equal(rw_next_visible_change(faults, 5 * RW_SECOND), 3600 * RW_SECOND);
    assert_true(rw_cable_condition(faults, 0, 3604 * RW_SECOND).down);
    assert_false(rw_cable_condition(faults, 0, 3605 * RW_SECOND).down);
}

/* Blind spraying loses half of its packets, and sends none that way once routes have converged. */
static void routes__leave_a_dead_spine_after_convergence_and_return(void **state) {
    const trial *t = with_fault(
        PLAIN
        ", balance: spray, recovery: selective, paths: 1024, convergence: 20us, timeout: 50us",
        "switch: spine0, kind: down, until: 100us");
    assert_near(link_between(t, "leaf0", "spine0")->dropped, 19 / 0.3328 / 2, 0.35);
    assert_near(link_between(t, "spine0", "leaf1")->bytes, (time_us(t) - 130) * 12500 / 2, 0.1);
}

static void dual_tor__keeps_the_connection_and_single_tor_stalls(void **state) {
    const char *rest = "network: {stack: hpn, convergence: 20us, timeout: 50us, " PACKETS "}\n"
                       "jobs: [{flows: [{from: 0, to: 1, size: 40MB}]}]\nfaults: [{link: [gpu1, "
                       "leaf2], kind: down}]";
    for (int planes = 1; planes <= 2; planes++) {
        const trial *t = run(
            "fabric: {hosts: 2, hosts_per_leaf: 1, ports_per_nic: 2, planes: %d, " TIMING "}\n%s",
            planes, rest);
        assert_true(t->result.completed);
        assert_between(time_us(t) / wire_us(40000000, 100), 1, planes == 2 ? 1.03 : 1.3);
    }
    assert_contains(with_fault("stack: hpn", "switch: leaf1, kind: down")->result.jobs[0].reason,
                    "switch leaf1 (down)");
}

/* Each of 1% of the frames costs itself and the cable's round trip, which is 6 frames more. */
static void link_retry__hides_loss_from_go_back_n(void **state) {
    const trial *t =
        run(TWO_LEAVES "jobs: [{flows: [{from: 0, to: 1, size: 200MB}]}]\nnetwork: {" PLAIN
                       ", link_retry: true}\n"
                       "faults: [{link: [gpu0, leaf0], kind: loss, share: 1%%}]");
    assert_int_equal(t->result.counters[RW_DROPPED] + t->result.counters[RW_RETRANSMITTED], 0);
    assert_near(time_us(t) / wire_us(200000000, 100), 1 + 0.01 * (1 + 2 / 0.3328), 0.01);
}

static void multipath__leaves_a_black_hole_by_itself(void **state) {
    const char *rest = "fabric: {hosts: 16, hosts_per_leaf: 8, spines: 4, links_per_spine: 2}\n"
                       "jobs: [{pattern: shift, distance: 8, size: 4MB}]\nfaults: [{switch: "
                       "spine0, kind: blackhole}]";
    assert_contains(run("%s", rest)->result.jobs[0].reason, "switch spine0 (blackhole)");
    assert_true(run("network: {stack: solar}\n%s", rest)->result.completed);
    assert_true(run("network: {stack: uec}\n%s", rest)->result.completed);
}

#define TWO_PLANES "fabric: {hosts: 2, ports_per_nic: 2, planes: 2, " TIMING "}\n"

/* The other port then carries all 40 MB, and two timeouts of 100 us show which one is silent. */
static void multipath__leaves_a_black_holed_port_of_the_nic(void **state) {
    static const char *const stacks[] = {"solar", "uec", "spectrum-x"}, *const engines[] = {
                                                                            "packet", "flow"};
    for (size_t i = 0; i < 2 * RW_LENGTH(stacks); i++) {
        const trial *t =
            run(TWO_PLANES "engine: %s\nnetwork: {stack: %s, timeout: 100us, " PACKETS "}\n"
                           "jobs: [{flows: [{from: 1, to: 0, size: 40MB}]}]\nfaults: [{link: "
                           "[gpu0, leaf0], kind: blackhole}]",
                engines[i % 2], stacks[i / 2]);
        assert_true(t->result.completed);
        assert_between(time_us(t), wire_us(40000000, 100), 1.1 * wire_us(40000000, 100) + 300);
    }
}

/* Timeouts for lost tails say nothing of a port, so the next message still has both. */
static void one_timeout__shuns_no_port(void **state) {
    const trial *t =
        run(TWO_PLANES "network: {stack: uec, timeout: 100us, " PACKETS "}\n"
                       "jobs: [{flows: [{from: 1, to: 0, size: 40MB}]}]\nfaults: [{link: [gpu0, "
                       "leaf0], kind: blackhole, at: 50us, until: 60us}]");
    assert_true(t->result.counters[RW_DROPPED]);
    assert_between(time_us(t), wire_us(40000000, 200), 1.05 * wire_us(40000000, 200) + 200);
}

/* Ten gaps or more, given up one after another, would add 500 us. */
static void gse__gives_up_many_gaps_in_one_timeout(void **state) {
    const trial *t =
        with_fault("stack: gse, container: {timeout: 50us}, " PACKETS,
                   "link: [spine0, leaf1], kind: loss, share: 20%, at: 50us, until: 110us");
    assert_true(t->result.counters[RW_DROPPED] >= 10);
    assert_between(time_us(t), wire_us(4096000, 100), wire_us(4096000, 100) + 60 + 4 * 50);
}

/* Each of two leaves sends leaf0 4 x 4 MB, a quarter of it through the slow cable. */
static void gse__keeps_order_behind_a_slow_cable(void **state) {
    static const char *const format =
        "fabric: {hosts: 12, hosts_per_leaf: 4, spines: 4, " TIMING
        "}\nnetwork: {stack: gse, " PACKETS "%s}\njobs: [{collective: alltoall, size: 12MB}]\n"
        "faults: [{link: [leaf0, spine0], kind: slow, rate: 10Gbps}]";
    assert_true(run(format, ", container: {timeout: 50us}")->result.counters[RW_REORDERED] > 0);
    const trial *t = run(format, "");
    assert_int_equal(t->result.counters[RW_REORDERED] + t->result.counters[RW_RETRANSMITTED], 0);
    assert_between(time_us(t) / wire_us(8000000, 10), 0.7, 1.05);
}

static void bad_fault__is_refused_and_a_late_one_warns(void **state) {
    static const char *const cases[][2] = {
        {"switch: spine7, kind: down", "no device 'spine7'"},
        {"link: [leaf0, leaf1], kind: down", "no cable joins leaf0 and leaf1"},
        {"link: [leaf0, spine0], cables: 2, kind: down", "the link has only 1"},
        {"switch: gpu0, kind: down", "gpu0 is no switch"},
        {"switch: leaf0", "lacks kind"},
        {"switch: leaf0, kind: flap", "lacks period"},
        {"switch: leaf0, kind: flap, period: 1min, down_for: 60s", "never comes up"},
        {"switch: leaf0, kind: down, at: 2ms, until: 1ms", "until is not after at"},
        {"kind: down", "either 'link"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(refusal(TWO_LEAVES FLOW "faults: [{%s}]", cases[i][0]), cases[i][1]);
    assert_contains(with_fault("", "switch: leaf0, kind: down, at: 1s")->diag.warnings[0],
                    "the jobs ended before it");
}

/* The flow's one packet is lost. The probe after it is answered well before the timeout. */
static void lost_tail__is_found_by_a_probe_on_a_lossless_fabric(void **state) {
    const trial *t =
        run("fabric: {hosts: 2, " TIMING "}\nnetwork: {stack: spectrum-x, timeout: 10ms}\n"
            "jobs: [{flows: [{from: 0, to: 1, size: 100}]}]\n"
            "faults: [{switch: leaf0, kind: blackhole, until: 5us}]");
    assert_int_equal(t->result.counters[RW_RETRANSMITTED], 1);
    assert_between(time_us(t), 16 * 4, 25 * 4.7); /* Round trips. */
}

RUN_TESTS(TEST(lost_tail__is_found_by_a_probe_on_a_lossless_fabric),
          TEST(slow__holds_between_its_times), TEST(down_and_blackhole__drop_with_their_reasons),
          TEST(flap__can_be_seconds_in_every_hour),
          TEST(flap__is_down_for_the_first_half_of_each_period),
          TEST(routes__leave_a_dead_spine_after_convergence_and_return),
          TEST(dual_tor__keeps_the_connection_and_single_tor_stalls),
          TEST(link_retry__hides_loss_from_go_back_n),
          TEST(multipath__leaves_a_black_hole_by_itself),
          TEST(multipath__leaves_a_black_holed_port_of_the_nic), TEST(one_timeout__shuns_no_port),
          TEST(gse__gives_up_many_gaps_in_one_timeout), TEST(gse__keeps_order_behind_a_slow_cable),
          TEST(bad_fault__is_refused_and_a_late_one_warns))
