/* The reports of a fabric's wiring, read against its plan. A zeroed survey is empty. */
#ifndef RW_PLAN_SURVEY_H
#define RW_PLAN_SURVEY_H

#include "fabric/cabling/observations.h"
#include "plan/plan.h"

typedef struct {
    rw_observations observations;
    bool *has_report; /* By device: it has an LLDP file, or a list of cables names it. */
    bool has_lldp;    /* Some LLDP output was read. */
    RW_VECTOR(const char *) files;
    uint32_t skipped;          /* Files and folders that are named after no device. */
    bool skipped_a_report;     /* Some skipped file looks like a report of the wiring. */
    const char *first_skipped; /* The first such report, or else the first skipped file. */
} rw_survey;

/* Reads `path`, which is a folder of files named after devices, one such file, a cable list, or the
 * output of ibnetdiscover. */
rw_status rw_read_survey(rw_survey *observed, rw_plan *plan, const char *path, rw_diag *diag);
void rw_survey_free(rw_survey *observed);

#endif
