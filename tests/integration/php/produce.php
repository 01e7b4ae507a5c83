<?php
// Usage: produce.php URL KEY DELAY_MS BODY
// A producer that makes one queue for each key and delay, and knows nothing of tarry.
require __DIR__ . '/connect.php';

[, , $key, $delay, $body] = $argv;
$queue = "delay-waiting-queue-$key-$delay";
$channel->exchange_declare('delay-exchange', 'direct', false, true, false);
$channel->queue_declare($queue, false, true, false, false, false, new PhpAmqpLib\Wire\AMQPTable([
    'x-message-ttl' => (int) $delay,
    'x-dead-letter-exchange' => 'work-exchange',
    'x-dead-letter-routing-key' => $key,
    'x-expires' => (int) (1.1 * $delay + 1000),
]));
$channel->queue_bind($queue, 'delay-exchange', $queue);
$channel->basic_publish(new PhpAmqpLib\Message\AMQPMessage($body), 'delay-exchange', $queue);
$connection->close();
