/* A node's inbox for a round is complete before the round begins, and the order in which nodes run
 * changes no result. So the order is chosen for the cache. */
#include "engine/packet/core/round.h"

#include "base/clones.h"
#include "engine/packet/core/observer.h"
#include "engine/packet/core/prefetcher.h"
#include "engine/packet/switch/batch.h"
#include "engine/packet/switch/inbox.h"

/* A group of switches is complete at this many packets, or this many switches. */
enum { GROUP_SIZE = 48 };

typedef struct {
    rw_shard *shard;
    rw_worker *worker;
    rw_calendar *calendar;
    rw_prefetching prefetching;
    bool is_half;      /* It runs only one half of its window. */
    uint64_t work;     /* The nodes that have run, and their arrivals. */
    int64_t last_half; /* The offset at which the window's last lookahead begins. */
    int64_t latest;    /* An arrival's offset, from there on if any is. -1 before the first. */
} round_state;

/* A node's share of a round. */
typedef struct {
    const rw_arrival *arrivals;
    uint32_t count;
} turn;

static uint32_t count_before(turn all, rw_time offset) {
    uint32_t count = 0;
    while (count < all.count && all.arrivals[count].packet->offset < offset)
        count++;
    return count;
}

/* Takes the arrivals of this round from those of the window. */
RW_HOT turn begin_turn(round_state *r, turn all) {
    turn own = all;
    if (__builtin_expect(r->is_half, 0)) {
        uint32_t first = count_before(all, r->calendar->from - r->calendar->start);
        own = (turn){all.arrivals + first,
                     count_before(all, r->calendar->until - r->calendar->start) - first};
    }
    r->work += own.count;
    if (__builtin_expect(r->latest < r->last_half, 0) && own.count)
        r->latest = own.arrivals[own.count - 1].packet->offset;
    return own;
}

/* `next` is when the node next has work of its own. After a window's first half, it keeps its inbox
 * for the second. */
RW_HOT void end_turn(round_state *r, uint32_t node, rw_inbox *inbox, rw_time next) {
    rw_calendar *calendar = r->calendar;
    assert(next >= calendar->until);
    if (__builtin_expect(r->is_half, 0) && calendar->from == calendar->start)
        next = inbox->items ? calendar->until : next;
    else
        rw_calendar_release(calendar, node, inbox);
    if (next != RW_NEVER)
        rw_calendar_wake(calendar, node, next);
}

/* Returns NULL when memory is short. */
RW_HOT rw_arrival *add_arrivals(rw_worker *worker, const rw_inbox *inbox) {
    rw_arrival *arrivals = rw_add_arrivals(&worker->sorter, inbox->count);
    if (!arrivals)
        worker->out_of_memory = true;
    return arrivals;
}

RW_HOT void run_host_groups(round_state *r, const uint32_t *due, uint32_t count) {
    rw_worker *worker = r->worker;
    const void *lines[RW_HOST_LINES];
    for (uint32_t i = 0; i < count; i++) {
        rw_line_list list = {lines, lines};
        if (r->prefetching != RW_PREFETCH_NOTHING)
            list = rw_prefetch_host_groups(r->shard, due + i, count - i, lines);
        rw_inbox *inbox = rw_calendar_inbox(r->calendar, due[i]);
        worker->sorter.arrivals.count = 0;
        rw_arrival *arrivals = add_arrivals(worker, inbox);
        if (!arrivals)
            return;
        rw_sort_arrivals(&worker->sorter, inbox, arrivals);
        turn t = begin_turn(r, (turn){arrivals, inbox->count});
        rw_time next = rw_host_group_run(&r->shard->host_groups[due[i]], t.arrivals, t.count, list);
        if (worker->observer)
            rw_observe_host_group(worker, t.arrivals, t.count);
        end_turn(r, due[i], inbox, next);
    }
}

/* Sorts and routes the arrivals of the first few due switches, which prefetches their output ports.
 * Returns how many switches that were, or 0 when memory is short. */
