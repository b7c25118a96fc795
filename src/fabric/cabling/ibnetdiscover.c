/* Reads the output of ibnetdiscover: its topology, also with -g or -f, and the ports report of -p.
 * Nodes are known by their GUIDs, and their names stand only in free-text descriptions. So names
 * are given once the whole file has shown which descriptions are unique. */
#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/formatted.h"
#include "base/names.h"
#include "base/text_file.h"
#include "fabric/cabling/observations.h"
#include "fabric/cabling/spelling.h"

#define MOST_BYTES (512 * RW_MIB)
#define BLANKS " \t"
/* The descriptions that firmware gives a node until its host or its manager sets one. */
#define FACTORY_DESCRIPTIONS \
    "*mellanox* *voltaire* *qlogic* *infinihost* *connectx* mt[0-9][0-9][0-9][0-9]*"

/* The scopes in `names`. A name is claimed by a switch, or by one port of an adapter. */
enum { IDS, SWITCH_NAMES, SWITCH_UNITS, ADAPTER_PORTS };
enum { MOST_PORTS = 255, SNIFFED_BYTES = 1 << 16 };

typedef struct {
    const char *id, *description;
    char
        kind; /* The letter that begins its id: S for a switch, H for an adapter, R for a router. */
    bool has_header, is_ambiguous;
    const char *device, *adapter; /* `adapter` is the name within a host, or NULL. */
    rw_where first_seen;
} node;

typedef struct {
    uint32_t nodes[2], ports[2];
    rw_rate rate;
    rw_where where;
} port_line;

typedef struct {
    RW_VECTOR(node) nodes;
    RW_VECTOR(port_line) lines;
    rw_names names;
    uint32_t current; /* The node whose ports are being listed, or RW_NONE. */
    rw_where where;
    rw_arena arena;
    rw_diag *diag;
} reader;

/* The data rate of a link such as "4xNDR", or 0. Each lane's is its signalling rate less the line
 * code: 8 bits in 10 up to QDR, and 64 in 66 for FDR. */
static rw_rate rate_of(const char *text) {
    static const struct {
        const char *name;
        rw_rate mbps;
    } lanes[] = {{"SDR", 2000},  {"DDR", 4000},  {"QDR", 8000},   {"FDR10", 10000}, {"FDR", 13636},
                 {"EDR", 25000}, {"HDR", 50000}, {"NDR", 100000}, {"XDR", 200000}};
    const unsigned long widest = 12;
    char *speed = NULL;
    unsigned long width = strtoul(text, &speed, 10);
    if (width > widest || tolower((unsigned char)*speed) != 'x')
        return 0;
    speed += 1 + strspn(speed + 1, BLANKS);
    for (size_t i = 0; i < RW_LENGTH(lanes); i++)
        if (!strncasecmp(speed, lanes[i].name, strlen(lanes[i].name)))
            return width * lanes[i].mbps * RW_MBPS;
    return 0;
}

static rw_status find_node(reader *r, const char *id, const char *description, uint32_t *index) {
    const rw_name *known = rw_names_find(&r->names, IDS, id);
    *index = known ? known->value : (uint32_t)r->nodes.count;
    if (known) {
        assert(r->nodes.items && *index < r->nodes.count);
        /* Only a switch's header has the name of --node-name-map; an adapter's has the raw one. */
        node *n = &r->nodes.items[*index];
        if (!*n->description || rw_name_matches(FACTORY_DESCRIPTIONS, n->description))
            n->description = *description ? description : n->description;
        return RW_OK;
    }
    node added = {rw_arena_print(&r->arena, "%s", id), description,
                  (char)toupper((unsigned char)*id), .first_seen = r->where};
    return added.id && rw_names_add(&r->names, IDS, added.id, *index) && RW_PUSH(r->nodes, added)
               ? RW_OK
               : rw_fail_memory(r->diag);
}

