/* Faults of cables and switches over time. A cable's condition is a function of the time, so a
 * fault needs no events, however often it flaps. */
#ifndef RW_FABRIC_FAULTS_H
#define RW_FABRIC_FAULTS_H

#include "fabric/fabric.h"

typedef enum { RW_DOWN, RW_FLAP, RW_BLACKHOLE, RW_LOSS, RW_SLOW, RW_FAULT_KINDS } rw_fault_kind;

extern const char *const rw_fault_names[RW_FAULT_KINDS];

typedef struct {
    uint32_t kind;
    rw_time at, until;        /* `until` may be RW_NEVER. */
    rw_time period, down_for; /* A flapping cable is down at the start of each period. */
    /* The share of packets that RW_LOSS drops, and the rate to which RW_SLOW limits a cable. */
    double share;
    rw_rate rate;
    uint32_t devices[2]; /* The second is RW_NONE when all cables of a switch are hit. */
    rw_where where;
    uint32_t only_cable; /* Of those between the devices, plus 1; or 0 for any. */
} rw_fault;

/* Whether routing learns of the fault. The other kinds are silent: the link stays up. */
static inline bool rw_fault_shows(const rw_fault *fault) {
    return fault->kind == RW_DOWN || fault->kind == RW_FLAP;
}

typedef struct {
    uint32_t cable, fault;
} rw_fault_hit;

typedef struct {
    RW_VECTOR(rw_fault) list;
    /* Each pair of a fault and a cable that it affects, by cable once sorted. */
    RW_VECTOR(rw_fault_hit) hits;
} rw_faults;

/* Adds a fault and applies it to at most `most` of the cables that it names. Sets `cables` to the
 * number that it names. */
rw_status rw_faults_add(rw_faults *faults, const rw_fabric *fabric, rw_fault fault, uint32_t most,
                        uint32_t *cables, rw_diag *diag);
/* Call this after the last fault is added, and before any query below. */
void rw_faults_sort(rw_faults *faults);
void rw_faults_free(rw_faults *faults);

typedef struct {
    bool down, blackhole;
    double loss;
    rw_rate rate; /* The highest rate that the faults allow. */
} rw_condition;

bool rw_fault_is_active(const rw_fault *fault, rw_time now);
bool rw_cable_has_faults(const rw_faults *faults, uint32_t cable);
rw_condition rw_cable_condition(const rw_faults *faults, uint32_t cable, rw_time now);
/* The mean capacity, from `from` to a later `to`, of a cable whose healthy rate is `rate`. Only
 * RW_SLOW lowers it: a cable that is down counts as idle. */
double rw_cable_mean_rate(const rw_faults *faults, uint32_t cable, rw_rate rate, rw_time from,
                          rw_time to);

/* Sets `down` for each cable that has faults, and leaves the other entries alone. True if any cable
 * is down. */
bool rw_mark_down_cables(const rw_faults *faults, rw_time now, bool *down);
/* The first time after `now` at which a cable may go down or come up, or RW_NEVER. */
rw_time rw_next_visible_change(const rw_faults *faults, rw_time now);

/* The first time after `now` at which any cable's condition may change, or RW_NEVER. */
rw_time rw_next_fault_change(const rw_faults *faults, rw_time now);

/* Appends words such as "link leaf0 - spine1 (slow, at 25 Gbps) from 1 ms to 3 ms". */
void rw_describe_fault(const rw_fault *fault, const rw_fabric *fabric, char *text, size_t size);

#endif
