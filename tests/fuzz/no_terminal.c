/* For messages.c: the user's terminal and streams, as if berm were in the background. */
#include <unistd.h>

#include "fuzz.h"
#include "stdio/streams.h"
#include "stdio/terminal.h"

int terminal_open(struct terminal *terminal, struct loop *loop) {
    terminal->loop = loop;
    return 0;
}

bool terminal_modes(const struct terminal *terminal, struct termios *modes, struct winsize *size) {
    return (void)terminal, (void)modes, (void)size, false;
}

int terminal_attach(struct terminal *terminal, int master, const struct mask *mask) {
    (void)mask;
    REQUIRE(terminal->present);
    return close(master);
}

bool terminal_in_foreground(const struct terminal *terminal) {
    return (void)terminal, false;
}

bool terminal_has_hung_up(const struct terminal *terminal) {
    return (void)terminal, false;
}

bool terminal_take(struct terminal *terminal) {
    return (void)terminal, false;
}

void terminal_release(struct terminal *terminal) {
    (void)terminal;
}

void terminal_resize(const struct terminal *terminal) {
    (void)terminal;
}

bool terminal_was_typed(const struct terminal *terminal, int signal) {
    return (void)terminal, (void)signal, false;
}

int streams_open(struct streams *streams, const struct streams_setup *setup,
                 struct channel_fds *fds) {
    return (void)streams, (void)setup, (void)fds, 0;
}
