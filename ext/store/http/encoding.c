// Percent-encoding, hexadecimal and base64.
#include "store/http/encoding.h"

#include "util/text.h"

#define BASE62 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static void encode_percent(Buffer *out, Bytes text, const char *kept) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i], lower = byte | 0x20;
        if ((lower >= 'a' && lower <= 'z') || is_digit(byte) || (byte && strchr(kept, byte)))
            buffer_append_u8(out, byte);
        else
            buffer_append(out, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
    }
}

void encode_path(Buffer *out, const char *path) {
    encode_percent(out, bytes_of_text(path), "-._~/");
}

void encode_component(Buffer *out, Bytes text) {
    encode_percent(out, text, "-._~");
}

static void encode_pair(Buffer *out, const char *separator, const char *name, const char *value) {
    if (!value)
        return;
    buffer_printf(out, "%s%s=", separator, name);
    encode_component(out, bytes_of_text(value));
}

void encode_query(Buffer *url, const char *name, const char *value) {
    encode_pair(url, url->size && memchr(url->data, '?', url->size) ? "&" : "?", name, value);
}

void encode_form(Buffer *form, const char *name, const char *value) {
    encode_pair(form, form->size ? "&" : "", name, value);
}

void encode_hex(Buffer *out, Bytes bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++)
        buffer_append(out, (char[]){digits[bytes.data[i] >> 4], digits[bytes.data[i] & 15]}, 2);
}

static void encode_six_bits(Buffer *out, Bytes bytes, const char *alphabet) {
    for (size_t bit = 0; bit < 8 * bytes.size; bit += 6) {
        size_t at = bit / 8;
        unsigned pair =
            (unsigned)bytes.data[at] << 8 | (at + 1 < bytes.size ? bytes.data[at + 1] : 0);
        buffer_append(out, &alphabet[(pair >> (10 - bit % 8)) & 63], 1);
    }
}

void encode_base64(Buffer *out, Bytes bytes) {
    encode_six_bits(out, bytes, BASE62 "+/");
    buffer_append(out, "==", (3 - bytes.size % 3) % 3);
}

void encode_base64_url(Buffer *out, Bytes bytes) {
    encode_six_bits(out, bytes, BASE62 "-_");
}

bool decode_base64(Buffer *out, const char *text) {
    static const char alphabet[] = BASE62 "+/";
    size_t length = strspn(text, alphabet), padding = strspn(text + length, "=");
    if (text[length + padding] || padding > 2 || (length + padding) % 4 != 0)
        return false;
    unsigned bits = 0, count = 0;
    for (size_t i = 0; i < length; i++) {
        bits = (bits << 6 | (unsigned)(strchr(alphabet, text[i]) - alphabet)) & 0xffff;
        if ((count += 6) >= 8)
            buffer_append_u8(out, (uint8_t)(bits >> (count -= 8)));
    }
    return true;
}

bool fits_in_header(const char *text) {
    for (; text && *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return false;
    return true;
}
