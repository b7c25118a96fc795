/* A comparison sort spends most of its time on branches that the processor cannot predict. So
 * packets are sorted by rank: a packet's place is the number of keys below its own, which vector
 * instructions count without a branch. That costs the square of their number, so a large inbox is
 * first cut into buckets by time. */
#include "engine/packet/core/arrivals.h"

#include <stdlib.h>

#include "base/clones.h"
#include "base/numbers.h"

#define TIE_STEP 0x85ebca6bU

enum { FEW = RW_SMALLEST_INBOX, LANES = 8, MOST_LANES = 64, SHORT_KEY_BITS = 31 };
/* A bucket's room is no power of two, or all buckets would share a few sets of the cache. */
enum { USUAL_BUCKET = 48, BUCKET_ROOM = 136 };

/* Every step of the hash is invertible, so packets that arrive at one time on different ports never
 * have equal keys. */
RW_HOT uint32_t tie_of(uint32_t offset, uint32_t port, uint32_t salt) {
    uint32_t tie = (port + offset * TIE_STEP + salt) * 0x9e3779b1U;
    return (tie ^ tie >> 15) * 0xc2b2ae35U;
}

void rw_sorter_open(rw_sorter *sorter, rw_time start, uint32_t width, uint64_t seed) {
    sorter->width = width;
    sorter->salt = (uint32_t)seed + (uint32_t)start * TIE_STEP;
}

RW_HOT void list_with_keys(const rw_inbox *inbox, uint32_t salt, rw_arrival *out) {
    for (const rw_packet *p = inbox->items; p < inbox->items + inbox->count; p++)
        *out++ = (rw_arrival){{(uint64_t)p->offset << 32 | tie_of(p->offset, p->port, salt)}, p};
}

RW_HOT void insertion_sort(rw_arrival *items, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        if (items[i - 1].key < items[i].key)
            continue;
        rw_arrival held = items[i];
        uint32_t at = i;
        for (; at && items[at - 1].key > held.key; at--)
            items[at] = items[at - 1];
        items[at] = held;
    }
}

/* A bottom-up merge sort of `from` into `sorted`. It overwrites `from`. */
static void merge_sort(rw_arrival *from, rw_arrival *sorted, size_t count) {
    rw_arrival *to = sorted;
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t start = 0; start < count; start += 2 * run) {
            size_t middle = RW_MIN(start + run, count), end = RW_MIN(start + 2 * run, count);
            size_t left = start, right = middle, out = start;
            while (left < middle && right < end) {
                bool takes_right = from[right].key < from[left].key;
                to[out++] = from[takes_right ? right : left];
                right += takes_right;
                left += !takes_right;
            }
            for (left = left < middle ? left : right; out < end;)
                to[out++] = from[left++];
        }
        rw_arrival *swapped = from;
        from = to;
        to = swapped;
    }
    if (from != sorted)
        memcpy(sorted, from, count * sizeof *sorted);
}

/* The packets of one span of time. Loops over them run on to a multiple of LANES, where the entries
 * are stale. */
typedef struct {
    const rw_origin *origins;
    uint32_t *ranks;
    uint32_t count, first_rank;
    uint32_t earliest, tie_bits; /* A short key has the offset from `earliest` above these bits. */
    uint32_t salt;
} bucket;

/* Ranks by short keys, so that more fit a vector. `lanes` is a constant. Two equal keys get one
 * rank, which makes the ranks' sum too small, and then this returns false. */
RW_HOT bool rank_by_short_keys(const bucket *b, int32_t lanes) {
    int32_t keys[MOST_LANES], count = (int32_t)b->count;
    uint32_t below[MOST_LANES] = {0}, sum = 0, first_rank = b->first_rank;
    for (int32_t i = 0; i < lanes; i++) {
        uint32_t offset = b->origins[i].offset, tie = tie_of(offset, b->origins[i].port, b->salt);
        uint32_t key = (offset - b->earliest) << b->tie_bits | tie >> (32 - b->tie_bits);
        keys[i] = (int32_t)(key | -(uint32_t)(i >= count)) & INT32_MAX;
    }
    __asm__("" : "+m"(keys)); /* Or the compiler fears that the loop reads past the lanes. */
    for (const int32_t *four = keys; four < keys + count; four += FEW)
#pragma GCC unroll 8
        for (int32_t lane = 0; lane < lanes; lane++)
            below[lane] += (uint32_t)((four[0] < keys[lane]) + (four[1] < keys[lane]) +
                                      (four[2] < keys[lane]) + (four[3] < keys[lane]));
    uint32_t *restrict ranks = b->ranks;
    for (int32_t i = 0; i < lanes; i++) {
        ranks[i] = first_rank + below[i];
        sum += below[i] & -(uint32_t)(i < count);
    }
    return sum == (uint32_t)(count * (count - 1) / 2);
}

