# Leave this file out where Grafana already knows your Prometheus.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      timeInterval: 15s
