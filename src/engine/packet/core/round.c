/* A node's inboxes for a round are complete before the round begins, and the order in which nodes
 * run changes no result. So the order is chosen for the cache. */
#include "engine/packet/core/round.h"

#include "base/clones.h"
#include "engine/packet/core/observer.h"
#include "engine/packet/core/prefetcher.h"
#include "engine/packet/switch/batch.h"

/* A group of switches is complete at this many packets, or this many switches. */
enum { GROUP_SIZE = 48 };

typedef struct {
    rw_shard *shard;
    rw_worker *worker;
    rw_calendar *calendar;
    rw_prefetching prefetching;
    uint32_t salts[2];    /* By window: it breaks ties between simultaneous arrivals. */
    uint64_t received[2]; /* By window: the packets that its nodes got. */
} round_state;

RW_HOT rw_inbox *inbox_of(const round_state *r, uint32_t node, uint32_t window) {
    return rw_calendar_inbox(r->calendar, (r->calendar->slot + window) & r->calendar->slot_mask,
                             node);
}

/* Adds an inbox's packets to the sorter's arrivals. Returns the first, or NULL when memory is
 * short. */
RW_HOT rw_arrival *sort_inbox(round_state *r, const rw_inbox *inbox, uint32_t window) {
    rw_arrival *arrivals =
        rw_sort_arrivals(&r->worker->sorter, inbox, r->calendar->width, r->salts[window]);
    r->received[window] += inbox->count;
    if (!arrivals)
        r->worker->out_of_memory = true;
    return arrivals;
}

/* Ends a node's turn in the current window. `next` is when it next has work of its own. */
RW_HOT void end_turn(round_state *r, uint32_t node, rw_time next) {
    r->shard->work++;
    rw_calendar_release(r->calendar, node);
    assert(next >= r->calendar->start + r->calendar->width); /* It has done all of this window. */
    if (next != RW_NEVER)
        rw_calendar_wake(r->calendar, node, next);
}

RW_HOT void run_host_group(round_state *r, uint32_t node, uint32_t window) {
    const rw_inbox *inbox = inbox_of(r, node, 0);
    r->worker->sorter.arrivals.count = 0;
    const rw_arrival *arrivals = sort_inbox(r, inbox, window);
    if (!arrivals)
        return;
    rw_time next = rw_host_group_run(&r->shard->host_groups[node], arrivals, inbox->count);
    if (r->worker->observer)
        rw_observe_host_group(r->worker, arrivals, inbox->count);
    end_turn(r, node, next);
}

RW_HOT void run_host_groups(round_state *r, const uint32_t *due, uint32_t count, uint32_t windows) {
    for (uint32_t i = 0; i < count; i++) {
        if (r->prefetching != RW_PREFETCH_NOTHING)
            rw_prefetch_host_groups(r->shard, due + i, count - i, windows);
        if (windows == 1 || rw_calendar_claim(r->calendar, due[i]))
            run_host_group(r, due[i], 0);
        if (windows == 1)
            continue;
        rw_calendar_step(r->calendar, 1);
        if (rw_calendar_claim(r->calendar, due[i]))
            run_host_group(r, due[i], 1);
        rw_calendar_step(r->calendar, -1);
    }
}

/* Sorts and routes the arrivals of the first few due switches, which prefetches their output ports.
 * Returns how many switches that were, or 0 when memory is short. */
RW_HOT uint32_t prepare_group(round_state *r, const uint32_t *due, uint32_t count,
                              uint32_t windows) {
    const rw_sorter *sorter = &r->worker->sorter;
    uint32_t size = 0;
    for (; size < RW_MIN(count, GROUP_SIZE) && sorter->arrivals.count < GROUP_SIZE; size++) {
        if (r->prefetching == RW_PREFETCH_ALL)
            rw_prefetch_switches(r->shard, due + size, count - size, windows);
        else if (r->prefetching == RW_PREFETCH_LITTLE)
            rw_prefetch_inboxes(r->shard, due + size, count - size);
        size_t first = sorter->arrivals.count;
        for (uint32_t window = 0; window < windows; window++)
            if (!sort_inbox(r, inbox_of(r, due[size], window), window))
                return 0;
        rw_switch_node *node = rw_shard_switch(r->shard, due[size]);
        if (node->hashes)
            rw_switch_route(node, r->worker, sorter->arrivals.items + first,
                            (uint32_t)(sorter->arrivals.count - first));
    }
    return size;
}

/* Runs a switch through `windows` windows, as one batch if it can, and leaves the calendar at the
 * last. Returns the arrivals that follow the switch's own. */
