#include "plan/inventory.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "base/formatted.h"
#include "base/map.h"
#include "fabric/cabling/lengths.h"
#include "plan/naming.h"

#define EXAMPLE "device,port,name,alias,mac,length_m"

enum { DEVICE, PORT, NAME, HOSTNAME, ALIAS, MAC, LENGTH_UNIT, LENGTH, COLUMNS };

typedef struct {
    rw_plan *plan;
    rw_diag *diag;
    /* The subject of the current row. `port` is RW_NONE for a whole device. */
    uint32_t device, port;
    rw_where where;
    double heading_unit; /* Metres in the unit of the length's heading. */
    rw_map first_lines;  /* By column and subject: the line that first gave a name or a length. */
} reader;

/* Whether an unknown heading seems to be about something that the inventory sets. */
static bool resembles_known_heading(const char *keyword) {
    static const char *const stems[] = {"name", "nmae",  "host",   "fqdn",  "dns",  "alias",
                                        "mac",  "hwad",  "len",    "dist",  "metr", "meter",
                                        "feet", "iface", "interf", "netdev"};
    for (size_t i = 0; i < RW_LENGTH(stems); i++)
        if (strstr(keyword, stems[i]))
            return true;
    return rw_metres_in(keyword) > 0 || rw_is_listed(" port* nic* cable* ", keyword);
}

static rw_status take_heading(void *context, size_t column, const char *text, rw_where where) {
    reader *r = context;
    rw_keyword word = rw_keyword_of(text, strlen(text));
    if (column == LENGTH)
        return rw_read_length_heading(text, where, &r->heading_unit, r->diag);
    if (column < COLUMNS || rw_is_listed(" note* comment* remark* description ", word.text))
        return RW_OK;
    if (resembles_known_heading(word.text))
        return rw_fail_at(r->diag, where,
                          "the column '%s' is unknown; head it as one of " EXAMPLE
                          ", or begin its heading with 'note' to leave it out",
                          text);
    rw_warn(r->diag, where, "the column '%s' has no effect; those that do are " EXAMPLE, text);
    return RW_OK;
}

/* Refuses a value that `differs` from one that an earlier row gave for the same subject. */
static rw_status check_agreement(reader *r, uint64_t column, uint32_t subject, bool differs,
                                 const char *what) {
    rw_map_entry *first = rw_map_add(&r->first_lines, column << 32 | subject);
    if (!first)
        return rw_fail_memory(r->diag);
    if (first->number && differs)
        return rw_fail_at(r->diag, r->where, "line %u gives another %s; correct either line",
                          (unsigned)first->number, what);
    first->number = first->number ? first->number : r->where.line;
    return RW_OK;
}

static rw_status add_alias(reader *r, const char *alias) {
    uint32_t owner = 0;
    if (!*alias)
        return RW_OK;
    RW_TRY(rw_add_alias(r->plan, r->device, r->port, alias, &owner, r->diag));
    if (owner == (r->port == RW_NONE ? r->device : r->port))
        return RW_OK;
    return rw_fail_at(r->diag, r->where, "'%.60s' already stands for %s; give each its own", alias,
                      r->port == RW_NONE ? r->plan->devices.items[owner].hostname
                                         : r->plan->ports.items[owner].name);
}

const char *rw_why_port_name_is_reserved(const char *name) {
    struct in_addr address;
    if (!strcmp(name, "lo"))
        return "the loopback interface";
    if (fnmatch("bond+([0-9])", name, FNM_EXTMATCH) == 0)
        return "a bond, which the scripts make from the ports";
    if (!strcmp(name, "all") || !strcmp(name, "default") || !strcmp(name, "bonding_masters"))
        return "reserved by Linux";
    if (!strcmp(name, "FABRIC") || inet_pton(AF_INET, name, &address) == 1)
        return "read by FRR as a BGP neighbour";
    return NULL;
}

static rw_status take_name(reader *r, const char *name) {
    size_t most = r->port == RW_NONE ? RW_MAX_HOSTNAME : RW_MAX_INTERFACE;
    if (!rw_is_plain_name(name, most))
        return rw_fail_at(r->diag, r->where,
                          "'%.60s' goes into configurations, so it may have only %zu letters, "
                          "digits, and inside also '.', '_' and '-'; put it under alias instead",
                          name, most);
    if (r->port != RW_NONE && rw_why_port_name_is_reserved(name))
        return rw_fail_at(r->diag, r->where,
                          "'%s' is %s; give the name of the physical port, such as ens1f0", name,
                          rw_why_port_name_is_reserved(name));
    if (r->port == RW_NONE)
        RW_TRY(check_agreement(r, HOSTNAME, r->device,
                               strcmp(name, r->plan->devices.items[r->device].name) != 0,
                               "name for this device"));
    else
        RW_TRY(check_agreement(r, NAME, r->port,
                               strcmp(name, r->plan->ports.items[r->port].name) != 0,
                               "name for this port"));
    RW_TRY(add_alias(r, name));
    const char *kept = rw_arena_print(&r->plan->arena, "%s", name);
    if (!kept)
        return rw_fail_memory(r->diag);
    if (r->port != RW_NONE)
        r->plan->ports.items[r->port].name = kept;
    else
        r->plan->devices.items[r->device].name = r->plan->devices.items[r->device].hostname = kept;
    return RW_OK;
}

