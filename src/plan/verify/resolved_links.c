#include "plan/verify/resolved_links.h"

#include <assert.h>
#include <ctype.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/formatted.h"
#include "plan/naming.h"

#define DIGITS "0123456789"
/* Cumulus Linux's name for a part of a split port. */
#define BREAKOUT_PORT "swp*s[0-9]"

/* What the reports show of a device's port names. */
enum { HAS_PLANNED_NAME = 1 << 0, HAS_UNPLANNED_BREAKOUT = 1 << 1 };

/* Finds the port that an LLDP port description names. The description must be the name, begin with
 * it, or end as in "Interface 3 as eth0". Its other words are not tried, since they often name the
 * port at the other end. */
static uint32_t port_described(const rw_plan *plan, uint32_t device, const char *description) {
    const char *as = strstr(description, " as ");
    uint32_t port = rw_find_port(plan, device, description);
    if (port == RW_NONE && as)
        port = rw_find_port(plan, device, as + strlen(" as "));
    if (port == RW_NONE)
        port = rw_find_port(plan, device,
                            rw_path_of("%.*s", (int)strcspn(description, " :,"), description).text);
    return port;
}

/* Tables end a shortened text with an ellipsis. */
static bool has_ellipsis(const char *text) {
    return strstr(text, "...") || strstr(text, "\u2026");
}

/* The name, or "" if a table shortened it. A name that is shortened only within its domain still
 * identifies the device. */
static const char *usable_name(const char *name) {
    const char *dot = strchr(name, '.'), *ellipsis = strstr(name, "\u2026");
    bool has_domain = dot && dot[1] != '.' && (!ellipsis || dot < ellipsis);
    return has_domain || !has_ellipsis(name) ? name : "";
}

static const char *remote_port_name(const rw_observation *s) {
    const char *id = s->remote_port;
    /* NVUE calls any id an interface's name, a MAC address too. */
    if (!*id || s->remote_port_kind == RW_PORT_ID_OTHER || *rw_spell_mac(id).text)
        return NULL;
    return s->remote_port_kind == RW_PORT_ID_NAME || id[strspn(id, DIGITS)] ? id : NULL;
}

static rw_link_end remote_end(const rw_plan *plan, const rw_observation *s) {
    const char *name = usable_name(s->remote_name);
    const char *clues[] = {name, s->remote_chassis_id, s->remote_port, s->remote_description};
    bool is_anonymous = rw_is_placeholder_name(name) || (s->name_may_be_cut && !strchr(name, '.'));
    rw_link_end far = {RW_NONE, RW_NONE, is_anonymous ? NULL : name, remote_port_name(s), false};
    for (size_t i = 0; i < RW_LENGTH(clues) && far.device == RW_NONE; i++)
        if (clues[i] != s->remote_port || *rw_spell_mac(s->remote_port).text)
            far.device = rw_find_device(plan, clues[i]);
    if (far.device != RW_NONE)
        far.port = rw_find_port(plan, far.device, s->remote_port);
    if (far.device != RW_NONE && far.port == RW_NONE)
        far.port = port_described(plan, far.device, s->remote_port_description);
    /* Junos's table has one column for the id or the description. */
    if (far.device != RW_NONE && far.port == RW_NONE && s->remote_port_kind == RW_PORT_ID_UNSTATED)
        far.port = port_described(plan, far.device, s->remote_port);
    return far;
}

static rw_resolved_link look_up(const rw_plan *plan, const rw_observation *s) {
    rw_link_end near = {rw_find_device(plan, s->device), RW_NONE, s->device, s->port, false};
    if (near.device != RW_NONE)
        near.port = rw_find_port(plan, near.device, s->port);
    rw_resolved_link link = {{near, remote_end(plan, s)}, s, false};
    for (rw_link_end *e = link.ends; e < link.ends + 2; e++)
        if (e->device != RW_NONE && e->port == RW_NONE && e->port_name &&
            rw_name_matches(RW_NO_SINGLE_PORT, e->port_name))
            e->port_name = NULL;
    return link;
}

/* Whether the observation describes the local port itself, as in `lldpcli show interfaces`. A cable
 * between two ports of one device differs in that it names the other port. */
static bool is_about_itself(const rw_resolved_link *link) {
    const rw_link_end *near = &link->ends[0], *far = &link->ends[1];
    if (link->observation->from_cable_list || near->device != far->device)
        return false;
    if (far->port != RW_NONE)
        return far->port == near->port;
    return !far->port_name || !strcasecmp(far->port_name, link->observation->port);
}

