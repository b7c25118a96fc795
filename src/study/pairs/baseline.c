/* Judges each test against the healthy ones of its kind. A prediction may be off by more than a
 * fault costs, but it is off alike for all tests of a kind. Most tests may be slow, as when a spine
 * is, so the healthy ones are the fastest cluster of values and not the commonest. */
#include <stdlib.h>

#include "study/pairs/analysis.h"

/* All are natural logarithms of ratios of times. */
#define LEAST_NOISE 0.02
#define FIRST_WINDOW 0.08
#define WIDEST_WINDOW 0.2
#define MODEL_NOISE 0.06 /* Of a test that has only its prediction to be judged by. */

#define SLOW_DEVIATIONS 3.5
#define DEVIATIONS_PER_MAD 1.4826 /* For a normal distribution. */
/* A few hashes show less than the whole spread, whose tail is long. That spread is so wide that a
 * fault seldom takes a test far outside it, so fewer deviations of it make a test slow. */
#define SPREAD_MARGIN 1.2
#define SLOW_SPREADS 1.8

enum { REFINEMENTS = 6, FASTEST_PERCENTILE = 2, FEWEST_TO_SKIP_ONE = 8 };

typedef struct {
    double centre, noise;
} cluster;

static double median_of(const double *sorted, size_t count) {
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/* Starts near the least value within `limit` of `level`, and moves to the middle of the values
 * around it. `scratch` has room for `count`. */
static cluster fastest_cluster(const double *sorted, size_t count, double level, double limit,
                               double *scratch) {
    size_t start = 0;
    while (start < count && sorted[start] < level - limit)
        start++;
    start = start < count && sorted[start] <= level + limit ? start : 0;
    start += (count - start) * FASTEST_PERCENTILE / 100;
    cluster c = {sorted[start], LEAST_NOISE};
    /* One test that is faster than all others by chance is no cluster. */
    if (count - start >= FEWEST_TO_SKIP_ONE)
        c.centre = sorted[start + 1];
    for (int round = 0; round < REFINEMENTS; round++) {
        double window = fmin(fmax(SLOW_DEVIATIONS * c.noise, FIRST_WINDOW), WIDEST_WINDOW);
        size_t first = 0, inside = 0;
        while (sorted[first] < c.centre - window)
            first++;
        while (first + inside < count && sorted[first + inside] <= c.centre + window)
            inside++;
        if (!inside)
            break;
        c.centre = median_of(sorted + first, inside);
        for (size_t i = 0; i < inside; i++)
            scratch[i] = fabs(sorted[first + i] - c.centre);
        qsort(scratch, inside, sizeof *scratch, rw_compare_reals);
        c.noise = fmax(DEVIATIONS_PER_MAD * median_of(scratch, inside), LEAST_NOISE);
    }
    return c;
}

static double log_ratio(const rw_pair_test *test) {
    return log((double)test->measured / (double)test->predicted);
}

static double spread_of(const rw_pair_analysis *a, const rw_pair_test *test) {
    return a->shapes.items[test->shape].spread;
}

/* Where the healthy values of a kind should lie. A few tests that beat the model are chance, and so
 * may those be that it expects to be hindered. If a quarter of the unhindered ones do, the scenario
 * understates the cluster, and a test that only meets its prediction is slow. */
static double healthy_level(const rw_pair_analysis *a, uint32_t index, double *values) {
    const rw_test_kind *kind = &a->kinds.items[index];
    const rw_pair_test *first = a->study->tests.items, *end = first + a->study->tests.count;
    double least = INFINITY;
    size_t unhindered = 0, fast = 0;
    for (const rw_pair_test *t = first; t < end; t++)
        if (t->kind == index && !t->failure)
            least = fmin(least, (double)t->predicted);
    for (const rw_pair_test *t = first; t < end; t++) {
        if (t->kind != index || t->failure || log((double)t->predicted / least) > RW_LEAST_EXCESS)
            continue;
        unhindered++;
        if (log_ratio(t) < -kind->limit)
            values[fast++] = log_ratio(t);
    }
    if (fast < 2 || 4 * fast < unhindered)
        return 0;
    qsort(values, fast, sizeof *values, rw_compare_reals);
    return median_of(values, fast);
}

/* Tests whose times depend on a hash count only if there are no others, and then by their median.
 */
static cluster healthy_cluster(const rw_pair_analysis *a, uint32_t index, double *values) {
    const rw_pair_test *tests = a->study->tests.items;
    rw_test_kind *kind = &a->kinds.items[index];
    size_t total = a->study->tests.count, steady = 0, count = 0;
    double level = healthy_level(a, index, values);
    for (size_t i = kind->first_test; i < total; i++)
        if (tests[i].kind == index && !tests[i].failure) {
            kind->timed_tests++;
            steady += spread_of(a, &tests[i]) < LEAST_NOISE;
        }
    for (size_t i = kind->first_test; i < total; i++)
        if (tests[i].kind == index && !tests[i].failure &&
            (!steady || spread_of(a, &tests[i]) < LEAST_NOISE))
            values[count++] = log_ratio(&tests[i]);
    if (!count)
        return (cluster){0, MODEL_NOISE};
    qsort(values, count, sizeof *values, rw_compare_reals);
    return steady ? fastest_cluster(values, count, level, kind->limit, values + total)
                  : (cluster){median_of(values, count), LEAST_NOISE};
}

/* Whether every test has one same host, as when all are run against the first. `tested` is zeroed
 * for each host. */
static bool share_a_host(const rw_pair_study *study, uint32_t *tested) {
    bool any = false;
    for (size_t i = 0; i < study->tests.count; i++)
        for (uint32_t k = 0; k < study->tests.items[i].host_count; k++)
            any |= ++tested[study->tests.items[i].hosts[k]] == study->tests.count;
    return any && study->tested_hosts > study->tests.items[0].host_count;
}

static uint32_t first_leaf(const rw_fabric *f, uint32_t host) {
    uint32_t nic = host * f->host.nics, port = f->first_port[nic];
    return port < f->first_port[nic + 1] ? rw_peer_device(f, port) : RW_NONE;
}

/* Whether most of the tested hosts are in a test of the kind that stays on their own leaves. No one
 * part can slow all of those. `last_kind` has, by host, 1 + the last kind that counted it. */
static bool is_tested_locally(const rw_pair_analysis *a, uint32_t index, uint32_t *last_kind) {
    const rw_pair_test *first = a->study->tests.items;
    uint32_t hosts = 0;
    for (const rw_pair_test *t = first; t < first + a->study->tests.count; t++) {
        bool is_local = t->kind == index && !t->failure;
        for (uint32_t k = 1; is_local && k < t->host_count; k++)
            is_local = first_leaf(a->fabric, t->hosts[k]) == first_leaf(a->fabric, t->hosts[0]);
        for (uint32_t k = 0; is_local && k < t->host_count; k++) {
            hosts += last_kind[t->hosts[k]] != index + 1;
            last_kind[t->hosts[k]] = index + 1;
        }
    }
    return 2 * hosts > a->study->tested_hosts;
}

/* A kind whose fastest tests are slower than the model's error allows is judged by its prediction,
 * if something could then be singled out. Otherwise the cause is common to the whole cluster. Tests
 * within a host say nothing of the network's level. `tested` has two zeroes for each host. */
static void judge(rw_pair_analysis *a, cluster *clusters, double *values, uint32_t *tested) {
    bool has_hub = share_a_host(a->study, tested), has_normal_kind = false;
    for (uint32_t i = 0; i < a->kinds.count; i++) {
        rw_test_kind *kind = &a->kinds.items[i];
        clusters[i] = healthy_cluster(a, i, values);
        kind->offset = clusters[i].centre;
        has_normal_kind |= kind->timed_tests && kind->offset <= kind->limit &&
                           a->study->tests.items[kind->first_test].host_count > 1;
    }
    for (uint32_t i = 0; i < a->kinds.count; i++) {
        rw_test_kind *kind = &a->kinds.items[i];
        if (kind->offset <= kind->limit)
            continue;
        bool is_networked = a->study->tests.items[kind->first_test].host_count > 1;
        kind->is_slow_throughout = (is_networked && !has_normal_kind) ||
                                   is_tested_locally(a, i, tested + a->fabric->hosts);
        if (has_hub || !kind->is_slow_throughout)
            clusters[i] = (cluster){0, MODEL_NOISE};
    }
    for (size_t i = 0; i < a->study->tests.count; i++) {
        rw_pair_test *test = &a->study->tests.items[i];
        const cluster *healthy = &clusters[test->kind];
        test->noise = healthy->noise;
        test->spread = SPREAD_MARGIN * spread_of(a, test);
        test->limit = fmax(RW_LEAST_EXCESS,
                           hypot(SLOW_DEVIATIONS * test->noise, SLOW_SPREADS * test->spread));
        test->excess = test->failure ? RW_MOST_EXCESS : log_ratio(test) - healthy->centre;
        test->is_slow = test->failure || test->excess > test->limit;
    }
}

rw_status rw_judge_pair_tests(rw_pair_analysis *a) {
    cluster *clusters = RW_NEW(cluster, a->kinds.count);
    double *values = RW_NEW(double, 2 * a->study->tests.count);
    uint32_t *tested = RW_NEW(uint32_t, 2ULL * a->fabric->hosts);
    bool ok = clusters && values && tested;
    if (ok)
        judge(a, clusters, values, tested);
    free(clusters);
    free(values);
    free(tested);
    return ok ? RW_OK : rw_fail_memory(a->diag);
}
