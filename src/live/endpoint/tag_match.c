#include "live/endpoint/tag_match.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "live/bytes.h"

enum {
    CONTROL_HEADER = 10,
    MESSAGE_CHARGE = 256, /* The credit that a message costs beyond its bytes. */
    COPIED_BYTES = 4096,  /* Up to this, a send is copied and need not wait for its arrival. */
    /* Bytes of unexpected entries allowed beyond the credit, for RTSs. */
    RTS_ALLOWANCE = 64 << 20,
};

/* A fragment or an RTS that came before its receive was posted. */
typedef struct unexpected {
    struct unexpected *next;
    bool is_rts;
    rw_fragment fragment;
    uint8_t data[];
} unexpected;

void rw_tag_matcher_init(rw_tag_matcher *matcher, uint64_t budget, const rw_map *closed) {
    *matcher = (rw_tag_matcher){.budget = budget, .closed = closed};
    TAILQ_INIT(&matcher->send_queue.all);
}

void rw_tag_send_control(rw_tag_matcher *matcher, const rw_control_message *control) {
    uint8_t bytes[CONTROL_HEADER + RW_FAULT_BYTES], *at = bytes;
    rw_put(&at, control->kind, 1);
    rw_put(&at, control->fault.code, 1);
    rw_put(&at, control->value, 8);
    rw_put_bytes(&at, control->fault.text, strlen(control->fault.text));
    rw_live_envelope envelope = {control->context_id, control->id, (uint64_t)(at - bytes),
                                 RW_MESSAGE_CONTROL, control->type};
    rw_send_request *request = rw_send_queue_add(&matcher->send_queue, &envelope, bytes, NULL);
    if (request)
        rw_send_queue_release(&matcher->send_queue, request);
    matcher->broken |= !request;
}

static bool decode_control(const rw_fragment *fragment, rw_control_message *control) {
    const uint8_t *at = fragment->data;
    if (fragment->bytes < CONTROL_HEADER || fragment->bytes >= CONTROL_HEADER + RW_FAULT_BYTES)
        return false;
    uint64_t kind = rw_get(&at, 1), code = rw_get(&at, 1);
    bool needs_code = kind == RW_CONTROL_FAILURE || kind == RW_CONTROL_DEATH;
    if (kind >= RW_CONTROL_KINDS || code > RW_COMM_ABORTED || (needs_code && !code))
        return false;
    *control = (rw_control_message){
        (rw_control_kind)kind, fragment->envelope.context_id,    fragment->envelope.id,
        rw_get(&at, 8),        .fault.code = (rw_comm_code)code, .type = fragment->envelope.type};
    rw_get_bytes(&at, control->fault.text, fragment->bytes - CONTROL_HEADER);
    rw_make_printable(control->fault.text);
    return true;
}

void rw_tag_send(rw_tag_matcher *matcher, rw_live_envelope envelope, const void *data,
                 uint32_t *pending) {
    assert(envelope.bytes <= RW_MAX_MESSAGE_BYTES);
    assert(matcher->returned <= matcher->spent);
    assert(matcher->spent - matcher->returned <= matcher->budget);
    uint64_t charge = envelope.bytes + MESSAGE_CHARGE;
    bool eager = matcher->spent - matcher->returned + charge <= matcher->budget;
    envelope.flags = eager ? RW_MESSAGE_EAGER : 0;
    bool copies = eager && envelope.bytes <= COPIED_BYTES && !matcher->never_copies;
    rw_send_request *request =
        rw_send_queue_add(&matcher->send_queue, &envelope, data, copies ? NULL : pending);
    if (!request) {
        matcher->broken = true;
        ++*pending;
    } else if (eager) {
        matcher->spent += charge;
        rw_send_queue_release(&matcher->send_queue, request);
    } else {
        rw_tag_send_control(matcher,
                            &(rw_control_message){RW_CONTROL_RTS, envelope.context_id, envelope.id,
                                                  .value = envelope.bytes, .type = envelope.type});
    }
}

