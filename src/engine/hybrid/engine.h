/* The hybrid engine: the flow engine, corrected by samples that run on the packet engine.
 *
 * 1. The flow engine runs the workload once, and log.c notes when each operation used the fabric.
 *    An operation is a run of a collective, or one message.
 * 2. windows.c picks short stretches of that log, which together show each kind of operation.
 *    budget.c fits them into a number of packets.
 * 3. sample.c turns a window into a small workload, and sample_run.c runs it on both engines. From
 *    the difference, measure.c gives each of its operations an efficiency and a lag.
 * 4. The flow engine runs again. corrections.c gives each operation the efficiency and lag of the
 *    most similar one that was measured, and estimates.c scales up the samples' counters.
 *
 * With a control that recovers slowly, whole_run.c may take the place of all four. */
#ifndef RW_ENGINE_HYBRID_ENGINE_H
#define RW_ENGINE_HYBRID_ENGINE_H

#include "engine/engine.h"

/* It runs in one process, and takes no posted flows. The samples use all threads, and the result
 * does not depend on their number. */
extern const rw_engine_ops rw_hybrid_engine;

#endif
