{{/* Fails with all the mistakes at once. The schema has checked the values' types. */}}
{{- define "lakeward.check" -}}
{{- $v := .Values }}
{{- $mistakes := list }}
{{- range list
  (list (not $v.image) "image is missing; none is published, so build one with the lakeward binary and give its name")
  (list (not $v.lake) "lake is missing; give a URL like s3://bucket/lake, or a path and lakeClaim")
  (list (and $v.lake (not $v.lakeClaim) (not (regexMatch "^(?i)(s3[an]?|gc?s|az|azblob|abfss?|wasbs?|https)://" $v.lake))) "lake is no object store's URL, so it would go with its pod; give a URL, or a ReadWriteMany claim in lakeClaim")
  (list (and $v.lakeClaim (not (regexMatch "^/[^/]" $v.lake))) "lakeClaim is mounted at lake; make that a path like /lake")
  (list (not $v.etcd.endpoints) "etcd.endpoints is missing; the chart installs no etcd, so give the HOST:PORT of each member of yours")
  (list (not $v.advertise) "advertise is missing; give the HOST:PORT at which Kafka clients reach the Service")
  (list (and $v.advertise (not (regexMatch "^[^/ ]+:[0-9]+$" $v.advertise))) "advertise is not HOST:PORT; write it like ingest.example.com:9092")
  (list (eq (empty $v.usersSecret) (not $v.allowAnonymous)) "give either usersSecret, a Secret with the key users.yaml, or allowAnonymous=true if you trust the whole network")
  (list (ne (empty $v.etcd.user) (empty $v.etcd.passwordSecret)) "etcd.user and etcd.passwordSecret go together; give both")
  (list (and $v.tls.clientCASecret (not (and $v.tls.certificateSecret $v.usersSecret))) "tls.clientCASecret needs tls.certificateSecret and usersSecret")
  (list (and $v.autoscaling.enabled (gt (int $v.autoscaling.minReplicas) (int $v.autoscaling.maxReplicas))) "autoscaling.minReplicas is above autoscaling.maxReplicas")
}}
  {{- if first . }}{{ $mistakes = append $mistakes (last .) }}{{ end }}
{{- end }}
{{- range $key, $_ := $v.settings }}
  {{- if regexMatch "^(data|lake|kafka|http|http_hosts|grpc|mqtt|advertise|memory|disk|durability|etcd.*|peer|drain_timeout|users|allow_anonymous|tls_.*)$" $key }}
    {{- $mistakes = append $mistakes (printf "settings.%s is set by the chart; use its own value for that" $key) }}
  {{- else if regexMatch "(password|secret|token)$" $key }}
    {{- $mistakes = append $mistakes (printf "settings.%s would be stored in a ConfigMap; give LAKEWARD_%s from a Secret, through envFrom" $key (upper $key)) }}
  {{- end }}
{{- end }}
{{- if $mistakes }}{{ fail (printf "\n- %s" (join "\n- " $mistakes)) }}{{ end }}
{{- end }}
