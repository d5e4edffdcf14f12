# What every pod has. rebuild.yaml repeats it, since a CronJob keeps its pod out of this patch's reach.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Links would add a USERSYNC_ variable for each of the Services.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: secrets
          secret: {secretName: usersync, defaultMode: 0440}
      containers:
        - name: usersync
          image: usersync
          envFrom:
            - configMapRef: {name: usersync}
          volumeMounts:
            - {name: secrets, mountPath: /etc/usersync, readOnly: true}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
