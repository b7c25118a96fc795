#include "switching/buffer.h"

#include "switching/marking.h"

/* A lossless switch's default shared buffer, in time at its ports' rates. The first gives 160 MB to
 * a chip of 51.2 Tb/s. The second gives a small switch 32 MB at 100 Gb/s, so that ECN acts before
 * PFC does. */
#define BUFFER_PER_PORT (25 * RW_US)
#define BUFFER_PER_SWITCH (2560 * RW_US)

/* Headroom has four packets beyond the cable's bytes: the one that crosses the threshold, one that
 * delays the pause frame, one that the neighbour finishes, and one that is partly received. */
enum { HEADROOM_PACKETS = 4, DROPPING_QUEUE_BDPS = 5 };

/* IEEE 802.3, 31B.3.7, limits the response to a pause, in quanta of 64 bytes. A rate between two
 * rows takes the higher. Past the last row the time stays the same, so 800G has 1,810 quanta. */
static uint64_t ieee_response_bytes(rw_rate rate) {
    enum { QUANTUM_BYTES = 64 };
    static const struct {
        uint32_t mbps, quanta;
    } limits[] = {{100, 1},     {1000, 2},     {10000, 67},   {25000, 80},  {40000, 118},
                  {50000, 147}, {100000, 394}, {200000, 453}, {400000, 905}};
    size_t row = 0;
    while (row + 1 < RW_LENGTH(limits) && limits[row].mbps * RW_MBPS < rate)
        row++;
    uint64_t in_proportion = rw_divide_up(limits[row].quanta * rate, limits[row].mbps * RW_MBPS);
    return QUANTUM_BYTES * RW_MAX(limits[row].quanta, in_proportion);
}

uint64_t rw_pause_response_bytes(const rw_switching *switching, rw_rate rate) {
    if (switching->overflow != RW_PFC)
        return 0;
    if (switching->pause_response == RW_NEVER)
        return ieee_response_bytes(rate);
    return (uint64_t)rw_bytes_in(switching->pause_response, (double)rate);
}

uint64_t rw_headroom_for(const rw_switching *switching, rw_rate rate, rw_time round_trip) {
    round_trip *=
        switching->link_retry ? 3 : 1; /* A pause frame may wait behind a replay or two. */
    uint64_t on_the_wire = (uint64_t)rw_bytes_in(round_trip, (double)rate) + 1;
    uint64_t bytes = on_the_wire + rw_pause_response_bytes(switching, rate) +
                     (uint64_t)HEADROOM_PACKETS * switching->packet + 2ULL * switching->header;
    return switching->overflow == RW_PFC ? (uint64_t)((double)bytes * switching->cell_factor)
                                         : bytes;
}

uint64_t rw_pfc_headroom(const rw_switching *switching, const rw_fabric *fabric, uint32_t port) {
    rw_time round_trip =
        rw_port_delay(fabric, port) + rw_port_delay(fabric, fabric->ports[port].peer);
    return rw_headroom_for(switching, rw_port_rate(fabric, port), round_trip);
}

uint64_t rw_queue_limit(const rw_switching *switching, rw_port_scale port) {
    if (rw_is_lossless(switching))
        return UINT64_MAX;
    if (switching->queue)
        return switching->queue;
    uint64_t bdp = rw_port_bdp(switching, port), high = rw_marker_for(switching, port, false).high;
    uint64_t limit = switching->overflow == RW_TRIM ? bdp : DROPPING_QUEUE_BDPS * bdp;
    return switching->marking != RW_MARKING_NONE && high > limit ? 2 * high : limit;
}

rw_buffer_plan rw_plan_buffer(const rw_switching *switching, const rw_fabric *fabric,
                              uint32_t device) {
    uint64_t lanes = switching->lane_buffer * rw_ports_of(fabric, device);
    if (lanes)
        return (rw_buffer_plan){.total = lanes, .shared = lanes};
    bool lossless = rw_is_lossless(switching);
    double headroom = 0, shared = 0, largest = 0;
    for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
        rw_rate rate = rw_port_rate(fabric, p);
        double limit = (double)rw_queue_limit(switching, rw_scale_of_port(switching, fabric, p));
        headroom += lossless ? (double)rw_pfc_headroom(switching, fabric, p) : 0;
        shared += lossless ? rw_bytes_in(BUFFER_PER_PORT, (double)rate) : limit;
        largest = RW_MAX(largest, lossless ? rw_bytes_in(BUFFER_PER_SWITCH, (double)rate) : limit);
    }
    /* A lossy switch has by default so much that only the limit of each queue counts. */
    shared = lossless ? RW_MAX(shared, largest) : shared + (shared + largest) / switching->alpha;
    rw_buffer_plan plan = {.total = switching->buffer,
                           .headroom = (uint64_t)RW_MIN(headroom, 0x1p60),
                           .headroom_share = 1};
    if (!plan.total)
        plan.total = (uint64_t)RW_MIN(shared, 0x1p60) + plan.headroom;
    else if (switching->train) /* Trains need more headroom, which must not shrink the rest. */
        plan.total += (uint64_t)(switching->cell_factor * rw_ports_of(fabric, device) *
                                 HEADROOM_PACKETS * (switching->packet - switching->header) *
                                 (switching->train - 1) / switching->train);
    if (plan.headroom > plan.total)
        plan.headroom_share = (double)plan.total / (double)plan.headroom;
    plan.shared = plan.total - RW_MIN(plan.headroom, plan.total);
    uint64_t left_out = (uint64_t)(switching->shortening * (double)plan.shared);
    plan.shared -= left_out;
    plan.total -= left_out;
    return plan;
}

uint64_t rw_link_credit(const rw_switching *switching, const rw_fabric *fabric, uint32_t port,
                        const rw_buffer_plan *plan) {
    double headroom = (double)rw_pfc_headroom(switching, fabric, port) * plan->headroom_share;
    uint64_t credit =
        (uint64_t)headroom + plan->shared / rw_ports_of(fabric, fabric->ports[port].device);
    return RW_MAX(credit, rw_least_credit(switching));
}

/* Credit comes back once a whole batch has arrived and left again. */
double rw_lane_rate(const rw_switching *switching, const rw_fabric *fabric, uint32_t port) {
    double rate = (double)rw_port_rate(fabric, port);
    if (!switching->lane_buffer || rw_peer_device(fabric, port) < fabric->nics)
        return rate;
    uint64_t batch = (uint64_t)RW_CREDIT_BATCH_PACKETS * switching->packet;
    uint64_t credit = switching->lane_buffer / batch * batch;
    double round_trip =
        (double)(rw_port_delay(fabric, port) + rw_port_delay(fabric, fabric->ports[port].peer)) +
        rw_transfer_ps((double)(batch + switching->header), rate);
    return RW_MIN(rate, 8e12 * (double)credit / round_trip);
}

uint64_t rw_ample_lane(const rw_switching *switching, const rw_fabric *fabric, uint32_t port) {
    return 1ULL << rw_log2_up(rw_pfc_headroom(switching, fabric, port));
}
