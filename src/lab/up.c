/* Builds a lab. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/text_file.h"
#include "base/tokenizer.h"
#include "lab/down.h"
#include "lab/layout.h"
#include "lab/process.h"
#include "lab/scripts.h"
#include "plan/files.h"

#define FABRIC_COPY "fabric.txt"
#define INVENTORY_COPY "inventory.csv"

/* Looks in /sys, because trying to make a bond would load the module, which can add an interface to
 * the machine itself. */
static bool kernel_has_bonding(void) {
    return access("/sys/module/bonding", F_OK) == 0;
}

static rw_status make_plan(rw_lab *lab, const rw_override *given, size_t count, rw_diag *diag) {
    rw_override *overrides = rw_arena_take(&lab->plan.arena, (count + 1) * sizeof *overrides);
    if (!overrides)
        return rw_fail_memory(diag);
    for (size_t i = 0; i < count; i++)
        overrides[i] = given[i];
    if (!kernel_has_bonding())
        overrides[count++] = (rw_override){"site.bond", "false", true, "the lab"};
    return rw_load_lab_plan(lab, lab->path, overrides, count, diag);
}

static rw_status make_folder(const char *path, mode_t mode, rw_diag *diag) {
    return mkdir(path, mode) == 0 || errno == EEXIST ? RW_OK : rw_fail_system(diag, "make", path);
}

static rw_status write_plan(const rw_lab *lab, rw_atomic_files *files, rw_diag *diag) {
    RW_TRY(rw_atomic_files_begin(files, diag));
    /* The lab is routed Linux, whatever the stack. */
    return rw_draft_plan(&lab->plan, true, files, diag);
}

static rw_status write_scripts(const rw_lab *lab, rw_atomic_files *files, rw_diag *diag) {
    RW_TRY(rw_atomic_files_begin(files, diag));
    RW_TRY(rw_atomic_files_open(files, "namespaces", diag));
    rw_write_namespaces(lab, files->out);
    RW_TRY(rw_atomic_files_open(files, "management", diag));
    rw_write_management(lab, files->out);
    for (size_t i = 0; i < lab->plan.devices.count; i++) {
        const rw_plan_device *device = &lab->plan.devices.items[i];
        RW_TRY(rw_atomic_files_open(files, rw_path_of("devices/%s/start.sh", device->hostname).text,
                                    diag));
        rw_write_start_script(lab, device, files->out);
        RW_TRY(rw_atomic_files_open(files, rw_path_of("devices/%s/wait.sh", device->hostname).text,
                                    diag));
        rw_write_wait_script(lab, device, files->out);
    }
    return RW_OK;
}

/* Copies the user's file into the lab's folder as `name`. Does nothing if `path` is NULL. */
static rw_status write_copy(const char *path, const char *name, rw_atomic_files *files,
                            rw_diag *diag) {
    char *text = NULL;
    if (!path)
        return RW_OK;
    if (rw_is_folder(path))
        return rw_fail_at(diag, ((rw_where){path, 0}),
                          "a lab keeps a copy of its fabric's file, and this is a folder; give the "
                          "cables.csv that plan writes from it");
    RW_TRY(rw_atomic_files_open(files, name, diag));
    RW_TRY(rw_read_text_file(path, RW_NOWHERE, RW_MAX_DATA_FILE_BYTES, &text, diag));
    fputs(text, files->out);
    free(text);
    return RW_OK;
}

static rw_status write_inputs(const rw_lab *lab, rw_atomic_files *files, rw_diag *diag) {
    RW_TRY(rw_atomic_files_begin(files, diag));
    RW_TRY(write_copy(lab->scenario->fabric_settings.file, FABRIC_COPY, files, diag));
    return write_copy(lab->scenario->site.inventory, INVENTORY_COPY, files, diag);
}

/* The saved scenario names the lab's copies of its input files, so that later commands see the same
 * plan whatever becomes of the user's files. */
