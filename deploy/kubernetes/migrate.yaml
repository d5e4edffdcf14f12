# On a first install the processors restart until this has made their topics.
apiVersion: batch/v1
kind: Job
metadata: {name: usersync-migrate}
spec:
  # A Job cannot be changed, so it goes once it is done and the next apply runs it again.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: Never
      containers:
        - name: usersync
          args: [migrate]
