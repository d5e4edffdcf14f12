# What the pods with an admin address have.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      containers:
        - name: usersync
          ports:
            - {name: admin, containerPort: 9090}
          # It answers 200 through any outage, so only a process that hangs is restarted.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
