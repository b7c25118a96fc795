#include "engine/flow/max_min.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Marks a heap entry as a task's limit. Other entries hold an index in `used_links`. */
#define TASK_LIMIT (1ULL << 32)
/* A switch port that fills together with a sender's port is no bottleneck. It gets slightly more
 * room, so that it loses the tie. */
#define SWITCH_TIE_BREAK (1 + 1e-6)
/* A full link still offers this share of its capacity, so that no task's rate is 0. */
#define MIN_ROOM 1e-9
/* Below this share of its room, a link is not full whatever the rounding. */
#define NEARLY_FULL (1 - 1e-9)

/* The heap's keys are integers. Doubles that are not negative sort as their bits do. */
static void push_level(rw_max_min_solver *solver, double level, uint64_t subject) {
    rw_time bits;
    assert(level >= 0);
    memcpy(&bits, &level, sizeof bits);
    solver->out_of_memory |= !rw_heap_push(&solver->levels, bits, subject);
}

static double level_when_full(const rw_max_min_solver *solver, const rw_solver_link *state) {
    if (!state->growing || state->load.slope <= 0)
        return INFINITY;
    double level = (state->room - state->load.base) / state->load.slope;
    return RW_MAX(level, solver->level);
}

/* Queues a link that now fills sooner. One that fills later keeps its old entry, and is queued
 * again when that is popped. Most links cannot fill before their tasks freeze, and need no entry.
 */
static inline void queue_link(rw_max_min_solver *solver, rw_solver_link *state) {
    if (state->load.base + state->load.slope * state->last_level < state->room * NEARLY_FULL)
        return;
    double level = level_when_full(solver, state);
    if (level < state->queued_level)
        push_level(solver, state->queued_level = level,
                   (uint64_t)(state - solver->used_links.items));
}

/* Keeps the line's value at `level`. */
static void change_slope(rw_linear *line, double change, double level) {
    line->slope += change;
    line->base -= change * level;
}

static void speed_up(rw_max_min_solver *solver, rw_solver_subflow *subflow, double slope) {
    double change = slope - subflow->carried.slope, level = solver->level;
    rw_solver_link *states = solver->used_links.items;
    const rw_crossing *crossings = solver->crossings.items;
    change_slope(&subflow->carried, change, level);
    for (uint32_t i = subflow->first_crossing; i < subflow->end_crossing; i++) {
        change_slope(&states[crossings[i].link].load, change * crossings[i].bytes, level);
        queue_link(solver, &states[crossings[i].link]);
    }
}

static void freeze_subflow(rw_max_min_solver *solver, rw_solver_subflow *subflow) {
    double change = -subflow->carried.slope, level = solver->level;
    const rw_crossing *crossings = solver->crossings.items;
    if (subflow->frozen)
        return;
    subflow->frozen = true;
    change_slope(&subflow->carried, change, level);
    for (uint32_t i = subflow->first_crossing, end = subflow->end_crossing; i < end; i++) {
        rw_solver_link *state = &solver->used_links.items[crossings[i].link];
        change_slope(&state->load, change * crossings[i].bytes, level);
        assert(state->growing > 0);
        state->growing--;
    }
}

static void freeze_task(rw_max_min_solver *solver, rw_solver_task *task) {
    if (task->frozen)
        return;
    task->frozen = true;
    task->rate = task->weight * solver->level;
    for (uint32_t i = 0; i < task->profile->subflow_count; i++)
        freeze_subflow(solver, &solver->subflows.items[task->first_subflow + i]);
}

/* Divides a group's growth equally among its paths that are not frozen, or freezes the task if
 * there are none. */
static void divide_growth(rw_max_min_solver *solver, uint32_t first) {
    rw_solver_subflow *subflows = solver->subflows.items;
    rw_solver_task *task = &solver->tasks.items[subflows[first].task];
    uint32_t end = first, growing = 0;
    subflows[first].group_pending = false;
    for (; end < solver->subflows.count && subflows[end].first_of_group == first; end++)
        growing += subflows[end].frozen ? 0 : subflows[end].paths;
    if (!growing)
        freeze_task(solver, task);
    for (uint32_t i = first; i < end; i++)
        if (!subflows[i].frozen)
            speed_up(solver, &subflows[i], task->weight / growing * subflows[i].paths);
}

