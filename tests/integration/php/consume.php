<?php
// Usage: consume.php URL COUNT
// Prints "ready", and then the key, body and arrival time of each message as JSON.
require __DIR__ . '/connect.php';

$print = function ($message) {
    echo json_encode([$message->getRoutingKey(), $message->body, microtime(true) * 1000]), "\n";
};
$channel->basic_consume('working-queue', '', false, true, false, false, $print);
echo "ready\n";
for ($left = (int) $argv[2]; $left > 0; $left--) {
    $channel->wait(null, false, 60);
}
$connection->close();
