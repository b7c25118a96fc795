/* Minimises the error in the logarithm of the time, by damped Gauss-Newton steps on the logarithms
 * of the parameters. A first descent moves the two likeliest parameters, by nearly the absolute
 * error. A second moves all of them and discounts outliers, so that a library's quirks in the
 * middle of a sweep do not distort the rates. A small regularisation toward the given values
 * settles the parameters that the sweep cannot tell apart. */
#include "study/fitting.h"

#include <assert.h>
#include <math.h>

#define DIFFERENCE_STEP 0.05 /* The step for finite differences. */
#define LEAST_ERROR 0.02     /* Smaller errors are weighted as if they were this. */
#define REGULARISATION 0.002
#define LEAST_GAIN 0.0002
#define LONGEST_STEP 1.0
#define STALL_ERROR 10.0
#define FIRST_TOLERANCE 10.0
#define SECOND_TOLERANCE 0.1
#define LARGEST_WEIGHT 3.0
#define THOUSANDTHS 1000.0

enum {
    MOST_SIZES = 32,
    FEW_SIZES = 4,
    MANY_RANKS = 128,
    MOST_ROUNDS = 16,
    MOST_DAMPINGS = 5,
    LIKELY_PARAMETERS = 2,
    N = RW_MAX_FITTED
};

typedef struct {
    double shifts[N]; /* Logarithms of value over given value. */
    double errors[MOST_SIZES];
    double cost;
} point;

typedef struct {
    rw_predictor *predictor;
    rw_fitted parameters[N];
    uint32_t count;
    const rw_explained_row *rows[MOST_SIZES];
    uint32_t row_count;
    double tolerance; /* Errors beyond it count less and less. */
    rw_diag *diag;
} problem;

rw_spelling rw_spell_fitted(const rw_fitted *fitted, uint64_t value) {
    if (fitted->unit != RW_COUNT)
        return rw_spell_exact(value, fitted->unit);
    rw_spelling factor = {""};
    rw_append(factor.text, sizeof factor.text, "%g", (double)value / THOUSANDTHS);
    return factor;
}

/* The parameter's value after a shift, rounded to three digits. */
static uint64_t value_at(const rw_fitted *parameter, double shift) {
    double value = fmin((double)parameter->given * exp(shift), 0x1p62), unit = 1;
    while (value / unit >= 1000)
        unit *= 10;
    return shift == 0 ? parameter->given : (uint64_t)(round(value / unit) * unit);
}

static void apply(const problem *p, const point *at) {
    for (uint32_t i = 0; i < p->count; i++)
        if (at->shifts[i] != 0)
            rw_predictor_set(
                p->predictor, p->parameters[i].key, "%s",
                rw_spell_fitted(&p->parameters[i], value_at(&p->parameters[i], at->shifts[i]))
                    .text);
}

/* The largest size counts most, since it is where the rates show. */
static double weight_of(const problem *p, uint32_t row) {
    return (row + 1 == p->row_count ? LARGEST_WEIGHT : 1) / p->row_count;
}

static rw_status evaluate(const problem *p, point *at) {
    size_t settings = p->predictor->settings.count;
    rw_status status = RW_OK;
    apply(p, at);
    at->cost = 0;
    for (uint32_t i = 0; i < p->count; i++)
        at->cost += REGULARISATION * fabs(at->shifts[i]);
    for (uint32_t i = 0; status == RW_OK && i < p->row_count; i++) {
        rw_time time = 0;
        status = rw_try_prediction(p->predictor, p->rows[i]->size, &time, p->diag);
        at->errors[i] = time ? log((double)time / (double)p->rows[i]->measured) : STALL_ERROR;
        at->cost += weight_of(p, i) * p->tolerance * log1p(fabs(at->errors[i]) / p->tolerance);
    }
    p->predictor->settings.count = settings;
    return status;
}

/* The last column is the right-hand side. */
typedef struct {
    double cells[N][N + 1];
} equations;

static rw_status linearise(const problem *p, const point *at, equations *e) {
    double slopes[N + 1][MOST_SIZES] = {0}, weights[MOST_SIZES];
    for (uint32_t j = 0; j < p->count; j++) {
        /* Probe toward slower, since a link that is not the bottleneck shows no slope when faster.
         */
        double probe = p->parameters[j].unit == RW_RATE ? -DIFFERENCE_STEP : DIFFERENCE_STEP;
        point near = *at;
        near.shifts[j] += probe;
        RW_TRY(evaluate(p, &near));
        for (uint32_t i = 0; i < p->row_count; i++)
            slopes[j][i] =
                near.errors[i] == STALL_ERROR ? 0 : (near.errors[i] - at->errors[i]) / probe;
    }
    for (uint32_t i = 0; i < p->row_count; i++) {
        double error = fmax(fabs(at->errors[i]), LEAST_ERROR);
        slopes[N][i] = -at->errors[i];
        weights[i] = weight_of(p, i) / error / (1 + error / p->tolerance);
    }
    *e = (equations){0};
    for (uint32_t j = 0; j < N; j++) {
        double regularisation = REGULARISATION / fmax(fabs(at->shifts[j]), 1);
        for (uint32_t k = 0; k <= N; k++)
            for (uint32_t i = 0; i < p->row_count; i++)
                e->cells[j][k] += slopes[j][i] * slopes[k][i] * weights[i];
        e->cells[j][j] += regularisation;
        e->cells[j][N] -= regularisation * at->shifts[j];
    }
    return RW_OK;
}

