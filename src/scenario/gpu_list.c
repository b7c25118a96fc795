/* Reads a key that lists GPUs: all, or ranges such as 0-63 and 0-63:8. A fabric with the
 * operator's names also takes hosts' names, and the shell's patterns for them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "fabric/cabling/cabling.h"
#include "fabric/cabling/spelling.h"
#include "scenario/job_keys.h"

typedef struct {
    const char *key;
    rw_gpu_list *gpus;
    bool *taken;
    const rw_fabric *fabric;
    rw_diag *diag;
} gpu_list;

typedef struct {
    unsigned long long first, last, stride;
} range;

static bool take_number(const char **at, unsigned long long *number) {
    char *end = NULL;
    *at += strspn(*at, " \t");
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoull(*at, &end, 10);
    *at = end + strspn(end, " \t");
    return true;
}

static bool take_mark(const char **at, char mark) {
    bool found = **at == mark;
    *at += found;
    return found;
}

static bool take_range(const char **at, range *r) {
    *r = (range){.stride = 1};
    if (!take_number(at, &r->first))
        return false;
    r->last = r->first;
    if (take_mark(at, '-') &&
        (!take_number(at, &r->last) || (take_mark(at, ':') && !take_number(at, &r->stride))))
        return false;
    return r->first <= r->last && r->stride && (!**at || **at == ',');
}

static rw_status add_range(gpu_list *list, range r, rw_where where) {
    uint32_t limit = list->fabric->gpus;
    if (r.last >= limit)
        return rw_fail_at(list->diag, where, "%s names GPU %llu, but the fabric has GPUs 0 to %u",
                          list->key, r.last, limit - 1);
    for (uint64_t gpu = r.first; gpu <= r.last; gpu += RW_MIN(r.stride, limit)) {
        if (list->taken[gpu])
            return rw_fail_at(list->diag, where, "%s names GPU %u twice; remove one", list->key,
                              (uint32_t)gpu);
        list->taken[gpu] = true;
        if (!RW_PUSH(*list->gpus, (uint32_t)gpu))
            return rw_fail_memory(list->diag);
    }
    return RW_OK;
}

/* Whether the text names hosts, and not numbers of GPUs. */
static bool names_hosts(const rw_fabric *fabric, const char *text) {
    return fabric->cabling && text[strspn(text, "0123456789-:, \t")];
}

/* The first host from `from` on that the text names, or RW_NONE. */
static uint32_t next_named_host(const rw_fabric *fabric, const char *text, uint32_t from) {
    uint32_t host = rw_cabled_host_named(fabric->cabling, text);
    if (host != RW_NONE)
        return host >= from ? host : RW_NONE;
    for (host = from; host < fabric->hosts; host++)
        if (rw_name_matches(text, fabric->cabling->host_names[host]))
            return host;
    return RW_NONE;
}

static rw_status add_hosts(gpu_list *list, const rw_node *node) {
    unsigned long long each = list->fabric->host.gpus;
    uint32_t host = next_named_host(list->fabric, node->text, 0);
    if (host == RW_NONE)
        return rw_fail_at(
            list->diag, node->where,
            "%s: '%.60s' names no host; write a name such as %.60s, a pattern with *, "
            "or numbers such as 0-63",
            list->key, node->text, list->fabric->cabling->host_names[0]);
    for (; host != RW_NONE; host = next_named_host(list->fabric, node->text, host + 1))
        RW_TRY(add_range(list, (range){host * each, (host + 1) * each - 1, 1}, node->where));
    return RW_OK;
}

static rw_status add_ranges(gpu_list *list, const rw_node *node) {
    const char *at = node->text;
    if (names_hosts(list->fabric, at))
        return add_hosts(list, node);
    do {
        range r;
        if (!take_range(&at, &r))
            return rw_fail_at(list->diag, node->where,
                              "%s: cannot read '%.60s'; write all, 0-63, 0-63:8 for every eighth, "
                              "or a list",
                              list->key, node->text);
        RW_TRY(add_range(list, r, node->where));
    } while (take_mark(&at, ','));
    return RW_OK;
}

bool rw_names_all_gpus(const rw_node *node) {
    return !node || strcasecmp(node->text, "all") == 0;
}

static rw_status add_all(gpu_list *list, const rw_node *node) {
    if (!list->taken)
        return rw_fail_memory(list->diag);
    if (rw_names_all_gpus(node))
        return add_range(list, (range){0, list->fabric->gpus - 1, 1}, RW_NOWHERE);
    if (node->kind != RW_LIST || !node->count)
        return add_ranges(list, node);
    for (const rw_node *item = node->first; item; item = item->next)
        RW_TRY(add_ranges(list, item));
    return RW_OK;
}

static uint64_t count_ranges(const char *at, const rw_fabric *fabric) {
    uint64_t count = 0;
    if (names_hosts(fabric, at)) {
        for (uint32_t host = 0; (host = next_named_host(fabric, at, host)) != RW_NONE; host++)
            count += fabric->host.gpus;
        return count;
    }
    for (range r; take_range(&at, &r) && r.last < fabric->gpus; take_mark(&at, ','))
        count += (r.last - r.first) / r.stride + 1;
    return count;
}

uint32_t rw_count_gpus(const rw_node *node, const rw_fabric *fabric) {
    if (rw_names_all_gpus(node))
        return fabric->gpus;
    uint64_t count = count_ranges(node->text, fabric);
    for (const rw_node *item = node->kind == RW_LIST ? node->first : NULL; item; item = item->next)
        count += count_ranges(item->text, fabric);
    return (uint32_t)RW_MIN(count, fabric->gpus);
}

rw_status rw_read_gpu_list(const rw_node *node, const char *key, const rw_fabric *fabric,
                           rw_gpu_list *gpus, rw_diag *diag) {
    gpu_list list = {key, gpus, RW_NEW(bool, fabric->gpus), fabric, diag};
    rw_status status = add_all(&list, node);
    free(list.taken);
    return status;
}

rw_status rw_read_gpus(const rw_node *node, const rw_fabric *fabric, rw_job *job, rw_diag *diag) {
    rw_gpu_list gpus = {0};
    rw_status status = rw_read_gpu_list(node, "gpus", fabric, &gpus, diag);
    job->gpus = gpus.items;
    job->ranks = (uint32_t)gpus.count;
    return status;
}
