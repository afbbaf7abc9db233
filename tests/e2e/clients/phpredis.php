<?php
// phpredis has no failover logic of its own: the application asks again after an error.
$sentinel = new RedisSentinel("127.0.0.1", (int) explode(",", getenv("SUPERVISORS"))[0]);
if (!$sentinel->ckquorum("main") || $sentinel->master("main")["name"] !== "main" || count($sentinel->masters()) !== 1
    || count($sentinel->slaves("main")) !== 2 || count($sentinel->sentinels("main")) !== 2) {
    exit("the supervisor's view of the group is wrong\n");
}

while (true) {
    try {
        [$host, $port] = $sentinel->getMasterAddrByName("main");
        $client = new Redis();
        $client->connect($host, (int) $port);
        while ($client->incr("counter")) {
            usleep(20000);
        }
    } catch (RedisException $error) {
        error_log($error->getMessage());
    }
    usleep(20000);
}
