global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: picket
    basic_auth: {username: default, password_file: picket.password}
    static_configs:
      - targets: ["10.0.1.20:9479", "10.0.2.20:9479", "10.0.2.21:9479"]
