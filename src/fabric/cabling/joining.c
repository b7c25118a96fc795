/* Makes one graph of the observations. A list states both ends of a cable. In LLDP each end reports
 * for itself, and may know the other only by an alias, a MAC address or a name with a domain. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/formatted.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

#define DIGITS "0123456789"

/* The scopes in `names`. A port's scope is PORTS plus its device. */
enum { DEVICES, SHORT_NAMES, CHASSIS, PORTS };

/* One LLDP observation. Its far device and port are RW_NONE while they are unknown. */
typedef struct {
    const rw_observation *seen;
    uint32_t device, port, far_device, far_port;
} report;

/* What a port's own reports say. */
typedef struct {
    uint32_t count, far_port;
} claims;

typedef struct {
    rw_cable_graph *graph;
    rw_names names;
    RW_VECTOR(report) reports;
    rw_diag *diag;
} joiner;

static uint32_t value_of(const joiner *j, uint32_t scope, const char *name) {
    const rw_name *found = rw_names_find(&j->names, scope, name);
    return found ? found->value : RW_NONE;
}

/* The length of a name without its domain. An IPv4 address has none. */
static size_t short_length(const char *name) {
    return name[strspn(name, DIGITS ".")] ? strcspn(name, ".") : strlen(name);
}

/* `name` must outlive the graph. */
static rw_status add_device(joiner *j, const char *name, uint32_t *device) {
    rw_cable_graph *g = j->graph;
    const rw_name *entry = rw_names_add(&j->names, DEVICES, name, (uint32_t)g->devices.count);
    if (!entry)
        return rw_fail_memory(j->diag);
    *device = entry->value;
    if (*device < g->devices.count)
        return RW_OK;
    const char *form = name[short_length(name)]
                           ? rw_arena_copy(&g->cabling->arena, name, short_length(name))
                           : name;
    rw_name *brief = form ? rw_names_add(&j->names, SHORT_NAMES, form, *device) : NULL;
    if (!brief ||
        !RW_PUSH(g->devices, (rw_seen_device){name, .first_port = RW_NONE, .number = RW_NONE}))
        return rw_fail_memory(j->diag);
    brief->value = brief->value == *device ? *device : RW_NONE;
    return RW_OK;
}

/* The device with this name, with less of its domain, or with a domain that it lacks. */
static uint32_t find_device(const joiner *j, const char *name) {
    char rest[RW_MAX_LLDP_TEXT + 1];
    size_t least = short_length(name);
    uint32_t device = value_of(j, DEVICES, name);
    if (device != RW_NONE || !name[least])
        return device != RW_NONE ? device : value_of(j, SHORT_NAMES, name);
    strcpy(rest, name); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy): it was cut to fit. */
    for (char *dot; device == RW_NONE && (dot = strrchr(rest + least, '.'));) {
        *dot = '\0';
        device = value_of(j, DEVICES, rest);
    }
    return device;
}

/* A port without a name is always a new one. */
static rw_status add_port(joiner *j, uint32_t device, const char *name, uint32_t *port) {
    rw_cable_graph *g = j->graph;
    uint32_t next = (uint32_t)g->ports.count, *first = &g->devices.items[device].first_port;
    const rw_name *entry = name ? rw_names_add(&j->names, PORTS + device, name, next) : NULL;
    *port = entry ? entry->value : next;
    if (*port < next)
        return RW_OK;
    if ((name && !entry) || !RW_PUSH(g->ports, (rw_seen_port){name, device, *first, RW_NONE, 0}))
        return rw_fail_memory(j->diag);
    *first = next;
    return RW_OK;
}

static bool is_free(const joiner *j, uint32_t port) {
    return j->graph->ports.items[port].cable == RW_NONE;
}

/* A cable runs at the lowest rate that either end reports. */
static void merge_report(const joiner *j, uint32_t port, const rw_observation *seen) {
    rw_seen_cable *cable = &j->graph->cables.items[j->graph->ports.items[port].cable];
    if (seen->rate && (!cable->rate || seen->rate < cable->rate))
        cable->rate = seen->rate;
    cable->length = RW_MAX(cable->length, seen->length);
}

static rw_status connect_ports(joiner *j, uint32_t a, uint32_t b, const rw_observation *seen) {
    rw_cable_graph *g = j->graph;
    rw_seen_cable cable = {{a, b}, seen->rate, seen->length, seen->where, false};
    for (int end = 0; end < 2; end++) {
        rw_seen_port *port = &g->ports.items[cable.ports[end]];
        port->cable = (uint32_t)g->cables.count;
        g->devices.items[port->device].degree++;
    }
    return RW_PUSH(g->cables, cable) ? RW_OK : rw_fail_memory(j->diag);
}

