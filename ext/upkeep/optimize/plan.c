// Chooses the fragments to merge. Those that the same indexes cover form a class, and each class
// gives at most one group.
//
// A fragment stays out of its group while it has several times the rows of the rest together. So a
// row is only written again into a fragment that is larger by a fixed factor, which can happen a
// logarithmic number of times, and what a merge leaves behind is not worth another.
#include "upkeep/optimize/parts.h"

#include "columnar/key_set.h"
#include "util/message.h"
#include "util/text.h"

#include <stdio.h>

#define TARGET_ROWS_SETTING "lance.compaction.target_rows_per_fragment"

enum {
    TIER_RATIO = 4,
    WASTEFUL_SHARE = 10, // from one deleted row in so many on, as in Lance
};

typedef struct {
    const Segment *pin;
    const char *obstacle; // in the fragments themselves
} Class;

typedef struct {
    Snapshot *snapshot;
    const OptimizeOptions *options;
    OptimizePlan *plan;
    uint64_t small_bytes, row_bytes;
    bool needs_every_struct;
    Segments segments;
    KeySet class_names;
    VECTOR(Class) classes; // numbered like those
    Buffer name;
    Arena scratch;
} Planner;

Pb__Fragment *planned_fragment_decode(Manifest *manifest, const PlannedFragment *planned,
                                      Arena *arena, Error *error) {
    FragmentPosition position = planned->position;
    Fragment fragment;
    bool found;
    return fragments_next(manifest, &position, &fragment, &found, error)
               ? fragment_decode(manifest, &fragment, arena, error)
               : NULL;
}

static uint64_t choose_target_rows(const Pb__Manifest *message, uint64_t asked) {
    for (size_t i = 0; !asked && i < message->n_config; i++)
        if (strcmp(message->config[i]->key, TARGET_ROWS_SETTING) == 0 &&
            !text_to_u64(message_bytes(message->config[i]->value), &asked))
            asked = 0;
    return asked ? size_min(asked, UINT32_MAX) : DEFAULT_FRAGMENT_ROWS;
}

static bool has_field(const Pb__Fragment *fragment, int32_t id) {
    for (size_t i = 0; i < fragment->n_files; i++)
        for (size_t j = 0; j < fragment->files[i]->n_fields; j++)
            if (fragment->files[i]->fields[j] == id)
                return true;
    return false;
}

// A struct that was added after the rows is NULL in them.
static bool find_obstacle(Planner *planner, const Fragment *fragment, const char **obstacle,
                          Error *error) {
    const Schema *schema = &planner->snapshot->schema;
    if (!planner->needs_every_struct)
        return true;
    arena_reset(&planner->scratch);
    const Pb__Fragment *message =
        fragment_decode(&planner->snapshot->manifest, fragment, &planner->scratch, error);
    for (size_t i = 0; message && i < schema->field_count; i++)
        if (schema->fields[i].type.kind == TYPE_STRUCT && !has_field(message, schema->fields[i].id))
            *obstacle =
                "they lack a struct column, and storage version 2.0 cannot hold a NULL struct";
    return message != NULL;
}

static bool classify(Planner *planner, const Fragment *fragment, size_t *number, Error *error) {
    Class class = {0};
    if (!find_obstacle(planner, fragment, &class.obstacle, error))
        return false;
    buffer_truncate(&planner->name, 0);
    buffer_append_u8(&planner->name, class.obstacle != NULL);
    class.pin = segments_classify(&planner->segments, fragment->id, &planner->name);
    return buffer_check(&planner->name, error) &&
           key_set_add(&planner->class_names, buffer_bytes(&planner->name), number, error) &&
           (*number < planner->classes.count || VECTOR_APPEND(&planner->classes, class) ||
            fail_no_memory(error));
}

// A file that we ended for its size or its rows is never small, so merging comes to an end.
static bool consider(Planner *planner, const Fragment *fragment, FragmentPosition position,
                     Error *error) {
    uint64_t physical = fragment->physical_rows.value;
    uint64_t deleted = size_min(fragment->deleted_rows.value, physical);
    if (fragment->physical_rows.unknown || physical > UINT32_MAX)
        return true;
    uint64_t bytes =
        fragment->data_bytes.unknown ? physical * planner->row_bytes : fragment->data_bytes.value;
    uint64_t deleted_bytes = (uint64_t)((unsigned __int128)bytes * deleted / physical);
    PlannedFragment planned = {fragment->id,
                               position,
                               physical - deleted,
                               bytes - deleted_bytes,
                               deleted,
                               deleted_bytes,
                               .is_wasteful = planner->options->purge
                                                  ? fragment->deletion_file.data != NULL
                                                  : deleted * WASTEFUL_SHARE >= physical};
    bool is_small =
        planned.rows < planner->plan->target_rows && planned.bytes < planner->small_bytes;
    return (!is_small && !planned.is_wasteful) ||
           (classify(planner, fragment, &planned.group, error) &&
            (VECTOR_APPEND(&planner->plan->fragments, planned) || fail_no_memory(error)));
}

static int order_by_id(const void *left, const void *right) {
    const PlannedFragment *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

// Within a class, those that may stay out come first, from the largest down.
static int order_for_choice(const void *left, const void *right) {
    const PlannedFragment *a = left, *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->is_wasteful != b->is_wasteful)
        return a->is_wasteful ? 1 : -1;
    return a->rows != b->rows ? (a->rows > b->rows ? -1 : 1) : order_by_id(a, b);
}

