// Tallies rows, finds an SSTable's entries in the WAL, and compares the recorded sizes with both.
#include "doctor/verify/sizes.h"

#include "memwal/sstable/measure.h"
#include "memwal/wal/entry.h"
#include "util/name_map.h"

enum {
    BYTES_PER_BATCH = 40,
    // A batch of one row: an offset more under the newer rule, and a byte for each of two bitmaps.
    MOST_EXTRA_BYTES = 8 + 2,
    RULE_COUNT = 2,
};

static void tally_column(RowTally *tally, const Column *column, size_t position,
                         SizeBounds *bounds) {
    const Type *type = &column->field->type;
    bool has_bytes = type->kind == TYPE_STRING || type->kind == TYPE_BINARY;
    uint64_t rows = column->length, least = rows * type->width, extra = MOST_EXTRA_BYTES;
    for (size_t row = 0; (has_bytes || type->width) && row < rows; row++) {
        if (column_is_null(column, row))
            continue;
        tally->fingerprint += key_hash(position + 1, column_bytes(column, row));
        least += has_bytes ? column_bytes(column, row).size : 0;
    }
    if (type_has_offsets(type))
        least += rows * (type->large ? 8 : 4);
    if (type->kind == TYPE_FIXED_LIST) {
        least += rows * type->dimension * column->field->children->type.width;
        extra += bitmap_size(type->dimension);
    }
    *bounds = (SizeBounds){least, least + rows * extra,
                           type->kind == TYPE_LIST || type->kind == TYPE_STRUCT ||
                               (has_bytes && column->null_count)};
}

// A list that Lance was given as a slice of a longer one is counted with all the latter's items.
static bool has_list(const Field *field) {
    bool found = field->type.kind == TYPE_LIST;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = has_list(&field->children[i]);
    return found;
}

static void add_bounds(SizeBounds *sum, SizeBounds part) {
    *sum = (SizeBounds){sum->least + part.least, sum->most + part.most,
                        sum->is_unbounded || part.is_unbounded};
}

static bool is_key_member(const Schema *schema, const Field *field) {
    for (size_t i = 0; i < schema->key_count; i++)
        if (schema->key[i] == field)
            return true;
    return false;
}

void row_tally_add(void *opaque, const Batch *batch) {
    RowTally *tally = opaque;
    tally->rows += batch->row_count;
    tally->all.most += batch->row_count * BYTES_PER_BATCH;
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const Field *field = &batch->schema->fields[i];
        SizeBounds bounds;
        tally_column(tally, &batch->columns[i], i, &bounds);
        tally->may_count_more |= has_list(field);
        add_bounds(&tally->all, bounds);
        if (field->type.width)
            bounds.most = bounds.least;
        if (is_key_member(batch->schema, field))
            add_bounds(&tally->key, bounds);
    }
}

typedef struct {
    RowTally tally;
    Measurement by_rule[RULE_COUNT];
} Replayed;

static void add_batches(Replayed *replayed, const MemTable *rows) {
    for (size_t i = 0; i < memtable_batch_count(rows); i++)
        row_tally_add(&replayed->tally, &memtable_batches(rows)[i]);
    for (size_t rule = 0; rows->row_count && rule < RULE_COUNT; rule++) {
        Measurement part =
            measure_batches(memtable_batches(rows), memtable_batch_count(rows), (SizeRule)rule);
        replayed->by_rule[rule].in_memory_bytes += part.in_memory_bytes;
        replayed->by_rule[rule].primary_key_bytes += part.primary_key_bytes;
    }
}

// Nothing needs a flushed entry, so one that cannot be read only ends the search.
static bool replay_back(EntryReader *flushed, const Schema *schema, uint64_t row_count,
                        Replayed *replayed, Error *error) {
    for (bool ok = true; ok && replayed->tally.rows < row_count;) {
        const StoreRequest *read;
        uint64_t position;
        if (!entry_reader_next(flushed, &position, &read, error))
            return false;
        if (!read || read->error.kind != ERROR_NONE)
            break;
        MemTable rows = {0};
        WalEntry entry;
        ok = wal_entry_read(buffer_bytes(&read->data), WAL_VALUES, schema, &rows, &entry, error);
        if (ok)
            add_batches(replayed, &rows);
        memtable_reset(&rows, 0);
        if (!ok && error_ends_query(error))
            return false;
    }
    return true;
}

typedef struct {
    const char *name;
    bool is_recorded;
    uint64_t recorded;
    SizeBounds bounds;
    uint64_t by_rule[RULE_COUNT];
} SizeClaim;

static bool check_claim(VerifyContext *context, const char *directory, SizeClaim claim,
                        bool is_exact, Error *error) {
    if (!claim.is_recorded)
        return true;
    if (is_exact)
        return claim.recorded == claim.by_rule[SIZE_RULE_LANCE_13] ||
               claim.recorded == claim.by_rule[SIZE_RULE_LANCE_15] ||
               verify_report(error, context, CODE_SSTABLE_SIZE_WRONG, directory,
                             "%s is recorded as %" PRIu64 ", but its WAL entries give %" PRIu64
                             " by the rule of Lance 13 and %" PRIu64 " by that of Lance 15",
                             claim.name, claim.recorded, claim.by_rule[SIZE_RULE_LANCE_13],
                             claim.by_rule[SIZE_RULE_LANCE_15]);
    bool is_low = claim.recorded < claim.bounds.least;
    return (!is_low && (claim.bounds.is_unbounded || claim.recorded <= claim.bounds.most)) ||
           verify_report(error, context, CODE_SSTABLE_SIZE_WRONG, directory,
                         "%s is recorded as %" PRIu64 ", but its rows give at %s %" PRIu64
                         " by either rule",
                         claim.name, claim.recorded, is_low ? "least" : "most",
                         is_low ? claim.bounds.least : claim.bounds.most);
}

bool verify_sizes(VerifyContext *context, const char *directory, const Pb__Sstable *entry,
                  const Schema *schema, const RowTally *stored, EntryReader *flushed,
                  Error *error) {
    Replayed replayed = {0};
    if (!replay_back(flushed, schema, stored->rows, &replayed, error))
        return false;
    bool is_found =
        replayed.tally.rows == stored->rows && replayed.tally.fingerprint == stored->fingerprint;
    if (!is_found)
        entry_reader_free(flushed);
    if (entry->has_physical_rows && entry->physical_rows != stored->rows)
        return verify_report(error, context, CODE_SSTABLE_ROWS_WRONG, directory,
                             "the shard records %" PRIu64
                             " physical rows, but the SSTable has %" PRIu64,
                             entry->physical_rows, stored->rows);
    const Measurement *by_rule = replayed.by_rule;
    SizeClaim all = {"in_memory_bytes",
                     entry->has_in_memory_bytes,
                     entry->in_memory_bytes,
                     stored->all,
                     {by_rule[0].in_memory_bytes, by_rule[1].in_memory_bytes}};
    SizeClaim key = {"primary_key_bytes",
                     entry->has_primary_key_bytes && schema->key_count,
                     entry->primary_key_bytes,
                     stored->key,
                     {by_rule[0].primary_key_bytes, by_rule[1].primary_key_bytes}};
    all.bounds.least = is_found ? by_rule[0].in_memory_bytes : all.bounds.least + BYTES_PER_BATCH;
    return check_claim(context, directory, all, is_found && !stored->may_count_more, error) &&
           check_claim(context, directory, key, is_found, error);
}
