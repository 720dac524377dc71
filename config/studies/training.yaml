# Needs PyTorch, torchvision and scikit-image in the Python that runs Snakemake.
title: Training ResNet-18 on photographs, one change at a time
results: results/training

experiments:
  training:
    question: Which of five changes, each on top of the last, shorten the training step?
    workload: workloads/studies/training.py
    factors: {stage: [original, pinned, non_blocking, one_copy, fused_adam, graph]}
    design: cumulative
    tolerance: {rtol: 1.0e-3}     # of the losses; cuDNN adds gradients in any order
    passes: [time, trace]
    timing: {warmup: 6, samples: 20}   # the warm-up empties what the loader fetched ahead
    trace: {steps: 3}
    exclusive_host: true
    blocks: 14
    synthetic: false
    accept: {min_speedup: 1.10}
    gate: false
    expect:
      - {when: {stage: [pinned, non_blocking, one_copy, fused_adam, graph]}, that: pageable_bytes == 0}
      - {when: {stage: non_blocking}, that: sync_count < baseline}
      - {when: {stage: one_copy}, that: copy_count < baseline}
      - {when: {stage: fused_adam}, that: kernel_count < baseline}
      - {when: {stage: graph}, that: graph_launch_count == 2}
