/* A switch routes by its groups until it has seen some packets, and then by its table. */
#include "engine/packet/core/simulation.h"
#include "engine/packet/switch/inbox.h"
#include "support.h"

enum { MOST_NICS = 128 };

static void check_switch(rw_switch_node *node, rw_worker *worker, uint32_t nics) {
    rw_packet packets[MOST_NICS + 1];
    rw_arrival by_groups[MOST_NICS + 1], by_table[MOST_NICS + 1];
    uint32_t last = node->is_plain ? 0 : RW_PAUSE_FRAME;
    rw_rng rng = {node->device};
    for (uint32_t nic = 0; nic <= nics; nic++) {
        packets[nic] = (rw_packet){.from = rw_rng_below(&rng, nics),
                                   .to = nic < nics ? nic : last,
                                   .header.entropy = (uint16_t)rw_rng_next(&rng)};
        by_groups[nic].packet = by_table[nic].packet = &packets[nic];
    }
    assert_int_equal(node->table.entries, 0);
    rw_switch_route(node, worker, by_groups, nics + 1);
    assert_int_not_equal(node->table.entries, 0);
    rw_switch_route(node, worker, by_table, nics + 1);
    for (uint32_t nic = 0; nic <= nics; nic++)
        assert_ptr_equal(by_table[nic].egress, by_groups[nic].egress);
}

static void check_fabric(const char *fabric, const char *stack) {
    const trial *t =
        load("fabric: {%s}\nnetwork: {stack: %s}\njobs: [{pattern: permutation, size: 1}]\n",
             fabric, stack);
    const rw_model *model = &t->scenario->model;
    rw_diag diag = {0};
    rw_result result;
    rw_simulation sim;
    assert_true(model->fabric.nics <= MOST_NICS);
    assert_int_equal(rw_result_init(&result, model, "packet", &diag), RW_OK);
    assert_int_equal(rw_simulation_init(&sim, &(rw_run_options){.threads = 1}, &result, &diag),
                     RW_OK);
    sim.own->worker.routes = &model->routes;
    for (size_t i = 0; i < model->fabric.switches.count; i++)
        check_switch(&sim.switches[i], &sim.own->worker, model->fabric.nics);
    rw_simulation_free(&sim);
    rw_result_free(&result);
}

static void table__chooses_the_ports_that_the_groups_do(void **state) {
    static const char *const fabrics[] = {
        "hosts: 64, hosts_per_leaf: 4, spines: 4, hosts_per_pod: 16, cores: 16",
        "topology: hpn, hosts: 8, hosts_per_leaf: 4, spines: 3",
        "hosts: 16, hosts_per_leaf: 4, spines: 4, remove_links: [[leaf1, spine1]]",
        "topology: custom, links: [[gpu0, a], [gpu0, a], [gpu1, b], [a, b], [gpu2, a], [a, b]]"};
    for (size_t i = 0; i < RW_LENGTH(fabrics); i++) {
        check_fabric(fabrics[i], "uec");
        check_fabric(fabrics[i], "roce");
    }
}

RUN_TESTS(TEST(table__chooses_the_ports_that_the_groups_do))
