/* Finds the parts of a cabled fabric by the operator's names. */
#include <string.h>
#include <strings.h>

#include "base/formatted.h"
#include "fabric/cabling/cabling.h"

/* The scopes in `names`. Each is followed by that of the same names without their domains, where a
 * name that two share has the value RW_NONE. */
enum { HOSTS = 0, SWITCHES = 2, NICS = 4 };

static bool index_name(rw_cabling *c, uint32_t scope, const char *name, uint32_t value) {
    if (!rw_names_add(&c->names, scope, name, value))
        return false;
    if (!strchr(name, '.'))
        return true;
    const char *form = rw_arena_copy(&c->arena, name, strcspn(name, "."));
    rw_name *brief = form ? rw_names_add(&c->names, scope + 1, form, value) : NULL;
    if (brief && brief->value != value)
        brief->value = RW_NONE;
    return brief != NULL;
}

bool rw_index_cabled_names(const rw_fabric *fabric) {
    rw_cabling *c = fabric->cabling;
    bool ok = true;
    for (uint32_t host = 0; ok && host < fabric->hosts; host++)
        ok = index_name(c, HOSTS, c->host_names[host], host);
    for (uint32_t nic = 0; ok && nic < fabric->nics; nic++)
        ok = rw_names_add(&c->names, NICS, c->nic_names[nic], nic) != NULL;
    for (uint32_t i = 0; ok && i < fabric->switches.count; i++)
        ok = index_name(c, SWITCHES, fabric->switches.items[i].name, fabric->nics + i);
    return ok;
}

static uint32_t find_name(const rw_cabling *c, uint32_t scope, const char *name) {
    const rw_name *found = rw_names_find(&c->names, scope, name);
    found = found ? found : rw_names_find(&c->names, scope + 1, name);
    if (found || !strchr(name, '.') || strchr(name, '/'))
        return found ? found->value : RW_NONE;
    rw_path rest = rw_path_of("%s", name);
    for (char *dot; !found && (dot = strrchr(rest.text, '.'));) {
        *dot = '\0';
        found = rw_names_find(&c->names, scope, rest.text);
    }
    return found ? found->value : RW_NONE;
}

uint32_t rw_cabled_host_named(const rw_cabling *cabling, const char *name) {
    return find_name(cabling, HOSTS, name);
}

/* Looks among the ports of the devices from `first` to before `end`. */
static uint32_t port_among(const rw_fabric *fabric, uint32_t first, uint32_t end,
                           const char *name) {
    for (uint32_t port = fabric->first_port[first]; port < fabric->first_port[end]; port++)
        if (*name && !strcasecmp(rw_cabled_port_name(fabric, port), name))
            return port;
    return RW_NONE;
}

/* Both a device's name and a port's may have slashes, so each is tried as the one between them. */
uint32_t rw_cabled_port_named(const rw_fabric *fabric, const char *name) {
    uint32_t port = RW_NONE, nics = fabric->host.nics;
    for (const char *slash = name; port == RW_NONE && (slash = strchr(slash, '/')); slash++) {
        rw_path owner = rw_path_of("%.*s", (int)(slash - name), name);
        uint32_t host = find_name(fabric->cabling, HOSTS, owner.text);
        uint32_t device = find_name(fabric->cabling, SWITCHES, owner.text);
        if (host != RW_NONE)
            port = port_among(fabric, host * nics, (host + 1) * nics, slash + 1);
        else if (device != RW_NONE)
            port = port_among(fabric, device, device + 1, slash + 1);
    }
    return port;
}

uint32_t rw_cabled_device_named(const rw_fabric *fabric, const char *name) {
    const rw_name *nic = rw_names_find(&fabric->cabling->names, NICS, name);
    uint32_t device = nic ? nic->value : find_name(fabric->cabling, SWITCHES, name);
    uint32_t port = device == RW_NONE ? rw_cabled_port_named(fabric, name) : RW_NONE;
    return port == RW_NONE ? device : fabric->ports[port].device;
}
