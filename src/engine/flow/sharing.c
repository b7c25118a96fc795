/* Rates are exact while that is cheap. Where full links connect thousands of tasks that start and
 * end one at a time, the work would grow with the square of their number. So the solver has a
 * budget, which grows with each new task. Over budget, three approximations apply:
 * - updates are batched, each delayed by at most a small share of its own task's duration;
 * - only the tasks near a change get new rates;
 * - a few short tasks among many long ones take an even share of their links, with no solution.
 *   The long ones are slowed by the short ones that are present at their next solution. */
#include "engine/flow/sharing.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

/* A link counts as full, or as overloaded, beyond this share either side of its capacity. */
#define TOLERANCE 1e-5
/* Over budget, an update may wait for this share of its task's duration. The share grows with the
 * excess work, from the first to the second. */
#define MIN_DELAY_SHARE 0.005
#define MAX_DELAY_SHARE 0.03
/* The budget counts the loads that the solver visits, as a profile's `work` does. Merging
 * equivalent links then does not change where rates are exact. */
#define INITIAL_BUDGET 1e7
#define BUDGET_PER_LOAD 16.0

/* A solution is widened at most MAX_PASSES times. Over budget, it covers NEARBY_FACTOR times the
 * work on the dirty links, plus NEARBY_LOADS. */
enum { MAX_PASSES = 8, NEARBY_LOADS = 2048, NEARBY_FACTOR = 3 };

static rw_flow_link *link_at(const rw_sharing *sharing, uint32_t link) {
    return &sharing->solver.links->items[link];
}

static bool is_over_budget(const rw_sharing *sharing) {
    return sharing->excess_work > INITIAL_BUDGET;
}

static bool is_saturated(const rw_flow_link *link) {
    return link->is_bottleneck || link->used >= link->capacity * (1 - TOLERANCE);
}

static void mark_dirty(rw_sharing *sharing, uint32_t link) {
    if (link_at(sharing, link)->dirty)
        return;
    link_at(sharing, link)->dirty = true;
    sharing->event_list->out_of_memory |= !RW_PUSH(sharing->dirty, link);
}

/* The latest time for an update on behalf of a task that lasts `span` picoseconds. */
static rw_time deadline_for(const rw_sharing *sharing, double span) {
    double excess = sharing->excess_work / INITIAL_BUDGET,
           delay_share = fmin(MIN_DELAY_SHARE * excess * excess, MAX_DELAY_SHARE);
    return sharing->event_list->now +
           (is_over_budget(sharing) ? (rw_time)fmin(delay_share * span, RW_DAY) : 0);
}

/* Sets the deadline for new rates after a task has started or ended. `span` is that task's
 * duration, and `is_first` says that no earlier change is pending. */
static void note_change(rw_sharing *sharing, const rw_task *task, bool is_first, double span) {
    sharing->deadline =
        RW_MIN(is_first ? RW_NEVER : sharing->deadline, deadline_for(sharing, span));
    sharing->changed_work += (double)task->profile->work;
}

/* Subtracts what the task has sent since its rate last changed. */
static void advance(rw_task *task, rw_time now) {
    assert(now >= task->since);
    assert(task->left >= 0);
    task->left = fmax(task->left - task->rate * (double)(now - task->since), 0);
    task->since = now;
}

static void set_gain(rw_sharing *sharing, rw_task *task, double gain) {
    const rw_load_profile *profile = task->profile;
    if (fabs(gain - task->gain) <= gain * 1e-12)
        return;
    for (const rw_link_use *use = profile->uses; use < profile->uses + profile->use_count; use++)
        rw_links_add_load(sharing->solver.links, use->link, 0, use->rate * (gain - task->gain),
                          sharing->event_list->now);
    task->gain = gain;
}

static void schedule_end(rw_sharing *sharing, rw_task *task) {
    task->due =
        sharing->event_list->now + (rw_time)ceil(fmin(task->left / task->rate, RW_LONGEST_RUN));
    rw_event_list_add(sharing->event_list, task->due, RW_EVENT_DONE, task->number);
}

static void set_rate(rw_sharing *sharing, rw_task *task, double fair) {
    rw_time now = sharing->event_list->now;
    assert(task->on_links && fair > 0);
    double rate = fmin((task->ignores_others ? task->profile->solo_rate : fair) * task->efficiency,
                       fmax(fair, task->profile->link_rate * fmax(task->speedup, 1)));
    set_gain(sharing, task, rate / fair);
    if (fabs(rate - task->rate) <= rate * 1e-12)
        return;
    advance(task, now);
    task->rate = rate;
    schedule_end(sharing, task);
}

