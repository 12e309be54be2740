// Cuts the chosen rows into batches, and reads each wanted column of each batch.
#include "format/lance_file/read/rows.h"

#include "format/lance_file/read/fields/binding.h"

#include <inttypes.h>

enum {
    FIRST_BATCH_ROWS = 256, // so that a LIMIT reads little
    MOST_BATCH_ROWS = 4096,
    MOST_BATCH_RANGES = 1024,
    FIRST_READ_AHEAD = 16 * 1024,
    LONG_RANGE_ROWS = 4 * MOST_BATCH_ROWS, // from here on a range is read like a scan
    MOST_ROUNDS = 6                        // of deferred reads; then each is made as it is needed
};

typedef struct {
    Column *column;
    FieldPart *parts; // none if it is in no file
    size_t part_count;
} WantedField;

typedef struct {
    RowSource source;
    Decoding decoding;
    Arena memory;
    VECTOR(FileMap) files;
    VECTOR(WantedField) fields;
    const StoreTraits *traits; // of the slowest store
    size_t column_count;
    uint64_t row_count;
    const Roaring *deleted; // or NULL
    Batch batch;

    VECTOR(RowRange) ranges; // what is left of them, from `next_range` on
    size_t next_range;
    size_t batch_rows, most_batch_rows, read_ahead;
    VECTOR(uint64_t) row_numbers;

    Judge judge; // its conditions are NULL in a source of values
    Field verdict_field;
    Column verdicts; // in place of the column, where its leaf can give them
} FileRows;

static Column *part_column(const WantedField *field, size_t part) {
    return field->part_count > 1 ? &field->parts[part].rows : field->column;
}

static void truncate_batch(FileRows *rows, size_t count) {
    for (size_t i = 0; i < rows->fields.count; i++) {
        const WantedField *field = &rows->fields.items[i];
        column_truncate(field->column, count);
        for (size_t part = 0; field->part_count > 1 && part < field->part_count; part++)
            column_truncate(&field->parts[part].rows, count);
    }
    conversion_drop_cut_blobs(&rows->decoding, 0);
}

// Where that matters to blobs, deleted rows are read one at a time, apart from the others.
static bool read_range(FileRows *rows, const FieldPart *part, RowRange range, size_t room,
                       Column *out, size_t *done, Error *error) {
    Decoding *decoding = &rows->decoding;
    const Roaring *deleted = rows->deleted && field_has_blobs(out->field) ? rows->deleted : NULL;
    size_t spent = decoding->spent, step, read;
    *done = 0;
    do {
        uint64_t first = range.first + *done;
        uint32_t next;
        bool any = deleted && roaring_next(deleted, first, &next);
        decoding->in_deleted_row = any && next == first;
        step = size_min(range.count - *done, any ? size_max(next - first, 1) : SIZE_MAX);
        if (!(part->map->file->minor_version ? assemble_from_levels : assemble_from_arrays)(
                decoding, &part->bound, first, step, decoding_room(decoding, spent, room), out,
                &read, error))
            return false;
        *done += read;
    } while (read == step && *done < range.count && decoding_room(decoding, spent, room));
    return true;
}

// Reads up to `*count` rows from the chosen ranges, and lowers it if they do not fit the room.
static bool read_part(FileRows *rows, const FieldPart *part, Column *out, size_t room,
                      size_t *count, bool *deferred, Error *error) {
    Decoding *decoding = &rows->decoding;
    const LanceFile *file = part->map->file;
    size_t spent = decoding->spent, total = 0;
    for (const RowRange *range = rows->ranges.items + rows->next_range; total < *count; range++) {
        size_t wanted = size_min(range->count, *count - total), done = wanted;
        if (!read_range(rows, part, (RowRange){range->first, wanted},
                        decoding_room(decoding, spent, room), out, &done, error)) {
            if (!decoding->ranges.deferred)
                return file_blame(file, out->field->name, error);
            decoding->ranges.deferred = false;
            column_truncate(out, 0);
            *deferred = true;
            done = wanted;
        }
        total += done;
        if (done < wanted || !decoding_room(decoding, spent, room))
            *count = total;
    }
    return true;
}

