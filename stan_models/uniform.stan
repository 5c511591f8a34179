// A uniform distribution with unknown ends.
//
//   y ~ Uniform(y_lower, y_upper)
//
// The posterior calls the ends lower and upper, which are reserved words in Stan.
//
// The priors below suit data of unit scale. pb.stan_code writes a fit's own, with its terms.
functions {
  // log P(low < Y <= high), which is the log-likelihood of a censored or rounded row.
  real log_probability(real low, real high, real y_lower, real y_upper) {
    if (high <= y_lower || low >= y_upper) return negative_infinity();
    return log((fmin(high, y_upper) - fmax(low, y_lower)) / (y_upper - y_lower));
  }
}
data {
  int<lower=1> N;  // Rows.
  vector[N] y;
}
parameters {
  real<upper=min(y)> y_lower;
  real<lower=max(y)> y_upper;
}
model {
  y_lower ~ student_t(4, min(y), 2 * sqrt(N) * sd(y));
  y_upper ~ student_t(4, max(y), 2 * sqrt(N) * sd(y));
  for (n in 1:N) {
    y[n] ~ uniform(y_lower, y_upper);
  }
}
