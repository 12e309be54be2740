#include "doctor/look.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool report(Error *error, Look *look, Code code, const char *path, const char *format, ...) {
    char message[2 * sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return findings_add(look->findings, (Finding){code, path}, message, error);
}

bool report_error(Look *look, Code code, const char *path, Error *error) {
    return !error_ends_query(error) && report(error, look, code, path, "%s", error->message);
}

bool is_mem_wal_directory(const Node *node, MemWalDirectory *parsed) {
    DirectoryName name;
    return node_directory_name(node, &name) && mem_wal_directory_name_parse(name.text, parsed);
}

Node *look_node(Look *look, const char *first, const char *second, const char *third,
                Error *error) {
    Buffer *path = &look->path;
    buffer_truncate(path, 0);
    buffer_append_text(path, first);
    buffer_append_text(path, second);
    buffer_append_text(path, third);
    return buffer_check(path, error) ? file_tree_node(look->tree, buffer_bytes(path), error) : NULL;
}

bool look_add_listing(void *listing, size_t index, StoreRequest *request, Error *error) {
    const Listing *context = listing;
    if (request->error.kind != ERROR_NONE) {
        *error = request->error;
        return false;
    }
    return file_tree_add_listing(context->look->tree, node_at(context->directories, index),
                                 &request->listing, error);
}

static int compare_numbers(const void *a, const void *b) {
    const NumberedNode *left = a, *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

bool numbered_children(const Node *directory, bool (*parse)(const char *, uint64_t *),
                       Buffer *files, Error *error) {
    buffer_truncate(files, 0);
    for (Node *child = first_child(directory); child; child = child->next_sibling) {
        NumberedNode file = {.node = child};
        if (child->present && parse(child->name, &file.number))
            buffer_append(files, &file, sizeof file);
    }
    if (files->size)
        qsort(files->data, BUFFER_COUNT(files, NumberedNode), sizeof(NumberedNode),
              compare_numbers);
    return buffer_check(files, error);
}
