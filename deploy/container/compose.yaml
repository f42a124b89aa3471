# GRAFANA_PASSWORD=... docker compose up -d
name: filterd

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]

services:
  filterd:
    <<: *service
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 90s  # to finish the messages in flight
    depends_on: [redis]
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:10025:10025", "127.0.0.1:9725:9725"]
    volumes:
      - ./filterd.toml:/etc/filterd/filterd.toml:ro
      - filterd:/var/lib/filterd
      - redis:/run/redis:ro

  redis:
    <<: *service
    image: redis:8
    user: redis
    # Lessons cannot be made again, so write each one down and evict none.
    command: >-
      redis-server --appendonly yes --maxmemory-policy noeviction
      --port 0 --unixsocket /data/redis.sock --unixsocketperm 666
    network_mode: none  # only those who mount its volume reach it, and the host's users do not
    volumes: ["redis:/data"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/filterd.rules.yml:/etc/prometheus/filterd.rules.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin user}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/filterd.json
      PROMETHEUS_URL: http://prometheus:9090
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.97.0/24
          gateway: 172.30.97.1  # filterd.toml trusts this address

volumes:
  filterd:
  redis:
  prometheus:
  grafana:
