# For callers.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  selector: {{- include "weir.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 7070, targetPort: http}
    - {name: grpc, port: 7071, targetPort: grpc}
    {{- if .Values.resp }}
    - {name: resp, port: 6379, targetPort: resp}
    {{- end }}
---
# For the nodes to find each other, and for Prometheus to find them. A node is
# ready only once it has met the others, so this lists those that are not ready too.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nodes
  labels:
    {{- include "weir.labels" . | nindent 4 }}
    app.kubernetes.io/component: nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "weir.labels" . | nindent 4 }}
  ports:
    - {name: gossip, port: 7072, targetPort: gossip}
    - {name: gossip-udp, port: 7072, targetPort: gossip-udp, protocol: UDP}
    - {name: peer, port: 7073, targetPort: peer}
    - {name: monitor, port: 7074, targetPort: monitor}
