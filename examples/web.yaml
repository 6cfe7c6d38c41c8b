apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: app
        image: local.test/busybox:1
        env:
        - name: VERSION
          value: "2"
        resources:
          requests:
            cpu: 1100m
      - name: proxy
        image: local.test/busybox:1
        resources:
          requests:
            cpu: 100m
