apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: cart-0, namespace: shop, uid: a, labels: {app: cart}, creationTimestamp: "2026-03-07T09:00:00Z"}
  spec: {nodeName: node-a, containers: [{name: app, image: "registry.example.com/cart:1.4"}]}
  status:
    phase: Running
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-07T09:00:10Z"}]
    containerStatuses: [{name: app, ready: true, state: {running: {startedAt: "2026-03-07T09:00:05Z"}}}]
- apiVersion: v1
  kind: Service
  metadata: {name: cart, namespace: shop, uid: b, creationTimestamp: "2026-03-07T09:00:00Z"}
  spec: {selector: {app: crat}, ports: [{port: 80}]}
kind: List
