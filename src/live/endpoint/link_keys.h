/* The AES-GCM keys between this rank and one peer, and their renewal.
 *
 * Each direction has a series of keys, numbered from 0. The sender moves to the next by itself, and
 * each datagram names its key, so renewal needs no message and survives loss and reordering. */
#ifndef RW_LIVE_ENDPOINT_LINK_KEYS_H
#define RW_LIVE_ENDPOINT_LINK_KEYS_H

#include "live/cipher.h"

/* The confidentiality limit of RFC 9001, section 6.6, which holds for packets of up to 64 KiB. */
enum { RW_DATAGRAMS_PER_KEY = 1 << 23 };

typedef struct {
    rw_cipher *cipher; /* NULL until it is needed. */
    uint64_t number;
} rw_numbered_key;

typedef struct {
    rw_digest secret; /* Known only to the two ranks. */
    uint32_t own_rank, peer_rank;
    rw_numbered_key sending;
    uint32_t sealed; /* Datagrams under the sending key. */
    /* For receiving: the highest-numbered key that has opened a datagram, and the last other key
     * that a datagram named. */
    rw_numbered_key newest, other;
} rw_link_keys;

/* Counts one more datagram for `sending`, renewing it first if it has sealed `limit`. False if
 * no cipher can be made. */
bool rw_link_keys_count_sealed(rw_link_keys *keys, uint32_t limit);
/* Opens a datagram that gives the low byte of its key's number. False for a forgery. */
bool rw_link_keys_open(rw_link_keys *keys, uint8_t low_byte, const rw_aead_args *aead);
void rw_link_keys_fini(rw_link_keys *keys);

#endif
