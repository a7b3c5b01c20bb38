# The rules and the dashboard expect one job for each cluster, with a name that begins with dynring.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: dynring
    scheme: https
    tls_config:
      ca_file: ca.pem
    basic_auth:
      username: prometheus
      password_file: dynring-password
    static_configs:
      - targets: ["db1.example.com:7070", "db2.example.com:7070", "db3.example.com:7070"]
