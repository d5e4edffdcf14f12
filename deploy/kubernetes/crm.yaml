apiVersion: apps/v1
kind: StatefulSet
metadata: {name: usersync-crm}
spec:
  replicas: 2 # more than the topic has partitions would stand idle
  serviceName: usersync-crm
  selector:
    matchLabels: {app.kubernetes.io/component: crm}
  template:
    metadata:
      labels: {app.kubernetes.io/component: crm}
    spec:
      containers:
        - name: usersync
          args: [run, --only, crm]
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
---
# For Prometheus and the admin page, which matter most when a pod is not ready.
apiVersion: v1
kind: Service
metadata: {name: usersync-crm}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: crm}
  ports:
    - {name: admin, port: 9090, targetPort: admin}
