# For the Dask Kubernetes operator. Push the image of infra/Dockerfile and put its name below, then:
#   kubectl create secret generic leafflow-s3 --from-env-file=s3.env    (the AWS_ variables)
#   kubectl apply --filename infra/dask-cluster.yaml
# Flows in the same namespace then use --scheduler tcp://leafflow-dask-scheduler:8786.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: leafflow-dask
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: &image leafflow:0.1.0
          args: [dask, scheduler, --port=8786, "--dashboard-address=:8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext: &unprivileged
            runAsNonRoot: true
            allowPrivilegeEscalation: false
    service:
      # Whoever reaches the scheduler can run code on the workers, so it stays inside the cluster.
      type: ClusterIP
      selector:
        dask.org/cluster-name: leafflow-dask
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 8
    spec:
      containers:
        - name: worker
          image: *image
          # The operator gives each worker its name and the scheduler's address.
          args: [dask, worker, "--name=$(DASK_WORKER_NAME)", --nthreads=1, --memory-limit=0]
          env:
            - {name: DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED, value: "False"}
          envFrom:
            - secretRef: {name: leafflow-s3}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: *unprivileged
