/**
 * A polynomial that stands in for the log-likelihood near the posterior, whatever the number of rows.
 *
 * Of the centred values x, the first few become w = exp(sign * x) - 1, and `rotation` takes them
 * all to the core c and the rest r. With m = (1, c, the products of pairs of c), the result is
 *   events' (sign * x - w) + m' form m + r' rest_slope m - exp(scaling' c) sum(curvature r^2) / 2.
 * Where the length of c passes `reach`, the result falls linearly from its value there.
 *
 * @return also whether c lies within its reach, and each of its elements within `edge`
 */
tuple(real, int) surrogate(vector x, data vector sign, data vector events, data matrix rotation,
                           data matrix form, data matrix rest_slope, data vector scaling,
                           data vector curvature, data real reach, data real edge) {
  real total = 0;
  vector[size(x)] warped = x;
  for (k in 1:size(sign)) {
    warped[k] = expm1(sign[k] * x[k]);
    total += events[k] * (sign[k] * x[k] - warped[k]);
  }
  vector[rows(rotation)] rotated = rotation * warped;
  vector[size(scaling)] core = head(rotated, size(scaling));
  real stretch = 1;
  if (size(core) > 0 && dot_self(core) > square(reach)) {
    stretch = sqrt(dot_self(core)) / reach;
    core /= stretch;
  }
  vector[rows(form)] terms;
  terms[1] = 1;
  int next = size(core) + 2;
  real log_scale = 0;
  int within = stretch == 1;
  for (i in 1:size(core)) {
    terms[i + 1] = core[i];
    within = within && core[i] > -edge && core[i] < edge;
    log_scale += scaling[i] * core[i];
    for (j in i:size(core)) {
      terms[next] = core[i] * core[j];
      next += 1;
    }
  }
  vector[rows(form)] mixed = form * terms;
  real quartic = dot_product(terms, mixed);
  total += quartic - (stretch - 1) * fmax(-quartic, 2);
  if (size(curvature) == 0) return (total, within);
  vector[size(curvature)] rest = tail(rotated, size(curvature));
  vector[size(curvature)] slope = rest_slope * terms;
  vector[size(curvature)] squares = square(rest);
  total += dot_product(rest, slope) - 0.5 * exp(log_scale) * dot_product(curvature, squares);
  return (total, within);
}
