/* hand_over DESCRIPTOR COMMAND...
 *
 * The recipe of a local job. It has a worker run the command's job (see workers.py), and exits with that job's status.
 * It is written in C because starting Python is the cost that it is there to save.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    WORD_COUNT = 3, /* the command ends in the stage, --plan=... and --output=... */
    COULD_NOT_START = 126,
    KILLED = 137,
};

/* Sends the words, each with its closing NUL, along with the two descriptors. */
static int send_request(int workers, char **words, int reply, int messages) {
    struct iovec parts[WORD_COUNT];
    for (int i = 0; i < WORD_COUNT; i++)
        parts[i] = (struct iovec){words[i], strlen(words[i]) + 1};

    int descriptors[] = {reply, messages};
    union {
        struct cmsghdr for_alignment;
        char bytes[CMSG_SPACE(sizeof descriptors)];
    } control = {0};
    struct msghdr request = {
        .msg_iov = parts, .msg_iovlen = WORD_COUNT, .msg_control = control.bytes, .msg_controllen = sizeof control.bytes};
    struct cmsghdr *header = CMSG_FIRSTHDR(&request);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof descriptors);
    memcpy(CMSG_DATA(header), descriptors, sizeof descriptors);
    return sendmsg(workers, &request, 0) < 0 ? -1 : 0;
}

int main(int count, char **arguments) {
    if (count < 2 + WORD_COUNT) {
        fputs("usage: hand_over DESCRIPTOR COMMAND...\n", stderr);
        return 2;
    }
    int workers = atoi(arguments[1]), kind, reply[2];
    socklen_t size = sizeof kind;
    if (getsockopt(workers, SOL_SOCKET, SO_TYPE, &kind, &size) < 0) {
        /* The descriptor did not reach us, as when the user's own SHELL sends recipes elsewhere. */
        execv(arguments[2], arguments + 2);
        perror(arguments[2]);
        return COULD_NOT_START;
    }
    if (pipe(reply) < 0 || send_request(workers, arguments + count - WORD_COUNT, reply[1], STDERR_FILENO) < 0)
        return COULD_NOT_START;

    /* Now only the worker holds the writing end, so the pipe closes if it dies. */
    close(reply[1]);
    unsigned char status;
    return read(reply[0], &status, 1) == 1 ? status : KILLED;
}
