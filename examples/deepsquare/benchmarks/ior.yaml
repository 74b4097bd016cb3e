suite:
  name: ior
  storage: [/scratch, {path: /tmp, local: true}]
timeout: 2h
