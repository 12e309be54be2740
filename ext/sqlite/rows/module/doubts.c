// Ends a plan's text with the terms in doubt, and with what the statement's SQL has said of them.
#include "sqlite/rows/module/doubts.h"

#include "sqlite/rows/in_terms.h"

#define DOUBT_MARK '~'
#define NOT_YET_READ '?' // otherwise the digit that running_in_terms gave

static bool has_text_affinity(const Field *field) {
    return value_declared_type(field)[0] == 'T';
}

// A column of REALs has the text 'NaN'.
static bool is_in_doubt(const LanceTable *table, sqlite3_index_info *query, int index) {
    const struct sqlite3_index_constraint *term = &query->aConstraint[index];
    const Schema *columns = &table->table.columns;
    sqlite3_value *literal;
    return term->op == SQLITE_INDEX_CONSTRAINT_EQ && (size_t)term->iColumn < columns->field_count &&
           strchr("TR", value_declared_type(&columns->fields[term->iColumn])[0]) &&
           sqlite3_vtab_rhs_value(query, index, &literal) != SQLITE_OK;
}

void doubts_hide_terms(const LanceTable *table, sqlite3_index_info *query) {
    for (int i = 0; table->table.registry->shuns_doubtful_terms && i < query->nConstraint; i++)
        if (is_in_doubt(table, query, i) && !sqlite3_vtab_in(query, i, -1))
            query->aConstraint[i].usable = false;
}

int doubts_plan(const LanceTable *table, sqlite3_index_info *query) {
    const char *start = (const char[]){DOUBT_MARK, NOT_YET_READ, 0};
    for (int i = 0; query->idxStr && i < query->nConstraint; i++) {
        int argument = query->aConstraintUsage[i].argvIndex - 1;
        if (argument < 0 || !is_in_doubt(table, query, i))
            continue;
        query->idxStr =
            sqlite3_mprintf("%z%s %d %d %d", query->idxStr, start, argument,
                            sqlite3_vtab_in(query, i, -1), query->aConstraint[i].iColumn);
        start = "";
    }
    return query->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static bool read_statement(sqlite3 *db, char *verdict, Error *error) {
    unsigned found = 0;
    int code = running_in_terms(db, &found);
    if (code == SQLITE_NOMEM)
        return fail_no_memory(error);
    if (code == SQLITE_INTERRUPT)
        return fail_as(error, ERROR_INTERRUPTED, "interrupted");
    if (code != SQLITE_OK)
        return fail(error, "cannot read the connection's views: %s", sqlite3_errstr(code));
    *verdict = (char)('0' + found);
    return true;
}

static bool check_value(const Field *field, sqlite3_value *value, unsigned found, Error *error) {
    int type = sqlite3_value_type(value);
    if ((found & IN_OF_ROW_COLLATED) && (has_text_affinity(field) || type == SQLITE_TEXT))
        return fail_as(error, ERROR_WRONG_PLAN,
                       "column \"%s\" may be matched under a COLLATE in (...) IN (SELECT ...), "
                       "where SQLite could lose rows; write + before the column",
                       field->name);
    return !(found & IN_OF_ROW) || (type != SQLITE_INTEGER && type != SQLITE_FLOAT) ||
           !has_text_affinity(field) ||
           fail_as(error, ERROR_WRONG_PLAN,
                   "column \"%s\" is text and may be matched with a number in (...) IN (SELECT "
                   "...), where SQLite could lose rows; write CAST(... AS TEXT) around the number, "
                   "or + before the column",
                   field->name);
}

// The text is our own, and lasts as long as the prepared statement, which a cursor does not.
bool doubts_check(const LanceTable *table, const char *plan, sqlite3_value **arguments,
                  bool *knows_lists, Error *error) {
    char *mark = strchr(plan, DOUBT_MARK);
    if (!mark)
        return true;
    char *verdict = mark + 1;
    for (char *rest = verdict + 1; *rest && *verdict != '0';) {
        sqlite3_value *value = arguments[strtoul(rest, &rest, 10)];
        bool is_list = strtoul(rest, &rest, 10);
        const Field *field = &table->table.columns.fields[strtoul(rest, &rest, 10)];
        if (!is_list && sqlite3_value_frombind(value))
            continue;
        if (*verdict == NOT_YET_READ && !read_statement(table->table.registry->db, verdict, error))
            return false;
        unsigned found = (unsigned)(*verdict - '0');
        if (is_list) {
            *knows_lists &= !(found & IN_UNDER_HOSTS_COLLATION);
        } else if (!check_value(field, value, found, error)) {
            *verdict = NOT_YET_READ; // it may have come from another running statement
            return false;
        }
    }
    return true;
}
