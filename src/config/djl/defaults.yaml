# What every test of a DJL template starts from.
service:
  container:
    network: host
    devices: auto
    shm: 12g
    mounts: ["models:/opt/ml/model:ro", "logs:/opt/djl/logs"]
  ready:
    http: http://127.0.0.1:8080/ping
    timeout: 20m
artifacts: ["logs/**"]
