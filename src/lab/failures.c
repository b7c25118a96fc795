/* Fails and repairs switches and cables. Each failure is recorded as a marker file, and a port's
 * state follows from the markers, so repairing a switch does not repair a cable that was failed
 * separately. */
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include "fabric/custom.h"
#include "lab/layout.h"
#include "lab/process.h"
#include "plan/files.h"
#include "plan/naming.h"

typedef struct {
    const rw_lab *lab;
    bool failed; /* False for a repair. */
    /* By device: its ports must be set again. */
    bool touched[RW_MAX_LAB_SERVERS + RW_MAX_LAB_SWITCHES];
    rw_diag *diag;
} change;

static rw_path marker(const rw_lab *lab, const char *kind, uint32_t index) {
    return rw_path_of("%s/failed/%s%u", lab->folder, kind, index);
}

/* Ports 2n and 2n + 1 are the ends of cable n. A failed cable is set down only at the odd end, its
 * switch's. A server then loses its carrier but keeps its routes, as when a plug is pulled. */
static bool is_down(const rw_lab *lab, uint32_t port) {
    return access(marker(lab, "switch", lab->plan.ports.items[port].device).text, F_OK) == 0 ||
           (port % 2 && access(marker(lab, "cable", port / 2).text, F_OK) == 0);
}

static rw_status mark(change *c, const char *kind, uint32_t index, uint32_t device) {
    rw_path path = marker(c->lab, kind, index);
    c->touched[device] = true;
    if (!c->failed)
        return unlink(path.text) == 0 || errno == ENOENT
                   ? RW_OK
                   : rw_fail_system(c->diag, "remove", path.text);
    int file = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return file >= 0 && close(file) == 0 ? RW_OK : rw_fail_system(c->diag, "write", path.text);
}

static rw_status mark_cable(change *c, uint32_t cable) {
    return mark(c, "cable", cable, c->lab->plan.ports.items[2 * cable + 1].device);
}

static rw_status mark_named(change *c, const char *name) {
    const rw_plan *plan = &c->lab->plan;
    uint32_t device = rw_find_device(plan, name);
    for (uint32_t cable = 0; device == RW_NONE && cable < plan->cables.count; cable++)
        if (strcasecmp(rw_cable_label(plan, cable).text, name) == 0)
            return mark_cable(c, cable);
    RW_TRY(rw_find_lab_device(c->lab, name, &device, c->diag));
    if (device < plan->servers)
        return rw_fail(c->diag, RW_EINPUT,
                       "%.100s is no switch; for a cable, name its other end too", name);
    return mark(c, "switch", device, device);
}

/* One end of the cables to fail: a device, or one NIC. As in a scenario's faults, a GPU's name
 * stands for its NIC. */
typedef struct {
    uint32_t device, nic;
} cable_end;

static rw_status find_end(const change *c, const char *name, cable_end *e) {
    const rw_fabric *fabric = &c->lab->scenario->model.fabric;
    uint32_t gpu = rw_gpu_named(name);
    *e = (cable_end){RW_NONE, gpu < fabric->gpus ? rw_own_nic(fabric, gpu) : RW_NONE};
    return e->nic == RW_NONE ? rw_find_lab_device(c->lab, name, &e->device, c->diag) : RW_OK;
}

static bool is_at(const rw_plan *plan, uint32_t port, cable_end e) {
    return e.nic == RW_NONE ? plan->ports.items[port].device == e.device
                            : plan->ports.items[port].simulated == e.nic;
}

static rw_status mark_between(change *c, const char *name, const char *other) {
    const rw_plan *plan = &c->lab->plan;
    cable_end a, b;
    bool any = false;
    RW_TRY(find_end(c, name, &a));
    RW_TRY(find_end(c, other, &b));
    for (uint32_t port = 0; port < plan->ports.count; port++)
        if (is_at(plan, port, a) && is_at(plan, rw_far_port(port), b)) {
            RW_TRY(mark_cable(c, port / 2));
            any = true;
        }
    if (!any)
        return rw_fail(c->diag, RW_EINPUT,
                       "no cable joins %.100s and %.100s; %s/plan/cables.csv lists them", name,
                       other, c->lab->folder);
    return RW_OK;
}

/* A server's port is taken down only if it is cabled to another server. That drops the server's
 * routes, so its setup script runs again to restore them. */
static rw_status write_port_script(const rw_lab *lab, const rw_plan_device *device,
                                   rw_atomic_files *files, rw_diag *diag) {
    RW_TRY(rw_atomic_files_begin(files, diag));
    RW_TRY(rw_atomic_files_open(files, "ports.sh", diag));
    if (rw_is_server(device))
        fprintf(files->out, "sh plan/%s\n", rw_script_name(device).text);
    fputs("ip -batch - << END\n", files->out);
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(&lab->plan, device, n);
        fprintf(files->out, "link set dev %s %s\n", lab->plan.ports.items[port].name,
                is_down(lab, port) ? "down" : "up");
    }
    fputs("END\n", files->out);
    return RW_OK;
}

static rw_status apply(const rw_lab *lab, const rw_plan_device *device, rw_diag *diag) {
    rw_path folder = rw_device_path(lab, device->hostname, "");
    rw_atomic_files files = {.folder = folder.text};
    char *const argv[] = {"sh", "/run/ports.sh", NULL};
    RW_TRY(rw_atomic_files_end(&files, write_port_script(lab, device, &files, diag), diag));
    return rw_run_tools(lab, &(rw_process){device->hostname, .argv = argv}, 1, diag);
}

rw_status rw_lab_set_failed(rw_lab *lab, const char *name, const char *other, bool failed,
                            uint32_t *cables_down, rw_diag *diag) {
    change c = {lab, failed, .diag = diag};
    RW_TRY(rw_lock_lab(lab, diag));
    RW_TRY(other ? mark_between(&c, name, other) : mark_named(&c, name));
    for (size_t i = 0; i < lab->plan.devices.count; i++)
        if (c.touched[i])
            RW_TRY(apply(lab, &lab->plan.devices.items[i], diag));
    *cables_down = 0;
    for (uint32_t port = 0; port < lab->plan.ports.count; port += 2)
        *cables_down += is_down(lab, port) || is_down(lab, port + 1);
    return RW_OK;
}
