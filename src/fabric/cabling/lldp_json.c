/* Reads LLDP neighbours from JSON: lldpd's json and json0, and the layouts of other writers. */
#include <string.h>

#include "base/json_file.h"
#include "fabric/cabling/lldp.h"

/* lldpd's json0 and Junos wrap every value in a list and an object. */

static json_t *unwrapped(json_t *value) {
    return json_is_array(value) ? json_array_get(value, 0) : value;
}

/* The value at a path of keys, as in "port/id". NULL if there is none. */
static json_t *member(json_t *object, const char *path) {
    for (size_t length; object && *path; path += length + (path[length] == '/')) {
        char key[64] = "";
        length = strcspn(path, "/");
        memcpy(key, path, RW_MIN(length, sizeof key - 1));
        object = unwrapped(json_object_get(object, key));
    }
    return object;
}

static const char *text_of(json_t *object, const char *path) {
    json_t *value = member(object, path);
    if (json_is_object(value))
        value = member(value, json_object_get(value, "data") ? "data" : "value");
    return json_string_value(value);
}

/* lldpd's json format nests a named chassis in an object, with the name as its only key. json0 does
 * not. */
static void read_lldpd_chassis(json_t *chassis, const char **fields) {
    void *first = json_object_iter(chassis);
    json_t *inner = json_object_iter_value(first);
    fields[RW_LLDP_NAME] = text_of(chassis, "name");
    if (!fields[RW_LLDP_NAME] && json_object_size(chassis) == 1 && json_is_object(inner) &&
        !json_object_get(inner, "value")) {
        fields[RW_LLDP_NAME] = json_object_iter_key(first);
        chassis = inner;
    }
    fields[RW_LLDP_CHASSIS_ID] = text_of(chassis, "id");
    fields[RW_LLDP_DESCRIPTION] = text_of(chassis, "descr");
}

static rw_status read_lldpd_neighbour(rw_lldp_reader *r, const char *name, json_t *neighbour) {
    json_t *port = member(neighbour, "port");
    if (!json_is_object(neighbour))
        return rw_fail_at(r->diag, r->where, "interface '%.60s' holds no neighbour", name);
    bool is_fixed = json_is_false(member(port, "auto-negotiation/supported"));
    rw_lldp_neighbour n = {{[RW_LLDP_LOCAL_PORT] = name,
                            [RW_LLDP_PORT_ID] = text_of(port, "id"),
                            [RW_LLDP_PORT_ID_TYPE] = text_of(port, "id/type"),
                            [RW_LLDP_PORT_DESCRIPTION] = text_of(port, "descr"),
                            [RW_LLDP_RATE] = text_of(port, "auto-negotiation/current"),
                            [RW_LLDP_AUTONEGOTIATION] = is_fixed ? "no" : NULL},
                           .where = r->where};
    read_lldpd_chassis(member(neighbour, "chassis"), n.fields);
    return rw_add_lldp_neighbour(r, &n);
}

static rw_status read_lldpd_interface(rw_lldp_reader *r, json_t *interface) {
    const char *name = json_string_value(json_object_get(interface, "name"));
    if (name)
        return read_lldpd_neighbour(r, name, interface);
    if (!json_is_object(interface) || json_object_get(interface, "chassis"))
        return rw_fail_at(r->diag, r->where,
                          "an interface must be an object with a name, as lldpcli writes it");
    for (void *at = json_object_iter(interface); at; at = json_object_iter_next(interface, at))
        RW_TRY(read_lldpd_neighbour(r, json_object_iter_key(at),
                                    unwrapped(json_object_iter_value(at))));
    return RW_OK;
}

static rw_status read_lldpd(rw_lldp_reader *r, json_t *root) {
    json_t *interfaces = json_object_get(member(root, "lldp"), "interface");
    if (interfaces && !json_is_array(interfaces))
        RW_TRY(read_lldpd_interface(r, interfaces));
    for (size_t i = 0; i < json_array_size(interfaces); i++)
        RW_TRY(read_lldpd_interface(r, json_array_get(interfaces, i)));
    return RW_OK;
}

/* Wildcard steps of a layout. Each visits every member of an object, and takes the member's key as
 * the local port or as the neighbour's name. */
#define EACH_PORT "<port>"
#define EACH_NAME "<name>"

enum { MOST_STEPS = 4 };

typedef struct {
    /* The keys from the root to a neighbour. A key's value may be one object or a list of them. */
    const char *steps[MOST_STEPS + 1];
    /* By field, up to two paths to its value. They are tried in each object along `steps`, and the
     * innermost value is kept. */
    const char *paths[RW_LLDP_FIELDS][2];
} layout;