// How many of a class stay out of its group.
static size_t count_left_alone(const Planner *planner, const PlannedFragment *class, size_t count) {
    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += class[i].rows;
    size_t left = 0;
    for (; left < count && !class[left].is_wasteful; rows -= class[left++].rows) {
        bool gives_fewer = (rows - 1) / planner->plan->target_rows + 1 < count - left;
        if (gives_fewer && class[left].rows <= TIER_RATIO * (rows - class[left].rows))
            break;
    }
    return left;
}

static void pass_over(const Class *class, size_t count, PassedOver *passed_over) {
    if (!passed_over->fragments && class->obstacle)
        snprintf(passed_over->reason, sizeof passed_over->reason, "%s", class->obstacle);
    else if (!passed_over->fragments)
        segment_explain(class->pin, passed_over);
    passed_over->fragments += count;
}

static void choose_groups(Planner *planner) {
    OptimizePlan *plan = planner->plan;
    PlannedFragment *all = plan->fragments.items;
    size_t chosen = 0;
    VECTOR_SORT(&plan->fragments, order_for_choice);
    for (size_t first = 0, end = 0; first < plan->fragments.count; first = end) {
        const Class *class = &planner->classes.items[all[first].group];
        while (end < plan->fragments.count && all[end].group == all[first].group)
            end++;
        first += count_left_alone(planner, all + first, end - first);
        if (first == end)
            continue;
        if (class->pin || class->obstacle) {
            pass_over(class, end - first, &plan->passed_over);
            continue;
        }
        qsort(all + first, end - first, sizeof *all, order_by_id);
        memmove(all + chosen, all + first, (end - first) * sizeof *all);
        chosen += end - first;
    }
    plan->fragments.count = chosen;
}

// Lance copies a blob's bytes under the name of the new data file, which we do not.
static bool check_table(Snapshot *snapshot, Error *error) {
    const Schema *schema = &snapshot->schema;
    if (!next_version_check(&snapshot->manifest, error))
        return false;
    if (snapshot->manifest.message->reader_flags & FLAG_TAGGED_REUSE)
        return fail(error,
                    "the fragment reuse index records transitions, which only Lance can write");
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *column = &schema->fields[i], *odd = field_find_unsupported(column);
        if (field_has_blobs(column))
            return fail(error, "column '%s' holds blobs, which only Lance can move", column->name);
        if (odd)
            return fail(error, "column '%s' cannot be written: %s", column->name,
                        odd->refusal ? odd->refusal : odd->logical_type);
    }
    return true;
}

static bool pass_over_table(Snapshot *snapshot, OptimizePlan *plan, Error *error) {
    if (error_ends_query(error))
        return false;
    const char *uri = snapshot->store->uri, *reason = error->message;
    if (text_starts_with(reason, uri) && text_starts_with(reason + strlen(uri), ": "))
        reason += strlen(uri) + strlen(": ");
    plan->passed_over = (PassedOver){plan->passed_over.fragments + plan->fragments.count};
    snprintf(plan->passed_over.reason, sizeof plan->passed_over.reason, "%.399s", reason);
    plan->fragments.count = 0;
    return true;
}

static bool find_groups(Planner *planner, Error *error) {
    Snapshot *snapshot = planner->snapshot;
    const Schema *schema = &snapshot->schema;
    DataFileVersion version;
    bool is_2_0 =
        manifest_data_version(&snapshot->manifest, &version, error) && version == DATA_FILE_2_0;
    for (size_t i = 0; i < schema->field_count; i++) {
        planner->row_bytes += field_slot_bytes(&schema->fields[i]);
        planner->needs_every_struct |= is_2_0 && schema->fields[i].type.kind == TYPE_STRUCT;
    }
    if (!segments_read(snapshot, planner->options->uncover, &planner->segments, error))
        return false;
    for (FragmentPosition position = {0}, before = {0};; before = position) {
        Fragment fragment;
        bool found;
        if (!fragments_next(&snapshot->manifest, &position, &fragment, &found, error) ||
            (found && !consider(planner, &fragment, before, error)))
            return false;
        if (!found)
            break;
    }
    choose_groups(planner);
    return true;
}

bool optimize_plan(Snapshot *snapshot, const OptimizeOptions *options, OptimizePlan *plan,
                   Error *error) {
    *plan = (OptimizePlan){
        .target_rows = choose_target_rows(snapshot->manifest.message, options->target_rows)};
    // A file of one step ends at a size in memory, and takes less than that in storage.
    size_t share = data_file_needs_one_step(&snapshot->schema) ? 16 : 2;
    Planner planner = {snapshot, options, plan,
                       fragment_writer_file_bytes(options->max_bytes) / share};
    bool ok = find_groups(&planner, error) &&
              ((!plan->fragments.count && !plan->passed_over.fragments) ||
               check_table(snapshot, error) || pass_over_table(snapshot, plan, error));
    for (size_t i = 0; i < plan->fragments.count; i++) {
        const PlannedFragment *planned = &plan->fragments.items[i];
        plan->rows += planned->rows;
        plan->bytes += planned->bytes;
        plan->rows_dropped += planned->deleted_rows;
        plan->bytes_dropped += planned->deleted_bytes;
    }
    VECTOR_FREE(&planner.segments);
    VECTOR_FREE(&planner.classes);
    key_set_free(&planner.class_names);
    buffer_free(&planner.name);
    arena_free(&planner.scratch);
    return ok;
}

void optimize_plan_free(OptimizePlan *plan) {
    VECTOR_FREE(&plan->fragments);
}
