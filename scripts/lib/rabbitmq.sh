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

# The same for RabbitMQ 4.3. Debian 12 has no Erlang that is new enough, so that is conda-forge's.
unpack_rabbitmq_4_3() {
    command -v micromamba >/dev/null || die "RabbitMQ 4.3 needs micromamba, to get Erlang 29"
    local folder=$downloads/rabbitmq-server-forky
    unpack_package rabbitmq-server forky
    rabbitmq_sbin=$(echo "$folder"/usr/lib/rabbitmq/lib/rabbitmq_server-4.3.*/sbin)
    [[ -d $rabbitmq_sbin ]] || die "Debian's forky no longer has RabbitMQ 4.3"
    # scripts/lib/broker.py looks for it there.
    [[ -x $rabbitmq_sbin/../erlang/bin/erl ]] || quietly micromamba create --yes --quiet \
        --prefix "${rabbitmq_sbin%/*}/erlang" --channel conda-forge erlang=29
}
