/* Tells hosts from switches. The evidence counts in this order: what the format states, the user's
 * patterns, the names of a device's ports, the words in its own name, and its place in the graph.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

#define HOST_PORTS \
    "nic[0-9]* en[opsx]* ib[0-9ps]* mlx* bnxt* ionic* rdma* roce* rail[0-9]* hca* p[0-9]p[0-9]*"
#define SWITCH_PORTS \
    "swp* sw[0-9]*p[0-9]* ethernet* et[0-9p-]* eth[0-9]*/* xe-* ge-* *gig* [0-9]*/[0-9]*"
#define HOST_WORDS " host* node* gpu* dgx* hgx* server* srv compute* worker* cn "
#define SWITCH_WORDS                                                                           \
    " leaf* spine* core tor sw switch* agg asw psw csw ssw rsw fsw superspine ibleaf ibspine " \
    "ibcore ibsw "

/* No host is taken to have more cables than this, unless a name says that it is one. */
enum { MOST_HOST_CABLES = 64 };

/* The devices with one `family_of`. */
typedef struct {
    uint32_t known[RW_IS_SWITCH + 1]; /* By kind, how many it has. */
    bool cannot_be_hosts;
} family;

static rw_device_kind kind_by_ports(const rw_cable_graph *g, uint32_t device) {
    int lean = 0;
    RW_FOR_CABLED_PORTS(port, g, device) {
        const char *name = rw_seen_port_name(&g->ports.items[port]);
        lean += rw_name_matches(SWITCH_PORTS, name) ? -1 : rw_name_matches(HOST_PORTS, name);
    }
    return lean > 0 ? RW_IS_HOST : lean < 0 ? RW_IS_SWITCH : RW_IS_UNKNOWN;
}

/* The last known word decides, as in gpu-leaf3 and in leaf3-node7. */
static rw_device_kind kind_by_name(const char *name) {
    rw_device_kind kind = RW_IS_UNKNOWN;
    for (rw_keyword word; *(word = rw_next_word(&name)).text;)
        kind = rw_is_listed(SWITCH_WORDS, word.text) ? RW_IS_SWITCH
               : rw_is_listed(HOST_WORDS, word.text) ? RW_IS_HOST
                                                     : kind;
    return kind;
}

/* What the names of a device's ports, and its own, say that it is. */
typedef struct {
    rw_device_kind by_ports, by_name;
} hint;

/* Ports tell nothing where all are of one style, on devices that are named as both kinds. So it is
 * with switches that run plain Linux. */
static bool ports_are_alike(const rw_cable_graph *g, const hint *hints) {
    bool has_ports[RW_IS_SWITCH + 1] = {false}, has_name[RW_IS_SWITCH + 1] = {false};
    for (const hint *h = hints; h < hints + g->devices.count; h++) {
        has_ports[h->by_ports] = true;
        has_name[h->by_name] |= h->by_ports != RW_IS_UNKNOWN;
    }
    return has_ports[RW_IS_HOST] != has_ports[RW_IS_SWITCH] && has_name[RW_IS_HOST] &&
           has_name[RW_IS_SWITCH];
}

static bool seems_host(const rw_cable_graph *g, const hint *hints, uint32_t device) {
    rw_device_kind kind = g->devices.items[device].kind;
    return (kind ? kind : hints[device].by_name) == RW_IS_HOST;
}

/* Hosts that are cabled to each other have neighbours of their own family, or of several. */
static bool serves_a_family(const rw_cable_graph *g, const hint *hints, uint32_t device) {
    uint32_t previous = RW_NONE;
    bool serves = false;
    RW_FOR_CABLED_PORTS(port, g, device) {
        uint32_t far = rw_far_seen_port(g, port)->device;
        if (g->family_of[far] == g->family_of[device])
            return false;
        if (!seems_host(g, hints, far))
            continue;
        serves |=
            previous != RW_NONE && previous != far && g->family_of[previous] == g->family_of[far];
        previous = far;
    }
    return serves;
}

/* A word for a host tells nothing where a device with one serves other hosts. It is then the
 * network's name, as in compute-l01. */
static bool switches_have_host_words(const rw_cable_graph *g, const hint *hints) {
    for (uint32_t i = 0; i < g->devices.count; i++)
        if (!g->devices.items[i].kind && hints[i].by_name == RW_IS_HOST &&
            serves_a_family(g, hints, i))
            return true;
    return false;
}

