/* A command writes its result file last. So a file is railweave's if that result file is there, if
 * it begins as railweave begins it, and if it was not changed after the result file. */
#include "report/recognition.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

enum { HEAD_BYTES = 1024, TAIL_BYTES = 16 };

/* How long copying a folder may take, in seconds. */
#define LONGEST_COPY 10.0

/* `start` is a pattern of fnmatch, which the file's first bytes match. */
typedef struct {
    const char *name, *start;
    const char *end; /* NULL for any. */
} file_kind;

#define JSON_RESULT(name) \
    { name, "{\n  \"format\": 1,\n*", "\n}\n" }
#define PAGE(command) \
    { "report.html", "<!DOCTYPE html>\n*<title>railweave " command " *", "</html>\n" }
#define TEXT(name, start) \
    { name, start "*", NULL }
#define SCENARIO_START "# Every setting that has an effect."
#define DEVICE_START "? Written by railweave plan for "
#define SONIC_START "{\n \"DEVICE_METADATA\": {\n  \"localhost\": {\"hostname\": \""

static const file_kind run_files[] = {
    JSON_RESULT("result.json"),
    PAGE("run"),
    TEXT("scenario.yaml", SCENARIO_START),
    TEXT("flows.csv", "job,src,dst,bytes,"),
    TEXT("links.csv", "from,to,gbps,bytes,"),
    TEXT("drops.csv", "from,to,reason,packets"),
    TEXT("pauses.csv", "root_from,root_to,"),
    TEXT("series.csv", "from,to,start_us,end_us,"),
    TEXT("paths.csv", "src,dst,path,packets,"),
    TEXT("queue_pairs.csv", "src,dst,queue_pair,"),
    TEXT("capture.pcap", "\xa1\xb2\x3c\x4d"),
    TEXT("trace.json", "{\"displayTimeUnit\":\"ns\",\"traceEvents\":"),
};
static const file_kind compare_files[] = {
    PAGE("compare"),
    TEXT("comparison.csv", "rank,status,"),
    TEXT("runs-[0-9]*.csv", "fingerprint,status,time_ps,"),
};
static const file_kind search_files[] = {
    PAGE("search"),
    TEXT("runs-[0-9]*.csv", "fingerprint,status,time_ps,"),
};
static const file_kind explain_files[] = {PAGE("explain")};
static const file_kind verify_files[] = {
    JSON_RESULT("verify.json"),
    TEXT("found.csv", "a_device,a_port,b_device,b_port"),
    TEXT("found.yaml", SCENARIO_START),
};
static const file_kind plan_files[] = {
    JSON_RESULT("plan.json"),
    TEXT("cables.csv", "label,a_device,a_port,b_device,b_port,gbps,"),
    TEXT("devices.csv", "device,hostname,role,pod,"),
    TEXT("bom.csv", "item,gbps,length_m,"),
    TEXT("qos.csv", "device,port,gbps,length_m,"),
    TEXT("dual-tor.csv", "device,port,host,host_port,"),
    TEXT("topology.dot", "graph G {\n    hostnametype="),
    TEXT("containerlab.yml", "name: *\ntopology:\n"),
    TEXT("netbox/1-sites.csv", "name,slug,status"),
    TEXT("netbox/2-manufacturers.csv", "name,slug"),
    TEXT("netbox/3-device-types.csv", "manufacturer,model,slug,"),
    TEXT("netbox/4-device-roles.csv", "name,slug,color"),
    TEXT("netbox/5-racks.csv", "site,name,status,"),
    TEXT("netbox/6-devices.csv", "site,name,role,"),
    TEXT("netbox/7-interfaces.csv", "device,name,type,"),
    TEXT("netbox/8-cables.csv", "side_a_site,side_a_device,"),
    TEXT("hosts/addresses.csv", "device,interface,address,"),
    TEXT("switches/frr-daemons", "# As /etc/frr/daemons."),
    TEXT("slurm/topology.conf", "# For TopologyPlugin=topology/tree."),
    TEXT("slurm/topology-block.conf", "# For TopologyPlugin=topology/block,"),
    TEXT("slurm/hosts.txt", ""),
    TEXT("switches/*.sh", DEVICE_START),
    TEXT("hosts/*.sh", DEVICE_START),
    TEXT("hosts/sysctl.conf", "# As /etc/sysctl.d/"),
    TEXT("frr/*.conf", DEVICE_START),
    TEXT("cumulus/*.yaml", DEVICE_START),
    TEXT("netplan/*.yaml", DEVICE_START),
    TEXT("sonic/*.json", SONIC_START),
};

/* The first of a command's files is its result file. A lone one in JSON may be the user's own
 * redirection of --json, so it counts only beside one other file. */
