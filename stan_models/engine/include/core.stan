// The functions that every family's program needs.
#include "include/codes.stan"
#include "include/links.stan"
#include "include/rows.stan"
#include "include/predictors.stan"
#include "include/priors.stan"
#include "include/coordinates.stan"
#include "include/groups.stan"
#include "include/surrogate.stan"
