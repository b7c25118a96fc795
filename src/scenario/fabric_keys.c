#include "scenario/fabric_keys.h"

#include "fabric/bigraph.h"
#include "fabric/cabling/cabling.h"
#include "fabric/topology_file.h"
#include "scenario/core_count.h"
#include "scenario/link_keys.h"
#include "scenario/nvlink_keys.h"
#include "scenario/oversubscription.h"

/* What a key can need to have an effect. `traits` has the words for each, for the warning. */
enum {
    DESCRIBED = 1 << 0,
    GENERATED = 1 << 1,
    CLOS = 1 << 2,
    BIGRAPH = 1 << 3,
    LISTED = 1 << 4,
    HAS_SPINES = 1 << 5,
    HAS_CORES = 1 << 6,
    SEVERAL_GPUS = 1 << 7,
    LAYS_CABLES = 1 << 8,
    LOCAL_LINKS = 1 << 9,
    NO_RATIO = 1 << 10,
    CABLED = 1 << 11,
    OWN_HARDWARE = 1 << 12,
    OWN_HOSTS = 1 << 13,
    UNRATED_HOST_CABLES = 1 << 14,
    UNRATED_SWITCH_CABLES = 1 << 15,
};
static const char *const traits[] = {"a fabric that is not read from a file",
                                     "a generated topology, not 'custom'",
                                     "a Clos topology",
                                     "'topology: bigraph'",
                                     "'topology: custom'",
                                     "a fabric with spines",
                                     "more hosts than hosts_per_pod",
                                     "more than one GPU in a host",
                                     "add_links, or a fabric that is not read from a file",
                                     "more than one GPU in a host or in an nvlink_domain",
                                     "a fabric without oversubscription",
                                     "a file with a real fabric's cables",
                                     "a fabric that is not read from another simulator's file",
                                     "a generated topology, or a file with a real fabric's cables",
                                     "cables to hosts whose rates the file does not state",
                                     "cables between switches whose rates the file does not state"};

static const struct {
    const char *name;
    uint32_t traits;
    uint32_t pod_uplinks; /* In each plane of the published pod, which its `cores` are for. */
    const char *defaults; /* Each key=value, with spaces between, replaces a default of `keys`. */
} topologies[] = {
    {"clos", GENERATED | CLOS, 0, ""},
    {"hpn", GENERATED | CLOS, 60 * 8,
     "gpus_per_host=8 ports_per_nic=2 planes=2 rails=true hosts_per_leaf=128 spines=60 "
     "hosts_per_pod=1920 spine_uplinks=8 cores=32 host_link=200G fabric_link=400G nvlink=1600G"},
    {"dcn", GENERATED | CLOS, 8 * 64,
     "gpus_per_host=8 ports_per_nic=2 hosts_per_leaf=16 spines=8 links_per_spine=8 "
     "hosts_per_pod=64 spine_uplinks=64 cores=128 host_link=200G fabric_link=400G nvlink=1600G"},
    {"spectrum-x", GENERATED | CLOS, 0, "gpus_per_host=8 rails=true hosts_per_leaf=64 spines=64"},
    {"bigraph", GENERATED | BIGRAPH, 0, ""},
    {"custom", LISTED, 0, ""},
};

static const char *topology_name(uint32_t index) {
    return index < RW_LENGTH(topologies) ? topologies[index].name : NULL;
}

static const char *gpu_name(uint32_t index) {
    return rw_gpu_at(index) ? rw_gpu_at(index)->name : NULL;
}

#define AT(field) offsetof(rw_fabric_settings, field)
#define HOSTS (DESCRIBED | GENERATED)
#define UNRATED_CABLES (UNRATED_HOST_CABLES | UNRATED_SWITCH_CABLES)
#define SHAPE (HOSTS | CLOS)

