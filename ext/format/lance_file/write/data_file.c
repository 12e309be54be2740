// Lists a file's columns, cuts them into pages, and encodes the pages side by side.
#include "format/lance_file/write/data_file.h"

#include "format/lance_file/write/layout.h"
#include "util/parallel.h"
#include "util/random.h"

#include <inttypes.h>

#define NO_PARENT SIZE_MAX

// A FieldPath is too large to keep one for each of many columns, so fields point at their parents.
typedef struct {
    const Field *field;
    size_t position;
    size_t depth;
    size_t parent;
} FieldNode;

typedef struct {
    DataFileVersion version;
    bool prefers_speed;
    size_t held_room, held_bytes; // the most that the held pages may take, and what they do
    VECTOR(FieldNode) nodes;
    VECTOR(size_t) columns; // the node of each
    VECTOR(FilePage) pages;
    VECTOR(FilePage *) largest_first;
} FilePlan;

static const char *const version_names[] = {"2.0", "2.1", "2.2"};

const char *data_file_version_name(DataFileVersion version) {
    return version_names[version];
}

bool data_file_version_parse(const char *text, DataFileVersion *version, Error *error) {
    for (size_t i = 0; i < COUNT_OF(version_names); i++)
        if (strcmp(text, version_names[i]) == 0) {
            *version = (DataFileVersion)i;
            return true;
        }
    return fail(error, "unsupported storage version %s; we write to 2.0, 2.1 and 2.2", text);
}

static void plan_free(FilePlan *plan) {
    for (size_t i = 0; i < plan->pages.count; i++) {
        rope_free(&plan->pages.items[i].content);
        buffer_free(&plan->pages.items[i].writer.layout);
    }
    VECTOR_FREE(&plan->nodes);
    VECTOR_FREE(&plan->columns);
    VECTOR_FREE(&plan->pages);
    VECTOR_FREE(&plan->largest_first);
}

static bool list_columns(FilePlan *plan, const Field *fields, size_t count, size_t parent,
                         size_t depth, Error *error) {
    if (depth > PATH_CAPACITY)
        return fail_over_limit(error, "fields are nested deeper than the limit of %zu",
                               LIMIT_SCHEMA_DEPTH);
    for (size_t i = 0; i < count; i++) {
        const Field *field = &fields[i];
        if (field->read_only)
            return fail(error, "column \"%s\": unsupported type %s", field->name,
                        field->logical_type);
        size_t node = plan->nodes.count;
        bool is_leaf = field_is_leaf(field);
        if (!VECTOR_APPEND(&plan->nodes, ((FieldNode){field, i, depth, parent})) ||
            ((is_leaf || plan->version == DATA_FILE_2_0) && !VECTOR_APPEND(&plan->columns, node)))
            return fail_no_memory(error);
        if (!is_leaf &&
            !list_columns(plan, field->children, field->child_count, node, depth + 1, error))
            return false;
    }
    return true;
}

static void trace_path(const FilePlan *plan, size_t column, FieldPath *path) {
    const FieldNode *node = &plan->nodes.items[plan->columns.items[column]];
    for (path->depth = node->depth;; node = &plan->nodes.items[node->parent]) {
        path->fields[node->depth - 1] = node->field;
        path->positions[node->depth - 1] = node->position;
        if (node->parent == NO_PARENT)
            return;
    }
}

// Lance joins the dictionaries of the pages that it reads together, and fails if their items
// outgrow the index type. So a narrow one has as few pages as can be.
static bool has_narrow_index(const Field *leaf) {
    return leaf->storage == STORAGE_DICTIONARY && leaf->index_width < sizeof(int32_t);
}

static bool any_has_narrow_index(const Field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (has_narrow_index(&fields[i]) ||
            any_has_narrow_index(fields[i].children, fields[i].child_count))
            return true;
    return false;
}