static bool read_columns(FileRows *rows, size_t *count, bool *deferred, Error *error) {
    Decoding *decoding = &rows->decoding;
    truncate_batch(rows, 0);
    arena_reset(&decoding->blob_names);
    decoding->spent = 0;
    for (size_t i = 0; i < rows->fields.count; i++) {
        const WantedField *field = &rows->fields.items[i];
        if (!field->part_count && !append_nulls(decoding, *count, field->column, error))
            return false;
        for (size_t part = 0; part < field->part_count; part++) {
            size_t room =
                size_max(decoding_room(decoding, 0, BATCH_BYTES), BATCH_BYTES / rows->fields.count);
            if (!read_part(rows, &field->parts[part], part_column(field, part), room, count,
                           deferred, error))
                return false;
        }
    }
    return true;
}

static bool read_batch(FileRows *rows, size_t *count, Error *error) {
    Decoding *decoding = &rows->decoding;
    for (size_t round = 0;; round++) {
        bool deferred = false;
        decoding->ranges.deferring = rows->traits->requests_at_once > 1 && round < MOST_ROUNDS;
        if (!read_columns(rows, count, &deferred, error))
            return false;
        if (!deferred)
            break;
        if (!range_cache_fetch(&decoding->ranges, error))
            return false;
    }
    for (size_t i = 0; i < rows->fields.count; i++) {
        const WantedField *field = &rows->fields.items[i];
        for (size_t part = 0; part < size_max(field->part_count, 1); part++)
            column_truncate(part_column(field, part), *count);
    }
    conversion_drop_cut_blobs(decoding, 0);
    if (!conversion_fetch_blobs(decoding, error))
        return false;
    for (size_t i = 0; i < rows->fields.count; i++) {
        const WantedField *field = &rows->fields.items[i];
        if (field->part_count > 1 &&
            !parts_join(field->parts, field->part_count, *count, field->column, error))
            return file_blame(field->parts[1].map->file, field->column->field->name, error);
    }
    return true;
}

static size_t plan_batch(FileRows *rows) {
    const RowRange *ranges = rows->ranges.items + rows->next_range;
    size_t range_count = size_min(rows->ranges.count - rows->next_range, MOST_BATCH_RANGES),
           count = 0;
    for (size_t i = 0; i < range_count && count < rows->batch_rows; i++)
        count += size_min(ranges[i].count, rows->batch_rows - count);
    // Once a scan is under way it reads further and further ahead, to the end of its range.
    bool scans =
        ranges->count >= LONG_RANGE_ROWS || ranges->first + ranges->count == rows->row_count;
    size_t ahead =
        size_min(size_max(4 * rows->read_ahead, FIRST_READ_AHEAD), rows->traits->read_bytes);
    rows->read_ahead = scans && ranges->count > count ? ahead : 0;
    range_cache_plan(&rows->decoding.ranges, rows->traits, rows->column_count, rows->read_ahead);
    return count;
}

// Takes `count` rows off the ranges, and numbers them if they are of more than one.
static bool take_rows(FileRows *rows, size_t count, SourceBatch *batch, Error *error) {
    const RowRange *first = &rows->ranges.items[rows->next_range];
    bool scattered = first->count < count;
    rows->row_numbers.count = 0;
    if (scattered && (!VECTOR_RESERVE(&rows->row_numbers, count) || !rows->row_numbers.items))
        return fail_no_memory(error);
    rows->batch.row_count = count;
    *batch = (SourceBatch){&rows->batch, .first_row = first->first,
                           .row_numbers = scattered ? rows->row_numbers.items : NULL};
    while (count) {
        RowRange *range = &rows->ranges.items[rows->next_range];
        size_t taken = size_min(range->count, count);
        for (size_t i = 0; scattered && i < taken; i++)
            rows->row_numbers.items[rows->row_numbers.count++] = range->first + i;
        *range = (RowRange){range->first + taken, range->count - taken};
        rows->next_range += !range->count;
        count -= taken;
    }
    return true;
}

static bool hide_failed(FileRows *rows, SourceBatch *batch, Error *error) {
    Judge *judge = &rows->judge;
    const Column *column = rows->fields.items->column;
    if (!rows->verdicts.field &&
        !column_conditions_judge(judge->own, column, &judge->passed, error))
        return false;
    uint8_t *bits = rows->verdicts.field ? rows->verdicts.values.data : judge->passed.data;
    size_t size = bitmap_size(column->length), at = 0;
    for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
        memcpy(bits + at, &(uint64_t){~load_u64(bits + at)}, sizeof(uint64_t));
    for (; at < size; at++)
        bits[at] = (uint8_t)~bits[at];
    batch->hidden = bits;
    return true;
}

