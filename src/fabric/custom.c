#include "fabric/custom.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "base/suggest.h"
#include "fabric/cabling/cabling.h"

/* The N of a name such as "gpuN", capped at RW_MAX_GPUS; RW_NONE if the name has another form. */
static uint32_t number_after(const char *prefix, const char *name) {
    if (strncasecmp(name, prefix, strlen(prefix)) != 0)
        return RW_NONE;
    const char *digits = name + strlen(prefix);
    if (!*digits || digits[strspn(digits, "0123456789")])
        return RW_NONE;
    unsigned long long number = strtoull(digits, NULL, 10);
    return (uint32_t)RW_MIN(number, RW_MAX_GPUS);
}

uint32_t rw_gpu_named(const char *name) {
    return number_after("gpu", name);
}

static rw_status fail_unknown_device(const rw_fabric *fabric, const char *name, rw_where where,
                                     rw_diag *diag) {
    uint32_t host = number_after("host", name), each = fabric->host.gpus;
    if (host < fabric->hosts && each == 1)
        return rw_fail_at(diag, where, "a scenario names a host by its GPU; for %.60s write gpu%u",
                          name, host);
    if (host < fabric->hosts)
        return rw_fail_at(
            diag, where,
            "a scenario names a host's NIC by its GPU; for %.60s write one of gpu%u to gpu%u", name,
            host * each, (host + 1) * each - 1);
    rw_suggestion suggestion = {.typed = name};
    rw_suggestion_offer(&suggestion, "gpu0");
    for (size_t i = 0; i < fabric->switches.count; i++)
        rw_suggestion_offer(&suggestion, fabric->switches.items[i].name);
    return rw_fail_at(diag, where, "the fabric has GPUs 0 to %u and no device '%.60s'; %s",
                      fabric->gpus - 1, name, rw_suggestion_advice(&suggestion));
}

/* A host's own name comes before "gpuN", since operators call hosts gpu01 too. */
static rw_status find_cabled_device(const rw_fabric *fabric, const char *name, rw_where where,
                                    uint32_t *device, rw_diag *diag) {
    const char *const *nics = fabric->cabling->nic_names;
    uint32_t host = rw_cabled_host_named(fabric->cabling, name), each = fabric->host.nics;
    *device = host != RW_NONE ? host * each : rw_cabled_device_named(fabric, name);
    if (host != RW_NONE && each > 1)
        return rw_fail_at(diag, where, "%.60s has %u NICs; name one, from %.100s to %.100s", name,
                          each, nics[*device], nics[*device + each - 1]);
    if (*device == RW_NONE && rw_gpu_named(name) < fabric->gpus)
        *device = rw_own_nic(fabric, rw_gpu_named(name));
    if (*device != RW_NONE)
        return RW_OK;
    rw_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < fabric->switches.count; i++)
        rw_suggestion_offer(&suggestion, fabric->switches.items[i].name);
    for (uint32_t nic = 0; nic < fabric->nics; nic += strchr(name, '/') ? 1 : each)
        rw_suggestion_offer(
            &suggestion, strchr(name, '/') ? nics[nic] : fabric->cabling->host_names[nic / each]);
    return rw_fail_at(diag, where, "the fabric has no device or port '%.60s'; %s", name,
                      rw_suggestion_advice(&suggestion));
}

rw_status rw_device_named(const rw_fabric *fabric, const char *name, rw_where where,
                          uint32_t *device, rw_diag *diag) {
    if (fabric->cabling)
        return find_cabled_device(fabric, name, where, device, diag);
    uint32_t gpu = rw_gpu_named(name);
    if (gpu < fabric->gpus) {
        *device = rw_own_nic(fabric, gpu);
        return RW_OK;
    }
    for (*device = fabric->nics; *device < rw_device_count(fabric); ++*device)
        if (strcasecmp(name, fabric->switches.items[*device - fabric->nics].name) == 0)
            return RW_OK;
    return fail_unknown_device(fabric, name, where, diag);
}

/* The only NIC of the named host that has a cable to the named device, or else RW_NONE. */
static uint32_t only_nic_at(const rw_fabric *fabric, const char *host_name, const char *far_name) {
    uint32_t host = rw_cabled_host_named(fabric->cabling, host_name), found = RW_NONE;
    uint32_t far = rw_cabled_device_named(fabric, far_name), each = fabric->host.nics;
    uint32_t far_port = rw_cabled_port_named(fabric, far_name);
    if (host == RW_NONE)
        return RW_NONE;
    for (uint32_t p = fabric->first_port[(size_t)host * each];
         p < fabric->first_port[(size_t)(host + 1) * each]; p++) {
        if (far_port != RW_NONE ? fabric->ports[p].peer != far_port
                                : rw_peer_device(fabric, p) != far)
            continue;
        if (found != RW_NONE && found != fabric->ports[p].device)
            return RW_NONE;
        found = fabric->ports[p].device;
    }
    return found;
}