static void note_contention(rw_sharing *sharing) {
    const rw_links *links = sharing->solver.links;
    for (const rw_solver_link *state = sharing->solver.used_links.items;
         state < sharing->solver.used_links.items + sharing->solver.used_links.count; state++) {
        if (state->froze_task && rw_leaves_a_switch(links, state->link) &&
            state->flows > sharing->contention.flows)
            sharing->contention = (rw_contention){state->link, state->flows};
    }
}

void rw_sharing_find_solo_rates(rw_sharing *sharing, rw_load_profile *profile) {
    sharing->solver.tasks.count = 0;
    if (!RW_PUSH(sharing->solver.tasks, (rw_solver_task){.profile = profile}) ||
        !rw_max_min_solve(&sharing->solver, true)) {
        sharing->event_list->out_of_memory = true;
        profile->solo_rate = profile->max_rate;
        return;
    }
    profile->link_rate = profile->solo_rate = profile->max_rate =
        sharing->solver.tasks.items[0].rate;
    for (uint32_t i = 0; i < profile->use_count; i++)
        profile->uses[i].solo_rate = profile->uses[i].rate;
    note_contention(sharing);
}

static void set_load(rw_sharing *sharing, const rw_task *task, rw_link_use *use, double rate) {
    double change = rate - use->rate;
    use->rate = rate;
    rw_links_add_load(sharing->solver.links, use->link, change, change * task->gain,
                      sharing->event_list->now);
}

static void remove_user(rw_flow_link *link, const rw_link_use *use) {
    if (use->user_index == --link->users.count)
        return;
    rw_link_user moved = link->users.items[use->user_index] = link->users.items[link->users.count];
    moved.task->profile->uses[moved.use].user_index = use->user_index;
}

/* Lists the task as a user of its links, with no load. `competitors` gets the most users of any
 * link that lacks room for its solo rate. When memory is short it lists nothing, and returns false.
 */
static bool add_user(rw_sharing *sharing, rw_task *task, size_t *competitors) {
    rw_link_use *uses = task->profile->uses;
    for (uint32_t i = 0, count = task->profile->use_count; i < count; i++) {
        rw_flow_link *link = link_at(sharing, uses[i].link);
        uses[i].user_index = (uint32_t)link->users.count;
        uses[i].rate = 0;
        if (!RW_PUSH(link->users, (rw_link_user){task, i})) {
            while (i--)
                remove_user(link_at(sharing, uses[i].link), &uses[i]);
            return false;
        }
        if (link->used + uses[i].solo_rate > link->capacity * (1 + TOLERANCE)) {
            *competitors = RW_MAX(*competitors, link->users.count);
            mark_dirty(sharing, uses[i].link);
        }
    }
    return true;
}

/* The share of its solo rate that a task gets without a solution: on each link, the greater of what
 * is unused and an even share. `unlisted` is 1 if it is not among the links' users. */
static double even_share(const rw_sharing *sharing, const rw_load_profile *profile,
                         size_t unlisted) {
    double share = 1;
    for (const rw_link_use *use = profile->uses; use < profile->uses + profile->use_count; use++) {
        const rw_flow_link *link = link_at(sharing, use->link);
        double room = RW_MAX(link->capacity - link->used,
                             link->capacity / (double)(link->users.count + unlisted));
        share = room < share * use->solo_rate ? room / use->solo_rate : share;
    }
    return share;
}

/* Its links carry a mouse's bytes, but lose no room to it. `sign` is 1 or -1. */
static void carry_mouse(rw_sharing *sharing, const rw_task *task, int sign) {
    const rw_load_profile *profile = task->profile;
    double share = sign * task->rate / profile->solo_rate;
    for (const rw_link_use *use = profile->uses; use < profile->uses + profile->use_count; use++) {
        rw_links_add_load(sharing->solver.links, use->link, 0, share * use->solo_rate,
                          sharing->event_list->now);
        link_at(sharing, use->link)->mice += (uint32_t)sign;
    }
}