/* Freezes the subflows that cross a link which has become full. */
static void saturate_link(rw_max_min_solver *solver, rw_solver_link *state) {
    state->full = true;
    for (uint32_t i = state->last_crossing; i != RW_NONE; i = solver->crossings.items[i].previous) {
        rw_solver_subflow *subflow = &solver->subflows.items[solver->crossings.items[i].subflow],
                          *first = &solver->subflows.items[subflow->first_of_group];
        if (!subflow->frozen && !first->group_pending) {
            first->group_pending = true;
            solver->pending_groups.items[solver->pending_groups.count++] = subflow->first_of_group;
        }
        freeze_subflow(solver, subflow);
    }
    while (solver->pending_groups.count) {
        uint32_t first = solver->pending_groups.items[--solver->pending_groups.count];
        divide_growth(solver, first);
        state->froze_task |= solver->tasks.items[solver->subflows.items[first].task].frozen;
    }
}

static bool reserve(rw_max_min_solver *solver) {
    size_t uses = 0, subflows = 0, loads = 0;
    for (size_t i = 0; i < solver->tasks.count; i++) {
        const rw_load_profile *profile = solver->tasks.items[i].profile;
        uses += profile->use_count;
        subflows += profile->subflow_count;
        loads += rw_load_count(profile);
    }
    return loads < RW_NONE && RW_RESERVE(solver->used_links, RW_MIN(uses, solver->links->count)) &&
           RW_RESERVE(solver->link_of_use, uses) && RW_RESERVE(solver->use_rates, uses + 1) &&
           RW_RESERVE(solver->subflows, subflows) && RW_RESERVE(solver->pending_groups, subflows) &&
           RW_RESERVE(solver->crossings, loads);
}

/* A task's present load is room for the solution, which replaces it. */
static void add_links(rw_max_min_solver *solver, rw_solver_task *task, bool idle) {
    const rw_load_profile *profile = task->profile;
    assert(profile->largest_bytes > 0 && profile->max_rate > 0);
    task->weight = 1 / profile->largest_bytes;
    task->first_use = (uint32_t)solver->link_of_use.count;
    solver->link_of_use.count += profile->use_count;
    for (uint32_t i = 0; i < profile->use_count; i++) {
        const rw_link_use *use = &profile->uses[i];
        rw_flow_link *link = &solver->links->items[use->link];
        if (!link->slot) {
            solver->used_links.items[solver->used_links.count++] =
                (rw_solver_link){.room = link->capacity - (idle ? 0 : link->used),
                                 .queued_level = INFINITY,
                                 .link = use->link,
                                 .last_crossing = RW_NONE};
            link->slot = (uint32_t)solver->used_links.count;
        }
        solver->used_links.items[link->slot - 1].room += use->rate;
        solver->link_of_use.items[task->first_use + i] = link->slot - 1;
    }
}

/* Also clears the links' scratch slots. */
static void settle_rooms(rw_max_min_solver *solver) {
    for (size_t i = 0; i < solver->used_links.count; i++) {
        rw_solver_link *state = &solver->used_links.items[i];
        rw_flow_link *link = &solver->links->items[state->link];
        link->slot = 0;
        state->room = RW_MAX(state->room, link->capacity * MIN_ROOM) *
                      (rw_leaves_a_switch(solver->links, state->link) ? SWITCH_TIE_BREAK : 1);
    }
}

static double last_level_of(const rw_solver_task *task) {
    return task->profile->max_rate / task->weight;
}

