// Takes changes, and takes them back.
#include "table/draft/state.h"

#include "util/order.h"

#define DEFAULT_FILE_BYTES (64 * MIB)

Draft *draft_create(Snapshot *base, Error *error) {
    Draft *draft = calloc(1, sizeof *draft);
    if (draft)
        *draft = (Draft){1, snapshot_retain(base)};
    else
        fail_no_memory(error);
    return draft;
}

void draft_part_free(DraftPart *part, Store *store) {
    if (!part)
        return;
    new_files_remove(&part->file, store);
    fragment_writer_free(&part->writer);
    free(part);
}

void draft_hold(Draft **holder, Draft *draft) {
    Draft *earlier = *holder;
    if (draft)
        draft->references++;
    *holder = draft;
    if (!earlier || --earlier->references)
        return;
    for (size_t i = 0; i < earlier->parts.count; i++)
        draft_part_free(earlier->parts.items[i], earlier->base->store);
    for (size_t i = 0; i < earlier->deleted.count; i++)
        buffer_free(&earlier->deleted.items[i].bits);
    for (size_t i = 0; i < earlier->indexes.count; i++)
        key_map_free(&earlier->indexes.items[i].map);
    VECTOR_FREE(&earlier->parts);
    VECTOR_FREE(&earlier->deletions);
    VECTOR_FREE(&earlier->deleted);
    VECTOR_FREE(&earlier->indexes);
    batch_free(&earlier->tail);
    buffer_free(&earlier->highest_key);
    buffer_free(&earlier->scratch);
    snapshot_release(earlier->base);
    free(earlier);
}

Snapshot *draft_base(const Draft *draft) {
    return draft->base;
}

// ---- Deletions

DeletedBits *draft_deleted_in(const Draft *draft, uint64_t fragment_id) {
    return VECTOR_SEARCH(&draft->deleted, &fragment_id, order_by_u64);
}

bool draft_has_deleted(const Draft *draft, uint64_t address) {
    return deleted_bits_have(draft_deleted_in(draft, address >> 32), (uint32_t)address);
}

static DeletedBits *add_fragment(Draft *draft, uint64_t id) {
    if (!VECTOR_PUSH(&draft->deleted))
        return NULL;
    DeletedBits *place = &draft->deleted.items[draft->deleted.count - 1];
    for (; place > draft->deleted.items && place[-1].id > id; place--)
        *place = place[-1];
    *place = (DeletedBits){id};
    return place;
}

// A Buffer that has failed stays so, and this one must not.
static bool make_room(Buffer *bits, uint32_t offset) {
    size_t size = offset / 8 + 1;
    bool ok = size <= bits->size || buffer_extend_zeroed(bits, size - bits->size);
    bits->failed = false;
    return ok;
}

bool draft_delete(Draft *draft, uint64_t address, Error *error) {
    DeletedBits *rows = draft_deleted_in(draft, address >> 32);
    DraftDeletion deletion = {address, (uint32_t)draft->row_count};
    if ((!rows && !(rows = add_fragment(draft, address >> 32))) ||
        !make_room(&rows->bits, (uint32_t)address) || !VECTOR_APPEND(&draft->deletions, deletion))
        return fail_no_memory(error);
    bitmap_set(rows->bits.data, (uint32_t)address);
    return true;
}

static void clear_bit(uint8_t *bitmap, uint64_t index) {
    bitmap[index / 8] &= (uint8_t) ~(1U << index % 8);
}

static size_t find_row(const SourceBatch *rows, uint64_t address) {
    size_t count = rows->batch->row_count;
    if (!rows->row_numbers)
        return size_min(address - rows->first_row, count);
    const uint64_t *found =
        bsearch(&address, rows->row_numbers, count, sizeof address, order_by_u64);
    return found ? (size_t)(found - rows->row_numbers) : count;
}

