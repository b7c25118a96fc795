#include "study/search/fabrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plan/loading.h"

#define SLOWEST_PORT (100 * RW_GBPS) /* Of a NIC that is split among planes. */

static const double leaf_ratios[] = {1, 1.5, 2, 3, 4, 7, 15};
static const double spine_ratios[] = {1, 3, 7};
static const uint32_t plane_counts[] = {1, 2, 4};

typedef struct {
    rw_search *search;
    rw_fabric_space *space;
    const rw_clos *own;
    const rw_site_settings *site;
    uint32_t hosts_per_domain; /* A segment holds whole NVLink domains. */
    bool keeps_rails, keeps_planes;
    double fixed_ratio; /* Or 0. */
    bool is_short_of_memory;
} lister;

static uint32_t divide_up(uint32_t a, uint32_t b) {
    return (uint32_t)rw_divide_up(a, b);
}

static bool are_same(const rw_fabric_shape *a, const rw_fabric_shape *b) {
    return a->rails == b->rails && a->planes == b->planes && a->ports_per_nic == b->ports_per_nic &&
           a->host_link == b->host_link && a->fabric_link == b->fabric_link &&
           a->hosts_per_leaf == b->hosts_per_leaf && a->spines == b->spines &&
           a->links_per_spine == b->links_per_spine && a->hosts_per_pod == b->hosts_per_pod &&
           a->spine_uplinks == b->spine_uplinks && a->cores == b->cores;
}

static void add_shape(lister *l, rw_fabric_shape shape) {
    for (size_t i = 0; i < l->space->shapes.count; i++)
        if (are_same(l->space->shapes.items[i], &shape))
            return;
    rw_fabric_shape *kept = rw_arena_take(&l->search->arena, sizeof *kept);
    if (kept)
        *kept = shape;
    l->is_short_of_memory |= !kept || !RW_PUSH(l->space->shapes, kept);
}

/* The ports of a switch. All run at the rate of a NIC's port. */
static uint32_t radix_of(const lister *l, const rw_fabric_shape *s) {
    uint64_t ports = (l->site->chip ? l->site->chip : RW_USUAL_CHIP) / s->host_link;
    return (uint32_t)RW_MIN(ports, l->site->chip_ports ? l->site->chip_ports : RW_MAX_CABLES);
}

/* The cables from one host to one leaf. */
static uint32_t cables_per_host(const lister *l, const rw_fabric_shape *s) {
    return s->rails ? 1 : l->own->host.nics;
}

/* The leaves of one segment in one plane. */
static uint32_t leaves_per_segment(const lister *l, const rw_fabric_shape *s) {
    return (s->rails ? l->own->host.nics : 1) * s->ports_per_nic / s->planes;
}

/* The ports of a leaf that its backup hosts leave. */
static uint32_t leaf_ports(const lister *l, const rw_fabric_shape *s) {
    uint32_t radix = radix_of(l, s);
    return radix - RW_MIN(radix, l->site->backup_hosts * cables_per_host(l, s));
}

/* Gives a leaf's uplinks to the fewest spines that have ports for all leaves. */
static void add_two_tiers(lister *l, rw_fabric_shape s, uint32_t uplinks) {
    uint32_t leaves = divide_up(l->own->hosts, s.hosts_per_leaf) * leaves_per_segment(l, &s);
    uint32_t most_links = radix_of(l, &s) / leaves,
             room = leaf_ports(l, &s) - s.hosts_per_leaf * cables_per_host(l, &s);
    if (!most_links)
        return;
    s.spines = divide_up(uplinks, most_links);
    while (s.spines * divide_up(uplinks, s.spines) > room)
        s.spines++;
    s.links_per_spine = divide_up(uplinks, s.spines);
    add_shape(l, s);
}

/* Shares the segments evenly among the fewest pods. A fabric that fits one pod needs no third tier.
 */
