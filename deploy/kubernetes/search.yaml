# Apart from the CRM processor, so that no trouble with the CRM's database reaches the search API.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: usersync-search}
spec:
  replicas: 2 # more than the topic has partitions would only serve the API
  serviceName: usersync-search
  selector:
    matchLabels: {app.kubernetes.io/component: search}
  template:
    metadata:
      labels: {app.kubernetes.io/component: search}
    spec:
      containers:
        - name: usersync
          args: [run, --only, search]
          ports:
            - {name: api, containerPort: 8080}
          # Not /readyz: a rebalance or a Kafka outage fails that on every pod at once, and the API needs no Kafka.
          readinessProbe:
            tcpSocket: {port: api}
          # A pod that is told to stop still gets requests until every node has heard of that.
          lifecycle:
            preStop:
              sleep: {seconds: 10}
---
# For Prometheus and the admin page, which matter most when a pod is not ready.
apiVersion: v1
kind: Service
metadata: {name: usersync-search}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: search}
  ports:
    - {name: admin, port: 9090, targetPort: admin}
---
apiVersion: v1
kind: Service
metadata: {name: usersync-api}
spec:
  selector: {app.kubernetes.io/component: search}
  ports:
    - {name: http, port: 80, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: usersync-search}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: search}
