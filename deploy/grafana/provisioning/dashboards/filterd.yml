apiVersion: 1
providers:
  - name: filterd
    type: file
    options:
      path: /etc/grafana/dashboards
