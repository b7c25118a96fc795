/* Detects the format of a device's LLDP output from its content, and turns its neighbours into
 * observations. */
#include "fabric/cabling/lldp.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "base/text_file.h"
#include "fabric/cabling/link_rate.h"

#define NO_BREAK_SPACE "\u00a0"

char *rw_lldp_trim(char *text) {
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* The text, or NULL if it is one of the vendors' placeholders for a value that was not sent. */
static const char *stated(const char *text) {
    static const char *const absent[] = {
        "", "-", "--", "n/a", "null", "not advertised", "[not advertised]"};
    for (size_t i = 0; text && i < RW_LENGTH(absent); i++)
        if (!strcasecmp(text, absent[i]))
            return NULL;
    return text;
}

/* Twisted pair cannot run at 1 Gb/s or more without autonegotiation. A port that claims to is
 * virtual, as a veth is, and its rate means nothing. NVUE writes "supported: {}, enabled: {}". */
static rw_rate rate_of(const char *const *fields) {
    const char *rate = fields[RW_LLDP_RATE];
    if (!rate || (strcasestr(rate, "baseT") && rw_is_word_of(" no supportedno* supportedenabled ",
                                                             fields[RW_LLDP_AUTONEGOTIATION])))
        return 0;
    return rw_stated_rate(rate);
}

static rw_port_id_kind kind_of(const char *type) {
    if (!type)
        return RW_PORT_ID_UNSTATED;
    return rw_is_word_of(" ifname interfacename* ", type) ? RW_PORT_ID_NAME : RW_PORT_ID_OTHER;
}

rw_status rw_add_lldp_neighbour(rw_lldp_reader *r, const rw_lldp_neighbour *n) {
    const char *f[RW_LLDP_FIELDS];
    for (size_t i = 0; i < RW_LLDP_FIELDS; i++)
        f[i] = stated(n->fields[i]);
    if (!f[RW_LLDP_NAME] && !f[RW_LLDP_CHASSIS_ID] && !f[RW_LLDP_PORT_ID] &&
        !f[RW_LLDP_PORT_DESCRIPTION])
        return RW_OK;
    if (!f[RW_LLDP_LOCAL_PORT])
        return rw_fail_at(r->diag, n->where,
                          "this neighbour has no local port; save output that gives one, such as "
                          "the table of 'show lldp neighbors' or 'lldpcli show neighbors'");
    r->neighbours++;
    return rw_add_observation(
        r->observed,
        (rw_observation){.device = r->device,
                         .port = f[RW_LLDP_LOCAL_PORT],
                         .remote_name = f[RW_LLDP_NAME],
                         .remote_chassis_id = f[RW_LLDP_CHASSIS_ID],
                         .remote_description = f[RW_LLDP_DESCRIPTION],
                         .remote_port = f[RW_LLDP_PORT_ID],
                         .remote_port_description = f[RW_LLDP_PORT_DESCRIPTION],
                         .remote_port_kind = kind_of(f[RW_LLDP_PORT_ID_TYPE]),
                         .name_may_be_cut = n->name_may_be_cut,
                         .rate = rate_of(f),
                         .where = n->where},
        r->diag);
}

rw_status rw_open_lldp_neighbour(rw_lldp_reader *r, const char *port) {
    rw_lldp_neighbour ended = r->open;
    r->open = (rw_lldp_neighbour){.fields[RW_LLDP_LOCAL_PORT] = port, .where = r->where};
    return rw_add_lldp_neighbour(r, &ended);
}

static bool starts_with(const char *text, const char *start) {
    return strncasecmp(text, start, strlen(start)) == 0;
}

/* The digits of a closing count of neighbours, or NULL if the line is none. */
static const char *stated_total(const char *line) {
    if (starts_with(line, "Total entries displayed:"))
        return strchr(line, ':') + 1;
    const char *rest = line + strspn(line, "0123456789");
    return rest > line && starts_with(rest, " neighbor") && strstr(rest, " listed") ? line : NULL;
}

static rw_status check_total(rw_lldp_reader *r, const char *digits) {
    RW_TRY(rw_end_lldp_row(r));
    RW_TRY(rw_open_lldp_neighbour(r, NULL));
    unsigned long total = strtoul(digits, NULL, 10);
    if (r->neighbours < total)
        return rw_fail_at(r->diag, r->where,
                          "this line counts %lu neighbours, but %zu stand above it; save the whole "
                          "output again",
                          total, r->neighbours);
    r->neighbours = r->table.count = 0;
    r->is_recognised = true;
    return RW_OK;
}

static rw_status read_line(rw_lldp_reader *r, char *line) {
    char *first = line + strspn(line, " \t");
    bool taken = false;
    if (strcasestr(line, "--More--") || strstr(line, "---(more") || strstr(line, "-- More --"))
        return rw_fail_at(r->diag, r->where,
                          "a pager interrupted the output here; turn it off, as 'terminal length "
                          "0' does, and save the output again");
    if (stated_total(first))
        return check_total(r, stated_total(first));
    if (starts_with(first, "lldp.")) {
        r->is_recognised = true;
        return rw_read_lldp_keyvalue(r, first);
    }
    RW_TRY(rw_read_lldp_detail(r, first, &taken));
    if (taken) {
        r->table.count = 0;
        return rw_end_lldp_row(r);
    }
    if (rw_read_lldp_header(r, line)) {
        r->is_recognised = true;
        RW_TRY(rw_end_lldp_row(r));
        return rw_open_lldp_neighbour(r, NULL);
    }
    return r->table.count ? rw_read_lldp_row(r, line) : RW_OK;
}

/* Reads text output line by line. Prompts and banners are skipped, but a file of nothing else is an
 * error, since it most often holds the message of a command that failed. Of the text formats, only
 * keyvalue prints nothing when there are no neighbours. */
static rw_status read_lines(rw_lldp_reader *r, char *text) {
    char first_line[101] = "";
    rw_where first_line_at = r->where;
    for (char *end; *text; text = end, r->where.line++) {
        char *first = text + strspn(text, " \t");
        if (*first == '{' && !r->is_recognised)
            return rw_read_lldp_json(r, first);
        end = text + strcspn(text, "\n");
        if (*end)
            *end++ = '\0';
        if (!*first_line && *first && *first != '#') {
            rw_append(first_line, sizeof first_line, "%s", first);
            first_line_at = r->where;
        }
        RW_TRY(read_line(r, text));
    }
    if (*first_line && !r->is_recognised)
        return rw_fail_at(
            r->diag, first_line_at,
            "'%s' begins no LLDP output that can be read; save 'lldpcli -f json0 show "
            "neighbors' or a switch's 'show lldp neighbors' as text or JSON, or remove the file",
            first_line);
    RW_TRY(rw_end_lldp_row(r));
    return rw_open_lldp_neighbour(r, NULL);
}

/* Output copied from a terminal or a page has colour codes and no-break spaces. */
static void remove_styling(char *text) {
    char *to = text + strcspn(text, "\x1b" NO_BREAK_SPACE); /* Most files have neither. */
    for (const char *from = to; *from; from++)
        if (from[0] == '\x1b' && from[1] == '[' &&
            from[2 + strspn(from + 2, "0123456789;")] == 'm') {
            from += 2 + strspn(from + 2, "0123456789;");
        } else if (strncmp(from, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) {
            *to++ = ' ';
            from += strlen(NO_BREAK_SPACE) - 1;
        } else {
            *to++ = *from;
        }
    *to = '\0';
}

rw_status rw_read_lldp(rw_observations *observed, const char *device, const char *path,
                       rw_diag *diag) {
    char *text = NULL;
    RW_TRY(rw_read_text_file(path, RW_NOWHERE, RW_MAX_LLDP_BYTES, &text, diag));
    rw_lldp_reader r = {observed, device, {path, 1}, .diag = diag};
    rw_status status = RW_OK;
    remove_styling(text);
    /* A command that fails leaves an empty file, and JSON is never empty otherwise. */
    if (text[strspn(text, " \t\n")])
        status = read_lines(&r, text);
    else if (strcasestr(basename(path), ".json"))
        status =
            rw_fail_at(diag, r.where, "this file is empty; save the output again, or remove it");
    else
        rw_warn(
            diag, r.where,
            "this file is empty, which means no neighbours; if the command failed, save it again");
    free(text);
    return status;
}
