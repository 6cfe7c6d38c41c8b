apiVersion: v1
kind: Pod
metadata: {name: trial-1, namespace: shop, creationTimestamp: "2026-01-01T09:00:00Z"}
spec:
  nodeName: a
  containers: [{name: app, image: example.com/app:1}]
status:
  phase: Failed
  reason: UnexpectedAdmissionError
  message: "Pod was rejected: Allocate failed due to no healthy devices present"
