/* How far a connection has come. */
#ifndef TARRY_LINK_STAGE_H
#define TARRY_LINK_STAGE_H

enum link_stage {
    LINK_DNS,
    LINK_TCP,
    LINK_PROXY,
    LINK_TLS,
    LINK_LOGIN,
};

#endif
