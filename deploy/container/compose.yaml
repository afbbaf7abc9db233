# The layout of deploy/two-datacenters on one machine, with Prometheus. See docs/install.md.
name: picket

x-data: &data
  image: valkey/valkey:9
  user: valkey
  restart: unless-stopped
  entrypoint: [sh, /etc/picket/start-data]
  configs:
    - {source: start-data, target: /etc/picket/start-data}
    - {source: redis, target: /etc/picket/redis.conf}
  secrets:
    - {source: redis-password, target: /etc/picket/redis.password}

x-picket: &picket
  image: picket:0.1.0
  build: {context: ../.., dockerfile: deploy/container/Dockerfile}
  restart: unless-stopped
  command: [/etc/picket/sentinel.conf, --sentinel, http-port, "9479", --sentinel, http-bind, 0.0.0.0]
  read_only: true
  cap_drop: [ALL]
  configs:
    - {source: common, target: /etc/picket/common.conf}
    - {source: sentinel-b, target: /etc/picket/sentinel.conf}
  secrets:
    - {source: picket-password, target: /etc/picket/picket.password}
    - {source: redis-password, target: /etc/picket/redis.password}

services:
  data-a:
    <<: *data
    networks: {sites: {ipv4_address: 10.0.1.10}}
    volumes: [data-a:/data]
  data-b1:
    <<: *data
    command: [replicaof 10.0.1.10 6379]
    networks: {sites: {ipv4_address: 10.0.2.10}}
    volumes: [data-b1:/data]
  data-b2:
    <<: *data
    command: [replicaof 10.0.1.10 6379]
    networks: {sites: {ipv4_address: 10.0.2.11}}
    volumes: [data-b2:/data]

  picket-a:
    <<: *picket
    configs:
      - {source: common, target: /etc/picket/common.conf}
      - {source: sentinel-a, target: /etc/picket/sentinel.conf}
    networks: {sites: {ipv4_address: 10.0.1.20}}
    volumes: [picket-a:/var/lib/picket]
  picket-b1:
    <<: *picket
    networks: {sites: {ipv4_address: 10.0.2.20}}
    volumes: [picket-b1:/var/lib/picket]
  picket-b2:
    <<: *picket
    networks: {sites: {ipv4_address: 10.0.2.21}}
    volumes: [picket-b2:/var/lib/picket]

  prometheus:
    image: prom/prometheus:v2.42.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}
      - {source: alerts, target: /etc/prometheus/alerts.yml}
    secrets:
      - {source: picket-password, target: /etc/prometheus/picket.password}
    networks: {sites: {ipv4_address: 10.0.2.30}}
    ports: ["127.0.0.1:9090:9090"]
    volumes: [prometheus:/prometheus]

# One network that covers both sites, because Docker routes nothing between two.
networks:
  sites:
    ipam: {config: [{subnet: 10.0.0.0/22}]}

configs:
  start-data: {file: start-data}
  redis: {file: ../two-datacenters/redis.conf}
  common: {file: ../two-datacenters/common.conf}
  sentinel-a: {file: ../two-datacenters/sentinel-a.conf}
  sentinel-b: {file: ../two-datacenters/sentinel-b.conf}
  prometheus: {file: prometheus.yml}
  alerts: {file: ../monitoring/alerts.yml}

secrets:
  picket-password: {file: secrets/picket.password}
  redis-password: {file: secrets/redis.password}

volumes: {data-a: {}, data-b1: {}, data-b2: {}, picket-a: {}, picket-b1: {}, picket-b2: {}, prometheus: {}}
