# Set the image below and the addresses in settings.env, create the secret, and apply:
#
#   kubectl create secret generic usersync --from-file=crm-dsn --from-file=identity-dsn --from-file=admin-token
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: usersync
    newName: registry.example.com/usersync
    newTag: dev

resources: [migrate.yaml, crm.yaml, search.yaml, verify.yaml, rebuild.yaml]

configMapGenerator:
  - name: usersync
    envs: [settings.env]

labels:
  - pairs: {app.kubernetes.io/name: usersync}
    includeSelectors: true

patches:
  - path: patches/pod.yaml
    target: {kind: StatefulSet|Deployment|Job}
  - path: patches/server.yaml
    target: {kind: StatefulSet|Deployment}
  - path: patches/processor.yaml
    target: {kind: StatefulSet}
