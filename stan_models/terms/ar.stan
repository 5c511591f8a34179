// ar(): a Gaussian copula in time (Guolo and Varin 2014), here with a normal distribution of y.
//
//   z = inv_Phi(CDF(y))
//   z[t] = ar[1] * z[t - 1] + ... + ar[p] * z[t - p] + noise, stationary with variance 1
//
// The likelihood is that of independent rows times the copula's density. pb.stan_code joins these
// functions to any family's.
functions {
  // The coefficients from the partial autocorrelations, by the Durbin-Levinson recursion.
  vector ar_coefficients(vector partial) {
    vector[size(partial)] ar = partial;
    for (k in 2:size(partial)) ar[1:(k - 1)] -= partial[k] * reverse(head(ar, k - 1));
    return ar;
  }

  // The log Jacobian of that map (Jones 1987).
  real ar_log_determinant(vector partial) {
    real total = 0;
    for (k in 2:size(partial)) {
      total += (k %/% 2) * log1m(partial[k]) + ((k - 1) %/% 2) * log1p(partial[k]);
    }
    return total;
  }

  // The covariance of p successive scores, for p up to 3.
  matrix ar_covariance(vector partial) {
    int p = size(partial);
    real one = partial[1], two = p < 3 ? 0 : square(one) + partial[2] * (1 - square(one));
    return [[1, one, two], [one, 1, one], [two, one, 1]][1:p, 1:p];
  }

  // P(Z <= z) for Z ~ Normal(centre, spread). z may be infinite.
  real normal_below(real z, real centre, real spread) {
    return is_inf(z) ? z > 0 : 0.5 * erfc((centre - z) / (spread * sqrt2()));
  }

  // Each row's log density of its score given the earlier ones, over its standard normal density.
  // A Kalman filter carries the last p scores over gaps. A score between unequal ends is latent,
  // and is placed by its quantile within them.
  vector ar_log_ratios(vector low, vector high, vector latent, vector partial, array[] int gap) {
    int p = size(partial), next = 1;
    matrix[p, p] stationary = ar_covariance(partial), covariance;
    matrix[p, p] companion = append_row(ar_coefficients(partial)', identity_matrix(p))[1:p];
    vector[p] state;
    vector[size(gap)] ratio;
    for (n in 1:size(gap)) {
      if (gap[n] == 0) {
        state = rep_vector(0, p);
        covariance = stationary;
      } else {
        matrix[p, p] move = matrix_power(companion, gap[n]);
        state = move * state;
        covariance = stationary + move * (covariance - stationary) * move';
      }
      real z = low[n], spread = sqrt(covariance[1, 1]);
      if (low[n] == high[n]) {
        ratio[n] = normal_lpdf(z | state[1], spread) - std_normal_lpdf(z);
      } else {
        // Reflected, where that keeps the digits of the tail.
        real side = low[n] > state[1] ? -1 : 1;
        real from = side > 0 ? low[n] : -high[n], to = side > 0 ? high[n] : -low[n];
        real below = normal_below(from, side * state[1], spread);
        real mass = normal_below(to, side * state[1], spread) - below;
        real share = side > 0 ? latent[next] : 1 - latent[next];
        z = state[1] + side * spread * inv_Phi(below + share * mass);
        ratio[n] = log(mass / (normal_below(to, 0, 1) - normal_below(from, 0, 1)));
        next += 1;
      }
      vector[p] gain = covariance[:, 1] / covariance[1, 1];
      state += gain * (z - state[1]);
      covariance -= gain * covariance[1];
    }
    return ratio;
  }
}
data {
  int<lower=1> N;  // Rows, by series and time.
  vector[N] y;
  array[N] int<lower=0> ar_gap;  // Steps since the row before, or 0 at the start of a series.
  int<lower=1, upper=3> p;
}
parameters {
  real mu;
  real<lower=0> sigma;
  vector<lower=-1, upper=1>[p] ar_partial;
}
transformed parameters {
  vector[p] ar = ar_coefficients(ar_partial);
}
model {
  vector[N] z = (y - mu) / sigma;
  vector[0] none;
  mu ~ student_t(4, 0, 2.5);
  sigma ~ student_t(4, 0, 1);
  target += ar_log_determinant(ar_partial);  // So ar is uniform over the stationary processes.
  y ~ normal(mu, sigma);
  target += ar_log_ratios(z, z, none, ar_partial, ar_gap);
}
