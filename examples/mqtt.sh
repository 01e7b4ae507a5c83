#!/bin/sh
# Usage: mqtt.sh KEY MOSQUITTO_SUB_ARGUMENTS
# Forwards a local MQTT topic whose payloads have one line each.
key=$1
shift
mosquitto_sub --qos 1 "$@" | tarry send --lines --key "$key"
