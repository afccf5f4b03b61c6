apiVersion: v1
kind: Service
metadata:
  {{- include "lakeward.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  # With affinity, a connection that is shed would come back to the same node.
  sessionAffinity: None
  selector:
    {{- include "lakeward.selector" . | nindent 4 }}
  ports:
    {{- range $door, $port := .Values.service.ports }}
    {{- if $port }}
    - {name: {{ $door }}, port: {{ int $port }}, targetPort: {{ $door }}}
    {{- end }}
    {{- end }}
