// Runs a command through the shell and collects its output, interruptibly.
#include "store/s3/s3.h"

#include "store/http/shared.h"
#include "util/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

enum {
    POLL_MILLISECONDS = 20
};

typedef struct {
    pid_t id; // 0 once it has been waited for
    int output;
    int status;
} Child;

static bool open_pipe(int ends[2]) {
#ifdef __APPLE__
    return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
#else
    return pipe2(ends, O_CLOEXEC) == 0;
#endif
}

// The child must not eat the host's input, which may be a script. It shares the host's stderr.
static int spawn(const char *command, int output, pid_t *id) {
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    cause = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!cause)
        cause = posix_spawn(id, "/bin/sh", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static void note_exit(Child *child) {
    // A host that reaps every child leaves us no status, and then the output decides.
    pid_t found = waitpid(child->id, &child->status, WNOHANG);
    if (found > 0 || (found < 0 && errno == ECHILD))
        child->id = 0;
}

// Ends with the child and not with the pipe, which an agent that it started may keep open.
static bool collect(Child *child, Interrupt interrupt, Buffer *output, Error *error) {
    int64_t deadline = monotonic_milliseconds() + (int64_t)LIMIT_CREDENTIAL_PROCESS_SECONDS * 1000;
    struct pollfd watched = {.fd = child->output, .events = POLLIN};
    while (interrupt_check(interrupt, error)) {
        if (monotonic_milliseconds() > deadline)
            return fail(error, "no answer in %d seconds", LIMIT_CREDENTIAL_PROCESS_SECONDS);
        if (child->id)
            note_exit(child);
        int wait = !child->id ? 0 : watched.fd < 0 ? 1 : POLL_MILLISECONDS;
        if (poll(&watched, 1, wait) <= 0) {
            if (!child->id)
                return true;
            continue;
        }
        if (!buffer_reserve(output, 4 * KIB))
            return fail_no_memory(error);
        ssize_t got = read(child->output, output->data + output->size, 4 * KIB);
        if (got > 0)
            output->size += (size_t)got;
        else if (got == 0 || errno != EINTR)
            watched.fd = -1;
        if (output->size > LIMIT_SMALL_FILE_BYTES)
            return fail_over_limit(error, "its output is over the limit of %zu bytes",
                                   LIMIT_SMALL_FILE_BYTES);
    }
    return false;
}

bool credential_process_run(const char *command, Interrupt interrupt, Buffer *output,
                            Error *error) {
    int ends[2];
    if (!open_pipe(ends))
        return fail(error, "cannot start: %s", strerror(errno));
    Child child = {.output = ends[0]};
    int cause = spawn(command, ends[1], &child.id);
    close(ends[1]);
    bool ok = cause ? fail(error, "cannot start: %s", strerror(cause))
                    : collect(&child, interrupt, output, error);
    close(ends[0]);
    if (!cause && child.id) {
        kill(child.id, SIGKILL);
        while (waitpid(child.id, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    if (ok && WIFSIGNALED(child.status))
        return fail(error, "ended by signal %d", WTERMSIG(child.status));
    if (ok && WEXITSTATUS(child.status) != 0)
        return fail(error, "failed with exit status %d", WEXITSTATUS(child.status));
    return ok;
}