RW_HOT const rw_arrival *run_switch(round_state *r, uint32_t number, const rw_arrival *arrivals,
                                    uint32_t windows, bool must_claim) {
    rw_worker *worker = r->worker;
    rw_switch_node *node = rw_shard_switch(r->shard, number);
    uint32_t count = rw_calendar_arrivals(r->calendar, number, windows);
    bool is_batch = count >= node->least_batch && rw_batch_begin(node, worker, count);
    for (uint32_t window = 0; window < windows; window++, arrivals += count) {
        if (window)
            rw_calendar_step(r->calendar, 1);
        count = inbox_of(r, number, 0)->count;
        if (must_claim && !rw_calendar_claim(r->calendar, number) && !is_batch)
            continue;
        rw_time next = RW_NEVER;
        if (is_batch)
            rw_batch_add(node, worker, arrivals, count);
        else
            next = rw_switch_run(node, worker, arrivals, count);
        if (is_batch && window + 1 == windows)
            next = rw_batch_finish(node, worker);
        if (worker->observer)
            rw_observe_switch(worker, node, arrivals, count);
        end_turn(r, number, next);
    }
    return arrivals;
}

/* The same for a round of two windows, after which the calendar is back at the first. The observer
 * looks at a switch after each window, so a recorded run takes them one by one. */
RW_HOT const rw_arrival *leap_switch(round_state *r, uint32_t number, const rw_arrival *arrivals) {
    uint32_t windows = r->worker->observer ? 1 : 2;
    for (uint32_t done = 0; done < 2; done += windows) {
        rw_calendar_step(r->calendar, (int)done);
        arrivals = run_switch(r, number, arrivals, windows, true);
    }
    rw_calendar_step(r->calendar, -1);
    return arrivals;
}

/* Switches run in groups, so that the cache misses of a whole group overlap. */
RW_HOT void run_switches(round_state *r, const uint32_t *due, uint32_t count, uint32_t windows) {
    rw_sorter *sorter = &r->worker->sorter;
    for (const uint32_t *end = due + count; due < end;) {
        sorter->arrivals.count = 0;
        uint32_t size = prepare_group(r, due, (uint32_t)(end - due), windows);
        if (!size)
            return;
        const rw_arrival *arrivals = sorter->arrivals.items;
        if (r->prefetching == RW_PREFETCH_LITTLE && rw_shard_switch(r->shard, *due)->hashes)
            rw_prefetch_next_inboxes(r->calendar, arrivals, sorter->arrivals.count);
        for (; size; size--, due++)
            arrivals = windows == 1 ? run_switch(r, *due, arrivals, 1, false)
                                    : leap_switch(r, *due, arrivals);
    }
}

static void reverse(uint32_t *nodes, uint32_t count) {
    for (uint32_t i = 0; i < count / 2; i++) {
        uint32_t node = nodes[i];
        nodes[i] = nodes[count - 1 - i];
        nodes[count - 1 - i] = node;
    }
}

/* Returns how many of the rising `nodes` are below `limit`. */
static uint32_t count_below(const uint32_t *nodes, uint32_t count, uint32_t limit) {
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = (low + count) / 2;
        if (nodes[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Every other round runs the nodes backward, to begin with those that are still in the cache. */
RW_HOT void run_all(round_state *r, uint32_t count, bool backward, uint32_t windows) {
    uint32_t *due = r->shard->due, hosts = count_below(due, count, r->shard->host_group_count);
    if (backward)
        reverse(due, count);
    for (int part = 0; part < 2; part++)
        if (part == backward)
            run_host_groups(r, backward ? due + count - hosts : due, hosts, windows);
        else
            run_switches(r, backward ? due : due + hosts, count - hosts, windows);
}

/* Each window breaks ties differently, so that no port is favoured. */
static uint32_t tie_salt(const rw_simulation *sim, rw_time start) {
    return (uint32_t)rw_rng_for(sim->model->seed, RW_STREAM_TIES, (uint64_t)start).state;
}

/* Flattening inlines the calendar and the short paths of the sort and the switch. */
RW_CLONED __attribute__((flatten)) void rw_run_due_nodes(const rw_simulation *sim,
                                                         rw_shard *shard) {
    const rw_round *round = &sim->round;
    rw_worker *worker = &shard->worker;
    round_state r = {
        shard, worker, &worker->calendar, rw_choose_prefetching(&sim->model->fabric, shard->work),
        .salts = {tie_salt(sim, round->start), tie_salt(sim, round->start + sim->width)}};
    uint32_t count = rw_calendar_list_due(r.calendar, round, shard->due);
    shard->work = 0;
    if (round->windows == 1)
        run_all(&r, count, sim->rounds % 2, 1);
    else
        run_all(&r, count, sim->rounds % 2, 2);
    rw_calendar_step(r.calendar, (int)round->windows - 1);
    shard->work += r.received[0] + r.received[1];
    if (r.received[0] || r.received[1])
        worker->last_activity =
            RW_MAX(worker->last_activity, round->start + (r.received[1] ? 2 : 1) * sim->width);
}
