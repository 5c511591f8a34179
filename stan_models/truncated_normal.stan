// Normal regression, truncated to the bounds of y.
//
//   y ~ Normal(mu, sigma), given that y_lower <= y <= y_upper
//   mu = mu_X * mu_coef
//
// mu and sigma are the location and scale before truncation, so mu is not the mean of y.
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  // log P(low < T <= high) for T ~ Normal(mu, sigma), from the nearer tail. An end may be infinite.
  real normal_interval(real low, real high, real mu, real sigma) {
    if (low > mu) return normal_interval(-high, -low, -mu, sigma);
    real below = is_inf(high) ? 0 : normal_lcdf(high | mu, sigma);
    return is_inf(low) ? below : log_diff_exp(below, normal_lcdf(low | mu, sigma));
  }

  real truncated_normal_lpdf(real y, real mu, real sigma, real y_lower, real y_upper) {
    return normal_lpdf(y | mu, sigma) - normal_interval(y_lower, y_upper, mu, sigma);
  }

  // log P(low < Y <= high), which is the log-likelihood of a censored or rounded row.
  real log_probability(real low, real high, real mu, real sigma, real y_lower, real y_upper) {
    return normal_interval(fmax(low, y_lower), fmin(high, y_upper), mu, sigma)
           - normal_interval(y_lower, y_upper, mu, sigma);
  }
}
data {
  int<lower=1> N;  // Rows.
  real y_lower;  // The bounds of y. Either may be infinite.
  real<lower=y_lower> y_upper;
  vector<lower=y_lower, upper=y_upper>[N] y;
  int<lower=1> K;
  matrix[N, K] mu_X;  // The design matrix: a column of ones, then the predictors.
}
parameters {
  vector[K] mu_coef;
  real<lower=0> sigma;
}
model {
  vector[N] mu = mu_X * mu_coef;
  mu_coef ~ student_t(4, 0, 2.5);
  sigma ~ student_t(4, 0, 1);
  for (n in 1:N) {
    y[n] ~ truncated_normal(mu[n], sigma, y_lower, y_upper);
  }
}
