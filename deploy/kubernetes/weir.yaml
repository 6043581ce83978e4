# Three nodes. Put in your image, and make the Secret first:
#   kubectl create secret generic weir --from-literal=secret="$(weir keygen)" \
#     --from-literal=api-token="$(weir keygen)" --from-literal=admin-token="$(weir keygen)"
#   kubectl apply -f weir.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: weir
data:
  policies.yaml: |
    policies:
      default:
        limits: [{limit: 60, per: 1m}]
---
# For callers.
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: {app.kubernetes.io/name: weir}
  ports:
    - {name: http, port: 7070, targetPort: http}
    - {name: grpc, port: 7071, targetPort: grpc}
---
# For the nodes to find each other. A node is ready once it has met another, so
# the name must list those that are not ready yet.
apiVersion: v1
kind: Service
metadata:
  name: weir-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: weir}
  ports:
    - {name: gossip, port: 7072, targetPort: gossip}
    - {name: gossip-udp, port: 7072, targetPort: gossip-udp, protocol: UDP}
    - {name: peer, port: 7073, targetPort: peer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  replicas: 3
  serviceName: weir-nodes
  # After a full stop, each disk has only its own node's share of the usage.
  podManagementPolicy: Parallel
  # A node takes its partitions back before a rollout stops the next.
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7070"
    spec:
      # Otherwise a Service called weir-http, say, sets variables that start as Weir's do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # A key's owner and its backup should not share a machine.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir}
      containers:
        - name: weir
          image: weir
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --name=$(POD_NAME)
            - --http=:7070
            - --grpc=:7071
            - --gossip=:7072
            - --advertise=$(POD_IP)
            - --join=weir-nodes:7072
            - --policies=/etc/weir/config/policies.yaml
            - --secret-file=/etc/weir/secrets/secret
            - --api-token-file=/etc/weir/secrets/api-token
            - --admin-token-file=/etc/weir/secrets/admin-token
            - --data-dir=/data
            - --memory=512MiB
            - --drain=3s # for the Service to stop sending it requests
            - --log-format=json
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: http, containerPort: 7070}
            - {name: grpc, containerPort: 7071}
            - {name: gossip, containerPort: 7072}
            - {name: gossip-udp, containerPort: 7072, protocol: UDP}
            - {name: peer, containerPort: 7073}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # 1.5 times --memory, plus 64 MiB. There is no CPU limit: to the others,
          # a throttled node looks like a hung one.
          resources:
            requests: {cpu: 500m, memory: 832Mi}
            limits: {memory: 832Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # With no subPath, so that a change reaches the running nodes.
          volumeMounts:
            - {name: config, mountPath: /etc/weir/config, readOnly: true}
            - {name: secrets, mountPath: /etc/weir/secrets, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: weir}
        - name: secrets
          secret: {secretName: weir}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
