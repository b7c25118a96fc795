#include "fabric/fabric.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/cabling/cabling.h"

static rw_status check_limit(double count, double limit, const char *what, rw_where where,
                             rw_diag *diag) {
    if (count > limit)
        return rw_fail_at(diag, where, "this fabric has %.0f %s, over the limit of %.0f; shrink it",
                          count, what, limit);
    return RW_OK;
}

rw_status rw_check_fabric_size(double gpus, double switches, double cables, rw_where where,
                               rw_diag *diag) {
    RW_TRY(check_limit(gpus, RW_MAX_GPUS, "GPUs", where, diag));
    RW_TRY(check_limit(switches, RW_MAX_SWITCHES, "switches", where, diag));
    return check_limit(cables, RW_MAX_CABLES, "cables", where, diag);
}

rw_status rw_check_design_size(const rw_fabric *fabric, double devices, double cables,
                               rw_where where, rw_diag *diag) {
    if (fabric->is_design && (devices > RW_MAX_DESIGN_DEVICES || cables > RW_MAX_DESIGN_CABLES))
        return rw_fail_at(diag, where,
                          "this plan has %.0f devices and %.0f cables, and the limits are %d and "
                          "%d; plan a part of it",
                          devices, cables, RW_MAX_DESIGN_DEVICES, RW_MAX_DESIGN_CABLES);
    return RW_OK;
}

void rw_fabric_set_hosts(rw_fabric *fabric, uint32_t hosts, rw_host_design design) {
    assert(design.gpus && design.nics && (uint64_t)hosts * design.gpus <= RW_MAX_GPUS);
    fabric->host = design;
    fabric->hosts = hosts;
    fabric->gpus = hosts * design.gpus;
    fabric->nics = hosts * design.nics;
}

rw_status rw_fabric_add_switch(rw_fabric *fabric, const char *name, rw_time latency,
                               rw_diag *diag) {
    rw_switch added = {rw_arena_copy(&fabric->names, name, strlen(name)), latency, 0};
    return added.name && RW_PUSH(fabric->switches, added) ? RW_OK : rw_fail_memory(diag);
}

rw_status rw_fabric_add_numbered_switch(rw_fabric *fabric, const char *prefix, uint32_t number,
                                        rw_time latency, rw_diag *diag) {
    char name[32];
    (void)snprintf(name, sizeof name, "%s%u", prefix, number);
    return rw_fabric_add_switch(fabric, name, latency, diag);
}

rw_status rw_fabric_add_cable(rw_fabric *fabric, uint32_t a, uint32_t b, rw_link link,
                              rw_diag *diag) {
    assert(a != b && a < rw_device_count(fabric) && b < rw_device_count(fabric));
    return RW_PUSH(fabric->cables, (rw_cable){{a, b}, link}) ? RW_OK : rw_fail_memory(diag);
}

/* Fills `ports` and `first_port` by a counting sort. A device's ports follow the order in which its
 * cables were added. */
static void assign_ports(rw_fabric *fabric) {
    uint32_t *first = fabric->first_port;
    for (size_t c = 0; c < fabric->cables.count; c++)
        for (int end = 0; end < 2; end++)
            first[fabric->cables.items[c].ends[end]]++;
    for (uint32_t device = 1; device <= rw_device_count(fabric); device++)
        first[device] += first[device - 1];
    for (uint32_t c = (uint32_t)fabric->cables.count; c-- > 0;) {
        const uint32_t *ends = fabric->cables.items[c].ends;
        uint32_t a = --first[ends[0]], b = --first[ends[1]];
        fabric->ports[a] = (rw_port){ends[0], c, b};
        fabric->ports[b] = (rw_port){ends[1], c, a};
    }
}

/* Sets each switch's tier by a breadth-first search from all NICs at once. */
static rw_status find_tiers(rw_fabric *fabric, rw_diag *diag) {
    uint32_t *queue = RW_NEW(uint32_t, rw_device_count(fabric)), count = 0;
    if (!queue)
        return rw_fail_memory(diag);
    for (; count < fabric->nics; count++)
        queue[count] = count;
    for (uint32_t next = 0; next < count; next++) {
        uint32_t device = queue[next];
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
            uint32_t peer = rw_peer_device(fabric, p);
            if (peer < fabric->nics || rw_device_tier(fabric, peer))
                continue;
            fabric->switches.items[peer - fabric->nics].tier = rw_device_tier(fabric, device) + 1;
            queue[count++] = peer;
        }
    }
    free(queue);
    return RW_OK;
}

/* PCIe Gen5 x16 carries 512 Gb/s for a NIC of 400, and the default keeps that ratio. */
static rw_rate ample_pcie(const rw_fabric *fabric) {
    rw_rate fastest = fabric->cables.count ? 0 : 400 * RW_GBPS;
    for (uint32_t nic = 0; nic < fabric->nics; nic++)
        for (uint32_t p = fabric->first_port[nic]; p < fabric->first_port[nic + 1]; p++)
            fastest = RW_MAX(fastest, rw_port_link(fabric, p)->rate * rw_ports_of(fabric, nic));
    return RW_MAX(fastest / 25 * 32, RW_MIN_RATE);
}

/* NCCL leaves out a NIC whose port is down, and gives its GPU the nearest other. NICs whose numbers
 * differ only in low bits are taken to be near, as those on one PCIe switch are. */
