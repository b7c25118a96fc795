#include "lab/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "plan/loading.h"
#include "plan/naming.h"

/* Two prefixes that RFC 5737 keeps out of real networks: 192.0.2.0/24 and 203.0.113.0/24. */
#define MANAGEMENT_SUBNET 0xc0000200U
#define OTHER_MANAGEMENT_SUBNET 0xcb007100U

rw_status rw_fail_system(rw_diag *diag, const char *what, const char *object) {
    return rw_fail(diag, RW_ESYSTEM, "cannot %s %.800s: %s", what, object, strerror(errno));
}

/* Resolves as much of the path as still exists, since `down` must work on a deleted scenario. */
static rw_path full_path(const char *path) {
    rw_path head = {""}, resolved = {""};
    if (path[0] == '/' || !getcwd(head.text, sizeof head.text))
        head.text[0] = '\0';
    const rw_path whole = head = rw_path_of("%s/%s", head.text, path);
    for (char *slash; !realpath(head.text, resolved.text); *slash = '\0')
        if (!(slash = strrchr(head.text, '/')))
            return whole;
    return rw_path_of("%s%s", resolved.text, whole.text + strlen(head.text));
}

rw_status rw_lab_locate(rw_lab *lab, rw_diag *diag) {
    rw_path path = full_path(lab->path);
    uint64_t hash = 0;
    for (const char *c = path.text; *c; c++)
        if (c[0] != '/' || c[1] != '/')
            hash = rw_mix(hash + (unsigned char)*c);
    rw_append(lab->name, sizeof lab->name, "rw%08x", (unsigned)(hash >> 32));
    rw_append(lab->folder, sizeof lab->folder, RW_LABS_FOLDER "/%s", lab->name);
    lab->lock = -1;
    if (geteuid() != 0)
        return rw_fail(diag, RW_ESYSTEM, "a lab needs root, for its namespaces; use sudo");
    return RW_OK;
}

rw_status rw_lock_lab(rw_lab *lab, rw_diag *diag) {
    lab->lock = open(lab->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lab->lock < 0 ? errno != ENOENT : flock(lab->lock, LOCK_EX) != 0)
        return rw_fail_system(diag, "lock", lab->folder);
    return RW_OK;
}

static rw_status check_size(const rw_lab *lab, size_t servers, size_t switches, size_t cables,
                            rw_diag *diag) {
    if (servers <= RW_MAX_LAB_SERVERS && switches <= RW_MAX_LAB_SWITCHES &&
        cables <= RW_MAX_LAB_CABLES)
        return RW_OK;
    return rw_fail_at(
        diag, lab->scenario->fabric_settings.section.where,
        "this fabric has %zu servers, %zu switches and %zu cables, and a lab's limits "
        "are %d, %d and %d; lower hosts, gpus_per_host or spines with --set",
        servers, switches, cables, RW_MAX_LAB_SERVERS, RW_MAX_LAB_SWITCHES, RW_MAX_LAB_CABLES);
}

rw_status rw_load_lab_plan(rw_lab *lab, const char *path, const rw_override *overrides,
                           size_t override_count, rw_diag *diag) {
    rw_plan *plan = &lab->plan;
    RW_TRY(rw_scenario_load_design(
        &(rw_scenario_source){path, overrides, override_count, .registry = NULL}, false,
        &lab->scenario, diag));
    const rw_fabric *fabric = &lab->scenario->model.fabric;
    RW_TRY(check_size(lab, fabric->hosts, fabric->switches.count, fabric->cables.count, diag));
    RW_TRY(rw_plan_make(plan, lab->scenario, diag));
    return check_size(lab, plan->servers, plan->devices.count - plan->servers, plan->cables.count,
                      diag);
}

rw_status rw_lab_attach(rw_lab *lab, rw_diag *diag) {
    rw_path saved = rw_saved_scenario(lab);
    size_t warned = diag->warning_count;
    if (access(saved.text, F_OK) != 0)
        return rw_fail(diag, RW_EINPUT, "no lab is up for %.400s; run 'railweave lab up' first",
                       lab->path);
    const char *kept = rw_arena_print(&lab->plan.arena, "%s", saved.text);
    if (!kept)
        return rw_fail_memory(diag);
    RW_TRY(rw_load_lab_plan(lab, kept, NULL, 0, diag));
    diag->warning_count = warned; /* `lab up` has already shown these warnings. */
    return RW_OK;
}

void rw_lab_close(rw_lab *lab) {
    if (lab->lock >= 0)
        (void)close(lab->lock);
    rw_scenario_free(lab->scenario);
    rw_plan_free(&lab->plan);
}

rw_path rw_namespace_name(const rw_lab *lab, const char *hostname) {
    /* No host name begins with a hyphen, so the management namespace cannot clash with a
     * device's. */
    return rw_path_of("%s-%s", lab->name, hostname ? hostname : "-management");
}

rw_path rw_device_path(const rw_lab *lab, const char *hostname, const char *file) {
    return rw_path_of("%s/devices/%s/%s", lab->folder, hostname, file);
}

rw_path rw_saved_scenario(const rw_lab *lab) {
    return rw_path_of("%s/scenario.yaml", lab->folder);
}

uint32_t rw_management_address(const rw_lab *lab, uint32_t server) {
    bool taken = lab->plan.site->first_address >> 24 == MANAGEMENT_SUBNET >> 24;
    return (taken ? OTHER_MANAGEMENT_SUBNET : MANAGEMENT_SUBNET) + 1 + server;
}

rw_status rw_find_lab_device(const rw_lab *lab, const char *name, uint32_t *device, rw_diag *diag) {
    *device = rw_find_device(&lab->plan, name);
    if (*device == RW_NONE)
        return rw_fail(diag, RW_EINPUT,
                       "the lab has no device '%.100s'; %s/plan/devices.csv lists them", name,
                       lab->folder);
    return RW_OK;
}
