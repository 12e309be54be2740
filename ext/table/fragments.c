// Sums up fragments straight from their encoding, and decodes one whole when asked.
#include "table/fragments.h"

#include "util/message.h"

// The fields of table.proto that a summary needs.
enum {
    MANIFEST_FRAGMENT = WIRE_TAG(2, WIRE_BYTES),
    FRAGMENT_ID = WIRE_TAG(1, WIRE_VARINT),
    FRAGMENT_FILE = WIRE_TAG(2, WIRE_BYTES),
    FRAGMENT_DELETION_FILE = WIRE_TAG(3, WIRE_BYTES),
    FRAGMENT_PHYSICAL_ROWS = WIRE_TAG(4, WIRE_VARINT),
    FRAGMENT_OVERLAY = WIRE_TAG(11, WIRE_BYTES),
    OVERLAY_FILE = WIRE_TAG(1, WIRE_BYTES),
    FILE_SIZE_BYTES = WIRE_TAG(6, WIRE_VARINT),
    DELETION_FILE_ROWS = WIRE_TAG(4, WIRE_VARINT),
};

// Zero means that the number was not recorded.
WIRE_INLINE bool read_count(Bytes message, uint64_t tag, Count *count) {
    uint64_t value = 0;
    while (message.size) {
        WireField field;
        Bytes content;
        if (!wire_take(&message, &field, &content))
            return false;
        if (field.tag == tag)
            value = field.value;
    }
    *count = (Count){value, value == 0};
    return true;
}

WIRE_INLINE bool add_file(Bytes file, Fragment *fragment) {
    Count size;
    if (!read_count(file, FILE_SIZE_BYTES, &size))
        return false;
    fragment->data_files++;
    count_add(&fragment->data_bytes, size);
    return true;
}

WIRE_INLINE bool add_overlay(Bytes overlay, Fragment *fragment) {
    while (overlay.size) {
        WireField field;
        Bytes content;
        if (!wire_take(&overlay, &field, &content) ||
            (field.tag == OVERLAY_FILE && !add_file(content, fragment)))
            return false;
    }
    return true;
}

WIRE_INLINE bool summarize(Bytes encoded, bool with_files, Fragment *fragment) {
    *fragment = (Fragment){.physical_rows.unknown = true, .encoded = encoded};
    for (bool ok = true; encoded.size;) {
        WireField field;
        Bytes content;
        if (!wire_take(&encoded, &field, &content))
            return false;
        if (field.tag == FRAGMENT_ID) {
            fragment->id = field.value;
        } else if (field.tag == FRAGMENT_FILE && with_files) {
            ok = add_file(content, fragment);
        } else if (field.tag == FRAGMENT_PHYSICAL_ROWS) {
            fragment->physical_rows = (Count){field.value, field.value == 0};
        } else if (field.tag == FRAGMENT_DELETION_FILE) {
            fragment->deletion_file = content;
            ok = read_count(content, DELETION_FILE_ROWS, &fragment->deleted_rows);
        } else if (field.tag == FRAGMENT_OVERLAY && with_files) {
            ok = add_overlay(content, fragment);
        }
        if (!ok)
            return false;
    }
    return true;
}

WIRE_INLINE bool read_next(Manifest *manifest, uint64_t *offset, bool with_files,
                           Fragment *fragment, bool *found, Error *error) {
    Window *file = &manifest->file;
    WireField field = {0};
    *found = false;
    while (field.tag != MANIFEST_FRAGMENT) {
        if (*offset >= manifest->fragments_end)
            return true;
        if (!window_step(file, offset, manifest->fragments_end, &field, error))
            return false;
    }
    Bytes view;
    if (!window_view(file, *offset - field.length, field.length, &view, error))
        return false;
    *found = summarize((Bytes){view.data, field.length}, with_files, fragment);
    fragment->physical_rows.unknown |= !manifest_counts_rows(manifest);
    if (!*found)
        window_damaged(file, "not a valid Fragment message", error);
    return *found;
}

bool fragments_next(Manifest *manifest, FragmentPosition *position, Fragment *fragment, bool *found,
                    Error *error) {
    position->offset = size_max(position->offset, manifest->fragments_start);
    return read_next(manifest, &position->offset, true, fragment, found, error);
}

Pb__Fragment *fragment_decode(const Manifest *manifest, const Fragment *fragment, Arena *arena,
                              Error *error) {
    Pb__Fragment *message =
        message_decode(&pb__fragment__descriptor, fragment->encoded, arena, error);
    if (!message)
        fail_in_manifest(error, manifest);
    return message;
}

bool fragments_visit(Manifest *manifest, FragmentVisitor *visit, void *context, Error *error) {
    return fragments_visit_unless(manifest, NULL, visit, context, error);
}

bool fragments_visit_unless(Manifest *manifest, FragmentFilter *skip, FragmentVisitor *visit,
                            void *context, Error *error) {
    uint64_t offset = manifest->fragments_start;
    Arena arena = {0};
    Fragment summary;
    bool ok, found;
    for (size_t seen = 1;
         (ok = read_next(manifest, &offset, false, &summary, &found, error)) && found; seen++) {
        if (skip && skip(context, &summary))
            continue;
        arena_reset(&arena);
        const Pb__Fragment *fragment = fragment_decode(manifest, &summary, &arena, error);
        ok = fragment && (seen % 1024 || interrupt_check(manifest->file.store->interrupt, error)) &&
             visit(context, fragment, error);
        if (!ok)
            break;
    }
    arena_free(&arena);
    return ok;
}

Count fragment_live_rows(const Fragment *fragment) {
    Count physical = fragment->physical_rows, deleted = fragment->deleted_rows;
    bool unknown = physical.unknown || deleted.unknown || deleted.value > physical.value;
    return (Count){unknown ? 0 : physical.value - deleted.value, unknown};
}

WIRE_INLINE bool add_up(Manifest *manifest, bool with_files, FragmentTotals *totals, Error *error) {
    FragmentTotals sums = {.data_bytes.unknown = !with_files};
    uint64_t offset = manifest->fragments_start;
    Fragment fragment;
    bool ok, found;
    while ((ok = read_next(manifest, &offset, with_files, &fragment, &found, error)) && found) {
        count_add(&sums.physical_rows, fragment.physical_rows);
        count_add(&sums.live_rows, fragment_live_rows(&fragment));
        count_add(&sums.deleted_rows, fragment.deleted_rows);
        count_add(&sums.data_bytes, fragment.data_bytes);
    }
    *totals = sums;
    return ok;
}

bool fragments_total(Manifest *manifest, FragmentTotals *totals, Error *error) {
    return add_up(manifest, true, totals, error);
}

bool fragments_total_rows(Manifest *manifest, FragmentTotals *totals, Error *error) {
    return add_up(manifest, false, totals, error);
}
