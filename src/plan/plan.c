#include "plan/plan.h"

#include <stdlib.h>

#include "plan/addresses.h"
#include "plan/bill.h"
#include "plan/cages.h"
#include "plan/inventory.h"
#include "plan/naming.h"
#include "plan/nvlink_trays.h"
#include "plan/parts.h"
#include "plan/queues.h"
#include "plan/racks.h"

const char *const rw_role_names[RW_ROLES] = {"host",      "backup",  "storage",   "leaf",
                                             "spine",     "core",    "frontleaf", "frontspine",
                                             "frontcore", "nvswitch"};

static rw_status list_parts(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag) {
    plan->scenario = scenario;
    plan->site = &scenario->site;
    return rw_list_parts(plan, diag);
}

rw_status rw_plan_wire(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag) {
    RW_TRY(list_parts(plan, scenario, diag));
    RW_TRY(rw_name_parts(plan, diag));
    RW_TRY(rw_name_breakouts(plan, diag));
    return plan->site->inventory ? rw_read_inventory(plan, diag) : RW_OK;
}

/* Every run takes this step, and naming would be most of its time. */
rw_status rw_plan_lay_out(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag) {
    RW_TRY(scenario->site.inventory ? rw_plan_wire(plan, scenario, diag)
                                    : list_parts(plan, scenario, diag));
    RW_TRY(rw_list_nvlink_trays(plan, diag));
    return rw_fill_racks(plan, diag);
}

static rw_status check_chips(const rw_plan *plan, rw_diag *diag) {
    const rw_site_settings *site = plan->site;
    const rw_plan_device *fullest = NULL;
    for (size_t i = plan->servers; i < plan->devices.count; i++) {
        const rw_plan_device *device = &plan->devices.items[i];
        if (site->chip_ports && device->port_count > site->chip_ports)
            return rw_fail_at(diag, rw_where_given(&site->section, "chip_ports"),
                              "%s needs %u ports, over the chip's %u; give it fewer hosts or "
                              "uplinks",
                              device->hostname, device->port_count, site->chip_ports);
        fullest = !fullest || device->used > fullest->used ? device : fullest;
    }
    if (!fullest || fullest->used <= rw_chip_of(plan))
        return RW_OK;
    rw_spelling used = rw_spell_rounded(fullest->used, RW_RATE);
    rw_spelling chip = rw_spell_rounded(rw_chip_of(plan), RW_RATE);
    if (site->chip)
        return rw_fail_at(diag, rw_where_given(&site->section, "chip"),
                          "%s needs %s on %u ports, over the chip's %s; give it fewer hosts or "
                          "uplinks",
                          fullest->hostname, used.text, fullest->port_count, chip.text);
    rw_warn(diag, plan->scenario->fabric_settings.section.where,
            "%s needs %s, more than one chip of %s, so it is priced as several; set site.chip to "
            "refuse such a design",
            fullest->hostname, used.text, chip.text);
    return RW_OK;
}

rw_status rw_plan_price(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag) {
    RW_TRY(rw_plan_wire(plan, scenario, diag));
    RW_TRY(check_chips(plan, diag));
    RW_TRY(rw_list_nvlink_trays(plan, diag));
    RW_TRY(rw_fill_racks(plan, diag));
    return rw_compute_bill(plan, diag);
}

rw_status rw_plan_make(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag) {
    RW_TRY(rw_plan_price(plan, scenario, diag));
    RW_TRY(rw_check_queues(plan, diag));
    return rw_divide_addresses(plan, diag);
}

void rw_plan_free(rw_plan *plan) {
    free(plan->devices.items);
    free(plan->trays.items);
    free(plan->cables.items);
    free(plan->ports.items);
    free(plan->ports_by_device);
    rw_names_free(&plan->device_names);
    rw_names_free(&plan->port_names);
    free(plan->racks.items);
    free(plan->building_watts.items);
    free(plan->bill.items);
    rw_arena_free(&plan->arena);
    *plan = (rw_plan){0};
}