static const rw_key keys[] = {
    {"topology", RW_KEY_CHOICE, AT(topology), .fallback = "clos", .choice = topology_name,
     .needs = DESCRIBED,
     .help = "The fabric's shape. clos, hpn, dcn and spectrum-x are Clos fabrics with different "
             "defaults. bigraph is two sides of switches, each joined to all of the other side. "
             "custom is the graph in links"},
    {"file", RW_KEY_PATH, AT(file),
     .help = "A real fabric's cables, as a cable list, a folder of LLDP output or the output of "
             "ibnetdiscover; or a topology file of htsim, SimAI or HPCC. It replaces the keys that "
             "describe the graph"},
    {"host_names", RW_KEY_TEXT, AT(host_names), .derived = "inferred", .needs = CABLED,
     .help = "Shell patterns for the GPU hosts among the devices of a file, with spaces between. "
             "Other servers are left out"},
    {"nic_names", RW_KEY_TEXT, AT(nic_names), .derived = "inferred", .needs = CABLED,
     .help = "Shell patterns for the hosts' ports on the training network, with spaces between, in "
             "the order of their GPUs. Other ports are left out"},
    {"hosts", RW_KEY_COUNT, AT(clos.hosts), 1, RW_MAX_GPUS, .derived = "required", .needs = HOSTS,
     .help = "The number of servers. The last leaf or pod may be partly filled"},
    {"gpu", RW_KEY_CHOICE, AT(gpu), .fallback = "H100", .choice = gpu_name,
     .help =
         "The GPU, which sets the defaults for NVLink, arithmetic, the NIC's timers and the "
         "collective library. ideal runs textbook algorithms, for the study of a network alone"},
    {"gpus_per_host", RW_KEY_COUNT, AT(clos.host.gpus), 1, RW_MAX_GPUS_PER_HOST, .fallback = "1",
     .needs = OWN_HOSTS,
     .help = "The number of GPUs in each host. With a real fabric's cables, the default is one for "
             "each NIC"},
    {"nics_per_host", RW_KEY_COUNT, AT(clos.host.nics), 1, RW_MAX_GPUS_PER_HOST,
     .derived = "one per GPU", .needs = OWN_HOSTS,
     .help =
         "The number of NICs in each host. With fewer NICs than GPUs, consecutive GPUs share one"},
    {"ports_per_nic", RW_KEY_COUNT, AT(clos.ports_per_nic), 1, RW_MAX_NIC_PORTS, .fallback = "1",
     .needs = SHAPE,
     .help =
         "The number of ports of each NIC. Each is cabled to a different leaf, so 2 is dual-ToR"},
    {"planes", RW_KEY_COUNT, AT(clos.planes), 1, RW_MAX_NIC_PORTS, .fallback = "1", .needs = SHAPE,
     .help = "With 1, all ports of a NIC lead into one network. With ports_per_nic, port p leads "
             "into plane p, a network with its own leaves, spines and cores"},
    {"rails", RW_KEY_FLAG, AT(clos.rails), .fallback = "false", .needs = SHAPE,
     .help = "Whether the fabric is rail-optimised: NIC r of each host is cabled to the leaf of "
             "rail r. Otherwise all NICs of a host share leaves"},
    {"hosts_per_leaf", RW_KEY_COUNT, AT(clos.hosts_per_leaf), 1, RW_MAX_GPUS, .derived = "all",
     .needs = SHAPE,
     .help = "The number of hosts in a segment, which is the hosts that share leaves"},
    {"spines", RW_KEY_COUNT, AT(clos.spines), 0, RW_MAX_SWITCHES,
     .derived = "enough for no oversubscription", .needs = SHAPE | NO_RATIO,
     .help = "The number of spine switches in each plane of each pod. By default there are none if "
             "the fabric is one segment without rails"},
    {"oversubscription", RW_KEY_NODE, AT(oversubscription), .needs = HOSTS,
     .help = "A leaf's ratio of host bandwidth to uplink bandwidth, such as 3 or 1.5:1, in place "
             "of spines. The fabric gets the fewest spines that meet it, or a bigraph the fewest "
             "parallel cables"},
    {"links_per_spine", RW_KEY_COUNT, AT(clos.links_per_spine), 1, 4096, .fallback = "1",
     .needs = SHAPE | HAS_SPINES,
     .help = "The number of parallel cables from each leaf to each of its spines"},
    {"hosts_per_pod", RW_KEY_COUNT, AT(clos.hosts_per_pod), 1, RW_MAX_GPUS, .derived = "all",
     .needs = SHAPE,
     .help = "The number of hosts in a pod, which is the segments that share spines. A fabric with "
             "more hosts gets a tier of core switches"},
    {"spine_uplinks", RW_KEY_COUNT, AT(clos.spine_uplinks), 1, RW_MAX_SWITCHES,
     .derived = "as many as its cables down", .needs = SHAPE | HAS_CORES,
     .help = "The number of cables from each spine up to the core switches"},
    {"cores", RW_KEY_COUNT, AT(clos.cores), 1, RW_MAX_SWITCHES,
     .derived = "the fewest equal ones that fit site.chip, and at least 2",
     .needs = SHAPE | HAS_CORES, .help = "The number of core switches in each plane"},
    {"switches_per_side", RW_KEY_COUNT, AT(switches_per_side), 1, RW_MAX_SWITCHES / 2.0,
     .derived = "required for bigraph", .needs = HOSTS | BIGRAPH,
     .help = "The number of switches on each of the two sides of a bigraph"},
    {"host_link", RW_KEY_RATE, AT(host_link), RW_MIN_RATE, RW_MAX_RATE, .fallback = "400Gbps",
     .needs = LAYS_CABLES | UNRATED_HOST_CABLES,
     .help = "The rate of a cable from a NIC port to a switch"},
    {"fabric_link", RW_KEY_RATE, AT(fabric_link), RW_MIN_RATE, RW_MAX_RATE, .derived = "host_link",
     .needs = LAYS_CABLES | UNRATED_SWITCH_CABLES,
     .help = "The rate of a cable between two switches"},
    {"latency", RW_KEY_TIME, AT(latency), RW_MIN_LATENCY, RW_MAX_LATENCY,
     .derived = "5ns for each metre of the planned length, and at least 500ns",
     .needs = LAYS_CABLES, .help = "The one-way delay of each cable"},
    {"switch_latency", RW_KEY_TIME, AT(switch_latency), 0, RW_MAX_LATENCY, .fallback = "300ns",
     .needs = OWN_HARDWARE,
     .help = "The delay that each switch adds to a packet, apart from queueing and sending it"},
    {"nvlink", RW_KEY_RATE, AT(clos.host.nvlink), RW_MIN_RATE, 100.0 * RW_MAX_RATE,
     .derived = "the GPU's; for ideal 3600Gbps, or the topology's", .zero_word = "none",
     .needs = OWN_HARDWARE | LOCAL_LINKS,
     .help = "The NVLink rate of each GPU, in each direction. With none, the hosts have no NVLink"},
    {"nvlink_domain", RW_KEY_COUNT, AT(nvlink_domain), 1, RW_MAX_GPUS, .fallback = "host",
     .zero_word = "host", .needs = OWN_HARDWARE,
     .help =
         "The number of consecutive GPUs that NVLink joins: whole hosts, as with 72 for an NVL72 "
         "rack, or an equal part of a host. The last domain may be partly filled"},
    {"nvswitch", RW_KEY_FLAG, AT(nvswitch), .derived = "by the GPU",
     .help = "Whether NVSwitches join a host's GPUs. If they are joined pair by pair, a collective "
             "on some of them gets only the links between those, and there is no NVLS"},
    {"nvlink_latency", RW_KEY_TIME, AT(clos.host.latency), 0, RW_MAX_LATENCY, .fallback = "50ns",
     .needs = OWN_HARDWARE | LOCAL_LINKS,
     .help = "The one-way delay between two GPUs of a host or of an NVLink domain"},
    {"pcie", RW_KEY_RATE, AT(clos.host.pcie), RW_MIN_RATE, 100.0 * RW_MAX_RATE,
     .derived = "1.28 x the NIC's rate", .needs = OWN_HARDWARE,
     .help = "The rate of each PCIe link in a host, in each direction. A value below the NIC's "
             "rate limits the NIC"},
    {"pcie_switches", RW_KEY_COUNT, AT(clos.host.pcie_switches), 1, RW_MAX_GPUS_PER_HOST,
     .fallback = "none", .zero_word = "none", .needs = OWN_HOSTS | SEVERAL_GPUS,
     .help = "Simulates contention on each host's PCIe tree, with the GPUs and NICs divided among "
             "this many PCIe switches"},
    {"links", RW_KEY_NODE, AT(links), .needs = DESCRIBED | LISTED,
     .help = "The cables of a custom topology, as a list of [a, b], [a, b, rate] or [a, b, rate, "
             "latency]. A name gpuN is a host with one GPU, and any other is a switch"},
    {"add_links", RW_KEY_NODE, AT(add_links),
     .help = "A list of cables to add between the devices of any fabric, written as in links"},
    {"remove_links", RW_KEY_NODE, AT(remove_links),
     .help = "A list of [a, b]. Each takes one cable between those two devices out of the fabric"},
};

