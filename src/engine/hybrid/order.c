/* The log has no dependencies, only times. A join is taken to follow its rank's latest join and the
 * latest message to it, and a message the later of those two. */
#include "engine/hybrid/order.h"

#include <stdlib.h>

/* How many of a GPU's latest operations are searched for the one that the next follows. */
enum { SEARCHED = 32 };

typedef struct rw_earlier_operation {
    rw_ordered part;
    uint32_t join;   /* In its rank's program; RW_NONE for a message. */
    uint32_t before; /* The next in its list, plus 1. */
} earlier_operation;

typedef struct {
    const earlier_operation *operation; /* Or NULL. */
    rw_time end;                        /* In the sample, by the log. */
} predecessor;

typedef struct {
    predecessor join, message;
    rw_time wait; /* From the later of their ends, or else from 0. */
} predecessors;

bool rw_order_init(rw_order *order, const rw_log *log, const rw_window *window, rw_holds *holds) {
    *order = (rw_order){log, window, holds, .latest = RW_NEW(uint32_t, log->model->fabric.gpus)};
    return order->latest;
}

void rw_order_free(rw_order *order) {
    free(order->earlier.items);
    free(order->latest);
}

static const rw_interval *interval_of(const rw_order *order, rw_ordered part) {
    return &order->log->intervals.items[part.interval];
}

/* Returns how many it found. */
static uint32_t list_latest(const rw_order *order, uint32_t gpu,
                            const earlier_operation *latest[SEARCHED]) {
    uint32_t count = 0;
    for (uint32_t i = order->latest[gpu]; i && count < SEARCHED; i = latest[count++]->before)
        latest[count] = &order->earlier.items[i - 1];
    return count;
}

/* Those that ended last before this operation began. One that ran beside this series' previous
 * operation counts only if nothing lay between, since it may have ended just then by chance. */
static predecessors find_predecessors(const rw_order *order, rw_ordered part, uint32_t gpu) {
    const earlier_operation *latest[SEARCHED];
    uint32_t count = list_latest(order, gpu, latest);
    const rw_interval *own = interval_of(order, part);
    rw_time start = rw_scaled_time(order->window, own->start), series_end = 0;
    for (uint32_t i = 0; !series_end && i < count; i++)
        if (interval_of(order, latest[i]->part)->series == own->series)
            series_end = rw_last_interval(order->log, interval_of(order, latest[i]->part))->end;
    predecessors found = {0};
    for (uint32_t i = 0; i < count; i++) {
        const rw_interval *other = interval_of(order, latest[i]->part);
        rw_time logged_end = rw_last_interval(order->log, other)->end;
        rw_time end = rw_scaled_time(order->window, logged_end);
        bool ran_beside = end < start && other->start < series_end && logged_end > series_end;
        predecessor *best = latest[i]->join == RW_NONE ? &found.message : &found.join;
        if (end <= start && end > best->end && !ran_beside)
            *best = (predecessor){latest[i], end};
    }
    rw_time last_end = RW_MAX(found.join.end, found.message.end);
    double stretch = last_end ? part.time_scale / order->window->scale : 1;
    found.wait = (rw_time)(stretch * (double)(start - last_end));
    return found;
}

static bool note(rw_order *order, uint32_t gpu, rw_ordered part, uint32_t join) {
    earlier_operation added = {part, join, order->latest[gpu]};
    order->latest[gpu] = (uint32_t)order->earlier.count + 1;
    return RW_PUSH(order->earlier, added);
}

static bool hold(rw_order *order, const earlier_operation *awaited, rw_held held, rw_time delay) {
    uint32_t number = awaited->part.number | (awaited->join == RW_NONE ? 0 : RW_LEFT_CALL);
    return RW_PUSH(*order->holds, (rw_hold){number, held, delay});
}

/* A call's ranks end a few steps apart, at any size. Once it has lost most of its steps, the early
 * ones would run their next operations beside far too much of it. So they wait for all, unless the
 * next is another run of it, whose overlap the period accounts for. */
static bool waits_for_all(const rw_order *order, const earlier_operation *earlier,
                          rw_ordered next) {
    return earlier->join == RW_NONE ||
           (earlier->part.is_cut &&
            interval_of(order, earlier->part)->series != interval_of(order, next)->series);
}

bool rw_order_join(rw_order *order, rw_ordered call, const rw_job *job, uint32_t rank,
                   rw_operation join) {
    rw_program *program = &job->programs.items[job->roles[rank].program];
    predecessors found = find_predecessors(order, call, job->gpus[rank]);
    rw_operation idle = {
        .amount = (uint64_t)found.wait, .subject = join.subject, .kind = RW_COMPUTE, .idle = true};
    uint32_t wait = rw_program_add(program, idle, RW_NONE);
    const earlier_operation *both[] = {found.join.operation, found.message.operation};
    for (size_t i = 0; i < RW_LENGTH(both); i++) {
        uint32_t before = both[i] ? both[i]->join : RW_NONE;
        if (both[i] && waits_for_all(order, both[i], call)) {
            idle.held = true;
            before = rw_program_add(program, idle, RW_NONE);
            rw_held held = {rw_series_at(order->log, call.interval)->job, rank, before};
            if (!hold(order, both[i], held, 0))
                return false;
        }
        rw_program_order(program, before, wait);
    }
    return note(order, job->gpus[rank], call, rw_program_add(program, join, wait));
}

bool rw_order_message(rw_order *order, rw_ordered message, rw_flow *flow) {
    predecessors found = find_predecessors(order, message, flow->from);
    const earlier_operation *last =
        found.message.end > found.join.end ? found.message.operation : found.join.operation;
    flow->start = last ? RW_NEVER : flow->start;
    return (!last ||
            hold(order, last, (rw_held){flow->job, RW_NONE, message.number}, found.wait)) &&
           note(order, flow->to, message, RW_NONE);
}
