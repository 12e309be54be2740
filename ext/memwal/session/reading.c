// Counts the users of a view, and lends them merges.
#include "memwal/session/reading.h"

Reading *reading_open(Store *store, const char *at, ViewKind kind, const KeyList *keys,
                      ViewCache **cache, Error *error) {
    Reading *reading = calloc(1, sizeof *reading);
    if (!reading) {
        fail_no_memory(error);
        return NULL;
    }
    reading->references = 1;
    if (!view_open(&reading->view, store, at, kind, keys, cache, error))
        reading_hold(&reading, NULL);
    return reading;
}

void reading_hold(Reading **holder, Reading *reading) {
    Reading *earlier = *holder;
    if (reading)
        reading->references++;
    *holder = reading;
    if (!earlier || --earlier->references)
        return;
    reading_rest(earlier);
    view_close(&earlier->view);
    free(earlier);
}

Merge *reading_take_merge(Reading *reading, MergeShape shape, Error *error) {
    for (size_t i = 0; i < reading->idle.count; i++) {
        Merge *merge = reading->idle.items[i];
        if (merge_has_shape(merge, shape)) {
            reading->idle.items[i] = reading->idle.items[--reading->idle.count];
            return merge;
        }
    }
    return merge_create(&reading->view, shape, error);
}

Merge *reading_take_tester(Reading *reading, MergeShape shape, const Conditions *conditions,
                           Error *error) {
    bool *wanted = calloc(reading->view.base->snapshot->schema.field_count, sizeof *wanted);
    if (!wanted) {
        fail_no_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < conditions->all.count; i++)
        wanted[conditions->all.items[i].column] = true;
    shape.wanted = wanted;
    Merge *merge = reading_take_merge(reading, shape, error);
    free(wanted);
    return merge;
}

void reading_give_back(Reading *reading, Merge *merge) {
    if (merge && !VECTOR_APPEND(&reading->idle, merge))
        merge_free(merge);
}

void reading_rest(Reading *reading) {
    for (size_t i = 0; i < reading->idle.count; i++)
        merge_free(reading->idle.items[i]);
    VECTOR_FREE(&reading->idle);
}

// A scan streams, so without an index only a second look-up, as in a join, is worth a finder.
bool reading_choose_finder(Reading *reading, ViewKind kind, size_t column, bool may_stop,
                           const ColumnFinder **finder, Error *error) {
    *finder = NULL;
    if (kind != VIEW_BASE && reading->view.shards.count > 0)
        return true;
    const ColumnFinder *found = base_table_column_finder(&reading->view.cache->base, column, error);
    bool has_index;
    if (!found || !key_finder_has_index(found->finder, &has_index, error))
        return false;
    if (has_index || !may_stop || reading->has_sought_by_column)
        *finder = found;
    reading->has_sought_by_column = true;
    return true;
}
