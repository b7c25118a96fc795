#include "fabric/rewiring.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/names.h"
#include "fabric/cabling/cabling.h"

/* Cables are kept in linked lists through `next`. `by_pair` lists the cables between two devices,
 * to find the one to remove. `gaps` then lists the removed cables of each device, to reuse their
 * positions. Heads and links are cable numbers plus 1, so that 0 ends a list. */
typedef struct {
    rw_fabric *fabric;
    rw_names switches;
    rw_map by_pair, gaps;
    uint32_t *next;
    bool *gone;
    rw_diag *diag;
} rewiring;

static bool put_first(rewiring *r, rw_map *queues, uint64_t key, uint32_t cable) {
    rw_map_entry *head = rw_map_add(queues, key);
    if (!head)
        return false;
    r->next[cable] = (uint32_t)head->number;
    head->number = cable + 1ULL;
    return true;
}

static uint32_t take_first(rewiring *r, rw_map *queues, uint64_t key) {
    rw_map_entry *head = rw_map_find(queues, key);
    if (!head || !head->number)
        return RW_NONE;
    uint32_t cable = (uint32_t)head->number - 1;
    head->number = r->next[cable];
    return cable;
}

static uint64_t pair_of(const uint32_t *ends) {
    return (uint64_t)RW_MIN(ends[0], ends[1]) << 32 | RW_MAX(ends[0], ends[1]);
}

static rw_status find_ends(const rewiring *r, const rw_named_cable *cable, rw_named_link *link) {
    uint32_t *ends = link->devices;
    *link = (rw_named_link){.cable = RW_NONE};
    if (r->fabric->cabling)
        RW_TRY(
            rw_link_named(r->fabric, cable->ends[0], cable->ends[1], cable->where, link, r->diag));
    for (int end = 0; end < 2 && !r->fabric->cabling; end++) {
        /* rw_device_named scans all switches, which is too slow for a long list of cables. */
        const rw_name *found = rw_names_find(&r->switches, 0, cable->ends[end]);
        if (found)
            ends[end] = found->value;
        else
            RW_TRY(rw_device_named(r->fabric, cable->ends[end], cable->where, &ends[end], r->diag));
    }
    if (ends[0] == ends[1])
        return rw_fail_at(r->diag, cable->where, "this link joins %.60s to itself", cable->ends[0]);
    return RW_OK;
}

static rw_status add_cables(rewiring *r, const rw_cable_list *added) {
    rw_fabric *fabric = r->fabric;
    for (uint32_t i = 0; i < fabric->switches.count; i++)
        if (!rw_names_add(&r->switches, 0, fabric->switches.items[i].name, fabric->nics + i))
            return rw_fail_memory(r->diag);
    for (size_t i = 0; i < added->count; i++) {
        rw_named_link link;
        RW_TRY(find_ends(r, &added->items[i], &link));
        RW_TRY(rw_fabric_add_cable(fabric, link.devices[0], link.devices[1], added->items[i].link,
                                   r->diag));
        if (fabric->cabling && !RW_PUSH(fabric->cabling->cables, (rw_listed_cable){.length = 0}))
            return rw_fail_memory(r->diag);
    }
    return RW_OK;
}

static rw_status mark_removed(rewiring *r, const rw_cable_list *removed) {
    for (uint32_t c = (uint32_t)r->fabric->cables.count; c-- > 0;)
        if (!put_first(r, &r->by_pair, pair_of(r->fabric->cables.items[c].ends), c))
            return rw_fail_memory(r->diag);
    for (size_t i = 0; i < removed->count; i++) {
        const rw_named_cable *named = &removed->items[i];
        rw_named_link link;
        RW_TRY(find_ends(r, named, &link));
        uint32_t cable = link.cable;
        while (cable == RW_NONE || r->gone[cable])
            if ((cable = take_first(r, &r->by_pair, pair_of(link.devices))) == RW_NONE)
                break;
        if (cable == RW_NONE)
            return rw_fail_at(r->diag, named->where, "no cable is left between %.60s and %.60s",
                              named->ends[0], named->ends[1]);
        r->gone[cable] = true;
    }
    return RW_OK;
}

static void move_cable(rw_fabric *fabric, size_t to, size_t from) {
    fabric->cables.items[to] = fabric->cables.items[from];
    if (fabric->cabling)
        fabric->cabling->cables.items[to] = fabric->cabling->cables.items[from];
}

static rw_status close_gaps(rewiring *r, uint32_t first_added) {
    rw_cable *cables = r->fabric->cables.items;
    for (uint32_t c = first_added; c-- > 0;)
        if (r->gone[c] && !put_first(r, &r->gaps, cables[c].ends[0], c))
            return rw_fail_memory(r->diag);
    for (uint32_t c = first_added; c < r->fabric->cables.count; c++) {
        uint32_t gap = r->gone[c] ? RW_NONE : take_first(r, &r->gaps, cables[c].ends[0]);
        if (gap != RW_NONE) {
            move_cable(r->fabric, gap, c);
            r->gone[gap] = false;
            r->gone[c] = true;
        }
    }
    size_t kept = 0;
    for (size_t c = 0; c < r->fabric->cables.count; c++)
        if (!r->gone[c])
            move_cable(r->fabric, kept++, c);
    r->fabric->cables.count = kept;
    if (r->fabric->cabling)
        r->fabric->cabling->cables.count = kept;
    return RW_OK;
}

static rw_status change(rewiring *r, const rw_cable_list *added, const rw_cable_list *removed) {
    uint32_t first_added = (uint32_t)r->fabric->cables.count;
    if (!r->next || !r->gone)
        return rw_fail_memory(r->diag);
    RW_TRY(add_cables(r, added));
    RW_TRY(mark_removed(r, removed));
    return close_gaps(r, first_added);
}

static void warn_of_stand_ins(const rw_fabric *fabric, const rw_cable_list *removed,
                              rw_diag *diag) {
    rw_name_buffer names[2];
    for (uint32_t nic = 0; fabric->stand_ins && removed->count && nic < fabric->nics; nic++)
        if (fabric->stand_ins[nic] != nic) {
            rw_warn(diag, removed->items[0].where,
                    "%.100s has no cable, so its traffic goes through %.100s",
                    rw_device_name(fabric, nic, &names[0]),
                    rw_device_name(fabric, fabric->stand_ins[nic], &names[1]));
            return;
        }
}

rw_status rw_rewire(rw_fabric *fabric, const rw_cable_list *added, const rw_cable_list *removed,
                    rw_where where, rw_diag *diag) {
    size_t most = fabric->cables.count + added->count;
    RW_TRY(rw_check_fabric_size(0, 0, (double)most, where, diag));
    rewiring r = {fabric, .next = RW_NEW(uint32_t, most), .gone = RW_NEW(bool, most), .diag = diag};
    rw_status status = change(&r, added, removed);
    rw_names_free(&r.switches);
    free(r.by_pair.entries);
    free(r.gaps.entries);
    free(r.next);
    free(r.gone);
    RW_TRY(status);
    free(fabric->ports);
    free(fabric->first_port);
    for (size_t i = 0; i < fabric->switches.count; i++)
        fabric->switches.items[i].tier = 0;
    RW_TRY(rw_fabric_finish(fabric, where, diag));
    warn_of_stand_ins(fabric, removed, diag);
    return RW_OK;
}
