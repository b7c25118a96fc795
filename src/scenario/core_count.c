#include "scenario/core_count.h"

/* So that one may fail without parting the pods. */
enum { LEAST_CORES = 2 };

/* The fewest cores that take each pod's `uplinks`. A core has equally many ports for every pod, so
 * that it sends on all that it receives. With more pods than ports it still needs one for each. */
static uint64_t fewest_cores(const rw_fabric_settings *s, uint64_t uplinks) {
    uint64_t pods = rw_divide_up(s->clos.hosts, s->clos.hosts_per_pod);
    uint64_t ports = s->chip.rate / s->fabric_link;
    if (s->chip.ports)
        ports = RW_MIN(ports, s->chip.ports);
    return RW_MAX(rw_divide_up(uplinks, RW_MAX(ports / pods, 1)), LEAST_CORES);
}

/* Equal cores share a pod's uplinks without a remainder. They make all paths alike, and are worth
 * some empty ports, but not half of them. */
static uint64_t default_cores(const rw_fabric_settings *s, uint64_t uplinks) {
    uint64_t fewest = fewest_cores(s, uplinks);
    for (uint64_t each = uplinks / fewest; each && uplinks / each < 2 * fewest; each--)
        if (uplinks % each == 0)
            return uplinks / each;
    return fewest;
}

rw_status rw_shape_cores(rw_fabric_settings *s, uint32_t preset_uplinks, rw_diag *diag) {
    /* A count past the limit stays past it, so the generator refuses it. */
    const uint64_t too_many = RW_MAX_CABLES + 1ULL;
    rw_clos *c = &s->clos;
    c->links_per_core = 1;
    if (c->hosts <= c->hosts_per_pod || !c->spines) {
        c->cores = 0;
        return RW_OK;
    }
    uint64_t leaves =
        (uint64_t)(c->hosts_per_pod / c->hosts_per_leaf) * rw_clos_leaves_per_plane(c);
    if (!c->spine_uplinks)
        c->spine_uplinks = (uint32_t)RW_MIN(leaves * c->links_per_spine, too_many);
    uint32_t uplinks = (uint32_t)RW_MIN((uint64_t)c->spines * c->spine_uplinks, too_many);
    if (!rw_given(&s->section, "cores")) {
        uint32_t preset = uplinks == preset_uplinks ? c->cores : 0;
        c->cores = (uint32_t)RW_MIN(RW_MAX(default_cores(s, uplinks), preset), uplinks);
    }
    if (c->cores > uplinks)
        return rw_fail_at(diag, rw_where_given(&s->section, "cores"),
                          "cores is %u, but a pod has only %u uplinks in a plane (spines x "
                          "spine_uplinks); use at most that many",
                          c->cores, uplinks);
    return RW_OK;
}
