{{/* The templates that take a list want the root context and "picket" or "data". */}}

{{- define "picket.name" -}}
{{- $release := (first .).Release.Name -}}
{{- if gt (len $release) 45 }}{{ fail "the release's name must have at most 45 characters, to fit in the pods' labels" }}{{ end -}}
{{ $release }}-{{ last . }}
{{- end }}

{{/* What follows a pod's name in its DNS name. */}}
{{- define "picket.domain" -}}
{{ include "picket.name" . }}-pods.{{ (first .).Release.Namespace }}.svc.{{ (first .).Values.clusterDomain }}
{{- end }}

{{- define "picket.hosts" -}}
{{- range until (int (index (first .).Values (last .)).replicas) -}}
{{ if . }} {{ end }}{{ include "picket.name" $ }}-{{ . }}.{{ include "picket.domain" $ }}
{{- end }}
{{- end }}

{{- define "picket.selector" -}}
app.kubernetes.io/name: picket
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "picket.config" -}}
sentinel resolve-hostnames yes
sentinel announce-hostnames yes
sentinel state-dir /var/lib/picket/state
sentinel requirepass-file /etc/picket/passwords/picket-password
sentinel http-port 9479
sentinel http-bind * -::*

# Only the first primary. After a failover the state counts.
sentinel monitor {{ .Values.group }} {{ include "picket.hosts" (list . "data") | splitList " " | first }} 6379 {{ div .Values.picket.replicas 2 | add1 }}
sentinel auth-pass-file {{ .Values.group }} /etc/picket/passwords/data-password
sentinel down-after-milliseconds {{ .Values.group }} {{ int .Values.picket.downAfterMilliseconds }}
# A primary that crashed waits to be replaced before it starts again, so there is no quick restart to wait for.
sentinel crash-failover {{ .Values.group }} yes
{{ .Values.picket.config }}
{{- end }}

{{/* What the two StatefulSets share, down to the pod's spec. */}}
{{- define "picket.statefulSet" -}}
{{- $root := first . }}
{{- $values := index $root.Values (last .) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "picket.name" . }}
  labels: {{- include "picket.selector" . | nindent 4 }}
spec:
  serviceName: {{ include "picket.name" . }}-pods
  replicas: {{ int $values.replicas }}
  # After a full stop the primary may be any pod, so none can wait for its turn. Updates still go one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "picket.selector" . | nindent 6 }}
  volumeClaimTemplates:
    - metadata:
        name: storage
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote $values.storage }}
  template:
    metadata:
      labels: {{- include "picket.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (printf "picket.files.%s" (last .)) $root | sha256sum | quote }}
        {{- range $name, $value := $values.podAnnotations }}
        {{ quote $name }}: {{ quote $value }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: {{ quote $root.Values.zoneLabel }}
          maxSkew: 1
          whenUnsatisfiable: {{ $root.Values.whenZonesAreUneven }}
          labelSelector:
            matchLabels: {{- include "picket.selector" . | nindent 14 }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "picket.selector" . | nindent 14 }}
{{- end }}

{{- define "picket.files.picket" -}}
sentinel.conf: {{ include "picket.config" . | toJson }}
{{- end }}

{{- define "picket.files.data" -}}
extra.conf: {{ toJson .Values.data.config }}
{{ (.Files.Glob "scripts/*").AsConfig }}
{{- end }}

{{- define "picket.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{- define "picket.passwords" -}}
- name: passwords
  secret:
    secretName: {{ .Values.secret | default .Release.Name | quote }}
    defaultMode: 0440
    items:
      - {key: data-password, path: data-password}
      - {key: picket-password, path: picket-password}
{{- end }}
