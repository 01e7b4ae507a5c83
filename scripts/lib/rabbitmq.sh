# shellcheck shell=bash disable=SC2034,SC2154
# Gets Debian's RabbitMQ. It is unpacked and not installed, since installing it would start a
# service that listens on every interface.

# Sets `rabbitmq_sbin`.
unpack_rabbitmq() {
    install_packages python3 python3-cryptography erlang-{base,crypto,eldap,inets,mnesia,os-mon} \
        erlang-{parsetools,public-key,runtime-tools,ssl,syntax-tools,tools,xmerl}
    unpack_package rabbitmq-server
    rabbitmq_sbin=$(echo "$downloads"/rabbitmq-server/usr/lib/rabbitmq/lib/rabbitmq_server-*/sbin)
}
