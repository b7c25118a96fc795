#include "plan/survey.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/csv.h"
#include "base/folder.h"
#include "base/formatted.h"
#include "plan/naming.h"

/* The device that a file is named after. The name may also have words of the command that wrote it,
 * as in leaf0_lldp.txt or show-lldp-leaf0.json. */
static uint32_t device_of_file(const rw_plan *plan, const char *name) {
    uint32_t device = rw_find_device(plan, name);
    for (size_t length; device == RW_NONE && name[length = strcspn(name, "-_. ")] &&
                        rw_is_listed(RW_COMMAND_WORDS, rw_keyword_of(name, length).text);)
        device = rw_find_device(plan, name += length + 1);
    for (const char *at = name; device == RW_NONE && (at = strpbrk(at, "-_ ")); at++)
        if (rw_is_listed(RW_COMMAND_WORDS, rw_keyword_of(at + 1, strcspn(at + 1, "-_. ")).text))
            device = rw_find_device(plan, rw_path_of("%.*s", (int)(at - name), name).text);
    return device;
}

/* Sets `is_report` if the file reads as LLDP output with a neighbour in it. */
static rw_status probe_file(const char *path, bool *is_report, rw_diag *diag) {
    rw_observations scratch = {0};
    size_t warned = diag->warning_count;
    rw_status status = rw_read_lldp(&scratch, "", path, diag);
    *is_report = scratch.count > 0;
    diag->warning_count = warned;
    rw_observations_free(&scratch);
    return status == RW_EINPUT ? RW_OK : status;
}

static void note_skipped(rw_survey *observed, const char *path, bool is_report) {
    if (!observed->skipped++ || (is_report && !observed->skipped_a_report))
        observed->first_skipped = path;
    observed->skipped_a_report |= is_report;
}

typedef struct {
    rw_survey *observed;
    const rw_plan *plan;
} survey_of_plan;

static bool has_part(void *context, const char *device, const char *port) {
    const rw_plan *plan = ((survey_of_plan *)context)->plan;
    uint32_t index = rw_find_device(plan, device);
    return index != RW_NONE && (!port || rw_find_port(plan, index, port) != RW_NONE);
}

static void note_report(void *context, const char *device) {
    const survey_of_plan *s = context;
    uint32_t index = rw_find_device(s->plan, device);
    if (index != RW_NONE)
        s->observed->has_report[index] = true;
}

/* A file that cannot be read at all is left to the other readers, to refuse or to skip. */
static rw_status try_ibnetdiscover(survey_of_plan *s, const char *path, bool *found,
                                   rw_diag *diag) {
    rw_observations *all = &s->observed->observations;
    size_t first = all->count;
    rw_status status = rw_read_ibnetdiscover(all, path, found, diag);
    for (size_t i = first; i < all->count; i++)
        note_report(s, all->items[i].device);
    return status == RW_EINPUT && !*found ? RW_OK : status;
}

/* Reads one file as a list of cables or as LLDP output, or skips it. `path` must outlive
 * `observed`. `alone` says that the user named this file and not its folder, so it may not be
 * skipped. */
static rw_status read_file(rw_survey *observed, const rw_plan *plan, const char *path, bool alone,
                           rw_diag *diag) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    uint32_t device = device_of_file(plan, name);
    bool is_list = false, is_report = false;
    survey_of_plan context = {observed, plan};
    if (device == RW_NONE && !rw_is_csv_name(name))
        RW_TRY(try_ibnetdiscover(&context, path, &is_list, diag));
    if (!is_list && device == RW_NONE && !rw_is_csv_name(name))
        RW_TRY(probe_file(path, &is_report, diag));
    if (is_report && alone)
        return rw_fail_at(diag, ((rw_where){path, 0}),
                          "this LLDP report is named after no device of the plan; rename it, or "
                          "give the device that name in site.inventory");
    if (!is_list && !is_report &&
        (device == RW_NONE ? alone || rw_is_csv_name(name) : rw_is_csv_name(name)))
        RW_TRY(rw_read_cable_list(&observed->observations,
                                  &(rw_planned_parts){&context, has_part, note_report}, path,
                                  alone && device == RW_NONE ? NULL : &is_list, diag));
    if (!is_list && device != RW_NONE) {
        observed->has_report[device] = observed->has_lldp = true;
        RW_TRY(rw_read_lldp(&observed->observations, plan->devices.items[device].hostname, path,
                            diag));
    } else if (!is_list && !alone) {
        bool is_inventory = plan->site->inventory && !strcmp(basename(plan->site->inventory), name);
        note_skipped(observed, path, is_report || (rw_is_csv_name(name) && !is_inventory));
        rw_warn(diag, (rw_where){path, 0}, "skipped, since no device of the plan has that name%s",
                rw_is_csv_name(name) ? " and no row has the headings of a cable list" : "");
        return RW_OK;
    }
    return RW_PUSH(observed->files, path) ? RW_OK : rw_fail_memory(diag);
}

/* Subfolders are not read, since they may hold older reports or a plan's own files. One that seems
 * to hold reports gets a warning. */
static void skip_folder(rw_survey *observed, const rw_plan *plan, const char *path, rw_diag *diag) {
    bool has_reports = device_of_file(plan, basename(path)) != RW_NONE;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && !has_reports && (entry = readdir(folder));)
        has_reports = device_of_file(plan, entry->d_name) != RW_NONE;
    if (folder)
        (void)closedir(folder);
    if (has_reports) {
        note_skipped(observed, path, true);
        rw_warn(diag, (rw_where){path, 0}, "skipped, since it is a folder");
    }
}

static rw_status read_folder(rw_survey *observed, const rw_plan *plan, const char *path,
                             rw_diag *diag) {
    rw_folder_entries entries = {0};
    rw_status status = rw_list_folder(path, &observed->observations.arena, &entries, diag);
    for (size_t i = 0; status == RW_OK && i < entries.count; i++)
        if (entries.items[i].is_folder)
            skip_folder(observed, plan, entries.items[i].path, diag);
        else
            status = read_file(observed, plan, entries.items[i].path, false, diag);
    free(entries.items);
    return status;
}

rw_status rw_read_survey(rw_survey *observed, rw_plan *plan, const char *path, rw_diag *diag) {
    RW_TRY(rw_index_ports(plan, diag));
    observed->has_report = RW_NEW(bool, plan->devices.count);
    if (!observed->has_report)
        return rw_fail_memory(diag);
    if (access(path, F_OK) == 0 && !rw_is_folder(path))
        return read_file(observed, plan, path, true, diag);
    RW_TRY(read_folder(observed, plan, path, diag));
    if (!observed->files.count)
        return rw_fail_at(diag, ((rw_where){path, 0}),
                          "no file here is named after a device of the plan, as %s.json would be; "
                          "site.inventory can give devices their real names. Nor is any a cable "
                          "list, with the columns " RW_CABLE_LIST_HEADER,
                          plan->devices.items[plan->devices.count - 1].hostname);
    return RW_OK;
}

void rw_survey_free(rw_survey *observed) {
    rw_observations_free(&observed->observations);
    free(observed->has_report);
    free(observed->files.items);
    *observed = (rw_survey){0};
}
