#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/formatted.h"

bool rw_is_folder(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

/* A name that cannot be examined, such as a broken link, is kept, so that its reader says why. */
static bool add_entry(const char *folder, const char *name, rw_arena *arena,
                      rw_folder_entries *entries) {
    const char *path =
        rw_arena_print(arena, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    struct stat facts = {.st_mode = S_IFREG};
    if (!path)
        return false;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
        return true;
    return RW_PUSH(*entries,
                   (rw_folder_entry){path, strrchr(path, '/') + 1, S_ISDIR(facts.st_mode)});
}

/* By bytes, so that the caller's locale cannot change the order. */
static int compare_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

rw_status rw_list_folder(const char *path, rw_arena *arena, rw_folder_entries *entries,
                         rw_diag *diag) {
    struct dirent **found = NULL;
    int count = scandir(path, &found, NULL, compare_names);
    if (count < 0)
        return rw_fail(diag, errno == ENOMEM ? RW_ESYSTEM : RW_EINPUT, "cannot open %.800s: %s",
                       path, strerror(errno));
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok =
            ok && (found[i]->d_name[0] == '.' || add_entry(path, found[i]->d_name, arena, entries));
        free(found[i]);
    }
    free(found);
    return ok ? RW_OK : rw_fail_memory(diag);
}
