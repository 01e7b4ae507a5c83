# shellcheck shell=bash disable=SC2154

# Puts Debian's mosquitto on the PATH.
unpack_mosquitto() {
    unpack_package mosquitto
    install_packages mosquitto-clients libdlt2 libwrap0
    install_packages "$(apt-cache depends mosquitto | grep -o 'libwebsockets[0-9t]*' | sed -n 1p)"
    PATH=$PATH:$downloads/mosquitto/usr/sbin
}
