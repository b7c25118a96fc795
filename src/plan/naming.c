#include "plan/naming.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/formatted.h"
#include "fabric/cabling/cabling.h"
#include "plan/inventory.h"

#define DIGITS "0123456789"

/* The scopes in `device_names`: whole names, and names without their domain. A short form that two
 * devices share matches neither. In `port_names`, a device's number is the scope of whole names,
 * and that plus RW_MAX_PLANNED_DEVICES the scope of short forms. */
enum { WHOLE, SHORT };
enum { ROOM_FOR_A_NUMBER = 8, LONGEST_NAME = 256 };

static bool is_plain(char c) {
    return isalnum((unsigned char)c) || c == '.' || c == '_' || c == '-';
}

bool rw_is_plain_name(const char *text, size_t most_bytes) {
    size_t length = 0;
    while (is_plain(text[length]))
        length++;
    return length && length <= most_bytes && !text[length] && isalnum((unsigned char)text[0]) &&
           isalnum((unsigned char)text[length - 1]) && !strstr(text, "..");
}

rw_label rw_plain_name(const char *text, const char *fallback) {
    rw_label name = {""};
    size_t length = 0;
    for (bool gap = false; *text && length < RW_MAX_HOSTNAME - ROOM_FOR_A_NUMBER - 1; text++) {
        bool kept = isalnum((unsigned char)*text);
        if (kept && gap && length)
            name.text[length++] = '-';
        if (kept)
            name.text[length++] = *text;
        gap = !kept;
    }
    if (!length)
        rw_append(name.text, sizeof name.text, "%s", fallback);
    return name;
}

uint32_t rw_generated_core_number(const char *name) {
    const char *role = rw_role_names[RW_ROLE_CORE];
    if (strncasecmp(name, role, strlen(role)) != 0)
        return RW_NONE;
    const char *number = name + strlen(role);
    size_t digits = strspn(number, DIGITS);
    if (!digits || digits >= ROOM_FOR_A_NUMBER || (number[digits] && number[digits] != '.'))
        return RW_NONE;
    return (uint32_t)strtoul(number, NULL, 10);
}

rw_label rw_cable_label(const rw_plan *plan, uint32_t cable) {
    rw_label label = {""};
    rw_append(label.text, sizeof label.text, "%s-%s", rw_device_at(plan, 2 * cable)->hostname,
              plan->ports.items[2 * (size_t)cable].name);
    return label;
}

rw_label rw_rack_name(const rw_plan *plan, uint32_t rack) {
    const rw_rack *r = &plan->racks.items[rack];
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, "b%u-row%u-rack%u", r->building, r->row, r->place);
    return name;
}

/* A port's short form is its first letter and everything from its first digit on. */
static rw_label short_port(const char *name) {
    rw_label form = {""};
    rw_append(form.text, sizeof form.text, "%.1s#%s", name, name + strcspn(name, DIGITS));
    return form;
}

rw_label rw_abbreviated_port(const char *name) {
    rw_label form = {""};
    size_t letters = strcspn(name, DIGITS);
    bool is_numbered = name[letters] && !strchr(name, ':');
    rw_append(form.text, sizeof form.text, "%.*s%s", is_numbered ? (int)RW_MIN(letters, 2) : 0,
              name, is_numbered ? name + letters : name);
    return form;
}

/* Registers a name and its short form, whose value is RW_NONE if it is ambiguous. `name`
 * must outlive the plan; NULL means that memory was short. */
