/* Tables as spreadsheets save them and open them. The only user of libcsv. */
#ifndef RW_BASE_SHEET_H
#define RW_BASE_SHEET_H

#include <stdbool.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/units.h"

#define RW_MAX_SHEET_BYTES (512 * RW_MIB)
enum { RW_MAX_SHEET_COLUMNS = 8, RW_MAX_CELL_BYTES = 4096 };

typedef struct {
    /* For each column, the headings that it may have: letters and digits in lower case, with a
     * space before and after each. A heading's other characters and its letter case do not count.
     */
    const char *const *headings;
    size_t columns, required; /* The required columns come first. */
    const char *example;      /* Of a header row, for an error. */
    /* Gets each row under the header that is not blank. Cells are trimmed, and "" if absent. */
    rw_status (*take)(void *context, const char *const *cells, rw_where where);
    void *context;
} rw_sheet;

/* Finds the separator, and the header under any title rows. With `found`, a file without a header
 * is no error. `path` must outlive every rw_where taken from it. */
rw_status rw_read_sheet(const rw_sheet *sheet, const char *path, rw_where named_at, bool *found,
                        rw_diag *diag);

/* Writes a cell that a spreadsheet shows as text and never runs as a formula, and then `end`. */
void rw_write_cell(const char *text, char end, FILE *out);
/* Whether its first character is the apostrophe that makes it so. */
bool rw_has_formula_guard(const char *cell);

#endif
