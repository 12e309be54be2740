// Takes its input as the column list of lance_create, as the change of lance_alter, and as the row
// ids and versions of a fragment.
#include "fuzz.h"

#include "table/rows/row_ids.h"
#include "upkeep/alter/parts.h"
#include "upkeep/create/parts.h"

static void try_column_list(const char *text, Arena *arena) {
    Schema schema;
    Error error;
    if (!column_list_parse(text, arena, &schema, &error))
        return;
    require(schema.field_count > 0);
    for (size_t i = 0; i < schema.field_count; i++)
        require(!field_find_unsupported(&schema.fields[i]));
    for (size_t i = 0; i < schema.key_count; i++)
        require(!schema.key[i]->nullable);
    const Field **fields;
    size_t count;
    require(column_names_parse(schema.fields[0].name, &schema, arena, &fields, &count, &error));
    require(count == 1 && fields[0] == schema.fields);
}

static void try_lineage(ProtobufCBinaryData bytes) {
    static const uint32_t offsets[] = {0, 1, 2, 9, 100};
    RowLineage found[COUNT_OF(offsets)];
    Pb__Fragment fragment = PB__FRAGMENT__INIT;
    Error error;
    fragment.row_ids = bytes;
    (void)!row_lineage_find(&fragment, offsets, COUNT_OF(offsets), found, &error);
    fragment.row_ids = (ProtobufCBinaryData){6, (uint8_t *)"\x0a\x04\x0a\x02\x10\x7f"}; // 0 to 126
    fragment.created_at_versions = bytes;
    (void)!row_lineage_find(&fragment, offsets, COUNT_OF(offsets), found, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    try_column_list(arena_copy(&arena, (Bytes){data, size}), &arena);
    Error error;
    (void)!alteration_parse(arena_copy(&arena, (Bytes){data, size}), &arena, &(Alteration){0},
                            &error);
    try_lineage((ProtobufCBinaryData){size, (uint8_t *)data});
    arena_free(&arena);
    return 0;
}
