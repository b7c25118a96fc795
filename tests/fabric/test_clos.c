#include "support.h"

static const rw_fabric *fabric_of(const char *keys) {
    return &load("fabric: {%s}\njobs: [{collective: barrier, gpus: 0}]", keys)
                ->scenario->model.fabric;
}

static void expect_counts(const char *keys, uint32_t gpus, size_t switches, size_t cables) {
    const rw_fabric *fabric = fabric_of(keys);
    assert_int_equal(fabric->gpus, gpus);
    assert_int_equal(fabric->switches.count, switches);
    assert_int_equal(fabric->cables.count, cables);
}

static bool joined(const rw_fabric *fabric, const char *a, const char *b) {
    return port_between(fabric, a, b) != RW_NONE;
}

/* The HPN paper's pod has 240 leaves and 120 spines. Its predecessor's has 8 and 8. */
static void presets__have_their_published_sizes(void **state) {
    expect_counts("topology: hpn, hosts: 1920", 15360, 240 + 120, 30720 + 14400);
    expect_counts("topology: hpn, hosts: 3840", 30720, 2 * 360 + 64, 2 * (45120 + 960ULL));
    /* With nine pods, 32 cores in a plane would have 135 ports each. 40 have 108. */
    expect_counts("topology: hpn, hosts: 17280", 138240, 9 * 360 + 80, 9 * (45120 + 960ULL));
    expect_counts("topology: dcn, hosts: 64", 512, 8 + 8, 1024 + 8 * 64);
    expect_counts("topology: dcn, hosts: 128", 1024, 2 * 16 + 128, 2 * (1536 + 8 * 64ULL));
    expect_counts("topology: spectrum-x, hosts: 128", 1024, 16 + 64, 1024 + 16 * 64);
}

/* A fat tree of k-port switches has k^3 / 4 hosts, 5 k^2 / 4 switches and 3 k^3 / 4 cables. */
static void defaults__make_a_fat_tree(void **state) {
    expect_counts("hosts: 128, hosts_per_leaf: 4, hosts_per_pod: 16, cores: 16", 128, 80, 384);
    /* By default its 128 cables to the core fill one switch, and a second lets that fail. */
    expect_counts("hosts: 128, hosts_per_leaf: 4, hosts_per_pod: 16", 128, 64 + 2, 384);
    expect_counts("hosts: 5", 5, 1, 5);
    expect_counts("hosts: 16, hosts_per_leaf: 8, host_link: 100G, fabric_link: 400G", 16, 2 + 2,
                  16 + 4);
}

static void last_leaf__may_be_partly_filled(void **state) {
    expect_counts("hosts: 9, hosts_per_leaf: 4, spines: 2, links_per_spine: 3", 9, 3 + 2, 9 + 18);
    assert_true(joined(fabric_of("hosts: 9, hosts_per_leaf: 4"), "gpu8", "leaf2"));
}

/* A server with 8 rails under one spine has 8 uplinks, and each leaf reaches the spine. */
static void every_rail__reaches_the_spine(void **state) {
    const rw_fabric *fabric = fabric_of("topology: spectrum-x, hosts: 1, spines: 1");
    assert_int_equal(fabric->cables.count, 8 + 8);
    for (char leaf[] = "leaf0"; leaf[4] < '8'; leaf[4]++)
        assert_true(joined(fabric, leaf, "spine0"));
}

static void names__follow_segment_rail_and_plane(void **state) {
    const rw_fabric *fabric =
        fabric_of("topology: hpn, hosts: 8, gpus_per_host: 2, hosts_per_leaf: 2, "
                  "hosts_per_pod: 4, spines: 4, spine_uplinks: 2, cores: 4");
    /* gpu11 is on host 5, so in segment 2 of pod 1, and on rail 1. */
    assert_true(joined(fabric, "gpu11", "leaf10") && joined(fabric, "gpu11", "leaf11"));
    assert_true(joined(fabric, "leaf11", "spine12") && !joined(fabric, "leaf11", "spine11"));
    /* Spines 2 and 3 of a plane share its cores 2 and 3. */
    assert_true(joined(fabric, "spine14", "core6") && joined(fabric, "spine15", "core7"));
    assert_false(joined(fabric, "spine14", "core5"));
}

