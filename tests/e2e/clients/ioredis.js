// With the argument "detector", ioredis also subscribes to +switch-master.
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");

const client = new Redis({
  name: "main",
  sentinels: process.env.SUPERVISORS.split(",").map((port) => ({ host: "127.0.0.1", port: Number(port) })),
  failoverDetector: process.argv[2] === "detector",
});
client.on("error", console.error);

(async () => {
  for (;;) {
    await client.incr("counter").catch(console.error);
    await sleep(20);
  }
})();
