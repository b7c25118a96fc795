#include <openssl/evp.h>
#include <stdlib.h>

#include "live/cipher.h"

typedef struct {
    rw_cipher cipher;
    EVP_CIPHER_CTX *context;
} openssl_cipher;

static EVP_CIPHER_CTX *context_of(rw_cipher *cipher) {
    return ((openssl_cipher *)cipher)->context;
}

/* With no output, GCM takes its input as associated data. */
static bool absorb(EVP_CIPHER_CTX *context, const rw_aead_args *aead) {
    int written = 0;
    return EVP_CipherInit_ex(context, NULL, NULL, NULL, aead->nonce, -1) &&
           EVP_CipherUpdate(context, NULL, &written, aead->header, (int)aead->header_bytes) &&
           (!aead->payload_bytes || EVP_CipherUpdate(context, aead->output, &written, aead->payload,
                                                     (int)aead->payload_bytes));
}

static bool finish(EVP_CIPHER_CTX *context) {
    uint8_t nothing[EVP_MAX_BLOCK_LENGTH];
    int written = 0;
    return EVP_CipherFinal_ex(context, nothing, &written) == 1;
}

static bool seal_datagram(rw_cipher *cipher, const rw_aead_args *aead) {
    EVP_CIPHER_CTX *context = context_of(cipher);
    return absorb(context, aead) && finish(context) &&
           EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, RW_TAG_BYTES, aead->tag) == 1;
}

static bool open_datagram(rw_cipher *cipher, const rw_aead_args *aead) {
    EVP_CIPHER_CTX *context = context_of(cipher);
    return absorb(context, aead) &&
           EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, RW_TAG_BYTES, aead->tag) == 1 &&
           finish(context);
}

static void free_cipher(rw_cipher *cipher) {
    EVP_CIPHER_CTX_free(context_of(cipher));
    free(cipher);
}

rw_cipher *rw_openssl_cipher_new(const rw_digest *key, bool seals) {
    openssl_cipher *c = malloc(sizeof *c);
    if (!c)
        return NULL;
    *c = (openssl_cipher){{seal_datagram, open_datagram, free_cipher}, EVP_CIPHER_CTX_new()};
    if (c->context &&
        EVP_CipherInit_ex(c->context, EVP_aes_256_gcm(), NULL, key->bytes, NULL, seals))
        return &c->cipher;
    free_cipher(&c->cipher);
    return NULL;
}