static void add_three_tiers(lister *l, rw_fabric_shape s, uint32_t uplinks, double ratio) {
    uint32_t radix = radix_of(l, &s), segments = divide_up(l->own->hosts, s.hosts_per_leaf);
    uint32_t most_segments = (uint32_t)(radix * ratio / (ratio + 1)) / leaves_per_segment(l, &s);
    if (!most_segments || segments <= most_segments)
        return;
    uint32_t pods = divide_up(segments, most_segments), in_pod = divide_up(segments, pods);
    if (pods > radix)
        return;
    s.hosts_per_pod = in_pod * s.hosts_per_leaf;
    s.spines = uplinks;
    s.spine_uplinks = (uint32_t)ceil(in_pod * leaves_per_segment(l, &s) / ratio);
    s.cores = divide_up(s.spines * s.spine_uplinks, radix / pods);
    add_shape(l, s);
}

/* Shares the hosts evenly among the fewest leaves that have room for the uplinks. */
static void list_tiers(lister *l, rw_fabric_shape s, double ratio) {
    uint32_t hosts = l->own->hosts, cables = cables_per_host(l, &s), unit = l->hosts_per_domain;
    uint32_t most_hosts = (uint32_t)(leaf_ports(l, &s) * ratio / (ratio + 1)) / cables;
    if (most_hosts < unit)
        unit = 1;
    if (!most_hosts)
        return;
    uint32_t units = divide_up(hosts, unit), segments = divide_up(units, most_hosts / unit);
    if (segments == 1 && !s.rails)
        return; /* That is the fabric of one tier. */
    s.hosts_per_leaf = RW_MIN(divide_up(units, segments) * unit, hosts);
    uint32_t uplinks = (uint32_t)ceil(s.hosts_per_leaf * cables / ratio);
    add_two_tiers(l, s, uplinks);
    /* Oversubscribing both tiers saves little more than the leaves alone. */
    for (size_t i = 0; i < (ratio > 1 ? 1 : RW_LENGTH(spine_ratios)); i++)
        add_three_tiers(l, s, uplinks, spine_ratios[i]);
}

static void list_ratios(lister *l, rw_fabric_shape s) {
    s.hosts_per_leaf = s.hosts_per_pod = l->own->hosts;
    s.links_per_spine = 1;
    s.fabric_link = s.host_link;
    if ((uint64_t)l->own->hosts * cables_per_host(l, &s) <= leaf_ports(l, &s) &&
        !(l->fixed_ratio > 0 && s.rails))
        add_shape(l, s);
    if (l->fixed_ratio > 0)
        list_tiers(l, s, l->fixed_ratio);
    for (size_t i = 0; l->fixed_ratio == 0 && i < RW_LENGTH(leaf_ratios); i++)
        list_tiers(l, s, leaf_ratios[i]);
}

/* Every fabric gives a NIC the same rate, in one port or split among planes. */
static void list_planes(lister *l, bool rails) {
    rw_rate port = l->space->own->fabric_settings.host_link, nic = port * l->own->ports_per_nic;
    list_ratios(l,
                (rw_fabric_shape){rails, l->own->planes, l->own->ports_per_nic, .host_link = port});
    for (size_t i = 0; !l->keeps_planes && i < RW_LENGTH(plane_counts); i++) {
        uint32_t planes = plane_counts[i];
        if (planes == 1 || (nic % planes == 0 && nic / planes >= SLOWEST_PORT))
            list_ratios(l, (rw_fabric_shape){rails, planes, planes, .host_link = nic / planes});
    }
}

static void list_stacks(lister *l) {
    const rw_section *network = &l->space->own->network_section.section;
    const rw_key *key = network->table->keys;
    while (strcmp(key->name, "stack") != 0)
        key++;
    for (uint32_t i = 0; rw_choice_name(key, i); i++)
        if (strcmp(rw_choice_name(key, i), rw_chosen(network, "stack")) != 0)
            l->is_short_of_memory |= !RW_PUSH(l->space->stacks, rw_choice_name(key, i));
}

