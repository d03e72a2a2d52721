version: 1
steps:
  - {name: speed, kind: benchmark, run: [echo, "100"], values: {time: {pattern: '^(.+)$', unit: ms}}}
