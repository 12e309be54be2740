// Decodes protobuf messages within a budget of memory, and encodes them.
#include "util/message.h"

#include "util/limits.h"
#include "util/wire.h"

#define LAST_FIELD_NUMBER ((1U << 29) - 1)

typedef struct {
    Arena *arena;
    size_t remaining;
    bool over_limit;
    bool out_of_memory;
} Budget;

static void *allocate_within_budget(void *context, size_t size) {
    Budget *budget = context;
    if (size > budget->remaining) {
        budget->over_limit = true;
        return NULL;
    }
    budget->remaining -= size;
    void *at = arena_allocate(budget->arena, size);
    budget->out_of_memory |= !at;
    return at;
}

static void leave_to_arena(void *context, void *pointer) {
    (void)context;
    (void)pointer;
}

// protobuf-c takes a padded tag of any number for an unknown field. Lance refuses such a message,
// and would refuse the one that we carried the field into. No message of ours has a oneof.
static bool has_valid_numbers(const ProtobufCMessage *message) {
    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        if (message->unknown_fields[i].tag == 0 ||
            message->unknown_fields[i].tag > LAST_FIELD_NUMBER)
            return false;
    const uint8_t *members = (const uint8_t *)message;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        ProtobufCMessage *const *children = (const void *)(members + field->offset);
        size_t count = *children != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)(members + field->quantifier_offset);
            children = *(ProtobufCMessage *const *const *)children;
        }
        for (size_t child = 0; child < count; child++)
            if (!has_valid_numbers(children[child]))
                return false;
    }
    return true;
}

void *message_decode(const ProtobufCMessageDescriptor *descriptor, Bytes bytes, Arena *arena,
                     Error *error) {
    const char *name = descriptor->short_name;
    if (bytes.size > LIMIT_MESSAGE_BYTES) {
        fail_over_limit(error,
                        "a %s message of %zu bytes is over the message size limit of %zu MiB", name,
                        bytes.size, LIMIT_MESSAGE_BYTES / MIB);
        return NULL;
    }
    Budget budget = {.arena = arena, .remaining = LIMIT_DECODED_MESSAGE_BYTES};
    ProtobufCAllocator allocator = {allocate_within_budget, leave_to_arena, &budget};
    void *message = protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);
    if (budget.out_of_memory)
        fail_no_memory(error);
    else if (budget.over_limit)
        fail_over_limit(error, "a %s message is over the decoded size limit of %zu MiB", name,
                        LIMIT_DECODED_MESSAGE_BYTES / MIB);
    else if (!message || !has_valid_numbers(message))
        fail(error, "damaged: not a valid %s message", name);
    else
        return message;
    return NULL;
}

static bool is_shallow(const ProtobufCMessageDescriptor *descriptor, Bytes bytes, size_t levels) {
    while (bytes.size) {
        WireField field;
        Bytes content;
        if (!wire_take(&bytes, &field, &content))
            return false;
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(descriptor, (unsigned)(field.tag >> 3));
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE &&
            (!levels || !is_shallow(known->descriptor, content, levels - 1)))
            return false;
    }
    return true;
}

void *message_decode_recursive(const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                               Arena *arena, Error *error) {
    if (is_shallow(descriptor, bytes, LIMIT_MESSAGE_DEPTH))
        return message_decode(descriptor, bytes, arena, error);
    fail(error, "damaged: a %s message is not valid, or is nested past the limit of %zu levels",
         descriptor->short_name, LIMIT_MESSAGE_DEPTH);
    return NULL;
}

void message_encode(const ProtobufCMessage *message, Buffer *out) {
    uint8_t *at = buffer_extend(out, protobuf_c_message_get_packed_size(message));
    if (at)
        protobuf_c_message_pack(message, at);
}