bool draft_hide(DraftState state, const SourceBatch *rows, Buffer *scratch, uint8_t *hidden,
                Error *error) {
    const Draft *draft = state.draft;
    size_t count = rows->batch->row_count;
    const DeletedBits *deleted =
        count ? draft_deleted_in(draft, source_row_number(rows, 0) >> 32) : NULL;
    if (!deleted)
        return true;
    buffer_truncate(scratch, 0);
    uint8_t *own = buffer_extend_zeroed(scratch, bitmap_size(count));
    if (!own)
        return fail_no_memory(error);
    for (size_t row = 0; row < count; row++)
        if (deleted_bits_have(deleted, (uint32_t)source_row_number(rows, row)))
            bitmap_set(own, row);
    for (size_t i = state.deletions; i < draft->deletions.count; i++) {
        size_t row = find_row(rows, draft->deletions.items[i].address);
        if (row < count)
            clear_bit(own, row);
    }
    for (size_t i = 0; i < bitmap_size(count); i++)
        hidden[i] |= own[i];
    return true;
}

// ---- New rows

typedef VECTOR(BatchRange) BatchRanges;

static bool list_rows(const Draft *draft, BatchRange rows, bool only_live, BatchRanges *ranges,
                      Error *error) {
    const DeletedBits *deleted = only_live ? draft_deleted_in(draft, DRAFT_FRAGMENT) : NULL;
    uint64_t start = draft_tail_start(draft);
    size_t stop = rows.start + rows.count;
    for (size_t first = rows.start, end; first < stop; first = end + 1) {
        for (end = first; end < stop && !deleted_bits_have(deleted, (uint32_t)(start + end));)
            end++;
        if (end > first && !VECTOR_APPEND(ranges, ((BatchRange){&draft->tail, first, end - first})))
            return fail_no_memory(error);
    }
    return true;
}

static DraftPart *write_part(Draft *draft, BatchRange rows, bool only_live, Error *error) {
    DraftPart *part = calloc(1, sizeof *part);
    if (!part) {
        fail_no_memory(error);
        return NULL;
    }
    *part = (DraftPart){draft_tail_start(draft) + rows.start, rows.count, ++draft->parts_made};
    FragmentWriter *writer = &part->writer;
    BatchRanges ranges = {0};
    bool ok =
        fragment_writer_start(writer, draft->base, draft->base->store, &part->file, 0, error) &&
        list_rows(draft, rows, only_live, &ranges, error) &&
        (!ranges.count || fragment_writer_add_whole(writer, ranges.items, ranges.count, error));
    VECTOR_FREE(&ranges);
    batch_free(&writer->filling);
    if (ok)
        return part;
    draft_part_free(part, draft->base->store);
    return NULL;
}

static bool append_part(Draft *draft, DraftPart *part, Error *error) {
    if (!part || VECTOR_APPEND(&draft->parts, part))
        return part != NULL;
    draft_part_free(part, draft->base->store);
    return fail_no_memory(error);
}

static bool shorten_tail(Draft *draft, BatchRange rest, Error *error) {
    Batch shorter = {0};
    bool ok = batch_init(&shorter, &draft->base->schema, error) &&
              batch_append_range(&shorter, &draft->tail, rest.start, rest.count, error);
    batch_free(ok ? &draft->tail : &shorter);
    if (ok)
        draft->tail = shorter;
    return ok;
}

// A dictionary's index type bounds the values of a file, so the tail may need several. All but the
// last become parts.
static bool spill_surplus(Draft *draft, Error *error) {
    BatchRange rest = {&draft->tail, 0, draft->tail.row_count};
    DataFileContent content = {&draft->base->schema, &rest, 1};
    size_t earlier = draft->parts.count;
    bool ok = manifest_data_version(&draft->base->manifest, &content.version, error);
    while (ok) {
        BatchRange head = rest;
        ok = data_file_rows_that_fit(&content, &head.count, error) ||
             fail_within(error, "%s", draft->base->store->uri);
        if (!ok || head.count == rest.count)
            break;
        ok = append_part(draft, write_part(draft, head, false, error), error);
        rest.start += head.count;
        rest.count -= head.count;
    }
    ok = ok && (!rest.start || shorten_tail(draft, rest, error));
    while (!ok && draft->parts.count > earlier)
        draft_part_free(draft->parts.items[--draft->parts.count], draft->base->store);
    return ok;
}

