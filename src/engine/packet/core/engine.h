/* The packet engine: a parallel discrete-event simulation of every packet. Start reading here.
 *
 * A node is a switch or a host group, which is usually one host. Time advances in windows so short
 * that all of a node's arrivals in one were sent before it runs; calendar.h has their length. Each
 * node can therefore run a window alone: it sorts its inbox, handles the arrivals in order, and
 * writes what it sends into its neighbours' later inboxes. (These windows of time have nothing to
 * do with a sender's congestion window.) Each thread runs one worker, which owns a fixed set of
 * nodes. The workers synchronize between rounds, each a window or half of one.
 *
 * The main files, in the order of a packet's life:
 *
 *   core/engine.c        the main loop: plans each round
 *   core/round.c         runs the nodes that have work in it
 *   host/host_group.c    a host's events, in time order
 *   host/connection.c    splits messages over queue pairs, and hands them their ACKs
 *   host/nic.c           chooses the queue pair that sends next on each port
 *   core/worker.h        puts a packet on a cable
 *   core/calendar.h      holds it in the next node's inbox; core/arrivals.c sorts that
 *   switch/inbox.c       routes it, as switch/routing.h says
 *   switch/queues.h      queues, marks, drops, trims and pauses
 *   switch/batch.c       does the same for a busy switch, a port at a time
 *   host/responder.c     delivers the payload, and sends the ACK
 *
 * The protocols themselves are in src/transport, and the switches' policies in src/switching. */
#ifndef RW_ENGINE_PACKET_CORE_ENGINE_H
#define RW_ENGINE_PACKET_CORE_ENGINE_H

#include "engine/engine.h"

/* Returns how many threads are worth using for this model, out of `cores`. */
uint32_t rw_packet_threads_for(const rw_model *model, uint32_t cores);
/* The result is the same for any number of threads or processes. */
extern const rw_engine_ops rw_packet_engine;

/* For samples, which run in one process. This runs until rw_packets_sent reaches `limit`, until
 * there is a completion, or to the end. */
rw_status rw_run_packets(rw_engine *engine, uint64_t limit, rw_diag *diag);
uint64_t rw_packets_sent(const rw_engine *engine);
/* Whether none has yet been marked, paused, trimmed or resent. */
bool rw_packets_were_quiet(const rw_engine *engine);
/* In place of `finish`, at any time: fills in only the result's links and counters. */
void rw_count_packets(rw_engine *engine);

#endif