RW_HOT void rank_by_full_keys(const bucket *b) {
    int32_t offsets[BUCKET_ROOM], ties[BUCKET_ROOM];
    for (uint32_t first = 0; first < b->count; first += LANES)
        for (size_t i = first; i < (size_t)first + LANES; i++) {
            offsets[i] = (int32_t)b->origins[i].offset;
            ties[i] =
                (int32_t)(tie_of(b->origins[i].offset, b->origins[i].port, b->salt) ^ 1U << 31);
        }
    for (size_t first = 0; first < b->count; first += LANES) {
        uint32_t below[LANES] = {0};
        for (size_t i = 0; i < b->count; i++)
#pragma GCC unroll 1
            for (size_t lane = 0; lane < LANES; lane++)
                below[lane] += offsets[i] - (ties[i] < ties[first + lane]) < offsets[first + lane];
        for (size_t lane = 0; lane < LANES; lane++)
            b->ranks[first + lane] = b->first_rank + below[lane];
    }
}

RW_HOT bool try_short_keys(const bucket *b) {
    switch ((b->count + LANES - 1) / LANES) {
    case 0:
        return true;
    case 1:
        return rank_by_short_keys(b, LANES);
    case 2:
        return rank_by_short_keys(b, 2 * LANES);
    case 3:
        return rank_by_short_keys(b, 3 * LANES);
    case 4:
        return rank_by_short_keys(b, 4 * LANES);
    case 5:
        return rank_by_short_keys(b, 5 * LANES);
    case 6:
        return rank_by_short_keys(b, 6 * LANES);
    default:
        return b->count <= MOST_LANES && rank_by_short_keys(b, MOST_LANES);
    }
}

static RW_CLONED_WIDE void rank_bucket(const bucket *b) {
    if (!try_short_keys(b))
        rank_by_full_keys(b);
}

static uint32_t tie_bits_for(uint32_t span) {
    return SHORT_KEY_BITS - 1 - rw_log2(span);
}

RW_HOT void rank_in_one_bucket(rw_sorter *sorter, const rw_inbox *inbox) {
    const rw_packet *packets = inbox->items;
    rw_origin *origins = sorter->origins.items;
    uint32_t *places = sorter->places.items, count = inbox->count;
    assert(inbox->capacity % FEW == 0);
    for (uint32_t first = 0; first < count;
         first += FEW, packets += FEW, origins += FEW, places += FEW) {
        for (uint32_t i = 0; i < FEW; i++)
            places[i] = first + i;
        for (size_t i = 0; i < FEW; i++)
            memcpy(&origins[i], &packets[i], sizeof *origins);
    }
    rank_bucket(&(bucket){sorter->origins.items, sorter->ranks.items, count, 0, 0,
                          tie_bits_for(sorter->width), sorter->salt});
}

static uint32_t buckets_for(size_t packets) {
    return (uint32_t)(packets / USUAL_BUCKET + 1);
}

RW_HOT void put_at(const rw_sorter *sorter, const rw_inbox *inbox, size_t index, uint32_t place) {
    sorter->places.items[index] = place;
    memcpy(&sorter->origins.items[place], &inbox->items[index], sizeof(rw_origin));
}

/* Puts each packet at the end of its bucket, which is the high half of its offset times `scale`. A
 * few buckets' ends share one register, so that no packet waits for the one before it to be stored.
 */
