<?php
// A back end for tarry's commands, on php-amqplib. docs/wire-format.md has the format.
//
// AMQP_URL names the broker, like amqps://office:secret@broker.example/plant.
// Usage: office.php DEVICE send TYPE BODY DELAY_MS    the broker does the waiting
//        office.php DEVICE hold TYPE BODY DELAY_MS    the device does
//        office.php DEVICE cancel ID
// It prints the device's answers until the command has ended, or a cancel has been answered.
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPSSLConnection;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

[, $device, $action] = $argv;
$url = array_map('rawurldecode', parse_url(getenv('AMQP_URL')));
$tls = $url['scheme'] === 'amqps';
$connection = new AMQPSSLConnection(
    $url['host'], $url['port'] ?? ($tls ? 5671 : 5672), $url['user'], $url['pass'],
    substr($url['path'] ?? '', 1) ?: '/', $tls ? ['verify_peer' => true] : [], [],
    $tls ? 'ssl' : null);
$channel = $connection->channel();
$channel->confirm_select();
$channel->set_nack_handler(fn () => throw new RuntimeException('the broker has refused it'));

// Durable, so that results wait while the back end is down.
$queue = "{$url['user']}.results.$device";
$channel->queue_declare($queue, false, true, false, false);
$channel->queue_bind($queue, 'telemetry', "$device.result");

$properties = ['delivery_mode' => 2, 'user_id' => $url['user']];
if ($action === 'cancel') {
    [$id, $body] = [$argv[3], ''];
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
$channel->wait_for_pending_acks();

$waiting = true;
$show = function (AMQPMessage $result) use ($id, &$waiting) {
    echo $result->body, "\n";
    $result->ack();
    $answer = json_decode($result->body, true);
    $waiting = $waiting && ($answer['id'] !== $id || $answer['status'] === 'held');
};
$channel->basic_consume($queue, '', false, false, false, false, $show);
while ($waiting) {
    $channel->wait();
}
$connection->close();
