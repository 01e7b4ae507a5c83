<?php
// A back end for tarry's commands, on php-amqplib. docs/wire-format.md has the format.
//
// AMQP_URL names the broker, like amqps://office:secret@broker.example/plant. AMQP_CA_FILE names the
// certificate of a private CA. AMQP_TIMEOUT is how many seconds an answer may be late, 60 by default.
// Usage: office.php DEVICE send TYPE BODY DELAY_MS    the broker does the waiting
//        office.php DEVICE hold TYPE BODY DELAY_MS    the device does
//        office.php DEVICE cancel ID
// It prints the device's answers until the command has ended, or a cancel has been answered. It
// exits 0 if that has worked, 1 if it has not, and 75 if no answer comes in time.
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPSSLConnection;
use PhpAmqpLib\Exception\AMQPTimeoutException;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

[, $device, $action] = $argv;
$url = array_map('rawurldecode', parse_url(getenv('AMQP_URL')));
$tls = $url['scheme'] === 'amqps';
$verify = ['verify_peer' => true] + array_filter(['cafile' => getenv('AMQP_CA_FILE')]);
$timeout = (float) (getenv('AMQP_TIMEOUT') ?: 60);
$connection = new AMQPSSLConnection(
    $url['host'], $url['port'] ?? ($tls ? 5671 : 5672), $url['user'], $url['pass'],
    substr($url['path'] ?? '', 1) ?: '/', $tls ? $verify : [],
    ['channel_rpc_timeout' => 30, 'read_write_timeout' => 30], $tls ? 'ssl' : null);
$channel = $connection->channel();
$channel->confirm_select();
$channel->set_nack_handler(fn () => throw new RuntimeException('the broker has refused it'));

// Callers that shared a queue would take each other's results, so each has its own. It ends with the
// connection, and `tarry results` has what comes after that.
$queue = "{$url['user']}.results." . bin2hex(random_bytes(16));
$channel->queue_declare($queue, false, false, true, false);
$channel->queue_bind($queue, 'telemetry', "$device.result");

$properties = ['delivery_mode' => 2, 'user_id' => $url['user']];
if ($action === 'cancel') {
    [$id, $body, $delay] = [$argv[3], '', 0];
    $headers = ['tarry-cancel' => $id];
} else {
    [, , , $type, $body, $delay] = $argv;
    $id = bin2hex(random_bytes(16));
    $properties += ['message_id' => $id, 'type' => $type];
    // As text, which also works where PHP's integers have 32 bits.
    $headers = ['tarry-due' => sprintf('%.0f', ceil(microtime(true) * 1000) + $delay)];
    if ($action === 'hold') {
        $headers['tarry-hold'] = 1;
    } else {
        foreach (array_reverse(str_split($delay)) as $level => $digit) {
            $headers["delay-$level"] = (int) $digit;
        }
    }
}
$message = new AMQPMessage($body, $properties + ['application_headers' => new AMQPTable($headers)]);
$channel->basic_publish($message, 'commands.delay.in', $device);
$channel->wait_for_pending_acks(30);

$status = 'held';
$show = function (AMQPMessage $result) use ($id, &$status) {
    if ($status === 'held' && $result->get('correlation_id') === $id) {
        echo $result->body, "\n";
        $status = json_decode($result->body, true)['status'];
    }
};
$channel->basic_consume($queue, '', false, true, false, false, $show);
$end = microtime(true) + $delay / 1000 + $timeout;
while ($status === 'held' && microtime(true) < $end) {
    try {
        $channel->wait(null, false, 1);
    } catch (AMQPTimeoutException) {
        continue;
    }
}
$connection->close();
if ($status === 'held') {
    fwrite(STDERR, "no result yet; ask later with tarry results --id $id\n");
    exit(75);
}
$wanted = $action === 'cancel' ? ['cancelled', 'remembered'] : ['done', 'started'];
exit(in_array($status, $wanted) ? 0 : 1);
