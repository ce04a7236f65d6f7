# Scale it to 1 for somewhere to create the first key, without which no replica starts. A Job would
# leave the key in the cluster's logs; what `kubectl exec` prints does not go there.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workqueue-admin
spec:
  replicas: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: workqueue-admin
  template:
    metadata:
      labels:
        app.kubernetes.io/name: workqueue-admin
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: admin
          image: workqueue
          command: [sleep, infinity]
          envFrom:
            - secretRef:
                name: workqueue
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: database-ca, mountPath: /etc/workqueue/database, readOnly: true}
      volumes:
        - name: database-ca
          configMap: {name: workqueue-database-ca, optional: true}
