/* Reads the JSON that nccl-tests writes with -J. Files that were joined are several runs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_file.h"
#include "study/nccl_log/runs.h"

/* The writer has six decimals, but a tool that rewrote the file may have kept only two. */
#define ROUNDING 0.0051

enum { MOST_GPUS_IN_PROCESS = 1024 };

/* The value's text, or "" if it is no string. */
static const char *text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

/* The whole number at `key`, or 0 if that is absent, negative or no number. */
static uint64_t whole_at(const json_t *object, const char *key) {
    double value = json_number_value(json_object_get(object, key));
    return value <= 0 ? 0 : value < 0x1p63 ? (uint64_t)value : INT64_MAX;
}

/* The writer spells booleans as strings. */
static bool is_spelled(const json_t *value, bool truth) {
    return json_is_boolean(value) ? json_is_true(value) == truth
                                  : strcmp(text_of(value), truth ? "true" : "false") == 0;
}

static void read_settings(rw_nccl_run *run, const json_t *root) {
    const json_t *args = json_object_get(root, "args");
    const json_t *config = json_object_get(root, "config"), *env = json_object_get(root, "env");
    const char *path = text_of(json_array_get(args, 0));
    const char *slash = strrchr(path, '/');
    rw_append(run->program, sizeof run->program, "%s", slash ? slash + 1 : path);
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *variable = text_of(json_array_get(env, i));
        if (strncmp(variable, "NCCL_", strlen("NCCL_")) ==
            0) /* Not a command in another's value. */
            rw_add_nccl_variables(&run->settings, variable, "=");
    }
    for (size_t i = 1; i < json_array_size(args); i++)
        rw_add_test_argument(&run->settings, text_of(json_array_get(args, i)),
                             text_of(json_array_get(args, i + 1)));
    rw_add_test_option(&run->settings, 'G', whole_at(config, "graph") != 0);
    uint64_t aggregation = whole_at(config, "aggregated_iterations");
    run->sweep.aggregation = (uint32_t)RW_MIN(RW_MAX(aggregation, 1), UINT32_MAX);
    run->last_size = whole_at(config, "maximum_bytes");
    run->size_factor = whole_at(config, "step_factor");
    rw_add_test_option(&run->settings, 'z',
                       is_spelled(json_object_get(config, "blocking_collectives"), true));
    rw_note_log_version(&run->settings.setup, whole_at(root, "nccl_version"));
    run->settings.setup.gpus_per_thread =
        (uint32_t)RW_MIN(whole_at(config, "ngpus"), MOST_GPUS_IN_PROCESS);
    run->concluded = json_object_get(root, "out_of_bounds") != NULL;
}

/* The writer lists only the first GPU of each process. */
static rw_status read_devices(rw_nccl_runs *runs, const json_t *config) {
    const json_t *devices = json_object_get(config, "devices");
    uint64_t threads = whole_at(config, "nthreads"), gpus = whole_at(config, "ngpus");
    if ((double)threads * (double)gpus > MOST_GPUS_IN_PROCESS || gpus > MOST_GPUS_IN_PROCESS ||
        threads > MOST_GPUS_IN_PROCESS)
        return rw_fail_at(runs->diag, runs->where,
                          "nthreads times ngpus is over the limit of %d GPUs in a process",
                          MOST_GPUS_IN_PROCESS);
    gpus = RW_MAX(threads, 1) * RW_MAX(gpus, 1);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        if (!json_is_number(json_object_get(device, "rank")) ||
            !*text_of(json_object_get(device, "hostname")))
            return rw_fail_at(runs->diag, runs->where,
                              "config.devices[%zu] needs a number as its rank, and a hostname; "
                              "give the file as nccl-tests wrote it",
                              i);
        rw_note_log_gpu(&rw_last_run(runs)->settings.setup,
                        text_of(json_object_get(device, "device_info")));
        uint64_t rank = whole_at(device, "rank");
        for (uint64_t gpu = 0; gpu < (rank % gpus ? 1 : gpus); gpu++)
            RW_TRY(rw_add_log_rank(runs, rank + gpu, whole_at(device, "group"),
                                   text_of(json_object_get(device, "hostname")),
                                   whole_at(device, "device") + gpu,
                                   gpu ? "" : text_of(json_object_get(device, "device_hex"))));
    }
    return RW_OK;
}

/* Records wrong values in the out-of-place or the in-place `half` of a result. False if the test
 * did not check that half. */