DraftPart *draft_write_tail(Draft *draft, bool only_live, Error *error) {
    if (!spill_surplus(draft, error))
        return NULL;
    return write_part(draft, (BatchRange){&draft->tail, 0, draft->tail.row_count}, only_live,
                      error);
}

static bool spill(Draft *draft, Error *error) {
    if (!append_part(draft, draft_write_tail(draft, false, error), error))
        return false;
    batch_truncate(&draft->tail, 0);
    return true;
}

static bool check_columns(const Schema *schema, Error *error) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (!field_check_writable(&schema->fields[i], error))
            return false;
    return !schema->key_count || key_check_flushable(schema, error) ||
           fail_within(error, "its primary key cannot be enforced");
}

static bool start_tail(Draft *draft, Error *error) {
    if (!check_columns(&draft->base->schema, error))
        return fail_within(error, "%s", draft->base->store->uri);
    if (batch_init(&draft->tail, &draft->base->schema, error))
        return true;
    batch_free(&draft->tail);
    return false;
}

Batch *draft_open_row(Draft *draft, DraftLimits limits, Error *error) {
    Batch *tail = &draft->tail;
    if (!tail->columns && !start_tail(draft, error))
        return NULL;
    if (draft->row_count == UINT32_MAX - 1) {
        fail_over_limit(error, "a transaction can add no more rows; commit in smaller parts");
        return NULL;
    }
    bool is_full = tail->row_count >= (limits.rows ? limits.rows : DEFAULT_FRAGMENT_ROWS) ||
                   batch_memory(tail) >= (limits.bytes ? limits.bytes : DEFAULT_FILE_BYTES);
    return !is_full || !tail->row_count || spill(draft, error) ? tail : NULL;
}

void draft_drop_row(Draft *draft) {
    batch_truncate(&draft->tail, draft->tail.row_count);
}

bool draft_add_row(Draft *draft, uint64_t replaced, Error *error) {
    if (!draft_note_key(draft, error) ||
        (replaced != NO_ROW && !draft_delete(draft, replaced, error)))
        return false;
    if (replaced != NO_ROW)
        draft->deletions.items[draft->deletions.count - 1].is_replaced = true;
    draft->tail.row_count++;
    draft->row_count++;
    return true;
}

// ---- Marks

uint64_t draft_mark(const Draft *draft) {
    return draft->row_count + draft->deletions.count;
}

DraftState draft_state(Draft *draft) {
    return (DraftState){draft, draft->row_count, draft->deletions.count};
}

static void keep_rows(Draft *draft, uint64_t count) {
    uint64_t tail_start = draft_tail_start(draft);
    if (count >= draft->row_count)
        return;
    batch_truncate(&draft->tail, count > tail_start ? count - tail_start : 0);
    draft->row_count = count;
    while (draft->parts.count) {
        DraftPart *last = draft->parts.items[draft->parts.count - 1];
        if (last->first < count) {
            last->count = size_min(last->count, count - last->first);
            break;
        }
        draft_part_free(last, draft->base->store);
        draft->parts.count--;
    }
    for (size_t i = 0; i < draft->indexes.count; i++)
        draft->indexes.items[i].mapped_rows = size_min(draft->indexes.items[i].mapped_rows, count);
}

void draft_rollback_to(Draft *draft, uint64_t mark) {
    for (; draft->deletions.count; draft->deletions.count--) {
        DraftDeletion last = draft->deletions.items[draft->deletions.count - 1];
        if (draft->deletions.count + last.rows_before <= mark)
            break;
        clear_bit(draft_deleted_in(draft, last.address >> 32)->bits.data, (uint32_t)last.address);
    }
    keep_rows(draft, mark - draft->deletions.count);
}
