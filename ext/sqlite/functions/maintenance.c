// Runs a maintenance function for one table, or for each table of a directory.
#include "sqlite/functions/maintenance.h"

#include "memwal/backup/earlier.h"
#include "sqlite/host.h"
#include "store/store.h"
#include "store/uri.h"
#include "table/describe/discovery.h"
#include "table/table.h"
#include "util/text.h"

#include <stdlib.h>

// What SQLite holds for each function of each connection.
typedef struct {
    Registry *registry;
    const Maintenance *function;
} Binding;

typedef struct {
    const Maintenance *function;
    const char *uri;
    bool recursive;
    MaintenanceCall call;
    size_t tables, failed; // in a directory
    Buffer failures;       // a line for each, since an Error has no room for many
    Arena memory;
} Invocation;

static size_t positional_count(const Maintenance *function) {
    return function->operand ? 2 : 1;
}

static bool read_text(sqlite3_value *argument, size_t position, const char **text, Error *error) {
    if (sqlite3_value_type(argument) == SQLITE_NULL)
        return fail(error, "argument %zu is NULL", position + 1);
    *text = (const char *)sqlite3_value_text(argument);
    if (!*text)
        return fail_no_memory(error);
    return strlen(*text) == (size_t)sqlite3_value_bytes(argument) ||
           fail(error, "argument %zu has a NUL character", position + 1);
}

static bool read_options(Invocation *invocation, const char *const *texts, size_t text_count,
                         Error *error) {
    const Maintenance *function = invocation->function;
    size_t own = function->option_count;
    Option *options = ARENA_ARRAY(&invocation->memory, Option, own + 1);
    OptionValue *values = ARENA_ARRAY(&invocation->memory, OptionValue, own + 1);
    if (!options || !values)
        return fail_no_memory(error);
    memcpy(options, function->options, own * sizeof *options);
    options[own] = (Option){"recursive", OPTION_BOOLEAN};
    if (!options_parse(texts, text_count, options, own + function->takes_directory,
                       &invocation->memory, values, error))
        return false;
    invocation->call.options = values;
    invocation->recursive = values[own].number;
    return true;
}

static bool read_arguments(Invocation *invocation, size_t count, sqlite3_value **arguments,
                           Error *error) {
    const char *operand = invocation->function->operand;
    size_t positional = positional_count(invocation->function);
    if (count < positional)
        return fail(error, "the arguments are a uri%s%s, and then any options as 'name=value'",
                    operand ? ", the " : "", operand ? operand : "");
    const char **texts = ARENA_ARRAY(&invocation->memory, const char *, count);
    if (!texts)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        if (!read_text(arguments[i], i, &texts[i], error))
            return false;
    invocation->uri = texts[0];
    invocation->call.operand = operand ? texts[1] : NULL;
    return read_options(invocation, texts + positional, count - positional, error);
}

static bool has_mem_wal(Store *store, bool *on, Error *error) {
    Manifest manifest = {0};
    const Pb__Index *index = NULL;
    bool ok = table_open(store, NULL, TABLE_EXPLAIN, &manifest, error) &&
              manifest_find_index(&manifest, MEM_WAL_INDEX_NAME, &index, error);
    *on = index != NULL;
    manifest_close(&manifest);
    return ok;
}

// Where directories outlive their files, one may be all that is left of a dropped table.
static bool is_left_over(Store *store, const Error *failure) {
    bool holds_files;
    Error ignored;
    return failure->kind == ERROR_ABSENT && store_holds_files(store, "", &holds_files, &ignored) &&
           !holds_files;
}

static bool run_for_table(const Maintenance *function, const MaintenanceCall *call,
                          JsonWriter *json, Error *error) {
    return (function->beside_backup || backup_check_finished(call->store, error)) &&
           function->run(call, json, error);
}

static bool run_or_skip(const Maintenance *function, const MaintenanceCall *call, JsonWriter *json,
                        Error *error) {
    JsonWriter before = *json;
    size_t size = json->out->size;
    bool applies = true;
    bool ok = (function->any_table || has_mem_wal(call->store, &applies, error)) &&
              (!applies || run_for_table(function, call, json, error));
    if (ok ? applies : !is_left_over(call->store, error))
        return ok;
    *json = before;
    json->out->size = size;
    json_put_text(json, "skipped", ok ? "MemWAL is not on" : "the directory holds no files");
    return true;
}

static bool run_in_directory(const Invocation *invocation, const char *uri, JsonWriter *json,
                             Error *error) {
    MaintenanceCall call = invocation->call;
    bool ok = store_open(uri, invocation->call.store->interrupt, &call.store, error) &&
              run_or_skip(invocation->function, &call, json, error);
    store_close(call.store);
    return ok;
}

// Only what ends a query keeps the other tables from their turn.
static bool report_table(Invocation *invocation, const char *uri, JsonWriter *json, Error *error) {
    json_begin_object(json, NULL);
    json_put_text(json, "uri", uri);
    progress_report(invocation->call.store->interrupt, "table %zu (%s)", invocation->tables + 1,
                    uri);
    invocation->tables++;
    if (!run_in_directory(invocation, uri, json, error)) {
        if (error_ends_query(error))
            return false;
        advice_add(error, NULL);
        if (!text_starts_with(error->message, uri))
            fail_within(error, "%s", uri);
        buffer_printf(&invocation->failures, "\n%s", error->message);
        invocation->failed++;
    }
    json_end_object(json);
    return buffer_check(&invocation->failures, error);
}

static bool run_for_directory(Invocation *invocation, JsonWriter *json, Error *error) {
    Discovery discovery = {.store = invocation->call.store};
    Clones clones = {discovery.store};
    invocation->call.clones = &clones;
    const char *key;
    bool ok;
    json_begin_array(json, "tables");
    while ((ok = discovery_next(&discovery, &key, error)) && key) {
        const char *uri = uri_join(discovery.store->uri, key, &invocation->memory);
        ok = uri ? report_table(invocation, uri, json, error) : fail_no_memory(error);
        if (!ok)
            break;
    }
    json_end_array(json);
    json_put_unsigned(json, "failed", invocation->failed);
    invocation->call.clones = NULL;
    clones_free(&clones);
    discovery_free(&discovery);
    return ok;
}

static bool run(Invocation *invocation, Buffer *result, Error *error) {
    JsonWriter json = {result};
    json_begin_object(&json, NULL);
    if (!(invocation->recursive
              ? run_for_directory(invocation, &json, error)
              : run_for_table(invocation->function, &invocation->call, &json, error)))
        return false;
    json_end_object(&json);
    return buffer_check(result, error);
}

static void give_outcome(sqlite3_context *context, Invocation *invocation, Bytes result) {
    if (!invocation->failed) {
        sqlite3_result_text64(context, (const char *)result.data, result.size, SQLITE_TRANSIENT,
                              SQLITE_UTF8);
        return;
    }
    const char *failures = buffer_text(&invocation->failures);
    const char *message =
        failures ? arena_printf(&invocation->memory,
                                "%s failed for %zu of %zu tables, and finished the rest:%s",
                                invocation->function->name, invocation->failed, invocation->tables,
                                failures)
                 : NULL;
    if (message)
        sqlite3_result_error(context, message, -1);
    else
        sqlite3_result_error_nomem(context);
}

static void call_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const Binding *binding = sqlite3_user_data(context);
    const Maintenance *function = binding->function;
    Invocation invocation = {function, .call.registry = binding->registry};
    ProgressLog progress;
    Interrupt interrupt =
        host_interrupt_with_progress(binding->registry->db, function->name, &progress);
    Buffer result = {0};
    Error error;
    if (power_require(function->power, function->name, &error) &&
        (!function->also_deletes || power_require(POWER_DELETE, function->name, &error)) &&
        function_check_may_write(binding->registry, function->name, &error) &&
        (read_arguments(&invocation, (size_t)count, arguments, &error) ||
         fail_within(&error, "%s", function->name)) &&
        store_open(invocation.uri, interrupt, &invocation.call.store, &error) &&
        run(&invocation, &result, &error)) {
        give_outcome(context, &invocation, buffer_bytes(&result));
    } else {
        advice_add(&error, NULL);
        host_fail_function(context, &error);
    }
    buffer_free(&result);
    buffer_free(&invocation.failures);
    store_close(invocation.call.store);
    arena_free(&invocation.memory);
}

static void free_binding(void *pointer) {
    Binding *binding = pointer;
    registry_release(binding->registry);
    free(binding);
}

int maintenance_register(Registry *registry, const Maintenance *function) {
    Binding *binding = malloc(sizeof *binding);
    if (!binding)
        return SQLITE_NOMEM;
    *binding = (Binding){registry_retain(registry), function};
    // SQLite frees the binding also when the call fails.
    return sqlite3_create_function_v2(registry->db, function->name, -1,
                                      SQLITE_UTF8 | SQLITE_DIRECTONLY, binding, call_function, NULL,
                                      NULL, free_binding);
}