static rw_status learn_addresses(rw_plan *plan, const rw_resolved_link *link, rw_diag *diag) {
    const rw_link_end *self = &link->ends[0];
    const char *chassis = link->observation->remote_chassis_id,
               *port = link->observation->remote_port;
    uint32_t owner = 0;
    if (*rw_spell_mac(chassis).text)
        RW_TRY(rw_add_alias(plan, self->device, RW_NONE, chassis, &owner, diag));
    if (*rw_spell_mac(port).text && self->port != RW_NONE)
        RW_TRY(rw_add_alias(plan, self->device, self->port, port, &owner, diag));
    return RW_OK;
}

/* Whether each end of the link is a management port or a device that the plan lacks. */
static bool is_of_another_network(const rw_plan *plan, const rw_resolved_link *link) {
    for (size_t i = 0; i < 2; i++) {
        const rw_link_end *e = &link->ends[i];
        if (e->port != RW_NONE)
            return false;
        bool is_management =
            e->port_name ? rw_name_matches(plan->site->ignore_ports, e->port_name) : i == 1;
        if (e->device != RW_NONE && !is_management)
            return false;
    }
    return true;
}

uint32_t rw_number_port(rw_port_numbers *numbers, const rw_link_end *e, uint32_t device) {
    typedef struct {
        uint32_t device, port, other_device;
        rw_label name;
    } port_key;
    port_key key = {e->device, e->port, device, {""}};
    if (e->port == RW_NONE && e->port_name)
        key.name = rw_abbreviated_port(e->port_name);
    size_t length = 0;
    for (char *c = key.name.text; *c; c++, length++)
        *c = (char)tolower((unsigned char)*c);
    uint32_t *number = rw_dictionary_add(&numbers->by_key, &key, offsetof(port_key, name) + length);
    if (number && !*number)
        *number = ++numbers->count;
    return number ? *number - 1 : RW_NONE;
}

static bool may_be_bond_duplicate(const rw_resolved_link *link) {
    return !link->is_ignored && !link->observation->from_cable_list &&
           link->ends[1].device != RW_NONE;
}

/* A port in LLDP reports: a local one, or a remote one as one device sees it. */
typedef struct {
    uint32_t peer; /* The first port seen at its other end, counted from 1. */
    bool has_several_peers;
} reported_port;

/* Numbers the link's two ports: a planned local port by its own number, and any other after the
 * plan's. False when memory is short. */
static bool number_ends(const rw_plan *plan, const rw_resolved_link *link, rw_port_numbers *numbers,
                        uint32_t ends[2]) {
    rw_link_end remote = link->ends[1];
    remote.port_name = link->observation->remote_port; /* A MAC address tells ports apart too. */
    const rw_link_end *local = &link->ends[0];
    assert(local->device != RW_NONE);
    uint32_t planned = (uint32_t)plan->ports.count;
    uint32_t first = local->port == RW_NONE ? rw_number_port(numbers, local, RW_NONE) : 0;
    uint32_t second = rw_number_port(numbers, &remote, local->device);
    ends[0] = local->port == RW_NONE ? planned + first : local->port;
    ends[1] = planned + second;
    return first != RW_NONE && second != RW_NONE;
}

/* On some kernels, lldpd shows every neighbour of a bond on each of its members. So where a port
 * has several neighbours, and such a neighbour is on several ports, the local port is taken as
 * unknown. False when memory is short. */
static bool forget_ambiguous_bond_ports(const rw_plan *plan, rw_resolved_link *links,
                                        size_t count) {
    rw_port_numbers numbers = {0};
    reported_port *ports = RW_NEW(reported_port, plan->ports.count + 2 * count);
    uint32_t *all_ends = RW_NEW(uint32_t, 2 * count);
    bool ok = ports && all_ends;
    for (size_t i = 0; ok && i < count; i++) {
        if (!may_be_bond_duplicate(&links[i]))
            continue;
        uint32_t *ends = &all_ends[2 * i];
        ok = number_ends(plan, &links[i], &numbers, ends);
        for (size_t side = 0; ok && side < 2; side++) {
            assert(ends[side] < plan->ports.count + 2 * count);
            reported_port *port = &ports[ends[side]];
            port->peer = port->peer ? port->peer : ends[!side] + 1;
            port->has_several_peers |= port->peer != ends[!side] + 1;
        }
    }
    for (size_t i = 0; ok && i < count; i++)
        if (may_be_bond_duplicate(&links[i]) && ports[all_ends[2 * i]].has_several_peers &&
            ports[all_ends[2 * i + 1]].has_several_peers) {
            links[i].ends[0].port = RW_NONE;
            links[i].ends[0].port_name = NULL;
        }
    rw_dictionary_clear(&numbers.by_key);
    free(ports);
    free(all_ends);
    return ok;
}

