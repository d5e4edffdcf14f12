# What both processors have.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  # In an outage no pod is ready, and by default the first would keep the rest from starting.
  podManagementPolicy: Parallel
  minReadySeconds: 20
  # The volume only spares a restart from reading the table again; Kafka has the table.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
  template:
    spec:
      containers:
        - name: usersync
          volumeMounts:
            - {name: state, mountPath: /var/lib/usersync}
