apiVersion: v1
kind: Service
metadata:
  name: workqueue
spec:
  selector:
    app.kubernetes.io/name: workqueue
  ports:
    - name: api
      port: 50051
      targetPort: api
