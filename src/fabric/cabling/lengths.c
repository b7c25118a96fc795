#include "fabric/cabling/lengths.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/csv.h"
#include "base/numbers.h"

#define SHORTEST_CABLE 0.1
#define LONGEST_CABLE 1e7

double rw_metres_in(const char *unit) {
    static const struct {
        const char *words;
        double metres;
    } units[] = {{" m meter meters metre metres ", 1},
                 {" km kilomet* ", 1000},
                 {" cm centimet* ", 0.01},
                 {" mm millimet* ", 0.001},
                 {" ft foot feet ", 0.3048},
                 {" in inch inches ", 0.0254},
                 {" yd yard yards ", 0.9144},
                 {" mi mile miles ", 1609.344}};
    rw_keyword word = rw_keyword_of(unit, strlen(unit));
    for (size_t i = 0; i < RW_LENGTH(units); i++)
        if (rw_is_listed(units[i].words, word.text))
            return units[i].metres;
    return 0;
}

rw_status rw_read_length_heading(const char *heading, rw_where where, double *metres,
                                 rw_diag *diag) {
    rw_keyword word = rw_keyword_of(heading, strlen(heading));
    const char *unit = strstr(word.text, "length");
    assert(unit);
    unit += strlen("length");
    *metres = *unit ? rw_metres_in(unit) : 1;
    if (*metres == 0 && !strncmp(unit, "in", 2)) /* As in "Length in feet". */
        *metres = rw_metres_in(unit + 2);
    if (*metres == 0)
        return rw_fail_at(diag, where,
                          "the unit of the column '%s' is unknown; head it length_m or length_ft",
                          heading);
    return RW_OK;
}

rw_status rw_read_length(rw_length_text text, rw_where where, double *metres, rw_diag *diag) {
    char number[32] = "";
    size_t digits = strspn(text.cell, "0123456789.,+-eE");
    rw_append(number, sizeof number, "%.*s", (int)digits, text.cell);
    char *mark = strpbrk(number, ",.");
    if (mark && strlen(mark + 1) == 3 && number[0] != '0' &&
        (text.is_typed || *mark == ',' || rw_has_padded_thousands(number)))
        return rw_fail_at(
            diag, where,
            "length: '%.60s' could be decimals or thousands; write it as 1200 or as 1.2",
            text.cell);
    if (mark)
        *mark = '.';
    if (rw_parse_real(number, metres))
        return rw_fail_at(diag, where, "length: '%.60s' is no length, as 12.5 is", text.cell);
    const char *unit = text.cell + digits + strspn(text.cell + digits, " ");
    unit = *unit ? unit : text.row_unit;
    double scale = *unit ? rw_metres_in(strcmp(unit, "'") == 0 ? "ft" : unit) : text.heading_unit;
    if (scale == 0)
        return rw_fail_at(diag, where, "length: '%.60s' is no unit of length; write m or ft", unit);
    *metres = round(*metres * scale * 1e6) / 1e6;
    if (*metres < SHORTEST_CABLE || *metres > LONGEST_CABLE)
        return rw_fail_at(diag, where, "length: '%.60s' is not from 0.1 to 10000000 metres",
                          text.cell);
    return RW_OK;
}