static rw_status add_listed_cable(joiner *j, const rw_observation *seen) {
    rw_cable_graph *g = j->graph;
    const char *devices[2] = {seen->device, seen->remote_name};
    const char *names[2] = {seen->port, seen->remote_port};
    uint32_t ports[2];
    for (int end = 0; end < 2; end++) {
        uint32_t device = 0;
        RW_TRY(add_device(j, devices[end], &device));
        /* verify's found.csv has this word for a port that no report named. */
        RW_TRY(add_port(j, device, strcmp(names[end], "unknown") ? names[end] : NULL, &ports[end]));
        g->devices.items[device].kind = seen->kinds[end];
    }
    if (ports[0] == ports[1])
        return rw_fail_at(j->diag, seen->where, "this cable has both ends in one port");
    if (is_free(j, ports[0]) && is_free(j, ports[1]))
        return connect_ports(j, ports[0], ports[1], seen);
    int taken = is_free(j, ports[0]);
    const rw_seen_cable *other = &g->cables.items[g->ports.items[ports[taken]].cable];
    if (g->ports.items[ports[0]].cable != g->ports.items[ports[1]].cable)
        return rw_fail_at(j->diag, seen->where,
                          "%.60s %.60s already has another cable, on line %u%s%s, but a port takes "
                          "one; correct either line",
                          devices[taken], names[taken], other->where.line,
                          other->where.file == seen->where.file ? "" : " of ",
                          other->where.file == seen->where.file ? "" : other->where.file);
    merge_report(j, ports[0], seen);
    return RW_OK;
}

static rw_status add_report(joiner *j, const rw_observation *seen) {
    report r = {seen, find_device(j, seen->device), RW_NONE, RW_NONE, RW_NONE};
    if (r.device == RW_NONE)
        RW_TRY(add_device(j, seen->device, &r.device));
    j->graph->devices.items[r.device].has_report = true;
    RW_TRY(add_port(j, r.device, rw_name_matches(RW_NO_SINGLE_PORT, seen->port) ? NULL : seen->port,
                    &r.port));
    return RW_PUSH(j->reports, r) ? RW_OK : rw_fail_memory(j->diag);
}

static bool may_be_cut(const rw_observation *seen) {
    const char *name = seen->remote_name;
    return strstr(name, "\u2026") || strstr(name, "...") ||
           (seen->name_may_be_cut && !strchr(name, '.'));
}

static rw_status find_named_neighbour(joiner *j, report *r) {
    const rw_observation *seen = r->seen;
    if (rw_is_placeholder_name(seen->remote_name))
        return RW_OK;
    r->far_device = find_device(j, seen->remote_name);
    if (r->far_device == RW_NONE && !may_be_cut(seen))
        RW_TRY(add_device(j, seen->remote_name, &r->far_device));
    if (r->far_device != RW_NONE && *seen->remote_chassis_id &&
        !rw_names_add(&j->names, CHASSIS, seen->remote_chassis_id, r->far_device))
        return rw_fail_memory(j->diag);
    return RW_OK;
}

/* The neighbour's port as it names it, or NULL. A host's lldpd sends a MAC address as the id, and
 * the name as the description; lldpad's description is "Interface 3 as eth0". */
static const char *remote_port_name(const rw_observation *seen) {
    const char *id = seen->remote_port, *words = seen->remote_port_description;
    const char *as = strstr(words, " as ");
    words = as ? as + strlen(" as ") : words;
    bool is_index = !id[strspn(id, DIGITS)] && seen->remote_port_kind != RW_PORT_ID_NAME;
    bool describes_name = *words && !strchr(words, ' ');
    const char *name = *rw_spell_mac(id).text ? "" : id;
    name = (!*name || is_index) && describes_name ? words : name;
    return *name && !rw_name_matches(RW_NO_SINGLE_PORT, name) ? name : NULL;
}

/* A device that has a report of its own has listed its ports, so none is added to it here. */
static rw_status find_far_port(joiner *j, report *r) {
    if (r->far_device == RW_NONE)
        r->far_device = value_of(j, CHASSIS, r->seen->remote_chassis_id);
    const char *name = remote_port_name(r->seen);
    if (r->far_device == RW_NONE || !name)
        return RW_OK;
    if (!j->graph->devices.items[r->far_device].has_report)
        return add_port(j, r->far_device, name, &r->far_port);
    r->far_port = value_of(j, PORTS + r->far_device, name);
    return RW_OK;
}

