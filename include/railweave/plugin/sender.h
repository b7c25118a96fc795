/* The state of the sending end of one queue pair. A balance may read it, and a loss recovery works
 * on it through the functions of recovery.h. */
#ifndef RAILWEAVE_PLUGIN_SENDER_H
#define RAILWEAVE_PLUGIN_SENDER_H

#include <railweave/plugin/congestion.h>
#include <railweave/plugin/random.h>
#include <railweave/plugin/ring.h>

typedef enum { RW_IN_FLIGHT, RW_LOST, RW_DELIVERED } rw_packet_status;

/* A packet that has been sent at least once. */
typedef struct {
    rw_time sent_at; /* Of its last transmission, as are `order` and `path`. */
    uint32_t order;  /* How many transmissions of this queue pair came before that one. */
    unsigned payload : 16, path : 12;
    unsigned status : 2; /* An rw_packet_status. */
    unsigned sends : 2;  /* How often it has been sent; the count stops at 3. */
} rw_sent_packet;

typedef enum {
    RW_PATH_GOOD, /* Acknowledged without a mark, or trimmed at the last hop, which all paths share.
                   */
    RW_PATH_MARKED, /* The same, with an ECN mark. */
    RW_PATH_LOST,   /* Shown lost by a NACK or a gap. */
    RW_PATH_TIMEOUT,
} rw_path_event;

/* The paths that leave by one port of the NIC, numbered from 0. */
typedef struct {
    const rw_transport *transport; /* Its `balance_params` are the balance's own keys. */
    rw_rng rng;
    uint32_t count;
} rw_paths;

/* The sender's side of receiver credit. Zero is the initial state. */
typedef struct {
    int64_t bytes;           /* The credit left. The last packet sent can take it below 0. */
    uint32_t asked, granted; /* In quanta of 256 bytes, over the life of the connection. */
    bool speculating;        /* Sending before the receiver has answered. */
} rw_credit;

/* Packet sequence numbers (PSNs) have 64 bits here and 32 on the wire. */
typedef struct rw_sender {
    rw_limits limits;
    /* When the driver next runs the timers. A recovery may bring it forward, in any hook. */
    rw_time deadline;
    rw_time paced_until;       /* No data leaves before then. */
    rw_time heard_at;          /* The start of the receiver's present silence. */
    rw_time telemetry_sent_at; /* When the last telemetry probe left. */
    rw_time smoothed_rtt;      /* 0 before the first sample. */
    int64_t acked;             /* Every packet before it is delivered. */
    int64_t next_psn;          /* The first packet never sent. */
    int64_t lost_from;         /* No packet before it waits to be sent again. */
    uint64_t backlog;          /* Wire bytes to send, for the first time or again. */
    rw_ring sent_packets; /* An rw_sent_packet for each packet from `acked` up to `next_psn`. */
    rw_ring pieces;       /* The parts of messages that are posted and not wholly acknowledged. */
    uint32_t sending;     /* The index of the piece that holds `next_psn`. */
    uint32_t lost;        /* Packets that wait to be sent again. */
    uint32_t transmissions;
    uint32_t silent_timeouts; /* Timeouts since the receiver was last heard. */
    uint32_t connection;      /* Its number, which travels in each header. */
    uint32_t silent_ports;    /* A bit for each port that timed out twice with no answer between. */
    uint16_t first_entropy;   /* The UDP source port of path 0. */
    uint16_t tenant;
    uint8_t ports;
    bool needs_ack_request; /* The newest packet did not ask for an acknowledgement. */
    bool request_due, probe_due, telemetry_due; /* Each makes such a packet go next. */
    bool failed;                                /* The retries are spent; it sends nothing more. */
    bool out_of_memory;
    uint8_t violations; /* Rules that its mechanisms broke, for the driver. They set `failed`. */
    rw_paths paths;
    rw_credit credit;
    void *congestion_state, *recovery_state;
    char *balance_state; /* One for each port. */
    /* Each port's first timeout since its last answer, or 0. NULL with one port. */
    rw_time *port_silent_since;
    const struct rw_sender_calls *calls; /* See recovery.h. */
    int64_t resent_from;                 /* `acked` at the latest resend. */
    uint64_t resent_in_vain;             /* The resends since `acked` last moved. */
} rw_sender;

/* The wire bytes that the window has room for, beyond those sent or waiting. May be negative. */
static inline double rw_sender_room(const rw_sender *sender) {
    return sender->limits.window - (double)(sender->limits.in_flight + sender->backlog);
}

#endif
