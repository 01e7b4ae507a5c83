# shellcheck shell=bash disable=SC2034,SC2154
# Gets Debian's RabbitMQ. It is unpacked and not installed, since installing it would start a
# service that listens on every interface.

# Sets `rabbitmq_sbin`.
unpack_rabbitmq() {
    install_packages python3 python3-cryptography erlang-{base,crypto,eldap,inets,mnesia,os-mon} \
        erlang-{parsetools,public-key,runtime-tools,ssl,syntax-tools,tools,xmerl}
    local folder=$downloads/rabbitmq-server
    if [[ ! -f $folder/complete ]]; then
        say "unpacking Debian's rabbitmq-server"
        rm -rf "$folder"
        mkdir -p "$folder"
        quietly private_apt "$folder/apt" apt-get update
        (cd "$folder" && quietly private_apt "$folder/apt" apt-get download rabbitmq-server)
        dpkg-deb --extract "$folder"/rabbitmq-server_*.deb "$folder"
        rm -rf "$folder/apt" "$folder"/*.deb
        touch "$folder/complete"
    fi
    rabbitmq_sbin=$(echo "$folder"/usr/lib/rabbitmq/lib/rabbitmq_server-*/sbin)
}
