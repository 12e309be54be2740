// A B-tree is two Lance files. One has the sorted values with their row ids, in pages of equally
// many rows; the other has the lowest and highest value of each page.
#include "table/lookup/btree.h"

#include "columnar/key.h"
#include "format/lance_file/read/rows.h"
#include "table/paths.h"
#include "util/message.h"
#include "util/text.h"

enum {
    DEFAULT_PAGE_ROWS = 4096
};

typedef struct {
    Bytes lowest, highest; // with NULL data where there is no bound
    RowRange rows;
} Page;

struct Btree {
    LanceFile *entries_file;
    RowSource *entries;
    size_t values_column, ids_column;
    VECTOR(Page) pages; // by their rows
    VECTOR(RowRange) chosen;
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

// Clears `*regular` unless the pages are numbered in order and lie inside the file of entries.
static bool add_pages(Btree *tree, const PageLayout *layout, const Batch *batch, bool *regular,
                      Error *error) {
    uint64_t entry_count = lance_file_row_count(tree->entries_file);
    for (size_t row = 0; row < batch->row_count; row++) {
        uint64_t number = column_integer(&batch->columns[layout->number], row), first = 0;
        *regular = number == tree->pages.count &&
                   checked_multiply(number, layout->page_rows, &first) && first < entry_count;
        if (!*regular)
            break;
        Page *page = VECTOR_PUSH(&tree->pages);
        if (!page ||
            !copy_bound(&batch->columns[layout->lowest], row, &tree->memory, &page->lowest) ||
            !copy_bound(&batch->columns[layout->highest], row, &tree->memory, &page->highest))
            return fail_no_memory(error);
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
    PageLayout layout;
    if (!lance_file_schema(file, &schema, error))
        return false;
    *usable = lance_file_row_count(file) <= LIMIT_BTREE_PAGES && find_layout(schema, kind, &layout);
    RowSource *source = NULL;
    SourceBatch rows = {0};
    bool ok = !*usable || file_rows_open(file, NULL, &source, error);
    while (ok && *usable && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = add_pages(tree, &layout, rows.batch, usable, error);
    row_source_close(source);
    *usable = *usable && covers_all_entries(tree);
    return ok;
}

static bool open_entries(Btree *tree, TypeKind kind, bool *usable, Error *error) {
    const Schema *schema;
    if (!lance_file_schema(tree->entries_file, &schema, error))
        return false;
    *usable = find_column(schema, "values", kind, &tree->values_column) &&
              find_column(schema, "ids", TYPE_UINT, &tree->ids_column);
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
    arena_free(&tree->memory);
    free(tree);
}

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

static bool may_hold(const Page *page, const Bytes *values, size_t count) {
    size_t first = count_below(values, count, page->lowest);
    return first < count && (page->highest.data ? bytes_compare(values[first], page->highest) <= 0
                                                : page->lowest.data != NULL);
}

static int compare_slot(const Column *column, size_t slot, Bytes value) {
    uint64_t room;
    return bytes_compare(key_of_slot(column, slot, &room), value);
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

bool btree_search(Btree *tree, const Bytes *values, size_t count, RowAddresses *ids,
                  uint64_t *entries_read, Error *error) {
    tree->chosen.count = 0;
    for (size_t i = 0; i < tree->pages.count; i++) {
        const Page *page = &tree->pages.items[i];
        if (may_hold(page, values, count) && !VECTOR_APPEND(&tree->chosen, page->rows))
            return fail_no_memory(error);
    }
    if (!tree->chosen.count)
        return true;
    SourceBatch rows;
    bool ok = row_source_choose(tree->entries, tree->chosen.items, tree->chosen.count, error);
    while (ok && (ok = row_source_next(tree->entries, &rows, error)) && rows.batch) {
        *entries_read += rows.batch->row_count;
        ok = search_batch(tree, rows.batch, values, count, ids, error);
    }
    return ok;
}
