/* Reads CSV as spreadsheets save it, and writes CSV that is safe to open in them. No other file
 * uses libcsv. */
#ifndef RW_BASE_CSV_H
#define RW_BASE_CSV_H

#include <stdbool.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/units.h"

#define RW_MAX_CSV_BYTES (512 * RW_MIB)
enum { RW_MAX_CSV_COLUMNS = 13, RW_MAX_CELL_BYTES = 4096 };

/* A heading's letters and digits in lower case, so "Length (ft)" gives "lengthft". */
typedef struct {
    char text[48];
} rw_keyword;

rw_keyword rw_keyword_of(const char *text, size_t length);
/* `list` has a space before and after each word. A word that ends in '*' matches as a prefix. */
bool rw_is_listed(const char *list, const char *keyword);
/* Whether the keyword of `text` is listed. `text` may be NULL. */
bool rw_is_word_of(const char *list, const char *text);

typedef struct {
    /* For each column, the keywords of its headings, as rw_is_listed takes them. A heading belongs
     * to the first column that lists it. */
    const char *const *headings;
    size_t columns, required; /* The required columns come first. */
    const char *example;      /* A header row, for the error when there is none. */
    /* Gets each row under the header that is not blank. Cells are trimmed, and "" if absent. */
    rw_status (*take)(void *context, const char *const *cells, rw_where where);
    void *context;
    /* May be NULL. Gets each heading before any row; `column` is `columns` for an unknown one. */
    rw_status (*take_heading)(void *context, size_t column, const char *text, rw_where where);
} rw_csv_table;

/* Finds the separator, and the header under any title rows. With `found`, a file without a header
 * is no error. `path` must outlive every rw_where taken from it. */
rw_status rw_read_csv(const rw_csv_table *table, const char *path, rw_where named_at, bool *found,
                      rw_diag *diag);

/* Writes a cell that a spreadsheet shows as text and never runs as a formula, and then `end`. */
void rw_write_cell(const char *text, char end, FILE *out);
/* Splits a line that rw_write_cell wrote into `count` cells, in place, and drops their formula
 * guards. False if it has another number of cells, is not valid CSV or lacks its line end, and when
 * memory is short. */
bool rw_split_csv_line(char *line, const char **cells, size_t count);

#endif
