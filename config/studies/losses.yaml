title: When the optimization loses
results: results/losses

experiments:
  registers:
    question: Should a light pass and a heavy one be fused?
    workload: workloads/studies/crowded.py
    inputs: [workloads/studies/crowded.cu]
    factors: {mode: [apart, fused]}
    synthetic: true
    accept: {min_speedup: 1.05}
    gate: false
    expect:
      - {when: {mode: fused}, that: kernel_count == 1}

  small_shares:
    question: With one kernel taking nearly all the time, do fusion, pinning or streams pay?
    workload: workloads/studies/attraction.py
    factors: {tail: [apart, fused], memory: [pageable, pinned], streams: [1, 4]}
    design: one_at_a_time
    passes: [time, trace]
    synthetic: true
    accept: {min_speedup: 1.05}
    gate: false
    expect:
      - {when: {tail: fused}, that: kernel_count < baseline}
      - {when: {memory: pinned}, that: pageable_bytes == 0}
      - {when: {streams: 4}, that: stream_count == 4}
