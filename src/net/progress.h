/* The result of one step of something that takes several, with waits in between. */
#ifndef TARRY_NET_PROGRESS_H
#define TARRY_NET_PROGRESS_H

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_FAILED,
};

#endif
