/* Fits windows into a budget of packets. */
#ifndef RW_ENGINE_HYBRID_BUDGET_H
#define RW_ENGINE_HYBRID_BUDGET_H

#include "engine/hybrid/haste.h"
#include "engine/hybrid/windows.h"

typedef struct {
    const rw_log *log;
    rw_windows *windows;
    double packets;
} rw_budget;

/* Gives the windows the largest scale at which all of them fit. False if there is none. */
bool rw_fit_scale(const rw_budget *budget);
/* Gives every window that has a choice this scale, and returns the packets that all then need. */
double rw_set_scale(const rw_budget *budget, double scale);
/* The packets that the windows would need if none shrank. */
double rw_whole_cost(const rw_budget *budget);
/* Sets each window's packets, and cuts down those that need more than their share. Windows that
 * need less leave the rest to the others. False when memory is short. */
bool rw_share_budget(const rw_budget *budget);

/* How a window's sample treats a slow control. */
rw_haste rw_haste_of(const rw_log *log, const rw_window *window);

/* How much of an operation a window's sample has: so many runs, each with this share of its size.
 */
typedef struct {
    uint32_t runs;
    double scale;
} rw_portion;

rw_portion rw_portion_of(const rw_log *log, const rw_window *window, uint32_t index);

#endif
