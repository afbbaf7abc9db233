# The name by which clients ask for the primary.
group: main

# A Secret of yours with the keys data-password and picket-password. By default it has the release's name.
secret: ""

clusterDomain: cluster.local
imagePullSecrets: []

# Each kind of pod is spread evenly over this label of the nodes. ScheduleAnyway also works on nodes that lack it;
# DoNotSchedule leaves a pod pending rather than put it in a fuller zone.
zoneLabel: topology.kubernetes.io/zone
whenZonesAreUneven: ScheduleAnyway

picket:
  # By default picket:<the chart's appVersion>.
  image: ""
  # The quorum is a majority of these.
  replicas: 3
  downAfterMilliseconds: 5000
  # More lines for sentinel.conf.
  config: ""
  # More Secrets, each mounted at /etc/picket/<its name>, as for a webhook's URL.
  extraSecrets: []
  # The state is small. The rest is for salvaged writes, of which up to 1 GB is kept.
  storage: 2Gi
  storageClass: ""
  resources:
    requests: {cpu: 50m, memory: 32Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

data:
  # Any image with a shell, and valkey-server and valkey-cli or redis-server and redis-cli.
  image: valkey/valkey:9
  # Pods in all: the primary and its replicas.
  replicas: 3
  # More lines for the server's file.
  config: ""
  # How long a starting pod waits for the primary, or for a failover away from itself. Keep it above down-after.
  startWaitSeconds: 60
  # How long a stopping primary tries to switch over. The server then has 30 s more to write its files.
  stopWaitSeconds: 30
  storage: 8Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
