/* Reads a list of cables as they were found: our own, NetBox's, Nautobot's, a SONiC test bed's, or
 * a spreadsheet with similar headings. */
#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "base/formatted.h"
#include "fabric/cabling/lengths.h"
#include "fabric/cabling/link_rate.h"
#include "fabric/cabling/observations.h"
#include "fabric/cabling/patch_panels.h"
#include "fabric/cabling/spelling.h"

enum {
    A_DEVICE,
    A_PORT,
    B_DEVICE,
    B_PORT,
    A_TYPE,
    B_TYPE,
    TYPE,
    STATUS,
    A_RATE,
    B_RATE,
    RATE,
    LENGTH_UNIT, /* From here on, the columns are read only without a plan. */
    LENGTH,
    COLUMNS
};
/* A plan's name for a port of the front-end network, which is no front port of a panel. */
#define FRONT_END_PORT "front0p[0-9]"

enum { REQUIRED_COLUMNS = 4, MOST_TERMINATIONS = 16, MOST_ROWS = 4 * RW_MAX_DESIGN_CABLES };

static const char *const headings[COLUMNS] = {
    [A_DEVICE] = " adevice devicea sidea sideadevice terminationadevice* terminationaparent "
                 "fromdevice sourcedevice srcdevice localdevice startdevice ",
    [A_PORT] =
        " aport porta ainterface interfacea sideaname sideaport terminationa terminationaname "
        "terminationainterface fromport sourceport sourceinterface srcport localport "
        "localinterface startport ",
    [B_DEVICE] =
        " bdevice deviceb zdevice sideb sidebdevice terminationbdevice* terminationbparent "
        "todevice destinationdevice dstdevice remotedevice peerdevice enddevice ",
    [B_PORT] = " bport portb zport binterface interfaceb sidebname sidebport terminationb "
               "terminationbname terminationbinterface toport destinationport destinationinterface "
               "dstport remoteport remoteinterface peerport endport ",
    [A_TYPE] = " sideatype terminationatype ",
    [B_TYPE] = " sidebtype terminationbtype ",
    [TYPE] = " type cabletype ",
    [STATUS] = " status statusname cablestatus linkstatus connectionstatus state reachable ",
    [A_RATE] = " aspeed* speeda sideaspeed* ",
    [B_RATE] = " bspeed* speedb sidebspeed* ",
    [RATE] =
        " gbps gbs mbps speed* linkspeed* portspeed* cablespeed* bandwidth* rate rateg* ratem* "
        "linkrate* datarate* ",
    [LENGTH_UNIT] = " lengthunit* cablelengthunit* ",
    [LENGTH] = " length* cablelength* ",
};

typedef enum { CONNECTED, PLANNED, DISCONNECTED, CABLE_STATES } cable_state;

typedef struct {
    rw_rate rate;
    double length;
    cable_state state;
    rw_where where;
} row;

typedef struct {
    rw_observations *observed;
    const rw_planned_parts *planned; /* NULL without a plan. */
    double length_unit;              /* The metres in the unit of the length's heading. */
    rw_rate units[COLUMNS];          /* By rate column: the unit that its heading names, or 0. */
    RW_VECTOR(row) rows;             /* The rows that have both ends. */
    RW_VECTOR(rw_termination) terminations;
    size_t in_state[CABLE_STATES];
    bool names_planned_device;
    rw_arena arena;
    rw_diag *diag;
} reader;

static rw_status take_heading(void *context, size_t column, const char *text, rw_where where) {
    reader *r = context;
    if (column == LENGTH && !r->planned)
        return rw_read_length_heading(text, where, &r->length_unit, r->diag);
    rw_keyword word = rw_keyword_of(text, strlen(text));
    /* The unit ends the heading, as in "Speed (Mb/s)". */
    if (column >= A_RATE && column <= RATE)
        for (const char *end = word.text; *end && !r->units[column]; end++)
            r->units[column] = strlen(end) > 2 ? rw_rate_unit(end) : 0;
    return RW_OK;
}

static rw_termination_type type_of(const char *stated) {
    if (strcasestr(stated, "power") || strcasestr(stated, "console"))
        return RW_TERMINATION_NOT_NETWORK;
    if (strcasestr(stated, "front") || strcasestr(stated, "rear"))
        return RW_TERMINATION_PANEL;
    if (strcasestr(stated, "circuit"))
        return RW_TERMINATION_CIRCUIT;
    return strcasestr(stated, "interface") ? RW_TERMINATION_INTERFACE : RW_TERMINATION_UNSTATED;
}

