#include "scenario/site_keys.h"

#include <arpa/inet.h>
#include <string.h>

/* What a key can need to have an effect. `traits` has the words for each, for the warning. */
enum { CLOS = 1 << 0, FRONTEND = 1 << 1, DOMAINS = 1 << 2, COPPER = 1 << 3, BREAKOUT = 1 << 4 };
static const char *const traits[] = {"a Clos topology", "'frontend: true'",
                                     "a fabric.nvlink_domain of several hosts",
                                     "a cable.copper_m above 0", "'cable.breakout: true'"};

#define AT(field) offsetof(rw_site_settings, field)
#define PRICE(part) RW_KEY_REAL, AT(prices[RW_PART_##part]), 0, 1e12
#define WATTS(part) RW_KEY_REAL, AT(watts[RW_PART_##part]), 0, 1e6

static const rw_key keys[] = {
    {"name", RW_KEY_TEXT, AT(name), .fallback = RW_DEFAULT_SITE,
     .help = "The name of the site in the files for NetBox, and of the lab in the file for "
             "containerlab"},
    {"chip", RW_KEY_RATE, AT(chip), RW_MIN_RATE, 1e4 * RW_MAX_RATE, .derived = "51.2Tbps",
     .help = "The total rate of a switch's ports, which the default core switches fill. A design "
             "that exceeds a stated value is refused, "
             "and one that exceeds the default gets a warning"},
    {"chip_ports", RW_KEY_COUNT, AT(chip_ports), 1, RW_MAX_CABLES, .fallback = "any",
     .zero_word = "any",
     .help = "The most ports that a switch may have, whatever their rates. A design with more is "
             "refused"},
    {"backup_hosts", RW_KEY_COUNT, AT(backup_hosts), 0, 4096, .fallback = "0", .needs = CLOS,
     .help = "The number of idle spare hosts in each segment. HPN has 8"},
    {"frontend", RW_KEY_FLAG, AT(frontend), .fallback = "false",
     .help = "Whether to plan a front-end network too. It is a separate dual-ToR Clos without "
             "oversubscription, with one more NIC in each host"},
    {"frontend_link", RW_KEY_RATE, AT(frontend_link), RW_MIN_RATE, RW_MAX_RATE / 2.0,
     .fallback = "200Gbps", .needs = FRONTEND,
     .help = "The rate of each of the front-end NIC's two ports. Front-end uplinks have twice this "
             "rate"},
    {"storage_hosts", RW_KEY_COUNT, AT(storage_hosts), 0, 65536, .fallback = "0", .needs = FRONTEND,
     .help = "The number of storage servers, which are only on the front-end network. HPN has 96 "
             "to 128"},
    {"inventory", RW_KEY_PATH, AT(inventory),
     .help = "A CSV file with the real names, aliases and MAC addresses of devices and ports, and "
             "measured cable lengths"},
    {"addresses", RW_KEY_TEXT, AT(addresses), .fallback = "10.0.0.0/8",
     .help = "The IPv4 prefix, from /8 to /28, out of which all addresses are assigned"},
    {"bond", RW_KEY_FLAG, AT(bond), .fallback = "true",
     .help = "Whether the two ports of a dual-ToR NIC form one LACP bond. With false, each port is "
             "routed"},
    {"point_to_point", RW_KEY_FLAG, AT(point_to_point), .fallback = "false",
     .help =
         "Whether each server's interface has a gateway of its own, in a /31. SONiC then routes "
         "the port without a VLAN, and withdraws its route when it fails"},
    {"mtu", RW_KEY_SIZE32, AT(mtu), 1280, 65535, .derived = "9000, or a full packet if larger",
     .help = "The IP MTU of every interface. It must hold network.mtu and the headers from IP on"},
    {"bfd_interval", RW_KEY_TIME, AT(bfd_interval), 10 * RW_MS, 60 * RW_SECOND, .fallback = "300ms",
     .help = "The time between BFD packets on a BGP session. Three missed in a row withdraw its "
             "routes"},
    {"ignore_ports", RW_KEY_TEXT, AT(ignore_ports),
     .fallback = "eth[01] eno* em[0-9] ma[0-9]* me0 meth* fxp* *mgmt* management* bmc* ipmi* "
                 "idrac* ilo* oob*",
     .help = "Shell patterns for the names of management ports, with spaces between. On these "
             "ports, verify ignores neighbours that are not in the plan"},
    {"lab_rate", RW_KEY_RATE, AT(lab_rate), RW_MIN_RATE, RW_MAX_RATE, .fallback = "1Gbps",
     .help = "The rate of the fastest cable in the lab. All cables are slowed by the same factor "
             "until none is faster"},
    {"building.megawatts", RW_KEY_REAL, AT(building_megawatts), 0.001, 1e6, .fallback = "18",
     .help = "The power that one building has for equipment, without cooling"},
    {"building.distance_m", RW_KEY_REAL, AT(building_distance), 0, 1e6, .fallback = "300",
     .help = "The cable length between any two buildings, in metres"},
    {"rack.units", RW_KEY_COUNT, AT(rack_units), 1, 100, .fallback = "48",
     .help = "The height of a rack, in rack units"},
    {"rack.kilowatts", RW_KEY_REAL, AT(rack_kilowatts), 0.1, 1e6, .fallback = "40",
     .help =
         "The power that one rack can supply. Where NVLink domains span hosts, the default is 150"},
    {"rack.host_units", RW_KEY_COUNT, AT(host_units), 1, 100,
     .derived = "one per GPU, or per 4 where NVLink domains span hosts",
     .help = "The height of a GPU server, in rack units"},
    {"rack.switch_units", RW_KEY_COUNT, AT(switch_units), 1, 100, .fallback = "2",
     .help = "The height of a switch or a storage server, in rack units"},
    {"rack.nvlink_trays", RW_KEY_COUNT, AT(nvlink_trays), 1, RW_MAX_GPUS,
     .derived = "one for every 8 GPUs", .needs = DOMAINS,
     .help = "The number of NVLink switch trays in each domain, each one rack unit high. An NVL72 "
             "rack has 9"},
    {"rack.per_row", RW_KEY_COUNT, AT(racks_per_row), 1, 10000, .fallback = "28",
     .help = "The number of racks in a row"},
    {"rack.pitch_m", RW_KEY_REAL, AT(rack_pitch), 0.1, 1000, .fallback = "0.6",
     .help = "The distance from one rack to the next in a row, in metres"},
    {"rack.row_pitch_m", RW_KEY_REAL, AT(row_pitch), 0.1, 1000, .fallback = "2.4",
     .help = "The distance from one row of racks to the next, in metres"},
    {"cable.slack_m", RW_KEY_REAL, AT(slack), 0, 1000, .fallback = "1",
     .help = "The spare length added to each cable, in metres"},
    {"cable.copper_m", RW_KEY_REAL, AT(copper_reach), 0, 100, .fallback = "0",
     .help =
         "The reach of copper, in metres. Cables up to this length are copper, and need no optics"},
    {"cable.breakout", RW_KEY_FLAG, AT(breakout), .fallback = "false",
     .help = "Whether a switch's slower cables share 800 Gb/s optics, as 2 x 400G or 4 x 200G do. "
             "Their ports are then named as swp1s0 is"},
    {"cable.multimode_m", RW_KEY_REAL, AT(multimode_reach), 0, 10000, .fallback = "100",
     .help = "The reach of multi-mode optics, in metres. Longer cables are single-mode"},
    {"prices.switch", PRICE(SWITCH), .fallback = "30000",
     .help = "The price of a 51.2 Tb/s switch, scaled in proportion for another chip. All prices "
             "are in one currency of your choice"},
    {"prices.nvswitch", PRICE(NVSWITCH), .fallback = "40000", .needs = DOMAINS,
     .help = "The price of one NVLink switch tray, with its share of the rack's copper cables"},
    {"prices.nic", PRICE(NIC), .fallback = "1500",
     .help = "The price of a 400 Gb/s NIC, scaled in proportion for other rates"},
    {"prices.multimode", PRICE(MULTIMODE), .fallback = "300",
     .help = "The price of one 400 Gb/s multi-mode optic, scaled in proportion for other rates"},
    {"prices.singlemode", PRICE(SINGLEMODE), .fallback = "1000",
     .help = "The price of one 400 Gb/s single-mode optic, scaled in proportion for other rates"},
    {"prices.multimode_breakout", PRICE(MULTIMODE_BREAKOUT), .fallback = "500", .needs = BREAKOUT,
     .help = "The price of one 800 Gb/s multi-mode optic that several cables share"},
    {"prices.singlemode_breakout", PRICE(SINGLEMODE_BREAKOUT), .fallback = "1600",
     .needs = BREAKOUT,
     .help = "The price of one 800 Gb/s single-mode optic that several cables share"},
    {"prices.copper", PRICE(COPPER), .fallback = "150", .needs = COPPER,
     .help = "The price of one 400 Gb/s copper cable with both its ends, scaled in proportion for "
             "other rates"},
    {"prices.fibre", PRICE(FIBRE), .fallback = "2", .help = "The price of one metre of fibre"},
    {"prices.rack", PRICE(RACK), .fallback = "0", .help = "The price of one rack"},
    {"prices.host", PRICE(HOST), .fallback = "0",
     .help = "The price of one server, without its GPUs and NICs"},
    {"prices.gpu", PRICE(GPU), .fallback = "0", .help = "The price of one GPU"},
    {"prices.kwh", RW_KEY_REAL, AT(kwh_price), 0, 1e12, .fallback = "0.08",
     .help = "The price of a kilowatt-hour of energy"},
    {"pue", RW_KEY_REAL, AT(pue), 1, 10, .fallback = "1.3",
     .help =
         "The power usage effectiveness: all the site's power, with cooling, over the equipment's"},
    {"lifetime_years", RW_KEY_REAL, AT(lifetime_years), 0.01, 100, .fallback = "5",
     .help = "The years over which the equipment's price is spread, for the cost of an hour or of "
             "a million tokens"},
    {"watts.switch", WATTS(SWITCH), .fallback = "1500",
     .help = "The power of a 51.2 Tb/s switch without its optics, scaled in proportion for another "
             "chip"},
    {"watts.nvswitch", WATTS(NVSWITCH), .fallback = "1500", .needs = DOMAINS,
     .help = "The power of one NVLink switch tray"},
    {"watts.nic", WATTS(NIC), .fallback = "50",
     .help = "The power of a 400 Gb/s NIC, scaled in proportion for other rates"},
    {"watts.multimode", WATTS(MULTIMODE), .fallback = "8",
     .help = "The power of one 400 Gb/s multi-mode optic, scaled in proportion for other rates"},
    {"watts.singlemode", WATTS(SINGLEMODE), .fallback = "10",
     .help = "The power of one 400 Gb/s single-mode optic, scaled in proportion for other rates"},
    {"watts.multimode_breakout", WATTS(MULTIMODE_BREAKOUT), .fallback = "15", .needs = BREAKOUT,
     .help = "The power of one 800 Gb/s multi-mode optic that several cables share"},
    {"watts.singlemode_breakout", WATTS(SINGLEMODE_BREAKOUT), .fallback = "17", .needs = BREAKOUT,
     .help = "The power of one 800 Gb/s single-mode optic that several cables share"},
    {"watts.host", WATTS(HOST), .fallback = "1800",
     .help = "The power of one server, without its GPUs and NICs"},
    {"watts.gpu", WATTS(GPU),
     .derived = "by fabric.gpu, such as 700 for the H100 and 1200 for the GB200",
     .help = "The power of one GPU"},
};

