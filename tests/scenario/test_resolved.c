#include "base/random.h"
#include "plan/loading.h"
#include "support.h"

/* The caller frees the text. */
static char *resolve(const rw_scenario_source *source, const char *job_name) {
    static rw_diag diag;
    rw_scenario *scenario = NULL;
    char *text = NULL;
    size_t size = 0;
    assert_int_equal(rw_scenario_load(source, &scenario, &diag), RW_OK);
    assert_string_equal(scenario->model.workload.jobs[0].name, job_name);
    FILE *out = open_memstream(&text, &size);
    assert_true(out && rw_write_resolved(scenario, out));
    assert_int_equal(fclose(out), 0);
    rw_scenario_free(scenario);
    return text;
}

static void write_resolved__keeps_any_name_and_is_a_fixed_point(void **state) {
    static const char *const parts[] = {"a",
                                        " ",
                                        "\t",
                                        "\n",
                                        "\r",
                                        ": ",
                                        " #",
                                        "- ",
                                        "\"",
                                        "'",
                                        "\\",
                                        "*",
                                        "&",
                                        "!",
                                        "[",
                                        "~",
                                        "...",
                                        "\x1a",
                                        "\x7f",
                                        "\xc2\x85",
                                        "\xc2\xa0",
                                        "\xe2\x80\xa8",
                                        "\xef\xbb\xbf",
                                        "\xef\xbf\xbf",
                                        "\xe8\xae\xad",
                                        "\xf0\x9f\x9a\x86"};
    rw_rng rng = {1};
    write_file("s.yaml", "fabric: {hosts: 2}\njobs: [{flows: [{from: 0, to: 1, size: 1}]}]");
    for (int round = 0; round < 200; round++) {
        char name[32] = "";
        for (uint32_t left = 1 + rw_rng_below(&rng, 4); left; left--)
            rw_append(name, sizeof name, "%s", parts[rw_rng_below(&rng, RW_LENGTH(parts))]);
        rw_override named = {"jobs.0.name", name, true, "the test"};
        char *first = resolve(&(rw_scenario_source){"s.yaml", &named, .override_count = 1}, name);
        assert_ptr_equal(strstr(first, RW_RESOLVED_HEADING), first);
        write_file("saved.yaml", first);
        char *second = resolve(&(rw_scenario_source){.path = "saved.yaml"}, name);
        assert_string_equal(first, second);
        free(first);
        free(second);
    }
}

static void read__names_the_character_that_yaml_cannot_take(void **state) {
    static const char *const cases[][2] = {
        {"fabric:\n\thosts: 2\n", "s.yaml:2: not valid YAML: this line is indented with a tab"},
        {"fabric:\n  hosts: 2\n\trails: true\n",
         "s.yaml:3: not valid YAML: this line is indented with a tab"},
        {"jobs:\n-\tpattern: incast\n",
         "s.yaml:2: not valid YAML: this line is indented with a tab"},
        {"fabric:\n\xc2\xa0\xc2\xa0hosts: 2\n", "s.yaml:2: this line has a no-break space"},
        {"fabric:\n  hosts:\xc2\xa0"
         "2\n  rails: true\n",
         "s.yaml:2: this line has a no-break space"},
        {"```yaml\nfabric: {hosts: 2}\n```", "s.yaml:1: not valid YAML: this line is a Markdown"},
        {"fabric: {hosts: 2}\n\x1a", "s.yaml:2: the file ends with a Ctrl-Z"}};
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(refusal("%s", cases[i][0]), cases[i][1]);
}

/* A ring of two takes two steps, each of 2 us, a packet's time twice and two cables. */
static void read__gives_a_scenario_saved_without_a_gpu_the_ideal_one(void **state) {
    static const char *const saved =
        "fabric:\n  hosts: 2\n  host_link: 100Gbps\n  latency: 1us\n  switch_latency: 0\n"
        "network: {" PLAIN "}\njobs: [{collective: allreduce, size: 8KiB, algorithm: ring}]\n";
    const trial *t = run(RW_RESOLVED_HEADING "\n%s", saved);
    assert_string_equal(t->scenario->model.fabric.gpu->name, "ideal");
    assert_near(time_us(t), 2 * (2 + 2 * wire_us(4096, 100) + 2) + 2, 0.01);
    assert_string_equal(load("%s", saved)->scenario->model.fabric.gpu->name, "H100");
    t = load(RW_RESOLVED_HEADING "\nfabric: {hosts: 2, gpu: a100}\njobs: [{collective: barrier}]");
    assert_string_equal(t->scenario->model.fabric.gpu->name, "A100");
}

RUN_TESTS(TEST(read__gives_a_scenario_saved_without_a_gpu_the_ideal_one),
          TEST(write_resolved__keeps_any_name_and_is_a_fixed_point),
          TEST(read__names_the_character_that_yaml_cannot_take))
