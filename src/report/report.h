/* A result as text, JSON and CSV. These write to a stream, which the caller checks for errors.
 * Nothing written depends on the wall clock, the machine or the number of threads. */
#ifndef RW_REPORT_REPORT_H
#define RW_REPORT_REPORT_H

#include <stdio.h>

#include "study/comparison.h"

enum { RW_RESULT_FORMAT = 1 };

void rw_write_summary(const rw_result *result, FILE *out);
/* With the warnings of `diag`. False when memory is short. */
bool rw_write_json(const rw_result *result, const rw_diag *diag, FILE *out);
void rw_write_ranking(const rw_comparison *comparison, FILE *out);
bool rw_write_ranking_json(const rw_comparison *comparison, const rw_diag *diag, FILE *out);
void rw_write_ranking_csv(const rw_comparison *comparison, FILE *out);
/* False when memory is short. */
bool rw_write_flows_csv(const rw_result *result, FILE *out);
void rw_write_links_csv(const rw_result *result, FILE *out);

void rw_write_count(uint64_t count, FILE *out);
/* Exact, without trailing zeros. The time is not negative. */
void rw_write_microseconds(rw_time time, FILE *out);
/* The CSV cells `from` and `to`, each with its comma. */
void rw_write_link_cells(const rw_fabric *fabric, uint32_t port, FILE *out);

static inline const char *rw_status_word(bool completed) {
    return completed ? "completed" : "stalled";
}
/* Breaks the text between words, so that it stays to the right of the labels. */
void rw_write_wrapped(const char *label, const char *text, FILE *out);

#endif
