#include "scenario/nvlink_keys.h"

static rw_status size_domains(const rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    uint32_t size = s->nvlink_domain, per_host = fabric->host.gpus;
    rw_where where = rw_where_given(&s->section, "nvlink_domain");
    if (size < fabric->gpus && size % per_host && per_host % size)
        return rw_fail_at(diag, where,
                          "an NVLink domain of %u GPUs is neither whole hosts of %u nor an equal "
                          "part of one; check gpus_per_host, which is 4 in an NVL72 rack",
                          size, per_host);
    if (size > 1 && !fabric->host.nvlink)
        rw_warn(diag, where, "nvlink_domain has no effect, since nvlink is none");
    if (size == 1 && per_host > 1)
        fabric->host.nvlink = 0;
    fabric->nvlink_domain = fabric->host.nvlink ? RW_MIN(size, fabric->gpus) : 1;
    return RW_OK;
}

static rw_status join_gpus(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    rw_where where = rw_where_given(&s->section, "nvswitch");
    s->spans_hosts = rw_hosts_per_domain(fabric) > 1;
    if (!rw_given(&s->section, "nvswitch"))
        s->nvswitch = fabric->gpu->nvswitch || s->spans_hosts;
    if (s->spans_hosts && !s->nvswitch)
        return rw_fail_at(diag, where,
                          "only NVLink switches can join a domain of %u GPUs across hosts of %u; "
                          "set nvswitch to true, or leave out nvlink_domain",
                          s->nvlink_domain, fabric->host.gpus);
    fabric->is_pairwise = !s->nvswitch;
    if (fabric->is_pairwise && (uint64_t)fabric->gpus * fabric->nvlink_domain > RW_MAX_PAIR_LINKS)
        return rw_fail_at(diag, where,
                          "joining each of %u GPUs to %u others takes over the limit of %d links; "
                          "set nvswitch to true, or shrink the fabric",
                          fabric->gpus, fabric->nvlink_domain - 1, RW_MAX_PAIR_LINKS);
    return RW_OK;
}

static bool domains_share_a_nic(const rw_fabric *fabric) {
    uint32_t size = fabric->nvlink_domain;
    for (uint32_t gpu = size; fabric->host.nvlink && gpu < fabric->host.gpus; gpu += size)
        if (rw_nic_of_gpu(fabric, gpu) == rw_nic_of_gpu(fabric, gpu - 1))
            return true;
    return false;
}

/* GPUs that share a NIC but no NVLink, as cards that are bridged in pairs do, talk over PCIe. Only
 * the PCIe tree keeps that traffic apart from NVLink's. */
static rw_status require_pcie_tree(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    if (fabric->host.pcie_switches || !domains_share_a_nic(fabric))
        return RW_OK;
    if (rw_given(&s->section, "pcie_switches"))
        return rw_fail_at(diag, rw_where_given(&s->section, "pcie_switches"),
                          "GPUs of two NVLink domains share a NIC, and so talk over PCIe; set "
                          "pcie_switches to their number, such as %u",
                          fabric->host.nics);
    s->clos.host.pcie_switches = fabric->host.pcie_switches = fabric->host.nics;
    return RW_OK;
}

rw_status rw_shape_domains(rw_fabric_settings *s, rw_fabric *fabric, rw_diag *diag) {
    if (s->nvlink_domain && (!s->file || fabric->cabling))
        RW_TRY(size_domains(s, fabric, diag));
    RW_TRY(join_gpus(s, fabric, diag));
    return require_pcie_tree(s, fabric, diag);
}