/* Reports are believed in this order. A port has several neighbours where lldpd shows all of a
 * bond's on each member, or where a NIC runs an LLDP agent of its own. */
typedef enum { MUTUAL, ONLY_NEIGHBOUR, ONE_OF_SEVERAL, FAR_PORT_UNKNOWN } certainty;

static certainty certainty_of(const report *r, const claims *by_port) {
    if (r->far_port == RW_NONE)
        return FAR_PORT_UNKNOWN;
    if (by_port[r->port].count > 1)
        return ONE_OF_SEVERAL;
    return by_port[r->far_port].count == 1 && by_port[r->far_port].far_port == r->port
               ? MUTUAL
               : ONLY_NEIGHBOUR;
}

static bool is_joined(const joiner *j, const report *r) {
    return !is_free(j, r->port) && rw_far_seen_port(j->graph, r->port)->device == r->far_device;
}

static rw_status believe(joiner *j, report *r, certainty level) {
    rw_cable_graph *g = j->graph;
    if (is_free(j, r->port) && is_free(j, r->far_port))
        return connect_ports(j, r->port, r->far_port, r->seen);
    if (level == ONE_OF_SEVERAL || is_joined(j, r) || !g->ports.items[r->port].name)
        return RW_OK;
    /* Two ports that are known only by their descriptions may share one. */
    if (is_free(j, r->port) && strcmp(g->ports.items[r->far_port].name, r->seen->remote_port) != 0)
        r->far_port = RW_NONE;
    else
        rw_note(g, RW_NOTE_CONFLICT, r->seen->where,
                "%s %s reports %s %s, but another report gives one of those ports another "
                "cable, and is believed; were they saved at different times?",
                r->seen->device, r->seen->port, g->devices.items[r->far_device].name,
                g->ports.items[r->far_port].name);
    return RW_OK;
}

static rw_status join_known_ports(joiner *j) {
    claims *by_port = RW_NEW(claims, j->graph->ports.count);
    report *first = j->reports.items, *end = first + j->reports.count;
    rw_status status = by_port ? RW_OK : rw_fail_memory(j->diag);
    for (const report *r = first; by_port && r < end; r++)
        if (r->far_device != r->device)
            by_port[r->port] = (claims){by_port[r->port].count + 1, r->far_port};
    for (certainty level = MUTUAL; level < FAR_PORT_UNKNOWN; level++)
        for (report *r = first; status == RW_OK && r < end; r++)
            if (r->far_device != r->device && certainty_of(r, by_port) == level)
                status = believe(j, r, level);
    free(by_port);
    return status;
}

static uint64_t pair_of(const report *r) {
    return (uint64_t)RW_MIN(r->device, r->far_device) << 32 | RW_MAX(r->device, r->far_device);
}

/* Both sides of a pair are sorted by the same device's ports, as each spells them. So an alias such
 * as etp2 gets the place of its Ethernet8. */
static int compare_unmatched(const void *left, const void *right) {
    const report *a = left, *b = right;
    if (pair_of(a) != pair_of(b))
        return RW_COMPARE(pair_of(a), pair_of(b));
    if (a->device != b->device)
        return RW_COMPARE(a->device, b->device);
    int order = a->device < a->far_device
                    ? rw_compare_names(a->seen->remote_port, b->seen->remote_port)
                    : rw_compare_names(a->seen->port, b->seen->port);
    return order ? order : RW_COMPARE(a->seen, b->seen);
}

static rw_status join_to_new_port(joiner *j, const report *r) {
    const char *name = remote_port_name(r->seen);
    uint32_t port = 0;
    if (name && value_of(j, PORTS + r->far_device, name) != RW_NONE)
        name = NULL;
    RW_TRY(add_port(j, r->far_device, name, &port));
    return connect_ports(j, r->port, port, r->seen);
}

/* Pairs the reports that two devices make of each other. One that is left over is a cable that only
 * one end reports, unless it is a bond's, which repeats those of its members. */
