/* Finds the format of a fabric's file, or of each file in its folder, and reads it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/csv.h"
#include "base/folder.h"
#include "base/formatted.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

#define ENDINGS " txt text json json0 log out output dat cap raw plain keyvalue kv "
#define MARKS "-_. "

/* The length of the last word of `name[0..length)`, which follows one of MARKS. 0 if it has only
 * one word. */
static size_t last_word(const char *name, size_t length) {
    size_t start = length;
    while (start && !strchr(MARKS, name[start - 1]))
        start--;
    return start > 1 ? length - start : 0;
}

/* A file's name without its endings and the words of the command that wrote it, so leaf0_lldp.txt
 * and show-lldp-leaf0.json give leaf0. */
static rw_path device_of_file(const char *name) {
    size_t length = strlen(name);
    for (size_t size; (size = last_word(name, length)); length -= size + 1) {
        rw_keyword word = rw_keyword_of(name + length - size, size);
        if (!rw_is_listed(RW_COMMAND_WORDS, word.text) &&
            !(name[length - size - 1] == '.' && rw_is_listed(ENDINGS, word.text)))
            break;
    }
    for (size_t size; (size = strcspn(name, MARKS)) + 1 < length &&
                      rw_is_listed(RW_COMMAND_WORDS, rw_keyword_of(name, size).text);) {
        name += size + 1;
        length -= size + 1;
    }
    return rw_path_of("%.*s", (int)length, name);
}

/* The simulators' topologies begin with a number, or with htsim's "Nodes". */
static bool begins_as_topology(const char *path) {
    char word[8] = "";
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    bool has_word = fscanf(file, "%7s", word) == 1;
    (void)fclose(file);
    return !has_word || !word[strspn(word, "0123456789")] || !strcasecmp(word, "nodes");
}

/* Sets `found` if the file holds a neighbour. An error before the first one is left in `diag`. */
static rw_status try_lldp(rw_observations *observed, const char *path, bool *found, rw_diag *diag) {
    size_t before = observed->count;
    rw_status status = rw_read_lldp(observed, device_of_file(basename(path)).text, path, diag);
    *found = observed->count > before;
    return status == RW_EINPUT && !*found ? RW_OK : status;
}

static rw_status read_lone_file(rw_observations *observed, const char *path,
                                rw_cabling_format *format, bool *found, rw_diag *diag) {
    *found = rw_is_csv_name(path);
    *format = RW_CABLE_LIST;
    if (*found)
        return rw_read_cable_list(observed, NULL, path, NULL, diag);
    if (begins_as_topology(path))
        return RW_OK;
    RW_TRY(rw_read_cable_list(observed, NULL, path, found, diag));
    if (*found)
        return RW_OK;
    *format = RW_IBNETDISCOVER;
    RW_TRY(rw_read_ibnetdiscover(observed, path, found, diag));
    if (*found)
        return RW_OK;
    *format = RW_LLDP;
    size_t warnings = diag->warning_count;
    RW_TRY(try_lldp(observed, path, found, diag));
    diag->warning_count = *found ? diag->warning_count : warnings;
    *diag->error = '\0';
    return RW_OK;
}

/* A file that cannot be read is skipped, since the other ends of its device's cables may still show
 * them. Nearly all files are LLDP output, so that is tried first. */
static rw_status read_member(rw_observations *observed, const char *path, rw_cabling_format *format,
                             rw_diag *diag) {
    bool found = false;
    char reason[RW_MESSAGE_BYTES] = "";
    if (rw_is_csv_name(path)) {
        RW_TRY(rw_read_cable_list(observed, NULL, path, &found, diag));
        if (!found)
            rw_warn(diag, (rw_where){path, 0},
                    "skipped, since no row has the headings of a cable list");
        return RW_OK;
    }
    *diag->error = '\0';
    RW_TRY(try_lldp(observed, path, &found, diag));
    if (found)
        *format = RW_LLDP;
    if (!*diag->error)
        return RW_OK;
    rw_append(reason, sizeof reason, "%s", diag->error);
    rw_status status = rw_read_ibnetdiscover(observed, path, &found, diag);
    if (found || status == RW_ESYSTEM) {
        *format = RW_IBNETDISCOVER;
        return status;
    }
    rw_warn(diag, RW_NOWHERE, "%s. The file is skipped", reason);
    *diag->error = '\0';
    return RW_OK;
}

static rw_status read_folder(rw_observations *observed, const char *path, rw_cabling_format *format,
                             rw_diag *diag) {
    rw_folder_entries entries = {0};
    rw_status status = rw_list_folder(path, &observed->arena, &entries, diag);
    for (size_t i = 0; status == RW_OK && i < entries.count; i++)
        if (entries.items[i].is_folder)
            rw_warn(diag, (rw_where){entries.items[i].path, 0}, "skipped, since it is a folder");
        else
            status = read_member(observed, entries.items[i].path, format, diag);
    free(entries.items);
    if (status == RW_OK && !observed->count)
        return rw_fail_at(diag, ((rw_where){path, 0}),
                          "no file in this folder shows a cable; save each device's 'lldpcli -f "
                          "json0 show neighbors' or 'show lldp neighbors' in it, as leaf0.txt");
    return status;
}

rw_status rw_gather_observations(rw_observations *observed, const char *path,
                                 rw_cabling_format *format, bool *found, rw_diag *diag) {
    struct stat facts;
    *found = rw_is_folder(path);
    if (*found)
        return read_folder(observed, path, format, diag);
    /* A pipe can be read only once, so it is left to the reader of topologies, as a missing file
     * is. */
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return RW_OK;
    return read_lone_file(observed, path, format, found, diag);
}
