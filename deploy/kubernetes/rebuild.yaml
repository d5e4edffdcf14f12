# To run one now: kubectl create job --from=cronjob/usersync-rebuild rebuild-now
apiVersion: batch/v1
kind: CronJob
metadata: {name: usersync-rebuild}
spec:
  schedule: "0 1 * * 0"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {app.kubernetes.io/component: rebuild}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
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
              args: [rebuild]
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