static bool next(RowSource *source, SourceBatch *batch, Error *error) {
    FileRows *rows = (FileRows *)source;
    *batch = (SourceBatch){0};
    if (rows->next_range == rows->ranges.count)
        return true;
    size_t planned = plan_batch(rows), count = planned;
    bool ok = interrupt_check(rows->decoding.interrupt, error) && read_batch(rows, &count, error);
    range_cache_rest(&rows->decoding.ranges);
    if (!ok)
        return false;
    // After a batch that its bytes cut short, the other columns should not be read too far again.
    rows->batch_rows = size_min(count < planned ? count + count / 4 + 1 : 4 * rows->batch_rows,
                                rows->most_batch_rows);
    return take_rows(rows, count, batch, error) &&
           (!rows->judge.own.conditions || hide_failed(rows, batch, error));
}

static bool choose(RowSource *source, const RowRange *ranges, size_t count, Error *error) {
    FileRows *rows = (FileRows *)source;
    uint64_t end = 0, total = 0;
    rows->ranges.count = rows->next_range = rows->read_ahead = 0;
    judge_leave_page(&rows->judge); // its conditions may have become stricter
    for (size_t i = 0; i < count; i++) {
        RowRange range = ranges[i];
        if (range.first < end || range.first > rows->row_count ||
            range.count > rows->row_count - range.first) {
            rows->ranges.count = 0;
            return fail(error,
                        "row %" PRIu64 " is out of order, or not among the %" PRIu64
                        " that there are",
                        range.first, rows->row_count);
        }
        if (!range.count)
            continue;
        if (rows->ranges.count && range.first == end)
            rows->ranges.items[rows->ranges.count - 1].count += range.count;
        else if (!VECTOR_APPEND(&rows->ranges, range))
            return fail_no_memory(error);
        end = range.first + range.count;
        total += range.count;
    }
    // Rows that were picked are all wanted, while a scan may stop at any time.
    bool scans = count == 1 && total > MOST_BATCH_ROWS;
    rows->batch_rows = size_min(scans ? FIRST_BATCH_ROWS : MOST_BATCH_ROWS, rows->most_batch_rows);
    return true;
}

static void close_rows(RowSource *source) {
    FileRows *rows = (FileRows *)source;
    for (size_t i = 0; i < rows->fields.count; i++) {
        const WantedField *field = &rows->fields.items[i];
        for (size_t part = 0; part < field->part_count; part++) {
            bound_field_free(&field->parts[part].bound);
            column_free(&field->parts[part].rows);
        }
    }
    for (size_t i = 0; i < rows->files.count; i++)
        VECTOR_FREE(&rows->files.items[i].columns);
    VECTOR_FREE(&rows->files);
    VECTOR_FREE(&rows->fields);
    VECTOR_FREE(&rows->ranges);
    VECTOR_FREE(&rows->row_numbers);
    batch_free(&rows->batch);
    judge_free(&rows->judge);
    column_free(&rows->verdicts);
    decoding_free(&rows->decoding);
    arena_free(&rows->memory);
    free(rows);
}

static bool add_file(FileRows *rows, const FileFields *fields, Error *error) {
    LanceFile *file = fields->file;
    FileMap *map = VECTOR_PUSH(&rows->files);
    if (!map)
        return fail_no_memory(error);
    *map = (FileMap){file, fields->blobs};
    rows->decoding.interrupt = file->store->interrupt;
    if (file->store->traits.requests_at_once > rows->traits->requests_at_once)
        rows->traits = &file->store->traits;
    bool ok = (file->row_count == rows->row_count ||
               fail_damaged(error, "it has %" PRIu64 " rows, but its fragment has %" PRIu64,
                            file->row_count, rows->row_count)) &&
              file_map_init(map, fields->field_ids, fields->columns, fields->count, error);
    return ok || file_blame(file, NULL, error);
}

static bool add_field(FileRows *rows, Column *column, Error *error) {
    const Field *field = column->field, *odd = field_find_unreadable(field);
    if (odd)
        return fail_unsupported(
            error, "column \"%s\" cannot be read, because the type %s is not supported",
            field->name, odd->logical_type);
    size_t count = 0;
    for (size_t i = 0; i < rows->files.count; i++)
        count += file_map_stores(&rows->files.items[i], field);
    FieldPart *parts = ARENA_ARRAY(&rows->memory, FieldPart, count + 1), *part = parts;
    if (!parts || !VECTOR_APPEND(&rows->fields, ((WantedField){column, parts, count})))
        return fail_no_memory(error);
    for (size_t i = 0; i < rows->files.count; i++) {
        part->map = &rows->files.items[i];
        if (!file_map_stores(part->map, field))
            continue;
        if (!field_bind(part->map, field, &rows->memory, &part->bound, error) ||
            (count > 1 && !column_init(&part->rows, field, error)))
            return file_blame(part->map->file, field->name, error);
        rows->column_count += bound_field_column_count(&part++->bound);
    }
    return count < 2 || parts_check(parts, count, error) ||
           file_blame(parts[1].map->file, field->name, error);
}

