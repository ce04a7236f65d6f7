# Replicas for a PostgreSQL that you run. docs/production.md has the first run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - admin.yaml
images:
  # Name the image that you built and pushed.
  - name: workqueue
    newName: workqueue
    newTag: 0.1.0
# A change to the file replaces the pods, one at a time.
secretGenerator:
  - name: workqueue
    envs: [secrets.env]