/* Cuts out the text between the first quote and the next, or else the last. Moves `at` past it. */
static char *take_quoted(char **at, bool to_last) {
    char *open = strchr(*at, '"');
    char *close = !open ? NULL : to_last ? strrchr(open + 1, '"') : strchr(open + 1, '"');
    if (!close)
        return NULL;
    *close = '\0';
    *at = close + 1;
    return open + 1;
}

static bool is_header(const char *line) {
    char kind[8], letter = 0, dash = 0;
    return sscanf(line, "%7[A-Za-z]%*[ \t]%*[0-9] \"%c%c", kind, &letter, &dash) == 3 &&
           dash == '-' && rw_name_matches("switch ca rt", kind);
}

static rw_status read_header(reader *r, char *line) {
    const char *id = take_quoted(&line, false), *description = take_quoted(&line, true);
    if (!id)
        return rw_fail_at(r->diag, r->where, "this node's id is cut short; save the output again");
    RW_TRY(find_node(r, id, description ? description : "", &r->current));
    r->nodes.items[r->current].has_header = true;
    return RW_OK;
}

/* The number in a text that begins as "[12]", or 0. */
static uint32_t bracketed_port(const char *text) {
    char *end = NULL;
    unsigned long number = *text == '[' ? strtoul(text + 1, &end, 10) : 0;
    return number && number <= MOST_PORTS && *end == ']' ? (uint32_t)number : 0;
}

/* As in: [1] "H-00b1"[1](b1) # "host0 mlx5_0" lid 5 4xNDR */
static rw_status read_port(reader *r, char *line) {
    port_line added = {{r->current}, {bracketed_port(line)}, .where = r->where};
    const char *id = take_quoted(&line, false);
    added.ports[1] = bracketed_port(line);
    if (r->current == RW_NONE)
        return rw_fail_at(r->diag, r->where,
                          "no Switch or Ca line stands above this port; save the whole output");
    if (!id || !added.ports[1])
        return rw_fail_at(r->diag, r->where,
                          "this port has no neighbour such as \"S-0002c90300a1b2c3\"[1]; was the "
                          "file cut short, or were its lines wrapped?");
    const char *description = take_quoted(&line, true);
    for (const char *word = line; *word && !added.rate; word += strspn(word, BLANKS)) {
        added.rate = rate_of(word);
        word += strcspn(word, BLANKS);
    }
    RW_TRY(find_node(r, id, description ? description : "", &added.nodes[1]));
    return RW_PUSH(r->lines, added) ? RW_OK : rw_fail_memory(r->diag);
}

/* Reads one end in a ports report, as in "SW 4 12 0x0002c90300a1b2c3". Returns its length or 0. */
static int scan_end(const char *text, char id[24], uint32_t *port) {
    char kind[3], number[4], guid[17];
    int length = 0;
    if (sscanf(text, " %2[CASWRT] %*[0-9] %3[0-9] 0x%16[0-9a-fA-F]%n", kind, number, guid,
               &length) != 3)
        return 0;
    (void)snprintf(id, 24, "%c-%s", *kind == 'C' ? 'H' : *kind, guid);
    *port = (uint32_t)strtoul(number, NULL, 10);
    return length;
}

/* As in: CA 5 1 0x00b1 4x NDR - SW 2 1 0x00a1 ( 'host0 mlx5_0' - 'leaf0' ) */
static rw_status read_report_line(reader *r, char *line) {
    char ids[2][24];
    port_line added = {.where = r->where};
    line += scan_end(line, ids[0], &added.ports[0]);
    added.rate = rate_of(line);
    line += strcspn(line, "-'");
    if (*line != '-') /* The port has no cable. */
        return RW_OK;
    char *first = strchr(line, '\''), *second = first ? strstr(first, "' - '") : NULL;
    char *end = second ? strrchr(second + strlen("' - '"), '\'') : NULL;
    if (!scan_end(line + 1, ids[1], &added.ports[1]) || !end || first == second)
        return rw_fail_at(r->diag, r->where,
                          "this line lacks its neighbour or the two names in quotes; was the file "
                          "cut short, or were its lines wrapped?");
    *second = *end = '\0';
    RW_TRY(find_node(r, ids[0], first + 1, &added.nodes[0]));
    RW_TRY(find_node(r, ids[1], second + strlen("' - '"), &added.nodes[1]));
    r->nodes.items[added.nodes[0]].has_header = true;
    return RW_PUSH(r->lines, added) ? RW_OK : rw_fail_memory(r->diag);
}