static bool set_up(FileRows *rows, const FileFields *files, size_t file_count, const Schema *schema,
                   const bool *wanted, Error *error) {
    if (!batch_init(&rows->batch, schema, error))
        return false;
    for (size_t i = 0; i < file_count; i++)
        if (!add_file(rows, &files[i], error))
            return false;
    size_t row_bytes = 1;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (wanted && !wanted[i])
            continue;
        if (!add_field(rows, &rows->batch.columns[i], error))
            return false;
        row_bytes += field_slot_bytes(&schema->fields[i]);
    }
    rows->most_batch_rows = size_min(BATCH_BYTES / 2 / row_bytes + 1, MOST_BATCH_ROWS);
    return choose(&rows->source, &(RowRange){0, rows->row_count}, 1, error);
}

bool file_rows_open_joined(const FileFields *files, size_t file_count, uint64_t row_count,
                           const Schema *schema, const bool *wanted, RowSource **source,
                           Error *error) {
    FileRows *rows = calloc(1, sizeof *rows);
    *source = NULL;
    if (!rows)
        return fail_no_memory(error);
    rows->source = (RowSource){next, close_rows, choose};
    rows->traits = &FILE_SYSTEM_TRAITS;
    rows->row_count = row_count;
    if (!set_up(rows, files, file_count, schema, wanted, error)) {
        close_rows(&rows->source);
        return false;
    }
    *source = &rows->source;
    return true;
}

void file_rows_set_deleted(RowSource *source, const Roaring *deleted) {
    ((FileRows *)source)->deleted = deleted;
}

// A page of any binary column may turn out to hold blobs, which come only with a whole batch.
bool file_rows_judge(RowSource *source, ColumnConditions own, Error *error) {
    FileRows *rows = (FileRows *)source;
    WantedField *wanted = rows->fields.items;
    const Field *field = wanted->column->field;
    rows->judge.own = own;
    if (wanted->part_count != 1 || !wanted->parts->map->file->minor_version ||
        !(field_has_ranks(field) ||
          (field->type.kind == TYPE_STRING && field->storage != STORAGE_JSON)))
        return true;
    rows->verdict_field = (Field){field->name, "bool", .type = {TYPE_BOOL}};
    wanted->column = &rows->verdicts;
    wanted->parts->bound.leaves[0]->judge = &rows->judge;
    return column_init(&rows->verdicts, &rows->verdict_field, error) &&
           column_init(&rows->judge.values, field, error);
}

// Version 2.0 has a column for each field, and the later ones for each leaf, depth first.
static void number_columns(const Field *fields, size_t count, bool only_leaves, int32_t *ids,
                           size_t *used) {
    for (size_t i = 0; i < count; i++) {
        const Field *field = &fields[i];
        bool is_leaf = field_is_one_column(field);
        if (is_leaf || !only_leaves)
            ids[(*used)++] = field->id;
        if (!is_leaf)
            number_columns(field->children, field->child_count, only_leaves, ids, used);
    }
}

bool file_rows_open(LanceFile *file, const bool *wanted, RowSource **source, Error *error) {
    const Schema *schema;
    *source = NULL;
    if (!lance_file_schema(file, &schema, error))
        return false;
    int32_t *ids = calloc(2 * schema->message_count + 1, sizeof *ids);
    if (!ids)
        return fail_no_memory(error);
    int32_t *columns = ids + schema->message_count;
    FileFields fields = {file, ids, columns};
    number_columns(schema->fields, schema->field_count, file->minor_version, ids, &fields.count);
    for (size_t i = 0; i < fields.count; i++)
        columns[i] = (int32_t)i;
    bool ok = fields.count == file->column_count ||
              fail_damaged(error, "it has %zu columns, but its schema needs %zu",
                           file->column_count, fields.count) ||
              file_blame(file, NULL, error);
    ok = ok && file_rows_open_joined(&fields, 1, file->row_count, schema, wanted, source, error);
    free(ids);
    return ok;
}
