/* Queue pairs that take a message piece by piece, so that a slow path gets less of it. */
#include <math.h>

#include <railweave/plugin.h>

enum { WORK_REQUEST_BYTES = 512 * 1024, WORK_REQUESTS = 2, SMALL_PIECE_BYTES = 32 * 1024 };

static double outstanding(const rw_sender *sender) {
    return (double)(sender->limits.in_flight + sender->backlog);
}

/* A queue pair takes a piece while it has fewer than two work requests. With more posted at once,
 * the choice would come down to round robin. Small pieces are limited by their bytes instead, since
 * two of them would not cover a round trip. */
/* On a long path the queue pairs together hold two round trips of data, so that they fill it. */
static double by_work_requests(const rw_sender *sender) {
    const rw_transport *transport = sender->limits.transport;
    double share =
        2 * rw_bytes_in(transport->round_trip, sender->limits.line_rate) / transport->paths;
    bool takes = sender->pieces.count < WORK_REQUESTS ||
                 outstanding(sender) < fmax(WORK_REQUEST_BYTES, share);
    return takes ? outstanding(sender) : INFINITY;
}

/* A queue pair may hold a window and one piece more, so that it has data until the next
 * acknowledgement. A path that has gone silent gets nothing. */
static bool has_room(const rw_sender *sender) {
    const rw_limits *limits = &sender->limits;
    if (outstanding(sender) >= limits->window + SMALL_PIECE_BYTES)
        return false;
    double most = rw_max_window(limits, limits->transport->round_trip);
    double window = RW_MIN(limits->window, most);
    return !sender->silent_timeouts && outstanding(sender) < window + SMALL_PIECE_BYTES;
}

static double by_round_trip(const rw_sender *sender) {
    return has_room(sender) ? (double)sender->smoothed_rtt : INFINITY;
}

static double by_bytes(const rw_sender *sender) {
    return has_room(sender) ? outstanding(sender) : INFINITY;
}

/* Estimates when a new packet would arrive. A queue pair with a full window takes none, since a
 * slow path would then hold it up. It waits until it has room for a burst, which costs a host
 * little more than one packet. */
static double by_arrival(const rw_sender *sender) {
    double window = sender->limits.window, packet = rw_full_packet(sender->limits.transport);
    if (rw_sender_room(sender) < fmax(fmin(window - packet, SMALL_PIECE_BYTES), packet))
        return INFINITY;
    return (double)sender->smoothed_rtt * (1 + outstanding(sender) / window);
}

const rw_balance_ops rw_disjoint = {
    .module = {RW_BALANCE, "disjoint",
               "HPN's: queue pairs on disjoint paths, and each piece goes to the least loaded",
               .needs = RW_NEEDS_KNOWN_HASH, .has_flow_model = true},
    .forwarding = "port-in-core",
    .default_paths = 8,
    .traits = RW_BALANCE_PAIR_PER_PATH,
    .piece_bytes = WORK_REQUEST_BYTES,
    .cost_of_piece = by_work_requests,
};

const rw_balance_ops rw_latency = {
    .module = {RW_BALANCE, "latency",
               "Solar's: each piece goes to the path with the least round trip",
               .has_flow_model = true},
    .default_paths = 4,
    .traits = RW_BALANCE_PAIR_PER_PATH | RW_BALANCE_REPLACES_SILENT_PATHS,
    .piece_bytes = SMALL_PIECE_BYTES,
    .cost_of_piece = by_round_trip,
};

/* A piece is one packet, but the live library's driver joins as many as have room. */
const rw_balance_ops rw_soonest = {
    .module = {RW_BALANCE, "soonest",
               "The live library's: each packet goes to the path that would deliver it first",
               .has_flow_model = true},
    .default_paths = 32,
    .traits = RW_BALANCE_PAIR_PER_PATH,
    .ordered_probe_delay = 700 * RW_US,
    .piece_bytes = 1,
    .cost_of_piece = by_arrival,
};

/* For switches that choose the rest of the way: each plane has a congestion state of its own. */
#define PER_PLANE                                                                      \
    .traits = RW_BALANCE_PAIR_PER_PATH | RW_BALANCE_PATH_PER_PORT, .default_paths = 1, \
    .piece_bytes = SMALL_PIECE_BYTES, .cost_of_piece = by_bytes

const rw_balance_ops rw_adaptive_balance = {
    .module =
        {RW_BALANCE, "adaptive",
         "Spectrum-X's: the NIC picks a plane, and switches pick a short queue for each packet",
         .has_flow_model = true},
    .forwarding = "adaptive",
    PER_PLANE,
};

const rw_balance_ops rw_container_balance = {
    .module = {RW_BALANCE, "container",
               "GSE's: switches spray containers of packets, and the last leaf restores the order",
               .has_flow_model = true},
    .forwarding = "container",
    PER_PLANE,
};
