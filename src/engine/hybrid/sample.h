/* A window of the log as a workload of its own, on the same fabric and with the same hashes. */
#ifndef RW_ENGINE_HYBRID_SAMPLE_H
#define RW_ENGINE_HYBRID_SAMPLE_H

#include "engine/hybrid/budget.h"
#include "engine/hybrid/holds.h"

/* One operation of the sample. */
typedef struct {
    uint32_t interval;
    uint32_t subject; /* The interval that it measures: a later one if the faults change in it. */
    /* It has a call or a flow for each of its parts in lockstep. The first has this index among the
     * sample's calls or flows, and this number among all parts. */
    uint32_t index, first_part, parts;
    uint32_t runs;
    double payload; /* The bytes of all its parts and runs. */
    /* Of the wait before it. That is the window's, unless the operation could not shrink as far. */
    double time_scale;
    uint32_t next;   /* The next member of its series, or 0. */
    bool is_first;   /* Of its series. */
    bool is_partial; /* It was under way when the window began. */
} rw_member;

typedef struct {
    rw_model model; /* A copy of the log's, with a workload and SHARP streams of its own. */
    RW_VECTOR(rw_member) members;
    RW_VECTOR(uint32_t) member_of_part, part_of_call, part_of_flow;
    RW_VECTOR(uint64_t) labels;
    rw_holds holds;
    rw_haste haste;
    /* The model's network for each engine. Only the packet engine's has the haste. */
    rw_network_settings flow_network, packet_network;
    rw_arena arena;
} rw_sample;

/* The sample must be freed even if this fails. */
rw_status rw_sample_init(rw_sample *sample, const rw_log *log, const rw_window *window,
                         rw_diag *diag);
void rw_sample_free(rw_sample *sample);
/* Gives the model that engine's network, and makes its calls whole only for the flow engine. */
void rw_sample_set_engine(rw_sample *sample, rw_engine_kind engine);

#endif
