/** Whether a predictor can differ between rows. */
int varies(array[] int span) {
  return span[SPAN_COLUMNS()] + span[SPAN_SLOTS()] + span[SPAN_OFFSET()] > 0;
}

/**
 * One parameter's linear predictor for rows first to last.
 *
 * A predictor is a block of dense columns of X, plus slots, plus an offset. A slot adds one
 * coefficient to each row, which is how group effects and wide factors arrive.
 *
 * @param slot_column the column of X that multiplies each slot, or 0 for none
 */
vector predictor(vector coef, int first, int last, array[] int span, data matrix X,
                 array[,] int slot_coef, array[] int slot_column) {
  if (!varies(span)) return segment(coef, span[SPAN_FIRST_COEF()], 1);
  int n = last - first + 1;
  vector[n] eta;
  if (span[SPAN_COLUMNS()] == 0) {
    eta = rep_vector(coef[span[SPAN_FIRST_COEF()]], n);
  } else {
    eta = block(X, first, span[SPAN_FIRST_COLUMN()], n, span[SPAN_COLUMNS()])
          * segment(coef, span[SPAN_FIRST_COEF()], span[SPAN_COLUMNS()]);
  }
  for (s in span[SPAN_FIRST_SLOT()]:(span[SPAN_FIRST_SLOT()] + span[SPAN_SLOTS()] - 1)) {
    vector[n] picked = coef[slot_coef[s, first:last]];
    if (slot_column[s] > 0) picked .*= X[first:last, slot_column[s]];
    eta += picked;
  }
  if (span[SPAN_OFFSET()] > 0) eta += X[first:last, span[SPAN_OFFSET()]];
  return eta;
}

/**
 * The log-likelihood of some shards, in the form that reduce_sum calls.
 *
 * The family's program supplies log_likelihood. Only the first used[p] elements of its eta[p]
 * are set: one for a parameter that is the same in every row, else all.
 *
 * @param eta_range where each predictor gives a valid parameter (an identity link for a share)
 */
real shards_log_likelihood(array[,] int shard, int start, int end, vector coef, data matrix y,
                           data vector weight, data matrix X, array[,] int span,
                           array[,] int slot_coef, array[] int slot_column, array[] int link,
                           data matrix eta_range) {
  real total = 0;
  for (s in 1:size(shard)) {
    int first = shard[s, SHARD_FIRST_ROW()];
    int last = shard[s, SHARD_LAST_ROW()];
    int n = last - first + 1;
    array[size(link)] int used;
    array[size(link)] vector[n] eta;
    for (p in 1:size(link)) {
      used[p] = varies(span[p]) ? n : 1;
      vector[used[p]] values = predictor(coef, first, last, span[p], X, slot_coef, slot_column);
      if ((!is_inf(eta_range[p, RANGE_LOW()]) && min(values) <= eta_range[p, RANGE_LOW()])
          || (!is_inf(eta_range[p, RANGE_HIGH()]) && max(values) >= eta_range[p, RANGE_HIGH()])) {
        return negative_infinity();
      }
      eta[p, 1:used[p]] = values;
    }
    total += log_likelihood(shard[s, SHARD_KIND()], block(y, first, 1, n, cols(y)),
                            segment(weight, first, n), eta, used, link);
  }
  return total;
}
