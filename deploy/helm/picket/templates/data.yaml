{{- $it := list . "data" -}}
{{ include "picket.statefulSet" $it }}
      terminationGracePeriodSeconds: {{ add .Values.data.stopWaitSeconds 30 }}
      containers:
        - name: data
          image: {{ quote .Values.data.image }}
          command: [sh, /etc/picket/config/start.sh]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SELF, value: "$(POD_NAME).{{ include "picket.domain" $it }}"}
            - {name: GROUP, value: {{ quote .Values.group }}}
            - {name: NODES, value: {{ include "picket.hosts" $it | quote }}}
            - {name: PICKETS, value: {{ include "picket.hosts" (list . "picket") | quote }}}
            - {name: START_WAIT_S, value: {{ int .Values.data.startWaitSeconds | quote }}}
            - {name: STOP_WAIT_S, value: {{ int .Values.data.stopWaitSeconds | quote }}}
          ports:
            - {name: data, containerPort: 6379}
          # There is no liveness probe. Picket replaces a primary that hangs, and a kill could cut a long load short.
          readinessProbe:
            exec:
              command: [sh, /etc/picket/config/ready.sh]
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sh, /etc/picket/config/stop.sh]
          resources: {{ toJson .Values.data.resources }}
          securityContext: {{- include "picket.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: storage, mountPath: /data}
            - {name: run, mountPath: /run/data}
            - {name: config, mountPath: /etc/picket/config, readOnly: true}
            - {name: passwords, mountPath: /etc/picket/passwords, readOnly: true}
      volumes:
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: config
          configMap:
            name: {{ include "picket.name" $it }}
        {{- include "picket.passwords" . | nindent 8 }}
