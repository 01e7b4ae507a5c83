/* How far a connection has come. */
#ifndef TARRY_NET_STAGE_H
#define TARRY_NET_STAGE_H

enum connect_stage {
    CONNECT_DNS,
    CONNECT_TCP,
    CONNECT_PROXY,
    CONNECT_TLS,
    CONNECT_LOGIN,
};

#endif
