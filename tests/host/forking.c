// forking LIBRARY SQL...
//
// Runs each SQL in a process that is forked from the one before, which then only waits. It fails if
// any leaves a thread behind.
#include "host.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        host_die("forking", "cannot list the threads");
    size_t count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

// The kernel lists a thread for a moment after it was joined.
static void expect_threads(size_t count, const char *sql) {
    for (int tries = 0; count_threads() > count; tries++) {
        if (tries == 1000)
            host_die(sql, "left a thread behind");
        usleep(1000);
    }
}

static void *count_others(void *count) {
    *(size_t *)count = count_threads() - 1;
    return NULL;
}

// ThreadSanitizer starts a thread of its own beside the first one, so this counts from inside one.
static size_t resting_threads(void) {
    size_t count;
    pthread_t thread;
    if (pthread_create(&thread, NULL, count_others, &count) != 0 || pthread_join(thread, NULL) != 0)
        host_die("forking", "cannot start a thread");
    return count;
}

int main(int count, char **arguments) {
    if (count < 3)
        host_die("usage", "forking LIBRARY SQL...");
    sqlite3 *db = host_connect(arguments[1]);
    for (int i = 2; i < count; i++) {
        pid_t child = i > 2 ? fork() : 0;
        int status;
        if (child < 0 || (child && waitpid(child, &status, 0) != child))
            host_die("forking", "cannot fork");
        if (child)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
        size_t resting = resting_threads();
        host_run(db, arguments[i]);
        expect_threads(resting, arguments[i]);
    }
    host_disconnect(db);
    return 0;
}