/* Whether two names differ only in their numbers, and in how far their first word is shortened. */
static bool resembles(const char *a, const char *b) {
    size_t a_letters = strcspn(a, DIGITS " "), b_letters = strcspn(b, DIGITS " ");
    if (!a_letters != !b_letters || strncasecmp(a, b, RW_MIN(a_letters, b_letters)) != 0)
        return false;
    for (a += a_letters, b += b_letters;; a++, b++) {
        a += strspn(a, DIGITS " ");
        b += strspn(b, DIGITS " ");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

static const rw_plan_port *first_port(const rw_plan *plan, uint32_t index) {
    const rw_plan_device *device = &plan->devices.items[index];
    return device->port_count ? &plan->ports.items[rw_nth_port(plan, device, 0)] : NULL;
}

static bool has_planned_style(const rw_plan *plan, const rw_link_end *e) {
    const rw_plan_port *port = first_port(plan, e->device);
    return port && (resembles(port->name, e->port_name) ||
                    (port->alias && resembles(port->alias, e->port_name)));
}

typedef struct {
    uint8_t *by_device;
    /* Whether any switch (0), or any server (1), uses a planned port name. */
    bool has_planned_name[2];
} naming_evidence;

static void gather_evidence(const rw_plan *plan, const rw_link_end *e, naming_evidence *evidence) {
    if (e->device == RW_NONE || !e->port_name)
        return;
    if (e->port == RW_NONE) {
        const rw_plan_port *first = first_port(plan, e->device);
        if (first && !first->alias && !strcmp(first->name, "swp1") &&
            rw_name_matches(BREAKOUT_PORT, e->port_name))
            evidence->by_device[e->device] |= HAS_UNPLANNED_BREAKOUT;
    } else if (rw_find_port(plan, e->device, e->port_name) == e->port) {
        evidence->by_device[e->device] |= HAS_PLANNED_NAME;
        evidence->has_planned_name[e->device < plan->servers] = true;
    }
}

/* Sets `is_identified`. An unknown port name proves an unplanned port only if the device, or others
 * like it, use the plan's names. `is_interface_name` is false for a port id that may be an alias,
 * as SONiC's etp1 is for Ethernet0. */
static void identify(const rw_plan *plan, const naming_evidence *evidence, bool is_interface_name,
                     rw_link_end *e) {
    if (e->device == RW_NONE) {
        e->is_identified = e->device_name != NULL;
    } else if (evidence->by_device[e->device] & HAS_UNPLANNED_BREAKOUT) {
        /* With breakout ports, swpN is the N-th cage, and not the plan's N-th link. */
        e->port = RW_NONE;
    } else if (e->port != RW_NONE) {
        e->is_identified = true;
    } else if (e->port_name) {
        e->is_identified =
            (is_interface_name && evidence->by_device[e->device] & HAS_PLANNED_NAME) ||
            (evidence->has_planned_name[e->device < plan->servers] && has_planned_style(plan, e));
    }
}

static void warn_of_cut_names(const rw_resolved_link *links, size_t count, rw_diag *diag) {
    for (const rw_resolved_link *link = links; link < links + count; link++) {
        const rw_observation *s = link->observation;
        if (!link->is_ignored && link->ends[1].device == RW_NONE &&
            (s->name_may_be_cut || has_ellipsis(s->remote_name))) {
            rw_warn(diag, s->where,
                    "the table may have cut the name '%.60s' short; the detailed output has whole "
                    "names",
                    s->remote_name);
            return;
        }
    }
}

rw_status rw_resolve_observations(rw_plan *plan, const rw_survey *observed, rw_resolved_link *links,
                                  rw_diag *diag) {
    size_t count = observed->observations.count;
    for (size_t i = 0; i < count; i++) {
        links[i] = look_up(plan, &observed->observations.items[i]);
        if (is_about_itself(&links[i]))
            RW_TRY(learn_addresses(plan, &links[i], diag));
    }
    naming_evidence evidence = {.by_device = RW_NEW(uint8_t, plan->devices.count)};
    if (!evidence.by_device)
        return rw_fail_memory(diag);
    for (rw_resolved_link *link = links; link < links + count; link++) {
        if (link->ends[1].port == RW_NONE) /* It may have one of the addresses just learnt. */
            *link = look_up(plan, link->observation);
        link->is_ignored = is_about_itself(link) || is_of_another_network(plan, link);
        gather_evidence(plan, &link->ends[0], &evidence);
        gather_evidence(plan, &link->ends[1], &evidence);
    }
    bool ok = forget_ambiguous_bond_ports(plan, links, count);
    for (rw_resolved_link *link = links; link < links + count; link++) {
        identify(plan, &evidence, true, &link->ends[0]);
        identify(plan, &evidence, link->observation->remote_port_kind == RW_PORT_ID_NAME,
                 &link->ends[1]);
    }
    free(evidence.by_device);
    warn_of_cut_names(links, count, diag);
    return ok ? RW_OK : rw_fail_memory(diag);
}
