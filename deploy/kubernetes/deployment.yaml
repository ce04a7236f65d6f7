apiVersion: apps/v1
kind: Deployment
metadata:
  name: workqueue
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: workqueue
  template:
    metadata:
      labels:
        app.kubernetes.io/name: workqueue
    spec:
      automountServiceAccountToken: false
      # They would add variables named WORKQUEUE_*.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: workqueue
      containers:
        - name: workqueue
          image: workqueue
          envFrom:
            - secretRef:
                name: workqueue
          env:
            - name: WORKQUEUE_TLS_CERT
              value: /etc/workqueue/tls/tls.crt
            - name: WORKQUEUE_TLS_KEY
              value: /etc/workqueue/tls/tls.key
          ports:
            - name: api
              containerPort: 50051
          # It listens only once the store is migrated.
          startupProbe:
            httpGet: {path: /livez, port: api, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: api, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          lifecycle:
            # New connections keep coming until every node has heard that the pod is going.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tls, mountPath: /etc/workqueue/tls, readOnly: true}
            - {name: database-ca, mountPath: /etc/workqueue/database, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: workqueue-tls, defaultMode: 0440}
        - name: database-ca
          configMap: {name: workqueue-database-ca, optional: true}
        - name: tmp
          emptyDir: {}