bool data_file_needs_one_step(const Schema *schema) {
    return any_has_narrow_index(schema->fields, schema->field_count);
}

static bool cut_page(const FilePlan *plan, const FieldPath *path, RowSpan *rows, size_t target,
                     FilePage *page, Error *error) {
    const Field *leaf = path->fields[path->depth - 1];
    bool is_2_0 = plan->version == DATA_FILE_2_0;
    size_t left = rows->count;
    if (path->depth > 1 && !is_2_0 &&
        (field_needs_chunks(leaf) || (!plan->prefers_speed && rows_may_have_gap(path, *rows))))
        rows->count = rows_before_gap(path, *rows, &(Gaps){0});
    if (has_narrow_index(leaf) && !rows_within_index(path, *rows, is_2_0, &rows->count, error))
        return false;
    RowSpan all = *rows;
    page->rows = page_cut(path, rows, has_narrow_index(leaf) ? SIZE_MAX : target, &page->bytes);
    if (!plan->prefers_speed && !is_2_0 && leaf->storage != STORAGE_DICTIONARY) {
        all.count = rows_before_outlier(path, page->rows, page->bytes);
        page->rows = page_cut(path, &all, SIZE_MAX, &page->bytes);
        *rows = all;
    }
    rows->count = left - page->rows.count;
    return true;
}

// `end` is the row of this step before which the page ends. Its start may lie in an earlier step,
// and then wraps around.
static bool release_page(FilePlan *plan, size_t column, HeldPage *held, size_t end, Error *error) {
    FilePage page = {column, .first_row = (uint64_t)end - held->row_count,
                     .bytes = held_page_memory(held), .held = held};
    plan->held_bytes -= page.bytes;
    return !held->row_count || VECTOR_APPEND(&plan->pages, page) || fail_no_memory(error);
}

static bool offer_rows(FilePlan *plan, size_t column, HeldPage *held, RowSpan rows, bool *taken,
                       Error *error) {
    FieldPath path;
    trace_path(plan, column, &path);
    plan->held_bytes -= held_page_memory(held);
    if (!held_page_add(held, &path, rows, plan->version, plan->held_room, taken, error))
        return fail_within(error, "column \"%s\"", path.fields[0]->name);
    plan->held_bytes += held_page_memory(held);
    return (*taken && !held->is_spent && plan->held_bytes <= plan->held_room) ||
           release_page(plan, column, held, *taken ? rows.count : 0, error);
}

// In version 2.0 every column needs a page, and a struct's column must have no more than one.
static bool cut_column(FilePlan *plan, size_t column, RowSpan rows, Error *error) {
    FieldPath path;
    trace_path(plan, column, &path);
    const Field *field = path.fields[path.depth - 1];
    bool whole = field->type.kind == TYPE_STRUCT && !field_is_leaf(field);
    bool needs_page = plan->version == DATA_FILE_2_0;
    size_t target = plan->prefers_speed ? page_share(&path, rows) : LARGEST_PAGE_BYTES;
    for (size_t total = rows.count; rows.count || needs_page; needs_page = false) {
        FilePage *page = VECTOR_PUSH(&plan->pages);
        if (!page)
            return fail_no_memory(error);
        *page =
            (FilePage){column, .rows = rows, .first_row = total - rows.count, .is_whole = whole};
        if (whole)
            break;
        if (!cut_page(plan, &path, &rows, target, page, error))
            return false;
    }
    return true;
}

static bool write_leveled_page(PageWriter *writer, Page *page, Error *error) {
    bool written = true;
    if (!page->has_value)
        all_null_write(writer, page);
    else if (!constant_write(writer, page))
        return mini_block_write(writer, page, &written, error) &&
               (written || full_zip_write(writer, page, error));
    return true;
}

