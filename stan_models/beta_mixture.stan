// A finite mixture of beta regressions, with the components in order of their means.
//
//   share = (y - y_lower) / (y_upper - y_lower)
//   share ~ the sum over k of weightk * Beta(muk * phik, (1 - muk) * phik), with mu1 < mu2 < ...
//   logit(mu1) = mu_X * mu1_coef, logit(mu2) = mu_X * mu2_coef
//
// This program has two components. Its functions take any number.
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  real beta_mixture_lpdf(real y, vector mu, vector phi, vector weight, real y_lower, real y_upper) {
    real width = y_upper - y_lower;
    vector[size(mu)] each = log(weight);
    for (k in 1:size(mu)) {
      each[k] += beta_proportion_lpdf((y - y_lower) / width | mu[k], phi[k]);
    }
    return log_sum_exp(each) - log(width);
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
  real log_probability(real low, real high, vector mu, vector phi, vector weight, real y_lower,
                       real y_upper) {
    real width = y_upper - y_lower;
    vector[size(mu)] each = log(weight);
    for (k in 1:size(mu)) {
      each[k] += beta_interval((low - y_lower) / width, (high - y_lower) / width, mu[k], phi[k]);
    }
    return log_sum_exp(each);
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
  vector[K] mu1_coef;
  vector[K] mu2_coef;
  real<lower=0> phi1;
  real<lower=0> phi2;
  real<lower=0, upper=1> weight1;
}
transformed parameters {
  real weight2 = 1 - weight1;
}
model {
  vector[N] mu1 = inv_logit(mu_X * mu1_coef);
  vector[N] mu2 = inv_logit(mu_X * mu2_coef);
  mu1_coef ~ student_t(4, 0, 2.5);
  mu2_coef ~ student_t(4, 0, 2.5);
  phi1 ~ lognormal(3, 3);
  phi2 ~ lognormal(3, 3);
  weight1 ~ beta(2, 2);
  if (mean(mu_X * mu2_coef) <= mean(mu_X * mu1_coef)) reject("mu2 must exceed mu1.");
  for (n in 1:N) {
    y[n] ~ beta_mixture([mu1[n], mu2[n]]', [phi1, phi2]', [weight1, weight2]', y_lower, y_upper);
  }
}
