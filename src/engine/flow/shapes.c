#include "engine/flow/shapes.h"

#include <stdlib.h>
#include <string.h>

uint64_t rw_key_of_words(const uint64_t *words, size_t count) {
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = rw_mix_pair(hash, words[i]);
    return hash >> 1;
}

uint64_t rw_bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The group's other fields follow from these. */
static uint64_t key_of_group(const rw_group *group) {
    uint64_t hash = group->ranks;
    for (uint32_t rank = 0; rank < group->ranks; rank++)
        hash = rw_mix_pair(rw_mix_pair(hash, group->position[rank]),
                           (uint64_t)group->host_of[rank] << 32 | group->nic_of[rank]);
    return hash;
}

static uint64_t key_for_any_size(const rw_schedule *s) {
    const uint64_t words[] = {key_of_group(s->group),
                              (uintptr_t)s->algorithm,
                              (uintptr_t)s->params,
                              s->collective,
                              s->bigraph_side,
                              s->seed,
                              s->channels,
                              s->steps,
                              s->rounds,
                              s->period};
    return rw_key_of_words(words, RW_LENGTH(words));
}

static uint64_t key_for_own_size(const rw_schedule *s, uint64_t for_any_size) {
    const uint64_t words[] = {for_any_size,        s->size,         s->chunk,
                              rw_bits_of(s->skew), s->imbalance,    s->layout.rails,
                              s->layout.per_rail,  s->layout.rounds};
    return rw_key_of_words(words, RW_LENGTH(words));
}

static bool may_be_even(const rw_schedule *s) {
    return s->collective == RW_ALLTOALL && s->period && s->size % s->group->ranks == 0;
}

static bool is_even(const rw_schedule *s, const rw_exchanges *exchanges) {
    uint64_t ranks = s->group->ranks, block = s->size / ranks;
    bool even = may_be_even(s) && exchanges->count == ranks * (ranks - 1);
    for (size_t i = 0; even && i < exchanges->count; i++)
        even = exchanges->items[i].bytes == block && exchanges->items[i].messages == 1;
    return even;
}

static void free_shape(rw_shape *shape) {
    if (shape)
        free(shape->exchanges.items);
    free(shape);
}

const rw_shape *rw_shape_of(rw_shapes *shapes, const rw_schedule *schedule) {
    uint64_t even_key = key_for_any_size(schedule), key = key_for_own_size(schedule, even_key);
    rw_map_entry *entry = rw_map_find(&shapes->by_key, key);
    if (!entry && may_be_even(schedule))
        entry = rw_map_find(&shapes->by_key, even_key);
    if (entry)
        return entry->pointer;
    rw_shape *shape = RW_NEW(rw_shape, 1);
    if (shape && rw_list_exchanges(schedule, &shape->exchanges)) {
        shape->is_even = is_even(schedule, &shape->exchanges);
        shape->key = shape->is_even ? even_key : key;
        entry = rw_map_add(&shapes->by_key, shape->key);
    }
    if (!entry) {
        free_shape(shape);
        return NULL;
    }
    entry->pointer = shape;
    return shape;
}

bool rw_shapes_are_even(const rw_shapes *shapes) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&shapes->by_key, &entry);)
        if (!((const rw_shape *)entry->pointer)->is_even)
            return false;
    return true;
}

void rw_shapes_free(rw_shapes *shapes) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&shapes->by_key, &entry);)
        free_shape(entry->pointer);
    free(shapes->by_key.entries);
    *shapes = (rw_shapes){0};
}
