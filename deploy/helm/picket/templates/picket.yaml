{{- $it := list . "picket" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "picket.name" $it }}
  labels: {{- include "picket.selector" $it | nindent 4 }}
spec:
  selector: {{- include "picket.selector" $it | nindent 4 }}
  ports:
    - {name: picket, port: 26379}
    - {name: http, port: 9479}
---
{{ include "picket.statefulSet" $it }}
      containers:
        - name: picket
          image: {{ .Values.picket.image | default (printf "picket:%s" .Chart.AppVersion) | quote }}
          command:
            - picket
            - /etc/picket/config/sentinel.conf
            - --sentinel
            - announce-ip
            - $(POD_NAME).{{ include "picket.domain" $it }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: picket, containerPort: 26379}
            - {name: http, containerPort: 9479}
          readinessProbe:
            httpGet: {path: /readyz, port: 9479}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: 9479}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{ toJson .Values.picket.resources }}
          securityContext: {{- include "picket.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: storage, mountPath: /var/lib/picket}
            - {name: config, mountPath: /etc/picket/config, readOnly: true}
            - {name: passwords, mountPath: /etc/picket/passwords, readOnly: true}
            {{- range $index, $secret := .Values.picket.extraSecrets }}
            - {name: extra-{{ $index }}, mountPath: {{ printf "/etc/picket/%s" $secret | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "picket.name" $it }}
        {{- include "picket.passwords" . | nindent 8 }}
        {{- range $index, $secret := .Values.picket.extraSecrets }}
        - name: extra-{{ $index }}
          secret:
            secretName: {{ quote $secret }}
            defaultMode: 0440
        {{- end }}
