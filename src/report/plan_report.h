/* A plan and a wiring check, for people and as JSON. The caller checks the stream for errors. */
#ifndef RW_REPORT_PLAN_REPORT_H
#define RW_REPORT_PLAN_REPORT_H

#include "plan/figures.h"
#include "study/wiring_costs.h"

void rw_write_plan_summary(const rw_plan *plan, const rw_figures *figures, FILE *out);
void rw_write_wiring_summary(const rw_wiring *wiring, const rw_wiring_costs *costs, FILE *out);
/* With the warnings of `diag`. False when memory is short. */
bool rw_write_plan_json(const rw_plan *plan, const rw_figures *figures, const rw_diag *diag,
                        FILE *out);
bool rw_write_wiring_json(const rw_wiring *wiring, const rw_wiring_costs *costs,
                          const rw_diag *diag, FILE *out);

typedef struct {
    char text[48];
} rw_amount;

/* Rounds to a whole number, with commas between the thousands. */
rw_amount rw_spell_amount(double amount);
rw_amount rw_spell_watts(double watts);

#endif
