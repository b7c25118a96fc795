/* Keeps the rates of the tasks on the links max-min fair, as tasks start and end. It solves again
 * only for the tasks that a chain of full links connects to a change. */
#ifndef RW_ENGINE_FLOW_SHARING_H
#define RW_ENGINE_FLOW_SHARING_H

#include "engine/flow/event_list.h"
#include "engine/flow/max_min.h"

/* The unit that gets a rate: a message, or one phase of a collective. */
typedef struct rw_task {
    rw_load_profile *profile;
    double left; /* What is still to send, in multiples of the profile, as of `since`. */
    double rate; /* The fraction that it sends per picosecond. */
    /* These four are as in rw_flow_correction, and change only while it is off the links. */
    double efficiency, speedup;
    bool ignores_others, is_mouse;
    double gain;     /* Its rate over its fair one. Its links carry this multiple of its loads. */
    rw_time sending; /* Its time on the links, which its owner may reset. */
    rw_time since;
    rw_time entered; /* When it last came onto the links. */
    rw_time due;     /* When it will end, or RW_NEVER. An RW_EVENT_DONE at another time is stale. */
    uint32_t number; /* The subject of its events, and its source's index in the network. */
    uint32_t tenant;
    uint32_t waiting_index; /* In `waiting`, while it is on the links without a rate. */
    bool on_links;
    bool affected; /* It is in `affected`. */
} rw_task;

/* The switch port that was the bottleneck of the most subflows at once, for the warnings. */
typedef struct {
    uint32_t port;
    uint32_t flows; /* 0 if no switch port was ever a bottleneck. */
} rw_contention;

/* Set `event_list` and the solver's links, and zero the rest. Work is counted as in a profile. */
typedef struct {
    rw_event_list *event_list;
    rw_max_min_solver solver;
    RW_VECTOR(uint32_t) dirty;     /* Links whose tasks need new rates. */
    RW_VECTOR(rw_task *) affected; /* The tasks in the solution that is under way. */
    RW_VECTOR(rw_task *) waiting;  /* Tasks that have come onto the links and have no rate yet. */
    rw_time deadline;              /* The dirty links must be updated by then. */
    rw_time reminder;              /* The time of the latest RW_EVENT_UPDATE_RATES. */
    double excess_work;            /* The solver's work beyond its budget. */
    double changed_work; /* Of the tasks that have started or ended since the last solution. */
    double last_work;    /* What the last solution cost. */
    rw_time fresh_until; /* Until then, the last solution is close enough for most of its tasks. */
    rw_contention contention;
} rw_sharing;

/* Sets a new profile's `solo_rate` and `max_rate`, and the `solo_rate` of each of its uses. */
void rw_sharing_find_solo_rates(rw_sharing *sharing, rw_load_profile *profile);
/* Puts a task on the links. It gets its solo rate if that fits, and else waits for an update. */
void rw_sharing_enter(rw_sharing *sharing, rw_task *task);
/* Takes a task off the links, if it is on them, and brings its `left` up to date. */
void rw_sharing_leave(rw_sharing *sharing, rw_task *task);
/* Finds new rates for the dirty links, or schedules that. Call it after the last event of each
 * time, so that simultaneous changes need one solution. */
void rw_sharing_update_rates(rw_sharing *sharing);
void rw_sharing_free(rw_sharing *sharing);

#endif
