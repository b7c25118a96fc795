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
    uint32_t slots[2];    /* By window, as are the next two. */
    uint32_t salts[2];    /* It breaks ties between simultaneous arrivals. */
    uint64_t received[2]; /* The packets that its nodes got. */
    uint64_t turns;       /* One for each node and window that has run. */
} round_state;

/* A switch of the group that is about to run. */
typedef struct {
    rw_switch_node *node;
    rw_inbox *inboxes; /* By slot. */
    uint32_t number;
    uint32_t count; /* Its arrivals in the round. */
} switch_turn;

/* Adds an inbox's packets to the sorter's arrivals. Returns the first, or NULL when memory is
 * short. */
RW_HOT rw_arrival *sort_inbox(round_state *r, const rw_inbox *inbox, uint32_t window) {
    r->received[window] += inbox->count;
    rw_arrival *arrivals =
        rw_sort_arrivals(&r->worker->sorter, inbox, r->calendar->width, r->salts[window]);
    if (!arrivals)
        r->worker->out_of_memory = true;
    return arrivals;
}

/* Ends a node's turn in the current window. `next` is when it next has work of its own. */
RW_HOT void end_turn(round_state *r, uint32_t node, rw_inbox *inboxes, rw_time next) {
    r->turns++;
    rw_calendar_release(r->calendar, node, inboxes);
    assert(next >= r->calendar->start + r->calendar->width); /* It has done all of this window. */
    if (next != RW_NEVER)
        rw_calendar_wake(r->calendar, node, next);
}

