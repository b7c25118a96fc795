#include "base/utf8.h"

#include <utf8proc.h>

size_t rw_utf8_decode(const char *text, int32_t *code_point) {
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, code_point);
    return length > 0 ? (size_t)length : 1;
}

bool rw_is_utf8(const char *text) {
    int32_t code = 0;
    while (*text && code >= 0)
        text += rw_utf8_decode(text, &code);
    return code >= 0;
}

void rw_make_printable(char *text) {
    while (*text) {
        if (*text >= ' ' &&
            *text <= '~') { /* Files of hundreds of megabytes are nearly all this. */
            text++;
            continue;
        }
        int32_t code = 0;
        size_t length = rw_utf8_decode(text, &code);
        if (code >= 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC)
            text += length;
        else
            *text++ = '?';
    }
}

size_t rw_utf8_prefix_length(const char *text, size_t most) {
    int32_t before = ' ', state = 0;
    size_t kept = 0;
    for (size_t at = 0; at <= most;) {
        int32_t code = 0;
        size_t length = rw_utf8_decode(text + at, &code);
        code = code < 0 ? '?' : code;
        if (utf8proc_grapheme_break_stateful(before, code, &state))
            kept = at;
        if (!text[at])
            return at;
        before = code;
        at += length;
    }
    return kept;
}
