// Triangular regression.
//
//   share = (y - y_lower) / (y_upper - y_lower)
//   share ~ Triangular(0, mode, 1), whose density rises in a line to 2 at the mode, and falls again
//   logit(mode) = mode_X * mode_coef
//
// E[share] = (1 + mode) / 3.
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  real triangular_lpdf(real y, real mode, real y_lower, real y_upper) {
    real width = y_upper - y_lower;
    real share = (y - y_lower) / width;
    return log(2 / width * (share < mode ? share / mode : (1 - share) / (1 - mode)));
  }

  // log P(low < Y <= high), which is the log-likelihood of a censored or rounded row.
  real log_probability(real low, real high, real mode, real y_lower, real y_upper) {
    real width = y_upper - y_lower;
    real from = fmax((low - y_lower) / width, 0);
    real to = fmin((high - y_lower) / width, 1);
    real turn = fmin(fmax(mode, from), to);
    return log((square(turn) - square(from)) / mode
               + (square(1 - turn) - square(1 - to)) / (1 - mode));
  }
}
data {
  int<lower=1> N;  // Rows.
  real y_lower;  // The bounds of y.
  real<lower=y_lower> y_upper;
  vector<lower=y_lower, upper=y_upper>[N] y;
  int<lower=1> K;
  matrix[N, K] mode_X;  // The design matrix: a column of ones, then the predictors.
}
parameters {
  vector[K] mode_coef;
}
model {
  vector[N] mode = inv_logit(mode_X * mode_coef);
  mode_coef ~ student_t(4, 0, 2.5);
  for (n in 1:N) {
    y[n] ~ triangular(mode[n], y_lower, y_upper);
  }
}