static void oversubscription__is_the_worst_tiers(void **state) {
    const char *job = "jobs: [{collective: barrier, gpus: 0}]";
    assert_near(load("fabric: {topology: hpn, hosts: 1920}\n%s", job)
                    ->scenario->model.regions.oversubscription,
                128 * 200 / (60 * 400.0), 1e-9);
    assert_near(load("fabric: {topology: hpn, hosts: 3840}\n%s", job)
                    ->scenario->model.regions.oversubscription,
                15360 / 960.0, 1e-9);
}

static void shared_nics__are_named_after_their_first_gpu(void **state) {
    const rw_fabric *fabric = fabric_of("hosts: 2, gpus_per_host: 8, nics_per_host: 2");
    assert_int_equal(fabric->cables.count, 4);
    assert_int_equal(rw_nic_of_gpu(fabric, 13), 3);
    assert_true(joined(fabric, "gpu12", "leaf0"));
}

static void custom__keeps_parallel_cables_and_ignores_case(void **state) {
    const rw_fabric *fabric =
        fabric_of("topology: custom, host_link: 100G, fabric_link: 200G, links: "
                  "[[GPU0, a], [A, b], [a, B, 50G, 2us], [b, gpu1]]");
    assert_int_equal(fabric->switches.count, 2);
    assert_int_equal(fabric->cables.items[0].link.rate, 100 * RW_GBPS);
    assert_int_equal(fabric->cables.items[1].link.rate, 200 * RW_GBPS);
    assert_int_equal(fabric->cables.items[2].link.latency, 2 * RW_US);
}

static const char *idle_spines_warning(const char *fabric) {
    const trial *t = load("fabric: {%s}\njobs: [{flows: [{from: 0, to: 8, size: 1}]}]", fabric);
    return t->diag.warning_count ? t->diag.warnings[0] : NULL;
}

/* A leaf of hpn has 200 Gb/s to each host, and 400 Gb/s to each spine. */
static void preset__says_when_most_spines_are_idle(void **state) {
    assert_contains(idle_spines_warning("topology: spectrum-x, hosts: 4"), "fabric.spines=4 ");
    assert_contains(idle_spines_warning("topology: hpn, hosts: 9"), "fabric.spines=5 ");
    assert_null(idle_spines_warning("topology: spectrum-x, hosts: 4, spines: 64"));
    assert_null(idle_spines_warning("topology: spectrum-x, hosts: 32"));
    assert_null(idle_spines_warning("topology: dcn, hosts: 4"));
}

static void design_past_its_limits__is_refused_before_it_is_built(void **state) {
    rw_clos clos = {.hosts = 300000,
                    .host = {.gpus = 1, .nics = 1},
                    .ports_per_nic = 1,
                    .planes = 1,
                    .hosts_per_leaf = 100,
                    .hosts_per_pod = 300000};
    rw_fabric fabric = {.is_design = true};
    static rw_diag diag;
    assert_int_equal(rw_clos_build(&clos, &fabric, RW_NOWHERE, &diag), RW_EINPUT);
    assert_contains(diag.error, "303000 devices and 300000 cables");
    assert_null(fabric.cables.items);
}

RUN_TESTS(TEST(preset__says_when_most_spines_are_idle),
          TEST(design_past_its_limits__is_refused_before_it_is_built),
          TEST(presets__have_their_published_sizes), TEST(defaults__make_a_fat_tree),
          TEST(last_leaf__may_be_partly_filled), TEST(every_rail__reaches_the_spine),
          TEST(names__follow_segment_rail_and_plane), TEST(oversubscription__is_the_worst_tiers),
          TEST(shared_nics__are_named_after_their_first_gpu),
          TEST(custom__keeps_parallel_cables_and_ignores_case))