const rw_key_table rw_site_keys = {"site", keys, RW_LENGTH(keys), traits};

static rw_status read_addresses(rw_site_settings *s, rw_diag *diag) {
    char network[INET_ADDRSTRLEN + 1] = "";
    const char *slash = strchr(s->addresses, '/');
    struct in_addr address;
    uint64_t length = 0;
    rw_where where = rw_where_given(&s->section, "addresses");
    rw_append(network, sizeof network, "%.*s", (int)strcspn(s->addresses, "/"), s->addresses);
    if (!slash || inet_pton(AF_INET, network, &address) != 1 ||
        rw_parse_quantity(slash + 1, RW_COUNT, &length) || length < 8 || length > 28)
        return rw_fail_at(diag, where,
                          "addresses: '%.60s' is no IPv4 prefix from /8 to /28, as 10.0.0.0/8 is",
                          s->addresses);
    s->first_address = ntohl(address.s_addr);
    s->address_bits = 32 - (uint32_t)length;
    uint32_t top = s->first_address >> 24;
    if (s->first_address << length)
        return rw_fail_at(diag, where, "addresses: %s is not the first address of its /%u", network,
                          (unsigned)length);
    if (top == 0 || top == 127 || top >= 224)
        return rw_fail_at(diag, where, "addresses: %s cannot be routed; try 10.0.0.0/8", network);
    return RW_OK;
}

