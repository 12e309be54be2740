// What pyarrow cannot make or see. test_arrow*.py compare the rest with it.
#include "format/arrow/arrow.h"
#include "format/arrow/flat_builder.h"
#include "format/arrow/types.h"
#include "format/arrow/wire.h"

#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

static Field text_field = {"text", "string", .type = {TYPE_STRING}};
static const Schema text_schema = {&text_field, 1};

static void assert_mentions(const Error *error, const char *text) {
    if (!strstr(error->message, text))
        assert_string_equal(error->message, text);
}

static void assert_metadata(const ArrowReader *reader, const char *key, const char *expected) {
    Bytes value;
    assert_int_equal(arrow_metadata(reader, key, &value), expected != NULL);
    assert_true(!expected || bytes_equal(value, bytes_of_text(expected)));
}

static void a_fence_has_metadata_and_no_batch(void **state) {
    (void)state;
    Pb__Entry stale = {.key = "writer_epoch", .value = {1, (uint8_t *)"1"}};
    Pb__Entry kept = {.key = "owner", .value = {2, (uint8_t *)"me"}};
    Pb__Entry binary = {.key = "binary", .value = {1, (uint8_t *)"\xff"}};
    Schema schema = {.metadata = (Pb__Entry *[]){&stale, &kept, &binary}, .metadata_count = 3};
    Rope rope = {0};
    Error error;
    assert_true(arrow_write_stream(&schema, &(ArrowMetadata){"writer_epoch", "12"}, 1, NULL, &rope,
                                   &error));
    assert_int_equal(rope_part_count(&rope), 1);

    ArrowReader *reader;
    assert_true(arrow_open_stream(rope_part(&rope, 0), &reader, &error));
    assert_metadata(reader, "writer_epoch", "12");
    assert_metadata(reader, "owner", "me");
    assert_metadata(reader, "binary", NULL);
    bool found;
    size_t row_count;
    assert_true(arrow_next_batch(reader, &found, &row_count, &error));
    assert_false(found);
    assert_false(arrow_decode_batch(reader, &(Batch){&schema}, &error));
    arrow_close(reader);
    rope_free(&rope);
}

// The writer never looks at the bytes of a large value, so these need not exist.
static bool write_text_of_size(size_t size, const uint8_t *text, Rope *rope, Error *error) {
    uint64_t offsets[] = {0, size};
    Column column = {&text_field, 1, .offsets = {(uint8_t *)offsets, sizeof offsets},
                     .values = {(uint8_t *)text, size}};
    return arrow_write_stream(&text_schema, NULL, 0, &(Batch){&text_schema, &column, 1}, rope,
                              error);
}

static void large_buffers_are_borrowed_up_to_what_offsets_can_address(void **state) {
    (void)state;
    const uint8_t text[1] = {0};
    Rope rope = {0};
    Error error;
    assert_true(write_text_of_size(INT32_MAX, text, &rope, &error));
    assert_int_equal(rope_part_count(&rope), 3);
    assert_ptr_equal(rope_part(&rope, 1).data, text);
    rope_free(&rope);
    assert_false(write_text_of_size((size_t)INT32_MAX + 1, text, &rope, &error));
    assert_mentions(&error, "column \"text\" holds more than 2147483647 bytes");
    rope_free(&rope);
}

static void a_type_we_cannot_hold_is_not_written(void **state) {
    (void)state;
    Field field = {"tags", "map", .read_only = true};
    Rope rope = {0};
    Error error;
    assert_false(arrow_write_stream(&(Schema){&field, 1}, NULL, 0, NULL, &rope, &error));
    assert_mentions(&error, "\"tags\" has the unsupported type map");
    rope_free(&rope);
}