static rw_status register_name(rw_plan *plan, uint32_t device, uint32_t port, const char *name,
                               uint32_t *owner, rw_diag *diag) {
    bool of_port = port != RW_NONE;
    rw_names *names = of_port ? &plan->port_names : &plan->device_names;
    uint32_t value = of_port ? port : device;
    rw_name *entry = name ? rw_names_add(names, of_port ? device : WHOLE, name, value) : NULL;
    if (!entry)
        return rw_fail_memory(diag);
    *owner = entry->value;
    if (*owner != value || (!of_port && !strchr(name, '.')))
        return RW_OK;
    const char *form = of_port ? rw_arena_print(&plan->arena, "%s", short_port(name).text)
                               : rw_arena_copy(&plan->arena, name, strcspn(name, "."));
    const rw_name *whole = entry;
    entry =
        form ? rw_names_add(names, of_port ? RW_MAX_PLANNED_DEVICES + device : SHORT, form, value)
             : NULL;
    if (!entry)
        return rw_fail_memory(diag);
    entry->whole = entry->whole ? entry->whole : whole;
    if (entry->value != value)
        entry->value = RW_NONE;
    return RW_OK;
}

rw_status rw_add_alias(rw_plan *plan, uint32_t device, uint32_t port, const char *alias,
                       uint32_t *owner, rw_diag *diag) {
    rw_mac_spelling mac = rw_spell_mac(alias);
    return register_name(plan, device, port,
                         rw_arena_print(&plan->arena, "%s", *mac.text ? mac.text : alias), owner,
                         diag);
}

static bool survives_csv_round_trip(const char *name) {
    char shown[LONGEST_NAME] = "";
    rw_append(shown, sizeof shown, "%s", name);
    rw_make_printable(shown);
    return strcmp(shown, name) == 0 && !strchr("' ", name[0]) && name[strlen(name) - 1] != ' ';
}

/* Makes a unique host name for a device whose name is not plain. The CSV tables keep the user's
 * name, unless `verify` could not read it back from them. */
static rw_status give_hostname(rw_plan *plan, uint32_t index, rw_diag *diag) {
    rw_plan_device *device = &plan->devices.items[index];
    const char *kind = rw_is_server(device) ? "host" : "switch";
    rw_label stem = rw_plain_name(device->name, kind);
    uint32_t number = rw_is_server(device) ? index : index - plan->servers;
    const char *given = device->name;
    uint32_t owner = RW_NONE;
    for (uint32_t tried = 0; owner != index; tried++) {
        device->hostname =
            rw_arena_print(&plan->arena, tried ? "%s-%u" : "%s", stem.text, number + tried - 1);
        RW_TRY(register_name(plan, index, RW_NONE, device->hostname, &owner, diag));
    }
    RW_TRY(register_name(plan, index, RW_NONE, given, &owner, diag));
    if (owner != index || !survives_csv_round_trip(given))
        device->name = device->hostname;
    rw_warn(diag, plan->scenario->fabric_settings.section.where,
            "'%.60s' cannot be a host name here, so that %s is configured as %s", given, kind,
            device->hostname);
    return RW_OK;
}

static rw_status name_devices(rw_plan *plan, rw_diag *diag) {
    uint32_t owner = 0;
    for (uint32_t i = 0; i < plan->devices.count; i++) {
        rw_plan_device *device = &plan->devices.items[i];
        if (device->name)
            continue;
        device->name = device->hostname =
            rw_arena_print(&plan->arena, "%s%u", rw_role_names[device->role], device->index);
        RW_TRY(register_name(plan, i, RW_NONE, device->name, &owner, diag));
    }
    for (uint32_t i = 0; i < plan->devices.count; i++) {
        rw_plan_device *device = &plan->devices.items[i];
        if (device->hostname || !rw_is_plain_name(device->name, RW_MAX_HOSTNAME))
            continue;
        RW_TRY(register_name(plan, i, RW_NONE, device->name, &owner, diag));
        device->hostname = owner == i ? device->name : NULL;
    }
    for (uint32_t i = 0; i < plan->devices.count; i++)
        if (!plan->devices.items[i].hostname)
            RW_TRY(give_hostname(plan, i, diag));
    return RW_OK;
}

/* A port of a cabled fabric keeps the operator's name, as an alias if no configuration can take it.
 */
