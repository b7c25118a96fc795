/* Slurm's tree and block topologies, and the hosts in the fabric's order. A host is attached to
 * several leaves, which a tree cannot express, so each segment is written as one switch, and so is
 * each pod. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "plan/files.h"

enum { COMPONENT, POD, SEGMENT, NODE, LEVELS, LONGEST_NUMBER = 9, MOST_BLOCK_LEVELS = 16 };
static const char *const switch_names[NODE] = {"fabric", "pod", "segment"};

typedef struct {
    uint32_t id[LEVELS];
    const char *hostname;
} node;

/* Writes names as Slurm's host lists do, with a run of numbers as a range. */
typedef struct {
    FILE *out;
    char stem[80];
    int digits; /* The width of the run's first number, to which the others are padded. */
    unsigned long first, last;
    bool any;
} host_list;

static void end_run(host_list *list) {
    if (!list->any)
        return;
    fputs(list->stem, list->out);
    if (list->first < list->last)
        fprintf(list->out, "[%0*lu-%0*lu]", list->digits, list->first, list->digits, list->last);
    else if (list->digits)
        fprintf(list->out, "%0*lu", list->digits, list->first);
}

static void add_name(host_list *list, const char *name) {
    if (list->digits &&
        !strcmp(name, rw_path_of("%s%0*lu", list->stem, list->digits, list->last + 1).text)) {
        list->last++;
        return;
    }
    end_run(list);
    fputs(list->any ? "," : "", list->out);
    size_t length = strlen(name), stem = length;
    while (stem && length - stem < LONGEST_NUMBER && isdigit((unsigned char)name[stem - 1]))
        stem--;
    unsigned long number = strtoul(name + stem, NULL, 10);
    *list = (host_list){list->out, "", (int)(length - stem), number, number, true};
    rw_append(list->stem, sizeof list->stem, "%.*s", (int)stem, name);
}

static int compare_nodes(const void *left, const void *right) {
    const node *a = left, *b = right;
    int level = COMPONENT;
    while (level < NODE && a->id[level] == b->id[level])
        level++;
    return RW_COMPARE(a->id[level], b->id[level]);
}

/* Writes a line for each switch of the level, with its children. */
static void write_level(const node *nodes, size_t count, int level, const char *key, FILE *out) {
    for (size_t first = 0, i = 0; first < count; first = i) {
        host_list list = {.out = out};
        fprintf(out, "%s=%s%u %s=", key, switch_names[level], nodes[first].id[level],
                level == SEGMENT ? "Nodes" : "Switches");
        for (; i < count && nodes[i].id[level] == nodes[first].id[level]; i++)
            if (level == SEGMENT)
                add_name(&list, nodes[i].hostname);
            else if (i == first || nodes[i].id[level + 1] != nodes[i - 1].id[level + 1])
                add_name(&list,
                         rw_path_of("%s%u", switch_names[level + 1], nodes[i].id[level + 1]).text);
        end_run(&list);
        fputc('\n', out);
    }
}

/* The first of BlockSizes is the base size, which every block must reach. So a partly filled block
 * lowers it. Each of the `levels` after it joins twice as many consecutive blocks. */
static void write_block_sizes(uint32_t smallest, uint32_t largest, uint32_t levels, FILE *out) {
    if (smallest < largest)
        fprintf(out, "# The base size is the smallest block's. It can be %u once all are full.\n",
                largest);
    for (uint32_t level = 0; level < levels; level++)
        fprintf(out, "%s%" PRIu64, level ? "," : "BlockSizes=", (uint64_t)smallest << level);
    fputc('\n', out);
}

/* Backups are in their segment's block, but do not count towards its size. Blocks are joined only
 * as far as each pod begins a new group. */
