// The argument is the version of RESP.
const { setTimeout: sleep } = require("node:timers/promises");
const { createSentinel } = require("redis");

const client = createSentinel({
  name: "main",
  sentinelRootNodes: process.env.SUPERVISORS.split(",").map((port) => ({ host: "127.0.0.1", port: Number(port) })),
  RESP: Number(process.argv[2]),
});
client.on("error", console.error);

(async () => {
  await client.connect();
  for (;;) {
    await client.incr("counter").catch(console.error);
    await sleep(20);
  }
})();
