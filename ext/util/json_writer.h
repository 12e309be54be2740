// The one JSON writer. It appends compact JSON to a buffer, so a failure is sticky and the caller
// checks the buffer once at the end:
//
//     JsonWriter json = {&buffer};
//     json_begin_object(&json, NULL);
//     json_put_unsigned(&json, "files", 3);
//     json_end_object(&json);
//
// `name` is that of a member inside an object, and NULL anywhere else.
#pragma once

#include "util/buffer.h"

typedef struct {
    Buffer *out;
    bool after_value;
} JsonWriter;

void json_begin_object(JsonWriter *json, const char *name);
void json_end_object(JsonWriter *json);
void json_begin_array(JsonWriter *json, const char *name);
void json_end_array(JsonWriter *json);

void json_put_null(JsonWriter *json, const char *name);
void json_put_bool(JsonWriter *json, const char *name, bool value);
void json_put_signed(JsonWriter *json, const char *name, int64_t value);
// A string of digits above 2^63-1, which SQLite would round.
void json_put_unsigned(JsonWriter *json, const char *name, uint64_t value);
// A string, in which bytes that are not UTF-8 become U+FFFD. A NULL `text` gives null.
void json_put_text(JsonWriter *json, const char *name, const char *text);
void json_put_bytes(JsonWriter *json, const char *name, Bytes text);
// A string with two hex digits for each byte.
void json_put_hex(JsonWriter *json, const char *name, Bytes bytes);
// A value that is JSON already, such as a formatted float.
void json_put_raw(JsonWriter *json, const char *name, Bytes value);
