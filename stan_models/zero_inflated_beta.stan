// Zero-inflated beta regression (Ospina and Ferrari 2010).
//
//   share = (y - y_lower) / (y_upper - y_lower)
//   P(share = 0) = theta
//   otherwise share ~ Beta(mu * phi, (1 - mu) * phi)
//   logit(mu) = mu_X * mu_coef
//
// mu is the mean share between the bounds. A row on a bound has a probability, and not a density.
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  real zero_inflated_beta_lpdf(real y, real mu, real phi, real theta, real y_lower, real y_upper) {
    if (y == y_lower) return log(theta);
    real width = y_upper - y_lower;
    return log1m(theta)
           + beta_proportion_lpdf((y - y_lower) / width | mu, phi) - log(width);
  }

  // log P(S <= x) for S ~ Beta(mu * phi, (1 - mu) * phi) and a low x, by the continued fraction
  // DLMF 8.17.22. Stan's own beta_lcdf has no gradient at a precision of a few thousand.
  real beta_tail(real x, real mu, real phi) {
    real a = mu * phi, fraction = 1;
    int m = 20;
    while (square(m - 20) < phi && m < 2000) m += 1;  // The depth that it needs.
    while (m >= 0) {
      fraction = 1 - (a + m) * (phi + m) * x / ((a + 2 * m) * (a + 2 * m + 1) * fraction);
      if (m > 0) fraction = 1 + m * (phi - a - m) * x / ((a + 2 * m - 1) * (a + 2 * m) * fraction);
      m -= 1;
    }
    return beta_proportion_lpdf(x | mu, phi) + log(x * (1 - x) / (a * fraction));
  }

  // log P(low < S <= high), from the nearer tail.
  real beta_interval(real low, real high, real mu, real phi) {
    real middle = (mu * phi + 1) / (phi + 2), below = 0;
    if (low > middle) return beta_interval(1 - high, 1 - low, 1 - mu, phi);
    if (high < middle) below = high <= 0 ? negative_infinity() : beta_tail(high, mu, phi);
    else if (high < 1) below = log1m_exp(beta_tail(1 - high, 1 - mu, phi));
    return low <= 0 ? below : log_diff_exp(below, beta_tail(low, mu, phi));
  }

  // log P(low < Y <= high), which is the log-likelihood of a censored or rounded row.
  real log_probability(real low, real high, real mu, real phi, real theta, real y_lower,
                       real y_upper) {
    real width = y_upper - y_lower;
    real total = log1m(theta)
                 + beta_interval((low - y_lower) / width, (high - y_lower) / width, mu, phi);
    if (low < y_lower) total = log_sum_exp(total, log(theta));
    return total;
  }
}
data {
  int<lower=1> N;  // Rows.
  real y_lower;  // The bounds of y.
  real<lower=y_lower> y_upper;
  vector<lower=y_lower, upper=y_upper>[N] y;
  int<lower=1> K;
  matrix[N, K] mu_X;  // The design matrix: a column of ones, then the predictors.
}
parameters {
  vector[K] mu_coef;
  real<lower=0> phi;  // The precision.
  real<lower=0, upper=1> theta;  // The probability of the lower bound.
}
model {
  vector[N] mu = inv_logit(mu_X * mu_coef);
  mu_coef ~ student_t(4, 0, 2.5);
  phi ~ lognormal(3, 3);
  theta ~ beta(1, 1);
  for (n in 1:N) {
    y[n] ~ zero_inflated_beta(mu[n], phi, theta, y_lower, y_upper);
  }
}
