apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: shop, uid: web, creationTimestamp: "2026-01-01T02:00:00Z"}
  spec:
    nodeName: node-a
    containers: [{name: app, image: registry.test/app:1}]
  status:
    phase: Running
    conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-01T02:00:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-01T02:00:05Z"}
    containerStatuses:
    - {name: app, ready: true, started: true, restartCount: 0, image: registry.test/app:1, state: {running: {startedAt: "2026-01-01T02:00:04Z"}}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: reports, namespace: shop, uid: reports, creationTimestamp: "2026-01-01T02:00:00Z"}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 10Gi}}
    storageClassName: fast
  status: {phase: Pending}
- apiVersion: v1
  kind: Event
  metadata: {name: reports.1, namespace: shop}
  involvedObject: {apiVersion: v1, kind: PersistentVolumeClaim, name: reports, namespace: shop, uid: reports}
  type: Normal
  reason: WaitForFirstConsumer
  message: 'waiting for first consumer to be created before binding'
  count: 20
  firstTimestamp: "2026-01-01T02:00:02Z"
  lastTimestamp: "2026-01-01T02:58:00Z"
