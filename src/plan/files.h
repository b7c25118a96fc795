/* The files of a plan. The writers leave it to the caller to check the stream for errors. Only host
 * names, port names and numbers go into a configuration or a script. */
#ifndef RW_PLAN_FILES_H
#define RW_PLAN_FILES_H

#include "base/atomic_files.h"
#include "plan/plan.h"

/* Whether the fabric is routed Ethernet, which is what the plan's configurations set up. */
static inline bool rw_is_configurable(const rw_plan *plan) {
    return plan->scenario->model.network.routing == RW_BGP;
}

/* Writes the files, under temporary names until the caller commits them. Without `configures` it
 * leaves out those that set up bonds, addresses and BGP. */
rw_status rw_draft_plan(const rw_plan *plan, bool configures, rw_atomic_files *files,
                        rw_diag *diag);
/* The path of a device's script, within the plan's folder. */
rw_path rw_script_name(const rw_plan_device *device);

void rw_write_cables(const rw_plan *plan, FILE *out);
void rw_write_devices(const rw_plan *plan, FILE *out);
void rw_write_bill(const rw_plan *plan, FILE *out);
void rw_write_queues(const rw_plan *plan, FILE *out);
void rw_write_dual_tor(const rw_plan *plan, FILE *out);
void rw_write_addresses(const rw_plan *plan, FILE *out);

void rw_write_dot(const rw_plan *plan, FILE *out);
void rw_write_containerlab(const rw_plan *plan, FILE *out);
rw_status rw_write_netbox_files(const rw_plan *plan, rw_atomic_files *files, rw_diag *diag);
rw_status rw_write_slurm_files(const rw_plan *plan, rw_atomic_files *files, rw_diag *diag);

void rw_write_frr_daemons(const rw_plan *plan, FILE *out);
void rw_write_frr(const rw_plan *plan, const rw_plan_device *device, FILE *out);
void rw_write_switch_script(const rw_plan *plan, const rw_plan_device *device, FILE *out);
void rw_write_server_script(const rw_plan *plan, const rw_plan_device *device, FILE *out);
void rw_write_netplan(const rw_plan *plan, const rw_plan_device *device, FILE *out);
void rw_write_sysctls(const rw_plan *plan, FILE *out);
/* A server's interfaces on the training network, with commas between them. */
rw_path rw_interface_list(const rw_plan *plan, const rw_plan_device *device);

#endif
