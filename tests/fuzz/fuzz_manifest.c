// Takes its input as a table manifest, as a tag or branch file, and as a manifest's name.
#include "fuzz.h"

#include "doctor/checks/checks.h"
#include "table/describe/coverage.h"
#include "table/describe/details.h"
#include "table/describe/index_details.h"
#include "table/flags.h"
#include "table/references.h"
#include "table/refs.h"
#include "util/json_reader.h"
#include "util/message.h"
#include "util/text.h"

// Every key holds the input.
typedef struct {
    Store base;
    Bytes content;
} InputStore;

// A first read of only the footer makes the window move, as it does over a large file.
static void serve(Store *store, StoreRequest *requests, size_t count) {
    Bytes content = ((InputStore *)store)->content;
    for (StoreRequest *request = requests; request < requests + count; request++) {
        size_t start = request->from_end ? content.size - size_min(content.size, 16)
                                         : size_min(content.size, request->offset);
        request->info.size = content.size;
        buffer_free(&request->data);
        if (start < content.size)
            buffer_append(&request->data, content.data + start,
                          size_min(content.size - start, request->length));
    }
}

// Stepping over the fragments must see what protobuf-c sees when it decodes the whole message.
static void compare_fragments(Manifest *manifest, Bytes file, Arena *arena) {
    Error error;
    uint64_t start = load_u64(file.data + file.size - 16) + 4;
    const Pb__Manifest *whole =
        message_decode(&pb__manifest__descriptor,
                       (Bytes){file.data + start, file.size - 16 - start}, arena, &error);
    require(!whole || (whole->n_fragments == manifest->fragment_count &&
                       whole->reader_flags == manifest->message->reader_flags));
    FragmentPosition position = {0};
    Fragment fragment;
    bool found;
    for (size_t i = 0; fragments_next(manifest, &position, &fragment, &found, &error) && found;
         i++) {
        const Pb__Fragment *alone = fragment_decode(manifest, &fragment, arena, &error);
        require(i < manifest->fragment_count);
        require(!whole || (alone && whole->fragments[i]->id == fragment.id &&
                           alone->physical_rows == fragment.physical_rows.value &&
                           alone->n_files <= fragment.data_files));
    }
}

static void measure_indices(Manifest *manifest, Arena *arena) {
    Error error;
    const Pb__IndexSection *section;
    if (!manifest_indices(manifest, &section, &error))
        return;
    Coverage coverage = {0};
    Count *indexed = ARENA_ARRAY(arena, Count, section->n_indices + 1), unindexed;
    FragmentTotals totals;
    if (coverage_measure(&coverage, manifest, (const Pb__Index *const *)section->indices,
                         section->n_indices, indexed, &unindexed, &error)) {
        require(fragments_total(manifest, &totals, &error));
        require(totals.live_rows.unknown || unindexed.value <= totals.live_rows.value);
    }
    coverage_free(&coverage);
}

static void require_json(Buffer *text, Arena *arena) {
    Error error;
    require(!text->size || json_members_read(buffer_bytes(text), NULL, 0, arena, &error));
    buffer_free(text);
}

static bool describe_reference(void *manifest, const Reference *reference, Error *error) {
    Arena arena = {0};
    Buffer text = {0};
    IndexDescription description;
    if (reference->kind == REFERENCE_INDEX_DIRECTORY &&
        index_describe(manifest, reference->index, &arena, &description, error) &&
        description.parameters)
        index_parameters_write(description.parameters, &(JsonWriter){&text});
    require_json(&text, &arena);
    arena_free(&arena);
    return true;
}

static void examine(Manifest *manifest, Arena *arena) {
    Error error;
    Buffer text = {0};
    if (!transaction_details(manifest, true, &(JsonWriter){&text}, &error))
        buffer_truncate(&text, 0);
    require_json(&text, arena);
    (void)!references_walk(manifest, describe_reference, manifest, &error);
    Findings findings = {0};
    Schema schema;
    findings_start_pass(&findings);
    (void)!(check_schema(&findings, manifest, true, &schema, &error) &&
            check_fragments(&findings, manifest, &schema, &error) &&
            check_row_ids(&findings, manifest, &error) &&
            check_indexes(&findings, manifest, &error));
    findings_free(&findings);
}

static void try_manifest(Bytes file, Arena *arena) {
    InputStore store = {{.run = serve, .uri = "input"}, file};
    Manifest manifest = {0};
    Error error;
    if (manifest_open(&store.base, "tree/b/_versions/1.manifest", &manifest, &error)) {
        const Pb__MemWalDetails *details;
        uint64_t operation;
        // Otherwise the input could name a real store, which would then be opened.
        manifest.message->n_base_paths = 0;
        compare_fragments(&manifest, file, arena);
        measure_indices(&manifest, arena);
        examine(&manifest, arena);
        (void)!manifest_mem_wal(&manifest, &details, &error);
        (void)!manifest_operation(&manifest, &operation, &error);
        require(!flags_check_writer(&manifest, &error) || flags_check_reader(&manifest, &error));
    }
    manifest_close(&manifest);
}

static void try_ref(RefKind kind, Bytes file, Arena *arena) {
    Ref ref = {0};
    Error error;
    char time[INSTANT_TEXT_SIZE];
    if (!ref_parse(kind, file, arena, &ref, &error))
        return;
    require(store_key_is_safe(version_key(ref.branch, (Version){ref.version, false}).text));
    instant_format(ref.created, time);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Bytes input = {data, size};
    try_manifest(input, &arena);
    try_ref(REF_TAG, input, &arena);
    try_ref(REF_BRANCH, input, &arena);
    const char *name = arena_copy(&arena, input);
    Version version;
    if (version_name_parse(name, &version))
        require(text_ends_with(version_key(NULL, version).text, name));
    arena_free(&arena);
    return 0;
}
