/* Compares the observed wiring with the plan, and lists the mistakes with their costs and fixes. */
#ifndef RW_PLAN_WIRING_H
#define RW_PLAN_WIRING_H

#include "plan/survey.h"

/* A port, and what was found plugged into it. The plan's ports come first, under their own numbers,
 * and then any observed ports that the plan lacks. */
typedef struct {
    const char *device_name, *name; /* `name` is NULL if no report gives the port's name. */
    uint32_t device;                /* RW_NONE for a device that the plan lacks. */
    uint32_t peer;                  /* The port found at the other end, or RW_NONE. */
    /* For a port whose `peer` is unknown: whether it has some neighbour, and that neighbour's
     * device or RW_NONE. */
    bool has_neighbour;
    uint32_t neighbour;
    /* Comparing link counts between devices showed that this port's cable is missing. */
    bool is_empty;
    rw_rate rate;   /* The lowest rate that was reported, or 0. */
    rw_where where; /* The observation that gave `peer`. */
} rw_found_port;

typedef enum {
    RW_SWAPPED,
    RW_MISWIRED,
    RW_MISSING,
    RW_UNEXPECTED,
    RW_TOO_SLOW,
    RW_MISTAKES
} rw_mistake_kind;

extern const char *const rw_mistake_names[RW_MISTAKES];

/* The entries of `ports` are, by kind:
 * - swapped: the two plugs to exchange, and then the far ends of their cables;
 * - miswired: the plug to move, the far end of its cable, and the port where it belongs;
 * - missing, unexpected and slow: the cable's ends. */
typedef struct {
    rw_mistake_kind kind;
    uint32_t ports[4], port_count;
    uint32_t cables[2], cable_count; /* The planned cables that it affects. */
    bool wrong_rail, wrong_plane;
    rw_rate lost;
    double lost_share; /* The lost share of the uplink rate, at the worst affected NIC or switch. */
    const char *fix;
} rw_mistake;

typedef struct {
    const rw_plan *plan;
    const rw_survey *observed;
    RW_VECTOR(rw_found_port) ports;
    /* By device: it has a report that uses the plan's port names, so any planned port that the
     * report leaves out is empty. */
    bool *is_complete;
    RW_VECTOR(rw_mistake) mistakes; /* The costliest first. */
    /* Counts of planned cables. An unverified cable has a neighbour whose port cannot be
     * identified, and counts as unobserved too. */
    uint32_t correct, unobserved, unverified;
    /* The first observation of a link with an unidentified end, or NULL. */
    const rw_observation *first_unidentified;
    rw_arena arena;
} rw_wiring;

/* Fills a zeroed wiring, which must be freed either way. The plan learns the MAC addresses that its
 * devices report of themselves. It and `observed` must outlive the wiring. Input that neither
 * confirms a cable nor shows a mistake is refused. */
rw_status rw_check_wiring(rw_wiring *wiring, rw_plan *plan, const rw_survey *observed,
                          rw_diag *diag);
void rw_wiring_free(rw_wiring *wiring);

/* The steps of rw_check_wiring. */

/* Fills `ports`, and lists a second neighbour on one port as an unexpected cable. */
rw_status rw_match_observations(rw_wiring *wiring, rw_plan *plan, rw_diag *diag);
rw_status rw_find_mistakes(rw_wiring *wiring, rw_diag *diag);
rw_status rw_warn_of_other_cores(const rw_wiring *wiring, rw_diag *diag);
/* Sets each mistake's wrong rail and plane, its loss and its fix, and sorts the costliest first. */
rw_status rw_assess_mistakes(rw_wiring *wiring, rw_diag *diag);

/* Records a cable between two ports that have none yet. */
void rw_connect_ports(rw_wiring *wiring, uint32_t a, uint32_t b, rw_where where);
/* The lowest rate reported at either end of the cable in that port, or 0. A planned port without a
 * known peer is taken to have its planned cable. */
rw_rate rw_found_rate(const rw_wiring *wiring, uint32_t port);

/* Whether a reported rate is below the planned one. The 1% margin allows for rounding in the
 * report. */
static inline bool rw_is_slower(rw_rate found, rw_rate planned) {
    return found && found < planned - planned / 100;
}

static inline bool rw_is_planned(const rw_wiring *wiring, uint32_t port) {
    return port < wiring->plan->ports.count;
}

#endif