static const layout layouts[] = {
    /* Arista EOS, in detail and in brief. */
    {{"lldpNeighbors", EACH_PORT, "lldpNeighborInfo"},
     {[RW_LLDP_NAME] = {"systemName"},
      [RW_LLDP_CHASSIS_ID] = {"chassisId"},
      [RW_LLDP_DESCRIPTION] = {"systemDescription"},
      [RW_LLDP_PORT_ID] = {"neighborInterfaceInfo/interfaceId"},
      [RW_LLDP_PORT_ID_TYPE] = {"neighborInterfaceInfo/interfaceIdType"},
      [RW_LLDP_PORT_DESCRIPTION] = {"neighborInterfaceInfo/interfaceDescription"},
      [RW_LLDP_RATE] = {"neighborInterfaceInfo/operMauType"}}},
    {{"lldpNeighbors"},
     {[RW_LLDP_LOCAL_PORT] = {"port"},
      [RW_LLDP_NAME] = {"neighborDevice"},
      [RW_LLDP_PORT_ID] = {"neighborPort"}}},
    /* Cisco NX-OS, in detail and in brief. */
    {{"TABLE_nbor_detail", "ROW_nbor_detail"},
     {[RW_LLDP_LOCAL_PORT] = {"l_port_id"},
      [RW_LLDP_NAME] = {"sys_name"},
      [RW_LLDP_CHASSIS_ID] = {"chassis_id"},
      [RW_LLDP_PORT_ID] = {"port_id"},
      [RW_LLDP_PORT_DESCRIPTION] = {"port_desc"}}},
    {{"TABLE_nbor", "ROW_nbor"},
     {[RW_LLDP_LOCAL_PORT] = {"l_port_id"},
      [RW_LLDP_NAME] = {"sys_name", "chassis_id"},
      [RW_LLDP_PORT_ID] = {"port_id"}}},
    /* Junos. */
    {{"lldp-neighbors-information", "lldp-neighbor-information"},
     {[RW_LLDP_LOCAL_PORT] = {"lldp-local-interface", "lldp-local-port-id"},
      [RW_LLDP_NAME] = {"lldp-remote-system-name"},
      [RW_LLDP_CHASSIS_ID] = {"lldp-remote-chassis-id"},
      [RW_LLDP_PORT_ID] = {"lldp-remote-port-id"},
      [RW_LLDP_PORT_DESCRIPTION] = {"lldp-remote-port-description"}}},
    /* systemd's networkctl. */
    {{"Neighbors", "Neighbors"},
     {[RW_LLDP_LOCAL_PORT] = {"InterfaceName"},
      [RW_LLDP_NAME] = {"SystemName"},
      [RW_LLDP_CHASSIS_ID] = {"ChassisID"},
      [RW_LLDP_PORT_ID] = {"PortID"},
      [RW_LLDP_PORT_DESCRIPTION] = {"PortDescription"}}},
    /* Cumulus Linux's NVUE. */
    {{EACH_PORT, "lldp", "neighbor", EACH_NAME},
     {[RW_LLDP_NAME] = {"chassis/system-name"},
      [RW_LLDP_CHASSIS_ID] = {"chassis/chassis-id"},
      [RW_LLDP_PORT_ID] = {"port/name"},
      [RW_LLDP_PORT_DESCRIPTION] = {"port/description"},
      [RW_LLDP_RATE] = {"link/speed"}}},
    /* NAPALM's get_lldp_neighbors, in brief and in detail. */
    {{EACH_PORT},
     {[RW_LLDP_NAME] = {"hostname", "remote_system_name"},
      [RW_LLDP_CHASSIS_ID] = {"remote_chassis_id"},
      [RW_LLDP_PORT_ID] = {"port", "remote_port"},
      [RW_LLDP_PORT_DESCRIPTION] = {"remote_port_description"}}},
};

/* Arista puts a port's name in quotes of its own. */
static rw_status add_unquoted(rw_lldp_reader *r, rw_lldp_neighbour n) {
    char port[RW_MAX_LLDP_TEXT + 1] = "";
    const char *id = n.fields[RW_LLDP_PORT_ID];
    if (id && *id == '"') {
        rw_append(port, sizeof port, "%.*s", (int)strcspn(id + 1, "\""), id + 1);
        n.fields[RW_LLDP_PORT_ID] = port;
    }
    return rw_add_lldp_neighbour(r, &n);
}

/* NOLINTNEXTLINE(misc-no-recursion): each call takes a step, or opens a list that holds no list. */
static rw_status walk(rw_lldp_reader *r, const layout *l, size_t depth, json_t *value,
                      rw_lldp_neighbour n) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_is_object(json_array_get(value, i)))
            RW_TRY(walk(r, l, depth, json_array_get(value, i), n));
    if (!json_is_object(value))
        return RW_OK;
    for (size_t f = 0; depth && f < RW_LLDP_FIELDS; f++)
        for (size_t p = 2; p-- > 0;)
            if (l->paths[f][p] && text_of(value, l->paths[f][p]))
                n.fields[f] = text_of(value, l->paths[f][p]);
    const char *step = l->steps[depth];
    if (!step)
        return add_unquoted(r, n);
    if (*step != '<')
        return walk(r, l, depth + 1, json_object_get(value, step), n);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        n.fields[strcmp(step, EACH_PORT) == 0 ? RW_LLDP_LOCAL_PORT : RW_LLDP_NAME] =
            json_object_iter_key(at);
        RW_TRY(walk(r, l, depth + 1, json_object_iter_value(at), n));
    }
    return RW_OK;
}

