// A B-tree is two Lance files. One has the sorted values with their row ids, in pages of equally
// many rows; the other has the lowest and highest value of each page.
#include "table/index/btree.h"

#include "columnar/key.h"
#include "format/lance_file/read/rows.h"
#include "table/paths.h"
#include "util/message.h"
#include "util/text.h"

enum {
    DEFAULT_PAGE_ROWS = 4096,
    MOST_TRIED_VALUES = 4096 // on the bounds of a page, before reading it is cheaper
};

typedef struct {
    Bytes lowest, highest; // with NULL data where there is no bound
    RowRange rows;
} Page;

struct Btree {
    LanceFile *entries_file;
    RowSource *entries;
    size_t values_column, ids_column;
    Type type;
    VECTOR(Page) pages; // by their rows
    uint64_t page_rows;
    bool is_stale;
    VECTOR(RowRange) chosen;
    Buffer scratch;
    Arena memory;
};

// Where the columns of the file of pages are.
typedef struct {
    size_t lowest, highest, number;
    uint64_t page_rows;
} PageLayout;

static bool find_column(const Schema *schema, const char *name, TypeKind kind, size_t *column) {
    for (*column = 0; *column < schema->field_count; ++*column)
        if (strcmp(schema->fields[*column].name, name) == 0)
            return schema->fields[*column].type.kind == kind;
    return false;
}

static bool find_layout(const Schema *schema, TypeKind kind, PageLayout *layout) {
    layout->page_rows = DEFAULT_PAGE_ROWS;
    for (size_t i = 0; i < schema->metadata_count; i++) {
        const char *name = schema->metadata[i]->key;
        Bytes value = message_bytes(schema->metadata[i]->value);
        if (strcmp(name, "range_partitioned") == 0 && !bytes_equal(value, bytes_of_text("false")))
            return false;
        if (strcmp(name, "batch_size") == 0 && !text_to_u64(value, &layout->page_rows))
            return false;
    }
    return layout->page_rows > 0 && find_column(schema, "min", kind, &layout->lowest) &&
           find_column(schema, "max", kind, &layout->highest) &&
           find_column(schema, "page_idx", TYPE_UINT, &layout->number);
}

static bool copy_bound(const Column *column, size_t slot, Arena *arena, Bytes *bound) {
    if (column_is_null(column, slot))
        return true;
    uint64_t room;
    Bytes value = key_of_slot(column, slot, &room);
    *bound = (Bytes){(const uint8_t *)arena_copy(arena, value), value.size};
    return bound->data != NULL;
}

// Clears `*regular` unless the pages are numbered in order.
static bool add_pages(Btree *tree, const PageLayout *layout, const Batch *batch, bool *regular,
                      Error *error) {
    uint64_t entry_count = lance_file_row_count(tree->entries_file);
    for (size_t row = 0; row < batch->row_count; row++) {
        uint64_t number = column_integer(&batch->columns[layout->number], row), first = 0;
        *regular =
            number == tree->pages.count && checked_multiply(number, layout->page_rows, &first);
        if (!*regular)
            break;
        Page *page = VECTOR_PUSH(&tree->pages);
        if (!page ||
            !copy_bound(&batch->columns[layout->lowest], row, &tree->memory, &page->lowest) ||
            !copy_bound(&batch->columns[layout->highest], row, &tree->memory, &page->highest))
            return fail_no_memory(error);
        tree->is_stale |= first >= entry_count;
        first = size_min(first, entry_count);
        page->rows = (RowRange){first, size_min(layout->page_rows, entry_count - first)};
    }
    return true;
}

static bool covers_all_entries(const Btree *tree) {
    RowRange last =
        tree->pages.count ? tree->pages.items[tree->pages.count - 1].rows : (RowRange){0};
    return last.first + last.count == lance_file_row_count(tree->entries_file);
}

