/* Reads LLDP output that gives each neighbour a block of "Label: value" lines: lldpd's plain
 * format, and the detailed forms of Arista, Cisco, Dell, Juniper and others. */
#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "fabric/cabling/lldp.h"

static const char *const labels[RW_LLDP_FIELDS] = {
    [RW_LLDP_LOCAL_PORT] = " interface localinterface localintf localport port ",
    [RW_LLDP_NAME] = " sysname systemname remotesystemname neighborchassisname neighborsystemname ",
    [RW_LLDP_CHASSIS_ID] = " chassisid remotechassisid neighborchassisid ",
    [RW_LLDP_DESCRIPTION] = " sysdescr systemdescr* remotesystemdesc* ",
    [RW_LLDP_PORT_ID] = " portid remoteportid neighborportid ",
    [RW_LLDP_PORT_ID_TYPE] = " portidtype portidsubtype porttype remoteportsubtype ",
    [RW_LLDP_PORT_DESCRIPTION] = " portdescr* remoteportdescr* neighborportdesc* ",
    [RW_LLDP_RATE] = " mauopertype operationalmautype ",
    [RW_LLDP_AUTONEGOTIATION] = " pmdautoneg ",
    [RW_LLDP_TTL] = " ",
};

/* If the line is a heading such as "Interface Et1 detected 1 LLDP neighbors", cuts the local port
 * out of it and returns that. Otherwise NULL. */
static char *port_in_sentence(char *line) {
    static const struct {
        const char *before, *after;
    } sentences[] = {{"Interface ", " detected "},                /* Arista */
                     {"Local Interface ", " has "},               /* Dell OS9 */
                     {"LLDP neighbor-information of port ", "]"}, /* Comware: 1[PORT] */
                     {"", " has "}};                              /* Huawei */
    for (size_t i = 0; i < RW_LENGTH(sentences); i++) {
        size_t length = strlen(sentences[i].before);
        if (strncasecmp(line, sentences[i].before, length) != 0)
            continue;
        char *port = line + length, *end = strstr(port, sentences[i].after);
        if (!end || !strcasestr(line, "neighbor") || (!length && strchr(port, ' ') != end))
            continue;
        *end = '\0';
        return strchr(port, '[') ? strchr(port, '[') + 1 : port;
    }
    return NULL;
}

static char *unquoted(char *text) {
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

/* lldpd writes an id as "TYPE VALUE". Returns the type and moves `value` past it, or returns NULL.
 */
static const char *split_type(char **value) {
    char *type = *value, *end = type + strcspn(type, " \t");
    if (!*end || !rw_is_listed(" mac ifname ifalias local ip unhandled ",
                               rw_keyword_of(type, (size_t)(end - type)).text))
        return NULL;
    *end = '\0';
    *value = rw_lldp_trim(end + 1);
    return type;
}

/* A second chassis id begins another neighbour on the same port. For any other label the first
 * value is kept, since later TLVs reuse some labels: Arista's link aggregation TLV has a "Port
 * ID". */
static rw_status set_field(rw_lldp_reader *r, rw_lldp_field field, char *value) {
    const char **fields = r->open.fields;
    if (field == RW_LLDP_LOCAL_PORT) {
        value[strcspn(value, ",")] = '\0';
        return rw_open_lldp_neighbour(r, rw_lldp_trim(value));
    }
    if (field == RW_LLDP_CHASSIS_ID && (fields[field] || !fields[RW_LLDP_LOCAL_PORT]))
        RW_TRY(rw_open_lldp_neighbour(r, fields[RW_LLDP_LOCAL_PORT]));
    if (fields[field])
        return RW_OK;
    if (field == RW_LLDP_CHASSIS_ID || field == RW_LLDP_PORT_ID) {
        const char *type = split_type(&value);
        if (type && field == RW_LLDP_PORT_ID)
            fields[RW_LLDP_PORT_ID_TYPE] = type;
    }
    fields[field] = unquoted(value);
    return RW_OK;
}

rw_status rw_read_lldp_detail(rw_lldp_reader *r, char *line, bool *taken) {
    char *colon = strchr(line, ':');
    rw_keyword label = rw_keyword_of(line, colon ? strcspn(line, ":(") : 0);
    rw_lldp_field field = 0;
    while (field < RW_LLDP_FIELDS && !rw_is_listed(labels[field], label.text))
        field++;
    *taken = true;
    if (colon && field < RW_LLDP_FIELDS) {
        char *value = rw_lldp_trim(colon + 1);
        /* Comware's table has a legend, "Chassis ID : * -- -- Nearest ...". */
        bool is_legend = field == RW_LLDP_CHASSIS_ID && *value == '*';
        bool begins = field == RW_LLDP_CHASSIS_ID || !strcmp(label.text, "interface");
        r->is_recognised |= begins && *value && !is_legend;
        return *value && !is_legend ? set_field(r, field, value) : RW_OK;
    }
    /* After the chassis id, as on NX-OS and Dell, "Local Port id" is the port's name. Before it, as
     * on Junos, it is only an index. */
    if (colon && !strcmp(label.text, "localportid")) {
        if (r->open.fields[RW_LLDP_CHASSIS_ID])
            r->open.fields[RW_LLDP_LOCAL_PORT] = rw_lldp_trim(colon + 1);
        return RW_OK;
    }
    const char *port = port_in_sentence(line);
    *taken = port || rw_is_listed(" lldpneighbors localinterfaces nolldpneighbors* ",
                                  rw_keyword_of(line, strlen(line)).text);
    r->is_recognised |= *taken;
    return *taken ? rw_open_lldp_neighbour(r, port) : RW_OK;
}
