// protobuf-c with bounded memory. A decoded message lives in an arena and is never freed alone.
#pragma once

#include "util/arena.h"
#include "util/buffer.h"

#include <protobuf-c/protobuf-c.h>

// Returns the message, which keeps no pointer into `bytes`, or NULL with the error set.
MUST_USE void *message_decode(const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                              Arena *arena, Error *error);

// The same for a message that can hold another of its kind. protobuf-c follows such nesting until
// the stack runs out, so this refuses more than LIMIT_MESSAGE_DEPTH levels first.
MUST_USE void *message_decode_recursive(const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                                        Arena *arena, Error *error);

void message_encode(const ProtobufCMessage *message, Buffer *out);

static inline Bytes message_bytes(ProtobufCBinaryData data) {
    return (Bytes){data.data, data.len};
}
