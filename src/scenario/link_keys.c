#include "scenario/link_keys.h"

#include <stdlib.h>

#include "fabric/cabling/cabling.h"
#include "fabric/rewiring.h"

static bool names_a_nic(const rw_fabric *fabric, const char *name) {
    return rw_gpu_named(name) != RW_NONE ||
           (fabric->cabling && (rw_cabled_host_named(fabric->cabling, name) != RW_NONE ||
                                rw_cabled_device_named(fabric, name) < fabric->nics));
}

static rw_status read_link(const rw_fabric_settings *s, const rw_fabric *fabric,
                           const rw_node *node, rw_named_cable *cable, rw_diag *diag) {
    const rw_node *part = node->first;
    if (node->kind != RW_LIST || node->count < 2 || node->count > 4 || !*part->text ||
        !*part->next->text)
        return rw_fail_at(diag, node->where, "write a link as [a, b] or [a, b, rate, latency]");
    *cable = (rw_named_cable){{part->text, part->next->text}, .where = node->where};
    bool to_host = names_a_nic(fabric, cable->ends[0]) || names_a_nic(fabric, cable->ends[1]);
    uint64_t rate = to_host ? s->host_link : s->fabric_link, latency = (uint64_t)s->latency;
    part = part->next->next;
    if (part)
        RW_TRY(rw_read_quantity(part, "rate", RW_RATE, RW_MIN_RATE, RW_MAX_RATE, &rate, diag));
    if (part && part->next)
        RW_TRY(rw_read_quantity(part->next, "latency", RW_TIME, RW_MIN_LATENCY, RW_MAX_LATENCY,
                                &latency, diag));
    cable->link = (rw_link){rate, (rw_time)latency, 0};
    return RW_OK;
}

/* `links` may be NULL. The caller frees `list->items`, also on failure. */
static rw_status read_links(const rw_fabric_settings *s, const rw_fabric *fabric,
                            const rw_node *links, rw_cable_list *list, rw_diag *diag) {
    if (!links || rw_node_is_empty(links))
        return RW_OK;
    if (links->kind != RW_LIST)
        return rw_fail_at(diag, links->where, "%s must be a list, as in [[leaf0, spine0]]",
                          links->key);
    list->items = RW_NEW(rw_named_cable, links->count);
    if (!list->items)
        return rw_fail_memory(diag);
    for (const rw_node *node = links->first; node; node = node->next)
        RW_TRY(read_link(s, fabric, node, &list->items[list->count++], diag));
    return RW_OK;
}

rw_status rw_build_listed_fabric(const rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    if (!s->links || s->links->kind != RW_LIST)
        return rw_fail_at(
            diag, rw_where_given(&s->section, "links"),
            "a custom fabric needs a list of links, as in 'links: [[gpu0, a], [gpu1, a]]'");
    rw_cable_list list = {0};
    rw_status status = read_links(s, fabric, s->links, &list, diag);
    rw_custom custom = {list.items,
                        list.count,
                        {.gpus = 1, .nics = 1, .pcie = s->clos.host.pcie},
                        s->switch_latency};
    if (s->nvlink_domain > 1) {
        custom.host.nvlink = s->clos.host.nvlink;
        custom.host.latency = s->clos.host.latency;
    }
    if (status == RW_OK)
        status = rw_custom_build(&custom, fabric, s->links->where, diag);
    free(list.items);
    return status;
}

rw_status rw_change_links(const rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    rw_cable_list added = {0}, removed = {0};
    rw_status status = read_links(s, fabric, s->add_links, &added, diag);
    if (status == RW_OK)
        status = read_links(s, fabric, s->remove_links, &removed, diag);
    if (status == RW_OK && (added.count || removed.count))
        status =
            rw_rewire(fabric, &added, &removed, rw_where_given(&s->section, "add_links"), diag);
    free(added.items);
    free(removed.items);
    return status;
}
