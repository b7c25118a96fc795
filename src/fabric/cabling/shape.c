/* Infers a cabled fabric's tiers, rails and planes from the majority of its cables, and notes the
 * cables that depart from them. */
#include <stdlib.h>

#include "base/map.h"
#include "base/sets.h"
#include "fabric/cabling/graph.h"

/* Rails or planes exist if this share of the cables keeps to them. */
#define CLEAR_MAJORITY 0.7

typedef struct {
    rw_cable_graph *graph;
    const rw_fabric *fabric;
    /* By cable, from a NIC: the number of its port within that NIC, counting those without cables.
     */
    uint32_t *nic_port;
    uint32_t *rail_of_nic; /* By a NIC's number within its host. */
    rw_vote *votes;        /* By device. */
} survey;

static const char *name_of(const survey *s, uint32_t device) {
    return device < s->fabric->nics ? s->graph->cabling->nic_names[device]
                                    : s->fabric->switches.items[device - s->fabric->nics].name;
}

static const rw_listed_cable *listed(const survey *s, uint32_t cable) {
    return &s->graph->cabling->cables.items[cable];
}

static void count_tiers(const survey *s) {
    rw_cabling *c = s->graph->cabling;
    for (size_t i = 0; i < s->fabric->switches.count; i++) {
        uint32_t tier = s->fabric->switches.items[i].tier;
        c->tiers = RW_MAX(c->tiers, tier);
        c->switches_in_tier[RW_MIN(tier, RW_MAX_COUNTED_TIERS) - 1]++;
    }
}

static void note_missing(const survey *s, uint32_t nic, uint32_t slot) {
    const char *port = s->graph->slot_names[slot];
    uint32_t stand_in = rw_nic_of_gpu(s->fabric, rw_first_gpu_of_nic(s->fabric, nic));
    if (rw_ports_of(s->fabric, nic))
        rw_note(s->graph, RW_NOTE_MISSING, s->graph->whole,
                "%s lacks the cable that other hosts have in %s", name_of(s, nic),
                port ? port : "another port");
    else
        rw_note(s->graph, RW_NOTE_MISSING, s->graph->whole,
                "%s has no cable, so its traffic goes through %s", name_of(s, nic),
                name_of(s, stand_in));
}

/* A NIC's cables are in the order of their slots, so the two are followed in step. */
static void follow_slots(const survey *s, uint32_t host) {
    const rw_cable_graph *g = s->graph;
    bool has_cable[RW_MAX_GPUS_PER_HOST] = {false};
    uint32_t slots[RW_MAX_GPUS_PER_HOST] = {0}, cables[RW_MAX_GPUS_PER_HOST] = {0};
    RW_FOR_CABLED_PORTS(port, g, g->hosts.items[host]) {
        has_cable[g->ports.items[port].slot] = true;
    }
    for (uint32_t slot = 0; slot < g->slots; slot++) {
        uint32_t index = g->nic_of_slot[slot], nic = host * g->host.nics + index;
        if (has_cable[slot])
            s->nic_port[s->fabric->ports[s->fabric->first_port[nic] + cables[index]++].cable] =
                slots[index];
        else if (rw_ports_of(s->fabric, nic) || !slots[index])
            note_missing(s, nic, slot);
        slots[index]++;
        g->cabling->ports_per_nic = RW_MAX(g->cabling->ports_per_nic, slots[index]);
    }
}

static bool joins_nic_to_switch(const rw_fabric *fabric, const rw_cable *cable) {
    return cable->ends[0] < fabric->nics && cable->ends[1] >= fabric->nics;
}

