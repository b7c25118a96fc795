#include "plan/racks.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "plan/bill.h"

#define METRES_PER_UNIT 0.04445
#define RACK_TO_TRAY 0.5

/* Devices fill the racks in the order of three ranks: within the site, the pod and the segment. At
 * each level, pod, segment or server n has the odd rank 2n + 1. The switches that serve them take
 * the even rank half way along, which keeps cables short. */
enum { IN_SITE, IN_POD, IN_SEGMENT, LEVELS };

typedef struct {
    uint32_t rank[LEVELS], device;
    double watts; /* For the first host of an NVLink domain, with those of the domain's trays. */
} entry;

typedef struct {
    uint32_t least, most;
} span;

uint32_t rw_device_units(const rw_plan *plan, rw_device_role role) {
    const rw_site_settings *site = plan->site;
    if (role == RW_ROLE_NVSWITCH)
        return 1;
    if (role > RW_ROLE_BACKUP)
        return site->switch_units;
    return site->host_units ? site->host_units
                            : RW_MIN(plan->scenario->model.fabric.host.gpus, site->rack_units);
}

static uint32_t middle(span s) {
    return (s.least + s.most + 1) / 2 * 2;
}

/* `spans` has room for the hosts of each segment, and then the segments of each pod. */
static void rank_devices(const rw_plan *plan, span *spans, entry *entries) {
    span *of_pod = spans + plan->segments;
    for (uint32_t i = plan->count[RW_ROLE_HOST]; i-- > 0;) {
        const rw_plan_device *host = &plan->devices.items[i];
        spans[host->segment] = (span){i, RW_MAX(spans[host->segment].most, i)};
        of_pod[host->pod] = (span){host->segment, RW_MAX(of_pod[host->pod].most, host->segment)};
    }
    for (uint32_t i = 0; i < plan->devices.count; i++) {
        const rw_plan_device *device = &plan->devices.items[i], *at = device;
        if (device->role == RW_ROLE_FRONT_LEAF)
            at = rw_device_at(plan, rw_far_port(rw_nth_port(plan, device, 0)));
        entry *e = &entries[i];
        if (rw_planned_domain(plan, device) != RW_NONE && i % plan->hosts_per_domain) {
            /* A domain's hosts follow its first, even if they are cabled to the next segment. */
            *e = entries[i - 1];
            e->device = i;
            e->watts = rw_most_watts(plan, device);
            continue;
        }
        *e = (entry){{(plan->pods + 1) / 2 * 2, 0, 0}, i, rw_most_watts(plan, device)};
        if (rw_planned_domain(plan, device) != RW_NONE)
            e->watts += plan->site->nvlink_trays * rw_most_watts(plan, plan->trays.items);
        if (at->pod == RW_NONE)
            continue;
        e->rank[IN_SITE] = 2 * at->pod + 1;
        e->rank[IN_POD] = at->segment == RW_NONE ? middle(of_pod[at->pod]) : 2 * at->segment + 1;
        if (at->segment != RW_NONE)
            e->rank[IN_SEGMENT] = rw_is_server(device) ? 2 * i + 1 : middle(spans[at->segment]);
    }
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    for (int level = 0; level < LEVELS; level++)
        if (a->rank[level] != b->rank[level])
            return RW_COMPARE(a->rank[level], b->rank[level]);
    return RW_COMPARE(a->device, b->device);
}

typedef struct {
    rw_plan *plan;
    uint32_t building, racks; /* The current building, and its number of racks so far. */
    uint32_t units;           /* The rack units in use in the last rack. */
    double rack_watts, building_watts;
    double most_domain_watts; /* Of any rack that holds a whole NVLink domain. */
    uint64_t most_domain_units;
} rack_cursor;

static void start_building_if_full(rack_cursor *f, double watts) {
    if (f->racks && f->building_watts + watts > f->plan->site->building_megawatts * 1e6) {
        f->building++;
        f->racks = 0;
        f->building_watts = 0;
    }
}