const rw_key_table rw_fabric_keys = {"fabric", keys, RW_LENGTH(keys), traits};

/* Narrows a derived count to 32 bits. One past the limit stays past it, so the generator refuses
 * it. */
static uint32_t capped(uint64_t count) {
    return (uint32_t)RW_MIN(count, RW_MAX_CABLES + 1ULL);
}

static bool adds_links(const rw_fabric_settings *s) {
    return s->add_links && s->add_links->count;
}

static rw_status count_nics(rw_fabric_settings *s, rw_diag *diag) {
    const rw_section *section = &s->section;
    rw_clos *c = &s->clos;
    if (!c->host.nics)
        c->host.nics = c->host.gpus;
    c->host.pcie_switches = c->host.gpus > 1 ? c->host.pcie_switches : 0;
    if (c->host.pcie_switches > c->host.gpus)
        return rw_fail_at(diag, rw_where_given(section, "pcie_switches"),
                          "pcie_switches is above the %u GPUs of a host; use at most that many",
                          c->host.gpus);
    if (c->host.nics > c->host.gpus)
        return rw_fail_at(diag, rw_where_given(section, "nics_per_host"),
                          "nics_per_host is %u, above the %u GPUs of a host; for more bandwidth "
                          "raise ports_per_nic",
                          c->host.nics, c->host.gpus);
    return RW_OK;
}