/* Tries each layout until one gives neighbours. A document without any is still accepted if it has
 * a layout's first key. */
static rw_status read_document(rw_lldp_reader *r, json_t *root) {
    if (json_is_object(member(root, "result"))) /* A JSON-RPC reply, as Arista's eAPI gives. */
        root = member(root, "result");
    if (json_is_object(json_object_get(root, "lldp")) ||
        json_is_array(json_object_get(root, "lldp")))
        return read_lldpd(r, root);
    bool is_known = false;
    r->neighbours = 0;
    for (const layout *l = layouts; l < layouts + RW_LENGTH(layouts) && !r->neighbours; l++) {
        if (is_known && *l->steps[0] == '<')
            break;
        is_known |= json_object_get(root, l->steps[0]) != NULL;
        RW_TRY(walk(r, l, 0, root, (rw_lldp_neighbour){.where = r->where}));
    }
    if (!is_known && !r->neighbours)
        return rw_fail_at(r->diag, r->where,
                          "this JSON has no 'lldp', nor neighbours as EOS, NX-OS, Junos, NVUE or "
                          "networkctl write them; save 'lldpcli -f json0 show neighbors', or the "
                          "text of 'show lldp neighbors'");
    return RW_OK;
}

static uint32_t lines_in(const char *text, size_t length) {
    uint32_t lines = 0;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    return lines;
}

/* If the line begins one of lldpd's bulky members that no reader uses, the length of its key. */
static size_t unused_key_length(const char *line) {
    static const char *const keys[] = {
        "\"capability\": ", "\"mgmt-ip\": ",  "\"mgmt-iface\": ",  "\"ttl\": ",
        "\"advertised\": ", "\"lldp-med\": ", "\"unknown-tlvs\": "};
    for (size_t i = 0; *line == '"' && i < RW_LENGTH(keys); i++) {
        size_t length = line[1] == keys[i][1] ? strlen(keys[i]) : 0;
        if (length && !strncmp(line, keys[i], length) &&
            (line[length] == '[' || line[length] == '{'))
            return length;
    }
    return 0;
}

/* The end of the list or object at `text`, or NULL if it has none. Adds its lines to `lines`. */
static const char *end_of_value(const char *text, size_t *lines) {
    bool in_string = false;
    for (size_t depth = 0; *(text += strcspn(text, "\n\"\\[]{}")); text++) {
        *lines += *text == '\n';
        if (*text == '"')
            in_string = !in_string;
        else if (*text == '\\')
            text += text[1] == '"' || text[1] == '\\';
        else if (!in_string && (*text == '[' || *text == '{'))
            depth++;
        else if (!in_string && *text != '\n' && !--depth)
            return text + 1;
    }
    return NULL;
}

/* Parsing is most of the time that a large fabric takes to load, and indentation and unused members
 * are most of lldpd's bytes. This removes both in place, and keeps each line's number. */
static void strip_bulk(char *text) {
    char *to = text;
    for (const char *from = text; *(from += strspn(from, " "));) {
        size_t key = unused_key_length(from), lines = 0;
        const char *end = key ? end_of_value(from + key, &lines) : NULL;
        size_t kept = end ? key : strcspn(from, "\n");
        kept += !end && from[kept];
        memmove(to, from, kept);
        to += kept;
        from = end ? end : from + kept;
        if (end) {
            *to++ = '0';
            to = (char *)memset(to, '\n', lines) + lines;
        }
    }
    *to = '\0';
}

/* A file may hold several documents in a row. lldpd copies a neighbour's bytes into its strings
 * unchecked, so control characters and invalid UTF-8 are replaced before parsing. */
rw_status rw_read_lldp_json(rw_lldp_reader *r, char *text) {
    strip_bulk(text);
    for (char *line = text; *line;) {
        char *end = line + strcspn(line, "\n\t"), kept = *end;
        *end = '\0';
        rw_make_printable(line);
        *end = kept;
        line = end + (kept != '\0');
    }
    while (*text == '{') {
        json_t *root = NULL;
        size_t length = 0;
        RW_TRY(rw_parse_json(text, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, r->where, &root,
                             &length, r->diag));
        rw_status status = read_document(r, root);
        json_decref(root);
        RW_TRY(status);
        length += strcspn(text + length, "{");
        r->where.line += lines_in(text, length);
        text += length;
    }
    return RW_OK;
}
