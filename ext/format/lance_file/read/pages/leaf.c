// Opens the pages of a column as the cursor reaches them, and keeps one chunk decoded.
#include "format/lance_file/read/pages/leaf.h"

#include "format/lance_file/read/pages/page.h"

enum {
    BLOB_LEVEL_SHIFT = 16
};

static const LeafSteps ONE_STEP = {1};

void leaf_free(Leaf *leaf) {
    stored_page_free(&leaf->page);
    chunk_free(&leaf->chunk);
    column_free(&leaf->conversion.stored);
}

static bool check_layout(const Pb__PageLayout *layout, Error *error) {
    if (layout && !check_known(&layout->base, "the page layout", error))
        return false;
    return (layout &&
            !!layout->mini_block + !!layout->constant + !!layout->full_zip + !!layout->blob == 1) ||
           fail_damaged(error, "a page does not have exactly one layout");
}

// What the page holds in place of the field's values, or NULL.
static const Field *stored_field(const Field *field, const Pb__PageLayout *layout) {
    if (field->storage == STORAGE_JSON)
        return &JSONB_FIELD;
    if (layout->blob)
        return &BLOB_RANGE_FIELD;
    const Pb__Codec *values = layout->full_zip ? layout->full_zip->values : NULL;
    bool described = field->child_count || (values && values->members);
    return field->storage == STORAGE_BLOB && described ? &BLOB_OBJECT_FIELD : NULL;
}

static bool enter_blob_layout(Leaf *leaf, const Pb__PageLayout **layout, Error *error) {
    const Pb__BlobLayout *blob = (*layout)->blob;
    if (leaf->field->type.kind != TYPE_BINARY)
        return refuse_type(leaf->field, error);
    if (leaf->steps.lists[0])
        return fail_unsupported(error, "the layout BlobLayout is not supported inside a list");
    leaf->page.steps = &ONE_STEP;
    leaf->layers = &leaf->blob_layers;
    *layout = blob->descriptions;
    return layers_parse(blob->layers, blob->n_layers, &leaf->steps, &leaf->blob_layers, error) &&
           check_layout(*layout, error) &&
           (!(*layout)->blob || fail_damaged(error, "one layout of blobs lies inside another"));
}

static bool open_layout(Decoding *decoding, Leaf *leaf, Error *error) {
    StoredPage *page = &leaf->page;
    const Pb__PageLayout *layout =
        file_decode_encoding(page->message->encoding, PAGE_LAYOUT_URL, &pb__page_layout__descriptor,
                             &page->memory, error);
    if (!layout || !check_layout(layout, error))
        return false;
    const Field *stored = stored_field(leaf->field, layout);
    page->field = stored ? stored : leaf->field;
    leaf->layers = &page->layers;
    if (!conversion_set(&leaf->conversion, stored, error) ||
        (layout->blob && !enter_blob_layout(leaf, &layout, error)))
        return false;
    return layout->mini_block ? mini_block_open(decoding, layout->mini_block, page, error)
           : layout->full_zip ? full_zip_open(layout->full_zip, page, error)
                              : constant_open(decoding, layout->constant, page, error);
}

static void drop_chunk(Leaf *leaf) {
    leaf->has_chunk = false;
    leaf->entry = leaf->slot = leaf->chunk.entries = 0;
}

static bool open_page(Decoding *decoding, Leaf *leaf, size_t number, Error *error) {
    if (leaf->page.message && leaf->page_number == number)
        return true;
    drop_chunk(leaf);
    stored_page_free(&leaf->page);
    if (leaf->judge)
        judge_leave_page(leaf->judge);
    leaf->page_number = number;
    leaf->page = (StoredPage){leaf->conversion.file, leaf->column->message->pages[number],
                              .steps = &leaf->steps};
    if (open_layout(decoding, leaf, error))
        return true;
    stored_page_free(&leaf->page);
    return false;
}

// A blob of size 0 has its definition level in its position.
static bool read_blob_levels(Decoding *decoding, Leaf *leaf, Error *error) {
    Chunk *chunk = &leaf->chunk;
    Column *stored = &leaf->conversion.stored;
    size_t spent = decoding->spent;
    if (chunk->definition.size)
        return fail_damaged(error, "the description of a blob is null");
    for (size_t slot = 0, done; slot < chunk->slots; slot += done) {
        column_truncate(stored, 0);
        if (!values_append(decoding, &chunk->values, slot, chunk->slots - slot, NULL, SIZE_MAX,
                           stored, &done, error))
            return false;
        for (size_t i = 0; i < done; i++) {
            uint64_t level = column_integer(&stored->children[0], i) >> BLOB_LEVEL_SHIFT;
            bool has_bytes = column_integer(&stored->children[1], i) != 0;
            buffer_append_u16(&chunk->definition, has_bytes ? 0 : (uint16_t)level);
        }
    }
    decoding->spent = spent;
    return buffer_check(&chunk->definition, error) && chunk_count(chunk, leaf->layers, error);
}