static bool read_pages(Btree *tree, LanceFile *file, TypeKind kind, bool *usable, Error *error) {
    const Schema *schema;
    PageLayout layout = {0};
    if (!lance_file_schema(file, &schema, error))
        return false;
    *usable = lance_file_row_count(file) <= LIMIT_BTREE_PAGES && find_layout(schema, kind, &layout);
    RowSource *source = NULL;
    SourceBatch rows = {0};
    bool ok = !*usable || file_rows_open(file, NULL, &source, error);
    while (ok && *usable && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = add_pages(tree, &layout, rows.batch, usable, error);
    row_source_close(source);
    tree->page_rows = layout.page_rows;
    tree->is_stale |= !covers_all_entries(tree);
    return ok;
}

static bool open_entries(Btree *tree, TypeKind kind, bool *usable, Error *error) {
    const Schema *schema;
    if (!lance_file_schema(tree->entries_file, &schema, error))
        return false;
    *usable = find_column(schema, "values", kind, &tree->values_column) &&
              find_column(schema, "ids", TYPE_UINT, &tree->ids_column);
    if (*usable)
        tree->type = schema->fields[tree->values_column].type;
    return !*usable || file_rows_open(tree->entries_file, NULL, &tree->entries, error);
}

// Takes over the file of entries.
static bool load(LanceFile *pages, LanceFile **entries, TypeKind kind, Btree **loaded,
                 Error *error) {
    Btree *tree = calloc(1, sizeof *tree);
    if (!tree)
        return fail_no_memory(error);
    tree->entries_file = *entries;
    *entries = NULL;
    bool usable = false;
    bool ok = read_pages(tree, pages, kind, &usable, error) &&
              (!usable || open_entries(tree, kind, &usable, error));
    if (ok && usable)
        *loaded = tree;
    else
        btree_close(tree);
    return ok;
}

bool btrees_open(Store *store, const char *const *directories, size_t count, TypeKind kind,
                 Btree **trees, Error *error) {
    Arena memory = {0};
    const char **keys = ARENA_ARRAY(&memory, const char *, 2 * count);
    LanceFile **files = ARENA_ARRAY(&memory, LanceFile *, 2 * count);
    bool ok = keys && files;
    for (size_t i = 0; ok && i < 2 * count; i++) {
        keys[i] = arena_printf(&memory, "%s%s", directories[i / 2],
                               i % 2 ? BTREE_PAGES_NAME : BTREE_LOOKUP_NAME);
        ok = keys[i] != NULL;
    }
    bool opened =
        ok ? lance_file_open_all(store, keys, 2 * count, files, error) : fail_no_memory(error);
    ok = opened;
    for (size_t i = 0; i < count; i++) {
        trees[i] = NULL;
        ok = ok && load(files[2 * i], &files[2 * i + 1], kind, &trees[i], error);
    }
    for (size_t i = 0; opened && i < 2 * count; i++)
        lance_file_close(files[i]);
    for (size_t i = 0; !ok && i < count; i++) {
        btree_close(trees[i]);
        trees[i] = NULL;
    }
    arena_free(&memory);
    return ok;
}

void btree_close(Btree *tree) {
    if (!tree)
        return;
    row_source_close(tree->entries);
    lance_file_close(tree->entries_file);
    VECTOR_FREE(&tree->pages);
    VECTOR_FREE(&tree->chosen);
    buffer_free(&tree->scratch);
    arena_free(&tree->memory);
    free(tree);
}

bool btree_row_schema(const Schema *table, const Field *field, Arena *arena, Schema *schema,
                      Error *error) {
    *schema = *table;
    if (field->storage != STORAGE_JSON)
        return true;
    Pb__Field **messages = ARENA_ARRAY(arena, Pb__Field *, table->message_count);
    Pb__Field *binary = ARENA_ARRAY(arena, Pb__Field, 1);
    if (!messages || !binary)
        return fail_no_memory(error);
    *binary = *field->message;
    binary->logical_type = "large_binary";
    binary->extension_name = "";
    binary->n_metadata = 0;
    for (size_t i = 0; i < table->message_count; i++)
        messages[i] = table->messages[i] == field->message ? binary : table->messages[i];
    return schema_build(messages, table->message_count, NULL, 0, arena, schema, error);
}

// ---- Reading entries

bool btree_is_stale(const Btree *tree) {
    return tree->is_stale;
}

static int compare_slot(const Column *column, size_t slot, Bytes value) {
    uint64_t room;
    return bytes_compare(key_of_slot(column, slot, &room), value);
}

// A writer may have passed over the NULLs of a page when it took its bounds.
static bool is_bound(const Column *column, size_t slot, Bytes bound) {
    return column_is_null(column, slot) || (bound.data && compare_slot(column, slot, bound) == 0);
}

// The first slot after `slot` whose entry is at `row` or beyond.
static size_t slot_from_row(const SourceBatch *rows, size_t slot, uint64_t row) {
    size_t low = slot + 1, high = rows->batch->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (source_row_number(rows, middle) < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool agrees_with_directory(const Btree *tree, const SourceBatch *rows) {
    const Column *column = &rows->batch->columns[tree->values_column];
    for (size_t slot = 0, next; slot < rows->batch->row_count; slot = next) {
        uint64_t row = source_row_number(rows, slot);
        const Page *page = &tree->pages.items[row / tree->page_rows];
        uint64_t end = page->rows.first + page->rows.count;
        next = slot_from_row(rows, slot, end);
        if ((row == page->rows.first && !is_bound(column, slot, page->lowest)) ||
            (source_row_number(rows, next - 1) == end - 1 &&
             !is_bound(column, next - 1, page->highest)))
            return false;
    }
    return true;
}

// A stale tree gives no more batches.
static bool next_entries(Btree *tree, SourceBatch *rows, Error *error) {
    *rows = (SourceBatch){0};
    if (!tree->is_stale && !row_source_next(tree->entries, rows, error))
        return false;
    if (rows->batch && !agrees_with_directory(tree, rows)) {
        tree->is_stale = true;
        rows->batch = NULL;
    }
    return true;
}

bool btree_walk(Btree *tree, BtreeVisit *visit, void *context, Error *error) {
    RowRange all = {0, lance_file_row_count(tree->entries_file)};
    SourceBatch rows;
    bool ok = row_source_choose(tree->entries, &all, 1, error);
    while (ok && (ok = next_entries(tree, &rows, error)) && rows.batch) {
        const Column *values = &rows.batch->columns[tree->values_column];
        uint64_t room;
        for (size_t slot = 0; slot < rows.batch->row_count; slot++)
            if (!column_is_null(values, slot))
                visit(context, key_of_slot(values, slot, &room),
                      column_integer(&rows.batch->columns[tree->ids_column], slot));
    }
    return ok;
}

// ---- Searching

// How many of the ascending values are below `bound`.
static size_t count_below(const Bytes *values, size_t count, Bytes bound) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(values[middle], bound) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_sought(BtreeValues values, Bytes value) {
    size_t place = count_below(values.items, values.count, value);
    return place < values.count && bytes_equal(values.items[place], value);
}

// All text in a page starts as both its bounds do, and goes on with a byte between theirs.
static bool may_hold_alike(const Page *page, Bytes folded) {
    Bytes low = page->lowest, high = page->highest;
    for (size_t i = 0; high.data && i < folded.size && i < high.size; i++) {
        uint8_t letter = folded.data[i], least = low.data && i < low.size ? low.data[i] : 0;
        uint8_t capital = letter >= 'a' && letter <= 'z' ? letter - ('a' - 'A') : letter;
        if ((letter < least || letter > high.data[i]) &&
            (capital < least || capital > high.data[i]))
            return false;
        if (least != high.data[i])
            break;
    }
    return true;
}

static bool may_hold(const Page *page, BtreeValues values) {
    if (!page->highest.data && !page->lowest.data)
        return false;
    for (size_t i = 0; values.are_folded && i < values.count; i++)
        if (i == MOST_TRIED_VALUES || may_hold_alike(page, values.items[i]))
            return true;
    size_t first = count_below(values.items, values.count, page->lowest);
    return !values.are_folded && first < values.count &&
           (!page->highest.data || bytes_compare(values.items[first], page->highest) <= 0);
}

// Where a page starts with a value that is sought, the entry before it is read too. In a stale tree
// some of that value's entries may have moved there, while the page still has its old bounds.
static bool choose_pages(Btree *tree, BtreeValues values) {
    tree->chosen.count = 0;
    bool follows_chosen = true;
    for (size_t i = 0; i < tree->pages.count; i++) {
        const Page *page = &tree->pages.items[i];
        bool looks_back = !follows_chosen;
        follows_chosen = may_hold(page, values);
        if (!follows_chosen)
            continue;
        looks_back = looks_back && (values.are_folded || is_sought(values, page->lowest));
        RowRange rows = {page->rows.first - looks_back, page->rows.count + looks_back};
        if (!VECTOR_APPEND(&tree->chosen, rows))
            return false;
    }
    return true;
}

static size_t first_slot_from(const Column *column, size_t low, size_t high, Bytes value) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_slot(column, middle, value) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool search_batch(const Btree *tree, const Batch *batch, const Bytes *values, size_t count,
                         RowAddresses *ids, Error *error) {
    const Column *column = &batch->columns[tree->values_column];
    size_t slot = 0, end = batch->row_count;
    while (slot < end && column_is_null(column, slot))
        slot++;
    while (slot < end && column_is_null(column, end - 1))
        end--;
    uint64_t room;
    size_t i = slot < end ? count_below(values, count, key_of_slot(column, slot, &room)) : count;
    for (; i < count && slot < end; i++)
        for (slot = first_slot_from(column, slot, end, values[i]);
             slot < end && compare_slot(column, slot, values[i]) == 0; slot++)
            if (!VECTOR_APPEND(ids, column_integer(&batch->columns[tree->ids_column], slot)))
                return fail_no_memory(error);
    return true;
}

static bool search_batch_folded(Btree *tree, const Batch *batch, BtreeValues values,
                                RowAddresses *ids, Error *error) {
    const Column *column = &batch->columns[tree->values_column];
    for (size_t slot = 0; slot < batch->row_count; slot++) {
        if (column_is_null(column, slot))
            continue;
        buffer_truncate(&tree->scratch, 0);
        key_fold_text(column_bytes(column, slot), &tree->scratch);
        if (is_sought(values, buffer_bytes(&tree->scratch)) &&
            !VECTOR_APPEND(ids, column_integer(&batch->columns[tree->ids_column], slot)))
            return fail_no_memory(error);
    }
    return buffer_check(&tree->scratch, error);
}

bool btree_search(Btree *tree, BtreeValues values, RowAddresses *ids, uint64_t *entries_read,
                  Error *error) {
    if (tree->is_stale)
        return true;
    if (!choose_pages(tree, values))
        return fail_no_memory(error);
    if (!tree->chosen.count)
        return true;
    SourceBatch rows;
    bool ok = row_source_choose(tree->entries, tree->chosen.items, tree->chosen.count, error);
    while (ok && (ok = next_entries(tree, &rows, error)) && rows.batch) {
        *entries_read += rows.batch->row_count;
        ok = values.are_folded
                 ? search_batch_folded(tree, rows.batch, values, ids, error)
                 : search_batch(tree, rows.batch, values.items, values.count, ids, error);
    }
    return ok;
}

// ---- Sifting

static int64_t rank_of_bound(const Field *field, Bytes bound) {
    return rank_of_integer(field, key_flip_sign(field, __builtin_bswap64(load_u64(bound.data))));
}

// Lance puts a NaN with its sign bit set before all numbers, and SQL sees it after them.
static RankRange ranks_of_page(const Page *page, const Field *field) {
    RankRange all = field_ranks(field), ranks = all;
    if (page->lowest.data)
        ranks.low = rank_of_bound(field, page->lowest);
    if (page->highest.data)
        ranks.high = rank_of_bound(field, page->highest);
    return field->type.kind == TYPE_FLOAT && (!page->lowest.data || ranks.low == all.high) ? all
                                                                                           : ranks;
}

static bool may_pass(const Page *page, ColumnConditions own, const Field *field) {
    bool may = page->lowest.data || page->highest.data;
    for (size_t i = 0; may && i < own.conditions->all.count; i++) {
        const Condition *condition = &own.conditions->all.items[i];
        if (condition->column != own.column || !condition_is_narrow(condition, field))
            continue;
        may = condition->test == TEST_BYTES
                  ? !page->highest.data ||
                        condition_meets_bytes(condition, page->lowest, page->highest)
                  : condition_meets_ranks(condition, ranks_of_page(page, field));
    }
    return may;
}

uint64_t btree_count_to_sift(const Btree *tree, ColumnConditions own, const Field *field) {
    if (tree->type.width != field->type.width || tree->type.unit != field->type.unit)
        return UINT64_MAX;
    uint64_t count = 0;
    for (size_t i = 0; i < tree->pages.count; i++)
        count += may_pass(&tree->pages.items[i], own, field) ? tree->pages.items[i].rows.count : 0;
    return count;
}

static bool sift_batch(Btree *tree, ColumnConditions own, const Batch *batch, RowAddresses *ids,
                       Error *error) {
    if (!column_conditions_judge(own, &batch->columns[tree->values_column], &tree->scratch, error))
        return false;
    for (size_t first = 0; first < batch->row_count; first += 64)
        for (uint64_t word = load_u64(tree->scratch.data + first / 8); word; word &= word - 1)
            if (!VECTOR_APPEND(ids, column_integer(&batch->columns[tree->ids_column],
                                                   first + (size_t)__builtin_ctzll(word))))
                return fail_no_memory(error);
    return true;
}

// The entry before each run of pages is read too, for the reason that choose_pages gives.
bool btree_sift(Btree *tree, ColumnConditions own, const Field *field, RowAddresses *ids,
                Error *error) {
    tree->chosen.count = 0;
    bool follows_chosen = true;
    for (size_t i = 0; !tree->is_stale && i < tree->pages.count; i++) {
        const Page *page = &tree->pages.items[i];
        RowRange rows = {page->rows.first - !follows_chosen, page->rows.count + !follows_chosen};
        follows_chosen = may_pass(page, own, field);
        if (follows_chosen && !VECTOR_APPEND(&tree->chosen, rows))
            return fail_no_memory(error);
    }
    SourceBatch rows;
    bool ok = row_source_choose(tree->entries, tree->chosen.items, tree->chosen.count, error);
    while (ok && (ok = next_entries(tree, &rows, error)) && rows.batch)
        ok = sift_batch(tree, own, rows.batch, ids, error);
    return ok;
}
