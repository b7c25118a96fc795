#include "support.h"

#include <ftw.h>
#include <unistd.h>

#include "plan/loading.h"
#include "report/report.h"
#include "sim/simulate.h"

static char scratch[] = "/tmp/railweave-test-XXXXXX";
static trial current;

static void forget(void) {
    if (current.result.model)
        rw_result_free(&current.result);
    rw_scenario_free(current.scenario);
    memset(&current, 0, sizeof current);
}

int enter_scratch(void **state) {
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    return remove(path);
}

int leave_scratch(void **state) {
    forget();
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void check_between(double value, double low, double high, const char *what, int line) {
    if (!(value >= low && value <= high))
        fail_msg("line %d: %s is %.10g, not from %.10g to %.10g", line, what, value, low, high);
}

void check_contains(const char *text, const char *part, int line) {
    if (!text || !strstr(text, part))
        fail_msg("line %d: '%s' lacks '%s'", line, text ? text : "(nothing)", part);
}

void write_bytes(const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(name, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_file(const char *name, const char *text) {
    write_bytes(name, text, strlen(text));
}

static rw_status load_file(const char *path) {
    forget();
    return rw_scenario_load(&(rw_scenario_source){.path = path}, &current.scenario, &current.diag);
}

static const trial *need(rw_status status) {
    if (status != RW_OK)
        fail_msg("%s", current.diag.error);
    return &current;
}

#define WRITE_SCENARIO(format)                            \
    do {                                                  \
        char *text = NULL;                                \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        int length = vasprintf(&text, format, arguments); \
        va_end(arguments);                                \
        write_bytes("s.yaml", text, (size_t)length);      \
        free(text);                                       \
    } while (0)

const trial *load(const char *format, ...) {
    WRITE_SCENARIO(format);
    return need(load_file("s.yaml"));
}

const trial *run_file_with(const char *path, rw_run_options options) {
    need(load_file(path));
    need(rw_simulate(&current.scenario->model, &options, &current.result, &current.diag));
    for (uint32_t i = 0; i < current.scenario->model.workload.job_count; i++)
        if (current.result.jobs[i].completed)
            assert_between(current.result.jobs[i].bound, 0, (double)current.result.jobs[i].time);
    return &current;
}

const trial *run_source(const rw_scenario_source *source) {
    forget();
    need(rw_scenario_load(source, &current.scenario, &current.diag));
    return need(rw_simulate(&current.scenario->model, &(rw_run_options){.threads = 1},
                            &current.result, &current.diag));
}

rw_transport transport_with(const char *format, ...) {
    char keys[RW_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(keys, sizeof keys, format, arguments);
    va_end(arguments);
    return load("fabric: {hosts: 2}\nnetwork: {%s}\njobs: [{collective: barrier}]", keys)
        ->scenario->model.network.transport;
}

const trial *run_file(const char *path, uint32_t threads) {
    return run_file_with(path, (rw_run_options){.threads = threads, .always_samples = true});
}

const trial *run(const char *format, ...) {
    WRITE_SCENARIO(format);
    return run_file("s.yaml", 1);
}

const char *refusal(const char *format, ...) {
    WRITE_SCENARIO(format);
    assert_int_equal(load_file("s.yaml"), RW_EINPUT);
    return current.diag.error;
}

uint32_t port_between(const rw_fabric *fabric, const char *from, const char *to) {
    for (uint32_t port = 0; port < rw_port_count(fabric); port++) {
        rw_name_buffer name;
        if (!strcmp(rw_device_name(fabric, fabric->ports[port].device, &name), from) &&
            !strcmp(rw_device_name(fabric, rw_peer_device(fabric, port), &name), to))
            return port;
    }
    return RW_NONE;
}

const rw_link_result *link_between(const trial *t, const char *from, const char *to) {
    uint32_t port = port_between(&t->scenario->model.fabric, from, to);
    assert_int_not_equal(port, RW_NONE);
    return &t->result.links[port];
}

char *all_output(const trial *t) {
    static const rw_diag no_warnings; /* They name files and lines. */
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    assert_true(rw_write_json(&t->result, &no_warnings, out));
    assert_true(rw_write_flows_csv(&t->result, out));
    rw_write_links_csv(&t->result, out);
    assert_int_equal(fclose(out), 0);
    return text;
}