static bool read_chunk(Decoding *decoding, Leaf *leaf, uint64_t number, Error *error) {
    StoredPage *page = &leaf->page;
    uint64_t first = leaf->column->first_rows[leaf->page_number];
    uint64_t wanted = leaf->wanted_end > first ? leaf->wanted_end - first : 1;
    bool ok = decoding_step(decoding, error) &&
              page->read(decoding, page, number, size_min(wanted, page->message->rows),
                         &leaf->chunk, error) &&
              (leaf->layers == &page->layers || read_blob_levels(decoding, leaf, error)) &&
              (leaf->chunk.entries || fail_damaged(error, "a chunk is empty")) &&
              decoding_hold(decoding, &leaf->held,
                            stored_page_memory(page) + chunk_memory(&leaf->chunk), error);
    if (!ok) {
        drop_chunk(leaf);
        return false;
    }
    leaf->has_chunk = true;
    leaf->entry = leaf->slot = 0;
    leaf->repetition = chunk_levels(&leaf->chunk.repetition);
    leaf->definition = chunk_levels(&leaf->chunk.definition);
    return true;
}

bool leaf_next_chunk(Decoding *decoding, Leaf *leaf, Error *error) {
    if (!leaf->chunk.ends_page)
        return read_chunk(decoding, leaf, leaf->chunk.next, error);
    const FileColumn *column = leaf->column;
    uint64_t row = column->first_rows[leaf->page_number + 1];
    if (row == column->first_rows[column->message->n_pages])
        return fail_damaged(error, "its pages end before its rows do");
    return open_page(decoding, leaf, file_column_page(column, row), error) &&
           read_chunk(decoding, leaf, 0, error);
}

static void step_over(Leaf *leaf) {
    leaf->slot += leaf_definition(leaf, leaf->entry++) <= leaf->layers->max_with_slot;
}

// Goes on from the cursor past the beginnings of `rows` rows, up to that of the next.
static void walk(Leaf *leaf, uint64_t rows) {
    while (leaf->repetition[leaf->entry] != leaf->layers->max_repetition || rows--)
        step_over(leaf);
}

static bool move(Decoding *decoding, Leaf *leaf, uint64_t row, bool at_row, Error *error) {
    size_t number = file_column_page(leaf->column, row);
    uint64_t page_start = leaf->column->first_rows[number];
    const Chunk *chunk = &leaf->chunk;
    if (!open_page(decoding, leaf, number, error))
        return false;
    bool held = leaf->has_chunk && row - page_start - chunk->first_row < chunk->rows;
    if (!held &&
        !read_chunk(decoding, leaf, stored_page_find(&leaf->page, row - page_start), error))
        return false;
    uint64_t first = page_start + chunk->first_row;
    if (!leaf->repetition) {
        leaf->entry = leaf->slot = row - first;
    } else if (held && at_row && leaf->row >= first && leaf->row < row) {
        walk(leaf, row - leaf->row);
    } else {
        leaf->entry = leaf->slot = 0;
        walk(leaf, row - first);
    }
    return true;
}

bool leaf_seek(Decoding *decoding, Leaf *leaf, uint64_t row, uint64_t count, Error *error) {
    bool at_row = leaf->at_row;
    leaf->at_row = false;
    leaf->wanted_end = row + count;
    // With both a list and a fixed-size list of structs, not every beginning of a row has been
    // checked. In a damaged file the cursor could then be at another row, so it is placed afresh.
    bool exact = leaf->steps.repeats[0] == 1 || !leaf->steps.lists[0];
    if (!(at_row && exact && leaf->row == row) &&
        !move(decoding, leaf, row, at_row && exact, error))
        return false;
    leaf->row = row;
    return leaf_fill(decoding, leaf, error);
}

bool leaf_skip(Decoding *decoding, Leaf *leaf, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!leaf_fill(decoding, leaf, error))
            return false;
        step_over(leaf);
    }
    return true;
}

static bool append_converted(Decoding *decoding, Leaf *leaf, size_t count,
                             const uint16_t *definition, size_t room, Column *out, size_t *done,
                             Error *error) {
    Column *stored = &leaf->conversion.stored;
    size_t spent = decoding->spent;
    column_truncate(stored, 0);
    if (!values_append(decoding, &leaf->chunk.values, leaf->slot, size_min(count, CONVERSION_STEP),
                       definition, room, stored, done, error))
        return false;
    decoding->spent = spent;
    return conversion_append(decoding, &leaf->conversion, room, out, done, error);
}

static bool append_empty_structs(Decoding *decoding, size_t count, const uint16_t *definition,
                                 Column *out, Error *error) {
    bool ok = decoding_spend(decoding, count, 1, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = definition && definition[i] ? column_append_nulls(out, 1, error)
                                         : column_close_nested(out, error);
    return ok;
}

bool leaf_append(Decoding *decoding, Leaf *leaf, size_t count, size_t room, Column *out,
                 size_t *done, Error *error) {
    const uint16_t *definition = leaf->definition ? leaf->definition + leaf->entry : NULL;
    *done = count = size_min(count, leaf->chunk.entries - leaf->entry);
    bool ok;
    if (leaf->judge)
        ok = judge_append(leaf->judge, decoding, &leaf->chunk.values, leaf->slot, count, definition,
                          room, out, done, error);
    else if (leaf->conversion.stored.field)
        ok = append_converted(decoding, leaf, count, definition, room, out, done, error);
    else if (leaf->field->type.kind == TYPE_STRUCT && !leaf->field->child_count)
        ok = append_empty_structs(decoding, count, definition, out, error);
    else
        ok = values_append(decoding, &leaf->chunk.values, leaf->slot, count, definition, room, out,
                           done, error);
    leaf->entry += ok ? *done : 0;
    leaf->slot += ok ? *done : 0;
    return ok;
}
