# shellcheck shell=bash disable=SC2154

# Puts Debian's mosquitto on the PATH.
unpack_mosquitto() {
    unpack_package mosquitto
    install_packages mosquitto-clients libdlt2 libwrap0
    PATH=$PATH:$downloads/mosquitto/usr/sbin
}