static rw_status take_length(reader *r, const char *text, const char *row_unit) {
    double metres = 0;
    RW_TRY(rw_read_length((rw_length_text){text, row_unit, r->heading_unit, true}, r->where,
                          &metres, r->diag));
    if (r->port == RW_NONE)
        return rw_fail_at(r->diag, r->where, "a length needs the port at one end of its cable");
    rw_plan_cable *cable = &r->plan->cables.items[r->port / 2];
    RW_TRY(
        check_agreement(r, LENGTH, r->port / 2, cable->length != metres, "length for this cable"));
    cable->length = metres;
    return RW_OK;
}

static rw_status take_row(void *context, const char *const *cells, rw_where where) {
    reader *r = context;
    r->where = where;
    r->device = rw_find_device(r->plan, cells[DEVICE]);
    if (r->device == RW_NONE && r->plan->scenario->model.clos && r->plan->count[RW_ROLE_CORE] &&
        rw_generated_core_number(cells[DEVICE]) != RW_NONE)
        return rw_fail_at(r->diag, where,
                          "the plan has no device '%.60s', since it has %u core switches; for "
                          "another number, state fabric.cores",
                          cells[DEVICE], r->plan->count[RW_ROLE_CORE]);
    if (r->device == RW_NONE)
        return rw_fail_at(r->diag, where, "the plan has no device '%.60s'; devices.csv lists them",
                          cells[DEVICE]);
    r->port = *cells[PORT] ? rw_find_port(r->plan, r->device, cells[PORT]) : RW_NONE;
    if (*cells[PORT] && r->port == RW_NONE)
        return rw_fail_at(r->diag, where, "%.60s has no port '%.60s'; cables.csv lists them",
                          cells[DEVICE], cells[PORT]);
    if (*cells[MAC] && !*rw_spell_mac(cells[MAC]).text)
        return rw_fail_at(r->diag, where, "'%.60s' is no MAC address, as 02:00:00:00:00:01 is",
                          cells[MAC]);
    if (*cells[NAME])
        RW_TRY(take_name(r, cells[NAME]));
    if (*cells[LENGTH])
        RW_TRY(take_length(r, cells[LENGTH], cells[LENGTH_UNIT]));
    RW_TRY(add_alias(r, cells[ALIAS]));
    RW_TRY(add_alias(r, cells[MAC]));
    if (r->port != RW_NONE && *cells[ALIAS] && !r->plan->ports.items[r->port].alias) {
        r->plan->ports.items[r->port].alias = rw_arena_print(&r->plan->arena, "%s", cells[ALIAS]);
        if (!r->plan->ports.items[r->port].alias)
            return rw_fail_memory(r->diag);
    }
    /* A host name, and a port's address, also identify the device. */
    r->port = RW_NONE;
    if (*cells[HOSTNAME])
        RW_TRY(take_name(r, cells[HOSTNAME]));
    return add_alias(r, cells[MAC]);
}

rw_status rw_read_inventory(rw_plan *plan, rw_diag *diag) {
    static const char *const headings[COLUMNS] = {[DEVICE] = " device ",
                                                  [PORT] = " port interface ",
                                                  [NAME] = " name realname newname ",
                                                  [HOSTNAME] = " hostname fqdn ",
                                                  [ALIAS] = " alias ",
                                                  [MAC] = " mac macaddress macaddr ",
                                                  [LENGTH_UNIT] =
                                                      " lengthunit lengthunits unit units ",
                                                  [LENGTH] = " length* cablelength* "};
    reader r = {.plan = plan, .diag = diag};
    rw_csv_table table = {headings, COLUMNS, 1, EXAMPLE, take_row, &r, take_heading};
    RW_TRY(rw_index_ports(plan, diag));
    rw_status status = rw_read_csv(&table, plan->site->inventory,
                                   rw_where_given(&plan->site->section, "inventory"), NULL, diag);
    free(r.first_lines.entries);
    return status;
}
