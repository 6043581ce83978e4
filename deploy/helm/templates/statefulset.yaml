{{- if and .Values.tls.clientCASecretName (not .Values.tls.secretName) }}
{{- fail "tls.clientCASecretName works only over TLS; set tls.secretName too" }}
{{- end }}
{{- $budget := int .Values.memoryMiB }}
{{- $memory := add (div (mul $budget 3) 2) 64 }}
{{- $scrape := dict }}
{{- if not .Values.serviceMonitor.enabled }}
{{- $scrape = dict "prometheus.io/scrape" "true" "prometheus.io/port" "7074" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-nodes
  # After a full stop, each disk has only its own node's share of the usage.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "weir.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "weir.labels" . | nindent 8 }}
      annotations: {{ merge (dict) .Values.podAnnotations $scrape | toJson }}
    spec:
      # Otherwise a Service called weir-http, say, sets variables that start as Weir's do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # A key's holder and its backup should share neither a machine nor a zone.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "weir.labels" . | nindent 20 }}
      {{- if .Values.zoneLabel }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: {{ .Values.zoneLabel }}
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "weir.labels" . | nindent 14 }}
      {{- end }}
      containers:
        - name: weir
          image: {{ required "set image to the one that you built from deploy/docker/Dockerfile" .Values.image | quote }}
          args:
            - serve
            - --name=$(POD_NAME)
            - --http=:7070
            - --grpc=:7071
            - --gossip=:7072
            - --monitor=:7074
            {{- if .Values.resp }}
            - --resp=:6379
            {{- end }}
            - --advertise=$(POD_IP)
            - --join={{ .Release.Name }}-nodes:7072
            {{- if .Values.zoneLabel }}
            - --zone=$(POD_ZONE)
            {{- end }}
            - --policies=/etc/weir/config/policies.yaml
            - --secret-file=/etc/weir/secrets/secret
            {{- if .Values.tls.secretName }}
            - --tls-cert=/etc/weir/tls/tls.crt
            - --tls-key=/etc/weir/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCASecretName }}
            - --tls-client-ca=/etc/weir/client-ca/ca.crt
            {{- end }}
            - --data-dir=/data
            - --memory={{ $budget }}MiB
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- if .Values.zoneLabel }}
            - name: POD_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['{{ .Values.zoneLabel }}']"}}
            {{- end }}
            {{- /* The tokens are variables so that "kubectl exec POD -- weir status" has them.
                   The drain is the time for the Service to stop sending requests. */}}
            {{- $env := dict
                  "WEIR_API_TOKEN_FILE" "/etc/weir/secrets/api-token"
                  "WEIR_ADMIN_TOKEN_FILE" "/etc/weir/secrets/admin-token"
                  "WEIR_DRAIN" "3s"
                  "WEIR_LOG_FORMAT" "json" }}
            {{- range $name, $value := mergeOverwrite $env .Values.env }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 7070}
            - {name: grpc, containerPort: 7071}
            - {name: gossip, containerPort: 7072}
            - {name: gossip-udp, containerPort: 7072, protocol: UDP}
            - {name: peer, containerPort: 7073}
            - {name: monitor, containerPort: 7074}
            {{- if .Values.resp }}
            - {name: resp, containerPort: 6379}
            {{- end }}
          # This paces a rollout, which minReadySeconds does not under Parallel: a pod is
          # not ready, and so the next is not stopped, until the whole cluster has settled.
          startupProbe:
            httpGet: {path: /settledz, port: monitor}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 900
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
          resources:
            requests: {cpu: {{ quote .Values.cpu }}, memory: {{ $memory }}Mi}
            limits: {memory: {{ $memory }}Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # With no subPath, so that a change reaches the running nodes.
          volumeMounts:
            - {name: config, mountPath: /etc/weir/config, readOnly: true}
            - {name: secrets, mountPath: /etc/weir/secrets, readOnly: true}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/weir/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tls.clientCASecretName }}
            - {name: client-ca, mountPath: /etc/weir/client-ca, readOnly: true}
            {{- end }}
            - {name: data, mountPath: /data}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name }}}
        - name: secrets
          secret: {secretName: {{ .Values.secretName | default .Release.Name | quote }}}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.tls.clientCASecretName }}
        - name: client-ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}] # and not the authority's key, if that is there too
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
