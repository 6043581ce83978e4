# Three nodes on one host. In this folder:
#   (umask 077; for name in SECRET API_TOKEN ADMIN_TOKEN; do echo "WEIR_$name=$(weir keygen)"; done > .env)
#   docker compose up --build
name: weir

x-node: &node
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
  environment:
    WEIR_JOIN: weir-1:7072,weir-2:7072,weir-3:7072
    WEIR_POLICIES: /etc/weir/policies.yaml
    WEIR_MEMORY: 256MiB
    WEIR_SECRET: ${WEIR_SECRET:?put the output of "weir keygen" in .env}
    WEIR_API_TOKEN: ${WEIR_API_TOKEN:?put the output of "weir keygen" in .env}
    WEIR_ADMIN_TOKEN: ${WEIR_ADMIN_TOKEN:?put the output of "weir keygen" in .env}
  mem_limit: 448m # 1.5 times WEIR_MEMORY, plus 64 MiB
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 15s # a node hands over its usage and ends within 10 s

# The policies' folder is mounted, since a mounted file misses an editor's rename.
services:
  weir-1:
    <<: *node
    command: [--name=weir-1]
    ports: ["127.0.0.1:7070:7070", "127.0.0.1:7071:7071"]
    volumes: ["./config:/etc/weir:ro", "data-1:/data"]
  weir-2:
    <<: *node
    command: [--name=weir-2]
    ports: ["127.0.0.1:7170:7070", "127.0.0.1:7171:7071"]
    volumes: ["./config:/etc/weir:ro", "data-2:/data"]
  weir-3:
    <<: *node
    command: [--name=weir-3]
    ports: ["127.0.0.1:7270:7070", "127.0.0.1:7271:7071"]
    volumes: ["./config:/etc/weir:ro", "data-3:/data"]

# A proxy on the host reaches the nodes from this gateway's address, which
# config/policies.yaml trusts. If the subnet is taken, change both files.
networks:
  default:
    ipam:
      config: [{subnet: 172.16.70.0/24, gateway: 172.16.70.1}]

volumes:
  data-1:
  data-2:
  data-3:
