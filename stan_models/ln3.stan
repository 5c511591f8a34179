// Three-parameter lognormal (LN3) regression.
//
//   log(y - threshold) ~ Normal(mu, sigma)
//   mu = mu_X * mu_coef
//
// E[y] = threshold + exp(mu + sigma^2 / 2).
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  real ln3_lpdf(real y, real mu, real sigma, real threshold) {
    return lognormal_lpdf(y - threshold | mu, sigma);
  }

  // log P(low < T <= high) for T ~ Normal(mu, sigma), from the nearer tail. An end may be infinite.
  real normal_interval(real low, real high, real mu, real sigma) {
    if (low > mu) return normal_interval(-high, -low, -mu, sigma);
    real below = is_inf(high) ? 0 : normal_lcdf(high | mu, sigma);
    return is_inf(low) ? below : log_diff_exp(below, normal_lcdf(low | mu, sigma));
  }

  // log P(low < Y <= high), which is the log-likelihood of a censored or rounded row.
  real log_probability(real low, real high, real mu, real sigma, real threshold) {
    if (high <= threshold) return negative_infinity();
    real from = low > threshold ? log(low - threshold) : negative_infinity();
    return normal_interval(from, is_inf(high) ? high : log(high - threshold), mu, sigma);
  }
}
data {
  int<lower=1> N;  // Rows.
  vector[N] y;
  int<lower=1> K;
  matrix[N, K] mu_X;  // The design matrix: a column of ones, then the predictors.
}
parameters {
  vector[K] mu_coef;
  real<lower=0> sigma;
  real<upper=min(y)> threshold;
}
model {
  vector[N] mu = mu_X * mu_coef;
  mu_coef ~ student_t(4, 0, 2.5);
  sigma ~ student_t(4, 0, 1);
  threshold ~ student_t(4, min(y), 2 * sqrt(N) * sd(y));
  for (n in 1:N) {
    y[n] ~ ln3(mu[n], sigma, threshold);
  }
}
