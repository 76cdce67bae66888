# SHAPESEEK_API_KEY=$(openssl rand -hex 32) docker compose up
services:
  shapeseek:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 20s
    environment:
      SHAPESEEK_API_KEY: ${SHAPESEEK_API_KEY:?Set SHAPESEEK_API_KEY}
      SHAPESEEK_READ_ONLY_API_KEY: ${SHAPESEEK_READ_ONLY_API_KEY:-}
    ports:
      # Add TLS before you publish these beyond this machine.
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
      - kernels:/home/shapeseek
      # To index and watch a folder, mount it and name it:
      # - ./logos:/logos:ro
    # command: [up, /logos]

volumes:
  data:
  kernels:
