/* Writes the fabric as it was found. The caller checks the streams for errors. */
#ifndef RW_PLAN_FOUND_H
#define RW_PLAN_FOUND_H

#include "plan/wiring.h"

/* Writes every cable that was observed, as a cable list. */
void rw_write_found_cables(const rw_wiring *wiring, FILE *out);
/* Writes the scenario with the misplaced cables removed and the observed ones added. Unobserved
 * cables stay as planned, and a cable that ends outside the simulated fabric is left out. */
rw_status rw_write_found_scenario(const rw_wiring *wiring, FILE *out, rw_diag *diag);
/* The same with only `count` of the wiring's mistakes. `scenario` is the plan's own, or another
 * reading of its source. */
rw_status rw_write_scenario_with(const rw_wiring *wiring, const rw_scenario *scenario,
                                 const rw_mistake *mistakes, size_t count, FILE *out,
                                 rw_diag *diag);

#endif
