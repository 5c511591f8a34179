// Student-t regression, truncated to the bounds of y.
//
//   y ~ StudentT(nu, mu, sigma), given that y_lower <= y <= y_upper
//   mu = mu_X * mu_coef
//
// mu and sigma are the location and scale before truncation, so mu is not the mean of y.
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  // log P(low < T <= high) for T ~ StudentT(nu, mu, sigma), from the nearer tail.
  real student_t_interval(real low, real high, real nu, real mu, real sigma) {
    if (low > mu) return student_t_interval(-high, -low, nu, -mu, sigma);
    real below = is_inf(high) ? 0 : student_t_lcdf(high | nu, mu, sigma);
    return is_inf(low) ? below : log_diff_exp(below, student_t_lcdf(low | nu, mu, sigma));
  }

  real truncated_t_lpdf(real y, real mu, real sigma, real nu, real y_lower, real y_upper) {
    return student_t_lpdf(y | nu, mu, sigma)
           - student_t_interval(y_lower, y_upper, nu, mu, sigma);
  }

  // log P(low < Y <= high), which is the log-likelihood of a censored or rounded row.
  real log_probability(real low, real high, real mu, real sigma, real nu, real y_lower,
                       real y_upper) {
    return student_t_interval(fmax(low, y_lower), fmin(high, y_upper), nu, mu, sigma)
           - student_t_interval(y_lower, y_upper, nu, mu, sigma);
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
  real<lower=0> nu;  // The degrees of freedom.
}
model {
  vector[N] mu = mu_X * mu_coef;
  mu_coef ~ student_t(4, 0, 2.5);
  sigma ~ student_t(4, 0, 1);
  nu ~ gamma(2, 0.1);
  for (n in 1:N) {
    y[n] ~ truncated_t(mu[n], sigma, nu, y_lower, y_upper);
  }
}
