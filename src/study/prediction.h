/* Predicts the time of one collective on a scenario's fabric, at any size and with changed
 * settings. */
#ifndef RW_STUDY_PREDICTION_H
#define RW_STUDY_PREDICTION_H

#include "engine/flow/engine.h"
#include "study/explanation.h"

typedef struct {
    rw_scenario_source source; /* `settings` takes the place of its overrides. */
    /* The user's settings, then those that make the jobs, then trial changes. Whoever adds a trial
     * change removes it by restoring the count. */
    RW_VECTOR(rw_override) settings;
    const rw_run_options *options;
    uint32_t jobs; /* Equal collectives that run at once; at least 1. */
    /* Operations launched as one group; at least 1. They are timed as one operation of their total
     * size, and each gets an equal part of that time, as nccl-tests reports it. */
    uint32_t aggregation;
    /* If not NULL, it sees each result that completed. */
    rw_status (*inspect)(void *context, const rw_result *result, rw_diag *diag);
    void *context;
    rw_arena arena;
    bool out_of_memory, interrupted;
} rw_predictor;

typedef struct {
    rw_time time; /* 0 if the job stalled. */
    rw_predicted_choice choice;
    uint32_t ranks; /* Of each job. */
    bool crosses_network;
    double link_share; /* Of the time, what the busiest NIC needs. */
} rw_prediction;

/* Adds a setting. `path` must outlive the predictor. */
void rw_predictor_set(rw_predictor *predictor, const char *path, const char *format, ...)
    RW_PRINTF(3);
/* Sets a key of every job. */
void rw_predictor_set_jobs(rw_predictor *predictor, const char *key, const char *value);
/* Adds the run's warnings to `diag`, except those that it already has. */
rw_status rw_predict(rw_predictor *predictor, uint64_t size, rw_prediction *prediction,
                     rw_diag *diag);
/* As rw_predict, for one size of many with the same settings. It gives no warnings, and only the
 * time and the choice. The caller frees `cache` before the settings change. */
rw_status rw_predict_size(rw_predictor *predictor, uint64_t size, rw_size_cache *cache,
                          rw_prediction *prediction, rw_diag *diag);
/* As rw_predict, for a trial change: it gives no warnings, and the time is 0 if the scenario
 * refuses the settings. */
rw_status rw_try_prediction(rw_predictor *predictor, uint64_t size, rw_time *time, rw_diag *diag);
void rw_predictor_free(rw_predictor *predictor);

#endif