/* The matrix is positive definite, so elimination needs no pivoting. */
static point step_from(const point *at, equations e, double damping) {
    point next = *at;
    for (int j = 0; j < N; j++)
        e.cells[j][j] += damping;
    for (int j = 0; j < N; j++)
        for (int row = 0; row < N; row++) {
            double factor = row == j ? 0 : e.cells[row][j] / e.cells[j][j];
            for (int k = 0; k <= N; k++)
                e.cells[row][k] -= factor * e.cells[j][k];
        }
    for (int j = 0; j < N; j++)
        next.shifts[j] += fmax(fmin(e.cells[j][N] / e.cells[j][j], LONGEST_STEP), -LONGEST_STEP);
    return next;
}

static rw_status descend(problem *p, double tolerance, point *best) {
    double before = INFINITY;
    p->tolerance = tolerance;
    RW_TRY(evaluate(p, best));
    for (int round = 0; round < MOST_ROUNDS && before - best->cost > LEAST_GAIN; round++) {
        equations e;
        double damping = 0.01;
        before = best->cost;
        RW_TRY(linearise(p, best, &e));
        for (int tries = 0; tries < MOST_DAMPINGS && best->cost == before; tries++) {
            point next = step_from(best, e, damping);
            RW_TRY(evaluate(p, &next));
            *best = next.cost < best->cost ? next : *best;
            damping *= 8;
        }
    }
    return RW_OK;
}

/* Makes a first guess: latencies from the error at the smallest size, and rates from that at the
 * largest. */
static rw_status guess(problem *p, point *best) {
    p->tolerance = FIRST_TOLERANCE;
    RW_TRY(evaluate(p, best));
    point guessed = *best;
    for (uint32_t j = 0; j < p->count; j++)
        guessed.shifts[j] =
            p->parameters[j].unit == RW_RATE ? best->errors[p->row_count - 1] : -best->errors[0];
    RW_TRY(evaluate(p, &guessed));
    *best = guessed.cost < best->cost ? guessed : *best;
    return RW_OK;
}

/* Restores each parameter to its given value if the fit is as good without the change. */
static rw_status prune(const problem *p, point *best) {
    for (uint32_t j = p->count; j-- > 0;) {
        point simpler = *best;
        simpler.shifts[j] = 0;
        RW_TRY(evaluate(p, &simpler));
        *best = simpler.cost <= best->cost + LEAST_GAIN ? simpler : *best;
    }
    return RW_OK;
}

static void add_parameter(problem *p, const char *key, rw_unit unit, uint64_t given) {
    assert(p->count < RW_MAX_FITTED);
    if (given)
        p->parameters[p->count++] = (rw_fitted){key, unit, given, given};
}

/* A library has latencies of its own for each protocol and kind of hop. Factors keep those apart,
 * where step_latency would replace them all. The two likeliest parameters come first. */
static void add_parameters(problem *p, const rw_explanation *e, const rw_scenario *design) {
    const rw_fabric_settings *fabric = &design->fabric_settings;
    const rw_network_settings *network = &design->model.network;
    bool has_library = rw_has_library(design->model.fabric.gpu);
    if (!has_library)
        add_parameter(p, "network.step_latency", RW_TIME, (uint64_t)network->step_latency);
    else if (e->crosses_network)
        add_parameter(p, "network.proxy_latency_scale", RW_COUNT,
                      (uint64_t)round(THOUSANDTHS * network->nccl.scales.proxy));
    if (!fabric->file && e->crosses_network)
        add_parameter(p, "fabric.host_link", RW_RATE, fabric->host_link);
    if (has_library)
        add_parameter(p, "network.kernel_latency_scale", RW_COUNT,
                      (uint64_t)round(THOUSANDTHS * network->nccl.scales.kernel));
    else if (!fabric->file && e->crosses_network)
        add_parameter(p, "fabric.latency", RW_TIME, (uint64_t)rw_ordinary_latency(fabric));
    if (!fabric->file && (e->ranks > e->hosts || !e->crosses_network))
        add_parameter(p, "fabric.nvlink", RW_RATE, design->model.fabric.host.nvlink);
}

rw_status rw_fit(rw_explanation *e, rw_predictor *predictor, const rw_scenario *design,
                 rw_diag *diag) {
    /* Each run of an all-to-all goes through every pair of ranks. */
    bool costly = rw_is_exchange(e->collective) && e->ranks > MANY_RANKS;
    problem p = {predictor,
                 .row_count = (uint32_t)RW_MIN(e->rows.count, costly ? FEW_SIZES : MOST_SIZES),
                 .diag = diag};
    for (uint32_t i = 0; i < p.row_count; i++)
        p.rows[i] = &e->rows.items[(e->rows.count - 1) * i / RW_MAX(p.row_count - 1, 1)];
    add_parameters(&p, e, design);
    /* The search uses the flow engine's bulk model of a collective, and not its single messages.
     * That is much quicker, and gives nearly the same times. */
    size_t settings = predictor->settings.count;
    rw_predictor_set(predictor, "engine", "flow");
    rw_predictor_set(predictor, "network.followed_messages", "0");
    point best = {0};
    uint32_t count = p.count;
    p.count = RW_MIN(count, LIKELY_PARAMETERS);
    RW_TRY(guess(&p, &best));
    RW_TRY(descend(&p, FIRST_TOLERANCE, &best));
    if (!costly) {
        p.count = count;
        RW_TRY(descend(&p, SECOND_TOLERANCE, &best));
    }
    RW_TRY(prune(&p, &best));
    predictor->settings.count = settings;
    apply(&p, &best);
    for (uint32_t i = 0; i < p.count; i++) {
        p.parameters[i].value = value_at(&p.parameters[i], best.shifts[i]);
        if (p.parameters[i].value != p.parameters[i].given)
            e->fitted[e->fitted_count++] = p.parameters[i];
    }
    return RW_OK;
}
