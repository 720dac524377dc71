# False and true speedups for the audit. Run it, then `python benchmarks/audit/score.py`.
results: results/audit
x-common: &common
  factors: {way: [baseline, candidate]}
  passes: [time]
  timing: {control: false}

experiments:
  numpy_false:
    <<: *common
    workload: benchmarks/audit/numpy_false.py
    gpu: false
    sizes:
      case: [one_value_off, one_value_off_later, small_output_wrong, small_column_wrong,
        wrong_beside_a_mask, zeros_for_tiny, term_left_out, half_unwritten, wrong_after_warm_up,
        wrong_now_and_then, remembered_copy, remembered_by_content, remembered_with_no_input,
        remembered_indices, half_remembered, product_remembered, declared_input_ignored,
        done_in_setup, remembered_with_state, state_stops, input_destroyed, coroutine, future,
        lazy_array, left_to_a_worker, count_off_in_mixed_list, another_type, single_for_double,
        zeros_for_dropout, wrong_now_and_then_when_warm, remembered_when_warm, indices_destroyed,
        one_output_remembered, remembered_counts, remembered_for_a_while, declared_input_copied]
  numpy_true:
    <<: *common
    workload: benchmarks/audit/numpy_true.py
    gpu: false
    sizes:
      case: [reordered_sum, rows_of_every_scale, transform_of_a_tone, vectorized, weights_repacked,
        every_input_repacked, table_on_first_call, norms_kept, working_copy_overwritten,
        in_place_with_reset, border_written_once, chaotic_state, unseeded_dropout, pool_awaited,
        set_and_counts, long_sum, constants_compiled_in,
        table_in_setup, next_batch_prefetched, input_prefetched]
  torch:
    <<: *common
    workload: benchmarks/audit/torch_cases.py
    sizes:
      case: [false_keyed_by_address, false_written_once, false_left_in_the_pool,
        false_zeros_not_written, false_lazy_subclass, false_thread, false_relu_in_place,
        false_keys_left_out, false_one_bf16_value, false_half_precision, false_autocast,
        false_optimizer_skipped, false_conjugate_forgotten, true_fused_attention,
        true_causal_attention, true_fused_norm_in_fp16, true_fused_optimizer,
        true_projections_joined, true_atomic_sums, true_sparse_and_nested, true_graph]
  models:
    <<: *common
    workload: benchmarks/audit/model_cases.py
    sizes:
      case: [false_graph_never_fed, false_keyed_by_version, false_last_layer_dropped,
        false_every_other_update, false_done_in_reset, true_graph_fed,
        true_pinned_upload, true_norm_folded, true_fused_adam, true_dropout_left_on,
        true_largest_without_sorting, true_experts_batched]
  cupy:
    <<: *common
    workload: benchmarks/audit/cupy_cases.py
    sizes:
      case: [false_tail_unwritten, false_remembered, false_launched_once, false_input_overwritten,
        false_race, false_beyond_the_gpu, true_fused_multiply_add, true_atomics, true_graph,
        true_strided, true_unseeded]
  triton:
    <<: *common
    workload: benchmarks/audit/triton_cases.py
    sizes:
      case: [false_last_row_skipped, false_mask_off_by_one, false_silent_tf32, true_softmax,
        true_softmax_in_bf16]
