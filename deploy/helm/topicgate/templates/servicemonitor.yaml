{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "topicgate.name" . }}
  labels: {{- include "topicgate.labels" . | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "topicgate.selector" . | nindent 6 }}
      app.kubernetes.io/component: admin
  endpoints:
    - port: admin
      scheme: {{ include "topicgate.scheme" . | lower }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
      basicAuth:
        username: {{ toJson .Values.serviceMonitor.userFrom }}
        password: {{ toJson .Values.serviceMonitor.passwordFrom }}
{{- end }}
