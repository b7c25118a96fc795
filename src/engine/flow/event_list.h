/* The flow engine's clock and its future events. */
#ifndef RW_ENGINE_FLOW_EVENT_LIST_H
#define RW_ENGINE_FLOW_EVENT_LIST_H

#include <assert.h>

#include "base/heap.h"
#include "workload/runtime/runner.h"

/* Events of equal time happen in this order. */
typedef enum {
    RW_EVENT_DONE,            /* A task's last byte leaves. */
    RW_EVENT_RETRY,           /* A sender's timeout expires. */
    RW_EVENT_ARRIVAL,         /* A message's last byte arrives. */
    RW_EVENT_ACKNOWLEDGEMENT, /* Its acknowledgement reaches the sender. */
    RW_EVENT_PHASE,           /* A whole collective begins its next phase. */
    RW_EVENT_CALL_END,        /* A whole collective ends, on all its ranks. */
    RW_EVENT_WAKE,            /* A timer that the runner has set. */
    RW_EVENT_UPDATE_RATES,    /* Does nothing but make the engine update rates at this time. */
} rw_event_kind;

typedef struct {
    rw_time now;
    rw_heap events;
    /* Those that were known before the run, in order. Millions of flows' starts would slow every
     * other event in the heap. */
    rw_timed *planned;
    uint32_t planned_count, passed;
    bool out_of_memory; /* Set by any part of the engine, and ends the run. */
} rw_event_list;

/* `subject` is the number of the task, message or call, or the runner's token. */
static inline void rw_event_list_add(rw_event_list *event_list, rw_time at, rw_event_kind kind,
                                     uint64_t subject) {
    assert(at >= event_list->now);
    assert(subject < 1ULL << RW_TOKEN_BITS);
    event_list->out_of_memory |=
        !rw_heap_push(&event_list->events, at, (uint64_t)kind << RW_TOKEN_BITS | subject);
}

/* Sets aside the events so far, once. */
void rw_event_list_plan(rw_event_list *list);
void rw_event_list_free(rw_event_list *list);

/* NULL if fewer than `ahead` more are left. */
static inline const rw_timed *rw_planned_event(const rw_event_list *list, uint32_t ahead) {
    return list->planned_count - list->passed > ahead ? list->planned + list->passed + ahead : NULL;
}

static inline rw_time rw_event_list_earliest(const rw_event_list *list) {
    const rw_timed *planned = rw_planned_event(list, 0);
    return RW_MIN(rw_heap_earliest(&list->events), planned ? planned->at : RW_NEVER);
}

/* The list must not be empty. */
static inline uint64_t rw_event_list_pop(rw_event_list *list) {
    const rw_timed *added = list->events.items, *planned = rw_planned_event(list, 0);
    bool is_planned = planned && (!list->events.count || planned->at < added->at ||
                                  (planned->at == added->at && planned->value < added->value));
    return is_planned ? list->planned[list->passed++].value : rw_heap_pop(&list->events).value;
}

#endif
