# Three secured nodes on one machine. See docs/deploying.md.
name: dynring

x-container: &container
  image: dynring
  pull_policy: never # built below; a registry's image of that name is not ours
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *container
  depends_on:
    setup: {condition: service_completed_successfully}
  # Healthy means ready. No node waits for another to be, since they found the cluster together.
  healthcheck:
    test: [CMD, dynctl, ready, --ca, /etc/dynring/ca.pem]
    interval: 5s
    start_period: 1m
  restart: unless-stopped
  stop_grace_period: 30s

services:
  # Writes the secret, password and authority once, and renews the certificates at each "up".
  setup:
    <<: *container
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [dynctl, setup, /var/lib/dynring/cluster, db1, db2, db3]
    volumes:
      - {type: volume, source: setup, target: /var/lib/dynring}

  db1:
    <<: *node
    ports: ["127.0.0.1:7070:7070", "127.0.0.1:9042:9042", "127.0.0.1:2181:2181"]
    volumes:
      - {type: volume, source: db1, target: /var/lib/dynring}
      - {type: volume, source: setup, target: /etc/dynring, read_only: true, volume: {subpath: cluster/nodes/db1}}

  db2:
    <<: *node
    ports: ["127.0.0.1:7080:7070", "127.0.0.1:9052:9042", "127.0.0.1:2191:2181"]
    volumes:
      - {type: volume, source: db2, target: /var/lib/dynring}
      - {type: volume, source: setup, target: /etc/dynring, read_only: true, volume: {subpath: cluster/nodes/db2}}

  db3:
    <<: *node
    ports: ["127.0.0.1:7090:7070", "127.0.0.1:9062:9042", "127.0.0.1:2201:2181"]
    volumes:
      - {type: volume, source: db3, target: /var/lib/dynring}
      - {type: volume, source: setup, target: /etc/dynring, read_only: true, volume: {subpath: cluster/nodes/db3}}

  # docker compose run --rm dynctl status
  dynctl:
    <<: *container
    profiles: [tools]
    entrypoint: [dynctl]
    environment:
      DYNRING_ADDR: db1,db2,db3
      DYNRING_CA: /etc/dynring/ca.pem
      DYNRING_PASSWORD_FILE: /etc/dynring/admin-password
    volumes:
      - {type: volume, source: setup, target: /etc/dynring, read_only: true, volume: {subpath: cluster/nodes/db1}}

volumes:
  setup:
  db1:
  db2:
  db3:
