/* What the readers of LLDP output share. Each family of formats has its own file. */
#ifndef RW_FABRIC_CABLING_LLDP_H
#define RW_FABRIC_CABLING_LLDP_H

#include "fabric/cabling/observations.h"

typedef enum {
    RW_LLDP_LOCAL_PORT,
    RW_LLDP_NAME,
    RW_LLDP_CHASSIS_ID,
    RW_LLDP_DESCRIPTION,
    RW_LLDP_PORT_ID,
    RW_LLDP_PORT_ID_TYPE,
    RW_LLDP_PORT_DESCRIPTION,
    RW_LLDP_RATE,            /* A speed, or an IEEE 802.3 MAU type. */
    RW_LLDP_AUTONEGOTIATION, /* "no" if the neighbour does not support it. */
    RW_LLDP_TTL,             /* Only in tables, where it marks the first line of a row. */
    RW_LLDP_FIELDS
} rw_lldp_field;

/* Fields are NULL where the output has none. They point into the file's text. */
typedef struct {
    const char *fields[RW_LLDP_FIELDS];
    bool name_may_be_cut;
    rw_where where;
} rw_lldp_neighbour;

enum { RW_MAX_LLDP_COLUMNS = 16 };

typedef struct {
    size_t count;                              /* Of columns; 0 outside a table. */
    size_t starts[RW_MAX_LLDP_COLUMNS];        /* In characters. */
    rw_lldp_field fields[RW_MAX_LLDP_COLUMNS]; /* RW_LLDP_FIELDS for a column that is not used. */
    const char *wrapped_name;                  /* A long name that had a line to itself. */
} rw_lldp_table;

/* The last row of a table, held back since the lines below it may continue its cells. */
typedef struct {
    bool is_pending, name_may_be_cut;
    char cells[RW_LLDP_FIELDS][RW_MAX_LLDP_TEXT + 1];
    bool fills_column[RW_MAX_LLDP_COLUMNS]; /* On the row's latest line. */
    rw_where where;
} rw_lldp_row;

typedef struct {
    rw_observations *observed;
    const char *device;
    rw_where where;
    bool is_recognised;     /* A line of some format has been read. */
    rw_lldp_neighbour open; /* The neighbour being read, in a format that gives it several lines. */
    rw_lldp_table table;
    rw_lldp_row row;
    size_t neighbours; /* The neighbours read since the last line that stated a total. */
    rw_diag *diag;
} rw_lldp_reader;

/* Adds the neighbour as an observation, unless it has nothing but a local port. */
rw_status rw_add_lldp_neighbour(rw_lldp_reader *reader, const rw_lldp_neighbour *neighbour);
/* Adds the open neighbour, and opens another on `port`, which may be NULL. */
rw_status rw_open_lldp_neighbour(rw_lldp_reader *reader, const char *port);
/* Removes the white space around `text`, in place. */
char *rw_lldp_trim(char *text);

/* The readers below overwrite the text that they are given. `taken` tells whether the line was in
 * that reader's format. */

rw_status rw_read_lldp_json(rw_lldp_reader *reader, char *text);
rw_status rw_read_lldp_keyvalue(rw_lldp_reader *reader, char *line);
rw_status rw_read_lldp_detail(rw_lldp_reader *reader, char *line, bool *taken);
/* Begins a table if the line is its header. */
bool rw_read_lldp_header(rw_lldp_reader *reader, char *line);
rw_status rw_read_lldp_row(rw_lldp_reader *reader, char *line);
/* Adds the pending row's neighbour, if there is one. */
rw_status rw_end_lldp_row(rw_lldp_reader *reader);

#endif