static bool write_rows(FilePage *page, const FieldPath *path, Error *error) {
    page->length = page->rows.count;
    if (page->writer.version == DATA_FILE_2_0)
        return array_page_write(&page->writer, path, page->rows, &page->length, error);
    Page gathered = {0};
    bool ok = page_gather(&gathered, path, page->rows, error) &&
              write_leveled_page(&page->writer, &gathered, error);
    page_free(&gathered);
    return ok;
}

static bool write_held(FilePage *page, const FieldPath *path, Error *error) {
    HeldPage *held = page->held;
    page->length = held->row_count;
    page_finish(&held->page, path);
    bool ok = page->writer.version == DATA_FILE_2_0
                  ? array_held_page_write(&page->writer, held, &page->length, error)
                  : held_page_expand(held, error) &&
                        write_leveled_page(&page->writer, &held->page, error);
    held_page_free(held);
    return ok;
}

static bool encode_page(void *context, size_t index, Error *error) {
    const FilePlan *plan = context;
    FilePage *page = plan->largest_first.items[index];
    PageWriter *writer = &page->writer;
    *writer = (PageWriter){&page->content, plan->version, {plan->prefers_speed}};
    FieldPath path;
    trace_path(plan, page->column, &path);
    if (!plan->prefers_speed)
        writer->compressor =
            (Compressor){false, plan->version == DATA_FILE_2_2, settings_of(&path)};
    bool ok = page->held ? write_held(page, &path, error) : write_rows(page, &path, error);
    compressor_free(&writer->compressor);
    return (ok && buffer_check(&writer->layout, error) && rope_check(writer->out, error)) ||
           fail_within(error, "column \"%s\"", path.fields[0]->name);
}

static int compare_sizes(const void *a, const void *b) {
    const FilePage *first = *(FilePage *const *)a, *second = *(FilePage *const *)b;
    if (first->bytes != second->bytes)
        return first->bytes > second->bytes ? -1 : 1;
    return (first > second) - (first < second);
}

static bool encode_pages(FilePlan *plan, Interrupt interrupt, Error *error) {
    ParallelWork work = {encode_page, plan, plan->pages.count, .interrupt = interrupt};
    for (size_t i = 0; i < plan->pages.count; i++) {
        work.bytes += plan->pages.items[i].bytes;
        if (!VECTOR_APPEND(&plan->largest_first, &plan->pages.items[i]))
            return fail_no_memory(error);
    }
    VECTOR_SORT(&plan->largest_first, compare_sizes);
    return parallel_run(&work, error);
}

static RowSpan all_rows(const DataFileContent *content) {
    RowSpan rows = {content->ranges};
    for (size_t i = 0; i < content->range_count; i++)
        rows.count += content->ranges[i].count;
    return rows;
}

bool data_file_rows_that_fit(const DataFileContent *content, size_t *count, Error *error) {
    const Schema *schema = content->schema;
    RowSpan rows = all_rows(content);
    FilePlan plan = {content->version};
    bool ok = list_columns(&plan, schema->fields, schema->field_count, NO_PARENT, 1, error);
    for (size_t column = 0; ok && column < plan.columns.count; column++) {
        FieldPath path;
        trace_path(&plan, column, &path);
        ok = !has_narrow_index(path.fields[path.depth - 1]) ||
             rows_within_index(&path, rows, plan.version == DATA_FILE_2_0, &rows.count, error);
    }
    plan_free(&plan);
    *count = rows.count;
    return ok;
}

static size_t held_memory(const DataFileSteps *steps) {
    size_t bytes = 0;
    for (size_t i = 0; i < steps->columns.count; i++)
        bytes += held_page_memory(&steps->columns.items[i].held);
    return bytes;
}