RW_HOT uint32_t prepare_group(round_state *r, const uint32_t *due, uint32_t count) {
    rw_sorter *sorter = &r->worker->sorter;
    uint32_t size = 0, most = RW_MIN(count, GROUP_SIZE);
    sorter->arrivals.count = 0;
    do {
        if (r->prefetching == RW_PREFETCH_ALL)
            rw_prefetch_switches(r->shard, due + size, count - size);
        else if (r->prefetching == RW_PREFETCH_LITTLE)
            rw_prefetch_inboxes(r->shard, due + size, count - size);
        const rw_inbox *inbox = rw_calendar_inbox(r->calendar, due[size]);
        const rw_inbox *upcoming = rw_calendar_inbox(r->calendar, due[size + (size + 1 < count)]);
        rw_arrival *arrivals = add_arrivals(r->worker, inbox);
        if (!arrivals)
            return 0;
        rw_sort_and_route(rw_shard_switch(r->shard, due[size]), r->worker, inbox, upcoming,
                          arrivals);
    } while (++size < most && sorter->arrivals.count < GROUP_SIZE);
    return size;
}

/* Returns the arrivals of the next switch. */
RW_HOT const rw_arrival *run_switch(round_state *r, uint32_t number, const rw_arrival *arrivals) {
    rw_worker *worker = r->worker;
    rw_switch_node *node = rw_shard_switch(r->shard, number);
    rw_inbox *inbox = rw_calendar_inbox(r->calendar, number);
    const rw_arrival *others = arrivals + inbox->count;
    turn t = begin_turn(r, (turn){arrivals, inbox->count});
    rw_time next = RW_NEVER;
    if (t.count < node->least_batch || !rw_run_batch(node, worker, t.arrivals, t.count, &next))
        next = rw_switch_run(node, worker, t.arrivals, t.count);
    if (worker->observer)
        rw_observe_switch(worker, node, t.arrivals, t.count);
    end_turn(r, number, inbox, next);
    return others;
}

/* Switches run in groups, so that the cache misses of a whole group overlap. */
RW_HOT void run_switches(round_state *r, const uint32_t *due, uint32_t count) {
    for (uint32_t size = 1; count && size; due += size, count -= size) {
        size = prepare_group(r, due, count);
        const rw_arrival *arrivals = r->worker->sorter.arrivals.items;
        for (uint32_t i = 0; i < size; i++)
            arrivals = run_switch(r, due[i], arrivals);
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
RW_HOT void run_all(round_state *r, uint32_t count, bool backward) {
    uint32_t *due = r->shard->due, hosts = count_below(due, count, r->shard->host_group_count);
    if (backward)
        reverse(due, count);
    for (int part = 0; part < 2; part++)
        if (part == backward)
            run_host_groups(r, backward ? due + count - hosts : due, hosts);
        else
            run_switches(r, backward ? due : due + hosts, count - hosts);
}

/* Flattening inlines the calendar and the short paths of the sort and the switch. */
RW_CLONED __attribute__((flatten)) void rw_run_due_nodes(const rw_simulation *sim,
                                                         rw_shard *shard) {
    rw_worker *worker = &shard->worker;
    rw_calendar *calendar = &worker->calendar;
    uint32_t count = rw_calendar_list_due(calendar, shard->due);
    round_state r = {shard,
                     worker,
                     calendar,
                     rw_choose_prefetching(&sim->model->fabric, shard->work),
                     .is_half = calendar->until - calendar->from < calendar->width,
                     .work = count,
                     .last_half = calendar->width - calendar->lookahead,
                     .latest = -1};
    rw_sorter_open(&worker->sorter, calendar->start, calendar->width,
                   rw_rng_for(sim->model->seed, RW_STREAM_TIES, 0).state);
    run_all(&r, count, sim->rounds % 2);
    shard->work = r.work;
    if (r.latest >= 0)
        worker->last_activity = RW_MAX(
            worker->last_activity,
            calendar->start + (r.latest < r.last_half ? calendar->lookahead : calendar->width));
}