static void enter_as_mouse(rw_sharing *sharing, rw_task *task) {
    task->on_links = true;
    task->since = task->entered = sharing->event_list->now;
    task->rate = even_share(sharing, task->profile, 1) * task->profile->solo_rate;
    schedule_end(sharing, task);
    carry_mouse(sharing, task, 1);
}

void rw_sharing_enter(rw_sharing *sharing, rw_task *task) {
    rw_load_profile *profile = task->profile;
    assert(!task->on_links && task->left > 0);
    if (task->is_mouse) {
        enter_as_mouse(sharing, task);
        return;
    }
    bool was_clean = !sharing->dirty.count;
    size_t competitors = 0;
    if (!RW_RESERVE(sharing->waiting, sharing->waiting.count + 1) ||
        !add_user(sharing, task, &competitors)) {
        sharing->event_list->out_of_memory = true;
        return;
    }
    task->on_links = true;
    task->rate = 0;
    task->gain = task->efficiency;
    task->since = task->entered = sharing->event_list->now;
    sharing->excess_work = fmax(sharing->excess_work - BUDGET_PER_LOAD * (double)profile->work, 0);
    if (!competitors) {
        for (rw_link_use *use = profile->uses, *end = use + profile->use_count; use < end; use++)
            set_load(sharing, task, use, use->solo_rate);
        set_rate(sharing, task, profile->solo_rate);
        return;
    }
    task->waiting_index = (uint32_t)sharing->waiting.count;
    sharing->waiting.items[sharing->waiting.count++] = task;
    note_change(sharing, task, was_clean, task->left / profile->solo_rate * (double)competitors);
}

void rw_sharing_leave(rw_sharing *sharing, rw_task *task) {
    const rw_load_profile *profile = task->profile;
    bool was_clean = !sharing->dirty.count, frees_room = false;
    if (!task->on_links)
        return;
    advance(task, sharing->event_list->now);
    if (task->waiting_index < sharing->waiting.count &&
        sharing->waiting.items[task->waiting_index] == task) {
        rw_task *last = sharing->waiting.items[task->waiting_index] =
            sharing->waiting.items[--sharing->waiting.count];
        last->waiting_index = task->waiting_index;
    }
    task->on_links = false;
    task->sending += sharing->event_list->now - task->entered;
    task->due = RW_NEVER;
    if (task->is_mouse) {
        carry_mouse(sharing, task, -1);
        return;
    }
    for (rw_link_use *use = profile->uses, *end = use + profile->use_count; use < end; use++) {
        rw_flow_link *link = link_at(sharing, use->link);
        assert(link->users.items[use->user_index].task == task);
        remove_user(link, use);
        set_load(sharing, task, use, 0);
        if (!link->users.count) { /* This clears any rounding error. */
            link->used = 0;
            link->carried = link->mice ? link->carried : 0;
            link->is_bottleneck = false;
        } else if (link->is_bottleneck) {
            mark_dirty(sharing, use->link);
            frees_room = true;
        }
    }
    if (frees_room)
        note_change(sharing, task, was_clean, (double)(sharing->event_list->now - task->entered));
}

/* Adds a link's users to the affected tasks, and returns the work that they add. */
static size_t add_affected_users(rw_sharing *sharing, const rw_flow_link *link) {
    size_t loads = 0;
    for (size_t i = 0; i < link->users.count; i++) {
        rw_task *task = link->users.items[i].task;
        if (task->affected)
            continue;
        task->affected = RW_PUSH(sharing->affected, task);
        sharing->event_list->out_of_memory |= !task->affected;
        loads += task->profile->work;
    }
    return loads;
}

/* Collects the users of the dirty links, and then searches outward from them over saturated links.
 */
static void find_affected(rw_sharing *sharing) {
    size_t loads = 0, dirty_links = sharing->dirty.count;
    for (size_t i = 0; i < dirty_links; i++)
        loads += add_affected_users(sharing, link_at(sharing, sharing->dirty.items[i]));
    size_t most = is_over_budget(sharing) ? NEARBY_FACTOR * loads + NEARBY_LOADS : SIZE_MAX;
    for (size_t i = 0; i < sharing->affected.count && loads < most; i++) {
        const rw_load_profile *profile = sharing->affected.items[i]->profile;
        for (const rw_link_use *use = profile->uses; use < profile->uses + profile->use_count;
             use++) {
            const rw_flow_link *link = link_at(sharing, use->link);
            if (link->users.count > 1 && !link->dirty && is_saturated(link)) {
                mark_dirty(sharing, use->link);
                loads += add_affected_users(sharing, link);
            }
        }
    }
}