static bool is_report_line(const char *line) {
    char id[24];
    uint32_t port = 0;
    return scan_end(line, id, &port) > 0;
}

/* Other lines are ids, headings of chassis, comments, or the warnings of a scan. */
static rw_status read_lines(reader *r, char *text) {
    for (char *line; (line = strsep(&text, "\n")); r->where.line++) {
        line += strspn(line, BLANKS);
        if (bracketed_port(line))
            RW_TRY(read_port(r, line));
        else if (is_header(line))
            RW_TRY(read_header(r, line));
        else if (is_report_line(line))
            RW_TRY(read_report_line(r, line));
    }
    return RW_OK;
}

/* Marks both nodes as ambiguous if another has claimed the name. `name` is NULL if memory was
 * short. */
static bool claim(reader *r, uint32_t scope, const char *name, uint32_t index) {
    const rw_name *first = name ? rw_names_add(&r->names, scope, name, index) : NULL;
    if (first && first->value != index)
        r->nodes.items[index].is_ambiguous = r->nodes.items[first->value].is_ambiguous = true;
    return first != NULL;
}

/* A managed switch is described as "MF0;leaf0:MQM9700/U1". The chips of one chassis differ only
 * after the model, and that part is kept `with_unit`. */
static const char *switch_name(reader *r, const char *description, bool with_unit) {
    const char *name = strchr(description, ';'), *model = name ? strchr(name, ':') : NULL;
    if (!model)
        return description;
    return rw_arena_print(&r->arena, "%.*s%s", (int)(model - name - 1), name + 1,
                          with_unit ? model + strcspn(model, "/") : "");
}

static bool name_switches(reader *r) {
    for (uint32_t scope = SWITCH_NAMES; scope <= SWITCH_UNITS; scope++)
        for (uint32_t i = 0; i < r->nodes.count; i++) {
            node *n = &r->nodes.items[i];
            if (n->kind != 'S' || (scope == SWITCH_UNITS && !n->is_ambiguous))
                continue;
            n->is_ambiguous = false;
            n->device = switch_name(r, n->description, scope == SWITCH_UNITS);
            if (!claim(r, scope, n->device, i))
                return false;
        }
    return true;
}

/* An adapter is described as "host0 mlx5_0" or "host0 HCA-1". */
static bool name_adapters(reader *r) {
    for (const port_line *l = r->lines.items; l < r->lines.items + r->lines.count; l++)
        for (int end = 0; end < 2; end++) {
            node *n = &r->nodes.items[l->nodes[end]];
            if (n->kind != 'H')
                continue;
            const char *host = n->description + strspn(n->description, BLANKS);
            size_t length = strcspn(host, BLANKS);
            n->device = n->device ? n->device : rw_arena_copy(&r->arena, host, length);
            n->adapter = host + length + strspn(host + length, BLANKS);
            if (!n->device || !claim(r, ADAPTER_PORTS + l->ports[end], host, l->nodes[end]))
                return false;
        }
    return true;
}

static void name_the_rest_by_id(reader *r) {
    for (node *n = r->nodes.items; n < r->nodes.items + r->nodes.count; n++)
        if (!n->device || n->is_ambiguous || rw_is_placeholder_name(n->device) ||
            rw_name_matches(FACTORY_DESCRIPTIONS, n->description)) {
            n->device = n->id;
            n->adapter = NULL;
        }
}

