/* What `railweave explain` makes of a folder of logs. The caller checks the streams for errors. */
#ifndef RW_REPORT_PAIRS_H
#define RW_REPORT_PAIRS_H

#include <stdio.h>

#include "study/pairs/pairs.h"

void rw_write_pair_summary(const rw_pair_study *study, FILE *out);
/* With the warnings of `diag`. False when memory is short. */
bool rw_write_pair_json(const rw_pair_study *study, const rw_diag *diag, FILE *out);
bool rw_write_pair_page(const rw_pair_study *study, const rw_diag *diag, FILE *out);

#endif