static rw_status join_unmatched(joiner *j, const report *unmatched, size_t count) {
    for (const report *r = unmatched, *other = r, *end = r + count; r < end; r++) {
        if (!is_free(j, r->port))
            continue;
        while (other < end &&
               (other <= r || (pair_of(other) == pair_of(r) &&
                               (other->device == r->device || !is_free(j, other->port)))))
            other++;
        if (other < end && pair_of(other) == pair_of(r))
            RW_TRY(connect_ports(j, r->port, other->port, r->seen));
        else if (j->graph->ports.items[r->port].name ||
                 !j->graph->devices.items[r->far_device].has_report)
            RW_TRY(join_to_new_port(j, r));
    }
    return RW_OK;
}

static rw_status join_by_devices(joiner *j) {
    report *unmatched = RW_NEW(report, j->reports.count);
    size_t count = 0;
    if (!unmatched)
        return rw_fail_memory(j->diag);
    for (const report *r = j->reports.items; r < j->reports.items + j->reports.count; r++)
        if (r->far_port == RW_NONE && r->far_device != RW_NONE && r->far_device != r->device)
            unmatched[count++] = *r;
    qsort(unmatched, count, sizeof *unmatched, compare_unmatched);
    rw_status status = join_unmatched(j, unmatched, count);
    free(unmatched);
    return status;
}

/* A neighbour without a whole name counts only if no other report has accounted for the port. */
static rw_status join_unnamed_neighbour(joiner *j, report *r) {
    const rw_observation *seen = r->seen;
    bool has_name = !rw_is_placeholder_name(seen->remote_name);
    const char *name = has_name ? seen->remote_name : seen->remote_chassis_id;
    if (!*name) {
        rw_note(j->graph, RW_NOTE_EXTRA_CABLE, seen->where,
                "the neighbour of %s %s has no name or chassis id, so its cable is left out",
                seen->device, seen->port);
        return RW_OK;
    }
    size_t devices = j->graph->devices.count;
    RW_TRY(add_device(j, name, &r->far_device));
    if (j->graph->devices.count > devices)
        rw_note(j->graph, RW_NOTE_CONFLICT, seen->where,
                has_name ? "the table may have cut the name '%s' short, and devices whose names "
                           "begin so are taken as one; the detailed output has whole names"
                         : "the neighbour %s sends no name, so it is taken as a device of its own",
                name);
    return r->far_device == r->device ? RW_OK : join_to_new_port(j, r);
}

/* A name that came only from LLDP loses its domain, unless that tells it from another. */
static void shorten_names(const joiner *j, size_t first) {
    for (size_t i = first; i < j->graph->devices.count; i++) {
        rw_seen_device *device = &j->graph->devices.items[i];
        const rw_name *brief =
            rw_names_find(&j->names, SHORT_NAMES,
                          rw_path_of("%.*s", (int)short_length(device->name), device->name).text);
        if (brief && brief->value == i)
            device->name = brief->text;
    }
}

static rw_status join_reports(joiner *j) {
    report *first = j->reports.items, *end = first + j->reports.count;
    for (report *r = first; r < end; r++)
        RW_TRY(find_named_neighbour(j, r));
    for (report *r = first; r < end; r++)
        RW_TRY(find_far_port(j, r));
    RW_TRY(join_known_ports(j));
    RW_TRY(join_by_devices(j));
    for (report *r = first; r < end; r++)
        if (r->far_device == RW_NONE && is_free(j, r->port))
            RW_TRY(join_unnamed_neighbour(j, r));
        else if (is_joined(j, r))
            merge_report(j, r->port, r->seen);
    return RW_OK;
}

static rw_status join_all(joiner *j, const rw_observations *observed) {
    const rw_observation *first = observed->items;
    for (size_t i = 0; i < observed->count; i++)
        if (first[i].from_cable_list && *first[i].remote_name)
            RW_TRY(add_listed_cable(j, &first[i]));
    size_t listed = j->graph->devices.count;
    for (size_t i = 0; i < observed->count; i++)
        if (!first[i].from_cable_list)
            RW_TRY(add_report(j, &first[i]));
    if (j->reports.count)
        RW_TRY(join_reports(j));
    shorten_names(j, listed);
    if (!j->graph->cables.count)
        return rw_fail_at(j->diag, j->graph->whole,
                          "this has no connected cable with a device and a port at each end");
    return RW_OK;
}

rw_status rw_join_observations(rw_cable_graph *graph, const rw_observations *observed) {
    joiner j = {graph, .diag = graph->diag};
    rw_status status = join_all(&j, observed);
    rw_names_free(&j.names);
    free(j.reports.items);
    return status;
}