static rw_status check_height(const rw_site_settings *s, const char *key, uint32_t units,
                              rw_diag *diag) {
    if (units > s->rack_units)
        return rw_fail_at(
            diag, rw_where_given(&s->section, rw_given(&s->section, key) ? key : "rack.units"),
            "%s is %u, but a rack has only %u units", key, units, s->rack_units);
    return RW_OK;
}

/* The defaults for domains that span hosts follow NVIDIA's NVL72: a liquid-cooled rack with 18
 * hosts of 4 GPUs and 9 switch trays, each one unit high. */
static rw_status fit_racks_to_domains(const rw_fabric_settings *fabric, rw_site_settings *s,
                                      rw_diag *diag) {
    enum { GPUS_PER_UNIT = 4, GPUS_PER_TRAY = 8 };
    if (!s->host_units)
        s->host_units =
            (uint32_t)RW_MIN(rw_divide_up(fabric->clos.host.gpus, GPUS_PER_UNIT), s->rack_units);
    if (!s->nvlink_trays)
        s->nvlink_trays = (uint32_t)rw_divide_up(fabric->nvlink_domain, GPUS_PER_TRAY);
    return rw_section_preset(&s->section, "rack.kilowatts=150", diag);
}

rw_status rw_read_site(const rw_node *map, rw_where where, rw_site_settings *s, rw_arena *arena,
                       rw_diag *diag) {
    return rw_section_read(&s->section, &rw_site_keys, s, map, where, arena, diag);
}

