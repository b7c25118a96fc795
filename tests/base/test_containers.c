#include "base/heap.h"
#include "base/lists.h"
#include "base/map.h"
#include "base/names.h"
#include "base/order_statistic.h"
#include "base/pool.h"
#include "base/time_sort.h"
#include "support.h"
#include <railweave/plugin/ring.h>

static void map__agrees_with_an_array(void **state) {
    enum { KEYS = 300 };
    uint64_t expected[KEYS] = {0};
    rw_map map = {0};
    rw_rng rng = {1};
    for (uint64_t i = 1; i < 30000; i++) {
        uint64_t key = rw_rng_below(&rng, KEYS);
        rw_map_entry *found = rw_map_find(&map, key << 32);
        assert_int_equal(found ? found->number : 0, expected[key]);
        expected[key] = found && rw_rng_below(&rng, 2) ? 0 : i;
        if (expected[key])
            rw_map_add(&map, key << 32)->number = i;
        else
            rw_map_remove(&map, found);
    }
    free(map.entries);
}

static void heap__gives_time_then_value(void **state) {
    rw_heap heap = {0};
    rw_rng rng = {2};
    for (int i = 0; i < 2000; i++)
        assert_true(rw_heap_push(&heap, rw_rng_below(&rng, 50), rw_rng_below(&rng, 1000)));
    for (uint64_t previous = 0; heap.count;) {
        rw_timed next = rw_heap_pop(&heap);
        uint64_t order = (uint64_t)next.at * 1000 + next.value;
        assert_true(order >= previous);
        previous = order;
    }
    assert_int_equal(rw_heap_earliest(&heap), RW_NEVER);
    free(heap.items);
}

static void time_sort__keeps_equal_times_in_order(void **state) {
    enum { COUNT = 500 };
    rw_rng rng = {2};
    for (int bits = 0; bits < 60; bits += 7) {
        rw_timed items[COUNT];
        rw_heap heap = {0};
        for (uint64_t i = 0; i < COUNT; i++) {
            items[i] =
                (rw_timed){(rw_time)(rw_rng_next(&rng) % (1ULL << bits)) - bits % 2 * 9LL, i};
            assert_true(rw_heap_push(&heap, items[i].at, i));
        }
        assert_true(rw_sort_by_time(items, COUNT));
        for (size_t i = 0; i < COUNT; i++)
            assert_int_equal(items[i].value, rw_heap_pop(&heap).value);
        free(heap.items);
    }
}

static void a_selection__agrees_with_a_sort(void **state) {
    enum { MOST = 200 };
    rw_rng rng = {3};
    for (uint32_t count = 1; count <= MOST; count++) {
        double values[MOST], sorted[MOST];
        uint32_t distinct = 1 + rw_rng_below(&rng, count), index = rw_rng_below(&rng, count);
        for (uint32_t i = 0; i < count; i++)
            values[i] = sorted[i] = rw_rng_below(&rng, distinct);
        qsort(sorted, count, sizeof *sorted, rw_compare_reals);
        assert_true(rw_select_real(values, count, index) == sorted[index]);
    }
}

static void ring__keeps_order_as_it_grows(void **state) {
    rw_ring ring = {0};
    rw_rng rng = {3};
    for (uint32_t pushed = 0, popped = 0; pushed < 5000;) {
        if (ring.count && rw_rng_below(&rng, 5) < 2) {
            assert_int_equal(*RW_RING_AT(&ring, uint32_t, 0), popped++);
            rw_ring_pop(&ring);
        } else {
            *RW_RING_PUSH(&ring, uint32_t) = pushed++;
        }
    }
    free(ring.items);
}

static void pool__reuses_the_last_item_given(void **state) {
    rw_pool pool = {0};
    for (uint32_t i = 1; i <= 9; i++)
        assert_int_equal(rw_pool_take(&pool, 8), i);
    rw_pool_give(&pool, 4, 8);
    assert_int_equal(rw_pool_take(&pool, 8), 4);
    free(pool.items);
}

static void lists__store_equal_lists_once(void **state) {
    rw_lists lists = {0};
    uint32_t first = rw_lists_add(&lists, (uint32_t[]){1, 2, 3}, 3);
    assert_int_not_equal(rw_lists_add(&lists, (uint32_t[]){1, 2}, 2), first);
    assert_int_equal(rw_lists_add(&lists, (uint32_t[]){1, 2, 3}, 3), first);
    assert_int_equal(lists.words.count, 7);
    for (uint32_t pass = 0; pass < 2; pass++) /* The storage moves many times during the first. */
        for (uint32_t i = 0; i < 1000; i++)
            assert_int_equal(rw_lists_add(&lists, &i, 1), 7 + 2 * i);
    assert_int_equal(rw_lists_add(&lists, NULL, 0), 2007);
    assert_int_equal(rw_lists_add(&lists, NULL, 0), 2007);
    rw_lists_free(&lists);
}

static void names__match_in_any_case_within_a_scope(void **state) {
    enum { SCOPES = 1000 };
    rw_names names = {0};
    for (uint32_t scope = 0; scope < SCOPES; scope++)
        assert_non_null(rw_names_add(&names, scope, "Leaf0", 2 * scope));
    for (uint32_t scope = 0; scope < SCOPES; scope++)
        assert_int_equal(rw_names_add(&names, scope, "LEAF0", 1)->value, 2 * scope);
    assert_int_equal(rw_names_count(&names), SCOPES);
    assert_null(rw_names_find(&names, SCOPES, "leaf0"));
    assert_null(rw_names_find(&names, 0, "leaf1"));
    rw_names_free(&names);
}

/* The first outputs of SplitMix64 from state 0, as its reference implementation gives them. */
static void rng__is_splitmix64(void **state) {
    rw_rng rng = {0};
    assert_int_equal(rw_rng_next(&rng), 0xe220a8397b1dcdafULL);
    assert_int_equal(rw_rng_next(&rng), 0x6e789e6aa1b965f4ULL);
}

RUN_TESTS(TEST(map__agrees_with_an_array), TEST(heap__gives_time_then_value),
          TEST(time_sort__keeps_equal_times_in_order), TEST(a_selection__agrees_with_a_sort),
          TEST(ring__keeps_order_as_it_grows), TEST(pool__reuses_the_last_item_given),
          TEST(lists__store_equal_lists_once), TEST(names__match_in_any_case_within_a_scope),
          TEST(rng__is_splitmix64))