static void return_credit(rw_tag_matcher *matcher, const rw_fragment *fragment) {
    if (!(fragment->envelope.flags & RW_MESSAGE_EAGER))
        return;
    assert(matcher->announced <= matcher->consumed);
    matcher->consumed += fragment->bytes + (fragment->offset ? 0 : MESSAGE_CHARGE);
    if (matcher->consumed - matcher->announced < matcher->budget / 4)
        return;
    matcher->announced = matcher->consumed;
    rw_tag_send_control(matcher,
                        &(rw_control_message){RW_CONTROL_CREDIT, .value = matcher->consumed});
}

void rw_tag_cancel_receive(rw_tag_matcher *matcher, rw_receive_request *request) {
    if (request->state == RW_RECEIVE_POSTED) {
        rw_map_entry *entry = rw_map_find(&matcher->posted, request->id);
        assert(entry && entry->pointer == request);
        rw_map_remove(&matcher->posted, entry);
    }
    request->state = RW_RECEIVE_DONE;
}

/* The one place where a peer's bytes enter a caller's buffer. */
static void place(rw_tag_matcher *matcher, rw_receive_request *request, const rw_fragment *f) {
    assert(request->state == RW_RECEIVE_POSTED);
    if (f->offset > request->bytes || f->bytes > request->bytes - f->offset ||
        (request->combine && (f->offset | f->bytes) % request->width)) {
        matcher->broken = true;
        return;
    }
    if (f->bytes && request->combine)
        request->combine(request->data + f->offset, f->data, f->bytes / request->width);
    else if (f->bytes)
        memcpy(request->data + f->offset, f->data, f->bytes);
    request->arrived += f->bytes;
    if (request->arrived >= request->bytes)
        rw_tag_cancel_receive(matcher, request);
}

/* Matches a fragment or an RTS with its receive. A NULL `request` drops it. */
static void consume(rw_tag_matcher *matcher, rw_receive_request *request, const rw_fragment *f,
                    bool is_rts) {
    return_credit(matcher, f);
    if (!request || request->state != RW_RECEIVE_POSTED)
        return;
    if (request->takes_less && !request->arrived)
        request->bytes = RW_MIN(request->bytes, f->envelope.bytes);
    if (f->envelope.bytes != request->bytes || f->envelope.type != request->type) {
        rw_tag_cancel_receive(matcher, request);
        request->state = RW_RECEIVE_MISMATCHED;
        request->sent_type = f->envelope.type;
        request->arrived = f->envelope.bytes;
    } else if (is_rts) {
        rw_tag_send_control(matcher, &(rw_control_message){RW_CONTROL_CTS, f->envelope.context_id,
                                                           .id = f->envelope.id});
    } else {
        place(matcher, request, f);
    }
}

static void consume_unexpected(rw_tag_matcher *matcher, rw_map_entry *entry,
                               rw_receive_request *request) {
    unexpected *list = entry->pointer;
    rw_map_remove(&matcher->unexpected, entry);
    for (unexpected *next; list; list = next) {
        next = list->next;
        consume(matcher, request, &list->fragment, list->is_rts);
        assert(matcher->unexpected_bytes >= sizeof *list + list->fragment.bytes);
        matcher->unexpected_bytes -= sizeof *list + list->fragment.bytes;
        free(list);
    }
}

void rw_tag_post_receive(rw_tag_matcher *matcher, rw_receive_request *request) {
    assert(request->state != RW_RECEIVE_POSTED && (!request->combine || request->width > 0));
    rw_map_entry *entry = rw_map_add(&matcher->posted, request->id);
    request->arrived = 0;
    request->state = entry ? RW_RECEIVE_POSTED : RW_RECEIVE_DONE;
    matcher->broken |= !entry;
    if (!entry)
        return;
    assert(!entry->pointer); /* No two posted receives have one id. */
    entry->pointer = request;
    if ((entry = rw_map_find(&matcher->unexpected, request->id)))
        consume_unexpected(matcher, entry, request);
}

