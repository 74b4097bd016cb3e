vars: {memory: 25%, block-size: 512}
suite: {name: hpl, memory: "{{ memory }}", block-size: "{{ block_size }}"}
container: nvcr.io/nvidia/hpc-benchmarks:24.09
timeout: 4h
