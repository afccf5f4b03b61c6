{{- define "lakeward.name" -}}
{{- ternary .Release.Name (printf "%s-lakeward" .Release.Name) (contains "lakeward" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "lakeward.selector" -}}
app.kubernetes.io/name: lakeward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lakeward.metadata" -}}
name: {{ include "lakeward.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "lakeward.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}
