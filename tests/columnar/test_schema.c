#include "support/outline.h"

#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

static Type parsed(const char *logical_type) {
    Type type, item;
    type_parse(logical_type, &type, &item);
    return type;
}

static void type_strings_give_their_parameters(void **state) {
    (void)state;
    assert_null(parsed("timestamp:us:-").zone);
    assert_string_equal(parsed("timestamp:ns:-05:30").zone, "-05:30");
    assert_int_equal(parsed("timestamp:ms:UTC").unit, UNIT_MILLISECOND);
    assert_int_equal(parsed("decimal:256:76:-3").scale, -3);
    assert_int_equal(parsed("decimal:256:76:-3").width, 32);
    assert_int_equal(parsed("fixed_size_binary:5").width, 5);
    assert_int_equal(parsed("fixed_size_list:halffloat:768").dimension, 768);
    assert_string_equal(type_item_name("fixed_size_list:halffloat:768"), "halffloat");
    assert_true(parsed("large_list.struct").large);
}

static void other_type_strings_are_unsupported(void **state) {
    (void)state;
    static const char *const others[] = {"",
                                         "int",
                                         "int64 ",
                                         "json",
                                         "map",
                                         "dict:string:int8:false",
                                         "time32:us",
                                         "timestamp:us",
                                         "timestamp:us:",
                                         "decimal:128:39:0",
                                         "decimal:128:0:0",
                                         "decimal:128:5",
                                         "decimal:128:5:999",
                                         "decimal:64:5:2",
                                         "fixed_size_binary:0",
                                         "fixed_size_binary:-1",
                                         "fixed_size_binary:2147483647",
                                         "fixed_size_list:",
                                         "fixed_size_list:float",
                                         "fixed_size_list:float:0",
                                         "fixed_size_list:float:4294967297",
                                         "fixed_size_list:double:16777216",
                                         "fixed_size_list:bool:4",
                                         "fixed_size_list:struct:2",
                                         "fixed_size_list:lance.bfloat16:4",
                                         "fixed_size_list:fixed_size_list:float:2:2"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (parsed(others[i]).kind != TYPE_UNSUPPORTED)
            fail_msg("%s", others[i]);
}

typedef struct {
    Arena arena;
    Schema schema;
    Error error;
} Built;

static int set_up(void **state) {
    *state = test_calloc(1, sizeof(Built));
    return 0;
}

static int tear_down(void **state) {
    arena_free(&((Built *)*state)->arena);
    test_free(*state);
    return 0;
}

static Pb__Field *outlined(Built *built, const char *outline) {
    assert_true(
        schema_from_outline(bytes_of_text(outline), &built->arena, &built->schema, &built->error));
    return built->schema.messages[0];
}

// After a test has changed the messages.
static bool rebuild(Built *built) {
    return schema_build(built->schema.messages, built->schema.message_count, NULL, 0, &built->arena,
                        &built->schema, &built->error);
}

static void a_list_in_any_order_becomes_depth_first(void **state) {
    Built *built = *state;
    outlined(built, "child int8\nfirst struct\nsecond int8");
    built->schema.messages[0]->parent_id = built->schema.messages[1]->id = 70;
    assert_true(rebuild(built));
    assert_int_equal(built->schema.field_count, 2);
    assert_string_equal(built->schema.messages[1]->name, "child");
    assert_ptr_equal(schema_find_by_id(&built->schema, 0), built->schema.fields[0].children);
    assert_null(schema_find_by_id(&built->schema, 1));
}

static void broken_ids_are_errors(void **state) {
    static const struct {
        int32_t id, parent_id;
        const char *message;
    } cases[] = {{2, -1, "share the id 2"},
                 {-1, -1, "negative id"},
                 {0, 9, "leads to no column"},
                 {0, 0, "leads to no column"},
                 {0, 1, "leads to no column"}};
    Built *built = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Pb__Field *first = outlined(built, "a struct\n b struct\nc int8");
        first->id = cases[i].id;
        first->parent_id = cases[i].parent_id;
        assert_false(rebuild(built));
        assert_non_null(strstr(built->error.message, cases[i].message));
    }
}

static void depth_is_limited(void **state) {
    Built *built = *state;
    Buffer outline = {0};
    for (int depth = 0; depth <= (int)LIMIT_SCHEMA_DEPTH; depth++) {
        buffer_printf(&outline, "%*sa list\n", depth, "");
        assert_int_equal(schema_from_outline(buffer_bytes(&outline), &built->arena, &built->schema,
                                             &built->error),
                         depth < (int)LIMIT_SCHEMA_DEPTH);
    }
    buffer_free(&outline);
}

static void key_members_with_a_position_come_first(void **state) {
    Built *built = *state;
    outlined(built, "a int8\nb int8\nc int8\nd int8\ne int8");
    static const uint32_t positions[] = {0, 2, 1, 0};
    for (size_t i = 0; i < COUNT_OF(positions); i++) {
        built->schema.messages[i]->primary_key = true;
        built->schema.messages[i]->primary_key_position = positions[i];
    }
    assert_true(rebuild(built));
    assert_int_equal(built->schema.key_count, 4);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(built->schema.key[i]->name[0], "cbad"[i]);
}

static void special_storage_is_recognised(void **state) {
    static const struct {
        char *key, *value;
        bool read_only;
        Storage storage;
    } cases[] = {{"lance-encoding:blob", "true", true, STORAGE_PLAIN},
                 {"lance-encoding:packed", "true", false, STORAGE_PACKED},
                 {"packed", "true", false, STORAGE_PACKED},
                 {"packed", "false", false, STORAGE_PLAIN},
                 {"ARROW:extension:name", "lance.blob.v2", true, STORAGE_BLOB},
                 {"ARROW:extension:name", "geoarrow.point", false, STORAGE_PLAIN}};
    Built *built = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Pb__Field *message = outlined(built, "a struct\n b int8");
        Pb__Entry *entry = &(Pb__Entry){
            .key = cases[i].key, .value = {strlen(cases[i].value), (uint8_t *)cases[i].value}};
        message->metadata = &entry;
        message->n_metadata = 1;
        assert_true(rebuild(built));
        assert_int_equal(built->schema.fields[0].read_only, cases[i].read_only);
        assert_int_equal(built->schema.fields[0].storage, cases[i].storage);
        message->n_metadata = 0;
        message->extension_name = "lance.blob.v2";
        assert_true(rebuild(built));
        assert_non_null(built->schema.fields[0].refusal);
    }
}

static void odd_shapes_are_unsupported(void **state) {
    static const char *const outlines[] = {
        "odd struct",
        "odd list",
        "odd list.struct\n a int8\n b int8",
        "odd int8\n a int8",
        "odd struct\n a int8\n a int8",
        "a list\n b struct\n  odd map",
        "a struct\n b fixed_size_binary:16000000\n odd fixed_size_list:float:1000000"};
    Built *built = *state;
    for (size_t i = 0; i < COUNT_OF(outlines); i++) {
        outlined(built, outlines[i]);
        assert_string_equal(field_find_unsupported(built->schema.fields)->name, "odd");
    }
}

int main(void) {
#define WITH_SCHEMA(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(type_strings_give_their_parameters),
        cmocka_unit_test(other_type_strings_are_unsupported),
        WITH_SCHEMA(a_list_in_any_order_becomes_depth_first),
        WITH_SCHEMA(broken_ids_are_errors),
        WITH_SCHEMA(depth_is_limited),
        WITH_SCHEMA(key_members_with_a_position_come_first),
        WITH_SCHEMA(special_storage_is_recognised),
        WITH_SCHEMA(odd_shapes_are_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
