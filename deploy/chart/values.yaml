image:
  # No image is published. Build deploy/Dockerfile, push it where your nodes can pull it, and name it here.
  repository: whystuck
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Watch only these namespaces, with a Role in each and nothing cluster-wide. Empty means the whole cluster.
namespaces: []

rbac:
  # RBAC cannot grant a Secret's name without its values. Without this, a missing Secret is known from the kubelet's events alone.
  secrets: false
  # Containers' last log lines, which whoever has the token then sees in findings.
  logs: true
  # With namespaces: also read the kinds that have none, such as nodes and storage classes. This takes a ClusterRole.
  clusterObjects: false
  # Custom resources that own pods, as {group: resources}, to follow them to their own owners.
  customResources: {}

auth:
  # Turn this off only if something else guards the Service.
  enabled: true
  # A Secret with the key "token". Without one, the chart makes a random token and keeps it across upgrades.
  existingSecret: ""

# Host names by which it is reached, beside those of its Service.
allowHosts: []

history:
  # Without a PVC, the history ends with the pod.
  persistent: true
  existingClaim: ""
  # The default is the cluster's default class.
  storageClass: ""
  size: 1Gi

# More flags of whystuck serve, such as --retention=72h or --stall-wait=5m.
extraArgs: []
env: []

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

# Where the platform assigns ids, as OpenShift does, set these three to null.
ids:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
