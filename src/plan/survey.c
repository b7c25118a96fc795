#include "plan/survey.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/formatted.h"
#include "plan/naming.h"

/* LLDP's own limit on a text. */
enum { LONGEST_TEXT = 255, MOST_SIGHTINGS = 4 * RW_MAX_PLANNED_CABLES };

rw_status rw_add_sighting(rw_survey *survey, rw_sighting s, rw_diag *diag) {
    const char **texts[] = {&s.device,
                            &s.port,
                            &s.far_name,
                            &s.far_id,
                            &s.far_description,
                            &s.far_port,
                            &s.far_port_description};
    if (survey->sightings.count == MOST_SIGHTINGS)
        return rw_fail_at(diag, s.where, "over the limit of %d neighbours", MOST_SIGHTINGS);
    for (size_t i = 0; i < RW_LENGTH(texts); i++) {
        const char *text = *texts[i] ? *texts[i] : "";
        char *kept = rw_arena_copy(&survey->arena, text, strnlen(text, LONGEST_TEXT));
        if (!kept)
            return rw_fail_memory(diag);
        rw_make_printable(kept);
        *texts[i] = kept;
    }
    return RW_PUSH(survey->sightings, s) ? RW_OK : rw_fail_memory(diag);
}

static bool is_sheet(const char *name) {
    const char *ending = strrchr(name, '.');
    return ending && (!strcasecmp(ending, ".csv") || !strcasecmp(ending, ".tsv"));
}

/* `path` must outlive the survey. `alone` is a file that the user named. */
static rw_status read_file(rw_survey *survey, const rw_plan *plan, const char *path, bool alone,
                           rw_diag *diag) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    uint32_t device = rw_find_device(plan, name);
    bool found = false;
    if (is_sheet(name) || (alone && device == RW_NONE))
        RW_TRY(rw_read_cable_list(survey, plan, path, alone && device == RW_NONE ? NULL : &found,
                                  diag));
    if (!found && device != RW_NONE) {
        survey->heard[device] = survey->has_lldp = true;
        RW_TRY(rw_read_lldp(survey, plan->devices.items[device].hostname, path, diag));
    } else if (!found && !alone) {
        rw_warn(diag, (rw_where){path, 0}, "skipped, since no device of the plan has that name");
        return RW_OK;
    }
    return RW_PUSH(survey->files, path) ? RW_OK : rw_fail_memory(diag);
}

static rw_status read_entry(rw_survey *survey, const rw_plan *plan, const char *folder,
                            const char *name, rw_diag *diag) {
    const char *path = rw_arena_print(&survey->arena, "%s%s%s", folder,
                                      folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    struct stat facts;
    if (!path)
        return rw_fail_memory(diag);
    if (name[0] == '.' || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)))
        return RW_OK;
    return read_file(survey, plan, path, false, diag);
}

rw_status rw_read_survey(rw_survey *survey, const rw_plan *plan, const char *path, rw_diag *diag) {
    struct dirent **entries = NULL;
    survey->heard = RW_NEW(bool, plan->devices.count);
    if (!survey->heard)
        return rw_fail_memory(diag);
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0 && errno == ENOTDIR)
        return read_file(survey, plan, path, true, diag);
    if (count < 0)
        return rw_fail(diag, errno == ENOMEM ? RW_ESYSTEM : RW_EINPUT, "cannot open %.800s: %s",
                       path, strerror(errno));
    rw_status status = RW_OK;
    for (int i = 0; i < count; i++) {
        if (status == RW_OK)
            status = read_entry(survey, plan, path, entries[i]->d_name, diag);
        free(entries[i]);
    }
    free(entries);
    if (status == RW_OK && !survey->files.count)
        return rw_fail_at(diag, ((rw_where){path, 0}),
                          "no file here is named after a device of the plan, as %s.json would be; "
                          "site.inventory can give devices their real names",
                          plan->devices.items[plan->devices.count - 1].hostname);
    return status;
}

void rw_survey_free(rw_survey *survey) {
    free(survey->sightings.items);
    free(survey->heard);
    free(survey->files.items);
    rw_arena_free(&survey->arena);
    *survey = (rw_survey){0};
}
