#include "engine/packet/core/arrivals.h"
#include "support.h"

enum { MOST = 1500 };

/* Each packet has a port of its own, and one of `times` times. */
static void fill(rw_packet *packets, uint32_t count, uint32_t width, uint32_t times, rw_rng *rng) {
    uint32_t ports[MOST];
    for (uint32_t i = 0; i < count; i++)
        ports[i] = i;
    rw_rng_shuffle(rng, ports, count);
    for (uint32_t i = 0; i < count; i++)
        packets[i] = (rw_packet){.offset = rw_scale_below(rw_mix(rw_rng_below(rng, times)), width),
                                 .port = ports[i]};
}

/* The packets' array has room up to a multiple of RW_SMALLEST_INBOX. */
static const rw_arrival *sort(rw_sorter *sorter, rw_packet *packets, uint32_t count) {
    rw_arrival *sorted = rw_add_arrivals(sorter, count);
    assert_non_null(sorted);
    rw_sort_arrivals(sorter, &(rw_inbox){packets, count, (count + 3) / 4 * 4}, sorted);
    return sorted;
}

static void ports_in_order(rw_sorter *sorter, rw_inbox inbox, uint32_t width, uint32_t *ports) {
    sorter->arrivals.count %= 5; /* It appends to what is there. */
    rw_sorter_open(sorter, 0, width, 7);
    const rw_arrival *sorted = sort(sorter, inbox.items, inbox.count);
    bool seen[MOST] = {0};
    for (uint32_t i = 0; i < inbox.count; i++) {
        ports[i] = sorted[i].packet->port;
        assert_false(seen[ports[i]]);
        seen[ports[i]] = true;
        assert_true(!i || sorted[i - 1].packet->offset <= sorted[i].packet->offset);
    }
}

/* Inboxes of different sizes take different methods. Each neighbouring pair of a large inbox must
 * keep its order when it is sorted alone, whichever of the two was posted first. */
static void sort__gives_one_order_at_every_size(void **state) {
    static const uint32_t widths[] = {1, 1000, 1 << 20, 2 * RW_MAX_LOOKAHEAD},
                          times[] = {1, 3, 40, 1 << 30};
    static rw_sorter sorter;
    static rw_packet packets[MOST], by_port[MOST];
    uint32_t order[MOST], again[2];
    rw_rng rng = {3};
    for (uint32_t turn = 0; turn < 3600; turn++) {
        uint32_t count = turn < 3360 ? turn / 16 : rw_rng_below(&rng, MOST),
                 width = widths[turn % 4];
        fill(packets, count, width, times[turn / 4 % 4], &rng);
        for (uint32_t i = 0; i < count; i++)
            by_port[packets[i].port] = packets[i];
        ports_in_order(&sorter, (rw_inbox){packets, count, count}, width, order);
        for (uint32_t i = 1; i < count; i++) {
            rw_packet pair[RW_SMALLEST_INBOX] = {by_port[order[i - i % 2]],
                                                 by_port[order[i - 1 + i % 2]]};
            ports_in_order(&sorter, (rw_inbox){pair, 2, 2}, width, again);
            assert_int_equal(again[0], order[i - 1]);
        }
    }
    rw_sorter_free(&sorter);
}

static void ties__favour_no_port(void **state) {
    enum { PORTS = 8, WINDOWS = 8000 };
    static rw_sorter sorter;
    rw_packet packets[PORTS];
    uint32_t wins[PORTS] = {0};
    rw_rng rng = {4};
    fill(packets, PORTS, 1000, 1, &rng);
    for (uint32_t window = 0; window < WINDOWS; window++) {
        sorter.arrivals.count = 0;
        rw_sorter_open(&sorter, window * RW_US, RW_US, 7);
        wins[sort(&sorter, packets, PORTS)->packet->port]++;
    }
    for (uint32_t port = 0; port < PORTS; port++)
        assert_near(wins[port], (double)WINDOWS / PORTS, 0.15);
    rw_sorter_free(&sorter);
}

/* A run's windows are twice as long where they are staggered, and its order must be the same. */
static void ties__depend_on_the_time_and_not_on_the_window(void **state) {
    enum { PORTS = 40 };
    static rw_sorter sorter;
    rw_packet packets[PORTS];
    uint32_t order[PORTS];
    fill(packets, PORTS, 1000, 3, &(rw_rng){5});
    rw_sorter_open(&sorter, 8000, 1000, 7);
    const rw_arrival *sorted = sort(&sorter, packets, PORTS);
    for (uint32_t i = 0; i < PORTS; i++)
        order[i] = sorted[i].packet->port;
    for (uint32_t i = 0; i < PORTS; i++)
        packets[i].offset += 1000;
    rw_sorter_open(&sorter, 7000, 2000, 7);
    sorted = sort(&sorter, packets, PORTS);
    for (uint32_t i = 0; i < PORTS; i++)
        assert_int_equal(sorted[i].packet->port, order[i]);
    rw_sorter_free(&sorter);
}

RUN_TESTS(TEST(ties__depend_on_the_time_and_not_on_the_window),
          TEST(sort__gives_one_order_at_every_size), TEST(ties__favour_no_port))
