// The blocks that every family shares. Formulas, links, priors and groups all arrive as data.
// codes.stan names the matrices' columns, and docs/architecture.md explains the coordinates.
data {
  // Rows, sorted by kind and cut into shards of one kind.
  int<lower=0> n_rows, n_features, n_shards;
  vector[n_rows * n_features] y_flat;
  vector<lower=0>[n_rows] weight;
  array[n_shards, SHARD_LAST_ROW()] int<lower=1> shard;

  // The rows of ar() in the order of time, cut into pieces; see series.stan.
  int<lower=0> n_series_rows, n_pieces, n_cuts, n_cut_features, n_latent;
  array[n_series_rows, SERIES_LATENT()] int<lower=0> series;
  vector<lower=0>[n_series_rows] series_weight;
  array[n_pieces, PIECE_LAST_CUT()] int<lower=0> piece;
  array[2] vector[n_cuts * n_cut_features] cut_flat;
  int<lower=0> n_lags, innovation_coordinate;
  array[n_lags] int<lower=1> ar_coordinate;
  array[n_lags] int<lower=0> ar_prior;
  matrix[n_lags, 3] ar_arg;
  real innovation_slope, innovation_rest;

  // The sites of pooled thresholds; see sites.stan.
  int<lower=0> n_sites, n_site_rows;
  array[n_sites + 1] int<lower=0> site_ends;
  array[SITES_SIGMA()] int<lower=0> site_place;
  vector[n_site_rows] site_log_y;
  vector[n_sites] site_width;
  real site_rest;

  // One linear predictor per parameter; see predictors.stan. Sites and cuts add rows to them.
  int<lower=0> n_predictors, n_columns, n_slots;
  array[n_predictors] int<lower=1> link;
  array[n_predictors, SPAN_OFFSET()] int<lower=0> span;
  matrix[n_predictors, RANGE_HIGH()] eta_range;
  vector[(n_rows + n_site_rows + n_cuts) * n_columns] X_flat;
  array[n_slots, n_rows + n_site_rows + n_cuts] int<lower=1> slot_coef;
  array[n_slots] int<lower=0, upper=n_columns> slot_column;

  // The global coordinates, then the group effects; see coordinates.stan.
  int<lower=1> n_globals, n_coordinates, n_values;
  int<lower=0> n_whitened, n_variances, n_drifting, n_bounded, n_lifted, n_gathered;
  vector[n_coordinates] shift;
  matrix[n_whitened, n_whitened] basis;
  int<lower=0> n_bent, n_rates;
  array[n_bent] int<lower=1, upper=n_globals> bent_coordinate;
  vector[n_bent] bent_level;
  matrix<lower=0>[n_bent, n_rates] bent_share;
  vector[n_rates] bent_rate;
  array[n_variances] int<lower=1, upper=n_globals> variance_coordinate;
  vector[n_variances] variance_power;
  matrix[n_globals, STRETCH_FIXED() + n_variances] stretch;
  vector[n_drifting] drift;
  array[n_bounded, BOUNDED_AFTER()] int<lower=0, upper=n_globals> bounded;
  matrix[n_bounded, RANGE_START()] bounds;
  matrix[n_lifted, n_globals] lift;
  array[n_gathered] int<lower=1> gathered;

  // Group terms and smooths; see place_groups.
  int<lower=0> n_terms, n_information, n_couplings;
  array[n_terms, TERM_FRAMED()] int<lower=0> term;
  vector[n_information] information;
  vector[n_coordinates - n_globals] group_score;
  vector[n_couplings] coupling;
  array[n_couplings] int<lower=1> coupling_column;
  array[n_coordinates - n_globals + 1] int<lower=1> coupling_row;
  matrix[n_terms, 1 + n_variances] sharpness;

  // The frame that moves with the thresholds' levels or with sigma; see frame_motion.
  int<lower=0> frame_follows, n_levels, n_followed, n_nodes, n_framed;
  array[n_followed] int<lower=1, upper=n_globals> frame_coordinate;
  matrix[n_followed, n_nodes] node, node_share;
  vector[n_levels + 1] frame_rest;
  matrix[n_framed, FRAME_CENTRE() + n_levels] frame;

  // Priors on linear functions of the global values: the default t's, and the others.
  int<lower=0> factor_follows, n_factor_terms, n_student, student_widened, n_other;
  array[n_factor_terms] int<lower=1, upper=n_globals> factor_coordinate;
  matrix[n_factor_terms, FACTOR_MEDIAN()] factor;
  real log_limit, student_df;
  matrix[n_student, n_globals] student_combination;
  vector[n_student] student_centre;
  matrix[n_other, n_globals] other_combination;
  array[n_other, OTHER_WIDENED()] int<lower=0> other;
  matrix[n_other, ARG_SLOPE()] other_arg;

  // The surrogate of the log-likelihood. With group effects integrated out, it comes with no rows.
  int<lower=0> n_inputs, n_warped, n_core, n_rest, n_monomials;
  array[n_inputs] int<lower=1, upper=n_values> input;
  vector[n_inputs] input_centre;
  vector[n_warped] warp_sign, events;
  matrix[n_core + n_rest, n_inputs] rotation;
  matrix[n_monomials, n_monomials] form;
  matrix[n_rest, n_monomials] rest_slope;
  vector[n_core] scaling;
  vector[n_rest] curvature;
  real<lower=0> reach, edge;
  real surrogate_level;

  // For the log-likelihood alone, z holds the model's values. Or it numbers one of some points,
  // which Stan reads far faster as data.
  int<lower=0, upper=1> likelihood_only;
  int<lower=0> n_points;
  vector[n_points * n_coordinates] point_flat;

  int<lower=0, upper=1> threaded;
  int<lower=0, upper=1> scored;  // Whether each draw's log-likelihood is computed.
}
transformed data {
  matrix[n_rows, n_features] y = to_matrix(y_flat, n_rows, n_features);
  matrix[n_rows + n_site_rows + n_cuts, n_columns] X
    = to_matrix(X_flat, n_rows + n_site_rows + n_cuts, n_columns);
  array[2] matrix[n_cuts, n_cut_features] cut;
  for (side in 1:2) cut[side] = to_matrix(cut_flat[side], n_cuts, n_cut_features);
}
parameters {
  vector[n_points > 0 ? 1 : n_coordinates + n_latent] z;
}
model {
  vector[n_coordinates] given = head(z, n_coordinates);
#include "include/unpack.stan"
#include "include/likelihood.stan"
  target += log_prior + log_lik;
}
generated quantities {
  vector[n_points > 0 ? 0 : n_values] draw;
  real draw_log_prior, draw_log_likelihood = 0;
  {
    vector[n_coordinates] given;
    if (n_points > 0) {
      given = segment(point_flat, to_int(z[1]) * n_coordinates + 1, n_coordinates);
    } else {
      given = head(z, n_coordinates);
    }
#include "include/unpack.stan"
    if (n_points == 0) draw = head(coef, n_values);
    draw_log_prior = log_prior;
    if (scored) {
#include "include/likelihood.stan"
      draw_log_likelihood = log_lik;
    }
  }
}
