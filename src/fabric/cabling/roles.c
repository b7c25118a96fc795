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

static void apply_names(rw_cable_graph *g) {
    const char *patterns = g->options->host_names;
    for (uint32_t i = 0; i < g->devices.count; i++) {
        rw_seen_device *device = &g->devices.items[i];
        if (!device->kind && patterns && rw_name_matches(patterns, device->name))
            device->kind = RW_IS_HOST;
        if (!device->kind)
            device->kind = kind_by_ports(g, i);
        if (!device->kind)
            device->kind = kind_by_name(device->name);
    }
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
    if (!g->family_of || !families)
        return rw_fail_memory(g->diag);
    apply_names(g);
    apply_structure(g, g->family_of, families);
    return RW_OK;
}
