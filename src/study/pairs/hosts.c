/* Finds the fabric's host for each name in the logs. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "plan/naming.h"
#include "study/pairs/analysis.h"

static int compare_by_name(const void *left, const void *right, void *names) {
    const char *const *texts = names;
    return rw_compare_names(texts[*(const uint32_t *)left], texts[*(const uint32_t *)right]);
}

/* The length of a name before the number that ends it or its first label. */
static size_t stem_length(const char *name) {
    size_t length = strcspn(name, ".");
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

/* Names that differ only in a number keep its gaps, which are hosts that were not tested. They
 * count from 0 or 1 if they can. False if they do not fit the fabric. */
static bool place_by_numbers(const rw_logged_hosts *names, const uint32_t *order, uint32_t hosts,
                             uint32_t *host_of) {
    const char *first = names->items[order[0]];
    size_t stem = stem_length(first);
    uint64_t base = strtoull(first + stem, NULL, 10), previous = 0;
    uint64_t last = strtoull(names->items[order[names->count - 1]] +
                                 strnlen(names->items[order[names->count - 1]], stem),
                             NULL, 10);
    base = base && last <= hosts ? 1 : base;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[order[i]];
        if (stem_length(name) != stem || strncmp(name, first, stem) != 0)
            return false;
        uint64_t number = strtoull(name + stem, NULL, 10);
        if (number - base >= hosts || (i && number <= previous))
            return false;
        host_of[order[i]] = (uint32_t)(number - base);
        previous = number;
    }
    return true;
}

/* A generated fabric has no names of its own, so the logs' hosts fill it in their order. */
static rw_status place_in_order(rw_pair_analysis *a, const rw_logged_hosts *names,
                                uint32_t *host_of) {
    rw_where folder = {a->study->folder, 0};
    if (names->count > a->fabric->hosts)
        return rw_fail_at(a->diag, folder,
                          "the logs name %zu hosts, but the fabric has %u; raise fabric.hosts, or "
                          "give the real cables as fabric.file",
                          names->count, a->fabric->hosts);
    uint32_t *order = host_of + names->count;
    for (uint32_t i = 0; i < names->count; i++)
        order[i] = i;
    qsort_r(order, names->count, sizeof *order, compare_by_name, names->items);
    if (!place_by_numbers(names, order, a->fabric->hosts, host_of))
        for (uint32_t i = 0; i < names->count; i++)
            host_of[order[i]] = i;
    rw_warn(a->diag, folder,
            "the fabric lacks the logs' names, so they are taken in order, from %.60s as host%u "
            "to %.60s as host%u. If they are cabled otherwise, a switch or link may be misnamed; "
            "give the real cables as fabric.file, or the names in site.inventory",
            names->items[order[0]], host_of[order[0]], names->items[order[names->count - 1]],
            host_of[order[names->count - 1]]);
    return RW_OK;
}

/* Leaves RW_NONE for a name that is no host of the fabric. `host_of` has room for twice the names.
 */
static rw_status find_hosts(rw_pair_analysis *a, const rw_logged_hosts *names, uint32_t *host_of) {
    const rw_pair_study *study = a->study;
    size_t unknown = 0, first = 0;
    for (size_t i = 0; i < names->count; i++) {
        host_of[i] = rw_find_device(&study->plan, names->items[i]);
        host_of[i] = host_of[i] < a->fabric->hosts ? host_of[i] : RW_NONE;
        if (host_of[i] == RW_NONE && !unknown++)
            first = i;
    }
    bool has_names =
        a->fabric->cabling || (study->design->site.inventory && unknown < names->count);
    if (unknown && !has_names)
        return place_in_order(a, names, host_of);
    if (unknown)
        rw_warn(a->diag, (rw_where){study->folder, 0},
                "the fabric lacks %zu of the logs' %zu hosts, such as '%.60s', so their tests are "
                "left out; site.inventory can give a host an alias",
                unknown, names->count, names->items[first]);
    return RW_OK;
}

/* False if the test has a host that the fabric lacks, or one host under two names. */
static bool move_to_fabric(rw_pair_test *test, const uint32_t *host_of, uint32_t *last_test,
                           uint32_t number) {
    for (uint32_t i = 0; i < test->host_count; i++) {
        uint32_t host = host_of[test->hosts[i]];
        if (host == RW_NONE || last_test[host] == number)
            return false;
        last_test[host] = number;
    }
    for (uint32_t i = 0; i < test->host_count; i++)
        test->hosts[i] = host_of[test->hosts[i]];
    return true;
}

static rw_status match(rw_pair_analysis *a, const rw_logged_hosts *names, uint32_t *host_of,
                       uint32_t *last_test) {
    rw_pair_study *study = a->study;
    uint32_t kept = 0;
    RW_TRY(find_hosts(a, names, host_of));
    for (size_t i = 0; i < a->kinds.count; i++)
        a->kinds.items[i].first_test = RW_NONE;
    for (uint32_t i = 0; i < study->tests.count; i++) {
        rw_pair_test test = study->tests.items[i];
        if (!move_to_fabric(&test, host_of, last_test, i + 1))
            continue;
        a->kinds.items[test.kind].first_test = RW_MIN(a->kinds.items[test.kind].first_test, kept);
        study->tests.items[kept++] = test;
    }
    study->tests.count = kept;
    for (size_t i = 0; i < names->count; i++)
        if (host_of[i] != RW_NONE && !study->host_names[host_of[i]]) {
            study->host_names[host_of[i]] = names->items[i];
            study->tested_hosts++;
        }
    if (!kept)
        return rw_fail_at(a->diag, ((rw_where){study->folder, 0}),
                          "no test is of the fabric's hosts: the logs have names such as '%.60s', "
                          "and the fabric such as '%.60s'; site.inventory can give a host an alias",
                          names->items[0], study->plan.devices.items[0].name);
    return RW_OK;
}

rw_status rw_match_logged_hosts(rw_pair_analysis *a, const rw_logged_hosts *names) {
    rw_pair_study *study = a->study;
    uint32_t *host_of = RW_NEW(uint32_t, 2 * names->count);
    uint32_t *last_test = RW_NEW(uint32_t, a->fabric->hosts);
    study->host_names = rw_arena_take(&study->arena, a->fabric->hosts * sizeof *study->host_names);
    rw_status status = host_of && last_test && study->host_names
                           ? match(a, names, host_of, last_test)
                           : rw_fail_memory(a->diag);
    free(host_of);
    free(last_test);
    return status;
}