/* A switch's SHARP engine appears as an adapter on a port of its own, with no cable. */
static bool is_cabled(const node *n) {
    return (n->kind == 'S' || n->kind == 'H') && !strcasestr(n->description, "Aggregation Node");
}

static void spell_port(const node *n, uint32_t port, char *name, size_t size) {
    *name = '\0';
    if (!n->adapter || !*n->adapter)
        rw_append(name, size, "%u", port);
    else
        rw_append(name, size, port == 1 ? "%s" : "%s/%u", n->adapter, port);
}

static rw_status add_cables(const reader *r, rw_observations *observed) {
    for (const port_line *l = r->lines.items; l < r->lines.items + r->lines.count; l++) {
        const node *a = &r->nodes.items[l->nodes[0]], *b = &r->nodes.items[l->nodes[1]];
        char ports[2][RW_MAX_LLDP_TEXT + 1];
        if (!is_cabled(a) || !is_cabled(b))
            continue;
        spell_port(a, l->ports[0], ports[0], sizeof ports[0]);
        spell_port(b, l->ports[1], ports[1], sizeof ports[1]);
        RW_TRY(rw_add_observation(
            observed,
            (rw_observation){a->device, ports[0], b->device, .remote_port = ports[1],
                             .remote_port_kind = RW_PORT_ID_NAME, .from_cable_list = true,
                             .kinds = {a->kind == 'S' ? RW_IS_SWITCH : RW_IS_HOST,
                                       b->kind == 'S' ? RW_IS_SWITCH : RW_IS_HOST},
                             .rate = l->rate, .where = l->where},
            r->diag));
    }
    return RW_OK;
}

static void warn_of_unlisted_nodes(const reader *r) {
    for (const node *n = r->nodes.items; n < r->nodes.items + r->nodes.count; n++)
        if (!n->has_header) {
            rw_warn(r->diag, n->first_seen,
                    "the node %.60s is a neighbour here, but its own ports are not listed; if the "
                    "output was cut short, cables are missing",
                    n->id);
            return;
        }
}

static rw_status read_text(reader *r, char *text, rw_observations *observed) {
    RW_TRY(read_lines(r, text));
    if (!r->lines.count)
        return rw_fail_at(r->diag, ((rw_where){r->where.file, 1}),
                          "this output of ibnetdiscover has no cabled port; save it without -l, "
                          "-S or -H, on a host whose port is up");
    if (!name_switches(r) || !name_adapters(r))
        return rw_fail_memory(r->diag);
    name_the_rest_by_id(r);
    warn_of_unlisted_nodes(r);
    return add_cables(r, observed);
}

static bool is_ibnetdiscover(const char *text) {
    for (const char *at = text; *at && at - text < SNIFFED_BYTES; at += strspn(at, BLANKS "\n")) {
        /* sscanf measures the whole of its input, so it gets only the start of a line. */
        char line[80] = "";
        size_t length = strcspn(at, "\n");
        memcpy(line, at, RW_MIN(length, sizeof line - 1));
        if (is_header(line) || is_report_line(line) ||
            (strstr(line, " : 0x") && strstr(line, " devid 0x")))
            return true;
        at += length;
    }
    return false;
}

rw_status rw_read_ibnetdiscover(rw_observations *observed, const char *path, bool *found,
                                rw_diag *diag) {
    char *text = NULL;
    RW_TRY(rw_read_text_file(path, RW_NOWHERE, MOST_BYTES, &text, diag));
    reader r = {.current = RW_NONE, .where = {path, 1}, .diag = diag};
    *found = is_ibnetdiscover(text);
    rw_status status = *found ? read_text(&r, text, observed) : RW_OK;
    free(r.nodes.items);
    free(r.lines.items);
    rw_names_free(&r.names);
    rw_arena_free(&r.arena);
    free(text);
    return status;
}
