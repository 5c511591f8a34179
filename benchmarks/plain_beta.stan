// A beta regression as one would first write it, to compare with.
data {
  int<lower=0> N;
  int<lower=0> K;
  matrix[N, K] X;
  vector<lower=0, upper=1>[N] y;
}
parameters {
  real intercept;
  vector[K] b;
  real<lower=0> phi;
}
model {
  intercept ~ normal(0, 5);
  b ~ normal(0, 5);
  phi ~ lognormal(3, 3);
  y ~ beta_proportion(inv_logit(intercept + X * b), phi);
}