static rw_status shape_planes(rw_fabric_settings *s, rw_diag *diag) {
    const rw_section *section = &s->section;
    rw_clos *c = &s->clos;
    if (c->planes > 1 && !rw_given(section, "planes"))
        c->planes = c->ports_per_nic;
    if (c->planes != 1 && c->planes != c->ports_per_nic)
        return rw_fail_at(diag, rw_where_given(section, "planes"),
                          "planes is %u; it must be 1, or equal ports_per_nic, which is %u",
                          c->planes, c->ports_per_nic);
    return RW_OK;
}

static rw_uplink_steps spine_steps(const rw_fabric_settings *s, uint32_t hosts) {
    const rw_clos *c = &s->clos;
    return (rw_uplink_steps){(double)hosts * (c->rails ? 1 : c->host.nics) * (double)s->host_link,
                             (double)s->fabric_link * c->links_per_spine, "spine", "spines"};
}

/* The fewest spines in a plane for which a leaf with `hosts` hosts is not oversubscribed. */
static uint32_t spines_for(const rw_fabric_settings *s, uint32_t hosts) {
    rw_uplink_steps steps = spine_steps(s, hosts);
    double wanted = steps.down / steps.step + (1 - 1e-9);
    return capped((uint64_t)RW_MAX(wanted, 1));
}

/* A topology's default number of spines is meant for full leaves. With few hosts most are idle, and
 * yet count in a plan's cost and power. */
static void warn_of_idle_spines(const rw_fabric_settings *s, rw_diag *diag) {
    const rw_clos *c = &s->clos;
    uint32_t hosts = RW_MIN(c->hosts, c->hosts_per_leaf), needed = spines_for(s, hosts);
    if (c->spines > 2 * needed)
        rw_warn(diag, rw_where_given(&s->section, "hosts"),
                "most spines are idle: '%s' builds %u%s by default, and leaves with %u host%s can "
                "fill only %u; set fabric.spines=%u for a 1:1 fabric",
                topologies[s->topology].name, c->spines, c->planes > 1 ? " in each plane" : "",
                hosts, hosts == 1 ? "" : "s", needed, needed);
}

