# A Pod that answers with its own name, behind a Service. Apply it to the workload cluster, once that has a worker node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:stable
          command: [sh, -c, 'hostname > /tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          readinessProbe:
            tcpSocket: { port: 8080 }
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: default
spec:
  type: NodePort
  selector: { app: web }
  ports:
    - { port: 80, targetPort: 8080, nodePort: 30080 }
