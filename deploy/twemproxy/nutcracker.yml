# Each server's last word is the name of a Picket group. Keys are hashed by that name, so a new address moves none.
main:
  listen: 127.0.0.1:22121
  redis: true
  hash: fnv1a_64
  hash_tag: "{}"
  distribution: ketama
  # Ejecting a server would send its keys to the other groups while it is down.
  auto_eject_hosts: false
  timeout: 1000
  servers:
    - 10.0.1.10:6379:1 shard-1
    - 10.0.2.10:6379:1 shard-2
    - 10.0.3.10:6379:1 shard-3
