// Writes the one file of an empty full-text index.
#include "memwal/sstable/index/maintained.h"

#include "table/index/file_schema.h"

bool text_index_write(const char *tokenizer, DataFileVersion version, Rope *out, Error *error) {
    const IndexField field = {"deleted_fragments", "binary"};
    const IndexSetting metadata[] = {{"partitions", "[]"}, {TEXT_INDEX_SETTING, tokenizer}};
    Arena arena = {0};
    Schema schema;
    bool ok = index_schema_build(&field, 1, metadata, COUNT_OF(metadata), &arena, &schema, error) &&
              data_file_write(&schema, NULL, 0, version, out, error);
    arena_free(&arena);
    return ok;
}
