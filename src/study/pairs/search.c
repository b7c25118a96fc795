/* Chooses the few parts that best account for the slow tests.
 *
 * A healthy test's excess is normal noise, and now and then an outlier. A slow part adds to the
 * excess of each test that crosses it, and adds less where the test loads it less. A part's gain is
 * the logarithm of how much likelier that makes all the measurements, so each normal test that
 * crosses it counts against it. Parts are added greedily while a gain exceeds a threshold. */
#include <stdlib.h>

#include "study/pairs/parts.h"

/* The share of a healthy cluster's tests that are slow by chance. */
#define OUTLIERS 0.015
/* The share of the tests across a slow part that are slow by another amount than its own. */
#define MISFITS 0.15
/* The error of the amount by which a part slows a test, as a share of that excess. */
#define EFFECT_NOISE 0.12
/* The least gain of a suspect: it makes the measurements 90 times likelier. */
#define LEAST_GAIN 4.5
/* A part is a rival of the best if it is at least a twentieth as likely. */
#define RIVAL_GAIN 3.0
/* Of the tests that a suspect should slow, at least this share must be slow. */
#define LEAST_SLOW_SHARE 0.4
/* A slow test is accounted for if its excess is at most this many times a suspect's effect. */
#define MOST_UNDERESTIMATE 1.6

enum { MOST_SUSPECTS = 256, TRIED_EFFECTS = 5 };

/* Among parts that fit equally, the one that holds the others comes first. */
static const double preference[RW_SCOPES] = {[RW_WHOLE_HOST] = 0,
                                             [RW_HOST_NICS] = -0.1,
                                             [RW_WHOLE_SWITCH] = -0.5,
                                             [RW_UPLINKS] = -0.7,
                                             [RW_LINK] = -0.9};

/* A test at `load` has the excess `effect`. Each of its connections has `draws` chances to be
 * hashed to the part, since a library may open several. */
typedef struct {
    double effect, load, draws, gain;
} hypothesis;

/* Parts on which all tests depend alike, so that no measurement can tell them apart. */
typedef struct {
    uint32_t first_part, last_part; /* A list through `next_part`, in rising order. */
    RW_VECTOR(rw_crossing) crossings;
    hypothesis best;
    bool is_fresh; /* `best` was found since the last change of suspects. */
} part_class;

/* A test's likelihood under the suspects so far, and the excess that they give it. */
typedef struct {
    double density, effect;
} test_state;

typedef struct {
    rw_tracer tracer;
    rw_pair_study *study;
    RW_VECTOR(part_class) classes;
    uint32_t *next_part, *class_of; /* By part. Only a class's first part has the second. */
    test_state *states;
    struct {
        uint32_t class;
        hypothesis fit;
    } chosen[MOST_SUSPECTS];
    uint32_t chosen_count;
} search;

typedef struct {
    uint64_t hash;
    float first_load;
    bool has_slow_test;
} part_summary;

/* The uplinks to a single switch are that link. */
static bool is_candidate(const rw_tracer *t, uint32_t part) {
    if (rw_scope_of(t, part) != RW_UPLINKS)
        return true;
    const rw_fabric *f = t->fabric;
    uint32_t device = f->nics + rw_part_index(t, part), above = RW_NONE;
    for (uint32_t port = f->first_port[device]; port < f->first_port[device + 1]; port++) {
        uint32_t peer = rw_peer_device(f, port);
        if (rw_device_tier(f, peer) <= rw_device_tier(f, device))
            continue;
        if (above != RW_NONE && above != peer)
            return true;
        above = peer;
    }
    return false;
}

/* Only the ratios of a part's loads matter, so they are hashed against its first. */
static void summarize_parts(search *s, part_summary *summaries) {
    const double steps = 20;
    for (uint32_t i = 0; i < s->study->tests.count; i++) {
        rw_trace_test(&s->tracer, &s->study->tests.items[i]);
        for (uint32_t k = 0; k < s->tracer.crossed_count; k++) {
            const rw_exposure *e = &s->tracer.exposures[s->tracer.crossed[k]];
            part_summary *p = &summaries[s->tracer.crossed[k]];
            p->first_load = p->first_load > 0 ? p->first_load : e->load;
            long load =
                e->load == p->first_load ? 0 : lround(steps * log((double)e->load / p->first_load));
            p->hash += rw_mix_pair(rw_mix_pair(i, (uint64_t)load), (uint64_t)(steps * e->chance));
            p->has_slow_test |= s->study->tests.items[i].is_slow;
        }
    }
}

