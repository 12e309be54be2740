// Decides when the highest key is worth finding.
#include "memwal/session/rising.h"

#include "memwal/view/highest.h"

enum {
    SHORTEST_RUN = 8,
    ROWS_READ_IN_A_LOOK_UP = 128, // about, by their time
    FEWEST_ROWS_READ = 16384
};

// A search that gives up waits for twice the credit, so searches cost about what look-ups have.
bool rising_count_look_up(Session *session, int64_t key, Error *error) {
    RisingRun *run = &session->rising;
    run->length = key > run->last_key ? run->length + 1 : 0;
    run->last_key = key;
    run->credit += ROWS_READ_IN_A_LOOK_UP;
    bool reads = run->credit >= size_max(2 * run->spent_in_vain, FEWEST_ROWS_READ);
    if (run->length < SHORTEST_RUN || (run->length % SHORTEST_RUN != 0 && !reads))
        return true;
    uint64_t most_rows = reads ? run->credit : 0;
    int64_t highest;
    Reading *reading = session_read(session, VIEW_MERGED, NULL, error);
    // What the look-ups did not need cannot fail them.
    if (!reading || !view_find_highest_key(&reading->view, most_rows, &highest, error)) {
        if (error_ends_query(error))
            return false;
        highest = INT64_MAX;
    }
    if (reads) {
        run->credit = 0;
        run->spent_in_vain = highest == INT64_MAX ? most_rows : 0;
    }
    if (reading)
        reading->ceiling = (KeyCeiling){writer_mark(session->writer),
                                        writer_pending_revision(session->writer), highest};
    return true;
}
