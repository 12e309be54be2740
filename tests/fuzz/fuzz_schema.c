// Field messages, each after a byte that gives its length: type strings and the tree of a schema.
#include "columnar/column.h"
#include "fuzz.h"
#include "util/message.h"

#include <stdlib.h>

static void check(const Schema *schema, size_t message_count) {
    if (schema->message_count != message_count)
        abort();
    for (size_t i = 0; i < message_count; i++)
        if (schema_find_by_id(schema, schema->messages[i]->id)->message != schema->messages[i])
            abort();
    Batch batch;
    Error error;
    if (!batch_init(&batch, schema, &error))
        abort();
    for (size_t i = 0; i < schema->field_count; i++)
        if (!column_append_nulls(&batch.columns[i], 1, &error))
            abort();
    if (batch_memory(&batch) > 2 * LIMIT_FIXED_ROW_BYTES)
        abort();
    batch_free(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Error error;
    Pb__Field **messages = ARENA_ARRAY(&arena, Pb__Field *, size + 1);
    size_t count = 0;
    Bytes part;
    for (size_t at = 0;
         messages && at < size && bytes_slice((Bytes){data, size}, at + 1, data[at], &part);
         at += 1 + part.size) {
        messages[count] = message_decode(&pb__field__descriptor, part, &arena, &error);
        count += messages[count] != NULL;
    }
    Schema schema;
    if (schema_build(messages, count, NULL, 0, &arena, &schema, &error))
        check(&schema, count);
    arena_free(&arena);
    return 0;
}
