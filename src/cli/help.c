#include "cli/help.h"

const char help_run[] =
    "tarry run\n"
    "  Runs the agent in the foreground. SIGTERM stops it, and SIGHUP reloads its configuration.\n"
    "  Example: tarry run -c ./tarry.conf\n";

const char help_send[] =
    "tarry send [FLAGS] [BODY]\n"
    "  Stores a message on flash, and prints its id. The agent then publishes it.\n"
    "  If you give no BODY, it is read from standard input.\n"
    "  -d, --delay DURATION     Deliver it after this time, such as 250ms, 5s, 1h30m or 2d.\n"
    "      --at TIME            Deliver it at this time, such as 2030-06-01T06:00:00Z.\n"
    "  -k, --key KEY            Use this routing key.\n"
    "      --id ID              Use this id in place of a random one.\n"
    "      --type NAME          Set its type. A command runs the [command NAME] section.\n"
    "  -H, --header NAME=VALUE  Add a header. You can give this flag several times.\n"
    "      --content-type TYPE  Set its content type.\n"
    "      --content-encoding NAME\n"
    "                           Say how the body is encoded, such as gzip.\n"
#if TARRY_WITH_BATCHES
    "      --batch DURATION     Let it wait this long, to travel as one line of a batch.\n"
#endif
    "      --priority PRIORITY  Send it with the priority high, normal or low.\n"
    "      --expire DURATION    Drop it if it is still waiting this long after it is due.\n"
    "      --command            Send it to the command exchange.\n"
    "      --hold               Deliver the command at once. The agent that receives it\n"
    "                           keeps it on flash, and runs it when it is due.\n"
    "      --lines              Send each line of standard input as a message.\n"
#if TARRY_WITH_OFFICE
    "      --wait DURATION      Send the command with no agent, and print the answers.\n"
    "                           Exit 1 if it fails on a device, 75 if an answer is\n"
    "                           missing after this time, and 67 if no device has the key.\n"
    "      --devices FILE       With --wait, expect an answer from each device that has\n"
    "                           the key in this list, and name those that give none.\n"
    "      --json               With --wait, print each answer as JSON.\n"
    "  Example: tarry send --command -k pump-7 --type open-valve --wait 1m 40%\n"
#endif
    "  Example: tarry send -d 90s -k boiler.temperature 71.5\n";

const char help_listen[] =
    "tarry listen [FLAGS]\n"
    "  Prints messages as the broker delivers them, with the delay that each asked for\n"
    "  and the delay that was measured. Each reading of a batch gets a line of its own.\n"
    "  It reconnects if the link drops, and misses what arrives meanwhile.\n"
    "  -k, --key KEY            Show only the messages that match this key.\n"
    "      --count N            End after N lines.\n"
    "      --timeout DURATION   End after this time. Exit 75 if --count is not reached.\n"
    "      --command            Listen to the command exchange.\n"
    "      --json               Print JSON, with the times, the headers and whole bodies.\n"
    "  Example: tarry listen -k 'boiler.#' --count 1 --timeout 1m\n";

const char help_cancel[] =
    "tarry cancel ID\n"
    "  Removes a message that has not left this device yet.\n"
    "tarry cancel --remote [--command] [--key KEY] [--remember DURATION] ID\n"
    "  Tells the receiving agent to drop a command. Give the same --command and --key\n"
    "  that the command was sent with. The agent keeps the cancel until the command\n"
    "  comes, or with --remember for that long. It takes --wait, --devices and --json\n"
    "  as send does.\n"
    "  Example: tarry cancel --remote --command -k pump-7 valve-1\n";

const char help_list[] =
    "tarry list [--json]\n"
    "  Lists the messages and commands that wait on this device, with their due times.\n"
    "  It also lists the commands that have failed.\n"
    "  Example: tarry list | less\n";

const char help_status[] =
#if TARRY_WITH_METRICS
    "tarry status [--json | --prometheus]\n"
#else
    "tarry status [--json]\n"
#endif
    "  Shows the state of the link, the spool, the clock, commands and schedules,\n"
    "  and the last error.\n"
    "  Example: tarry status --json | jq .pending\n";

const char help_check[] =
    "tarry check\n"
    "  Tests each step, from the configuration to a delayed round trip, and says\n"
    "  how to fix the first that fails.\n"
    "  Example: sudo -u tarry tarry check\n";

