/* Finds which of its host's GPUs each rank had. Under CUDA_VISIBLE_DEVICES or Slurm a log numbers
 * only the visible GPUs, so a test of any one rail lists device 0. The PCI addresses tell them
 * apart. */
#include <stdlib.h>
#include <string.h>

#include "study/pairs/analysis.h"

/* For each host, and then for all hosts together: the addresses that the logs show, in rising
 * order. Each list has room for one more than a host's GPUs. */
typedef struct {
    uint32_t *buses, *counts;
    uint32_t gpus, hosts;
} bus_lists;

static uint32_t *list_of(const bus_lists *lists, uint32_t owner) {
    return lists->buses + (size_t)owner * (lists->gpus + 1);
}

/* The place of the address in the list, or where it belongs. */
static uint32_t place_of(const bus_lists *lists, uint32_t owner, uint32_t bus) {
    uint32_t place = 0;
    while (place < lists->counts[owner] && list_of(lists, owner)[place] < bus)
        place++;
    return place;
}

static void add_bus(const bus_lists *lists, uint32_t owner, uint32_t bus) {
    uint32_t *list = list_of(lists, owner), place = place_of(lists, owner, bus);
    if (lists->counts[owner] > lists->gpus || (place < lists->counts[owner] && list[place] == bus))
        return;
    memmove(list + place + 1, list + place, (lists->counts[owner]++ - place) * sizeof *list);
    list[place] = bus;
}

/* CUDA numbers equal GPUs in the order of their addresses. RW_NONE unless the logs show just as
 * many addresses as a host has GPUs. */
static uint32_t seat_by_bus(const bus_lists *lists, const rw_pair_test *test, size_t rank) {
    uint32_t place = test->seats[rank] / lists->gpus, host = test->hosts[place];
    uint32_t owner = lists->counts[host] == lists->gpus ? host : lists->hosts;
    return test->buses[rank] && lists->counts[owner] == lists->gpus
               ? place * lists->gpus + place_of(lists, owner, test->buses[rank])
               : RW_NONE;
}

/* `last_test` has, by seat, the `number` of the last test that took it. */
static void reseat(const bus_lists *lists, rw_pair_test *test, uint32_t number,
                   uint32_t *last_test) {
    size_t ranks = (size_t)test->groups * test->ranks;
    for (size_t rank = 0; rank < ranks; rank++) {
        uint32_t seat = seat_by_bus(lists, test, rank);
        if (seat == RW_NONE || last_test[seat] == number)
            return;
        last_test[seat] = number;
    }
    for (size_t rank = 0; rank < ranks; rank++)
        test->seats[rank] = seat_by_bus(lists, test, rank);
}

rw_status rw_identify_gpus(rw_pair_analysis *a) {
    const rw_fabric *f = a->fabric;
    rw_pair_test *tests = a->study->tests.items;
    bus_lists lists = {RW_NEW(uint32_t, (f->hosts + 1ULL) * (f->host.gpus + 1)),
                       RW_NEW(uint32_t, f->hosts + 1ULL), f->host.gpus, f->hosts};
    uint32_t *last_test = RW_NEW(uint32_t, f->gpus);
    bool ok = lists.buses && lists.counts && last_test;
    for (const rw_pair_test *t = tests; ok && t < tests + a->study->tests.count; t++)
        for (size_t rank = 0; rank < (size_t)t->groups * t->ranks; rank++)
            if (t->buses[rank]) {
                add_bus(&lists, t->hosts[t->seats[rank] / lists.gpus], t->buses[rank]);
                add_bus(&lists, lists.hosts, t->buses[rank]);
            }
    for (uint32_t i = 0; ok && i < a->study->tests.count; i++)
        reseat(&lists, &tests[i], i + 1, last_test);
    free(lists.buses);
    free(lists.counts);
    free(last_test);
    return ok ? RW_OK : rw_fail_memory(a->diag);
}
