#include "memwal/layout.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ID "aa48498d-ac91-59e2-8452-69f46010ace2"
#define FIVE "1010000000000000000000000000000000000000000000000000000000000000"
#define ZERO "0000000000000000000000000000000000000000000000000000000000000000"

static Shard sample_shard(void) {
    Shard shard = {.directory = {"_mem_wal"}};
    assert_true(shard_directory_name_parse(ID, &shard.id));
    return shard;
}

static void keys_are_spelled_as_lance_spells_them(void **state) {
    (void)state;
    Shard shard = sample_shard();
    assert_string_equal(shard_manifest_key(shard, 5).text,
                        "_mem_wal/" ID "/manifest/" FIVE ".binpb");
    assert_string_equal(shard_hint_key(shard).text, "_mem_wal/" ID "/manifest/version_hint.json");
    assert_string_equal(wal_entry_key(shard, 5).text, "_mem_wal/" ID "/wal/" FIVE ".arrow");
    assert_string_equal(sstable_directory_name(0xab, 12).text, "000000ab_gen_12");
}

static void an_id_has_any_case_but_a_directory_only_lower(void **state) {
    (void)state;
    const char *upper = "AA48498D-AC91-59E2-8452-69F46010ACE2";
    ShardId id;
    assert_true(shard_id_parse(bytes_of_text(upper), &id));
    assert_string_equal(shard_id_format(id).text, ID);
    assert_false(shard_directory_name_parse(upper, &id));
    assert_false(shard_id_parse(bytes_of_text(ID "0"), &id));
    assert_false(shard_id_parse(bytes_of_text("aa48498d0ac91-59e2-8452-69f46010ace2"), &id));
    assert_false(shard_id_parse(bytes_of_text("ga48498d-ac91-59e2-8452-69f46010ace2"), &id));
}

static void only_whole_names_have_numbers(void **state) {
    (void)state;
    uint64_t number;
    ShardKey highest = wal_entry_key(sample_shard(), UINT64_MAX);
    assert_true(wal_entry_name_parse(strrchr(highest.text, '/') + 1, &number) &&
                number == UINT64_MAX);
    assert_true(wal_entry_name_parse(ZERO ".arrow", &number) && number == 0);
    assert_true(shard_manifest_name_parse(FIVE ".binpb", &number) && number == 5);
    assert_true(sstable_directory_name_parse("0123abcd_gen_70", &number) && number == 70);
    assert_false(shard_manifest_name_parse(ZERO ".binpb", &number));
    assert_false(shard_manifest_name_parse(FIVE ".arrow", &number));
    assert_false(wal_entry_name_parse(FIVE ".arrow.tmp", &number));
    assert_false(wal_entry_name_parse("1.arrow", &number));
    assert_false(sstable_directory_name_parse("0123abcd_gen_", &number));
    assert_false(sstable_directory_name_parse("0123abc_gen_7", &number));
    assert_false(sstable_directory_name_parse("0123abcd_gen_7.bak", &number));
}

static void the_directory_follows_the_index(void **state) {
    (void)state;
    Pb__MemWalDetails details = PB__MEM_WAL_DETAILS__INIT;
    MemWalDirectory directory;
    Error error;
    assert_true(mem_wal_directory(&details, &directory, &error));
    assert_string_equal(directory.name, "_mem_wal");
    details.dir_id = ZERO;
    assert_true(mem_wal_directory(&details, &directory, &error));
    assert_string_equal(directory.name, "_" ZERO "_mem_wal");
    assert_true(mem_wal_directory_name_parse("_" ZERO "_mem_wal", &directory));
    details.dir_id = ZERO "0";
    assert_false(mem_wal_directory(&details, &directory, &error));
    assert_false(mem_wal_directory_name_parse("_" ZERO "0_mem_wal", &directory));
    assert_false(mem_wal_directory_name_parse("__mem_wal", &directory));
    assert_false(mem_wal_directory_name_parse("", &directory));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_spelled_as_lance_spells_them),
        cmocka_unit_test(an_id_has_any_case_but_a_directory_only_lower),
        cmocka_unit_test(only_whole_names_have_numbers),
        cmocka_unit_test(the_directory_follows_the_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