static rw_status shape_pods(rw_fabric_settings *s, rw_diag *diag) {
    const rw_section *section = &s->section;
    rw_clos *c = &s->clos;
    if (!c->hosts_per_leaf)
        c->hosts_per_leaf = c->hosts_per_pod ? RW_MIN(c->hosts, c->hosts_per_pod) : c->hosts;
    if (!c->hosts_per_pod)
        c->hosts_per_pod = c->hosts;
    if (c->hosts > c->hosts_per_pod && c->hosts_per_pod % c->hosts_per_leaf)
        return rw_fail_at(
            diag,
            rw_where_given(section,
                           rw_given(section, "hosts_per_pod") ? "hosts_per_pod" : "hosts_per_leaf"),
            "a pod of %u hosts is not whole segments of %u; make hosts_per_pod a multiple of "
            "hosts_per_leaf",
            c->hosts_per_pod, c->hosts_per_leaf);
    bool lone_segment = c->hosts <= c->hosts_per_leaf && !c->rails;
    if (lone_segment && c->spines && rw_given(section, "spines"))
        rw_warn(diag, rw_where_given(section, "spines"),
                "spines has no effect, since all hosts share their leaves; set hosts_per_leaf");
    if (rw_given(section, "spines"))
        return RW_OK;
    if (s->oversubscription && !lone_segment)
        return rw_meet_ratio(s, spine_steps(s, RW_MIN(c->hosts, c->hosts_per_leaf)), &c->spines,
                             diag);
    if (s->oversubscription)
        rw_warn(diag, s->oversubscription->where,
                "oversubscription has no effect, since all hosts share their leaves; set "
                "hosts_per_leaf");
    if (lone_segment || !c->spines)
        c->spines = lone_segment ? 0 : spines_for(s, c->hosts_per_leaf);
    warn_of_idle_spines(s, diag);
    return RW_OK;
}

static rw_status generate(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    rw_clos *c = &s->clos;
    RW_TRY(rw_require(&s->section, "hosts", "128", diag));
    RW_TRY(count_nics(s, diag));
    RW_TRY(shape_planes(s, diag));
    RW_TRY(shape_pods(s, diag));
    RW_TRY(rw_shape_cores(s, topologies[s->topology].pod_uplinks, diag));
    for (int tier = 0; tier < RW_TIERS; tier++) {
        c->down[tier] = (rw_link){tier == RW_LEAF ? s->host_link : s->fabric_link, s->latency, 0};
        c->switch_latency[tier] = s->switch_latency;
    }
    bool joins_switches = c->spines || adds_links(s);
    if (!joins_switches && s->fabric_link != s->host_link && rw_given(&s->section, "fabric_link"))
        rw_warn(diag, rw_where_given(&s->section, "fabric_link"),
                "fabric_link has no effect, since it needs a fabric with spines");
    s->fabric_link = joins_switches ? s->fabric_link : s->host_link;
    return rw_clos_build(c, fabric, rw_where_given(&s->section, "hosts"), diag);
}

static rw_status build_bigraph(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    RW_TRY(rw_require(&s->section, "hosts", "8", diag));
    RW_TRY(rw_require(&s->section, "switches_per_side", "4", diag));
    RW_TRY(count_nics(s, diag));
    rw_bigraph bigraph = {s->clos.hosts,
                          s->clos.host,
                          s->switches_per_side,
                          {s->host_link, s->latency, 0},
                          {s->fabric_link, s->latency, 0},
                          s->switch_latency,
                          0};
    if (s->oversubscription) {
        rw_uplink_steps steps = {(double)rw_bigraph_nics_per_switch(&bigraph) *
                                     (double)s->host_link,
                                 (double)s->fabric_link * s->switches_per_side,
                                 "cable to each opposite switch", "cables to each opposite switch"};
        RW_TRY(rw_meet_ratio(s, steps, &bigraph.parallel_cables, diag));
    }
    return rw_bigraph_build(&bigraph, fabric, rw_where_given(&s->section, "hosts"), diag);
}

static rw_status preset_hosts(rw_fabric_settings *s, const char *defaults, rw_diag *diag) {
    RW_TRY(rw_section_preset(&s->section, "nvlink=3600Gbps", diag));
    RW_TRY(rw_section_preset(&s->section, defaults, diag));
    if (rw_gpu_at(s->gpu)->nvlink && !rw_given(&s->section, "nvlink"))
        s->clos.host.nvlink = rw_gpu_at(s->gpu)->nvlink;
    return RW_OK;
}

