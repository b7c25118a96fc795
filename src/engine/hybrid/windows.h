/* Chooses the stretches of a log that are worth running as packets. */
#ifndef RW_ENGINE_HYBRID_WINDOWS_H
#define RW_ENGINE_HYBRID_WINDOWS_H

#include "engine/hybrid/log.h"

/* A window begins this many round trips before the fault that it is for. */
enum { RW_FAULT_LEAD = 16 };

typedef struct {
    rw_time start, end;
    rw_time change;   /* Of the faults, which it is there to show; or 0. */
    rw_time core_end; /* Of what its sample must reach, where the budget is short. */
    uint64_t packets; /* Its sample stops after this many. */
    double weight;    /* The time for which its kinds of operation are under way, in all the log. */
    double scale;     /* Of its sample's sizes and times. */
    double haste;     /* The scale of a slow control's times; see haste.h. */
    double share;     /* Of each operation's parts in lockstep, which its sample has. */
    uint32_t target;  /* The interval that it was chosen for. */
    bool is_miniature; /* It has all of several jobs, shrunk evenly. */
    bool is_timed;     /* It has arrivals or a change of the faults, and so keeps its times. */
    bool settles;      /* It has only the first of many repeats under a slow control. */
    /* One for each of its operations: the first that overlaps the window. In order of start. */
    RW_VECTOR(uint32_t) intervals;
} rw_window;

typedef RW_VECTOR(rw_window) rw_windows;

/* Adds windows. False when memory is short. */
bool rw_choose_windows(const rw_log *log, rw_windows *windows);
/* Whether the windows show a repeated pattern at its real size, until its slow control has settled.
 */
static inline bool rw_windows_settle(const rw_windows *windows) {
    return windows->count && windows->items->settles && windows->items->scale == 1;
}

void rw_windows_free(rw_windows *windows);

#endif
