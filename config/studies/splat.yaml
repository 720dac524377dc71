title: A Gaussian-splat training step, one change at a time
results: results/splat

experiments:
  splat:
    question: How far do six changes, each on top of the last, shorten the training step?
    workload: workloads/studies/splat/step.py
    inputs: [workloads/studies/splat/*.cu]
    factors:
      stage: [original, fused_poses, no_count_sync, no_check_sync, no_loss_sync, split_backward, balanced]
    design: cumulative
    params: {gaussians: 100000}
    tolerance: {rtol: 1.0e-3, atol: 1.0e-3}   # atomics add in any order; gradients reach thousands
    counters:
      kernels: '^backward_'
      budget_s: 90
      flags: [--pm-sampling-interval=20000]   # ns; enough to see a tail of milliseconds
    synthetic: true
    accept: {min_speedup: 1.10}
    gate: false
    expect:
      - {when: {stage: fused_poses}, that: kernel_count < 0.5 * baseline}
      - {when: {stage: [no_count_sync, no_check_sync, no_loss_sync]}, that: sync_count < baseline}
      - {when: {stage: [no_loss_sync, split_backward, balanced]}, that: d2h_bytes == 0}
      - {when: {stage: [split_backward, balanced]}, that: max_registers <= 128}
