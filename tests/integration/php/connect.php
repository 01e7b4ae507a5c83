<?php
// A channel to the URL in the first argument, with the destination and its queue declared.
require 'PhpAmqpLib/autoload.php';

$url = parse_url($argv[1]);
$connection = new PhpAmqpLib\Connection\AMQPStreamConnection(
    $url['host'], $url['port'], $url['user'], $url['pass'], substr($url['path'], 1));
$channel = $connection->channel();
$channel->exchange_declare('work-exchange', 'direct', false, true, false);
$channel->queue_declare('working-queue', false, true, false, false);
foreach (['', 'mail', 'a.b'] as $key) {
    $channel->queue_bind('working-queue', 'work-exchange', $key);
}
