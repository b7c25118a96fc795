#include "plan/files.h"

#include "plan/export/switch_setup.h"

/* Follows a comment mark on the first line of each device's file. */
#define SIGNATURE " Written by railweave plan for %s.\n"

static const struct {
    const char *name;
    void (*write)(const rw_plan *plan, FILE *out);
    bool is_configuration;
} lists[] = {
    {"cables.csv", rw_write_cables, false},
    {"devices.csv", rw_write_devices, false},
    {"bom.csv", rw_write_bill, false},
    {"qos.csv", rw_write_queues, false},
    {"dual-tor.csv", rw_write_dual_tor, true},
    {"topology.dot", rw_write_dot, false},
    {"containerlab.yml", rw_write_containerlab, true},
    {"hosts/addresses.csv", rw_write_addresses, true},
    {"hosts/sysctl.conf", rw_write_sysctls, true},
    {"switches/frr-daemons", rw_write_frr_daemons, true},
};

typedef struct {
    const char *folder, *ending;
    bool of_server;
    char comment;
    void (*write)(const rw_plan *plan, const rw_plan_device *device, FILE *out);
} device_file;

enum { SWITCH_SCRIPT, SERVER_SCRIPT, FRR, NETPLAN, DEVICE_FILES };
static const device_file device_files[DEVICE_FILES] = {
    {"switches", ".sh", false, '#', rw_write_switch_script},
    {"hosts", ".sh", true, '#', rw_write_server_script},
    {"frr", ".conf", false, '!', rw_write_frr},
    {"netplan", ".yaml", true, '#', rw_write_netplan},
};

static rw_path name_of(const device_file *file, const rw_plan_device *device) {
    return rw_path_of("%s/%s%s", file->folder, device->hostname, file->ending);
}

rw_path rw_script_name(const rw_plan_device *device) {
    return name_of(&device_files[rw_is_server(device) ? SERVER_SCRIPT : SWITCH_SCRIPT], device);
}

static rw_status write_for_systems(const rw_switch_setup *setup, rw_atomic_files *files,
                                   rw_diag *diag) {
    const char *hostname = setup->device->hostname;
    RW_TRY(rw_atomic_files_open(files, rw_path_of("sonic/%s.json", hostname).text, diag));
    rw_write_sonic(setup, files->out);
    RW_TRY(rw_atomic_files_open(files, rw_path_of("cumulus/%s.yaml", hostname).text, diag));
    fprintf(files->out, "#" SIGNATURE, hostname);
    rw_write_cumulus(setup, files->out);
    return RW_OK;
}

static rw_status write_switch_systems(const rw_plan *plan, rw_atomic_files *files, rw_diag *diag) {
    rw_status status = RW_OK;
    for (size_t i = plan->servers; status == RW_OK && i < plan->devices.count; i++) {
        rw_switch_setup setup;
        status = rw_set_up_switch(&setup, plan, &plan->devices.items[i], diag);
        if (status == RW_OK)
            status = write_for_systems(&setup, files, diag);
        rw_switch_setup_free(&setup);
    }
    return status;
}

rw_status rw_draft_plan(const rw_plan *plan, bool configures, rw_atomic_files *files,
                        rw_diag *diag) {
    for (size_t i = 0; i < RW_LENGTH(lists); i++) {
        if (lists[i].is_configuration && !configures)
            continue;
        RW_TRY(rw_atomic_files_open(files, lists[i].name, diag));
        lists[i].write(plan, files->out);
    }
    for (const device_file *file = device_files; configures && file < device_files + DEVICE_FILES;
         file++)
        for (size_t i = 0; i < plan->devices.count; i++) {
            const rw_plan_device *device = &plan->devices.items[i];
            if (rw_is_server(device) != file->of_server)
                continue;
            RW_TRY(rw_atomic_files_open(files, name_of(file, device).text, diag));
            fprintf(files->out, "%c" SIGNATURE, file->comment, device->hostname);
            file->write(plan, device, files->out);
        }
    if (configures)
        RW_TRY(write_switch_systems(plan, files, diag));
    RW_TRY(rw_write_netbox_files(plan, files, diag));
    return rw_write_slurm_files(plan, files, diag);
}