/* Adds the task's next subflow, which begins with `slope`. */
static void add_subflow(rw_max_min_solver *solver, uint32_t number, const rw_subflow *own,
                        double slope) {
    const rw_solver_task *task = &solver->tasks.items[number];
    const uint32_t *link_of_use = solver->link_of_use.items + task->first_use;
    uint32_t index = (uint32_t)solver->subflows.count++, at = (uint32_t)solver->crossings.count,
             count = own[1].first_load - own->first_load, flows = own->paths * own->connections;
    double last_level = last_level_of(task);
    solver->subflows.items[index] = (rw_solver_subflow){
        {0, slope}, number, task->first_subflow + own->group, at, at + count, .paths = own->paths};
    solver->crossings.count += count;
    for (const rw_load *load = task->profile->loads + own->first_load, *end = load + count;
         load < end; load++, at++) {
        uint32_t link = link_of_use[load->use];
        rw_solver_link *state = &solver->used_links.items[link];
        solver->crossings.items[at] = (rw_crossing){link, load->bytes, index, state->last_crossing};
        state->last_crossing = at;
        state->growing++;
        state->flows += flows;
        state->load.slope += slope * load->bytes;
        state->last_level = RW_MAX(state->last_level, last_level);
    }
}

/* At first, each group's growth is divided equally among all its paths. */
static void add_subflows(rw_max_min_solver *solver, uint32_t number) {
    rw_solver_task *task = &solver->tasks.items[number];
    const rw_subflow *subflows = task->profile->subflows;
    task->first_subflow = (uint32_t)solver->subflows.count;
    for (uint32_t first = 0, end = 0; first < task->profile->subflow_count; first = end) {
        uint32_t paths = 0;
        for (; subflows[end].group == first; end++)
            paths += subflows[end].paths;
        for (uint32_t i = first; i < end; i++)
            add_subflow(solver, number, &subflows[i], task->weight / paths * subflows[i].paths);
    }
}

static uint32_t link_of(const rw_max_min_solver *solver, const rw_solver_task *task,
                        const rw_link_use *use) {
    return solver->link_of_use.items[task->first_use + (use - task->profile->uses)];
}

static double *tenant_loads_on(const rw_max_min_solver *solver, const rw_solver_task *task,
                               const rw_link_use *use) {
    return solver->tenant_loads.items + (size_t)link_of(solver, task, use) * RW_MAX_TENANTS;
}

/* The factor on a task's weight that gives it its tenant's share of a link at level 1. Only switch
 * ports isolate tenants, so other links are shared by load. */
static double tenant_share_on(const rw_max_min_solver *solver, const rw_solver_task *task,
                              const rw_link_use *use) {
    const double *weights = solver->links->model->network.switching.weights,
                 *loads = tenant_loads_on(solver, task, use);
    double all_weights = 0, all_loads = 0,
           room = solver->used_links.items[link_of(solver, task, use)].room;
    for (int tenant = 0; tenant < RW_MAX_TENANTS; tenant++) {
        all_weights += loads[tenant] > 0 ? weights[tenant] : 0;
        all_loads += loads[tenant];
    }
    return rw_leaves_a_switch(solver->links, use->link)
               ? room * weights[task->tenant] / all_weights / loads[task->tenant]
               : room / all_loads;
}

/* Isolates tenants. By level 1 each task has its tenant's share of its tightest link, and it then
 * grows on in proportion. */
static bool weigh_by_tenant(rw_max_min_solver *solver) {
    rw_solver_task *tasks = solver->tasks.items, *end = tasks + solver->tasks.count;
    if (!RW_RESERVE(solver->tenant_loads, (solver->used_links.count + 1) * RW_MAX_TENANTS))
        return false;
    memset(solver->tenant_loads.items, 0,
           solver->used_links.count * RW_MAX_TENANTS * sizeof(double));
    for (const rw_solver_task *task = tasks; task < end; task++)
        for (const rw_link_use *use = task->profile->uses;
             use < task->profile->uses + task->profile->use_count; use++)
            tenant_loads_on(solver, task, use)[task->tenant] +=
                use->solo_rate / task->profile->solo_rate * task->weight;
    for (rw_solver_task *task = tasks; task < end; task++) {
        double factor = INFINITY;
        for (const rw_link_use *use = task->profile->uses;
             use < task->profile->uses + task->profile->use_count; use++)
            factor = use->solo_rate > 0 ? fmin(factor, tenant_share_on(solver, task, use)) : factor;
        task->weight *= isinf(factor) ? 1 : factor;
    }
    return true;
}

