/* The max-min solver, which finds fair rates by progressive filling.
 *
 * One number, the level, rises from 0, and each task's rate rises with it, so that the largest
 * connections of all tasks have equal rates. A link that becomes full freezes the subflows that
 * cross it, and the other subflows of their groups take up the growth. A task freezes when one of
 * its groups has no subflow left that can grow, or at its `max_rate`. */
#ifndef RW_ENGINE_FLOW_MAX_MIN_H
#define RW_ENGINE_FLOW_MAX_MIN_H

#include "base/heap.h"
#include "engine/flow/load_profile.h"

/* The caller sets `profile`, `tenant` and `gain`, and zeroes the rest. */
typedef struct {
    rw_load_profile *profile;
    uint32_t tenant;
    double gain;            /* Its links carry this multiple of its loads. */
    double rate;            /* The answer. The solver also sets `rate` in the profile's uses. */
    double weight;          /* Until the task freezes, its rate is this times the level. */
    uint32_t first_subflow; /* In the solver's `subflows`. */
    uint32_t first_use;     /* In the solver's `link_of_use`. */
    bool frozen;
} rw_solver_task;

/* The value `base + slope * level`. */
typedef struct {
    double base, slope;
} rw_linear;

typedef struct {
    rw_linear load;        /* Bytes per picosecond, from the tasks being solved. */
    double room;           /* The capacity that those tasks may share. */
    double queued_level;   /* The level of its valid entry in the heap, or INFINITY. */
    double last_level;     /* By this level, all its tasks have reached their `max_rate`. */
    double change;         /* What the solution adds to the link's `used`, */
    double carried_change; /* and to its `carried`. */
    uint32_t link;
    uint32_t last_crossing; /* Begins a list through `crossings`; RW_NONE if that is empty. */
    uint32_t growing;       /* How many of those subflows still grow. */
    uint32_t flows;         /* The paths of connections that they stand for. */
    bool full;
    bool froze_task; /* It froze a whole task, and not only some of its subflows. */
} rw_solver_link;

/* One load of a subflow. */
typedef struct {
    uint32_t link; /* An index in `used_links`. */
    float bytes;
    uint32_t subflow;
    uint32_t previous; /* The link's crossing before this one, or RW_NONE. */
} rw_crossing;

typedef struct {
    rw_linear carried; /* The part of its task's rate that this subflow carries. */
    uint32_t task, first_of_group;
    uint32_t first_crossing, end_crossing;
    uint32_t paths;
    bool frozen;
    bool group_pending; /* In a group's first subflow: the group is in `pending_groups`. */
} rw_solver_subflow;

/* Set `links`, and zero the rest. The arrays are reused from one solution to the next. */
typedef struct {
    rw_links *links;
    RW_VECTOR(rw_solver_task) tasks;      /* The caller fills this before each solution. */
    RW_VECTOR(rw_solver_link) used_links; /* The caller may read this afterward. */
    RW_VECTOR(rw_solver_subflow) subflows;
    RW_VECTOR(rw_crossing) crossings;   /* Subflow by subflow. */
    RW_VECTOR(uint32_t) link_of_use;    /* Task by task: each use's index in `used_links`. */
    RW_VECTOR(double) use_rates;        /* Scratch for one task's rates. */
    RW_VECTOR(uint32_t) pending_groups; /* Groups whose growth must be divided again. */
    RW_VECTOR(double) tenant_loads;     /* By used link, and then by tenant. */
    rw_heap levels; /* The levels at which links become full and tasks reach their limits. */
    double level;
    bool out_of_memory;
} rw_max_min_solver;

/* Divides among `tasks` the capacity that other tasks leave, or with `idle` the links' whole
 * capacity. The caller applies the changes to the links. False when memory is short. */
bool rw_max_min_solve(rw_max_min_solver *solver, bool idle);
void rw_max_min_free(rw_max_min_solver *solver);

#endif