static bool find_classes(search *s, const part_summary *summaries) {
    rw_map by_hash = {0};
    bool ok = true;
    for (uint32_t part = 0; ok && part < s->tracer.first_part[RW_SCOPES]; part++) {
        s->next_part[part] = s->class_of[part] = RW_NONE;
        if (!summaries[part].has_slow_test || !is_candidate(&s->tracer, part))
            continue;
        rw_map_entry *entry = rw_map_add(&by_hash, summaries[part].hash >> 1);
        if (entry && entry->number) {
            part_class *known = &s->classes.items[entry->number - 1];
            known->last_part = s->next_part[known->last_part] = part;
            continue;
        }
        s->class_of[part] = (uint32_t)s->classes.count;
        ok = entry && RW_PUSH(s->classes, (part_class){part, part, .best.gain = INFINITY});
        if (ok)
            entry->number = s->classes.count;
    }
    free(by_hash.entries);
    return ok;
}

/* The tests are traced twice, since all parts' crossings would not fit in memory in three tiers. */
static bool list_crossings(search *s) {
    part_summary *summaries = RW_NEW(part_summary, s->tracer.first_part[RW_SCOPES]);
    if (summaries)
        summarize_parts(s, summaries);
    bool ok = summaries && find_classes(s, summaries);
    free(summaries);
    for (uint32_t i = 0; ok && i < s->study->tests.count; i++) {
        rw_trace_test(&s->tracer, &s->study->tests.items[i]);
        for (uint32_t k = 0; ok && k < s->tracer.crossed_count; k++) {
            uint32_t part = s->tracer.crossed[k], class = s->class_of[part];
            ok = class == RW_NONE || RW_PUSH(s->classes.items[class].crossings,
                                             (rw_crossing){i, s->tracer.exposures[part]});
        }
    }
    return ok;
}

static double normal_density(double deviation, double noise) {
    return exp(-deviation * deviation / (2 * noise * noise)) / (noise * sqrt(2 * M_PI));
}

/* A test that is faster than expected is evidence of health, however much faster it is. */
static double excess_of(const rw_pair_test *test) {
    return fmin(fmax(test->excess, -test->noise - 2 * test->spread), RW_MOST_EXCESS);
}

static double healthy_density(const rw_pair_test *test) {
    return (1 - OUTLIERS) * normal_density(excess_of(test), hypot(test->noise, test->spread)) +
           OUTLIERS / RW_MOST_EXCESS;
}

/* A hashed test takes as long as the slow part needs, unless its collisions make it take longer. */
static double slowed_density(const rw_pair_test *test, double effect, double error) {
    double excess = excess_of(test);
    double density = normal_density(excess - effect, hypot(test->noise, error));
    if (test->spread > test->noise)
        density = density * erfc(-effect / (test->spread * M_SQRT2)) / 2 +
                  (excess > effect ? normal_density(excess, test->spread) : 0);
    return (1 - MISFITS) * density + (test->is_slow ? MISFITS : OUTLIERS) / RW_MOST_EXCESS;
}

/* Collisions on a slow switch add to its effect, and need no cause of their own. */
static bool is_unexplained(const search *s, uint32_t index) {
    const rw_pair_test *test = &s->study->tests.items[index];
    double effect = s->states[index].effect;
    return test->is_slow &&
           (effect == 0 || excess_of(test) > MOST_UNDERESTIMATE * effect + 3 * test->spread);
}

/* The excess that the part alone gives a test. One that fails a test does so at any load. */
static double effect_on(const rw_crossing *c, const hypothesis *h) {
    return h->effect == RW_MOST_EXCESS ? h->effect : h->effect + log(c->exposure.load / h->load);
}

/* The chance that the part sets a test's time. Another suspect may already slow it more. */
static double chance_of(const search *s, const rw_crossing *c, const hypothesis *h) {
    double effect = effect_on(c, h), known = s->states[c->test].effect;
    if (effect <=
        (known > 0 ? known : RW_LEAST_EXCESS / 2 - 2 * s->study->tests.items[c->test].spread))
        return 0;
    return c->exposure.chance < 1 ? 1 - pow(1 - c->exposure.chance, h->draws) : 1;
}

