# A trial deployment: no TLS, throwaway passwords, and ports on loopback only.
#
#   docker compose up --build --scale usersync=3
#   docker compose port --index 1 usersync 9090
#   docker compose run --rm usersync status
name: usersync

x-usersync: &usersync
  build: .
  read_only: true
  cap_drop: [ALL]

x-connections: &connections
  USERSYNC_KAFKA_BROKERS: kafka:19092
  USERSYNC_CRM_DSN: &dsn postgres://usersync:usersync@postgres:5432/usersync?sslmode=disable
  USERSYNC_IDENTITY_DSN: *dsn
  USERSYNC_ES_URLS: http://elasticsearch:9200

x-patience: &patience
  interval: 5s
  timeout: 15s
  retries: 36

services:
  usersync:
    <<: *usersync
    command: [run]
    environment:
      <<: *connections
      USERSYNC_ADMIN_ADDR: 0.0.0.0:9090
      USERSYNC_ADMIN_TOKEN: ${USERSYNC_ADMIN_TOKEN:-trial-admin-token-not-for-production}
      USERSYNC_API_ADDR: 0.0.0.0:8080
      USERSYNC_API_JWT_SECRET: ${USERSYNC_API_JWT_SECRET:-trial-jwt-secret-not-for-production}
    # Each replica gets free host ports, and a state volume of its own from the image.
    ports:
      - 127.0.0.1::9090
      - 127.0.0.1::8080
    deploy:
      replicas: 2
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      migrate: {condition: service_completed_successfully}

  migrate:
    <<: *usersync
    command: [migrate, --reference-schema]
    environment: *connections
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
      elasticsearch: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *patience
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: usersync
      POSTGRES_PASSWORD: usersync
      POSTGRES_DB: usersync
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *patience
      # Over TCP, because the image's set-up server answers on the socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, usersync]

  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:8.19.21
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      cluster.routing.allocation.disk.threshold_enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]

volumes:
  kafka:
  postgres:
  elasticsearch:
