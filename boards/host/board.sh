# shellcheck shell=bash disable=SC2034
# The build machine itself.
packages=()
emulator=()
family=host
service=systemd
deb_architecture=$(dpkg --print-architecture)
