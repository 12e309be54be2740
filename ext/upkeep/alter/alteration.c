// Reads a change of one column, as ALTER TABLE spells it after the table's name.
#include "upkeep/alter/parts.h"

#include "upkeep/create/columns.h"
#include "util/text.h"

static bool parse_addition(Tokens *tokens, Alteration *change, Error *error) {
    const char *at = tokens->at;
    if (!column_list_take(tokens, &change->added, error))
        return false;
    if (change->added.field_count != 1)
        return fail_at(tokens, at, error, "one call adds one column");
    change->new_name = change->added.messages[0]->name;
    return change->added.fields->nullable ||
           fail_at(tokens, at, error,
                   "a new column is NULL in every row, so it cannot be NOT NULL or a key");
}

static bool parse_new_name(Tokens *tokens, char **name, Error *error) {
    if (!tokens_expect_keyword(tokens, "to", error))
        return false;
    const char *at = tokens->at;
    return tokens_expect_name(tokens, name, error) && column_name_check(tokens, at, *name, error);
}

static bool parse(Tokens *tokens, Alteration *change, Error *error) {
    static const char *const verbs[] = {
        [ALTER_ADD] = "add", [ALTER_DROP] = "drop", [ALTER_RENAME] = "rename"};
    size_t verb = 0;
    while (verb < COUNT_OF(verbs) && !tokens_take_keyword(tokens, verbs[verb]))
        verb++;
    if (verb == COUNT_OF(verbs))
        return fail_at(tokens, tokens->at, error,
                       "expected ADD COLUMN name type, DROP COLUMN name or RENAME COLUMN a TO b");
    *change = (Alteration){(AlterKind)verb};
    tokens_take_keyword(tokens, "column");
    if (change->kind == ALTER_ADD)
        return parse_addition(tokens, change, error);
    return tokens_expect_name(tokens, &change->old_name, error) &&
           (change->kind == ALTER_DROP || parse_new_name(tokens, &change->new_name, error)) &&
           (!*tokens->at || fail_at(tokens, tokens->at, error, "one call makes one change"));
}

bool alteration_parse(const char *text, Arena *arena, Alteration *change, Error *error) {
    Tokens tokens = tokens_start(text, arena);
    return (text_is_utf8(bytes_of_text(text)) ? parse(&tokens, change, error)
                                              : fail(error, "it is not UTF-8")) ||
           fail_within(error, "in the change");
}