/* Puts a device in the current rack or a new one. Rows are filled in alternating directions, so
 * that consecutive racks are always neighbours. False when memory is short. */
static bool place(rack_cursor *f, rw_plan_device *device, double most_rack_watts) {
    const rw_site_settings *site = f->plan->site;
    uint32_t units = rw_device_units(f->plan, device->role);
    double watts = rw_most_watts(f->plan, device);
    if (!f->racks || f->units + units > site->rack_units ||
        f->rack_watts + watts > most_rack_watts) {
        uint32_t row = f->racks / site->racks_per_row, along = f->racks % site->racks_per_row;
        if (!RW_PUSH(f->plan->racks, (rw_rack){f->building, row,
                                               row % 2 ? site->racks_per_row - 1 - along : along}))
            return false;
        f->racks++;
        f->units = 0;
        f->rack_watts = 0;
    }
    device->rack = (uint32_t)f->plan->racks.count - 1;
    device->unit = f->units + 1;
    assert(!f->units || f->units + units <= site->rack_units);
    f->units += units;
    f->rack_watts += watts;
    f->building_watts += watts;
    return true;
}

/* Gives an NVLink domain a rack of its own, with the trays between the two halves of its hosts.
 * Power cannot divide it, since copper reaches no farther. One that is too high for a rack takes
 * several. `hosts` are its entries. False when memory is short. */
static bool place_domain(rack_cursor *f, const entry *hosts, uint32_t count) {
    rw_plan *plan = f->plan;
    const rw_site_settings *site = plan->site;
    uint32_t trays = site->nvlink_trays;
    rw_plan_device *host = &plan->devices.items[hosts->device];
    rw_plan_device *tray = &plan->trays.items[(size_t)rw_planned_domain(plan, host) * trays];
    uint64_t units = (uint64_t)count * rw_device_units(plan, RW_ROLE_HOST) + trays;
    double watts = 0;
    for (uint32_t i = 0; i < count; i++)
        watts += hosts[i].watts;
    bool is_whole = units <= site->rack_units;
    f->most_domain_units = RW_MAX(f->most_domain_units, units);
    f->most_domain_watts = RW_MAX(f->most_domain_watts, is_whole ? watts : 0);
    start_building_if_full(f, watts);
    f->units = site->rack_units;
    for (uint32_t i = 0; i < count + trays; i++) {
        bool is_tray = i >= count / 2 && i < count / 2 + trays;
        if (!place(f, is_tray ? tray++ : host++, is_whole ? INFINITY : site->rack_kilowatts * 1e3))
            return false;
    }
    f->units = site->rack_units;
    return true;
}

/* Places an entry's device, or the whole domain that it begins. Returns how many entries that
 * takes, or 0 when memory is short. */
static uint32_t place_entry(rack_cursor *f, const entry *e) {
    rw_plan *plan = f->plan;
    rw_plan_device *device = &plan->devices.items[e->device];
    if (rw_planned_domain(plan, device) != RW_NONE) {
        uint32_t hosts = RW_MIN(plan->hosts_per_domain, plan->count[RW_ROLE_HOST] - e->device);
        assert(e->device % plan->hosts_per_domain == 0 &&
               e[hosts - 1].device == e->device + hosts - 1);
        return place_domain(f, e, hosts) ? hosts : 0;
    }
    start_building_if_full(f, e->watts);
    return place(f, device, plan->site->rack_kilowatts * 1e3);
}

static void warn_of_large_domains(const rack_cursor *f, rw_diag *diag) {
    const rw_site_settings *site = f->plan->site;
    if (f->most_domain_units > site->rack_units)
        rw_warn(diag, rw_where_given(&site->section, "rack.units"),
                "an NVLink domain takes %.0f rack units, over a rack's %u, so it is spread over "
                "several; the NVLink cables between those are not planned",
                (double)f->most_domain_units, site->rack_units);
    if (f->most_domain_watts > site->rack_kilowatts * 1e3)
        rw_warn(diag, rw_where_given(&site->section, "rack.kilowatts"),
                "an NVLink domain stands in one rack and draws %.4g kW, over a rack's %.4g kW",
                f->most_domain_watts / 1e3, site->rack_kilowatts);
}

