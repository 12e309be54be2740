// Writes a primary key as a JSON object.
#include "columnar/key_text.h"

#include "columnar/key.h"
#include "util/json_writer.h"

void key_describe(const Batch *batch, size_t row, Buffer *out) {
    JsonWriter json = {out};
    json_begin_object(&json, NULL);
    for (size_t member = 0; member < batch->schema->key_count; member++) {
        const Column *column = key_column(batch->schema, batch, member);
        const char *name = column->field->name;
        TypeKind kind = column->field->type.kind;
        if (kind == TYPE_STRING)
            json_put_bytes(&json, name, column_bytes(column, row));
        else if (kind == TYPE_BINARY)
            json_put_hex(&json, name, column_bytes(column, row));
        else if (kind == TYPE_INT)
            json_put_signed(&json, name, (int64_t)column_integer(column, row));
        else
            json_put_unsigned(&json, name, column_integer(column, row));
    }
    json_end_object(&json);
}
