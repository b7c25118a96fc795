/* Runs a window on the packet engine and on the flow engine, and finds the corrections that make
 * the second agree with the first. */
#ifndef RW_ENGINE_HYBRID_MEASURE_H
#define RW_ENGINE_HYBRID_MEASURE_H

#include "engine/hybrid/measurement.h"
#include "engine/hybrid/sample_run.h"

/* What one window's sample gave. Zero is the empty state. */
typedef struct {
    RW_VECTOR(rw_measurement) measurements;
    rw_result counters;    /* Only its links, troubles, counters and drops are valid. */
    double payload;        /* The bytes that went as packets. */
    double timeout_factor; /* As in rw_sample_run. */
} rw_findings;

rw_status rw_measure_window(const rw_log *log, const rw_window *window, const rw_sampling *sampling,
                            rw_findings *findings, rw_diag *diag);
void rw_findings_free(rw_findings *findings);

#endif
