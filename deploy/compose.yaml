# Three nodes with TLS and passwords. See docs/deployment.md.
name: keelson

x-container: &container
  image: keelson
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

x-node: &node
  <<: *container
  restart: unless-stopped
  stop_grace_period: 60s
  ulimits: { nofile: 65536 }
  depends_on:
    certificates: { condition: service_completed_successfully }
  healthcheck:
    interval: 10s
    test:
      - CMD
      - env
      - NODE_EXTRA_CA_CERTS=/etc/keelson/ca.pem
      - node
      - --eval
      - "fetch('https://localhost:7080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"

x-settings: &settings
  KEELSON_CONTROLLER_QUORUM_VOTERS: 1@keelson-1:7091,2@keelson-2:7091,3@keelson-3:7091
  KEELSON_LISTENERS: GRPC://0.0.0.0:7090,PEER://0.0.0.0:7091,HTTP://0.0.0.0:7080,SASL_SSL://0.0.0.0:9092,HOST://0.0.0.0:19092
  KEELSON_LISTENER_SECURITY_PROTOCOL_MAP: HOST:SASL_SSL

services:
  # Renews the nodes' certificate at each "up". The authority's key stays in a volume that no node has.
  certificates:
    <<: *container
    network_mode: none
    volumes: ['authority:/var/lib/keelson', 'security:/etc/keelson']
    command:
      - sh
      - -ec
      - |
        cd /var/lib/keelson
        keelson certificate node --dir . keelson-1,keelson-2,keelson-3,localhost,127.0.0.1
        cp ca.pem admin.password /etc/keelson
        cp node-keelson-1.pem /etc/keelson/node.pem

  keelson-1:
    <<: *node
    volumes: ['data-1:/var/lib/keelson', 'security:/etc/keelson:ro']
    ports: ['127.0.0.1:7080:7080', '127.0.0.1:7090:7090', '127.0.0.1:9092:19092']
    environment:
      <<: *settings
      KEELSON_NODE_ID: '1'
      KEELSON_ADVERTISED_LISTENERS: GRPC://keelson-1:7090,PEER://keelson-1:7091,HTTP://keelson-1:7080,SASL_SSL://keelson-1:9092,HOST://localhost:9092

  keelson-2:
    <<: *node
    volumes: ['data-2:/var/lib/keelson', 'security:/etc/keelson:ro']
    ports: ['127.0.0.1:9093:19092']
    environment:
      <<: *settings
      KEELSON_NODE_ID: '2'
      KEELSON_ADVERTISED_LISTENERS: GRPC://keelson-2:7090,PEER://keelson-2:7091,HTTP://keelson-2:7080,SASL_SSL://keelson-2:9092,HOST://localhost:9093

  keelson-3:
    <<: *node
    volumes: ['data-3:/var/lib/keelson', 'security:/etc/keelson:ro']
    ports: ['127.0.0.1:9094:19092']
    environment:
      <<: *settings
      KEELSON_NODE_ID: '3'
      KEELSON_ADVERTISED_LISTENERS: GRPC://keelson-3:7090,PEER://keelson-3:7091,HTTP://keelson-3:7080,SASL_SSL://keelson-3:9092,HOST://localhost:9094

volumes: { authority: {}, security: {}, data-1: {}, data-2: {}, data-3: {} }
