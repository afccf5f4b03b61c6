apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lakeward.metadata" . | nindent 2 }}
data:
  lakeward.yaml: |
    {{- toYaml .Values.settings | nindent 4 }}
