// Instants from text. Column values have their own tests.
#include "util/time_text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void test_spellings_of_one_instant(void **state) {
    (void)state;
    const char *const texts[] = {
        "2017-01-01T00:00:00Z",     "2017-01-01",
        "2017-01-01 00:00",         "2017-01-01T05:30:00+05:30",
        "2016-12-31T16:00:00-0800", "2016-12-31T23:59:60Z",
        "2017-01-01t00:00:00.000z", "2017-01-01T00:00:00.0000000009+00:00"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Instant instant;
        assert_true(instant_parse(texts[i], &instant));
        assert_int_equal(instant_compare(instant, (Instant){1483228800, 0}), 0);
    }
}

static void test_what_is_no_instant(void **state) {
    (void)state;
    const char *const texts[] = {NULL,
                                 "",
                                 "2023-02-29T00:00:00Z",
                                 "2024-04-31T00:00:00Z",
                                 "2024-01-01T24:00:00Z",
                                 "2024-01-01T00:00:61Z",
                                 "2024-01-01T00:00:00+24:00",
                                 "2024-01-01T00:00:00Zx",
                                 "+999999999999-01-01",
                                 "10:15"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(instant_parse(texts[i], &(Instant){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings_of_one_instant),
        cmocka_unit_test(test_what_is_no_instant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
