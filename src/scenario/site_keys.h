/* Reads a scenario's `site` section: the racks, prices, power and addresses that a plan needs. A
 * simulation depends on it only through the size of the core switches and the cables' lengths. */
#ifndef RW_SCENARIO_SITE_KEYS_H
#define RW_SCENARIO_SITE_KEYS_H

#include "scenario/fabric_keys.h"

/* The keys prices.* and watts.* are for a NIC or optic of the first rate, and for a switch of the
 * second. Parts of other rates are scaled in proportion. */
#define RW_PRICED_RATE (400 * RW_GBPS)
#define RW_USUAL_CHIP (51200 * RW_GBPS)
/* With `cable.breakout`, slower cables share a switch's optic of this rate. */
#define RW_BREAKOUT_RATE (800 * RW_GBPS)

typedef enum {
    RW_PART_HOST,
    RW_PART_GPU,
    RW_PART_NIC,
    RW_PART_SWITCH,
    RW_PART_NVSWITCH,
    RW_PART_MULTIMODE,
    RW_PART_SINGLEMODE,
    RW_PART_MULTIMODE_BREAKOUT,
    RW_PART_SINGLEMODE_BREAKOUT,
    RW_PART_COPPER,
    RW_PART_FIBRE,
    RW_PART_RACK,
    RW_PARTS
} rw_part;

#define RW_DEFAULT_SITE "railweave"

typedef struct {
    rw_section section;
    const char *name, *inventory, *addresses, *ignore_ports;
    /* `addresses` as numbers: 2^address_bits addresses from `first_address`, in host byte order. */
    uint32_t first_address, address_bits;
    rw_rate chip;        /* 0 if the scenario states none. */
    uint32_t chip_ports; /* 0 for no limit. */
    uint32_t backup_hosts, storage_hosts;
    bool frontend, bond, point_to_point, breakout;
    rw_rate frontend_link, lab_rate;
    uint32_t mtu; /* 0 lets the plan choose one that fits the network's packets. */
    rw_time bfd_interval;
    double building_megawatts, building_distance;
    uint32_t rack_units, racks_per_row, host_units, switch_units;
    uint32_t nvlink_trays; /* In each domain, if domains span hosts. */
    double rack_kilowatts;
    double rack_pitch, row_pitch, slack, copper_reach, multimode_reach; /* In metres. */
    double prices[RW_PARTS], watts[RW_PARTS];
    double kwh_price, pue, lifetime_years;
} rw_site_settings;

extern const rw_key_table rw_site_keys;

/* `settings` must start zeroed. `map` is NULL if the scenario has no such section, and messages
 * then point to `where`. */
rw_status rw_read_site(const rw_node *map, rw_where where, rw_site_settings *settings,
                       rw_arena *arena, rw_diag *diag);
/* Sets the defaults that follow from the fabric, and checks the values. */
rw_status rw_settle_site(rw_site_settings *settings, const rw_fabric_settings *fabric,
                         rw_diag *diag);

static inline rw_switch_chip rw_site_chip(const rw_site_settings *settings) {
    return (rw_switch_chip){settings->chip ? settings->chip : RW_USUAL_CHIP, settings->chip_ports};
}

/* Refuses a stated `site.mtu` that cannot carry `payload` bytes with `header` further bytes on the
 * wire. */
rw_status rw_check_site_mtu(const rw_site_settings *settings, uint32_t payload, uint32_t header,
                            rw_diag *diag);

#endif
