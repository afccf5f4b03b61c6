{{- include "lakeward.check" . }}
{{- $v := .Values }}
{{- $name := include "lakeward.name" . }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $v.tls.certificateSecret) }}
{{- /* The container's own ports are fixed, and above those that need privileges. */}}
{{- $ports := dict "kafka" 9092 "http" 8081 "peer" 8083 }}
{{- if $v.service.ports.grpc }}{{ $_ := set $ports "grpc" 50051 }}{{ end }}
{{- if $v.service.ports.mqtt }}{{ $_ := set $ports "mqtt" 1883 }}{{ end }}
{{- /* Each Secret is a folder, without subPath, so that a node sees it change. */}}
{{- $secrets := list }}
{{- range list
  (dict "volume" "users" "secret" $v.usersSecret "flags" (dict "users" "users.yaml"))
  (dict "volume" "tls" "secret" $v.tls.certificateSecret "flags" (dict "tls-cert" "tls.crt" "tls-key" "tls.key"))
  (dict "volume" "client-ca" "secret" $v.tls.clientCASecret "flags" (dict "tls-client-ca" "ca.crt"))
  (dict "volume" "etcd-password" "secret" $v.etcd.passwordSecret "flags" (dict "etcd-password-file" "password"))
  (dict "volume" "etcd-ca" "secret" $v.etcd.caSecret "flags" (dict "etcd-ca" "ca.crt"))
  (dict "volume" "etcd-tls" "secret" $v.etcd.certificateSecret "flags" (dict "etcd-cert" "tls.crt" "etcd-key" "tls.key"))
}}
  {{- if .secret }}{{ $secrets = append $secrets . }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lakeward.metadata" . | nindent 2 }}
spec:
  {{- if not $v.autoscaling.enabled }}
  replicas: {{ int $v.replicas }}
  {{- end }}
  # A drained node's clients always have a ready one to go to.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "lakeward.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "lakeward.selector" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Settings are read once, so a change to them has to replace the pods. */}}
        {{- merge (dict "checksum/settings" (toYaml $v.settings | sha256sum)) $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      # The node drains by itself on SIGTERM, so it needs no preStop hook.
      terminationGracePeriodSeconds: {{ add $v.drainSeconds 10 }}
      serviceAccountName: {{ $v.serviceAccount.existing | default $name | quote }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- with $v.userID }}
        runAsUser: {{ int . }}
        runAsGroup: {{ int . }}
        fsGroup: {{ int . }}
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "lakeward.selector" $ | nindent 14 }}
        {{- end }}
      {{- range $key, $value := pick $v "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: lakeward
          image: {{ quote $v.image }}
          imagePullPolicy: {{ $v.imagePullPolicy }}
          command: {{ toJson $v.command }}
          args:
            - serve
            - --config=/etc/lakeward/settings/lakeward.yaml
            - --data=/var/lib/lakeward/wal
            - {{ printf "--lake=%s" $v.lake | quote }}
            - {{ printf "--advertise=%s" $v.advertise | quote }}
            - {{ printf "--etcd=%s" (join "," $v.etcd.endpoints) | quote }}
            - {{ printf "--etcd-prefix=%s" ($v.etcd.prefix | default (printf "/lakeward/%s/%s/" .Release.Namespace .Release.Name)) | quote }}
            {{- with $v.etcd.user }}
            - {{ printf "--etcd-user=%s" . | quote }}
            {{- end }}
            {{- range $flag, $port := $ports }}
            - "--{{ $flag }}=:{{ $port }}"
            {{- end }}
            - --memory={{ int $v.memoryMiB }}MiB
            - --disk={{ int $v.diskGiB }}GiB
            - --drain-timeout={{ int $v.drainSeconds }}s
            {{- if $v.allowAnonymous }}
            - --allow-anonymous
            {{- end }}
            - {{ concat (list $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service)) $v.service.hosts | join "," | printf "--http-hosts=%s" | quote }}
            {{- range $secret := $secrets }}
            {{- range $flag, $file := .flags }}
            - --{{ $flag }}=/etc/lakeward/{{ $secret.volume }}/{{ $file }}
            {{- end }}
            {{- end }}
          {{- range $key, $value := pick $v "env" "envFrom" }}
          {{- if $value }}
          {{ $key }}: {{ toJson $value }}
          {{- end }}
          {{- end }}
          ports:
            {{- range $flag, $port := $ports }}
            - {name: {{ $flag }}, containerPort: {{ $port }}}
            {{- end }}
          # /healthz does not depend on etcd or the lake, so their outage restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # The node counts its cores by the limit, for its workers and for its weight.
          resources:
            requests:
              cpu: {{ int $v.cores | quote }}
              memory: {{ div (mul $v.memoryMiB 5) 4 }}Mi
              ephemeral-storage: {{ mul $v.diskGiB 1280 }}Mi
            limits:
              cpu: {{ int $v.cores | quote }}
              memory: {{ div (mul $v.memoryMiB 5) 4 }}Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /var/lib/lakeward}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/lakeward/settings, readOnly: true}
            {{- range $secrets }}
            - {name: {{ .volume }}, mountPath: /etc/lakeward/{{ .volume }}, readOnly: true}
            {{- end }}
            {{- if $v.lakeClaim }}
            - {name: lake, mountPath: {{ quote $v.lake }}}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # The WAL is in the lake. This is only a copy, so it may go with the pod.
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: {{ $name }}}}
        {{- range $secrets }}
        - {name: {{ .volume }}, secret: {secretName: {{ quote .secret }}, defaultMode: 0440}}
        {{- end }}
        {{- with $v.lakeClaim }}
        - {name: lake, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- range $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
