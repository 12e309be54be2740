// Makes and frees an inventory, adds to its tree and records its findings.
#include "doctor/inventory/inventory.h"

#include <stdarg.h>
#include <stdio.h>

bool dataset_has_primary_key(const Dataset *dataset) {
    const Pb__Manifest *head = dataset->head.message;
    for (size_t i = 0; head && i < head->n_fields; i++)
        if (head->fields[i]->primary_key)
            return true;
    return false;
}

bool inventory_init(Inventory *inventory, Store *store, Findings *findings, Error *error) {
    *inventory = (Inventory){store, findings, instant_now()};
    return file_tree_init(&inventory->tree, store, error);
}

void inventory_free(Inventory *inventory) {
    for (size_t i = 0; i < inventory->datasets.count; i++)
        manifest_close(&inventory->datasets.items[i].head);
    VECTOR_FREE(&inventory->datasets);
    file_tree_free(&inventory->tree);
    refs_free(&inventory->tags);
    refs_free(&inventory->branches);
    bases_free(&inventory->bases);
    inheritance_free(&inventory->inheritance);
    buffer_free(&inventory->path);
}

Node *inventory_node(Inventory *inventory, const char *first, const char *second, const char *third,
                     Error *error) {
    Buffer *path = &inventory->path;
    buffer_truncate(path, 0);
    buffer_append_text(path, first);
    buffer_append_text(path, second);
    buffer_append_text(path, third);
    return buffer_check(path, error) ? file_tree_node(&inventory->tree, buffer_bytes(path), error)
                                     : NULL;
}

static bool add_listing(void *tree, Node *directory, size_t index, StoreRequest *request,
                        Error *error) {
    (void)index;
    if (request->error.kind == ERROR_NONE)
        return file_tree_add_listing(tree, directory, &request->listing, error);
    *error = request->error;
    return false;
}

bool inventory_list(Inventory *inventory, const Nodes *directories, Error *error) {
    return nodes_request_each(directories, &(StoreRequest){.operation = STORE_LIST}, add_listing,
                              &inventory->tree, error);
}

bool report(Error *error, Inventory *inventory, Code code, const char *path, const char *format,
            ...) {
    char message[2 * sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return findings_add(inventory->findings, (Finding){code, path}, message, error);
}

bool report_error(Inventory *inventory, Code code, const char *path, Error *error) {
    return !error_ends_query(error) && report(error, inventory, code, path, "%s", error->message);
}

bool is_mem_wal_directory(const Node *node, MemWalDirectory *parsed) {
    DirectoryName name;
    return node_directory_name(node, &name) && mem_wal_directory_name_parse(name.text, parsed);
}
