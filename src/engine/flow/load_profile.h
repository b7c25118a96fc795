/* A load profile says how many bytes a task puts on each link that it uses.
 *
 * A task advances as one, from 0 to 1, so its rate is a fraction of the task per picosecond. Its
 * bytes are divided into groups, and the task is only as fast as its slowest group. A group is
 * either a connection that can move bytes among several subflows, one for each of its paths, or all
 * the bytes whose paths are fixed, as a single subflow. A subflow's loads are the bytes that it
 * would put on each link if it carried its whole group.
 *
 * Subflows that would always have proportional rates are kept as one; see merging.h. */
#ifndef RW_ENGINE_FLOW_LOAD_PROFILE_H
#define RW_ENGINE_FLOW_LOAD_PROFILE_H

#include "base/map.h"
#include "engine/flow/links.h"

/* The bytes that one subflow puts on one link. */
typedef struct {
    uint32_t use; /* The link's index in the profile's `uses`. */
    float bytes;
} rw_load;

typedef struct {
    uint32_t first_load; /* Its loads run up to the next subflow's `first_load`. */
    uint32_t group;      /* The first subflow of its group, whose subflows are consecutive. */
    /* What it stands for: so many equal paths of each of so many connections. */
    uint32_t paths, connections;
} rw_subflow;

/* A task's use of one link, summed over its subflows. */
typedef struct {
    uint32_t link;
    uint32_t user_index;    /* In the link's `users`, while the task is on the links. */
    double solo_rate, rate; /* Bytes per picosecond: on an idle fabric, and at present. */
} rw_link_use;

/* The arrays share one allocation with the profile, so free() releases all. */
typedef struct {
    rw_link_use *uses;
    rw_subflow *subflows; /* An extra entry ends the last subflow's loads. */
    rw_load *loads;
    uint32_t use_count, subflow_count;
    size_t work;      /* The solver's cost in loads, if no links or subflows were merged. */
    uint32_t epoch;   /* The network's epoch when it was built. It is stale in any other. */
    bool lossy;       /* Some packets are lost, for any reason. */
    bool blocked;     /* Some connection cannot send at all, for dead paths. */
    bool needs_retry; /* Some bytes go into a dead cable, and must be sent again. */
    bool loses_tail;  /* No later packet will reveal that loss, even if the path recovers. */
    bool loses_much;  /* All of some path's packets are lost, or routes will not avoid the loss. */
    uint32_t failing_nics[2]; /* The ends of the first such connection, or tree's cable. */
    double stuck_bytes;       /* Held by queue pairs on dead paths, while the others go on. */
    double send_time;         /* Picoseconds that its slowest connection needs on an idle fabric. */
    double largest_bytes;     /* Of its largest connection, by which fair shares are measured. */
    double solo_rate;         /* The task's rate on an idle fabric. */
    double link_rate;         /* The same, if only its links held it back. */
    double lost_tails, lost_repairs; /* As in rw_risky_losses. */
    double max_rate;                 /* The solver gives the task no more than this. */
    rw_time delivery_delay; /* From the last byte's departure until all bytes have arrived. */
    rw_time ack_delay;      /* From then until the sender has the last acknowledgement. */
} rw_load_profile;

/* Builds one profile at a time, and reuses its arrays. Set `links`, and zero the rest. */
typedef struct {
    rw_links *links;
    RW_VECTOR(rw_link_use) uses; /* While building, `rate` sums the bytes on fixed paths. */
    RW_VECTOR(rw_subflow) subflows;
    RW_VECTOR(rw_load) loads;
    uint32_t group;         /* The first subflow of the last group. */
    bool has_open_subflow;  /* The last subflow is still getting loads. */
    rw_map groups_by_links; /* By a hash of a closed group's links: its first subflow, plus 1. */
    size_t work;
    bool out_of_memory;
} rw_profile_builder;

void rw_builder_free(rw_profile_builder *builder);
/* Adds bytes that have no choice of path. */
void rw_builder_add_fixed(rw_profile_builder *builder, uint32_t link, double bytes);
/* Takes back all such bytes. The links keep their places in `uses`. */
void rw_builder_clear_fixed(rw_profile_builder *builder);
void rw_builder_open_subflow(rw_profile_builder *builder, bool in_new_group);
/* Adds bytes to the subflow that was opened last. */
void rw_builder_add_load(rw_profile_builder *builder, uint32_t link, double bytes);
/* Returns a profile with the loads added so far, and its other fields from `summary`. The caller
 * frees it; NULL when memory is short. */
rw_load_profile *rw_builder_finish(rw_profile_builder *builder, rw_load_profile summary);

/* Lowers the rates of a profile whose `solo_rate` is known, so that its task takes at least `time`
 * picoseconds. */
void rw_profile_set_min_time(rw_load_profile *profile, double time);

static inline uint32_t rw_load_count(const rw_load_profile *profile) {
    return profile->subflows[profile->subflow_count].first_load;
}

#endif
