#include "plan/cages.h"

#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "base/map.h"

enum { LONGEST_NUMBER = 6 };

typedef enum { CUMULUS_NAME, SONIC_ALIAS, SONIC_NAME, SPELLINGS } spelling;

rw_label rw_swp_name(rw_cage_place place) {
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, place.parts > 1 ? "swp%us%u" : "swp%u", place.cage,
              place.part);
    return name;
}

static uint32_t parts_for(const rw_plan *plan, rw_rate rate) {
    uint32_t parts = 1;
    while (plan->site->breakout && parts < RW_CAGE_LANES && 2 * rate * parts <= RW_BREAKOUT_RATE)
        parts *= 2;
    return parts;
}

rw_cage_place rw_next_place(const rw_plan *plan, const rw_plan_device *device, uint32_t n,
                            rw_cage_place before) {
    uint32_t port = rw_nth_port(plan, device, n), previous = rw_nth_port(plan, device, n - (n > 0));
    rw_rate rate = rw_cable_at(plan, port)->rate;
    uint32_t parts = parts_for(plan, rate);
    before = n ? before : (rw_cage_place){1, 0, parts};
    uint32_t slot =
        before.part + plan->ports.items[port].number - (n ? plan->ports.items[previous].number : 1);
    rw_cage_place place = {before.cage + slot / before.parts, slot % before.parts, parts};
    if (place.part && rate != rw_cable_at(plan, previous)->rate)
        return (rw_cage_place){place.cage + 1, 0, parts};
    return place;
}

rw_status rw_name_breakouts(rw_plan *plan, rw_diag *diag) {
    if (!plan->site->breakout || plan->scenario->model.fabric.cabling)
        return RW_OK;
    for (size_t i = plan->servers; i < plan->devices.count; i++) {
        const rw_plan_device *device = &plan->devices.items[i];
        rw_cage_place place = {0};
        for (uint32_t n = 0; n < device->port_count; n++) {
            rw_plan_port *port = &plan->ports.items[rw_nth_port(plan, device, n)];
            place = rw_next_place(plan, device, n, place);
            port->name = rw_arena_print(&plan->arena, "%s", rw_swp_name(place).text);
            if (!port->name)
                return rw_fail_memory(diag);
        }
    }
    return RW_OK;
}

/* Reads a port's name. `parts` is then the fewest that its cage can have. */
static bool parse_name(const char *name, spelling kind, rw_cage_place *place) {
    const char *prefix = (const char *[]){"swp", "etp", "Ethernet"}[kind];
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    const char *digits = name + strlen(prefix), *rest = digits + strspn(digits, "0123456789");
    if (rest == digits || rest - digits > LONGEST_NUMBER || (*digits == '0' && rest > digits + 1))
        return false;
    uint32_t number = (uint32_t)strtoul(digits, NULL, 10);
    if (kind == SONIC_NAME) {
        /* `part` is a lane, until the other ports of the cage show how many lanes each has. */
        uint32_t lane = number % RW_CAGE_LANES;
        *place = (rw_cage_place){number / RW_CAGE_LANES + 1, lane,
                                 lane ? RW_CAGE_LANES >> rw_lowest_bit(lane) : 1};
        return !*rest;
    }
    *place = (rw_cage_place){number, 0, 1};
    if (!*rest)
        return number > 0;
    if (kind == CUMULUS_NAME && *rest++ != 's')
        return false;
    place->part = (uint32_t)(*rest - (kind == CUMULUS_NAME ? '0' : 'a'));
    if (!number || place->part >= RW_CAGE_LANES || rest[1])
        return false;
    place->parts = RW_MAX(1U << rw_log2_up(place->part + 1), 2);
    return true;
}

static bool parse_names(const rw_plan *plan, const rw_plan_device *device, spelling kind,
                        rw_cage_place *places) {
    for (uint32_t n = 0; n < device->port_count; n++)
        if (!parse_name(plan->ports.items[rw_nth_port(plan, device, n)].name, kind, &places[n]))
            return false;
    return true;
}

/* Gives all ports of a cage the parts that any of them needs. `agree` is cleared if one name is for
 * the whole cage and another for a part. False when memory is short. */
static bool share_cages(rw_cage_place *places, uint32_t count, spelling kind, bool *agree) {
    rw_map parts_of = {0};
    bool ok = true;
    for (uint32_t n = 0; ok && n < count; n++) {
        rw_map_entry *cage = rw_map_add(&parts_of, places[n].cage);
        ok = cage != NULL;
        if (ok)
            cage->number = RW_MAX(cage->number, places[n].parts);
    }
    for (rw_cage_place *place = places; ok && place < places + count; place++) {
        uint32_t parts = (uint32_t)rw_map_find(&parts_of, place->cage)->number;
        *agree &= kind == SONIC_NAME || place->parts > 1 || parts == 1;
        place->part = kind == SONIC_NAME ? place->part * parts / RW_CAGE_LANES : place->part;
        place->parts = parts;
    }
    free(parts_of.entries);
    return ok;
}

/* Returns whether the ports have the names that go with these places. */
static bool place_by_numbers(const rw_plan *plan, const rw_plan_device *device,
                             rw_cage_place *places) {
    rw_cage_place place = {0};
    bool is_named_so = true;
    for (uint32_t n = 0; n < device->port_count; n++) {
        places[n] = place = rw_next_place(plan, device, n, place);
        is_named_so &=
            !strcmp(plan->ports.items[rw_nth_port(plan, device, n)].name, rw_swp_name(place).text);
    }
    return is_named_so;
}

rw_status rw_place_ports(const rw_plan *plan, const rw_plan_device *device, rw_cage_place *places,
                         bool *counts_lanes, rw_diag *diag) {
    *counts_lanes = false;
    if (place_by_numbers(plan, device, places))
        return RW_OK;
    spelling kind = 0;
    while (kind < SPELLINGS && !parse_names(plan, device, kind, places))
        kind++;
    bool follows_names = kind < SPELLINGS;
    if (follows_names && !share_cages(places, device->port_count, kind, &follows_names))
        return rw_fail_memory(diag);
    if (!follows_names)
        place_by_numbers(plan, device, places);
    *counts_lanes = kind == SONIC_NAME;
    return RW_OK;
}
