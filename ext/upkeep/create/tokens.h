// The words, quoted names and punctuation of a column list.
#pragma once

#include "util/arena.h"

typedef struct {
    const char *text;
    const char *at; // the start of the next token, past any spaces and comments
    Arena *arena;
} Tokens;

Tokens tokens_start(const char *text, Arena *arena);

// Each takes the next token if it is that one. A keyword is given in lower case.
bool tokens_take_sign(Tokens *tokens, char sign);
bool tokens_take_keyword(Tokens *tokens, const char *keyword);

MUST_USE bool tokens_expect_sign(Tokens *tokens, char sign, Error *error);
MUST_USE bool tokens_expect_keyword(Tokens *tokens, const char *keyword, Error *error);
MUST_USE bool tokens_expect_number(Tokens *tokens, uint64_t least, uint64_t most, uint64_t *number,
                                   Error *error);
// Bare, or quoted in any of SQLite's ways.
MUST_USE bool tokens_expect_name(Tokens *tokens, char **name, Error *error);
// A word that may hold the signs of Lance's type names. It is empty if there is none.
Bytes tokens_take_type_word(Tokens *tokens);

// Puts the place `at` before the error's message, and is false.
bool tokens_point_at(const Tokens *tokens, const char *at, Error *error);
#define fail_at(tokens, at, error, ...)                                                            \
    (fail(error, __VA_ARGS__), (void)tokens_point_at(tokens, at, error), error_returned())