rw_status rw_settle_site(rw_site_settings *s, const rw_fabric_settings *fabric, rw_diag *diag) {
    rw_section_settle(&s->section,
                      (fabric->is_clos ? CLOS : 0) | (s->frontend ? FRONTEND : 0) |
                          (fabric->spans_hosts ? DOMAINS : 0) | (s->copper_reach > 0 ? COPPER : 0) |
                          (s->breakout ? BREAKOUT : 0),
                      diag);
    if (!rw_given(&s->section, "watts.gpu"))
        s->watts[RW_PART_GPU] = rw_gpu_at(fabric->gpu)->watts;
    if (fabric->spans_hosts)
        RW_TRY(fit_racks_to_domains(fabric, s, diag));
    s->backup_hosts = fabric->is_clos ? s->backup_hosts : 0;
    s->storage_hosts = s->frontend ? s->storage_hosts : 0;
    RW_TRY(check_height(s, "rack.host_units", s->host_units, diag));
    RW_TRY(check_height(s, "rack.switch_units", s->switch_units, diag));
    return read_addresses(s, diag);
}

rw_status rw_check_site_mtu(const rw_site_settings *s, uint32_t payload, uint32_t header,
                            rw_diag *diag) {
    /* An interface's MTU leaves out Ethernet's preamble, header, checksum and gap. */
    enum { ETHERNET_BYTES = 8 + 14 + 4 + 12 };
    uint32_t inner = header > ETHERNET_BYTES ? header - ETHERNET_BYTES : 0;
    if (!s->mtu || s->mtu >= payload + inner)
        return RW_OK;
    /* The message suggests a power of two, since RDMA's path MTUs are those. */
    uint32_t fitting = 64;
    while (2 * fitting + inner <= s->mtu)
        fitting *= 2;
    return rw_fail_at(diag, rw_where_given(&s->section, "mtu"),
                      "site.mtu is %u, but a packet has %u bytes of payload and %u of headers; "
                      "raise site.mtu to at least %u, or set network.mtu=%u",
                      s->mtu, payload, inner, payload + inner, fitting);
}
