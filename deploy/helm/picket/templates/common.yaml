{{- range $component, $port := dict "picket" 26379 "data" 6379 }}
{{- $it := list $ $component }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "picket.name" $it }}
  labels: {{- include "picket.selector" $it | nindent 4 }}
data: {{- include (printf "picket.files.%s" $component) $ | nindent 2 }}
---
# Gives each pod its stable name, also before it is ready: a replica is ready only once it has reached the primary.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "picket.name" $it }}-pods
  labels: {{- include "picket.selector" $it | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "picket.selector" $it | nindent 4 }}
  ports:
    - {name: {{ $component }}, port: {{ $port }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "picket.name" $it }}
  labels: {{- include "picket.selector" $it | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "picket.selector" $it | nindent 6 }}
{{- end }}