static void choose_stand_ins(rw_fabric *fabric, uint32_t first) {
    uint32_t wards[RW_MAX_GPUS_PER_HOST] = {0}, count = fabric->host.nics;
    for (uint32_t nic = 0; nic < count; nic++) {
        uint32_t best = nic, least = RW_NONE;
        for (uint32_t other = 0; other < count && !rw_ports_of(fabric, first + nic); other++) {
            uint32_t cost = wards[other] * 2 * RW_MAX_GPUS_PER_HOST + (nic ^ other);
            if (rw_ports_of(fabric, first + other) && cost < least) {
                least = cost;
                best = other;
            }
        }
        wards[best] += best != nic;
        fabric->stand_ins[first + nic] = first + best;
    }
}

/* False when memory is short. */
static bool find_stand_ins(rw_fabric *fabric) {
    uint32_t nic = 0;
    free(fabric->stand_ins);
    fabric->stand_ins = NULL;
    while (nic < fabric->nics && rw_ports_of(fabric, nic))
        nic++;
    if (nic == fabric->nics || fabric->host.nics == 1 || !fabric->cables.count)
        return true;
    fabric->stand_ins = RW_NEW(uint32_t, fabric->nics);
    for (uint32_t host = 0; fabric->stand_ins && host < fabric->hosts; host++)
        choose_stand_ins(fabric, host * fabric->host.nics);
    return fabric->stand_ins != NULL;
}

rw_status rw_fabric_finish(rw_fabric *fabric, rw_where defined_at, rw_diag *diag) {
    fabric->ports = RW_NEW(rw_port, rw_port_count(fabric));
    fabric->first_port = RW_NEW(uint32_t, rw_device_count(fabric) + 1);
    if (!fabric->ports || !fabric->first_port)
        return rw_fail_memory(diag);
    assign_ports(fabric);
    assert(fabric->first_port[0] == 0 &&
           fabric->first_port[rw_device_count(fabric)] == rw_port_count(fabric));
    for (uint32_t nic = 0; nic < fabric->nics; nic++) {
        rw_name_buffer name;
        if (rw_ports_of(fabric, nic) > RW_MAX_NIC_PORTS)
            return rw_fail_at(
                diag, defined_at, "%s has %u cables, and a NIC takes at most %d; is it a switch?",
                rw_device_name(fabric, nic, &name), rw_ports_of(fabric, nic), RW_MAX_NIC_PORTS);
    }
    if (!find_stand_ins(fabric))
        return rw_fail_memory(diag);
    if (!fabric->host.pcie)
        fabric->host.pcie = ample_pcie(fabric);
    fabric->nvlink_domain = fabric->host.nvlink ? fabric->host.gpus : 1;
    return find_tiers(fabric, diag);
}

void rw_fabric_free(rw_fabric *fabric) {
    free(fabric->switches.items);
    free(fabric->cables.items);
    free(fabric->nvlinks);
    free(fabric->ports);
    free(fabric->first_port);
    free(fabric->gpu_of_node.items);
    free(fabric->stand_ins);
    rw_cabling_free(fabric->cabling);
    rw_arena_free(&fabric->names);
    *fabric = (rw_fabric){0};
}

const char *rw_device_name(const rw_fabric *fabric, uint32_t device, rw_name_buffer *buffer) {
    if (device >= fabric->nics)
        return fabric->switches.items[device - fabric->nics].name;
    if (fabric->cabling)
        return fabric->cabling->nic_names[device];
    (void)snprintf(buffer->text, sizeof buffer->text, "gpu%u", rw_first_gpu_of_nic(fabric, device));
    return buffer->text;
}

rw_gpu_label rw_gpu_name(const rw_fabric *fabric, uint32_t gpu) {
    rw_gpu_label name = {""};
    if (fabric->cabling)
        rw_append(name.text, sizeof name.text, "%.63s/",
                  fabric->cabling->host_names[rw_host_of_gpu(fabric, gpu)]);
    rw_append(name.text, sizeof name.text, "gpu%u",
              fabric->cabling ? gpu % fabric->host.gpus : gpu);
    return name;
}

rw_rate rw_port_rate(const rw_fabric *fabric, uint32_t port) {
    const rw_cable *cable = &fabric->cables.items[fabric->ports[port].cable];
    rw_rate rate = cable->link.rate;
    for (int end = 0; end < 2; end++)
        if (cable->ends[end] < fabric->nics)
            rate = RW_MIN(rate, fabric->host.pcie / rw_ports_of(fabric, cable->ends[end]));
    return RW_MAX(rate, RW_MIN_RATE);
}

rw_rate rw_nic_rate(const rw_fabric *fabric, uint32_t nic) {
    rw_rate rate = 0;
    for (uint32_t p = fabric->first_port[nic]; p < fabric->first_port[nic + 1]; p++)
        rate += rw_port_rate(fabric, p);
    return rate;
}

rw_time rw_port_delay(const rw_fabric *fabric, uint32_t port) {
    uint32_t peer = rw_peer_device(fabric, port);
    rw_time inside = peer < fabric->nics ? 0 : fabric->switches.items[peer - fabric->nics].latency;
    return rw_port_link(fabric, port)->latency + inside;
}

rw_rate rw_local_rate(const rw_fabric *fabric, uint32_t gpu, uint32_t other_gpu) {
    if (rw_share_nvlink(fabric, gpu, other_gpu))
        return RW_MIN(rw_gpu_link_rate(fabric, gpu), rw_gpu_link_rate(fabric, other_gpu));
    return rw_nic_of_gpu(fabric, gpu) == rw_nic_of_gpu(fabric, other_gpu) ? fabric->host.pcie : 0;
}

rw_time rw_local_latency(const rw_fabric *fabric, uint32_t gpu, uint32_t other_gpu) {
    return fabric->nvlinks ? fabric->nvlinks[gpu].latency + fabric->nvlinks[other_gpu].latency
                           : fabric->host.latency;
}
