#include "columnar/key_set.h"

#include <setjmp.h>
#include <stdarg.h>

// cmocka's fail() is not ours.
#undef fail
#include <cmocka.h>

enum {
    KEYS = 5000
};

// Runs of zeros, which differ only in their length, and then numbers.
static Bytes key_of(size_t number, uint64_t *room) {
    static const uint8_t zeros[40];
    *room = number;
    return number < sizeof zeros ? (Bytes){zeros, number}
                                 : (Bytes){(const uint8_t *)room, sizeof *room};
}

static void add_keys(KeySet *set, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t room;
        size_t number = KEY_ABSENT;
        Error error;
        assert_true(key_set_add(set, key_of(i, &room), &number, &error));
        assert_int_equal(number, i);
    }
}

static void members_keep_their_numbers_as_the_set_grows(void **state) {
    (void)state;
    KeySet set = {0};
    uint64_t room;
    assert_false(key_set_contains(&set, key_of(0, &room)));
    add_keys(&set, KEYS);
    add_keys(&set, KEYS);
    assert_int_equal(key_set_count(&set), KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        assert_int_equal(key_set_find(&set, key_of(i, &room)), i);
        assert_true(bytes_equal(key_set_member(&set, i), key_of(i, &room)));
        assert_false(key_set_contains(&set, key_of(KEYS + i, &room)));
    }
    key_set_free(&set);
}

static void a_cleared_set_starts_again(void **state) {
    (void)state;
    KeySet set = {0};
    for (size_t count = 3; count < KEYS; count *= 10) {
        uint64_t room;
        add_keys(&set, count);
        key_set_clear(&set);
        assert_int_equal(key_set_count(&set), 0);
        assert_false(key_set_contains(&set, key_of(1, &room)));
    }
    key_set_free(&set);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_keep_their_numbers_as_the_set_grows),
        cmocka_unit_test(a_cleared_set_starts_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