static bool has_other_users(const rw_flow_link *link) {
    for (size_t i = 0; i < link->users.count; i++)
        if (!link->users.items[i].task->affected)
            return true;
    return false;
}

/* Solves for the affected tasks. True if that fills a link which other tasks use too, since their
 * rates may then be too high. */
static bool find_rates(rw_sharing *sharing) {
    rw_max_min_solver *solver = &sharing->solver;
    bool affects_others = false;
    solver->tasks.count = 0;
    for (size_t i = 0; i < sharing->affected.count; i++) {
        const rw_task *task = sharing->affected.items[i];
        sharing->excess_work += (double)task->profile->work;
        sharing->event_list->out_of_memory |= !RW_PUSH(
            solver->tasks,
            (rw_solver_task){.profile = task->profile, .tenant = task->tenant, .gain = task->gain});
    }
    sharing->event_list->out_of_memory |= !rw_max_min_solve(solver, false);
    for (const rw_solver_link *state = solver->used_links.items;
         state < solver->used_links.items + solver->used_links.count; state++) {
        rw_flow_link *link = link_at(sharing, state->link);
        rw_links_add_load(solver->links, state->link, state->change, state->carried_change,
                          sharing->event_list->now);
        bool is_shared = (state->full || link->is_bottleneck) && has_other_users(link);
        link->is_bottleneck = state->full || is_shared;
        if (state->full && is_shared) {
            mark_dirty(sharing, state->link);
            affects_others = true;
        }
    }
    note_contention(sharing);
    return affects_others;
}

static void solve(rw_sharing *sharing) {
    double excess_work = sharing->excess_work, loads = 0, spans = 0;
    find_affected(sharing);
    for (int pass = 1; sharing->affected.count && find_rates(sharing) && pass < MAX_PASSES &&
                       !is_over_budget(sharing);
         pass++)
        find_affected(sharing);
    for (size_t i = 0; i < sharing->affected.count; i++) {
        rw_task *task = sharing->affected.items[i];
        task->affected = false;
        if (sharing->event_list->out_of_memory)
            continue;
        set_rate(sharing, task, sharing->solver.tasks.items[i].rate);
        loads += (double)task->profile->work;
        spans += (double)task->profile->work / task->rate;
    }
    sharing->fresh_until = deadline_for(sharing, spans / fmax(loads, 1));
    sharing->last_work = sharing->excess_work - excess_work;
    sharing->changed_work = 0;
    sharing->affected.count = sharing->waiting.count = 0;
    while (sharing->dirty.count)
        link_at(sharing, sharing->dirty.items[--sharing->dirty.count])->dirty = false;
}

/* Gives a new task a rate without solving. That can overload a link, which then stays dirty. */
static void take_even_share(rw_sharing *sharing, rw_task *task) {
    rw_link_use *uses = task->profile->uses, *end = uses + task->profile->use_count;
    double share = even_share(sharing, task->profile, 0);
    for (rw_link_use *use = uses; use < end; use++) {
        rw_flow_link *link = link_at(sharing, use->link);
        set_load(sharing, task, use, share * use->solo_rate);
        if (link->used > link->capacity)
            mark_dirty(sharing, use->link);
    }
    set_rate(sharing, task, share * task->profile->solo_rate);
}

void rw_sharing_update_rates(rw_sharing *sharing) {
    rw_time now = sharing->event_list->now;
    if (!sharing->dirty.count)
        return;
    if (now >= sharing->deadline &&
        (now >= sharing->fresh_until ||
         sharing->changed_work * BUDGET_PER_LOAD >= sharing->last_work)) {
        solve(sharing);
        return;
    }
    if (now >= sharing->deadline) {
        while (sharing->waiting.count)
            take_even_share(sharing, sharing->waiting.items[--sharing->waiting.count]);
        sharing->deadline = sharing->fresh_until;
    }
    if (sharing->reminder != sharing->deadline)
        rw_event_list_add(sharing->event_list, sharing->reminder = sharing->deadline,
                          RW_EVENT_UPDATE_RATES, 0);
}

void rw_sharing_free(rw_sharing *sharing) {
    rw_max_min_free(&sharing->solver);
    free(sharing->dirty.items);
    free(sharing->affected.items);
    free(sharing->waiting.items);
}
