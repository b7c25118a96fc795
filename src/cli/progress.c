#include "cli/progress.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cli/cli.h"

#define REDRAW_SECONDS 0.2
#define CLEAR_LINE "\r\033[K"

enum { BAR_WIDTH = 24 };

static const int interrupts[] = {SIGINT, SIGTERM};

static void exit_now(int number) {
    static const char message[] = "railweave: interrupted\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    (void)number;
    _exit(RW_EXIT_BAD_NEWS);
}

void rw_exit_on_interrupt(void) {
    for (size_t i = 0; i < RW_LENGTH(interrupts); i++)
        (void)signal(interrupts[i], exit_now);
}

static double wall_seconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Blocked signals stay pending, so no handler and no global flag is needed. */
rw_progress rw_progress_begin(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < RW_LENGTH(interrupts); i++)
        sigaddset(&blocked, interrupts[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    double now = wall_seconds();
    return (rw_progress){now, now, 0, isatty(STDERR_FILENO), false};
}

static bool is_interrupted(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < RW_LENGTH(interrupts); i++)
        if (sigismember(&pending, interrupts[i]) == 1)
            return true;
    return false;
}

static void draw(rw_time now, double share_done, double elapsed) {
    char line[128] = CLEAR_LINE "[";
    for (int i = 0; i < BAR_WIDTH; i++)
        rw_append(line, sizeof line, i < (int)(share_done * BAR_WIDTH) ? "#" : ".");
    rw_append(line, sizeof line, "] %3d%%  at %s", (int)(100 * share_done),
              rw_spell_time(now).text);
    if (share_done > 0) {
        double left = elapsed * (1 - share_done) / share_done;
        double unit = left < 100 ? 1 : left < 6000 ? 60 : 3600;
        rw_append(line, sizeof line, ", about %.0f %s left", RW_MAX(left / unit, 1),
                  left < 100    ? "s"
                  : left < 6000 ? "min"
                                : "h");
    }
    fputs(line, stderr);
}

bool rw_progress_report(void *context, rw_time now, double share_done) {
    rw_progress *progress = context;
    double wall = wall_seconds();
    if (share_done < progress->share_done - 0.5) /* A further run has begun. */
        progress->began = wall;
    progress->share_done = share_done;
    if (progress->on_terminal && wall - progress->drawn >= REDRAW_SECONDS) {
        draw(now, share_done, wall - progress->began);
        progress->drawn = wall;
        progress->visible = true;
    }
    return !is_interrupted();
}

void rw_progress_end(rw_progress *progress) {
    if (progress->visible)
        fputs(CLEAR_LINE, stderr);
    progress->visible = false;
}