/* Gives the built hosts their PCIe, and returns the traits that follow from them. */
static uint32_t settle_hosts(rw_fabric_settings *s, rw_fabric *fabric) {
    if (!rw_given(&s->section, "pcie"))
        fabric->host.pcie = RW_MAX(fabric->host.pcie, rw_gpu_at(s->gpu)->pcie);
    s->clos.host.pcie = fabric->host.pcie;
    return OWN_HARDWARE | LAYS_CABLES | (fabric->host.gpus > 1 ? SEVERAL_GPUS | LOCAL_LINKS : 0) |
           (s->nvlink_domain > 1 ? LOCAL_LINKS : 0);
}

/* The settings take what was inferred, so that the saved scenario states it. */
static rw_status adopt_cabling(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    const rw_rate *assumed = fabric->cabling->assumed_rates;
    s->clos.host = fabric->host;
    RW_TRY(count_nics(s, diag));
    fabric->host.pcie_switches = s->clos.host.pcie_switches;
    s->host_link = assumed[0] ? assumed[0] : s->host_link;
    s->fabric_link = assumed[1] ? assumed[1] : s->fabric_link ? s->fabric_link : s->host_link;
    rw_section_settle(&s->section,
                      CABLED | OWN_HOSTS | settle_hosts(s, fabric) |
                          (assumed[0] || adds_links(s) ? UNRATED_HOST_CABLES : 0) |
                          (assumed[1] || adds_links(s) ? UNRATED_SWITCH_CABLES : 0),
                      diag);
    return RW_OK;
}

static rw_status read_file(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    rw_section *section = &s->section;
    RW_TRY(preset_hosts(s, "", diag));
    rw_cabling_options options = {
        s->host_names, s->nic_names,
        s->clos.host,  {rw_given(section, "host_link") ? s->host_link : 0, s->fabric_link},
        s->latency,    s->switch_latency};
    bool is_cabling = false;
    options.host.gpus = rw_given(section, "gpus_per_host") ? options.host.gpus : 0;
    RW_TRY(rw_read_cabling(s->file, &options, fabric, &is_cabling, diag));
    if (is_cabling)
        return adopt_cabling(s, fabric, diag);
    s->fabric_link = s->fabric_link ? s->fabric_link : s->host_link;
    rw_section_settle(section, (adds_links(s) ? LAYS_CABLES : 0) | UNRATED_CABLES, diag);
    return rw_read_topology_file(s->file, rw_where_given(section, "file"), fabric, diag);
}

static rw_status build(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    rw_section *section = &s->section;
    if (s->file)
        return read_file(s, fabric, diag);
    if (s->links && !rw_given(section, "topology") && !rw_given(section, "hosts"))
        return rw_fail_at(diag, s->links->where, "links describes a graph; add 'topology: custom'");
    uint32_t kind = topologies[s->topology].traits;
    s->is_clos = kind & CLOS;
    RW_TRY(preset_hosts(s, topologies[s->topology].defaults, diag));
    if (!s->fabric_link)
        s->fabric_link = s->host_link;
    RW_TRY(kind & CLOS      ? generate(s, fabric, diag)
           : kind & BIGRAPH ? build_bigraph(s, fabric, diag)
                            : rw_build_listed_fabric(s, fabric, diag));
    rw_section_settle(section,
                      DESCRIBED | UNRATED_CABLES | kind | settle_hosts(s, fabric) |
                          (kind & GENERATED ? OWN_HOSTS : 0) | (s->clos.spines ? HAS_SPINES : 0) |
                          (s->clos.cores ? HAS_CORES : 0) | (s->oversubscription ? 0 : NO_RATIO),
                      diag);
    return RW_OK;
}

rw_status rw_read_fabric(const rw_node *map, rw_fabric_settings *s, rw_fabric *fabric,
                         rw_arena *arena, rw_diag *diag) {
    RW_TRY(rw_section_read(&s->section, &rw_fabric_keys, s, map, map->where, arena, diag));
    /* Version 0.1.0 saved its scenarios without a GPU, and ran them all on this one. */
    if (map->is_own)
        RW_TRY(rw_section_preset(&s->section, "gpu=ideal", diag));
    RW_TRY(rw_read_ratio(s, diag));
    RW_TRY(build(s, fabric, diag));
    RW_TRY(rw_change_links(s, fabric, diag));
    fabric->gpu = rw_gpu_at(s->gpu);
    return rw_shape_domains(s, fabric, diag);
}
