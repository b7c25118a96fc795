/* The parts of a cluster that can be slow, and how much each test depends on each of them. */
#ifndef RW_STUDY_PAIRS_PARTS_H
#define RW_STUDY_PAIRS_PARTS_H

#include "study/pairs/analysis.h"

/* A slow GPU slows any test of its host, but slow NICs or PCIe only those that use the network.
 * Likewise a switch's uplinks can be slow while the rest of it is not. A link is all cables between
 * two devices. */
typedef enum {
    RW_WHOLE_HOST,
    RW_HOST_NICS,
    RW_WHOLE_SWITCH,
    RW_UPLINKS,
    RW_LINK,
    RW_SCOPES
} rw_scope;

/* How a test depends on a part. */
typedef struct {
    float load;   /* The share of the test's time for which the part's busiest cable is sending. */
    float chance; /* That its traffic crosses the part at all, which is under 1 only by a hash. */
} rw_exposure;

/* Follows traffic along the routes. Parts are numbered scope by scope, and within one as the hosts,
 * the switches, or the first cable of each link are. */
typedef struct {
    const rw_pair_analysis *analysis;
    const rw_fabric *fabric;
    rw_routes routes;
    uint32_t first_part[RW_SCOPES + 1];
    uint32_t *link_of; /* By cable: the first between its two devices. */
    /* What has been traced since the last clearing: the parts that it crosses, and by part how. */
    uint32_t *crossed, crossed_count;
    rw_exposure *exposures;
    float *cable_loads;
    uint32_t *loaded, loaded_count; /* The cables whose load is not 0. */
    struct rw_traced_flow *flows;   /* By device: what has reached it of one connection. */
    uint32_t *queue;
    struct rw_last_hop *last_hops; /* By device: what has yet to take its last hop from there. */
    uint32_t *waiting, waiting_count;
} rw_tracer;

/* Fills a zeroed tracer, which must be freed either way. It knows the routes to all tested hosts.
 */
rw_status rw_tracer_init(rw_tracer *tracer, const rw_pair_analysis *analysis);
void rw_tracer_free(rw_tracer *tracer);
void rw_tracer_clear(rw_tracer *tracer);
void rw_trace_host(rw_tracer *tracer, uint32_t host);
/* Adds traffic of `rate` bits per second between two NICs. False if no route joins them. */
bool rw_trace_nics(rw_tracer *tracer, uint32_t from, uint32_t to, double rate);
/* Completes the exposures, once all traffic is added. */
void rw_end_trace(rw_tracer *tracer);
/* Clears the tracer, and traces all of a test's hosts and traffic. */
void rw_trace_test(rw_tracer *tracer, const rw_pair_test *test);

static inline rw_scope rw_scope_of(const rw_tracer *tracer, uint32_t part) {
    rw_scope scope = RW_WHOLE_HOST;
    while (part >= tracer->first_part[scope + 1])
        scope++;
    return scope;
}

/* Its host, its switch counted from the first, or its cable. */
static inline uint32_t rw_part_index(const rw_tracer *tracer, uint32_t part) {
    return part - tracer->first_part[rw_scope_of(tracer, part)];
}

typedef struct {
    uint32_t test;
    rw_exposure exposure;
} rw_crossing;

/* A part that the search blames, with those that would do as well. */
typedef struct {
    uint32_t part, rival_count;
    const uint32_t *rivals;       /* The likeliest first. */
    const rw_crossing *crossings; /* The tests that cross it. */
    size_t crossing_count;
} rw_blamed_part;

/* Adds a suspect to the study for each of these, in their order. The tests' `suspect` must be set.
 */
rw_status rw_describe_suspects(rw_tracer *tracer, const rw_blamed_part *blamed, uint32_t count);

#endif