static void keep_unexpected(rw_tag_matcher *matcher, const rw_fragment *fragment, bool is_rts) {
    size_t size = sizeof(unexpected) + fragment->bytes;
    bool allowed = matcher->unexpected_bytes + size <= matcher->budget + RTS_ALLOWANCE;
    unexpected *kept = allowed ? malloc(size) : NULL;
    rw_map_entry *entry = kept ? rw_map_add(&matcher->unexpected, fragment->envelope.id) : NULL;
    if (!entry) {
        free(kept);
        matcher->broken = true;
        return;
    }
    *kept = (unexpected){entry->pointer, is_rts, *fragment};
    kept->fragment.data = kept->data;
    if (fragment->bytes)
        memcpy(kept->data, fragment->data, fragment->bytes);
    entry->pointer = kept;
    matcher->unexpected_bytes += size;
}

static void match(rw_tag_matcher *matcher, const rw_fragment *fragment, bool is_rts) {
    const rw_live_envelope *envelope = &fragment->envelope;
    bool is_cancelled = envelope->flags & RW_MESSAGE_CANCELLED;
    const rw_map_entry *posted = is_cancelled ? NULL : rw_map_find(&matcher->posted, envelope->id);
    if (posted || is_cancelled || rw_map_find(matcher->closed, envelope->context_id))
        consume(matcher, posted ? posted->pointer : NULL, fragment, is_rts);
    else
        keep_unexpected(matcher, fragment, is_rts);
}

static void on_cts(rw_tag_matcher *matcher, uint64_t id) {
    rw_send_request *request = TAILQ_FIRST(&matcher->send_queue.all);
    while (request && !(request->held && request->envelope.id == id))
        request = TAILQ_NEXT(request, in_all);
    if (request)
        rw_send_queue_release(&matcher->send_queue, request);
}

bool rw_tag_deliver(rw_tag_matcher *matcher, const rw_fragment *fragment,
                    rw_control_message *control) {
    if (fragment->envelope.id == RW_MAP_VACANT || fragment->envelope.context_id == RW_MAP_VACANT)
        return false;
    if (!(fragment->envelope.flags & RW_MESSAGE_CONTROL)) {
        match(matcher, fragment, false);
        return false;
    }
    if (!decode_control(fragment, control))
        return false;
    if (control->kind == RW_CONTROL_RTS)
        match(matcher,
              &(rw_fragment){
                  .envelope = {control->context_id, control->id, control->value, 0, control->type}},
              true);
    else if (control->kind == RW_CONTROL_CTS)
        on_cts(matcher, control->id);
    else if (control->kind == RW_CONTROL_CREDIT && control->value <= matcher->spent)
        matcher->returned = RW_MAX(matcher->returned, control->value);
    return control->kind >= RW_CONTROL_LEAVE;
}

/* Drops a context's unexpected messages or, if `context_id` is NULL, all. A removal moves later
 * entries down, so the same slot is examined again. */
static void drop_unexpected(rw_tag_matcher *matcher, const uint64_t *context_id) {
    for (uint32_t at = 0; at < matcher->unexpected.capacity;) {
        rw_map_entry *entry = &matcher->unexpected.entries[at];
        if (entry->key != RW_MAP_VACANT &&
            (!context_id ||
             ((const unexpected *)entry->pointer)->fragment.envelope.context_id == *context_id))
            consume_unexpected(matcher, entry, NULL);
        else
            at++;
    }
}

void rw_tag_cancel_context(rw_tag_matcher *matcher, uint64_t context_id) {
    rw_send_queue_cancel(&matcher->send_queue, context_id);
    drop_unexpected(matcher, &context_id);
}

void rw_tag_matcher_fini(rw_tag_matcher *matcher) {
    drop_unexpected(matcher, NULL);
    assert(matcher->unexpected_bytes == 0);
    rw_send_queue_clear(&matcher->send_queue);
    free(matcher->posted.entries);
    free(matcher->unexpected.entries);
}