static const struct {
    const char *set;
    const file_kind *files;
    size_t count, least_found;
} commands[] = {
    {RW_REPORT_SET, run_files, RW_LENGTH(run_files), 2},
    {RW_REPORT_SET, compare_files, RW_LENGTH(compare_files), 1},
    {RW_REPORT_SET, search_files, RW_LENGTH(search_files), 1},
    {RW_REPORT_SET, explain_files, RW_LENGTH(explain_files), 1},
    {RW_VERIFY_SET, verify_files, RW_LENGTH(verify_files), 2},
    {RW_PLAN_SET, plan_files, RW_LENGTH(plan_files), 2},
};

/* A device's file names the device, so a copy under another name does not pass. */
static bool names_its_device(const char *path, const file_kind *kind, const char *head) {
    bool is_sonic = !strcmp(kind->start, SONIC_START "*");
    if (!is_sonic && strcmp(kind->start, DEVICE_START "*") != 0)
        return true;
    const char *name = strrchr(path, '/') + 1;
    rw_path wanted =
        rw_path_of("%.*s%s", (int)(strrchr(name, '.') - name), name, is_sonic ? "\"" : ".\n");
    return !strncmp(head + strlen(kind->start) - 1, wanted.text, strlen(wanted.text));
}

static bool is_of_kind(const char *path, const file_kind *kind, struct statx *facts) {
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, facts) != 0 ||
        !S_ISREG(facts->stx_mode))
        return false;
    char head[HEAD_BYTES + 1] = "", tail[TAIL_BYTES + 1] = "";
    size_t end_length = kind->end ? strlen(kind->end) : 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool was_read = read(file, head, HEAD_BYTES) >= 0 &&
                    pread(file, tail, end_length, (off_t)facts->stx_size - (off_t)end_length) >= 0;
    (void)close(file);
    return was_read && fnmatch(kind->start, head, FNM_NOESCAPE) == 0 &&
           (!kind->end || !strcmp(tail, kind->end)) && names_its_device(path, kind, head);
}

static double seconds_after(struct statx_timestamp later, struct statx_timestamp earlier) {
    return (double)(later.tv_sec - earlier.tv_sec) +
           ((double)later.tv_nsec - earlier.tv_nsec) / 1e9;
}

/* Returns whether a file was edited after the result file was written.
 *
 * A newer time does not prove that, since cp, git and others copy files in any order and give them
 * new times. A copy is known by two signs. The result file's ctime equals its mtime, which the
 * rename of a real run would have changed. And the newer file was created after the result file,
 * within LONGEST_COPY. */
static bool was_changed_later(const struct statx *file, const struct statx *result) {
    double delay = seconds_after(file->stx_mtime, result->stx_mtime);
    bool was_copied =
        seconds_after(result->stx_ctime, result->stx_mtime) == 0 && delay < LONGEST_COPY &&
        (!(file->stx_mask & STATX_BTIME) || seconds_after(file->stx_btime, result->stx_mtime) >= 0);
    return delay > 0 && !was_copied;
}

/* glob takes the folder as a pattern too, so its wildcards are escaped. */
static int find_files(const char *folder, const char *pattern, glob_t *found) {
    char escaped[3 * PATH_MAX] = "", *end = escaped;
    for (const char *c = folder; *c; c++) {
        if (strchr("*?[\\", *c))
            *end++ = '\\';
        *end++ = *c;
    }
    rw_append(escaped, sizeof escaped, "/%s", pattern);
    return glob(escaped, 0, NULL, found);
}

static bool add_files(const char *folder, const char *set, const file_kind *kind,
                      const struct statx *result, rw_manifest *manifest) {
    glob_t found = {0};
    bool fits = find_files(folder, kind->name, &found) != GLOB_NOSPACE;
    for (size_t i = 0; fits && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        const char *slash = strrchr(kind->name, '/');
        rw_path name = rw_path_of("%.*s%s", slash ? (int)(slash + 1 - kind->name) : 0, kind->name,
                                  strrchr(path, '/') + 1);
        rw_listed_file file = {name.text, .set = set};
        struct statx facts;
        if (!strchr(name.text, '\n') && is_of_kind(path, kind, &facts) &&
            !was_changed_later(&facts, result) && rw_digest_file(path, &file.digest))
            fits = rw_manifest_add(manifest, file);
    }
    globfree(&found);
    return fits;
}

bool rw_recognize_files(const char *folder, const char *set, rw_manifest *manifest) {
    for (size_t i = 0; i < RW_LENGTH(commands); i++) {
        const file_kind *files = commands[i].files;
        size_t before = manifest->files.count;
        struct statx result;
        if (strcmp(set, commands[i].set) != 0 ||
            !is_of_kind(rw_path_of("%s/%s", folder, files->name).text, files, &result))
            continue;
        for (const file_kind *kind = files; kind < files + commands[i].count; kind++)
            if (!add_files(folder, set, kind, &result, manifest))
                return false;
        if (manifest->files.count - before < commands[i].least_found)
            manifest->files.count = before;
    }
    return true;
}
