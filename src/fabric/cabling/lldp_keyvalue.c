/* Reads lldpd's keyvalue format: lldp.PORT.KEY=VALUE, where the port may have dots. */
#include <string.h>
#include <strings.h>

#include "fabric/cabling/lldp.h"

static const struct {
    const char *key;
    rw_lldp_field field;
} keys[] = {
    {".via", RW_LLDP_LOCAL_PORT},
    {".chassis.name", RW_LLDP_NAME},
    {".chassis.descr", RW_LLDP_DESCRIPTION},
    {".chassis.mac", RW_LLDP_CHASSIS_ID},
    {".chassis.ifname", RW_LLDP_CHASSIS_ID},
    {".chassis.ifalias", RW_LLDP_CHASSIS_ID},
    {".chassis.local", RW_LLDP_CHASSIS_ID},
    {".chassis.ip", RW_LLDP_CHASSIS_ID},
    {".port.descr", RW_LLDP_PORT_DESCRIPTION},
    {".port.mac", RW_LLDP_PORT_ID},
    {".port.ifname", RW_LLDP_PORT_ID},
    {".port.ifalias", RW_LLDP_PORT_ID},
    {".port.local", RW_LLDP_PORT_ID},
    {".port.ip", RW_LLDP_PORT_ID},
    {".port.auto-negotiation.supported", RW_LLDP_AUTONEGOTIATION},
    {".port.auto-negotiation.current", RW_LLDP_RATE},
};

/* A neighbour begins with `via`, or where a key comes a second time. Of two port ids, an
 * interface's name is kept. */
static rw_status set_field(rw_lldp_reader *r, const char *port, size_t key, const char *value) {
    const char **fields = r->open.fields;
    rw_lldp_field field = keys[key].field;
    if (!fields[RW_LLDP_LOCAL_PORT] || strcmp(fields[RW_LLDP_LOCAL_PORT], port) != 0 ||
        (fields[field] && field != RW_LLDP_PORT_ID))
        RW_TRY(rw_open_lldp_neighbour(r, port));
    if (field == RW_LLDP_PORT_ID) {
        if (fields[RW_LLDP_PORT_ID_TYPE] && !strcmp(fields[RW_LLDP_PORT_ID_TYPE], "ifname"))
            return RW_OK;
        fields[RW_LLDP_PORT_ID_TYPE] = strrchr(keys[key].key, '.') + 1;
    }
    if (field != RW_LLDP_LOCAL_PORT)
        fields[field] = value;
    return RW_OK;
}

rw_status rw_read_lldp_keyvalue(rw_lldp_reader *r, char *line) {
    char *equals = strchr(line, '=');
    if (!equals)
        return rw_fail_at(r->diag, r->where, "this line has no '='; was the file cut short?");
    *equals = '\0';
    char *port = rw_lldp_trim(line + strlen("lldp."));
    size_t length = strlen(port);
    for (size_t k = 0; k < RW_LENGTH(keys); k++) {
        size_t ending = strlen(keys[k].key);
        if (length > ending && !strcasecmp(port + length - ending, keys[k].key)) {
            port[length - ending] = '\0';
            return set_field(r, port, k, rw_lldp_trim(equals + 1));
        }
    }
    return RW_OK;
}
