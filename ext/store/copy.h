// Copies objects from any store to any other, in bounded memory whatever their size.
#pragma once

#include "store/store.h"

typedef struct {
    StoreObject from; // a size of 0 is looked up
    const char *key;  // which the target lacks
    bool is_optional;
    bool is_done;
} StoreCopy;

// Each copy is atomic and durable. An object of another size than was said is an error, and one
// that is missing and not optional is ERROR_ABSENT.
MUST_USE bool store_copy(Store *target, StoreCopy *copies, size_t count, Error *error);

// For backends: reads an object a few pieces at a time. Set the first two members.
enum {
    PIECES_AT_ONCE = 4
};

typedef struct {
    const StoreObject *object;
    size_t piece_size;
    uint64_t offset;
    StoreRequest pieces[PIECES_AT_ONCE]; // with the bytes in `data`
    size_t count;                        // 0 at the end
} PieceReader;

MUST_USE bool piece_reader_next(PieceReader *reader, Error *error);
void piece_reader_free(PieceReader *reader);

MUST_USE bool store_object_check_size(const StoreObject *object, uint64_t size, Error *error);
