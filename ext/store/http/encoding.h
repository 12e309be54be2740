// Bytes as they stand in URLs, forms and headers. Each function appends to its buffer.
#pragma once

#include "util/buffer.h"

// Percent-encodes all but letters, digits, -._~ and slashes.
void encode_path(Buffer *out, const char *path);
// The same, slashes included.
void encode_component(Buffer *out, Bytes text);

// Adds name=value to the query of a URL, or to a form. A NULL value adds nothing.
void encode_query(Buffer *url, const char *name, const char *value);
void encode_form(Buffer *form, const char *name, const char *value);

void encode_hex(Buffer *out, Bytes bytes);
void encode_base64(Buffer *out, Bytes bytes);
// With the alphabet for URLs, and without padding.
void encode_base64_url(Buffer *out, Bytes bytes);
// False if the text is not base64.
MUST_USE bool decode_base64(Buffer *out, const char *text);

// False if the text, which may be NULL, could end a header or start another.
bool fits_in_header(const char *text);