/* Two NICs of a host are on one rail if most hosts have them on one leaf. Uses `votes`. */
static uint32_t number_rails(const survey *s, uint32_t *sets) {
    const rw_fabric *f = s->fabric;
    rw_vote partners[RW_MAX_GPUS_PER_HOST] = {0};
    uint32_t per_host = f->host.nics, rails = 0;
    for (uint32_t nic = 0; nic < f->nics; nic++) {
        uint32_t partner = nic;
        for (uint32_t port = f->first_port[nic]; port < f->first_port[nic + 1]; port++) {
            rw_vote *first = &s->votes[rw_peer_device(f, port)]; /* The host's first NIC there. */
            if (!first->lead || first->value / per_host != nic / per_host)
                *first = (rw_vote){nic, 1};
            partner = RW_MIN(partner, (uint32_t)first->value);
        }
        rw_cast_vote(&partners[nic % per_host], partner % per_host);
    }
    for (uint32_t i = 0; i < per_host; i++)
        rw_sets_join(sets, i, (uint32_t)partners[i].value);
    for (uint32_t i = 0; i < per_host; i++)
        s->rail_of_nic[i] = rw_sets_find(sets, i) == i ? rails++ : s->rail_of_nic[sets[i]];
    return rails;
}

static void clear_votes(const survey *s) {
    for (uint32_t device = 0; device < rw_device_count(s->fabric); device++)
        s->votes[device] = (rw_vote){0};
}

/* What a cable's lower end says of the switch above it. RW_NONE if it says nothing. */
typedef uint32_t cable_label(const survey *s, uint32_t cable);

static uint32_t rail_of_cable(const survey *s, uint32_t index) {
    const rw_cable *cable = &s->fabric->cables.items[index];
    return joins_nic_to_switch(s->fabric, cable)
               ? s->rail_of_nic[cable->ends[0] % s->fabric->host.nics]
               : RW_NONE;
}

/* The cables are sorted by their lower ends, so a switch has all its votes before it gives any. */
static uint32_t plane_of_cable(const survey *s, uint32_t index) {
    const uint32_t *ends = s->fabric->cables.items[index].ends;
    if (rw_device_tier(s->fabric, ends[0]) == rw_device_tier(s->fabric, ends[1]))
        return RW_NONE;
    return ends[0] < s->fabric->nics ? s->nic_port[index] : (uint32_t)s->votes[ends[0]].value;
}

/* Gives each switch the label of most cables from below. Returns whether, in each tier, most cables
 * have their switch's label. */
static bool labels_hold(const survey *s, cable_label *label_of) {
    const rw_fabric *f = s->fabric;
    double cables[RW_MAX_COUNTED_TIERS + 1] = {0}, agreeing[RW_MAX_COUNTED_TIERS + 1] = {0};
    bool hold = true;
    clear_votes(s);
    for (uint32_t c = 0; c < f->cables.count; c++)
        if (label_of(s, c) != RW_NONE)
            rw_cast_vote(&s->votes[f->cables.items[c].ends[1]], label_of(s, c));
    for (uint32_t c = 0; c < f->cables.count; c++) {
        uint32_t upper = f->cables.items[c].ends[1];
        uint32_t tier = RW_MIN(rw_device_tier(f, upper), RW_MAX_COUNTED_TIERS);
        cables[tier] += label_of(s, c) != RW_NONE;
        agreeing[tier] += label_of(s, c) == s->votes[upper].value;
    }
    for (uint32_t tier = 1; tier <= RW_MAX_COUNTED_TIERS; tier++)
        hold &= agreeing[tier] >= CLEAR_MAJORITY * cables[tier];
    return hold && cables[1] > 0;
}

static void note_strays(const survey *s, cable_label *label_of, rw_note_kind kind,
                        const char *word) {
    for (uint32_t c = 0; c < s->fabric->cables.count; c++) {
        const uint32_t *ends = s->fabric->cables.items[c].ends;
        uint32_t own = label_of(s, c), other = (uint32_t)s->votes[ends[1]].value;
        if (own != RW_NONE && own != other)
            rw_note(s->graph, kind, listed(s, c)->where,
                    "the cable from %s is of %s %u, but it leads to %s, which serves %s %u",
                    name_of(s, ends[0]), word, own, name_of(s, ends[1]), word, other);
    }
}

