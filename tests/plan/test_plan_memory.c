/* Fails each allocation in turn: of a plan, a wiring check, a cabled fabric and a search for
 * suspects. */
#include <sys/stat.h>

#include "plan/export/switch_setup.h"
#include "plan/figures.h"
#include "plan/found.h"
#include "plan/loading.h"
#include "study/pairs/pairs.h"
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

static void fail_each_allocation(rw_status (*work)(rw_diag *diag)) {
    static rw_diag diag;
    long failing = 0;
    do {
        countdown = failing++;
        diag.warning_count = 0;
        if (work(&diag) != RW_OK)
            assert_string_equal(diag.error, "out of memory");
    } while (countdown < 0);
    countdown = -1;
}

static rw_status load_cabled_fabric(rw_diag *diag) {
    rw_scenario *scenario = NULL;
    RW_TRY(rw_scenario_load_without_jobs(&(rw_scenario_source){.path = "s.yaml"}, &scenario, diag));
    assert_int_equal(scenario->model.fabric.nics, 6);
    assert_int_equal(scenario->model.fabric.cables.count, 6);
    rw_scenario_free(scenario);
    return RW_OK;
}

static void cabled_fabric__reports_a_lack_of_memory(void **state) {
    assert_int_equal(mkdir("seen", 0700), 0);
    write_file("s.yaml", "fabric: {file: seen, add_links: [[a, b]]}\n");
    write_file("seen/list.csv",
               "a_device,a_port,b_device,b_port\nn1,ib0,a,1\nn1,ib1,b,1\nn1,bmc,m,1\n");
    write_file("seen/n2.txt", "lldp.ib0.chassis.name=a.dc\nlldp.ib0.port.ifname=2\n"
                              "lldp.ib1.chassis.name=b\nlldp.ib1.port.mac=02:00:00:00:00:01\n");
    write_file("seen/ib.txt",
               "Switch 8 \"S-01\" # \"MF0;a:X/U1\"\n[3] \"H-02\"[1] # \"n3 ib0\" 4xNDR\n");
    fail_each_allocation(load_cabled_fabric);
}

static rw_status find_suspects(rw_diag *diag) {
    rw_pair_study study = {{.path = "s.yaml"}, "logs", .collective = RW_ALLGATHER};
    rw_status status = rw_study_pairs(&study, &(rw_run_options){.threads = 1}, diag);
    if (status == RW_OK)
        assert_string_equal(study.suspects.items[0].part.name, "host2");
    rw_pair_study_free(&study);
    return status;
}

/* Each host's 500 MB take 11 ms, and twice that with host2. */
static void search_for_suspects__reports_a_lack_of_memory(void **state) {
    char text[RW_MESSAGE_BYTES] = "";
    for (int host = 0; host < 3; host++)
        rw_append(text, sizeof text,
                  "# Rank 0 Pid 1 on host%d device 0\n# Rank 1 Pid 1 on host%d device 0\n"
                  "1000000000 125000000 float none -1 %s 0\n",
                  host, (host + 1) % 3, host ? "22000 45.45 22.73" : "11000 90.91 45.45");
    assert_int_equal(mkdir("logs", 0700), 0);
    write_file("s.yaml", "fabric: {hosts: 3}\n");
    write_file("logs/all.txt", text);
    fail_each_allocation(find_suspects);
}

RUN_TESTS(TEST(lack_of_memory__is_reported_or_changes_nothing),
          TEST(cabled_fabric__reports_a_lack_of_memory),
          TEST(search_for_suspects__reports_a_lack_of_memory))