/* NetBox prints a device as "name (asset tag)" and a port as "name (label)". */
static const char *keep_name(reader *r, const char *cell, bool is_whole) {
    const char *label = strstr(cell, " (");
    bool has_label = !is_whole && label && label[strlen(label) - 1] == ')' && !strchr(cell, ',');
    return rw_arena_copy(&r->arena, cell, has_label ? (size_t)(label - cell) : strlen(cell));
}

static bool is_planned(const reader *r, const char *device, const char *port) {
    return r->planned && r->planned->has(r->planned->context, device, port);
}

/* Whether the device's cables are wanted. Without a plan, all are. */
static bool matters(const reader *r, const char *device) {
    return r->planned ? is_planned(r, device, NULL) : *device != '\0';
}

/* NetBox shows an empty cell as a dash. */
static rw_status read_termination(reader *r, const char *const *cells, size_t side,
                                  rw_termination *t) {
    const char *name = cells[2 * side + A_DEVICE], *port = cells[2 * side + A_PORT];
    name = strcmp(name, "\u2014") == 0 ? "" : name;
    port = strcmp(port, "\u2014") == 0 ? "" : port;
    t->device = keep_name(r, name, is_planned(r, name, NULL));
    t->port = keep_name(r, port, t->device && is_planned(r, t->device, port));
    if (!t->device || !t->port)
        return rw_fail_memory(r->diag);
    t->type = type_of(cells[A_TYPE + side]);
    if (t->type != RW_TERMINATION_UNSTATED)
        return RW_OK;
    if (!is_planned(r, t->device, t->port) &&
        rw_is_word_of(
            " psu* ps0 ps1 ps2 ps3 ps4 pem* power* pwr* outlet* inlet* console* con con0 serial* ",
            port))
        t->type = RW_TERMINATION_NOT_NETWORK;
    else if (strstr(port, ": Termination ") || rw_is_word_of(" termination* sidea sidez ", port))
        t->type = RW_TERMINATION_CIRCUIT;
    else if (is_planned(r, t->device, NULL) || rw_name_matches(FRONT_END_PORT, port))
        t->type = RW_TERMINATION_INTERFACE;
    return RW_OK;
}

static rw_status read_state(reader *r, const char *text, row *cable) {
    static const char *const words[CABLE_STATES] = {
        [CONNECTED] =
            " connected active installed up ok done true yes verified tested inuse inservice "
            "complete* patched ",
        [PLANNED] = " planned ",
        [DISCONNECTED] =
            " decommission* disconnected notconnect* notinstalled removed retired down "
            "failed faulty false no missing pending ordered reserved todo unplugged "};
    cable->state = CONNECTED;
    while (*text && cable->state < CABLE_STATES && !rw_is_word_of(words[cable->state], text))
        cable->state++;
    if (cable->state == CABLE_STATES)
        return rw_fail_at(r->diag, cable->where,
                          "the status '%.60s' does not say whether the cable is in place; write "
                          "connected, planned or disconnected, or remove the column",
                          text);
    return RW_OK;
}

/* The slowest rate that the row states. A cable's type may state one, as "100G DAC" does. */
static rw_status read_rate(reader *r, const char *const *cells, row *cable) {
    cable->rate = rw_stated_rate(cells[TYPE]);
    for (size_t column = A_RATE; column <= RATE; column++) {
        const char *text = cells[column];
        if (!*rw_keyword_of(text, strlen(text)).text ||
            rw_is_word_of(" auto na unknown none ", text))
            continue;
        rw_rate rate = rw_stated_rate(text);
        rate = rate ? rate : rw_bare_rate(text, r->units[column]);
        if (!rate)
            return rw_fail_at(
                r->diag, cable->where,
                "the speed '%.60s' is not one rate with a unit; write it as 400G or 100Mb/s", text);
        cable->rate = cable->rate ? RW_MIN(cable->rate, rate) : rate;
    }
    return RW_OK;
}

static rw_status read_length(reader *r, const char *const *cells, row *cable) {
    const char *text = cells[LENGTH];
    if (!strpbrk(text, "123456789"))
        return RW_OK;
    return rw_read_length((rw_length_text){text, cells[LENGTH_UNIT], r->length_unit, false},
                          cable->where, &cable->length, r->diag);
}

static void note_device(reader *r, const char *device) {
    if (!r->planned || !is_planned(r, device, NULL))
        return;
    r->planned->note(r->planned->context, device);
    r->names_planned_device = true;
}

