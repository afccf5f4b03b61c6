# Required. No image is published: build one with the repository's Dockerfile.
image: ""
command: [lakeward]
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Required. An s3://, gs:// or azblob:// URL, or with lakeClaim the path at which that is mounted.
lake: ""
# The name of a ReadWriteMany PersistentVolumeClaim.
lakeClaim: ""

# Required. The HOST:PORT at which Kafka clients reach the Service.
advertise: ""

etcd:
  # Required. HOST:PORT of each member. The chart installs no etcd.
  endpoints: []
  # The default is /lakeward/NAMESPACE/RELEASE/.
  prefix: ""
  user: ""
  # A Secret with the key "password".
  passwordSecret: ""
  # A Secret with the key "ca.crt". It turns TLS on.
  caSecret: ""
  # A Secret with the keys "tls.crt" and "tls.key".
  certificateSecret: ""

# One of these is required: a Secret with the key "users.yaml", or trust in the whole network.
usersSecret: ""
allowAnonymous: false

tls:
  # A Secret with the keys "tls.crt" and "tls.key". It turns TLS on for all doors.
  certificateSecret: ""
  # A Secret with the key "ca.crt", for clients' certificates.
  clientCASecret: ""

# Further keys of the configuration file, such as commit_interval or topics.
settings: {}
# For the lake's credentials, unless the service account brings them: [{secretRef: {name: lake}}].
envFrom: []
env: []

# What each node gets. The container's memory and disk are a quarter more than these budgets.
cores: 2
memoryMiB: 1024
diskGiB: 8

# A tenth of this is the time for the Service and any outer balancer to stop sending clients.
drainSeconds: 60

# Used only if autoscaling is off.
replicas: 3
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 60

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# A PrometheusRule for the Prometheus Operator: --set-file alerts.rules=deploy/alerts.yaml
alerts:
  rules: ""
  # Those by which your Prometheus selects rules.
  labels: {}

service:
  type: ClusterIP
  annotations: {}
  # 0 turns gRPC or MQTT off. Zerobus's and MQTT's usual ports are 50051 and 1883.
  ports:
    kafka: 9092
    http: 8081
    grpc: 0
    mqtt: 0
  # Further names at which plain HTTP is served with allowAnonymous.
  hosts: []

serviceAccount:
  # The name of an existing one. Otherwise the chart makes one.
  existing: ""
  annotations: {}

# null leaves the user and group to the platform.
userID: 65532
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []
