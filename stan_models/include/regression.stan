// The blocks that every family shares. Formulas, links, priors and groups all arrive as data;
// docs/architecture.md explains the coordinates.
data {
  // Rows, sorted by kind. What y's columns hold is the family's choice.
  int<lower=0> N;
  int<lower=0> C;
  vector[N * C] y_flat;
  vector<lower=0>[N] weight;
  int<lower=0> S;
  array[S, 3] int<lower=1> shard;  // Kind, first row, last row.

  // One linear predictor per parameter; see predictors.stan.
  int<lower=1> P;
  array[P] int<lower=1, upper=7> link;
  array[P, 6] int<lower=0> span;
  matrix[P, 2] eta_range;
  int<lower=0> K;
  vector[N * K] X_flat;
  int<lower=0> I;
  array[I, N] int<lower=1> slot_coef;
  array[I] int<lower=0, upper=K> slot_column;

  // D coordinates: G global ones, then the group effects. See coordinates.stan.
  int<lower=1> D;
  int<lower=1, upper=D> G;
  int<lower=0, upper=D> W;
  vector[D] shift;
  matrix[W, W] basis;
  int<lower=0> V;
  array[V] int<lower=1, upper=G> variance_coordinate;
  vector[V] variance_power;
  matrix[G, 4 + V] stretch;
  int<lower=0, upper=1> drifts;
  vector[drifts * G] drift;
  int<lower=0> B;
  array[B, 2] int<lower=0, upper=G> bounded;
  matrix[B, 3] bounds;
  int<lower=0> L;
  matrix[L, G] lift;

  // Group terms; see place_groups.
  int<lower=0> T;
  array[T, 8] int<lower=0> term;
  int<lower=0> F;
  int<lower=0> H;
  vector[H] information;
  vector[D - G] group_score;
  int<lower=0> M;
  vector[M] coupling;
  array[M] int<lower=1> coupling_column;
  array[D - G + 1] int<lower=1> coupling_row;
  matrix[T, 1 + V] sharpness;

  // The frame that moves with a threshold or with sigma; see frame_motion. It has Q levels.
  int<lower=0, upper=2> frame_kind;
  int<lower=0> Q;
  array[2] int<lower=0> node_shape;
  array[node_shape[1]] int<lower=1, upper=G> frame_coordinate;
  matrix[node_shape[1], node_shape[2]] node;
  matrix[node_shape[1], node_shape[2]] node_share;
  vector[Q + 1] frame_rest;
  matrix[frame_kind > 0 ? G : 0, 3 + Q] frame;

  // Priors on linear functions of the global values: A Student-t ones, and R others.
  // See priors.stan.
  int<lower=0, upper=2> factor_kind;
  int<lower=0> U;
  array[U] int<lower=1, upper=G> factor_coordinate;
  matrix[U, 3] factor_term;
  real log_limit;
  int<lower=0> A;
  matrix[A, G] student_combination;
  vector[A] student_centre;
  real<lower=0> student_df;
  int<lower=0, upper=A> student_widened;
  int<lower=0> R;
  matrix[R, G] prior_combination;
  array[R, 3] int<lower=0> prior;
  matrix[R, 5] prior_arg;

  // The log density's series, which is used where the squared length of z is under `reach`.
  int<lower=0> E;
  matrix[E, E] series;
  real<lower=0> reach;

  int<lower=0, upper=1> threaded;
  int<lower=0, upper=1> scored;  // Whether each draw's log-likelihood is written.
}
transformed data {
  matrix[N, C] y = to_matrix(y_flat, N, C);
  matrix[N, K] X = to_matrix(X_flat, N, K);
}
parameters {
  vector[D] z;
}
model {
  if (E > 0 && dot_self(z) < reach) {
    target += quartic(z, series);
  } else {
#include "include/unpack.stan"
    target += log_prior;
    if (threaded) {
      // Static partitions keep the sum, and so the draws, the same on any number of cores.
      target += reduce_sum_static(shards_log_likelihood, shard, 1, coef, y, weight, X, span,
                                  slot_coef, slot_column, link, eta_range);
    } else {
      target += shards_log_likelihood(shard, 1, S, coef, y, weight, X, span, slot_coef,
                                      slot_column, link, eta_range);
    }
  }
}
generated quantities {
  vector[D + F + 2] draw;
  {
#include "include/unpack.stan"
    real log_lik = 0;
    if (scored) {
      log_lik = shards_log_likelihood(shard, 1, S, coef, y, weight, X, span, slot_coef,
                                      slot_column, link, eta_range);
    }
    draw = append_row(value, [log_prior, log_lik]');
  }
}