static void write_segment_blocks(const rw_plan *plan, const node *nodes, size_t count, FILE *out) {
    uint32_t smallest = UINT32_MAX, largest = 0, blocks = 0, in_pod = 0, most_in_pod = 0;
    uint32_t pod_starts = 1U << (MOST_BLOCK_LEVELS - 1); /* The bits of each pod's first block. */
    for (size_t first = 0, i = 0; first < count; first = i, blocks++) {
        uint32_t hosts = 0;
        for (; i < count && nodes[i].id[SEGMENT] == nodes[first].id[SEGMENT]; i++)
            hosts += nodes[i].id[NODE] < plan->count[RW_ROLE_HOST];
        smallest = RW_MIN(smallest, hosts);
        largest = RW_MAX(largest, hosts);
        bool begins_pod = !first || nodes[first].id[POD] != nodes[first - 1].id[POD];
        pod_starts |= begins_pod ? blocks : 0;
        in_pod = begins_pod ? 1 : in_pod + 1;
        most_in_pod = RW_MAX(most_in_pod, in_pod);
    }
    write_level(nodes, count, SEGMENT, "BlockName", out);
    write_block_sizes(smallest, largest,
                      1 + RW_MIN(rw_lowest_bit(pod_starts), rw_log2_up(most_in_pod)), out);
}

/* A block for each NVLink domain, so that Slurm keeps a job, or each --segment of it, inside one.
 */
static void write_domain_blocks(const rw_plan *plan, FILE *out) {
    uint32_t hosts = plan->count[RW_ROLE_HOST], each = plan->hosts_per_domain;
    for (uint32_t first = 0; first < hosts; first += each) {
        host_list list = {.out = out};
        fprintf(out, "BlockName=domain%u Nodes=", first / each);
        for (uint32_t host = first; host < RW_MIN(first + each, hosts); host++)
            add_name(&list, plan->devices.items[host].hostname);
        end_run(&list);
        fputc('\n', out);
    }
    write_block_sizes(hosts % each ? hosts % each : each, each, 1, out);
}

static rw_status write_files(const rw_plan *plan, const node *nodes, size_t count,
                             rw_atomic_files *files, rw_diag *diag) {
    uint32_t components = nodes[count - 1].id[COMPONENT] + 1;
    RW_TRY(rw_atomic_files_open(files, "slurm/topology.conf", diag));
    fputs("# For TopologyPlugin=topology/tree. A segment is the hosts that share leaves.\n",
          files->out);
    write_level(nodes, count, SEGMENT, "SwitchName", files->out);
    if (plan->segments > components)
        write_level(nodes, count, POD, "SwitchName", files->out);
    if (plan->pods > components)
        write_level(nodes, count, COMPONENT, "SwitchName", files->out);

    RW_TRY(rw_atomic_files_open(files, "slurm/topology-block.conf", diag));
    fputs("# For TopologyPlugin=topology/block, under the name topology.conf.\n", files->out);
    if (plan->domains)
        write_domain_blocks(plan, files->out);
    else
        write_segment_blocks(plan, nodes, count, files->out);

    RW_TRY(rw_atomic_files_open(files, "slurm/hosts.txt", diag));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].id[NODE] < plan->count[RW_ROLE_HOST])
            fprintf(files->out, "%s\n", nodes[i].hostname);
    return RW_OK;
}

rw_status rw_write_slurm_files(const rw_plan *plan, rw_atomic_files *files, rw_diag *diag) {
    uint32_t count = plan->count[RW_ROLE_HOST] + plan->count[RW_ROLE_BACKUP], kept = 0;
    node *nodes = RW_NEW(node, count);
    if (!nodes)
        return rw_fail_memory(diag);
    for (uint32_t i = 0; i < count; i++) {
        const rw_plan_device *d = &plan->devices.items[i];
        if (d->segment != RW_NONE)
            nodes[kept++] = (node){{d->component, d->pod, d->segment, i}, d->hostname};
    }
    qsort(nodes, kept, sizeof *nodes, compare_nodes);
    rw_status status = kept ? write_files(plan, nodes, kept, files, diag) : RW_OK;
    free(nodes);
    return status;
}
