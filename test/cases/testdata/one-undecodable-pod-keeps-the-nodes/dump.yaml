apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: odd, namespace: shop, uid: odd}
  spec: {containers: 7}
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-02-08T09:00:00Z"
    labels:
      kubernetes.io/hostname: node-a
      kubernetes.io/os: linux
    name: node-a
  spec: {}
  status:
    allocatable:
      cpu: "4"
      memory: 16Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 16Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-03-10T09:00:00Z"
      lastTransitionTime: "2026-02-08T09:00:00Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      kubeletVersion: v1.34.1
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-02-08T09:00:00Z"
    labels:
      kubernetes.io/hostname: node-b
      kubernetes.io/os: linux
    name: node-b
  spec: {}
  status:
    allocatable:
      cpu: "4"
      memory: 16Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 16Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-03-10T09:00:00Z"
      lastTransitionTime: "2026-02-08T09:00:00Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      kubeletVersion: v1.34.1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-03-01T09:00:00Z"
    generation: 1
    name: report
    namespace: shop
    uid: uid-report
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: report
    template:
      metadata:
        labels:
          app: report
      spec:
        containers:
        - image: registry.example.com/report:1.4
          name: app
          resources:
            requests:
              cpu: "12"
  status:
    observedGeneration: 1
    replicas: 1
    unavailableReplicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: "2026-03-01T09:00:00Z"
    generation: 1
    name: report-6c9d7b5f48
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: Deployment
      name: report
      uid: uid-report
    uid: uid-report-6c9d7b5f48
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: report
    template:
      metadata:
        labels:
          app: report
      spec:
        containers:
        - image: registry.example.com/report:1.4
          name: app
          resources:
            requests:
              cpu: "12"
  status:
    observedGeneration: 1
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-10T08:00:00Z"
    labels:
      app: report
    name: report-6c9d7b5f48-x2k7q
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: report-6c9d7b5f48
      uid: uid-report-6c9d7b5f48
    uid: uid-report-6c9d7b5f48-x2k7q
  spec:
    containers:
    - image: registry.example.com/report:1.4
      name: app
      resources:
        requests:
          cpu: "12"
    restartPolicy: Always
    schedulerName: default-scheduler
  status:
    conditions:
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      message: '0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod.'
      reason: Unschedulable
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-10T08:00:00Z"
    labels:
      app: web
    name: web-0
    namespace: shop
    uid: uid-web-0
  spec:
    containers:
    - image: registry.example.com/web:1.4
      name: app
      resources:
        requests:
          cpu: 100m
    nodeName: node-a
    restartPolicy: Always
    schedulerName: default-scheduler
  status:
    conditions:
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: PodReadyToStartContainers
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: Initialized
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: ContainersReady
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/web:1.4
      imageID: ""
      name: app
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-03-10T08:00:00Z"
    phase: Running
    podIP: 10.42.0.17
    startTime: "2026-03-10T08:00:00Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-10T08:00:00Z"
    labels:
      app: dns
    name: dns-0
    namespace: kube-system
    uid: uid-dns-0
  spec:
    containers:
    - image: registry.example.com/dns:1.4
      name: app
      resources:
        requests:
          cpu: 100m
    nodeName: node-b
    restartPolicy: Always
    schedulerName: default-scheduler
  status:
    conditions:
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: PodReadyToStartContainers
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: Initialized
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: ContainersReady
    - lastTransitionTime: "2026-03-10T08:00:00Z"
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: registry.example.com/dns:1.4
      imageID: ""
      name: app
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-03-10T08:00:00Z"
    phase: Running
    podIP: 10.42.0.17
    startTime: "2026-03-10T08:00:00Z"
kind: List
metadata:
  resourceVersion: ""
