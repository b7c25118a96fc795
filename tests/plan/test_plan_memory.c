/* Fails each allocation of a plan and a wiring check in turn. */
#include "plan/export/switch_setup.h"
#include "plan/figures.h"
#include "plan/found.h"
#include "plan/loading.h"
#include "support.h"

static long countdown = -1;

/* The linker sends the project's calls here; see cmake/plan.cmake. */
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *failing_malloc(size_t size) __asm__("__wrap_malloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *failing_realloc(void *old, size_t size) __asm__("__wrap_realloc");

void *failing_malloc(size_t size) {
    return failing_realloc(NULL, size);
}

void *failing_calloc(size_t count, size_t size) {
    return countdown-- ? real_calloc(count, size) : NULL;
}

void *failing_realloc(void *old, size_t size) {
    return countdown-- ? real_realloc(old, size) : NULL;
}

typedef struct {
    rw_scenario *scenario;
    rw_plan plan;
    rw_survey observed;
    rw_wiring wiring;
} parts;

static rw_status set_up_switches(const rw_plan *plan, rw_diag *diag) {
    rw_status status = RW_OK;
    for (size_t i = plan->servers; status == RW_OK && i < plan->devices.count; i++) {
        rw_switch_setup setup;
        status = rw_set_up_switch(&setup, plan, &plan->devices.items[i], diag);
        rw_switch_setup_free(&setup);
    }
    return status;
}

static rw_status plan_and_check(parts *p, FILE *out, rw_diag *diag) {
    rw_figures figures;
    RW_TRY(rw_scenario_load_design(&(rw_scenario_source){.path = "s.yaml"}, false, &p->scenario,
                                   diag));
    RW_TRY(rw_plan_make(&p->plan, p->scenario, diag));
    RW_TRY(rw_find_figures(&p->plan, &figures, diag));
    RW_TRY(set_up_switches(&p->plan, diag));
    RW_TRY(rw_read_survey(&p->observed, &p->plan, "list.csv", diag));
    RW_TRY(rw_check_wiring(&p->wiring, &p->plan, &p->observed, diag));
    return rw_write_found_scenario(&p->wiring, out, diag);
}

static void lack_of_memory__is_reported_or_changes_nothing(void **state) {
    static rw_diag diag;
    FILE *out = tmpfile();
    long failing = 0, refused = 0;
    write_file("s.yaml",
               "fabric: {hosts: 2, hosts_per_leaf: 1, spines: 1, add_links: [[leaf0, leaf1]]}\n"
               "site: {frontend: true, backup_hosts: 1, inventory: i.csv}\n");
    write_file("i.csv", "device,port,name,mac\nhost0,,a.example,\nleaf0,swp1,,02:00:00:00:00:01\n");
    write_file("list.csv", "a_device,a_port,b_device,b_port\na,nic0p0,leaf1,swp1\n"
                           "host1,nic0p0,leaf0,swp1\nleaf0,swp9,stranger,p1\n");
    do {
        parts p = {0};
        countdown = failing++;
        diag.warning_count = 0;
        if (plan_and_check(&p, out, &diag) == RW_OK) {
            assert_int_equal(p.wiring.mistakes.items[p.wiring.mistakes.count - 1].kind,
                             RW_UNEXPECTED);
        } else {
            assert_string_equal(diag.error, "out of memory");
            refused++;
        }
        rw_wiring_free(&p.wiring);
        rw_survey_free(&p.observed);
        rw_plan_free(&p.plan);
        rw_scenario_free(p.scenario);
    } while (countdown < 0);
    countdown = -1;
    assert_between(refused, 0.9 * (double)failing, (double)failing);
    assert_int_equal(fclose(out), 0);
}

RUN_TESTS(TEST(lack_of_memory__is_reported_or_changes_nothing))
