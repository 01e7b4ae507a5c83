<?php
// Usage: producer.php PORT CA_FILE VHOST USER PASSWORD COUNT
// Delays each message by declaring and binding its queue, and waits for each confirm.
require 'PhpAmqpLib/autoload.php';

[, $port, $ca, $vhost, $user, $password, $count] = $argv;
$connection = new PhpAmqpLib\Connection\AMQPSSLConnection(
    'localhost', $port, $user, $password, $vhost, ['cafile' => $ca]);
$channel = $connection->channel();
$channel->confirm_select();
$channel->exchange_declare('delay-exchange', 'direct', false, true, false);
for ($delay = 60000; $delay < 60000 + $count; $delay++) {
    $queue = "delay-waiting-queue-bench-$delay";
    $channel->queue_declare($queue, false, true, false, false, false, new PhpAmqpLib\Wire\AMQPTable([
        'x-message-ttl' => $delay,
        'x-dead-letter-exchange' => 'telemetry',
        'x-dead-letter-routing-key' => 'bench',
        'x-expires' => (int) (1.1 * $delay + 1000),
    ]));
    $channel->queue_bind($queue, 'delay-exchange', $queue);
    $message = new PhpAmqpLib\Message\AMQPMessage(str_repeat('x', 200), ['delivery_mode' => 2]);
    $channel->basic_publish($message, 'delay-exchange', $queue);
    $channel->wait_for_pending_acks();
}
$connection->close();