static void no_more_nulls_are_written_than_can_be_read(void **state) {
    (void)state;
    Field field = {"nothing", "null", .nullable = true, .type = {TYPE_NULL}};
    Schema schema = {&field, 1};
    for (size_t excess = 0; excess <= 1; excess++) {
        Column column = {&field, LIMIT_ARROW_UNBACKED_SLOTS + excess};
        Batch batch = {&schema, &column, column.length};
        Rope rope = {0};
        Error error;
        assert_int_equal(arrow_write_stream(&schema, NULL, 0, &batch, &rope, &error), !excess);
        rope_free(&rope);
    }
}

typedef struct {
    size_t width; // every field of a level is one and the same table
    size_t depth;
    bool cyclic; // the deepest field names the first as its child
    bool big_endian;
    int64_t version;
} Forgery;

static void point(Buffer *flat, size_t link, size_t target) {
    uint32_t offset = (uint32_t)(target - link);
    memcpy(flat->data + link, &offset, sizeof offset);
}

static void forge_fields(Forgery forgery, Buffer *flat, size_t link) {
    size_t top = 0;
    for (size_t level = 0; level < forgery.depth; level++) {
        size_t first = flat_put_links(flat, link, forgery.width);
        FlatSlot field[] = {[FIELD_TYPE_TAG] = {1, arrow_type_tag(&(Field){.type = {TYPE_STRUCT}})},
                            [FIELD_CHILDREN] = FLAT_LINK};
        flat_put_table(flat, first, field, COUNT_OF(field));
        size_t table = first + load_u32(flat->data + first);
        for (size_t i = 1; i < forgery.width; i++)
            point(flat, first + i * FLAT_LINK_SIZE, table);
        top = top ? top : table;
        link = field[FIELD_CHILDREN].link;
    }
    size_t last = flat_put_links(flat, link, forgery.cyclic);
    if (forgery.cyclic)
        point(flat, last, top);
}

static bool open_forgery(Forgery forgery, Error *error) {
    Buffer flat = {0}, stream = {0};
    FlatSlot message[] = {
        {2, forgery.version ? forgery.version : ARROW_VERSION_5}, {1, HEADER_SCHEMA}, FLAT_LINK};
    FlatSlot schema[] = {{2, forgery.big_endian}, FLAT_LINK};
    flat_put_table(&flat, flat_begin(&flat), message, COUNT_OF(message));
    flat_put_table(&flat, message[MESSAGE_HEADER].link, schema, COUNT_OF(schema));
    forge_fields(forgery, &flat, schema[SCHEMA_FIELDS].link);
    buffer_append_u32(&stream, (uint32_t)flat.size);
    buffer_append(&stream, flat.data, flat.size);
    ArrowReader *reader;
    bool opened = arrow_open_stream(buffer_bytes(&stream), &reader, error);
    arrow_close(reader);
    buffer_free(&flat);
    buffer_free(&stream);
    return opened;
}

static void assert_refused(Forgery forgery, const char *cause) {
    Error error;
    assert_false(open_forgery(forgery, &error));
    assert_mentions(&error, cause);
}

static void forged_schemas_are_refused(void **state) {
    (void)state;
    Error error;
    assert_true(open_forgery((Forgery){2, 3}, &error));
    assert_refused((Forgery){4, 30}, "metadata is damaged"); // 4^30 fields in a kilobyte
    assert_refused((Forgery){1, 2, .cyclic = true}, "metadata is damaged");
    assert_refused((Forgery){1, 10000}, "limit of 32 levels");
    assert_refused((Forgery){300000, 1}, "limit of 100000 fields");
    assert_refused((Forgery){1, 1, .big_endian = true}, "big-endian");
    assert_refused((Forgery){1, 1, .version = ARROW_VERSION_5 + 1}, "version 6 is unsupported");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fence_has_metadata_and_no_batch),
        cmocka_unit_test(large_buffers_are_borrowed_up_to_what_offsets_can_address),
        cmocka_unit_test(a_type_we_cannot_hold_is_not_written),
        cmocka_unit_test(no_more_nulls_are_written_than_can_be_read),
        cmocka_unit_test(forged_schemas_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
