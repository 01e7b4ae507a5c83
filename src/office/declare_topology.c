#include "office/declare_topology.h"

#include "delay/ladder.h"

bool declare_topology(struct broker_client *client, const struct topology *topology,
                      struct channel_memory *learnt, struct error *error)
{
    const struct channel_plan plan = {
        .topology = *topology, .may_declare = true, .tries_own_settings = true};
    if (!broker_client_prepare(client, CLIENT_READER, plan, (struct channel_memory){0}, error))
        return false;
    *learnt = *channel_memory(broker_client_channel(client, CLIENT_READER));
    return true;
}

bool inspect_topology(struct broker_client *client, const struct topology *topology,
                      struct channel_memory *learnt, struct error *error)
{
    struct channel *channel = broker_client_channel(client, CLIENT_READER);
    const struct channel_plan plan = {.topology = *topology};
    if (!broker_client_prepare(client, CLIENT_READER, plan, (struct channel_memory){0}, error))
        return false;
    if (topology->destination->scheme == SCHEME_LADDER && !topology->queue) {
        ladder_check_queues(topology->destination, channel_declarer(channel));
        if (!broker_client_prepare_again(client, CLIENT_READER, error))
            return false;
    }
    *learnt = *channel_memory(channel);
    return true;
}
