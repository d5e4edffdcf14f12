# Not a CronJob, since Prometheus scrapes what it finds. Add --repair to have it mend that too.
apiVersion: apps/v1
kind: Deployment
metadata: {name: usersync-verify}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: verify}
  template:
    metadata:
      labels: {app.kubernetes.io/component: verify}
    spec:
      containers:
        - name: usersync
          args: [verify, --every, 1h]
---
apiVersion: v1
kind: Service
metadata: {name: usersync-verify}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: verify}
  ports:
    - {name: admin, port: 9090, targetPort: admin}
