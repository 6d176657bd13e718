# Rawi on PostgreSQL and Redis. docs/deploy.md says how to start it.
services:
  rawi:
    build: .
    restart: unless-stopped
    init: true
    ports:
      - 127.0.0.1:8000:8000
    env_file: .env
    environment:
      DATABASE_URL: postgresql://rawi@postgres/rawi
      PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD into .env}
      REDIS_URL: redis://redis:6379
      RAWI_DATA_DIR: /var/lib/rawi
    volumes:
      - rawi:/var/lib/rawi
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy
    stop_grace_period: 40s # for running replies to finish
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    user: postgres
    environment:
      POSTGRES_USER: rawi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD into .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets up the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rawi]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    command: [redis-server, --save, ""] # it only carries live updates
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 20

volumes:
  rawi:
  postgres:
