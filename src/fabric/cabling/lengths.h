/* A cable's length as tables spell it. */
#ifndef RW_FABRIC_CABLING_LENGTHS_H
#define RW_FABRIC_CABLING_LENGTHS_H

#include "base/diag.h"

/* The metres in a unit of length, or 0 for a word that is no such unit. */
double rw_metres_in(const char *unit);
/* Gives the metres in the unit of a heading that holds the word "length", as in "Length (ft)". A
 * heading without a unit is in metres. */
rw_status rw_read_length_heading(const char *heading, rw_where where, double *metres,
                                 rw_diag *diag);

typedef struct {
    /* A unit in the cell itself overrides the row's, which overrides the heading's. */
    const char *cell, *row_unit;
    double heading_unit; /* In metres. */
    bool is_typed;       /* By a person, for whom "1.125" may have a separator of thousands. */
} rw_length_text;

/* Reads a length with a decimal point or comma. One such as "1,200" is refused, since the mark
 * could separate thousands. */
rw_status rw_read_length(rw_length_text text, rw_where where, double *metres, rw_diag *diag);

#endif
