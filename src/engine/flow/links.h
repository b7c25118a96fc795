/* The flow engine's links, which are everything that has a capacity. They are numbered in four
 * ranges: each direction of each cable, by its sending port; each GPU's outward and inward link
 * within its host or domain; the PCIe trees; and the pair links. Rates are bytes per picosecond. */
#ifndef RW_ENGINE_FLOW_LINKS_H
#define RW_ENGINE_FLOW_LINKS_H

#include <assert.h>

#include "result/recording.h"

typedef struct {
    struct rw_task *task;
    uint32_t use; /* The link's index in the `uses` of the task's profile. */
} rw_link_user;

typedef struct {
    double capacity, used; /* `used` is the sum of its users' present rates. */
    double carried;        /* The same, each times its user's efficiency. */
    double bytes;          /* What it has carried up to `since`. */
    rw_time since;
    RW_VECTOR(rw_link_user) users;
    float loss;    /* The share of packets lost; 1 for a dead cable. */
    uint32_t slot; /* Scratch for the profile builder and the solver; 0 between their calls. */
    /* How many equivalent links it represents, itself included. It is 0 if another link represents
     * this one, which then has no users. */
    uint32_t copies;
    bool down;          /* Sprayed flows may still be sent to it, but it carries nothing. */
    bool is_bottleneck; /* It limited some task in the last solution. */
    bool dirty;         /* Its users need new rates. */
    uint32_t
        mice; /* The tasks that count in `carried`, and are no users; see rw_flow_correction. */
} rw_flow_link;

typedef struct {
    const rw_model *model;
    rw_flow_link *items;
    uint32_t count;
    uint32_t first_local, first_pcie, first_pair; /* Where the later ranges begin. */
    uint32_t *representative;                     /* By port; NULL if no links are merged. */
    rw_recording *recording;                      /* May be NULL. */
    rw_flow_link into_nics; /* For the recording: all ports that face a NIC, as one. */
} rw_links;

/* `all_spread` promises that no load follows a single hashed path, so that equivalent links can be
 * merged. False when memory is short; the links must be freed either way. */
bool rw_links_init(rw_links *links, const rw_model *model, bool all_spread);
void rw_links_free(rw_links *links);
/* Gives the cables that have faults their capacity and loss at `now`. */
void rw_links_apply_faults(rw_links *links, rw_time now);
/* Tells the recording, before the events of `now`, if nothing has been reaching a NIC. */
void rw_links_note_silence(rw_links *links, rw_time now);
/* Fills in the result's links and its busiest GPU. All tasks must be off the links. */
void rw_links_report(const rw_links *links, rw_result *result);

/* Converts bits per second to bytes per picosecond. */
static inline double rw_per_ps(rw_rate rate) {
    return rw_bytes_in(1, (double)rate);
}

/* The port whose link holds this port's load. */
static inline uint32_t rw_representative(const rw_links *links, uint32_t port) {
    return links->representative ? links->representative[port] : port;
}

static inline uint32_t rw_local_link(const rw_links *links, uint32_t gpu, bool inward) {
    return links->first_local + 2 * gpu + inward;
}

static inline bool rw_leaves_a_switch(const rw_links *links, uint32_t link) {
    const rw_fabric *fabric = &links->model->fabric;
    return link >= fabric->first_port[fabric->nics] && link < links->first_local;
}

/* Records a port's bytes since its last change. Call it before the load changes again. */
void rw_links_record(rw_links *links, uint32_t port, double change, rw_time now);

/* Counts the bytes carried at the old rate, and then adds to the link's `used` and `carried`. */
static inline void rw_links_add_load(rw_links *links, uint32_t index, double used, double carried,
                                     rw_time now) {
    rw_flow_link *link = &links->items[index];
    assert(now >= link->since);
    if (links->recording && index < links->first_local && !link->down)
        rw_links_record(links, index, carried, now);
    link->bytes += link->down ? 0 : link->carried * (double)(now - link->since);
    link->since = now;
    link->used += used;
    link->carried += carried;
    assert(link->used >= -1e-6 * link->capacity); /* Sums of rates drift by rounding. */
}

#endif