/* Raises the level from one full link or task limit to the next, until all tasks are frozen. */
static void raise_level(rw_max_min_solver *solver) {
    for (size_t i = 0; i < solver->used_links.count; i++)
        queue_link(solver, &solver->used_links.items[i]);
    for (size_t i = 0; i < solver->tasks.count; i++)
        push_level(solver, last_level_of(&solver->tasks.items[i]), TASK_LIMIT | i);
    for (size_t frozen = 0; solver->levels.count && frozen < solver->tasks.count;) {
        rw_timed next = rw_heap_pop(&solver->levels);
        double level;
        memcpy(&level, &next.at, sizeof level);
        if (next.value & TASK_LIMIT) {
            solver->level = RW_MAX(level, solver->level);
            freeze_task(solver, &solver->tasks.items[(uint32_t)next.value]);
        } else if (solver->used_links.items[next.value].queued_level == level) {
            rw_solver_link *state = &solver->used_links.items[next.value];
            state->queued_level = INFINITY;
            if (level_when_full(solver, state) > level) {
                queue_link(solver, state);
                continue;
            }
            solver->level = level_when_full(solver, state);
            saturate_link(solver, state);
        }
        while (frozen < solver->tasks.count && solver->tasks.items[frozen].frozen)
            frozen++;
    }
}

/* A link's load may pass its room only by rounding. */
static void check_solution(const rw_max_min_solver *solver) {
    for (size_t i = 0; i < solver->tasks.count; i++)
        assert(solver->tasks.items[i].frozen && solver->tasks.items[i].rate > 0);
    for (size_t i = 0; i < solver->used_links.count; i++)
        assert(solver->used_links.items[i].load.base <=
               solver->used_links.items[i].room +
                   1e-4 * solver->links->items[solver->used_links.items[i].link].capacity);
}

static void count_change(const rw_max_min_solver *solver, const rw_solver_task *task,
                         const rw_link_use *use, double change) {
    rw_solver_link *state = &solver->used_links.items[link_of(solver, task, use)];
    state->change += change;
    state->carried_change += change * task->gain;
}

/* Sets the task's rate on each of its links. A frozen subflow's rate is its `base`. */
static void write_link_rates(const rw_max_min_solver *solver, const rw_solver_task *task) {
    const rw_load_profile *profile = task->profile;
    double *rates = solver->use_rates.items;
    memset(rates, 0, profile->use_count * sizeof *rates);
    for (uint32_t i = 0; i < profile->subflow_count; i++) {
        double rate = solver->subflows.items[task->first_subflow + i].carried.base;
        const rw_load *load = profile->loads + profile->subflows[i].first_load,
                      *end = profile->loads + profile->subflows[i + 1].first_load;
        for (; load < end; load++)
            rates[load->use] += rate * load->bytes;
    }
    for (uint32_t i = 0; i < profile->use_count; i++) {
        count_change(solver, task, &profile->uses[i], rates[i] - profile->uses[i].rate);
        profile->uses[i].rate = rates[i];
    }
}

bool rw_max_min_solve(rw_max_min_solver *solver, bool idle) {
    bool isolates = solver->links->model->network.switching.tenants > 1 && !idle;
    solver->used_links.count = solver->link_of_use.count = solver->subflows.count = 0;
    solver->crossings.count = solver->levels.count = 0;
    solver->level = 0;
    bool fits = reserve(solver);
    for (uint32_t i = 0; fits && i < solver->tasks.count; i++)
        add_links(solver, &solver->tasks.items[i], idle);
    settle_rooms(solver);
    fits = fits && (!isolates || weigh_by_tenant(solver));
    if (fits) {
        for (uint32_t i = 0; i < solver->tasks.count; i++)
            add_subflows(solver, i);
        raise_level(solver);
        if (!solver->out_of_memory)
            check_solution(solver);
        for (uint32_t i = 0; i < solver->tasks.count; i++)
            write_link_rates(solver, &solver->tasks.items[i]);
    }
    return fits && !solver->out_of_memory;
}

void rw_max_min_free(rw_max_min_solver *solver) {
    free(solver->tasks.items);
    free(solver->used_links.items);
    free(solver->subflows.items);
    free(solver->crossings.items);
    free(solver->link_of_use.items);
    free(solver->use_rates.items);
    free(solver->pending_groups.items);
    free(solver->tenant_loads.items);
    free(solver->levels.items);
}