RW_HOT void run_host_group(round_state *r, uint32_t node, uint32_t window) {
    rw_inbox *inboxes = rw_calendar_inbox(r->calendar, 0, node), *own = inboxes + r->slots[window];
    r->worker->sorter.arrivals.count = 0;
    const rw_arrival *arrivals = sort_inbox(r, own, window);
    if (!arrivals)
        return;
    rw_time next = rw_host_group_run(&r->shard->host_groups[node], arrivals, own->count);
    if (r->worker->observer)
        rw_observe_host_group(r->worker, arrivals, own->count);
    end_turn(r, node, inboxes, next);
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

/* Sorts the arrivals of the first few due switches. Those that no batch will take are also routed,
 * which prefetches their output ports. Returns how many switches that were, or 0 when memory is
 * short. */
RW_HOT uint32_t prepare_group(round_state *r, const uint32_t *due, uint32_t count, uint32_t windows,
                              switch_turn *group) {
    rw_sorter *sorter = &r->worker->sorter;
    uint32_t size = 0, first = 0, most = RW_MIN(count, GROUP_SIZE);
    sorter->arrivals.count = 0;
    do {
        if (r->prefetching == RW_PREFETCH_ALL)
            rw_prefetch_switches(r->shard, due + size, count - size, windows);
        else if (r->prefetching == RW_PREFETCH_LITTLE)
            rw_prefetch_inboxes(r->shard, due + size, count - size);
        switch_turn turn = {rw_shard_switch(r->shard, due[size]),
                            rw_calendar_inbox(r->calendar, 0, due[size]), due[size], 0};
        for (uint32_t window = 0; window < windows; window++) {
            turn.count += turn.inboxes[r->slots[window]].count;
            if (!sort_inbox(r, turn.inboxes + r->slots[window], window))
                return 0;
        }
        if (turn.node->hashes && turn.count < turn.node->least_batch)
            rw_switch_route(turn.node, r->worker, sorter->arrivals.items + first, turn.count);
        group[size] = turn;
        first += turn.count;
    } while (++size < most && first < GROUP_SIZE);
    return size;
}

/* The windows of a round that a switch runs in one go. The calendar is at the first of them before,
 * and at the last afterward. */
typedef struct {
    uint32_t first, count;
    bool must_claim;
} span;

RW_HOT bool run_batch(round_state *r, const switch_turn *turn, const rw_arrival *arrivals, span s) {
    uint32_t counts[2];
    for (uint32_t i = 0; i < s.count; i++)
        counts[i] = turn->inboxes[r->slots[s.first + i]].count;
    rw_time next = RW_NEVER;
    rw_calendar_step(r->calendar, (int)s.count - 1);
    bool has_run = rw_run_batch(turn->node, r->worker, arrivals, counts, s.count, &next);
    rw_calendar_step(r->calendar, 1 - (int)s.count);
    for (uint32_t i = 0; has_run && i < s.count; i++) {
        rw_calendar_step(r->calendar, (int)i);
        if (s.must_claim)
            rw_calendar_claim(r->calendar, turn->number);
        if (r->worker->observer)
            rw_observe_switch(r->worker, turn->node, arrivals, counts[i]);
        end_turn(r, turn->number, turn->inboxes, i + 1 == s.count ? next : RW_NEVER);
    }
    return has_run;
}

/* `count` is that of the arrivals in the span. */
RW_HOT void run_switch(round_state *r, const switch_turn *turn, rw_arrival *arrivals,
                       uint32_t count, span s) {
    rw_worker *worker = r->worker;
    rw_switch_node *node = turn->node;
    if (turn->count >= node->least_batch) {
        if (count >= node->least_batch && run_batch(r, turn, arrivals, s))
            return;
        rw_switch_route(node, worker, arrivals, count);
    }
    for (uint32_t i = 0; i < s.count; i++, arrivals += count) {
        rw_calendar_step(r->calendar, (int)i);
        count = s.count == 1 ? count : turn->inboxes[r->slots[s.first + i]].count;
        if (s.must_claim && !rw_calendar_claim(r->calendar, turn->number))
            continue;
        rw_time next = rw_switch_run(node, worker, arrivals, count);
        if (worker->observer)
            rw_observe_switch(worker, node, arrivals, count);
        end_turn(r, turn->number, turn->inboxes, next);
    }
}

/* For a round of two windows, after which the calendar is back at the first. The observer looks at
 * a switch after each window, so a recorded run takes them one by one. */
RW_HOT void leap_switch(round_state *r, const switch_turn *turn, rw_arrival *arrivals) {
    uint32_t windows = r->worker->observer ? 1 : 2;
    for (uint32_t done = 0, count; done < 2; done += windows, arrivals += count) {
        rw_calendar_step(r->calendar, (int)done);
        count = windows == 2 ? turn->count : turn->inboxes[r->slots[done]].count;
        run_switch(r, turn, arrivals, count, (span){done, windows, true});
    }
    rw_calendar_step(r->calendar, -1);
}

/* Switches run in groups, so that the cache misses of a whole group overlap. */
RW_HOT void run_switches(round_state *r, const uint32_t *due, uint32_t count, uint32_t windows) {
    switch_turn group[GROUP_SIZE];
    for (uint32_t size = 1; count && size; due += size, count -= size) {
        size = prepare_group(r, due, count, windows, group);
        rw_arrival *arrivals = r->worker->sorter.arrivals.items;
        for (const switch_turn *turn = group; turn < group + size; arrivals += turn++->count)
            if (windows == 1)
                run_switch(r, turn, arrivals, turn->count, (span){0, 1, false});
            else
                leap_switch(r, turn, arrivals);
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
        shard,
        worker,
        &worker->calendar,
        rw_choose_prefetching(&sim->model->fabric, shard->work),
        .slots = {worker->calendar.slot, (worker->calendar.slot + 1) & worker->calendar.slot_mask},
        .salts = {tie_salt(sim, round->start), tie_salt(sim, round->start + sim->width)}};
    uint32_t count = rw_calendar_list_due(r.calendar, round, shard->due);
    if (round->windows == 1)
        run_all(&r, count, sim->rounds % 2, 1);
    else
        run_all(&r, count, sim->rounds % 2, 2);
    rw_calendar_step(r.calendar, (int)round->windows - 1);
    shard->work = r.turns + r.received[0] + r.received[1];
    if (r.received[0] || r.received[1])
        worker->last_activity =
            RW_MAX(worker->last_activity, round->start + (r.received[1] ? 2 : 1) * sim->width);
}