const char help_unpark[] =
    "tarry unpark [--command]\n"
    "  Publishes parked messages again. The broker parks a message when no queue\n"
    "  is bound for its key. With --command it does that for parked commands.\n"
    "  Example: tarry unpark -c admin.conf\n";

const char help_setup[] =
    "tarry setup [--devices FILE] [--print [--operator USER] | --prune]\n"
    "  Declares the telemetry and command exchanges on the broker, each with its\n"
    "  ladder, which is the set of queues that delays messages. It also declares the\n"
    "  history, from which tarry fleet and tarry results answer.\n"
    "      --devices FILE       Also declare a command queue for each id in FILE. If\n"
    "                           it is CSV with a column groups, bind those groups.\n"
    "      --print              Leave the broker alone, and print RabbitMQ definitions.\n"
    "                           With --devices they include each device's permissions.\n"
    "      --operator USER      Include the permissions with which USER can command\n"
    "                           the fleet and watch it.\n"
    "      --prune              First delete the empty wait queues that are not needed\n"
    "                           with the configured resolution and max_delay.\n"
    "  Example: tarry setup --devices devices.txt\n";

const char help_reload[] =
    "tarry reload\n"
    "  Has the agent read its configuration and its secrets again, and says whether\n"
    "  it has taken them. If they are bad, the agent keeps the old ones.\n"
    "  Example: sudo tarry reload\n";

const char help_push[] =
    "tarry push -k KEY [FLAGS]\n"
    "  Changes the settings or secrets of a device or a group, and prints the push's id.\n"
    "  Each device tries the change, and goes back by itself if it does not work.\n"
    "  -k, --key KEY            Send it to this device's id, or to this group's key.\n"
    "      --settings FILE      Lay these settings over the device's own file, in\n"
    "                           place of any that were pushed before.\n"
    "      --ca FILE            Trust these CAs.\n"
    "      --cert FILE          Use this client certificate. See tarry csr.\n"
    "      --password-file FILE Use this password. It passes through the broker.\n"
    "      --spare              Only keep the password, for when the broker refuses\n"
    "                           the present one.\n"
    "      --reset              Drop all that was pushed before.\n"
    "      --wait DURATION      Print the answers. Exit 1 if a device has not applied\n"
    "                           the push, and 75 if none has answered in this time.\n"
    "      --id ID              Name the push. Health messages show this name.\n"
    "  It takes --delay, --at, --hold, --expire, --devices and --json as send does.\n"
    "  Example: tarry push -k pump-7 --settings fast.conf --wait 15m\n";

const char help_csr[] =
    "tarry csr -k ID [--wait DURATION]\n"
    "  Has a device make a new key, and prints the signing request for it. The key\n"
    "  never leaves the device. Send the signed certificate with tarry push.\n"
    "  It waits 2m for the answer, unless you give another time.\n"
    "  Example: tarry csr -k pump-7 >pump-7.csr\n";

const char help_fleet[] =
    "tarry fleet [FLAGS]\n"
    "  Shows when each device was last heard, and what its last health message said.\n"
    "  The devices that are silent come last.\n"
    "      --devices FILE       Show the devices of this list, even those never heard.\n"
    "  -k, --key KEY            Show only this id or group of that list.\n"
    "      --since DURATION     Read only this much of the history. A device that is\n"
    "                           not in that counts as silent.\n"
    "      --silent DURATION    Call a device silent after this long, and not after\n"
    "                           twice the interval of its health messages.\n"
    "      --json               Print one JSON object for each device.\n"
    "      --prometheus         Print metrics in Prometheus's text format.\n"
    "  Example: tarry fleet --devices devices.csv\n";

const char help_results[] =
    "tarry results [FLAGS]\n"
    "  Shows what has become of commands, from the history on the broker.\n"
    "  -k, --key KEY            Show only this device, or with --devices this group.\n"
    "      --devices FILE       Show only the devices of this list.\n"
    "      --id ID              Show only the command with this id.\n"
    "      --since DURATION     Show only the answers that have arrived in this time.\n"
    "      --json               Print one JSON object for each answer.\n"
    "  Example: tarry results -k pump-7 --since 12h\n";

const char help_configuration[] =
    "The configuration is the file that -c FILE or $TARRY_CONFIG names. Otherwise it is\n"
    "~/.config/tarry/tarry.conf if that exists and you are not root, or else\n"
    "/etc/tarry/tarry.conf.\n";
