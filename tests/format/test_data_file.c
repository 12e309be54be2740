#include "columnar/value/value.h"
#include "format/lance_file/bit_pack.h"
#include "format/lance_file/write/data_file.h"
#include "format/lance_file/write/layout.h"
#include "support/outline.h"

#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

typedef struct {
    Arena arena;
    Schema schema;
    Batch batch;
    Page page;
    Rope out;
    PageWriter writer;
    Error error;
} Example;

static const char *const end_of_rows = "";
#define ROWS(...) ((const char *const[]){__VA_ARGS__, end_of_rows})

// One column with one leaf, whose rows are SQL texts or NULL.
static void start(Example *example, const char *outline, const char *const *rows) {
    *example = (Example){.writer = {.out = &example->out, .version = DATA_FILE_2_2}};
    Error *error = &example->error;
    assert_true(
        schema_from_outline(bytes_of_text(outline), &example->arena, &example->schema, error));
    assert_true(batch_init(&example->batch, &example->schema, error));
    for (; *rows != end_of_rows; rows++, example->batch.row_count++) {
        Value value = {.kind = VALUE_NULL};
        if (*rows)
            value = (Value){.kind = VALUE_TEXT, .bytes = bytes_of_text(*rows)};
        assert_true(value_append(example->batch.columns, &value, true, error));
    }
    FieldPath path = {1, {example->schema.fields}};
    for (const Field *field = example->schema.fields; field->child_count && !field->type.dimension;)
        path.fields[path.depth++] = field = field->children;
    BatchRange all = {&example->batch, 0, example->batch.row_count};
    assert_true(page_gather(&example->page, &path, (RowSpan){&all, 0, all.count}, error));
}

static void finish(Example *example) {
    buffer_free(&example->writer.layout);
    compressor_free(&example->writer.compressor);
    rope_free(&example->out);
    page_free(&example->page);
    batch_free(&example->batch);
    arena_free(&example->arena);
}

static void assert_hex(Bytes bytes, const char *spaced) {
    Buffer found = {0}, expected = {0};
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(&found, "%02x", bytes.data[i]);
    for (; *spaced; spaced++)
        buffer_append(&expected, spaced, *spaced != ' ');
    assert_string_equal(buffer_text(&found), buffer_text(&expected));
    buffer_free(&found);
    buffer_free(&expected);
}

// The layout, then each buffer.
static void assert_page_and_finish(Example *example, const char *const *hex) {
    const PageWriter *writer = &example->writer;
    assert_hex(buffer_bytes(&writer->layout), *hex++);
    Buffer file = {0};
    rope_flatten(&example->out, &file);
    size_t count = 0;
    for (; hex[count] != end_of_rows; count++) {
        assert_int_equal(writer->buffer_offsets[count] % 64, 0);
        assert_hex((Bytes){file.data + writer->buffer_offsets[count], writer->buffer_sizes[count]},
                   hex[count]);
    }
    assert_int_equal(writer->buffer_count, count);
    buffer_free(&file);
    finish(example);
}

static void assert_levels(const char *outline, const char *const *rows, const char *layers,
                          const char *repetition, const char *definition, size_t slots) {
    Example example;
    start(&example, outline, rows);
    uint8_t found[PATH_CAPACITY];
    for (size_t i = 0; i < example.page.layer_count; i++)
        found[i] = (uint8_t)example.page.layers[i];
    assert_hex((Bytes){found, example.page.layer_count}, layers);
    assert_hex(buffer_bytes(&example.page.repetition), repetition);
    assert_hex(buffer_bytes(&example.page.definition), definition);
    assert_int_equal(example.page.slot_count, slots);
    finish(&example);
}

static void layers_take_only_the_codes_they_need(void **state) {
    (void)state;
    assert_levels("a int32", ROWS("1", NULL, "3"), "03", "", "000100", 3);
    assert_levels("a struct\n x int32", ROWS("{\"x\":1}", "{\"x\":null}", NULL), "0303", "",
                  "000102", 3);
    assert_levels("a list\n item int32", ROWS("[1,null]", NULL, "[]"), "0306", "01000101",
                  "00010203", 2);
    assert_levels("a list.struct\n item struct\n  x int32",
                  ROWS("[{\"x\":1}]", "[]", "[{\"x\":2}]"), "010105", "010101", "000100", 2);
    assert_levels("a list\n item list\n  item int32", ROWS("[[1,2],[3]]", "[[4]]"), "010202",
                  "02000102", "00000000", 4);
}

static void assert_mini_block(DataFileVersion version, const char *outline, const char *const *rows,
                              const char *const *hex) {
    Example example;
    start(&example, outline, rows);
    example.writer.version = version;
    bool written;
    assert_true(mini_block_write(&example.writer, &example.page, &written, &example.error));
    assert_true(written);
    assert_page_and_finish(&example, hex);
}

