// Lays out a manifest file: the index section, the transaction, the message and the footer.
#include "table/manifest_write.h"

#include "util/calendar.h"
#include "util/limits.h"
#include "util/message.h"

enum {
    FOOTER_MAJOR = 0,
    FOOTER_MINOR = 2
};

// Appends a length, `message` if there is one, and `more`. Returns where the section starts.
static uint64_t append_section(const ProtobufCMessage *message, Bytes more, Buffer *out) {
    uint64_t start = out->size;
    size_t size = (message ? protobuf_c_message_get_packed_size(message) : 0) + more.size;
    buffer_append_u32(out, (uint32_t)size);
    if (message)
        message_encode(message, out);
    buffer_append(out, more.data, more.size);
    return start;
}

bool manifest_write(const ManifestContent *content, Buffer *out, Error *error) {
    Instant now = instant_now();
    Pb__Timestamp timestamp = PB__TIMESTAMP__INIT;
    timestamp.has_seconds = timestamp.has_nanos = true;
    timestamp.seconds = now.seconds;
    timestamp.nanos = now.nanos;
    // Lance repairs a version that names no writer, or an old release of its own.
    Pb__WriterVersion writer = PB__WRITER_VERSION__INIT;
    writer.library = OUR_LIBRARY_NAME;
    writer.version = LANCE_SQLITE_VERSION;
    Pb__DataFormat format = PB__DATA_FORMAT__INIT;
    format.file_format = "lance";
    format.version = (char *)content->data_version;

    Pb__Manifest message = content->message;
    message.timestamp = &timestamp;
    message.writer_version = &writer;
    if (content->data_version)
        message.data_format = &format;
    message.has_index_section = content->indices && content->indices->n_indices > 0;
    if (message.has_index_section)
        message.index_section = append_section(&content->indices->base, (Bytes){0}, out);
    // Old releases of Lance cannot open a version whose field 21 holds a newer transaction.
    message.has_transaction_section = false;
    message.has_newer_transaction_section = content->transaction.size > 0;
    if (message.has_newer_transaction_section)
        message.newer_transaction_section = append_section(NULL, content->transaction, out);

    buffer_append_u64(out, append_section(&message.base, content->carried, out));
    buffer_append_u16(out, FOOTER_MAJOR);
    buffer_append_u16(out, FOOTER_MINOR);
    buffer_append_text(out, "LANC");
    return buffer_check(out, error) &&
           (out->size <= LIMIT_MANIFEST_BYTES ||
            fail_over_limit(error,
                            "the new manifest would be over the manifest size limit of %zu GiB",
                            LIMIT_MANIFEST_BYTES / GIB));
}