RW_HOT void fill_buckets(rw_sorter sorter, rw_inbox inbox, uint32_t buckets, uint64_t scale) {
    enum { END_BITS = 16, PACKED = 64 / END_BITS };
    uint32_t *ends = sorter.bucket_ends.items;
    if (buckets > PACKED) {
        for (uint32_t i = 0; i < buckets; i++)
            ends[i] = i * BUCKET_ROOM;
#pragma GCC unroll 2
        for (size_t i = 0; i < inbox.count; i++)
            put_at(&sorter, &inbox, i, ends[inbox.items[i].offset * scale >> 32]++);
        return;
    }
    uint64_t packed = 0;
    for (uint64_t i = 0; i < PACKED; i++)
        packed |= i * BUCKET_ROOM << i * END_BITS;
    for (size_t i = 0; i < inbox.count; i++) {
        uint64_t shift = (inbox.items[i].offset * scale >> 32) * END_BITS;
        put_at(&sorter, &inbox, i, (uint16_t)(packed >> shift));
        packed += 1ULL << shift;
    }
    for (uint32_t i = 0; i < buckets; i++)
        ends[i] = (uint16_t)(packed >> i * END_BITS);
}

/* Returns false if senders in lockstep crowd a bucket past its room. That one has then spilled into
 * the next ones, or into the spare room after the last. */
static RW_CLONED_WIDE bool rank_in_buckets(rw_sorter *sorter, const rw_inbox *inbox) {
    uint32_t buckets = buckets_for(inbox->count), span = sorter->width / buckets + 1;
    uint64_t scale = (1ULL << 32) / span;
    const uint32_t *ends = sorter->bucket_ends.items;
    const rw_origin *origins = sorter->origins.items;
    fill_buckets(*sorter, *inbox, buckets, scale);
    /* The scale is rounded down, so a bucket can reach on by up to `excess`. */
    uint32_t excess = (uint32_t)(sorter->width / scale + 2);
    bucket b = {.tie_bits = tie_bits_for(span + excess), .salt = sorter->salt};
    for (uint32_t i = 0; i < buckets; i++, b.first_rank += b.count, b.earliest += span) {
        b.origins = origins + (size_t)i * BUCKET_ROOM;
        b.ranks = sorter->ranks.items + (size_t)i * BUCKET_ROOM;
        b.count = ends[i] - i * BUCKET_ROOM;
        if (b.count > BUCKET_ROOM)
            return false;
        rank_bucket(&b);
    }
    return true;
}

bool rw_rank_arrivals(rw_sorter *sorter, const rw_inbox *inbox) {
    if (inbox->count <= FEW)
        return false;
    if (inbox->count > MOST_LANES)
        return rank_in_buckets(sorter, inbox);
    rank_in_one_bucket(sorter, inbox);
    return true;
}

/* An inbox has at most half as many packets as `arrivals` has room for. That is reserved last, as
 * it stands for the others. */
__attribute__((noinline)) bool rw_sorter_reserve(rw_sorter *sorter, size_t room) {
    size_t capacity = (size_t)2 << rw_log2(room), packets = capacity / 2 + FEW;
    size_t buckets = buckets_for(packets), places = buckets * BUCKET_ROOM + packets;
    return RW_RESERVE(sorter->places, packets) && RW_RESERVE(sorter->bucket_ends, buckets) &&
           RW_RESERVE(sorter->origins, places) && RW_RESERVE(sorter->ranks, places) &&
           RW_RESERVE(sorter->arrivals, capacity);
}

/* Packets that came over one cable are in order already. */
RW_HOT bool list_if_ordered(const rw_inbox *inbox, rw_arrival *out) {
    const rw_packet *packet = inbox->items, *end = packet + inbox->count;
    if (packet->port != end[-1].port)
        return false;
    for (int64_t last = -1; packet < end && packet->offset > last; last = packet++->offset)
        out++->packet = packet;
    return packet == end;
}

void rw_sort_arrivals(rw_sorter *sorter, const rw_inbox *inbox, rw_arrival *out) {
    uint32_t count = inbox->count;
    if (count <= 1) {
        out->packet = inbox->items;
    } else if (list_if_ordered(inbox, out)) {
        return;
    } else if (count <= FEW) {
        list_with_keys(inbox, sorter->salt, out);
        insertion_sort(out, count);
    } else if (rw_rank_arrivals(sorter, inbox)) {
        for (uint32_t i = 0; i < count; i++)
            out[rw_rank_of(sorter, i)].packet = &inbox->items[i];
    } else {
        list_with_keys(inbox, sorter->salt, out + count);
        merge_sort(out + count, out, count);
    }
}

void rw_sorter_free(rw_sorter *sorter) {
    free(sorter->arrivals.items);
    free(sorter->places.items);
    free(sorter->origins.items);
    free(sorter->ranks.items);
    free(sorter->bucket_ends.items);
}