static void find_rails_and_planes(const survey *s, uint32_t *sets) {
    rw_cabling *c = s->graph->cabling;
    c->rails = number_rails(s, sets);
    if (c->rails > 1 && labels_hold(s, rail_of_cable))
        note_strays(s, rail_of_cable, RW_NOTE_WRONG_RAIL, "rail");
    else
        c->rails = 1;
    c->planes = c->ports_per_nic > 1 && labels_hold(s, plane_of_cable) ? c->ports_per_nic : 1;
    if (c->planes > 1)
        note_strays(s, plane_of_cable, RW_NOTE_WRONG_PLANE, "plane");
}

static uint32_t counted_tier(const rw_fabric *fabric, uint32_t device) {
    return RW_MIN(rw_device_tier(fabric, device), RW_MAX_COUNTED_TIERS);
}

static void note_slow_cables(const survey *s) {
    const rw_fabric *f = s->fabric;
    rw_vote usual[RW_MAX_COUNTED_TIERS + 1] = {0};
    for (const rw_cable *c = f->cables.items; c < f->cables.items + f->cables.count; c++)
        rw_cast_vote(&usual[counted_tier(f, c->ends[0])], c->link.rate);
    for (uint32_t i = 0; i < f->cables.count; i++) {
        const rw_cable *c = &f->cables.items[i];
        rw_rate rate = usual[counted_tier(f, c->ends[0])].value;
        if (c->link.rate < rate)
            rw_note(s->graph, RW_NOTE_SLOW, listed(s, i)->where,
                    "the cable from %s to %s runs at %s, and others of its tier at %s",
                    name_of(s, c->ends[0]), name_of(s, c->ends[1]),
                    rw_spell_rounded(c->link.rate, RW_RATE).text,
                    rw_spell_rounded(rate, RW_RATE).text);
    }
}

static uint32_t uplinks_of(const rw_fabric *f, uint32_t device) {
    uint32_t count = 0;
    for (uint32_t port = f->first_port[device]; port < f->first_port[device + 1]; port++)
        count += rw_device_tier(f, rw_peer_device(f, port)) > rw_device_tier(f, device);
    return count;
}

/* The usual count of a tier is the one that accounts for most of its uplinks. */
static bool note_few_uplinks(const survey *s) {
    const rw_fabric *f = s->fabric;
    uint64_t usual[RW_MAX_COUNTED_TIERS + 1] = {0}, most[RW_MAX_COUNTED_TIERS + 1] = {0};
    rw_map totals = {0};
    bool ok = true;
    for (uint32_t device = f->nics; ok && device < rw_device_count(f); device++) {
        uint32_t tier = counted_tier(f, device), count = uplinks_of(f, device);
        rw_map_entry *total = rw_map_add(&totals, (uint64_t)tier << 32 | count);
        ok = total != NULL;
        if (ok && (total->number += count) > most[tier]) {
            most[tier] = total->number;
            usual[tier] = count;
        }
    }
    free(totals.entries);
    for (uint32_t device = f->nics; ok && device < rw_device_count(f); device++)
        if (uplinks_of(f, device) < usual[counted_tier(f, device)])
            rw_note(s->graph, RW_NOTE_FEW_UPLINKS, s->graph->whole,
                    "%s has %u of the %u uplinks that are usual in its tier", name_of(s, device),
                    uplinks_of(f, device), (uint32_t)usual[counted_tier(f, device)]);
    return ok;
}

rw_status rw_infer_shape(rw_cable_graph *g, const rw_fabric *fabric) {
    survey s = {g, fabric, RW_NEW(uint32_t, fabric->cables.count),
                RW_NEW(uint32_t, fabric->host.nics), RW_NEW(rw_vote, rw_device_count(fabric))};
    uint32_t *sets = rw_sets_new(fabric->host.nics);
    bool ok = s.nic_port && s.rail_of_nic && s.votes && sets;
    if (ok) {
        count_tiers(&s);
        for (uint32_t host = 0; host < fabric->hosts; host++)
            follow_slots(&s, host);
        find_rails_and_planes(&s, sets);
        note_slow_cables(&s);
        ok = note_few_uplinks(&s);
    }
    free(s.nic_port);
    free(s.rail_of_nic);
    free(s.votes);
    free(sets);
    return ok ? RW_OK : rw_fail_memory(g->diag);
}
