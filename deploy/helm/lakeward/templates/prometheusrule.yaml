{{- with .Values.alerts.rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lakeward.metadata" $ | nindent 2 }}
    {{- range $name, $value := $.Values.alerts.labels }}
    {{ $name | quote }}: {{ $value | quote }}
    {{- end }}
spec:
  groups: {{ (fromYaml .).groups | required "alerts.rules is not a file of rules; give it with --set-file" | toJson }}
{{- end }}
