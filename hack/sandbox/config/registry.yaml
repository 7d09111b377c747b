version: 0.1
storage:
  filesystem:
    rootdirectory: "@STATE@/registry"
http:
  addr: "@NODE_IP@:5000"
  tls:
    certificate: "@STATE@/pki/registry.crt"
    key: "@STATE@/pki/registry.key"