// Without `rows` it writes the held pages.
static bool take_step(DataFileSteps *steps, const DataFileContent *content, const RowSpan *rows,
                      Rope *out, Error *error) {
    const Schema *schema = content->schema;
    FilePlan plan = {content->version, content->prefers_speed, content->held_bytes,
                     held_memory(steps)};
    bool ok = list_columns(&plan, schema->fields, schema->field_count, NO_PARENT, 1, error) &&
              trailer_begin(steps, plan.columns.count, error);
    for (size_t column = 0; ok && column < plan.columns.count; column++) {
        HeldPage *held = &steps->columns.items[column].held;
        bool taken = false;
        ok = rows ? (!plan.held_room || offer_rows(&plan, column, held, *rows, &taken, error)) &&
                        (taken || cut_column(&plan, column, *rows, error))
                  : release_page(&plan, column, held, 0, error);
    }
    ok = ok && encode_pages(&plan, content->interrupt, error) &&
         trailer_add_pages(steps, plan.pages.items, plan.pages.count, out, error);
    steps->row_count += rows ? rows->count : 0;
    plan_free(&plan);
    return ok;
}

bool data_file_step(DataFileSteps *steps, const DataFileContent *content, Rope *out, Error *error) {
    RowSpan rows = all_rows(content);
    return take_step(steps, content, &rows, out, error);
}

bool data_file_end(DataFileSteps *steps, const DataFileContent *content, Rope *out, Error *error) {
    return (!held_memory(steps) || take_step(steps, content, NULL, out, error)) &&
           trailer_end(steps, content, out, error);
}

bool data_file_write_content(const DataFileContent *content, Rope *out, Error *error) {
    DataFileSteps steps = {0};
    bool ok =
        data_file_step(&steps, content, out, error) && data_file_end(&steps, content, out, error);
    data_file_steps_free(&steps);
    return ok;
}

bool data_file_write(const Schema *schema, const Batch *batches, size_t batch_count,
                     DataFileVersion version, Rope *out, Error *error) {
    VECTOR(BatchRange) ranges = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < batch_count; i++)
        ok = VECTOR_APPEND(&ranges, ((BatchRange){&batches[i], 0, batches[i].row_count})) ||
             fail_no_memory(error);
    DataFileContent content = {schema, ranges.items, ranges.count, version, .prefers_speed = true};
    ok = ok && data_file_write_content(&content, out, error);
    VECTOR_FREE(&ranges);
    return ok;
}

static bool describe_columns(const FilePlan *plan, Pb__DataFile *file, Arena *arena, Error *error) {
    file->n_fields = file->n_column_indices = plan->columns.count;
    file->fields = ARENA_ARRAY(arena, int32_t, plan->columns.count);
    file->column_indices = ARENA_ARRAY(arena, int32_t, plan->columns.count);
    if (!file->fields || !file->column_indices)
        return fail_no_memory(error);
    for (size_t i = 0; i < plan->columns.count; i++) {
        file->fields[i] = plan->nodes.items[plan->columns.items[i]].field->id;
        file->column_indices[i] = (int32_t)i;
    }
    return true;
}

Pb__DataFile *data_file_describe(const Schema *schema, DataFileVersion version, uint64_t size,
                                 Arena *arena, Error *error) {
    Pb__DataFile *file = ARENA_ARRAY(arena, Pb__DataFile, 1);
    if (!file) {
        fail_no_memory(error);
        return NULL;
    }
    pb__data_file__init(file);
    file->has_major_version = file->has_size_bytes = true;
    file->has_minor_version = version != DATA_FILE_2_0;
    file->major_version = 2;
    file->minor_version = version;
    file->size_bytes = size;
    FilePlan plan = {version};
    bool ok = list_columns(&plan, schema->fields, schema->field_count, NO_PARENT, 1, error) &&
              describe_columns(&plan, file, arena, error);
    plan_free(&plan);
    return ok ? file : NULL;
}

char *data_file_new_name(Arena *arena, Error *error) {
    uint64_t random[2];
    if (!random_fill(random, sizeof random, error))
        return NULL;
    char *name = arena_printf(arena, "%016" PRIx64 "%016" PRIx64 ".lance", random[0], random[1]);
    if (!name)
        fail_no_memory(error);
    return name;
}