static void mini_block_pages_have_the_bytes_of_lance(void **state) {
    (void)state;
    assert_mini_block(
        DATA_FILE_2_2, "a int64", ROWS("2", "3", "2"),
        ROWS("0a0f 1a040a020840 320101 3801 4803 5001", "30000000",
             "0000 18000000 0000 0200000000000000 0300000000000000 0200000000000000"));
    assert_mini_block(
        DATA_FILE_2_1, "a bool", ROWS("1", "0", "1"),
        ROWS("0a0d 1a040a020801 320101 3801 4803", "1000", "0000 0100 00000000 05 00000000000000"));
    assert_mini_block(DATA_FILE_2_2, "a string", ROWS("bb", NULL, "bbb"),
                      ROWS("0a19 12040a020810 1a0812060a040a020820 320103 3801 4803 5001",
                           "40000000",
                           "0300 0600 18000000 0000 0100 0000 0000"
                           "10000000 12000000 12000000 15000000 6262626262 000000"));
    assert_mini_block(
        DATA_FILE_2_2, "a list\n item int32", ROWS("[1,null]", NULL, "[]"),
        ROWS("0a1e 0a040a020810 12040a020810 1a040a020820 32020306 3801 4001 4802 5001", "40000000",
             "04000800080008000000000000000000 0100000001000100 0000010002000300 0100000000000000",
             "0300000000000000 0000000000000000"));
}

static void assert_full_zip(const char *outline, const char *const *rows, const char *const *hex) {
    Example example;
    start(&example, outline, rows);
    assert_true(full_zip_write(&example.writer, &example.page, &example.error));
    assert_page_and_finish(&example, hex);
}

static void full_zip_pages_have_the_bytes_of_lance(void **state) {
    (void)state;
    assert_full_zip("a string", ROWS("bb", NULL, "bbb"),
                    ROWS("1a15 1001 2020 2803 3003 3a0812060a040a020820 420103",
                         "00 02000000 6262 01 00 03000000 626262",
                         "00000000 07000000 08000000 10000000"));
    assert_full_zip("a list\n item int32", ROWS("[1,null]", NULL, "[]"),
                    ROWS("1a14 0801 1002 1820 2804 3002 3a040a020820 42020306",
                         "04 01000000 01 00000000 06 07", "00000000 0a000000 0b000000 0c000000"));
}

static void a_page_of_nulls_has_no_buffer(void **state) {
    (void)state;
    Example example;
    start(&example, "a double", ROWS(NULL, NULL));
    assert_false(example.page.has_value);
    all_null_write(&example.writer, &example.page);
    assert_page_and_finish(&example, ROWS("1203 2a0103"));
}

static void embeddings_reach_the_file_without_a_copy(void **state) {
    (void)state;
    Example example;
    start(&example, "a fixed_size_list:float:768", &end_of_rows);
    static const float vector[768];
    Value value = {.kind = VALUE_BLOB, .bytes = {(const uint8_t *)vector, sizeof vector}};
    for (; example.batch.row_count < 100; example.batch.row_count++)
        assert_true(value_append(example.batch.columns, &value, true, &example.error));
    assert_true(data_file_write(&example.schema, &example.batch, 1, DATA_FILE_2_1, &example.out,
                                &example.error));
    assert_ptr_equal(rope_part(&example.out, 0).data, example.batch.columns->children->values.data);
    assert_int_equal(rope_part(&example.out, 0).size, 100 * sizeof vector);
    Bytes trailer = rope_part(&example.out, 1);
    assert_hex((Bytes){trailer.data + trailer.size - 16, 16},
               "01000000 01000000 0200 0100 4c414e43");
    finish(&example);
}

// A bit at a time, straight from the definition of the layout.
static uint64_t unpack(const uint8_t *block, size_t width, unsigned bits, size_t row, size_t lane) {
    uint64_t value = 0;
    for (size_t bit = 0; bit < bits; bit++) {
        size_t at = row * bits + bit, lane_bits = 8 * width;
        value |=
            (uint64_t)bitmap_get(block, at / lane_bits * 1024 + lane * lane_bits + at % lane_bits)
            << bit;
    }
    return value;
}

static void assert_packs(size_t width, unsigned bits) {
    static const size_t order[] = {0, 4, 2, 6, 1, 5, 3, 7};
    uint64_t numbers[PACK_BLOCK_VALUES] = {0};
    Buffer values = {0}, block = {0};
    const size_t count = 1001;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = i * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
        buffer_append(&values, &numbers[i], width);
    }
    assert_int_equal(bit_pack_width(values.data, count, width), bits);
    bit_pack_block(values.data, count, width, bits, &block);
    assert_int_equal(block.size, 128 * bits);
    for (size_t row = 0; row < 8 * width; row++)
        for (size_t lane = 0; lane < 128 / width; lane++)
            assert_int_equal(unpack(block.data, width, bits, row, lane),
                             numbers[order[row / 8] * 16 + row % 8 * 128 + lane]);
    buffer_free(&values);
    buffer_free(&block);
}

static void every_width_packs_into_its_lanes(void **state) {
    (void)state;
    for (size_t width = 1; width <= 8; width *= 2)
        for (unsigned bits = 1; bits <= 8 * width; bits++)
            assert_packs(width, bits);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_take_only_the_codes_they_need),
        cmocka_unit_test(mini_block_pages_have_the_bytes_of_lance),
        cmocka_unit_test(full_zip_pages_have_the_bytes_of_lance),
        cmocka_unit_test(a_page_of_nulls_has_no_buffer),
        cmocka_unit_test(embeddings_reach_the_file_without_a_copy),
        cmocka_unit_test(every_width_packs_into_its_lanes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
