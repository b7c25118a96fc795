#include "plan/bill.h"

#include "plan/cages.h"
#include "workload/dictionary.h"

#include <math.h>
#include <stdlib.h>

#define HOURS_IN_A_YEAR (365.25 * 24)

/* Collects the bill in `lines`. If that is NULL, it only adds up the watts. */
typedef struct {
    const rw_plan *plan;
    rw_plan *lines;
    rw_dictionary line_of; /* By part and variant: its line in the bill, from 1. */
    double watts;
    bool short_of_memory;
} bill_builder;

/* `size` scales the site's price and watts for the part, as a rate or a length does. */
static void add_item(bill_builder *t, rw_bill_line line, double size) {
    line.price = t->plan->site->prices[line.part] * size;
    line.watts = t->plan->site->watts[line.part] * size;
    t->watts += line.watts * (double)line.quantity;
    if (!t->lines)
        return;
    const uint64_t key[] = {line.variant, 2ULL * line.part + (line.medium == RW_SINGLEMODE)};
    uint32_t *known = rw_dictionary_add(&t->line_of, key, sizeof key);
    if (known && *known)
        t->lines->bill.items[*known - 1].quantity += line.quantity;
    else if (known && RW_PUSH(t->lines->bill, line))
        *known = (uint32_t)t->lines->bill.count;
    else
        t->short_of_memory = true;
}

static void add_rated(bill_builder *t, rw_part part, rw_rate rate) {
    add_item(t, (rw_bill_line){part, rate, .quantity = 1}, (double)rate / (double)RW_PRICED_RATE);
}

static rw_part optic_part(rw_medium medium, bool is_shared) {
    if (is_shared)
        return medium == RW_SINGLEMODE ? RW_PART_SINGLEMODE_BREAKOUT : RW_PART_MULTIMODE_BREAKOUT;
    return medium == RW_SINGLEMODE ? RW_PART_SINGLEMODE : RW_PART_MULTIMODE;
}

/* Adds the optic of a device's next port, unless its cage has one. `filled` gives, by medium, the
 * last cage that got a shared optic. */
static void add_optic(bill_builder *t, const rw_plan_cable *cable, rw_cage_place place,
                      uint32_t filled[RW_COPPER]) {
    const rw_site_settings *site = t->plan->site;
    bool is_shared = place.parts > 1;
    bool single_draws_more = site->watts[optic_part(RW_SINGLEMODE, is_shared)] >
                             site->watts[optic_part(RW_MULTIMODE, is_shared)];
    rw_medium medium = t->lines            ? rw_medium_of(t->plan, cable)
                       : single_draws_more ? RW_SINGLEMODE
                                           : RW_MULTIMODE;
    if (medium == RW_COPPER)
        return;
    if (!is_shared) {
        add_rated(t, optic_part(medium, false), cable->rate);
        return;
    }
    if (filled[medium] != place.cage)
        add_item(t, (rw_bill_line){optic_part(medium, true), RW_BREAKOUT_RATE, .quantity = 1}, 1);
    filled[medium] = place.cage;
}

static void add_device(bill_builder *t, const rw_plan_device *device) {
    const rw_plan *plan = t->plan;
    uint32_t filled[RW_COPPER] = {0};
    rw_cage_place place = {.parts = 1};
    rw_rate chip = rw_chip_of(plan), nic_rate = 0;
    if (rw_is_server(device))
        add_item(t, (rw_bill_line){RW_PART_HOST, .quantity = 1}, 1);
    else if (device->role == RW_ROLE_NVSWITCH)
        add_item(t, (rw_bill_line){RW_PART_NVSWITCH, .quantity = 1}, 1);
    else
        add_item(t,
                 (rw_bill_line){RW_PART_SWITCH, chip,
                                .quantity = RW_MAX(rw_divide_up(device->used, chip), 1)},
                 (double)chip / (double)RW_USUAL_CHIP);
    if (device->role <= RW_ROLE_BACKUP)
        add_item(t, (rw_bill_line){RW_PART_GPU, .quantity = plan->scenario->model.fabric.host.gpus},
                 1);
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        const rw_plan_cable *cable = rw_cable_at(plan, port);
        if (plan->site->breakout && !rw_is_server(device))
            place = rw_next_place(plan, device, n, place);
        add_optic(t, cable, place, filled);
        nic_rate += cable->rate;
        if (rw_is_server(device) && (n + 1 == device->port_count ||
                                     !plan->ports.items[rw_nth_port(plan, device, n + 1)].number)) {
            add_rated(t, RW_PART_NIC, nic_rate);
            nic_rate = 0;
        }
    }
}

double rw_most_watts(const rw_plan *plan, const rw_plan_device *device) {
    bill_builder t = {.plan = plan};
    add_device(&t, device);
    return t.watts;
}

static int compare_lines(const void *left, const void *right) {
    const rw_bill_line *a = left, *b = right;
    return a->part != b->part ? RW_COMPARE(a->part, b->part) : RW_COMPARE(a->variant, b->variant);
}

rw_status rw_compute_bill(rw_plan *plan, rw_diag *diag) {
    plan->building_watts.count = plan->racks.items[plan->racks.count - 1].building + 1;
    plan->building_watts.items = RW_NEW(double, plan->building_watts.count);
    if (!plan->building_watts.items)
        return rw_fail_memory(diag);
    bill_builder t = {.plan = plan, .lines = plan};
    for (size_t i = 0; i < rw_racked_count(plan); i++) {
        const rw_plan_device *device = rw_racked_at(plan, i);
        t.watts = 0;
        add_device(&t, device);
        plan->building_watts.items[plan->racks.items[device->rack].building] += t.watts;
        plan->watts += t.watts;
    }
    for (size_t c = 0; c < plan->cables.count; c++) {
        const rw_plan_cable *cable = &plan->cables.items[c];
        rw_medium medium = rw_medium_of(plan, cable);
        if (medium == RW_COPPER)
            add_rated(&t, RW_PART_COPPER, cable->rate);
        else
            add_item(&t,
                     (rw_bill_line){RW_PART_FIBRE, (uint64_t)llround(cable->length * 1000), medium,
                                    .quantity = 1},
                     cable->length);
    }
    add_item(&t, (rw_bill_line){RW_PART_RACK, .quantity = plan->racks.count}, 1);
    rw_dictionary_clear(&t.line_of);
    if (t.short_of_memory)
        return rw_fail_memory(diag);
    qsort(plan->bill.items, plan->bill.count, sizeof *plan->bill.items, compare_lines);
    for (size_t i = 0; i < plan->bill.count; i++)
        plan->cost += plan->bill.items[i].price * (double)plan->bill.items[i].quantity;
    return RW_OK;
}

double rw_yearly_energy_cost(const rw_plan *plan) {
    return plan->watts / 1e3 * plan->site->pue * plan->site->kwh_price * HOURS_IN_A_YEAR;
}

double rw_hourly_cost(const rw_plan *plan) {
    return (plan->cost / plan->site->lifetime_years + rw_yearly_energy_cost(plan)) /
           HOURS_IN_A_YEAR;
}