static test_state state_with(const search *s, const rw_crossing *c, const hypothesis *h,
                             double chance) {
    const rw_pair_test *test = &s->study->tests.items[c->test];
    test_state state = s->states[c->test];
    double effect = effect_on(c, h),
           slowed = slowed_density(test, effect, EFFECT_NOISE * h->effect);
    return (test_state){chance * slowed + (1 - chance) * state.density,
                        test->is_slow || chance == 1 ? fmax(effect, 0) : state.effect};
}

static double gain_of(const search *s, const part_class *class, const hypothesis *h) {
    double gain = 0, expected = 0, slow = 0;
    for (size_t i = 0; i < class->crossings.count; i++) {
        const rw_crossing *c = &class->crossings.items[i];
        const rw_pair_test *test = &s->study->tests.items[c->test];
        double chance = chance_of(s, c, h);
        if (chance == 0)
            continue;
        gain += log(state_with(s, c, h, chance).density / s->states[c->test].density);
        expected += effect_on(c, h) > test->limit ? chance : 0;
        slow += test->is_slow;
    }
    return slow >= LEAST_SLOW_SHARE * expected ? gain : -INFINITY;
}

/* Takes the effect from a few of the slow tests that still need a cause. */
static void fit_class(const search *s, part_class *class) {
    static const double draws[] = {1, 4, INFINITY};
    size_t unexplained = 0, seen = 0, tried = 0;
    bool is_certain = true;
    for (size_t i = 0; i < class->crossings.count; i++) {
        unexplained += is_unexplained(s, class->crossings.items[i].test);
        is_certain &= class->crossings.items[i].exposure.chance >= 1;
    }
    class->best.gain = -INFINITY;
    class->is_fresh = true;
    for (const rw_crossing *c = class->crossings.items; seen < unexplained; c++) {
        if (!is_unexplained(s, c->test) || seen++ * TRIED_EFFECTS < tried * unexplained)
            continue;
        tried++;
        for (size_t k = 0; k < (is_certain ? 1 : RW_LENGTH(draws)); k++) {
            hypothesis h = {excess_of(&s->study->tests.items[c->test]), c->exposure.load, draws[k],
                            0};
            /* Each further guess at the draws has to earn its place. */
            h.gain = gain_of(s, class, &h) - (double)k / 2;
            class->best = h.gain > class->best.gain ? h : class->best;
        }
    }
}

static double score_of(const search *s, const part_class *class) {
    return class->best.gain + preference[rw_scope_of(&s->tracer, class->first_part)];
}

static void apply_suspect(search *s, uint32_t index) {
    const part_class *class = &s->classes.items[s->chosen[index].class];
    for (size_t i = 0; i < class->crossings.count; i++) {
        const rw_crossing *c = &class->crossings.items[i];
        double chance = chance_of(s, c, &s->chosen[index].fit);
        if (chance > 0 && is_unexplained(s, c->test))
            s->study->tests.items[c->test].suspect = index;
        if (chance > 0)
            s->states[c->test] = state_with(s, c, &s->chosen[index].fit, chance);
    }
}

/* Sets the tests' states to those under all suspects but the one at `skipped`. */
static void apply_suspects(search *s, uint32_t skipped) {
    for (size_t i = 0; i < s->study->tests.count; i++) {
        s->states[i] = (test_state){healthy_density(&s->study->tests.items[i]), 0};
        s->study->tests.items[i].suspect = RW_NONE;
    }
    for (uint32_t i = 0; i < s->chosen_count; i++)
        if (i != skipped)
            apply_suspect(s, i);
}

/* A new suspect seldom raises another part's gain, so only the part whose last gain is highest is
 * fitted again, until that is a fresh one. */
static void add_suspects(search *s) {
    part_class *first = s->classes.items, *end = first + s->classes.count;
    for (part_class *class = first; class < end; class ++)
        fit_class(s, class);
    while (s->chosen_count < MOST_SUSPECTS && first < end) {
        part_class *best = first;
        for (part_class *class = first; class < end; class ++)
            best = score_of(s, class) > score_of(s, best) ? class : best;
        if (best->best.gain < LEAST_GAIN)
            return;
        if (!best->is_fresh) {
            fit_class(s, best);
            continue;
        }
        s->chosen[s->chosen_count].class = (uint32_t)(best - first);
        s->chosen[s->chosen_count].fit = best->best;
        apply_suspect(s, s->chosen_count++);
        for (part_class *class = first; class < end; class ++)
            class->is_fresh = false;
    }
}

static void drop_suspect(search *s, uint32_t index) {
    s->chosen_count--;
    for (uint32_t k = index; k < s->chosen_count; k++)
        s->chosen[k] = s->chosen[k + 1];
}