static bool read_check(rw_nccl_runs *runs, const json_t *result, const char *half, size_t index) {
    const json_t *wrong = json_object_get(json_object_get(result, half), "nwrong");
    if (!wrong || json_is_null(wrong))
        return false;
    if (!json_is_number(wrong) || json_number_value(wrong) != 0)
        rw_note_log_failure(runs, "results[%zu].%s has wrong values, at %" PRIu64 " bytes", index,
                            half, whole_at(result, "size"));
    return true;
}

static bool read_number(const json_t *half, const char *key, rw_printed *number) {
    const json_t *value = json_object_get(half, key);
    *number = (rw_printed){json_number_value(value), ROUNDING};
    return json_is_number(value) && number->value >= 0;
}

static rw_status read_result(rw_nccl_runs *runs, const json_t *result, size_t index) {
    rw_row_label label = {whole_at(result, "size"), whole_at(result, "count"),
                          .root = RW_NO_ROOT_COLUMN, .line = runs->where.line};
    rw_append(label.type, sizeof label.type, "%s", text_of(json_object_get(result, "type")));
    rw_append(label.operation, sizeof label.operation, "%s",
              text_of(json_object_get(result, "redop")));
    const json_t *root = json_object_get(result, "root"); /* A padded string. */
    if (root)
        label.root =
            json_is_integer(root) ? json_integer_value(root) : strtoll(text_of(root), NULL, 10);
    bool was_checked = read_check(runs, result, "out_of_place", index);
    bool is_checked = read_check(runs, result, "in_place", index);
    const json_t *half = json_object_get(result, "out_of_place");
    const json_t *in_place = json_object_get(result, "in_place");
    if (was_checked && in_place && label.root == -1)
        rw_note_in_place_check(runs, is_checked);
    /* After an error the writer closes whatever is open, so the file is still valid. */
    if (!in_place && !rw_last_run(runs)->concluded)
        rw_note_log_failure(runs, "the test stopped within results[%zu], at %" PRIu64 " bytes",
                            index, label.size);
    half = json_is_object(half) ? half : in_place;
    rw_row_timing timing = {.is_cpu_time = json_object_get(half, "cpu_time") != NULL};
    if (json_is_number(json_object_get(result, "size")) &&
        read_number(half, timing.is_cpu_time ? "cpu_time" : "time", &timing.time) &&
        read_number(half, "alg_bw", &timing.algorithm) && read_number(half, "bus_bw", &timing.bus))
        return rw_add_log_row(runs, &label, &timing);
    rw_skip_row(runs, half ? RW_ROW_UNREADABLE : RW_ROW_CUT, label.line);
    return RW_OK;
}

static void read_summary(rw_nccl_runs *runs, json_t *root) {
    const json_t *errors = json_object_get(root, "errors");
    for (size_t i = 0; i < json_array_size(errors); i++)
        if (*text_of(json_array_get(errors, i)))
            rw_note_log_failure(runs, "errors[%zu] says \"%.240s\"", i,
                                text_of(json_array_get(errors, i)));
    if (whole_at(json_object_get(root, "out_of_bounds"), "count"))
        rw_note_log_failure(runs, "out_of_bounds counts wrong values");
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at))
        if (is_spelled(json_object_get(json_object_iter_value(at), "okay"), false))
            rw_note_log_failure(runs, "the test's check of %.60s is not okay",
                                json_object_iter_key(at));
    if (!rw_last_run(runs)->concluded && !json_array_size(json_object_get(root, "results")))
        rw_note_log_failure(runs, "the test stopped before its first result");
}

static rw_status read_document(rw_nccl_runs *runs, json_t *root) {
    const json_t *results = json_object_get(root, "results");
    if (!json_is_array(results) && !json_object_get(root, "nccl_version"))
        return rw_fail_at(runs->diag, runs->where,
                          "this JSON has no \"results\", so it is not what nccl-tests -J writes. "
                          "For rccl-tests or railweave bench, give the table that they print");
    RW_TRY(rw_begin_run(runs));
    read_settings(rw_last_run(runs), root);
    RW_TRY(read_devices(runs, json_object_get(root, "config")));
    for (size_t i = 0; i < json_array_size(results); i++)
        RW_TRY(read_result(runs, json_array_get(results, i), i));
    read_summary(runs, root);
    return RW_OK;
}

rw_status rw_read_nccl_json(rw_nccl_runs *runs, const char *text) {
    while (*text) {
        json_t *root = NULL;
        size_t length = 0;
        RW_TRY(rw_parse_json(text, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, runs->where,
                             &root, &length, runs->diag));
        rw_status status = read_document(runs, root);
        json_decref(root);
        RW_TRY(status);
        length += strspn(text + length, " \t\n");
        for (; length; length--)
            runs->where.line += *text++ == '\n';
    }
    return RW_OK;
}
