/* AES-256-GCM from Intel's Multi-Buffer Crypto for IPsec, which also runs on AMD's CPUs. */
#include "live/cipher.h"

#ifdef RW_HAS_IPSEC_MB
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>
#include <stdalign.h>
#include <stdlib.h>

/* The library's manager chooses the code for this CPU. It takes 200 kB, so each cipher keeps only
 * the functions that it chose. */
typedef struct {
    rw_cipher cipher;
    aes_gcm_enc_dec_t encrypt, decrypt;
    aes_gmac_init_t gmac_init;
    aes_gmac_update_t gmac_update;
    aes_gmac_finalize_t gmac_finalize;
    alignas(64) struct gcm_key_data key; /* The header aligns it only where LINUX is defined. */
} ipsec_mb_cipher;

/* GMAC is GCM with all of its input as associated data. */
static void compute(const ipsec_mb_cipher *c, aes_gcm_enc_dec_t transform, const rw_aead_args *aead,
                    uint8_t *tag) {
    struct gcm_context_data state;
    if (aead->output || !aead->payload_bytes) {
        transform(&c->key, &state, aead->output, aead->payload, aead->payload_bytes, aead->nonce,
                  aead->header, aead->header_bytes, tag, RW_TAG_BYTES);
        return;
    }
    c->gmac_init(&c->key, &state, aead->nonce, RW_NONCE_BYTES);
    c->gmac_update(&c->key, &state, aead->header, aead->header_bytes);
    c->gmac_update(&c->key, &state, aead->payload, aead->payload_bytes);
    c->gmac_finalize(&c->key, &state, tag, RW_TAG_BYTES);
}

static bool seal_datagram(rw_cipher *cipher, const rw_aead_args *aead) {
    const ipsec_mb_cipher *c = (const ipsec_mb_cipher *)cipher;
    compute(c, c->encrypt, aead, aead->tag);
    return true;
}

/* The library writes nothing if it rejects an argument, so the tag starts as one that is wrong. */
static bool open_datagram(rw_cipher *cipher, const rw_aead_args *aead) {
    const ipsec_mb_cipher *c = (const ipsec_mb_cipher *)cipher;
    uint8_t tag[RW_TAG_BYTES] = {(uint8_t)~aead->tag[0]};
    compute(c, c->decrypt, aead, tag);
    return CRYPTO_memcmp(tag, aead->tag, sizeof tag) == 0;
}

static void free_cipher(rw_cipher *cipher) {
    OPENSSL_cleanse(cipher, sizeof(ipsec_mb_cipher));
    free(cipher);
}

rw_cipher *rw_ipsec_mb_cipher_new(const rw_digest *key) {
    IMB_MGR *manager = alloc_mb_mgr(0);
    if (!manager)
        return NULL;
    IMB_ARCH architecture = IMB_ARCH_NONE;
    init_mb_mgr_auto(manager, &architecture);
    /* Below IMB_ARCH_SSE the CPU has no AES instructions. */
    ipsec_mb_cipher *c = architecture >= IMB_ARCH_SSE && !imb_get_errno(manager)
                             ? aligned_alloc(alignof(ipsec_mb_cipher), sizeof *c)
                             : NULL;
    if (c) {
        *c = (ipsec_mb_cipher){.cipher = {seal_datagram, open_datagram, free_cipher},
                               .encrypt = manager->gcm256_enc,
                               .decrypt = manager->gcm256_dec,
                               .gmac_init = manager->gmac256_init,
                               .gmac_update = manager->gmac256_update,
                               .gmac_finalize = manager->gmac256_finalize};
        IMB_AES256_GCM_PRE(manager, key->bytes, &c->key);
    }
    free_mb_mgr(manager);
    return c ? &c->cipher : NULL;
}

#else

rw_cipher *rw_ipsec_mb_cipher_new(const rw_digest *key) {
    (void)key;
    return NULL;
}

#endif