static rw_status list(rw_search *search, const rw_setting_list *settings, rw_fabric_space *space,
                      rw_diag *diag) {
    rw_scenario_source source = rw_source_with(search, settings);
    RW_TRY(rw_scenario_load_design(&source, false, &space->own, diag));
    const rw_fabric_settings *fabric = &space->own->fabric_settings;
    if (!fabric->is_clos)
        return rw_fail_at(
            diag, fabric->section.where,
            "--fabrics builds a Clos for the scenario's hosts, so it needs 'hosts' and the "
            "topology clos, hpn, dcn or spectrum-x; to rank other fabrics, use compare");
    lister l = {
        search,
        space,
        &fabric->clos,
        &space->own->site,
        rw_hosts_per_domain(&space->own->model.fabric),
        .keeps_rails = rw_find_setting(settings, "fabric.rails") || fabric->clos.host.nics == 1,
        .keeps_planes = rw_find_setting(settings, "fabric.planes") ||
                        rw_find_setting(settings, "fabric.ports_per_nic"),
        .fixed_ratio = rw_find_setting(settings, "fabric.oversubscription") ? fabric->ratio : 0};
    list_planes(&l, l.own->rails);
    if (!l.keeps_rails)
        list_planes(&l, !l.own->rails);
    if (!rw_find_setting(settings, "network.stack"))
        list_stacks(&l);
    return l.is_short_of_memory ? rw_fail_memory(diag) : RW_OK;
}

rw_status rw_list_fabrics(rw_search *search, uint32_t combination, rw_fabric_space *space,
                          rw_diag *diag) {
    rw_setting_list settings = {.arena = &search->arena};
    size_t warned = diag->warning_count;
    rw_list_combination(search, combination, &settings);
    rw_status status =
        settings.is_short_of_memory ? rw_fail_memory(diag) : list(search, &settings, space, diag);
    diag->warning_count = warned;
    free(settings.list.items);
    return status;
}

void rw_fabric_space_free(rw_fabric_space *space) {
    rw_scenario_free(space->own);
    free(space->shapes.items);
    free(space->stacks.items);
}

/* A key that would have no effect is left out, or takes back the scenario's value. So the settings
 * cause no warning. */
static void add_if(const rw_fabric_space *space, bool applies, const char *path, const char *value,
                   rw_setting_list *settings) {
    if (applies || rw_given(&space->own->fabric_settings.section, strchr(path, '.') + 1))
        rw_add_setting(settings, path, applies ? value : "auto");
}

void rw_add_shape_settings(const rw_fabric_space *space, const rw_fabric_shape *s,
                           rw_setting_list *settings) {
    const rw_fabric_settings *own = &space->own->fabric_settings;
    rw_add_setting(settings, "fabric.rails", s->rails ? "true" : "false");
    rw_add_setting(settings, "fabric.planes", rw_spell_count(s->planes).text);
    if (s->ports_per_nic != own->clos.ports_per_nic) {
        rw_add_setting(settings, "fabric.ports_per_nic", rw_spell_count(s->ports_per_nic).text);
        rw_add_setting(settings, "fabric.host_link", rw_spell_exact(s->host_link, RW_RATE).text);
    }
    add_if(space, s->spines, "fabric.fabric_link", rw_spell_exact(s->fabric_link, RW_RATE).text,
           settings);
    rw_add_setting(settings, "fabric.hosts_per_leaf", rw_spell_count(s->hosts_per_leaf).text);
    add_if(space, false, "fabric.oversubscription", NULL, settings);
    rw_add_setting(settings, "fabric.spines", rw_spell_count(s->spines).text);
    add_if(space, s->spines, "fabric.links_per_spine", rw_spell_count(s->links_per_spine).text,
           settings);
    if (s->hosts_per_pod < own->clos.hosts || own->clos.hosts_per_pod < own->clos.hosts)
        rw_add_setting(settings, "fabric.hosts_per_pod", rw_spell_count(s->hosts_per_pod).text);
    add_if(space, s->cores, "fabric.spine_uplinks", rw_spell_count(s->spine_uplinks).text,
           settings);
    add_if(space, s->cores, "fabric.cores", rw_spell_count(s->cores).text, settings);
    /* Without spines, traffic can change rails only over NVLink. */
    if (s->rails && !s->spines && own->clos.host.nics > 1)
        rw_add_setting(settings, "network.relay", "true");
}