/* Records that a port has a cable whose other end the list does not identify. */
static rw_status add_untraced(reader *r, const char *device, const char *port, rw_where where) {
    if (!matters(r, device))
        return RW_OK;
    note_device(r, device);
    rw_warn(r->diag, where,
            "the list does not show which port %.60s %.60s leads to, so its cable is %s", device,
            port, r->planned ? "unverified" : "left out");
    return rw_add_observation(
        r->observed, (rw_observation){device, port, .from_cable_list = true, .where = where},
        r->diag);
}

/* A row with only one end says that its port is empty. */
static rw_status take_row(void *context, const char *const *cells, rw_where where) {
    reader *r = context;
    rw_termination ends[2];
    row cable = {.where = where};
    for (size_t side = 0; side < 2; side++)
        RW_TRY(read_termination(r, cells, side, &ends[side]));
    if (rw_is_word_of(" power* console* usb serial ", cells[TYPE]) ||
        ends[0].type == RW_TERMINATION_NOT_NETWORK || ends[1].type == RW_TERMINATION_NOT_NETWORK)
        return RW_OK;
    bool is_of_plan = matters(r, ends[0].device) || matters(r, ends[1].device);
    for (size_t side = 0; side < 2; side++) {
        note_device(r, ends[side].device);
        if (ends[side].type == RW_TERMINATION_CIRCUIT && !*ends[side].device)
            ends[side].device = "circuit";
        if (is_of_plan && !*ends[side].device != !*ends[side].port)
            return rw_fail_at(r->diag, where, "each end of a cable needs both a device and a port");
    }
    if (!*ends[0].device || !*ends[1].device)
        return RW_OK;
    /* A cable between two devices outside the plan matters only as part of a path through patch
     * panels, so a bad status or rate in it is not refused. */
    if (read_state(r, cells[STATUS], &cable) != RW_OK && is_of_plan)
        return RW_EINPUT;
    if (is_of_plan)
        RW_TRY(read_rate(r, cells, &cable));
    if (!r->planned)
        RW_TRY(read_length(r, cells, &cable));
    if (cable.state == CABLE_STATES)
        return RW_OK;
    if (r->rows.count == MOST_ROWS)
        return rw_fail_at(r->diag, where, "over the limit of %d cables", MOST_ROWS);
    r->in_state[cable.state] += is_of_plan;
    if (!RW_PUSH(r->rows, cable) || !RW_PUSH(r->terminations, ends[0]) ||
        !RW_PUSH(r->terminations, ends[1]))
        return rw_fail_memory(r->diag);
    return RW_OK;
}

/* Drops the cables that are not in place. A list of only planned cables is a design, as `plan`
 * writes for NetBox, and is compared whole. */
static void keep_connected(reader *r, const char *path) {
    bool is_design = r->in_state[PLANNED] && !r->in_state[CONNECTED] && !r->in_state[DISCONNECTED];
    size_t kept = 0, absent = r->in_state[PLANNED] + r->in_state[DISCONNECTED];
    if (is_design && r->planned)
        rw_warn(r->diag, (rw_where){path, 0},
                "every cable has the status 'planned', so this compares two designs and not the "
                "wiring");
    else if (absent && !is_design)
        rw_warn(r->diag, (rw_where){path, 0},
                "by their status, %zu of the cables are not connected", absent);
    for (size_t i = 0; i < r->rows.count; i++)
        if (r->rows.items[i].state == CONNECTED ||
            (is_design && r->rows.items[i].state == PLANNED)) {
            memmove(&r->terminations.items[2 * kept], &r->terminations.items[2 * i],
                    2 * sizeof(rw_termination));
            r->rows.items[kept++] = r->rows.items[i];
        }
    r->rows.count = kept;
    r->terminations.count = 2 * kept;
}

/* NetBox joins the terminations of a breakout cable with commas, in no order. */
static bool has_several_ports(const reader *r, const rw_termination *t) {
    return strchr(t->port, ',') && !is_planned(r, t->device, t->port);
}

typedef struct {
    char text[RW_MAX_LLDP_TEXT + 1];
} listed_name;

/* Copies the next of the comma-separated names at `*list`, and moves past it. */
static listed_name next_name(const char **list) {
    listed_name name = {""};
    size_t length = strcspn(*list, ",");
    rw_append(name.text, sizeof name.text, "%.*s", (int)length, *list);
    *list += length + strspn(*list + length, ", ");
    return name;
}

