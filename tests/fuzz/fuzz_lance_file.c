// A whole Lance file, scanned and then read by chosen rows as from an object store. Whatever both
// ways give must be the same.
#include "fuzz.h"

#include "columnar/value/value.h"
#include "format/lance_file/read/metadata.h"
#include "format/lance_file/read/rows.h"

enum {
    MOST_ROWS = 6000,
    MOST_SHOWN_BYTES = 1024 * 1024,
    STRIDE = 37
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

// A file is full of positions, so most changes must move nothing. Half go to its metadata.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (size < 64 || seed % 32 == 0)
        return LLVMFuzzerMutate(data, size, most);
    size_t span = seed & 32 ? size : size_min(size, 400), width = (size_t)1 << (seed >> 6) % 6;
    LLVMFuzzerMutate(data + size - span + (seed >> 9) % (span - width + 1), width, width);
    return size;
}

typedef struct {
    Store store;
    Bytes content;
} OneObject;

static void serve(Store *store, StoreRequest *requests, size_t count) {
    Bytes content = ((OneObject *)store)->content;
    for (StoreRequest *request = requests; request < requests + count; request++) {
        size_t start = request->from_end ? content.size - size_min(request->length, content.size)
                                         : size_min(request->offset, content.size);
        size_t size = size_min(request->length, content.size - start);
        // A block of the exact size, so that the sanitizer sees any read past the end.
        buffer_free(&request->data);
        request->data = (Buffer){malloc(size + !size), size, size};
        require(request->data.data);
        if (size)
            memcpy(request->data.data, content.data + start, size);
        request->info.size = content.size;
    }
}

static uint64_t digest_row(const Batch *batch, size_t row, Buffer *scratch) {
    uint64_t digest = 1;
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        Value value;
        Error error;
        require(value_read(&batch->columns[i], row, scratch, &value, &error));
        bool has_bytes = value.kind == VALUE_TEXT || value.kind == VALUE_BLOB;
        digest =
            digest * 31 + value.kind + (has_bytes ? value.bytes.size : (uint64_t)value.integer);
        for (size_t at = 0; has_bytes && at < size_min(value.bytes.size, 64); at++)
            digest = digest * 31 + value.bytes.data[at];
    }
    return digest | 1;
}

// The first pass over a row notes its digest, and the second compares it.
static void read_rows(RowSource *source, uint64_t *digests) {
    SourceBatch rows;
    Error error;
    Buffer scratch = {0};
    size_t shown = 0;
    while (shown < MOST_SHOWN_BYTES && row_source_next(source, &rows, &error) && rows.batch &&
           rows.first_row < MOST_ROWS) {
        const Batch *batch = rows.batch;
        require(batch->row_count > 0);
        for (size_t i = 0; i < batch->schema->field_count; i++)
            require(batch->columns[i].length == batch->row_count);
        shown += batch_memory(batch);
        for (size_t row = 0; shown < MOST_SHOWN_BYTES && row < batch->row_count; row++) {
            uint64_t number = source_row_number(&rows, row);
            if (number >= MOST_ROWS || (number / 2 > STRIDE && number % STRIDE > 1))
                continue;
            uint64_t digest = digest_row(batch, row, &scratch);
            require(!digests[number] || digests[number] == digest);
            digests[number] = digest;
        }
    }
    buffer_free(&scratch);
}

static void read_file(LanceFile *file, bool picks_rows, uint64_t *digests) {
    RowSource *source;
    Error error;
    if (!file_rows_open(file, NULL, &source, &error))
        return;
    RowRange ranges[MOST_ROWS / STRIDE + 1];
    size_t count = 0;
    for (uint64_t row = 1; row < size_min(file->row_count, MOST_ROWS); row += STRIDE)
        ranges[count++] = (RowRange){row, 1};
    if (picks_rows) {
        // A small file lies whole in its tail, and would never be read in ranges.
        file->tail.size = 0;
        require(row_source_choose(source, ranges + count / 2, count - count / 2, &error));
        read_rows(source, digests);
        require(row_source_choose(source, ranges, count / 2, &error));
    }
    read_rows(source, digests);
    row_source_close(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    OneObject object = {{serve, .uri = "memory", .traits = FILE_SYSTEM_TRAITS}, {data, size}};
    static uint64_t digests[MOST_ROWS];
    LanceFile *file;
    Error error;
    if (!lance_file_open(&object.store, "file", &file, &error))
        return 0;
    memset(digests, 0, sizeof digests);
    read_file(file, false, digests);
    object.store.traits = OBJECT_STORE_TRAITS;
    read_file(file, true, digests);
    lance_file_close(file);
    return 0;
}
