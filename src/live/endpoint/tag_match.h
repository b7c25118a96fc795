/* Matches one peer's messages with their receive requests, with flow control for a slow reader.
 *
 * A sender has credit for a budget of bytes, which it sends eagerly. The receiver keeps those as
 * unexpected messages until their receives are posted. Without credit, the sender sends a request
 * to send (RTS), and waits for a clear to send (CTS), as in MPI's rendezvous protocol. */
#ifndef RW_LIVE_ENDPOINT_TAG_MATCH_H
#define RW_LIVE_ENDPOINT_TAG_MATCH_H

#include "base/map.h"
#include "live/endpoint/send_queue.h"
#include "live/fault.h"
#include "live/kernels.h"

typedef enum {
    RW_CONTROL_RTS,    /* Asks to send message `id`, of `value` bytes. */
    RW_CONTROL_CTS,    /* The receive for message `id` is posted. */
    RW_CONTROL_CREDIT, /* `value` is all the credit returned so far. */
    /* rw_tag_deliver passes the rest to its caller. */
    RW_CONTROL_LEAVE,
    /* The context has failed. `value` is a world rank that has left, or RW_NONE. */
    RW_CONTROL_FAILURE,
    RW_CONTROL_DEATH, /* The world rank `value` is dead. */
    /* These are for the owners of standalone endpoints, whose contexts are connections. */
    RW_CONTROL_OPEN,
    RW_CONTROL_CLOSE,
    RW_CONTROL_KINDS
} rw_control_kind;

typedef struct {
    rw_control_kind kind;
    uint64_t context_id, id, value;
    rw_live_fault fault;
    uint8_t type; /* The element type of the message that an RTS announces. */
} rw_control_message;

typedef enum { RW_RECEIVE_DONE, RW_RECEIVE_POSTED, RW_RECEIVE_MISMATCHED } rw_receive_state;

/* Its owner sets the fields up to `type`, and must not move it while it is posted. */
typedef struct {
    uint64_t id, bytes;
    uint8_t *data;
    rw_kernel combine; /* Reduces what arrives into `data`. NULL overwrites. */
    uint32_t width;
    bool takes_less; /* A shorter message matches too, and lowers `bytes` to its size. */
    uint8_t type;    /* As in rw_live_envelope. */

    rw_receive_state state;
    uint64_t arrived;  /* Bytes so far. After a mismatch, the size that was sent. */
    uint8_t sent_type; /* Set after a mismatch. */
} rw_receive_request;

typedef struct {
    rw_send_queue send_queue;
    /* By message id: an rw_receive_request, and a list of the fragments that came before theirs. */
    rw_map posted, unexpected;
    const rw_map *closed;     /* The contexts whose messages are dropped; the endpoint owns it. */
    uint64_t budget;          /* Bytes of credit in each direction. */
    uint64_t spent, returned; /* Running totals of this rank's credit. */
    /* The peer's credit that is free again, and how much of that it has been told of. */
    uint64_t consumed, announced;
    uint64_t unexpected_bytes;
    bool never_copies; /* Even a small send is unfinished until it has arrived. */
    bool broken;       /* A message was lost: memory ran short, or the peer broke the protocol. */
} rw_tag_matcher;

void rw_tag_matcher_init(rw_tag_matcher *matcher, uint64_t budget, const rw_map *closed);
void rw_tag_matcher_fini(rw_tag_matcher *matcher);

/* Adds 1 to `*pending` for as long as the send needs `data`. */
void rw_tag_send(rw_tag_matcher *matcher, rw_live_envelope envelope, const void *data,
                 uint32_t *pending);
void rw_tag_send_control(rw_tag_matcher *matcher, const rw_control_message *control);
void rw_tag_post_receive(rw_tag_matcher *matcher, rw_receive_request *request);
void rw_tag_cancel_receive(rw_tag_matcher *matcher, rw_receive_request *request);
/* Cancels a context's sends, and drops its unexpected messages. */
void rw_tag_cancel_context(rw_tag_matcher *matcher, uint64_t context_id);

/* Handles a received fragment. True if it was a control message for the caller, which is then in
 * `control`. */
bool rw_tag_deliver(rw_tag_matcher *matcher, const rw_fragment *fragment,
                    rw_control_message *control);

#endif