rw_status rw_link_named(const rw_fabric *fabric, const char *a, const char *b, rw_where where,
                        rw_named_link *link, rw_diag *diag) {
    const char *names[2] = {a, b};
    link->cable = RW_NONE;
    for (int end = 0; end < 2; end++) {
        link->devices[end] =
            fabric->cabling ? only_nic_at(fabric, names[end], names[!end]) : RW_NONE;
        if (link->devices[end] == RW_NONE)
            RW_TRY(rw_device_named(fabric, names[end], where, &link->devices[end], diag));
    }
    for (int end = 0; end < 2 && fabric->cabling; end++) {
        uint32_t port = rw_cabled_port_named(fabric, names[end]);
        /* A NIC may have the name of its first port, and then stands for all of them. */
        if (port != RW_NONE && rw_peer_device(fabric, port) == link->devices[!end])
            link->cable = fabric->ports[port].cable;
        else if (port != RW_NONE && link->devices[end] >= fabric->nics)
            return rw_fail_at(
                diag, where, "the cable in %.100s does not lead to %.100s, but to %.100s",
                names[end], names[!end],
                rw_device_name(fabric, rw_peer_device(fabric, port), &(rw_name_buffer){""}));
    }
    return RW_OK;
}

static rw_status count_hosts(const rw_custom *custom, uint32_t *hosts, rw_diag *diag) {
    for (size_t i = 0; i < 2 * custom->cable_count; i++) {
        const rw_named_cable *cable = &custom->cables[i / 2];
        uint32_t gpu = rw_gpu_named(cable->ends[i % 2]);
        if (gpu == RW_MAX_GPUS)
            return rw_fail_at(diag, cable->where, "%.60s is past the limit of %d GPUs",
                              cable->ends[i % 2], RW_MAX_GPUS);
        if (gpu != RW_NONE)
            *hosts = RW_MAX(*hosts, gpu + 1);
    }
    return RW_OK;
}

typedef struct {
    const rw_custom *custom;
    rw_fabric *fabric;
    rw_names switches;
    rw_diag *diag;
} builder;

/* Adds a switch when its name is new. */
static rw_status find_device(builder *b, const char *name, rw_where where, uint32_t *device) {
    *device = rw_gpu_named(name);
    if (*device != RW_NONE)
        return RW_OK;
    const rw_name *entry = rw_names_add(&b->switches, 0, name, rw_device_count(b->fabric));
    if (!entry)
        return rw_fail_memory(b->diag);
    *device = entry->value;
    if (*device < rw_device_count(b->fabric))
        return RW_OK;
    if (b->fabric->switches.count == RW_MAX_SWITCHES)
        return rw_fail_at(b->diag, where, "over the limit of %d switches", RW_MAX_SWITCHES);
    return rw_fabric_add_switch(b->fabric, name, b->custom->switch_latency, b->diag);
}

static rw_status add_cables(builder *b) {
    for (size_t i = 0; i < b->custom->cable_count; i++) {
        const rw_named_cable *cable = &b->custom->cables[i];
        uint32_t ends[2];
        for (int end = 0; end < 2; end++)
            RW_TRY(find_device(b, cable->ends[end], cable->where, &ends[end]));
        if (ends[0] == ends[1])
            return rw_fail_at(b->diag, cable->where,
                              "this link joins %.60s to itself; name two different devices",
                              cable->ends[0]);
        RW_TRY(rw_fabric_add_cable(b->fabric, ends[0], ends[1], cable->link, b->diag));
    }
    return RW_OK;
}

static void warn_of_unconnected_devices(const rw_fabric *fabric, rw_where where, rw_diag *diag) {
    rw_name_buffer name;
    for (uint32_t nic = 0; nic < fabric->nics; nic++)
        if (!rw_ports_of(fabric, nic)) {
            rw_warn(diag, where, "gpu%u has no link; GPUs are numbered from 0 without gaps", nic);
            break;
        }
    for (uint32_t device = fabric->nics; device < rw_device_count(fabric); device++)
        if (rw_ports_of(fabric, device) == 1)
            rw_warn(diag, where, "switch '%.60s' has one link and carries nothing; is it misspelt?",
                    rw_device_name(fabric, device, &name));
}

rw_status rw_custom_build(const rw_custom *custom, rw_fabric *fabric, rw_where where,
                          rw_diag *diag) {
    uint32_t hosts = 0;
    RW_TRY(count_hosts(custom, &hosts, diag));
    if (!hosts)
        return rw_fail_at(diag, where, "no link reaches a host; name hosts gpu0, gpu1 and so on");
    RW_TRY(rw_check_design_size(fabric, hosts, (double)custom->cable_count, where, diag));
    rw_fabric_set_hosts(fabric, hosts, custom->host);
    builder b = {.custom = custom, .fabric = fabric, .diag = diag};
    rw_status status = add_cables(&b);
    rw_names_free(&b.switches);
    RW_TRY(status);
    RW_TRY(rw_fabric_finish(fabric, where, diag));
    warn_of_unconnected_devices(fabric, where, diag);
    return RW_OK;
}
