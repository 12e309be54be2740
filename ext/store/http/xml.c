// A walk over the elements of a document, with Expat.
#include "store/http/xml.h"

#include "store/http/libraries.h"
#include "util/limits.h"
#include "util/text.h"

enum {
    DEEPEST_ELEMENT = 16
};

typedef struct {
    XML_Parser parser;
    const char *root;
    XmlVisitor visit;
    void *context;
    Error *error;
    bool stopped;
    bool encoded; // Azure percent-encodes a name that XML cannot hold, and marks its element
    size_t depth;
    size_t path_sizes[DEEPEST_ELEMENT];
    Buffer path, text;
} Document;

static void stop_unless(Document *document, bool ok) {
    document->stopped |= !ok;
    if (!ok)
        libexpat.StopParser(document->parser, XML_FALSE);
}

static bool enter(Document *document, const char *name) {
    if (document->depth == 0 && document->root && strcmp(name, document->root) != 0)
        return fail(document->error, "it holds no %s", document->root);
    if (document->depth == DEEPEST_ELEMENT)
        return fail(document->error, "its elements nest over %d deep", DEEPEST_ELEMENT);
    document->path_sizes[document->depth++] = document->path.size;
    if (document->depth > 2)
        buffer_append_u8(&document->path, '/');
    if (document->depth > 1)
        buffer_append_text(&document->path, name);
    document->text.size = 0;
    return true;
}

static void decode_text(Document *document) {
    Buffer decoded = {.failed = document->text.failed};
    text_percent_decode(buffer_bytes(&document->text), &decoded);
    buffer_free(&document->text);
    document->text = decoded;
    document->encoded = false;
}

static bool leave(Document *document) {
    if (document->encoded)
        decode_text(document);
    const char *path = buffer_text(&document->path), *text = buffer_text(&document->text);
    if (!path || !text)
        return fail_no_memory(document->error);
    bool ok = !document->visit || document->visit(document->context, path, text, document->error);
    document->path.size = document->path_sizes[--document->depth];
    document->text.size = 0;
    return ok;
}

static void on_start(void *context, const char *name, const char **attributes) {
    Document *document = context;
    document->encoded = same_text(attributes[0], "Encoded") && same_text(attributes[1], "true");
    if (!document->stopped)
        stop_unless(document, enter(document, name));
}

static void on_end(void *context, const char *name) {
    (void)name;
    Document *document = context;
    if (!document->stopped)
        stop_unless(document, leave(document));
}

static void on_text(void *context, const char *text, int size) {
    buffer_append(&((Document *)context)->text, text, (size_t)size);
}

// No store sends one, and without one no entity can expand.
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    Document *document = context;
    stop_unless(document, fail(document->error, "it has a DOCTYPE"));
}

bool xml_walk(Bytes xml, const char *root, XmlVisitor visit, void *context, Error *error) {
    if (xml.size > LIMIT_REPLY_BYTES)
        return fail_over_limit(error, "over the limit of %zu bytes", LIMIT_REPLY_BYTES);
    if (!http_libraries_load(error))
        return false;
    // S3 keeps a slow reply alive with spaces, and those may come before the declaration.
    while (xml.size && is_space(xml.data[0]))
        xml = (Bytes){xml.data + 1, xml.size - 1};
    Document document = {libexpat.ParserCreate(NULL), root, visit, context, error};
    XML_Parser parser = document.parser;
    if (!parser)
        return fail_no_memory(error);
    libexpat.SetUserData(parser, &document);
    libexpat.SetElementHandler(parser, on_start, on_end);
    libexpat.SetCharacterDataHandler(parser, on_text);
    libexpat.SetStartDoctypeDeclHandler(parser, on_doctype);
    bool ok = libexpat.Parse(parser, (const char *)xml.data, (int)xml.size, true) == XML_STATUS_OK;
    if (!ok && !document.stopped) {
        enum XML_Error cause = libexpat.GetErrorCode(parser);
        fail_as(error, cause == XML_ERROR_NO_MEMORY ? ERROR_NO_MEMORY : ERROR_FAILED, "%s",
                libexpat.ErrorString(cause));
    }
    libexpat.ParserFree(parser);
    buffer_free(&document.path);
    buffer_free(&document.text);
    return ok && !document.stopped;
}

void xml_append_element(Buffer *out, const char *name, const char *text) {
    buffer_printf(out, "<%s>", name);
    for (; *text; text++) {
        if (strchr("<>&", *text))
            buffer_append_text(out, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;");
        else
            buffer_append(out, text, 1);
    }
    buffer_printf(out, "</%s>", name);
}
