/* Advice on lost packets and on faults. */
#ifndef RW_ANALYSIS_FAULT_ADVICE_H
#define RW_ANALYSIS_FAULT_ADVICE_H

#include "analysis/blame.h"

void rw_advise_on_loss(const rw_blame *b, rw_finding *f);
void rw_advise_on_fault(const rw_blame *b, rw_finding *f);
/* Advises a repair of all faults if the finding's own are not the dominant ones, and says whether
 * it did. No other advice would then help. */
bool rw_advise_on_many_faults(const rw_blame *b, rw_finding *f);

#endif
