// What the reader and the writer of Lance files must agree on, beside proto/data_file.proto.
#pragma once

#define FILE_MAGIC "LANC"
#define COLUMN_ENCODING_URL "/lance.encodings.ColumnEncoding"
#define ARRAY_ENCODING_URL "/lance.encodings.ArrayEncoding" // a page of version 2.0
#define PAGE_LAYOUT_URL "/lance.encodings21.PageLayout"     // a page of 2.1 and 2.2

// A step of the way from a leaf to its column, and the definition codes that it takes in a page.
typedef enum {
    LAYER_VALID_ITEM = 1,
    LAYER_VALID_LIST = 2,
    LAYER_NULLABLE_ITEM = 3,
    LAYER_NULLABLE_LIST = 4,
    LAYER_EMPTYABLE_LIST = 5,
    LAYER_NULLABLE_EMPTYABLE_LIST = 6,
} Layer;

typedef enum {
    SCHEME_NONE,
    SCHEME_LZ4,
    SCHEME_ZSTD,
} Scheme;
