// Protobuf's wire format, for stepping over the fields that are too many or too large to decode.
#pragma once

#include "util/bytes.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
    WIRE_HEADER_MAX = 20 // two varints
};

// These run several times for each fragment, and keep their results in registers only if inlined.
#define WIRE_INLINE static ALWAYS_INLINE

#define WIRE_TAG(number, type) ((number) << 3 | (type))

typedef struct {
    uint64_t tag;
    uint64_t value;  // of a varint
    uint64_t length; // of what follows the header; not yet checked against anything
} WireField;

// Returns the position after the varint, or NULL if it is cut short or too long.
WIRE_INLINE const uint8_t *wire_varint(const uint8_t *at, const uint8_t *end, uint64_t *value) {
    if (at < end && *at < 0x80) {
        *value = *at;
        return at + 1;
    }
    if (end - at >= 2 && at[1] < 0x80) {
        *value = (at[0] & 0x7fU) | (uint64_t)at[1] << 7;
        return at + 2;
    }
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < 64 && at < end; shift += 7) {
        sum |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80) {
            *value = sum;
            return at;
        }
    }
    return NULL;
}

// Returns the position after a field's tag and its varint or length, or NULL if they are not valid.
WIRE_INLINE const uint8_t *wire_header(const uint8_t *at, const uint8_t *end, WireField *field) {
    *field = (WireField){0};
    at = wire_varint(at, end, &field->tag);
    if (!at || field->tag < WIRE_TAG(1, 0) || field->tag > UINT32_MAX)
        return NULL;
    unsigned type = field->tag & 7;
    if (type == WIRE_BYTES)
        return wire_varint(at, end, &field->length);
    if (type == WIRE_VARINT)
        return wire_varint(at, end, &field->value);
    field->length = type == WIRE_FIXED64 ? sizeof(uint64_t) : sizeof(uint32_t);
    return type == WIRE_FIXED64 || type == WIRE_FIXED32 ? at : NULL;
}

// Takes the first field off `message`, which is not empty. False if it is damaged.
WIRE_INLINE bool wire_take(Bytes *message, WireField *field, Bytes *content) {
    const uint8_t *end = message->data + message->size;
    const uint8_t *at = wire_header(message->data, end, field);
    if (!at || field->length > (size_t)(end - at))
        return false;
    *content = (Bytes){at, field->length};
    *message = (Bytes){at + field->length, (size_t)(end - at) - field->length};
    return true;
}
