// Reads the host's list of powers from the environment.
#include "sqlite/powers.h"

#include "util/bytes.h"

#include <stdlib.h>

#define VARIABLE "LANCE_SQLITE_ALLOW"
#define SEPARATORS ", "

static const char *const names[] = {
    [POWER_ROWS] = "rows",
    [POWER_COMMIT] = "commit",
    [POWER_DELETE] = "delete",
};

static bool find_in_list(const char *list, Power wanted, bool *found, Error *error) {
    *found = false;
    while (*(list += strspn(list, SEPARATORS))) {
        Bytes word = {(const uint8_t *)list, strcspn(list, SEPARATORS)};
        size_t power = 0;
        while (power < COUNT_OF(names) && !bytes_equal(word, bytes_of_text(names[power])))
            power++;
        if (power == COUNT_OF(names))
            return fail(error, VARIABLE " lists '%.*s'; the powers are rows, commit and delete",
                        (int)word.size, list);
        *found |= power == wanted;
        list += word.size;
    }
    return true;
}

static bool is_confined(void) {
    return getenv("LANCE_SQLITE_ROOTS") != NULL;
}

bool stored_sql_may_read_rows(void) {
    return is_confined();
}

bool fail_beside_stored_trigger(const char *user, Error *error) {
    return fail(error,
                "%s shows values of rows, which a trigger of this statement could copy into the "
                "file that stores it; set LANCE_SQLITE_ROOTS, or go through a temporary table",
                user);
}

bool power_require(Power power, const char *user, Error *error) {
    const char *list = getenv(VARIABLE);
    bool granted = !is_confined();
    if (list && !find_in_list(list, power, &granted, error))
        return false;
    return granted || fail(error,
                           "%s needs the power '%s', which this host does not grant: add it to "
                           "the environment variable " VARIABLE,
                           user, names[power]);
}

bool power_is_granted(Power power) {
    Error refusal;
    return power_require(power, "", &refusal);
}