static void apply_names(rw_cable_graph *g, hint *hints) {
    const char *patterns = g->options->host_names;
    rw_seen_device *devices = g->devices.items;
    for (uint32_t i = 0; i < g->devices.count; i++) {
        if (!devices[i].kind && patterns && rw_name_matches(patterns, devices[i].name))
            devices[i].kind = RW_IS_HOST;
        if (!devices[i].kind)
            hints[i] = (hint){kind_by_ports(g, i), kind_by_name(devices[i].name)};
    }
    bool names_first = ports_are_alike(g, hints);
    for (uint32_t i = 0; i < g->devices.count; i++)
        if (!devices[i].kind && !(names_first && hints[i].by_name))
            devices[i].kind = hints[i].by_ports;
    bool doubts_hosts = switches_have_host_words(g, hints);
    for (uint32_t i = 0; i < g->devices.count; i++)
        if (!devices[i].kind && !(doubts_hosts && hints[i].by_name == RW_IS_HOST))
            devices[i].kind = hints[i].by_name;
}

static bool has_host_neighbour(const rw_cable_graph *g, uint32_t device) {
    RW_FOR_CABLED_PORTS(port, g, device) {
        if (rw_neighbour_at(g, port)->kind == RW_IS_HOST)
            return true;
    }
    return false;
}

/* Hosts are the largest family whose members have few cables, and none to a host or to each other.
 * Gives RW_NONE if the names have already shown a fair share of the hosts. */
static uint32_t likeliest_hosts(const rw_cable_graph *g, const uint32_t *family_of,
                                family *families) {
    const uint32_t fair_share = 4;
    uint32_t best = RW_NONE, known_hosts = 0;
    for (uint32_t i = 0; i < g->devices.count; i++) {
        const rw_seen_device *device = &g->devices.items[i];
        family *f = &families[family_of[i]];
        f->known[device->kind]++;
        known_hosts += device->kind == RW_IS_HOST;
        f->cannot_be_hosts |= device->kind == RW_IS_SWITCH || device->degree > MOST_HOST_CABLES ||
                              has_host_neighbour(g, i);
        RW_FOR_CABLED_PORTS(port, g, i) {
            f->cannot_be_hosts |= family_of[rw_far_seen_port(g, port)->device] == family_of[i];
        }
    }
    for (uint32_t i = 0, most = fair_share * known_hosts; i < g->devices.count; i++)
        if (!families[i].cannot_be_hosts && families[i].known[RW_IS_UNKNOWN] > most) {
            most = families[i].known[RW_IS_UNKNOWN];
            best = i;
        }
    return g->options->host_names ? RW_NONE : best;
}

static void apply_structure(rw_cable_graph *g, const uint32_t *family_of, family *families) {
    uint32_t hosts = likeliest_hosts(g, family_of, families);
    if (hosts != RW_NONE)
        rw_note(g, RW_NOTE_ASSUMED, g->whole,
                "no name shows which devices are hosts, so %s and the %u named like it are taken "
                "to be; fabric.host_names can name them",
                g->devices.items[hosts].name, families[hosts].known[RW_IS_UNKNOWN] - 1);
    for (uint32_t i = 0; i < g->devices.count; i++) {
        const family *f = &families[family_of[i]];
        if (!g->devices.items[i].kind &&
            (family_of[i] == hosts || (f->known[RW_IS_HOST] && !f->cannot_be_hosts)))
            g->devices.items[i].kind = RW_IS_HOST;
    }
    /* A device with one cable forwards nothing. */
    for (uint32_t i = 0; i < g->devices.count; i++) {
        rw_seen_device *device = &g->devices.items[i];
        if (!device->kind)
            device->kind =
                device->degree == 1 && !has_host_neighbour(g, i) ? RW_IS_HOST : RW_IS_SWITCH;
    }
}

static uint32_t *name_families(rw_cable_graph *g) {
    uint32_t *family_of = rw_arena_take(&g->arena, g->devices.count * sizeof *family_of);
    rw_names letters = {0};
    for (uint32_t i = 0; family_of && i < g->devices.count; i++) {
        char *key = rw_arena_take(&g->arena, strlen(g->devices.items[i].name) + 1), *end = key;
        for (const char *c = g->devices.items[i].name; key && *c; c++)
            if (!isdigit((unsigned char)*c))
                *end++ = *c;
        const rw_name *first = key ? rw_names_add(&letters, 0, key, i) : NULL;
        if (first)
            family_of[i] = first->value;
        else
            family_of = NULL;
    }
    rw_names_free(&letters);
    return family_of;
}

rw_status rw_tell_hosts_from_switches(rw_cable_graph *g) {
    g->family_of = name_families(g);
    family *families = rw_arena_take(&g->arena, g->devices.count * sizeof *families);
    hint *hints = rw_arena_take(&g->arena, g->devices.count * sizeof *hints);
    if (!g->family_of || !families || !hints)
        return rw_fail_memory(g->diag);
    apply_names(g, hints);
    apply_structure(g, g->family_of, families);
    return RW_OK;
}
