results: results/peers

experiments:
  peers:
    workload: benchmarks/peers/kernels.py
    sizes: {kernel: [add_short, add_long, fma_short, fma_long]}
    timing: {events: true, cache: cold, samples: 50, control: false}
    clock: gpu
    counters: {set: basic}
    blocks: 3
