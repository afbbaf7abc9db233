<?php
require "Predis/Autoloader.php";
Predis\Autoloader::register();

// The default of 0.1 s for a supervisor's answer is too short for a busy test machine.
$sentinels = array_map(fn($port) => "tcp://127.0.0.1:$port?timeout=5", explode(",", getenv("SUPERVISORS")));
$client = new Predis\Client($sentinels, ["replication" => "sentinel", "service" => "main"]);

while (true) {
    try {
        $client->incr("counter");
    } catch (Predis\PredisException $error) {
        error_log($error->getMessage());
    }
    usleep(20000);
}