/* A pod begins a new building unless it fits whole into the current one. */
static rw_status place_all(rw_plan *plan, const entry *entries, rw_diag *diag) {
    const rw_site_settings *site = plan->site;
    const entry *end = entries + plan->devices.count;
    entry most_power_hungry = {0};
    rack_cursor f = {.plan = plan};
    double largest = 0;
    for (const entry *first = entries, *after = first; first < end; first = after) {
        double watts = 0;
        for (; after < end && after->rank[IN_SITE] == first->rank[IN_SITE]; after++)
            watts += after->watts;
        largest = RW_MAX(largest, watts);
        start_building_if_full(&f, watts);
        for (const entry *e = first; e < after;) {
            uint32_t placed = place_entry(&f, e);
            if (!placed)
                return rw_fail_memory(diag);
            if (placed == 1 && e->watts > most_power_hungry.watts)
                most_power_hungry = *e;
            e += placed;
        }
    }
    warn_of_large_domains(&f, diag);
    if (largest > site->building_megawatts * 1e6)
        rw_warn(
            diag, rw_where_given(&site->section, "building.megawatts"),
            "a pod draws up to %.4g MW, over a building's %.4g MW, so it is spread over several",
            largest / 1e6, site->building_megawatts);
    const char *name = plan->devices.items[most_power_hungry.device].hostname;
    if (most_power_hungry.watts > site->rack_kilowatts * 1e3)
        rw_warn(diag, rw_where_given(&site->section, "rack.kilowatts"),
                "%s alone draws %.4g kW, over a rack's %.4g kW", name ? name : "a device",
                most_power_hungry.watts / 1e3, site->rack_kilowatts);
    return RW_OK;
}

/* A cable's route in metres: up to the trays, along and across the rows, and down. A cable between
 * buildings leaves and enters at each one's first rack. */
static double route_length(const rw_plan *plan, const rw_plan_device *a, const rw_plan_device *b) {
    const rw_site_settings *site = plan->site;
    const rw_rack *from = &plan->racks.items[a->rack], *to = &plan->racks.items[b->rack];
    if (from == to)
        return fabs((double)a->unit - b->unit) * METRES_PER_UNIT;
    double climbs =
        (2.0 * (site->rack_units + 1) - a->unit - b->unit) * METRES_PER_UNIT + 2 * RACK_TO_TRAY;
    if (from->building != to->building)
        return climbs + (from->place + to->place) * site->rack_pitch +
               (from->row + to->row) * site->row_pitch + site->building_distance;
    return climbs + fabs((double)from->place - to->place) * site->rack_pitch +
           fabs((double)from->row - to->row) * site->row_pitch;
}

static double stock_length(double metres) {
    double step = metres <= 3 ? 1 : metres <= 30 ? 5 : 10;
    return RW_MAX(ceil(metres / step - 1e-9), 1) * step;
}

rw_status rw_fill_racks(rw_plan *plan, rw_diag *diag) {
    entry *entries = RW_NEW(entry, plan->devices.count);
    span *spans = RW_NEW(span, plan->segments + plan->pods);
    rw_status status = entries && spans ? RW_OK : rw_fail_memory(diag);
    if (status == RW_OK) {
        rank_devices(plan, spans, entries);
        qsort(entries, plan->devices.count, sizeof *entries, compare_entries);
        status = place_all(plan, entries, diag);
    }
    free(entries);
    free(spans);
    for (uint32_t c = 0; status == RW_OK && c < plan->cables.count; c++)
        if (plan->cables.items[c].length == 0)
            plan->cables.items[c].length = stock_length(
                route_length(plan, rw_device_at(plan, 2 * c), rw_device_at(plan, 2 * c + 1)) +
                plan->site->slack);
    return status;
}
