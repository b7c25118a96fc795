#include "base/drafts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_ROOM = 128 };

static rw_status fail_writing(const char *name, int error, rw_diag *diag) {
    return rw_fail(diag, RW_ESYSTEM, "cannot write %.800s: %s", name, strerror(error));
}

static rw_path final_path(const rw_drafts *d, const char *name) {
    return rw_path_of("%s/%s", d->folder, name);
}

static rw_path draft_path(const rw_drafts *d, size_t index) {
    return rw_path_of("%s/%zu", d->hidden, index);
}

/* Makes the folders that `path` names before each slash from `from` on. */
static bool make_parents(rw_path path, size_t from) {
    for (char *slash = path.text + from; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

rw_status rw_make_folders(const char *folder, rw_diag *diag) {
    return make_parents(rw_path_of("%s/", folder), 0) ? RW_OK : fail_writing(folder, errno, diag);
}

rw_status rw_drafts_begin(rw_drafts *d, rw_diag *diag) {
    if (strlen(d->folder) >= PATH_MAX - NAME_ROOM)
        return fail_writing(d->folder, ENAMETOOLONG, diag);
    char *hidden = rw_arena_print(&d->arena, "%s/.drafts-XXXXXX", d->folder);
    if (!hidden)
        return rw_fail_memory(diag);
    RW_TRY(rw_make_folders(d->folder, diag));
    if (!mkdtemp(hidden))
        return fail_writing(d->folder, errno, diag);
    d->hidden = hidden;
    return RW_OK;
}

/* Subfolders can hold a file for each of many thousand devices, too many to wait for the disk. */
static rw_status close_draft(rw_drafts *d, rw_diag *diag) {
    if (!d->out)
        return RW_OK;
    const char *name = d->names.items[d->names.count - 1];
    /* The cause of an earlier write's failure is lost, unless the flush meets it again. */
    errno = 0;
    bool failed =
        fflush(d->out) != 0 || ferror(d->out) || (!strchr(name, '/') && fsync(fileno(d->out)) != 0);
    int error = !failed ? 0 : errno ? errno : EIO;
    if (fclose(d->out) != 0 && !error)
        error = errno;
    d->out = NULL;
    return error ? fail_writing(final_path(d, name).text, error, diag) : RW_OK;
}

rw_status rw_drafts_check(const rw_drafts *d, const char *name, rw_diag *diag) {
    rw_path target = final_path(d, name);
    struct stat facts, input;
    if (stat(target.text, &facts) != 0)
        return errno == ENOENT ? RW_OK : fail_writing(target.text, errno, diag);
    if (S_ISDIR(facts.st_mode))
        return fail_writing(target.text, EISDIR, diag);
    for (size_t i = 0; i < d->input_count; i++)
        if (d->inputs[i] && stat(d->inputs[i], &input) == 0 && input.st_dev == facts.st_dev &&
            input.st_ino == facts.st_ino)
            return rw_fail(diag, RW_EINPUT,
                           "--out would replace the input %.800s; choose another folder",
                           target.text);
    return RW_OK;
}

rw_status rw_drafts_open(rw_drafts *d, const char *name, rw_diag *diag) {
    RW_TRY(close_draft(d, diag));
    RW_TRY(rw_drafts_check(d, name, diag));
    const char *kept = rw_arena_copy(&d->arena, name, strlen(name));
    if (!kept || !RW_PUSH(d->names, kept))
        return rw_fail_memory(diag);
    d->out = fopen(draft_path(d, d->names.count - 1).text, "w");
    return d->out ? RW_OK : fail_writing(final_path(d, name).text, errno, diag);
}

static rw_status put_in_place(const rw_drafts *d, size_t index, rw_diag *diag) {
    rw_path draft = draft_path(d, index), target = final_path(d, d->names.items[index]);
    if (rename(draft.text, target.text) == 0 ||
        (errno == ENOENT && make_parents(target, strlen(d->folder)) &&
         rename(draft.text, target.text) == 0))
        return RW_OK;
    return fail_writing(target.text, errno, diag);
}

rw_status rw_drafts_end(rw_drafts *d, rw_status status, rw_diag *diag) {
    if (status == RW_OK)
        status = close_draft(d, diag);
    else if (d->out)
        (void)fclose(d->out);
    for (size_t i = 0; i < d->names.count; i++) {
        if (status == RW_OK)
            status = put_in_place(d, i, diag);
        if (status != RW_OK)
            (void)remove(draft_path(d, i).text);
    }
    if (d->hidden)
        (void)rmdir(d->hidden);
    free(d->names.items);
    rw_arena_free(&d->arena);
    return status;
}
