/* Reads LLDP output that gives each neighbour a row under aligned headings, as `show lldp
 * neighbors` does on most switches, and `networkctl lldp` on hosts. */
#include <assert.h>
#include <string.h>

#include "base/csv.h"
#include "base/utf8.h"
#include "fabric/cabling/lldp.h"

#define UNUSED_COLUMN RW_LLDP_FIELDS

enum { MOST_WORDS = 64, MOST_HEADING_WORDS = 3, TAB_WIDTH = 8 };

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): a long list takes two lines. */
static const char *const headings[RW_LLDP_FIELDS + 1] = {
    [RW_LLDP_LOCAL_PORT] = " port localport localintf localinterface locportid interface link ",
    [RW_LLDP_NAME] = " systemname sysname neighbordeviceid neighbordevice neighbordev remotedevice "
                     "remotehost remhostname deviceid ",
    [RW_LLDP_CHASSIS_ID] = " chassisid remchassisid ",
    [RW_LLDP_DESCRIPTION] = " ",
    [RW_LLDP_PORT_ID] = " portid neighborportid neighborinterface neighborintf remoteportid "
                        "remoteport remportid portinfo ",
    [RW_LLDP_PORT_ID_TYPE] = " ",
    [RW_LLDP_PORT_DESCRIPTION] = " portdescription portdescr portdesc remoteportdescr ",
    [RW_LLDP_RATE] = " speed ",
    [RW_LLDP_AUTONEGOTIATION] = " ",
    [RW_LLDP_TTL] = " ttl holdtime ",
    [UNUSED_COLUMN] = " parentinterface adminstatus operstatus ",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

typedef struct {
    char *begin, *end;
    size_t start, stop; /* In characters, as a terminal shows the line. */
    bool follows_gap;   /* More than one space comes before it. */
} word;

/* Returns the number of words. Any past the limit become part of the last. */
static size_t split_words(char *line, word *words) {
    size_t count = 0, place = 0;
    bool in_word = false;
    int32_t code_point = 0;
    for (char *c = line, *next; *c; c = next) {
        next = c + rw_utf8_decode(c, &code_point);
        if (*c == ' ' || *c == '\t' || *c == '|') {
            place += *c == '\t' ? TAB_WIDTH - place % TAB_WIDTH : 1;
            in_word = false;
            continue;
        }
        if (!in_word && count < MOST_WORDS) {
            bool gap = !count || c - words[count - 1].end > 1 || c[-1] != ' ';
            words[count++] = (word){c, c, place, place, gap};
        }
        in_word = true;
        place++;
        words[count - 1].end = next;
        words[count - 1].stop = place;
    }
    return count;
}

/* Finds the longest heading that `words` begin with, and returns the number of its words. */
static size_t match_heading(const word *words, size_t count, rw_lldp_field *field) {
    size_t most = 1;
    while (most < RW_MIN(count, MOST_HEADING_WORDS) && !words[most].follows_gap)
        most++;
    for (size_t n = most; n > 0; n--) {
        rw_keyword key = rw_keyword_of(words->begin, (size_t)(words[n - 1].end - words->begin));
        for (*field = 0; *field <= UNUSED_COLUMN; ++*field)
            if (rw_is_listed(headings[*field], key.text))
                return n;
    }
    *field = UNUSED_COLUMN;
    return 1;
}

/* The column of a field, or `table->count` if there is none. */
static size_t column_of(const rw_lldp_table *table, rw_lldp_field field) {
    size_t column = 0;
    while (column < table->count && table->fields[column] != field)
        column++;
    return column;
}

static bool has_column(const rw_lldp_table *table, rw_lldp_field field) {
    return column_of(table, field) < table->count;
}

bool rw_read_lldp_header(rw_lldp_reader *r, char *line) {
    word words[MOST_WORDS];
    rw_lldp_table t = {0};
    size_t count = strpbrk(line, ":0123456789") ? 0 : split_words(line, words);
    for (size_t w = 0; w < count && t.count < RW_MAX_LLDP_COLUMNS; t.count++) {
        rw_lldp_field field = UNUSED_COLUMN;
        t.starts[t.count] = words[w].start;
        w += match_heading(words + w, count - w, &field);
        /* Beside "System Name", "Device ID" is the chassis id. */
        if (field == RW_LLDP_NAME && has_column(&t, field))
            t.fields[column_of(&t, field)] = RW_LLDP_CHASSIS_ID;
        t.fields[t.count] = has_column(&t, field) ? UNUSED_COLUMN : field;
    }
    if (!has_column(&t, RW_LLDP_LOCAL_PORT) ||
        !(has_column(&t, RW_LLDP_NAME) || has_column(&t, RW_LLDP_CHASSIS_ID)) ||
        !(has_column(&t, RW_LLDP_PORT_ID) || has_column(&t, RW_LLDP_PORT_DESCRIPTION)))
        return false;
    r->table = t;
    return true;
}

/* Takes the columns' starts from the line of dashes under the headings, since headings may be
 * centred. */
static void read_rule(rw_lldp_table *t, const word *words, size_t count) {
    size_t starts[MOST_WORDS], found = 0;
    for (size_t w = 0; w < count; w++)
        if (*words[w].begin != '+')
            starts[found++] = words[w].start;
    if (found == t->count)
        memcpy(t->starts, starts, found * sizeof *starts);
}

/* Adds a word to a cell. A cell is a `word` that spans all the words of its column, and is empty
 * while `begin` is NULL. */
static void extend(word *cell, word next) {
    if (!cell->begin)
        *cell = next;
    cell->end = next.end;
    cell->stop = next.stop;
}

/* Fills the cells in order, if the row has just one word or one group of words for each column.
 * Such a row need not be aligned. */
static bool fill_in_order(const rw_lldp_table *t, const word *words, size_t count, word *cells) {
    size_t groups = 0;
    for (size_t w = 0; w < count; w++)
        groups += words[w].follows_gap;
    bool by_word = groups == 1 && count == t->count;
    if (!by_word && groups != t->count)
        return false;
    for (size_t w = 0, column = 0; w < count; w++) {
        column += w && (by_word || words[w].follows_gap);
        extend(&cells[column], words[w]);
    }
    return true;
}

/* Gives each word to the column that it starts in. A word that overflows its column shifts the
 * later columns to the right. The exception is a long name that IOS prints with no space before the
 * local port, which is split in two. */
static void fill_by_position(const rw_lldp_table *t, const word *words, size_t count, word *cells) {
    size_t column = 0, shift = 0;
    for (size_t w = 0; w < count; w++) {
        word next = words[w];
        while (column + 1 < t->count && next.start >= t->starts[column + 1] + shift)
            column++;
        bool overflows = column + 1 < t->count && next.stop > t->starts[column + 1] + shift;
        if (overflows && !shift && column + 2 < t->count && w + 1 < count &&
            t->fields[column + 1] == RW_LLDP_LOCAL_PORT &&
            words[w + 1].start >= t->starts[column + 2]) {
            word first = next;
            first.stop = next.start = t->starts[column + 1];
            first.end = next.begin += first.stop - first.start;
            extend(&cells[column++], first);
        } else if (overflows) {
            shift = next.stop + 1 - t->starts[column + 1];
        }
        extend(&cells[column], next);
    }
}

rw_status rw_end_lldp_row(rw_lldp_reader *r) {
    rw_lldp_row *row = &r->row;
    if (!row->is_pending)
        return RW_OK;
    row->is_pending = false;
    rw_lldp_neighbour n = {.name_may_be_cut = row->name_may_be_cut, .where = row->where};
    for (size_t field = 0; field < RW_LLDP_FIELDS; field++)
        n.fields[field] = row->cells[field];
    return rw_add_lldp_neighbour(r, &n);
}

/* Appends one line's cells to those of the pending row. */
static void append_cells(const rw_lldp_table *t, const word *cells, rw_lldp_row *row) {
    assert(row->is_pending);
    for (size_t c = 0; c < t->count; c++) {
        rw_lldp_field field = t->fields[c];
        bool is_last = c + 1 == t->count;
        /* One space parts the columns, and a cell that wraps at a space of its own ends early. */
        row->fills_column[c] = cells[c].begin && (is_last || cells[c].stop + 2 >= t->starts[c + 1]);
        if (field == UNUSED_COLUMN || !cells[c].begin)
            continue;
        rw_append(row->cells[field], sizeof row->cells[field], "%.*s",
                  (int)(cells[c].end - cells[c].begin), cells[c].begin);
        if (field == RW_LLDP_NAME && !is_last)
            row->name_may_be_cut = cells[c].stop + 1 >= t->starts[c + 1];
    }
}

static rw_status begin_row(rw_lldp_reader *r, const word *cells) {
    rw_lldp_table *t = &r->table;
    rw_lldp_row *row = &r->row;
    RW_TRY(rw_end_lldp_row(r));
    /* Cumulus Linux leaves the local port out of the row of a port's second neighbour. */
    bool has_port = cells[column_of(t, RW_LLDP_LOCAL_PORT)].begin != NULL;
    for (size_t field = 0; field < RW_LLDP_FIELDS; field++)
        if (has_port || field != RW_LLDP_LOCAL_PORT)
            *row->cells[field] = '\0';
    row->is_pending = true;
    row->name_may_be_cut = false;
    row->where = r->where;
    append_cells(t, cells, row);
    row->name_may_be_cut |= !has_port;
    if (has_port && t->wrapped_name && !*row->cells[RW_LLDP_NAME])
        rw_append(row->cells[RW_LLDP_NAME], sizeof row->cells[RW_LLDP_NAME], "%s", t->wrapped_name);
    t->wrapped_name = NULL;
    return RW_OK;
}

/* Whether the line holds the rest of the pending row's cells, as on Cisco's S300: each of its cells
 * is under one that filled its column, and it lacks a cell that every neighbour has. */
static bool continues_row(const rw_lldp_table *t, const word *cells, const rw_lldp_row *row) {
    bool lacks_cell = false;
    if (!row->is_pending || t->fields[0] != RW_LLDP_LOCAL_PORT || cells[0].begin)
        return false;
    for (size_t c = 1; c < t->count; c++) {
        rw_lldp_field field = t->fields[c];
        if (cells[c].begin && !row->fills_column[c])
            return false;
        lacks_cell |= !cells[c].begin && (field == RW_LLDP_TTL || field == RW_LLDP_CHASSIS_ID ||
                                          field == RW_LLDP_PORT_ID || field == RW_LLDP_NAME);
    }
    return lacks_cell;
}

/* Whether the line is a prompt, a legend or a message, which has no port name in the local port's
 * column. */
static bool is_prose(const word *words, size_t count, const word *port) {
    size_t gaps = 0;
    for (size_t w = 1; w < count; w++)
        gaps += words[w].follows_gap;
    bool has_digit = port->begin && port->begin + strcspn(port->begin, "0123456789") < port->end;
    return !has_digit && gaps < 2 && words[0].start < 2;
}

rw_status rw_read_lldp_row(rw_lldp_reader *r, char *line) {
    rw_lldp_table *t = &r->table;
    word words[MOST_WORDS], cells[RW_MAX_LLDP_COLUMNS] = {0};
    size_t count = split_words(line, words), port_column = column_of(t, RW_LLDP_LOCAL_PORT);
    assert(port_column < t->count);
    if (!count)
        return rw_end_lldp_row(r);
    if (!line[strspn(line, " \t-=+|")]) {
        read_rule(t, words, count);
        return rw_end_lldp_row(r);
    }
    if (words[0].begin + strcspn(words[0].begin, "#$>") < words[0].end) /* A prompt. */
        return rw_end_lldp_row(r);
    if (!fill_in_order(t, words, count, cells))
        fill_by_position(t, words, count, cells);
    if (continues_row(t, cells, &r->row)) {
        append_cells(t, cells, &r->row);
        return RW_OK;
    }
    if (count == 1)
        t->wrapped_name = t->fields[0] == RW_LLDP_NAME ? rw_lldp_trim(line) : NULL;
    if (count == 1 || is_prose(words, count, &cells[port_column]))
        return rw_end_lldp_row(r);
    if (!cells[port_column].begin && has_column(t, RW_LLDP_TTL) &&
        !cells[column_of(t, RW_LLDP_TTL)].begin && r->row.is_pending && port_column == 0)
        return rw_fail_at(
            r->diag, r->where,
            "this line has no local port and no TTL, and does not line up as the rest of a "
            "wrapped row; save the table with its spaces unchanged, or save the detailed output");
    return begin_row(r, cells);
}