/* The first suspect that is left with no test of its own, or RW_NONE. */
static uint32_t idle_suspect(search *s) {
    bool has_test[MOST_SUSPECTS] = {false};
    apply_suspects(s, RW_NONE);
    for (size_t i = 0; i < s->study->tests.count; i++)
        if (s->study->tests.items[i].suspect != RW_NONE)
            has_test[s->study->tests.items[i].suspect] = true;
    for (uint32_t i = 0; i < s->chosen_count; i++)
        if (!has_test[i])
            return i;
    return RW_NONE;
}

/* Drops each suspect that the others have made needless. */
static void prune_suspects(search *s) {
    for (uint32_t i = s->chosen_count; i-- > 0;) {
        part_class *class = &s->classes.items[s->chosen[i].class];
        apply_suspects(s, i);
        fit_class(s, class);
        s->chosen[i].fit = class->best;
        if (class->best.gain < LEAST_GAIN)
            drop_suspect(s, i);
    }
    for (uint32_t idle; (idle = idle_suspect(s)) != RW_NONE;)
        drop_suspect(s, idle);
}

static int compare_parts(const void *left, const void *right) {
    return RW_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool shares_a_test(const search *s, const part_class *class, const bool *is_its_test) {
    for (size_t i = 0; i < class->crossings.count; i++)
        if (is_its_test[class->crossings.items[i].test] &&
            is_unexplained(s, class->crossings.items[i].test))
            return true;
    return false;
}

/* A rival could take the suspect's place, while the other suspects stay. */
static bool find_rivals(search *s, uint32_t index, rw_blamed_part *blamed) {
    part_class *own = &s->classes.items[s->chosen[index].class];
    RW_VECTOR(uint32_t) rivals = {0};
    bool *is_its_test = RW_NEW(bool, s->study->tests.count), ok = is_its_test != NULL;
    apply_suspects(s, index);
    fit_class(s, own);
    double least = own->best.gain - RIVAL_GAIN;
    for (size_t i = 0; ok && i < own->crossings.count; i++)
        is_its_test[own->crossings.items[i].test] = true;
    for (part_class *class = s->classes.items; ok && class < s->classes.items + s->classes.count;
         class ++) {
        if (!shares_a_test(s, class, is_its_test))
            continue;
        fit_class(s, class);
        for (uint32_t part = class->first_part; ok && class->best.gain >= least && part != RW_NONE;
             part = s->next_part[part])
            ok = part == own->first_part || RW_PUSH(rivals, part);
    }
    uint32_t *kept = ok ? rw_arena_take(&s->study->arena, (rivals.count + 1) * sizeof *kept) : NULL;
    for (size_t i = 0; kept && i < rivals.count; i++)
        kept[i] = rivals.items[i];
    if (kept)
        qsort(kept, rivals.count, sizeof *kept, compare_parts);
    *blamed = (rw_blamed_part){own->first_part, (uint32_t)rivals.count, kept, own->crossings.items,
                               own->crossings.count};
    free(rivals.items);
    free(is_its_test);
    return kept != NULL;
}

static rw_status locate(search *s, const rw_pair_analysis *a) {
    rw_blamed_part blamed[MOST_SUSPECTS];
    RW_TRY(rw_tracer_init(&s->tracer, a));
    s->next_part = RW_NEW(uint32_t, s->tracer.first_part[RW_SCOPES]);
    s->class_of = RW_NEW(uint32_t, s->tracer.first_part[RW_SCOPES]);
    s->states = RW_NEW(test_state, s->study->tests.count);
    if (!s->next_part || !s->class_of || !s->states || !list_crossings(s))
        return rw_fail_memory(a->diag);
    apply_suspects(s, RW_NONE);
    add_suspects(s);
    prune_suspects(s);
    for (uint32_t i = 0; i < s->chosen_count; i++)
        if (!find_rivals(s, i, &blamed[i]))
            return rw_fail_memory(a->diag);
    apply_suspects(s, RW_NONE);
    return rw_describe_suspects(&s->tracer, blamed, s->chosen_count);
}

rw_status rw_locate_suspects(rw_pair_analysis *a) {
    search s = {.study = a->study};
    rw_status status = locate(&s, a);
    for (size_t i = 0; i < s.classes.count; i++)
        free(s.classes.items[i].crossings.items);
    free(s.classes.items);
    free(s.next_part);
    free(s.class_of);
    free(s.states);
    rw_tracer_free(&s.tracer);
    return status;
}
