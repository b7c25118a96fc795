/* What the tests share: scratch files, and scenarios run from a string. */
#ifndef RW_TESTS_SUPPORT_H
#define RW_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "result/result.h"
#include "scenario/scenario.h"

/* No library, cables of 100 Gb/s and 1 us, and packets of 4,096 + 64 bytes: one takes 332.8 ns, and
 * an acknowledgement 5.12 ns. */
#define TIMING "gpu: ideal, host_link: 100Gbps, latency: 1us, switch_latency: 0"
#define PACKETS "mtu: 4096, header: 64"
#define PLAIN "stack: roce, congestion: none, " PACKETS

/* Runs the tests in a scratch folder, which is removed afterward. */
#define RUN_TESTS(...)                                                              \
    int main(void) {                                                                \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                            \
        return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) ? 1 : 0; \
    }
#define TEST(name) cmocka_unit_test(name)

#define assert_between(value, low, high) check_between((double)(value), low, high, #value, __LINE__)
#define assert_near(value, target, share) \
    assert_between(value, (target) * (1 - (share)), (target) * (1 + (share)))
#define assert_contains(text, part) check_contains(text, part, __LINE__)

int enter_scratch(void **state);
int leave_scratch(void **state);
void check_between(double value, double low, double high, const char *what, int line);
void check_contains(const char *text, const char *part, int line);
void write_bytes(const char *name, const void *bytes, size_t size);
void write_file(const char *name, const char *text);

typedef struct {
    rw_scenario *scenario;
    rw_result result;
    rw_diag diag;
} trial;

/* These write the scenario to s.yaml. Their result lasts until the next call of any of them. */
const trial *load(const char *format, ...) RW_PRINTF(1);
const trial *run(const char *format, ...) RW_PRINTF(1);
const trial *run_file_with(const char *path, rw_run_options options);
const trial *run_source(const rw_scenario_source *source);
const trial *run_file(const char *path, uint32_t threads);
/* The scenario must be refused as bad input; returns the message. */
const char *refusal(const char *format, ...) RW_PRINTF(1);

/* The transport that a scenario with these network keys has, its mechanisms' defaults included. It
 * lasts as a trial does. */
rw_transport transport_with(const char *format, ...) RW_PRINTF(1);

/* The first port from one named device to another. */
uint32_t port_between(const rw_fabric *fabric, const char *from, const char *to);
const rw_link_result *link_between(const trial *t, const char *from, const char *to);
/* The JSON and both CSV files as one string, which the caller frees. */
char *all_output(const trial *t);

static inline double time_us(const trial *t) {
    return rw_to_us(t->result.time);
}

/* The scenario must complete. */
static inline double time_on(const char *engine, const char *scenario) {
    const trial *t = run("engine: %s\n%s", engine, scenario);
    assert_true(t->result.completed);
    return time_us(t);
}

/* The time of `bytes` in PACKETS at `gbps`. */
static inline double wire_us(uint64_t bytes, double gbps) {
    uint64_t wire = bytes + 64 * rw_divide_up(bytes, 4096);
    return (double)wire * 8 / gbps / 1e3;
}

#endif