static void adopt_port_names(rw_plan *plan) {
    const rw_fabric *fabric = &plan->scenario->model.fabric;
    for (uint32_t p = 0; fabric->cabling && p < rw_port_count(fabric); p++) {
        rw_plan_port *port = &plan->ports.items[p];
        const char *name = fabric->cabling->cables.items[p / 2]
                               .ports[fabric->cables.items[p / 2].ends[1] == port->simulated];
        if (name && rw_is_plain_name(name, RW_MAX_INTERFACE) && !rw_why_port_name_is_reserved(name))
            port->name = name;
        else
            port->alias = name;
    }
}

rw_status rw_name_parts(rw_plan *plan, rw_diag *diag) {
    for (uint32_t p = 0; p < plan->ports.count; p++) {
        rw_plan_port *port = &plan->ports.items[p];
        if (!rw_is_server(rw_device_at(plan, p)))
            port->name = rw_arena_print(&plan->arena, "swp%u", port->number);
        else if (rw_is_frontend(plan, p))
            port->name = rw_arena_print(&plan->arena, "front0p%u", port->number);
        else
            port->name = rw_arena_print(&plan->arena, "nic%up%u", port->nic, port->number);
        if (!port->name)
            return rw_fail_memory(diag);
    }
    adopt_port_names(plan);
    return name_devices(plan, diag);
}

rw_status rw_index_ports(rw_plan *plan, rw_diag *diag) {
    uint32_t owner = 0;
    if (rw_names_count(&plan->port_names))
        return RW_OK;
    for (uint32_t p = 0; p < plan->ports.count; p++) {
        const rw_plan_port *port = &plan->ports.items[p];
        RW_TRY(register_name(plan, port->device, p, port->name, &owner, diag));
        if (port->alias)
            RW_TRY(register_name(plan, port->device, p, port->alias, &owner, diag));
    }
    return RW_OK;
}

static const rw_name *find_whole(const rw_names *names, uint32_t scope, const char *name) {
    const rw_name *found = rw_names_find(names, scope, name);
    return found ? found : rw_names_find(names, scope, rw_spell_mac(name).text);
}

static const rw_name *find_short(const rw_names *names, uint32_t scope, const char *form) {
    const rw_name *found = rw_names_find(names, scope, form);
    return found && found->value != RW_NONE ? found->whole : NULL;
}

uint32_t rw_find_device(const rw_plan *plan, const char *name) {
    char rest[LONGEST_NAME] = "";
    const rw_name *found = find_whole(&plan->device_names, WHOLE, name);
    rw_append(rest, sizeof rest, "%s", name);
    for (char *dot; !found && (dot = strrchr(rest, '.'));) {
        *dot = '\0';
        found = rw_names_find(&plan->device_names, WHOLE, rest);
    }
    found = found ? found : find_short(&plan->device_names, SHORT, rest);
    return found ? found->value : RW_NONE;
}

static uint32_t find_port(const rw_plan *plan, uint32_t device, const char *name) {
    const rw_name *found = find_whole(&plan->port_names, device, name);
    if (found)
        return found->value;
    size_t letters = strcspn(name, DIGITS " ");
    if (!letters || !strpbrk(name, DIGITS))
        return RW_NONE;
    found = find_short(&plan->port_names, RW_MAX_PLANNED_DEVICES + device, short_port(name).text);
    if (found && !strncasecmp(found->text, name, RW_MIN(letters, strcspn(found->text, DIGITS " "))))
        return found->value;
    return RW_NONE;
}

uint32_t rw_find_port(const rw_plan *plan, uint32_t device, const char *name) {
    uint32_t port = find_port(plan, device, name);
    const char *dot = strrchr(name, '.');
    if (port != RW_NONE || !dot || !dot[1] || dot[1 + strspn(dot + 1, DIGITS)])
        return port;
    return find_port(plan, device, rw_path_of("%.*s", (int)(dot - name), name).text);
}
