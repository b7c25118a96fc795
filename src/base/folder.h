/* Lists a folder of input files. */
#ifndef RW_BASE_FOLDER_H
#define RW_BASE_FOLDER_H

#include "base/arena.h"
#include "base/diag.h"
#include "base/vector.h"

typedef struct {
    const char *path, *name; /* `name` is the last part of `path`. */
    bool is_folder;
} rw_folder_entry;

typedef RW_VECTOR(rw_folder_entry) rw_folder_entries;

bool rw_is_folder(const char *path);
/* Appends the files and subfolders, sorted by name, with their paths in `arena`. Names that begin
 * with a dot are left out, and so are devices and pipes. The caller frees `entries->items`. */
rw_status rw_list_folder(const char *path, rw_arena *arena, rw_folder_entries *entries,
                         rw_diag *diag);

#endif