static rw_status write_scenario(const rw_lab *lab, rw_atomic_files *files, rw_diag *diag) {
    rw_path fabric = rw_path_of("%s/" FABRIC_COPY, lab->folder);
    rw_path inventory = rw_path_of("%s/" INVENTORY_COPY, lab->folder);
    rw_scenario saved = *lab->scenario; /* A shallow copy, which owns nothing. */
    saved.fabric_settings.section.values = &saved.fabric_settings;
    saved.fabric_settings.file = saved.fabric_settings.file ? fabric.text : NULL;
    saved.site.section.values = &saved.site;
    saved.site.inventory = saved.site.inventory ? inventory.text : NULL;
    RW_TRY(rw_atomic_files_begin(files, diag));
    RW_TRY(rw_atomic_files_open(files, strrchr(rw_saved_scenario(lab).text, '/') + 1, diag));
    return rw_write_resolved(&saved, files->out) ? RW_OK : rw_fail_memory(diag);
}

static rw_status write_files(const rw_lab *lab, const char *folder,
                             rw_status (*writer)(const rw_lab *, rw_atomic_files *, rw_diag *),
                             rw_diag *diag) {
    rw_atomic_files files = {.folder = folder};
    return rw_atomic_files_end(&files, writer(lab, &files, diag), diag);
}

static rw_status make_namespaces(const rw_lab *lab, rw_diag *diag) {
    rw_path hub = rw_namespace_name(lab, NULL);
    char *const cables[] = {"ip", "-batch", "namespaces", NULL};
    char *const bridge[] = {"ip", "-netns", hub.text, "-batch", "management", NULL};
    RW_TRY(rw_run_tools(lab, &(rw_process){.argv = cables}, 1, diag));
    RW_TRY(rw_run_tools(lab, &(rw_process){.argv = bridge}, 1, diag));
    for (size_t i = 0; i < lab->plan.devices.count; i++) {
        const char *hostname = lab->plan.devices.items[i].hostname;
        RW_TRY(make_folder(rw_device_path(lab, hostname, "frr").text, 0755, diag));
        RW_TRY(make_folder(rw_device_path(lab, hostname, "tmp").text, 0755, diag));
        RW_TRY(rw_make_uts_namespace(lab, hostname, diag));
    }
    return RW_OK;
}

static rw_status run_everywhere(const rw_lab *lab, char *script, rw_diag *diag) {
    rw_process shells[RW_MAX_LAB_SERVERS + RW_MAX_LAB_SWITCHES];
    char *const argv[] = {"sh", script, NULL};
    for (size_t i = 0; i < lab->plan.devices.count; i++)
        shells[i] = (rw_process){lab->plan.devices.items[i].hostname, .argv = argv};
    return rw_run_tools(lab, shells, lab->plan.devices.count, diag);
}

static rw_status build(const rw_lab *lab, rw_diag *diag) {
    RW_TRY(write_files(lab, lab->folder, write_inputs, diag));
    RW_TRY(write_files(lab, rw_path_of("%s/plan", lab->folder).text, write_plan, diag));
    RW_TRY(write_files(lab, lab->folder, write_scripts, diag));
    RW_TRY(make_folder(rw_path_of("%s/failed", lab->folder).text, 0700, diag));
    RW_TRY(make_namespaces(lab, diag));
    RW_TRY(run_everywhere(lab, "/run/start.sh", diag));
    RW_TRY(run_everywhere(lab, "/run/wait.sh", diag));
    return write_files(lab, lab->folder, write_scenario, diag);
}

rw_status rw_lab_up(rw_lab *lab, const rw_override *overrides, size_t override_count,
                    rw_diag *diag) {
    RW_TRY(make_plan(lab, overrides, override_count, diag));
    RW_TRY(rw_check_tools(diag));
    RW_TRY(make_folder(RW_LABS_FOLDER, 0700, diag));
    RW_TRY(make_folder(lab->folder, 0700, diag));
    RW_TRY(rw_lock_lab(lab, diag));
    if (access(rw_saved_scenario(lab).text, F_OK) == 0)
        return rw_fail(diag, RW_EINPUT,
                       "the lab of %.400s is up already; run 'railweave lab down' first",
                       lab->path);
    RW_TRY(rw_empty_lab(lab, diag)); /* An earlier start may have crashed. */
    rw_status status = build(lab, diag);
    if (status != RW_OK) {
        rw_diag later = {0};
        if (rw_empty_lab(lab, &later) == RW_OK)
            (void)rmdir(lab->folder);
    }
    return status;
}