static rw_status add_each_untraced(reader *r, const rw_termination *t, rw_where where) {
    const char *devices = t->device;
    for (size_t d = 0; *devices && d < MOST_TERMINATIONS; d++) {
        listed_name device = next_name(&devices);
        const char *ports = t->port;
        for (size_t p = 0; *ports && p < MOST_TERMINATIONS; p++)
            RW_TRY(add_untraced(r, device.text, next_name(&ports).text, where));
    }
    return RW_OK;
}

static size_t count_names(const char *list) {
    size_t count = 0;
    for (; *list && count < MOST_TERMINATIONS; count++)
        (void)next_name(&list);
    return count;
}

/* The last name of a list also stands for any later ones. */
static listed_name nth_name(const char *list, size_t n) {
    listed_name name = next_name(&list);
    while (n-- && *list)
        name = next_name(&list);
    return name;
}

/* A breakout cable is a link for each of its ports. They are paired in the order of the list, since
 * a simulation needs only the devices that they join. A lone port is split among them. */
static rw_status add_breakout(reader *r, rw_observation whole) {
    size_t near = count_names(whole.port), far = count_names(whole.remote_port);
    size_t links = RW_MAX(near, far);
    for (size_t i = 0; i < links; i++) {
        listed_name devices[2] = {nth_name(whole.device, i), nth_name(whole.remote_name, i)};
        listed_name ports[2] = {nth_name(whole.port, i), nth_name(whole.remote_port, i)};
        rw_observation part = whole;
        if (near != far) {
            rw_append(ports[near > far].text, sizeof ports->text, "/%zu", i + 1);
            part.rate = whole.rate / links;
        }
        part.device = devices[0].text;
        part.port = ports[0].text;
        part.remote_name = devices[1].text;
        part.remote_port = ports[1].text;
        RW_TRY(rw_add_observation(r->observed, part, r->diag));
    }
    return RW_OK;
}

/* Adds the link that begins at a termination and runs through any patch panels. Each link is added
 * once, from its lower-numbered end. */
static rw_status add_link(reader *r, uint32_t start) {
    const rw_termination *all = r->terminations.items, *near = &all[start];
    const row *first = &r->rows.items[start / 2];
    uint32_t last = start ^ 1;
    double length = first->length;
    while (all[last].through != RW_NONE) {
        last = all[last].through ^ 1;
        length += r->rows.items[last / 2].length;
    }
    const rw_termination *far = &all[last];
    bool is_breakout = has_several_ports(r, near) || has_several_ports(r, far);
    if (!r->planned && near->type == RW_TERMINATION_CIRCUIT)
        return RW_OK;
    if (far->type == RW_TERMINATION_PANEL ||
        (r->planned ? is_breakout : far->type == RW_TERMINATION_CIRCUIT))
        return add_each_untraced(r, near, first->where);
    if (last < start)
        return RW_OK;
    rw_rate rate = r->rows.items[last / 2].rate;
    rw_observation link = {near->device,
                           near->port,
                           far->device,
                           .remote_port = far->port,
                           .remote_port_kind = RW_PORT_ID_NAME,
                           .from_cable_list = true,
                           .rate =
                               rate && (!first->rate || rate < first->rate) ? rate : first->rate,
                           .length = length,
                           .where = first->where};
    return is_breakout ? add_breakout(r, link) : rw_add_observation(r->observed, link, r->diag);
}

static rw_status read_list(reader *r, const char *path, bool *found) {
    rw_csv_table table = {headings,         r->planned ? LENGTH_UNIT : COLUMNS,
                          REQUIRED_COLUMNS, RW_CABLE_LIST_HEADER,
                          take_row,         r,
                          take_heading};
    RW_TRY(rw_read_csv(&table, path, RW_NOWHERE, found, r->diag));
    if (found && !*found)
        return RW_OK;
    keep_connected(r, path);
    RW_TRY(rw_join_panel_ports(r->terminations.items, r->terminations.count, r->diag));
    for (uint32_t i = 0; i < r->terminations.count; i++)
        if (r->terminations.items[i].type != RW_TERMINATION_PANEL)
            RW_TRY(add_link(r, i));
    if (r->planned && !r->names_planned_device)
        return rw_fail_at(r->diag, ((rw_where){path, 1}),
                          "this list names no device of the plan; site.inventory can give devices "
                          "their real names");
    return RW_OK;
}

rw_status rw_read_cable_list(rw_observations *observed, const rw_planned_parts *planned,
                             const char *path, bool *found, rw_diag *diag) {
    reader r = {observed, planned, .diag = diag};
    rw_status status = read_list(&r, path, found);
    free(r.rows.items);
    free(r.terminations.items);
    rw_arena_free(&r.arena);
    return status;
}
