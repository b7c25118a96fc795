#include "fabric/cabling/patch_panels.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "base/formatted.h"
#include "base/names.h"

/* A port's name without its face, so "Front Port 3", "R3" and "3 (rear)" all give "3". */
static rw_keyword position_of(const char *port) {
    static const char *const words[] = {"front", "rear", "back", "port"};
    rw_keyword position = {""};
    for (size_t used = 0, skipped; *port && used < sizeof position.text - 1; port += skipped) {
        skipped = strchr(" -_()", *port) != NULL;
        for (size_t i = 0; i < RW_LENGTH(words); i++)
            if (!strncasecmp(port, words[i], strlen(words[i])))
                skipped = strlen(words[i]);
        size_t initials = strspn(port, "FRPfrp");
        if (!skipped && !used && initials <= 2 && !isalpha((unsigned char)port[initials]))
            skipped = initials;
        if (!skipped)
            position.text[used++] = port[skipped++];
    }
    return position;
}

static bool is_named_as_panel(const rw_termination *t) {
    return strcasestr(t->device, "panel") || strcasestr(t->device, "patch") ||
           strcasestr(t->device, "cassette") || strcasestr(t->port, "front") ||
           strcasestr(t->port, "rear") ||
           rw_is_listed(" pp odf ",
                        rw_keyword_of(t->device, strcspn(t->device, "0123456789-_ ")).text);
}

/* Whether the port's name is just a number. If such a port has two cables, its device must be a
 * panel. */
static bool is_only_numbered(const rw_termination *t) {
    return isdigit((unsigned char)*position_of(t->port).text);
}

static void join(rw_termination *all, uint32_t a, uint32_t b) {
    all[a].type = all[b].type = RW_TERMINATION_PANEL;
    all[a].through = b;
    all[b].through = a;
}

static rw_status join_all(rw_termination *all, size_t count, rw_names *positions, rw_arena *arena,
                          rw_diag *diag) {
    for (uint32_t i = 0; i < count; i++) {
        rw_termination *t = &all[i];
        t->through = RW_NONE;
        if (t->type == RW_TERMINATION_UNSTATED && is_named_as_panel(t))
            t->type = RW_TERMINATION_PANEL;
        if (t->type != RW_TERMINATION_PANEL &&
            (t->type != RW_TERMINATION_UNSTATED || !is_only_numbered(t)))
            continue;
        const char *key = rw_arena_print(arena, "%s\n%s", t->device, position_of(t->port).text);
        const rw_name *first = key ? rw_names_add(positions, 0, key, i) : NULL;
        if (!first)
            return rw_fail_memory(diag);
        /* A list may give each cable twice, once from each end. */
        const rw_termination *far = &all[i ^ 1], *first_far = &all[first->value ^ 1];
        bool is_same_cable =
            !strcmp(far->device, first_far->device) && !strcmp(far->port, first_far->port);
        if (first->value != i && !is_same_cable && all[first->value].through == RW_NONE)
            join(all, first->value, i);
    }
    return RW_OK;
}

rw_status rw_join_panel_ports(rw_termination *terminations, size_t count, rw_diag *diag) {
    rw_names positions = {0};
    rw_arena arena = {0};
    rw_status status = join_all(terminations, count, &positions, &arena, diag);
    rw_names_free(&positions);
    rw_arena_free(&arena);
    return status;
}
