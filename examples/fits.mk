# The worked examples. The including Makefile defines PYTHON, and READY, which sets it up.

FITS := beta beta_rectangular zero_inflated_beta one_inflated_beta zero_one_inflated_beta \
        truncated_normal ln3 nile expenditure beta_mixture unemployment flood_region
PACKAGE_SOURCES := $(shell find pybstan stan_models -name '*.py' -o -name '*.stan' \
                                                    -o -name '*.html' -o -name '*.css')
PAPER := $(foreach n,1 2 3 4 5 6 7 8,output/%/figure$(n).png) output/%/table1.csv
outputs_of = $(foreach name,$(1),output/fits/$(name).nc output/fits/$(name).html)

.PHONY: fits $(FITS:%=fit-%) paper demo picture

fits: $(FITS:%=fit-%)

$(FITS:%=fit-%): fit-%: output/fits/%.nc output/fits/%.html

# A pattern rule makes all of its targets in one run, in any version of GNU make.
output/fits/%.nc output/fits/%.html: examples/%.py $(PACKAGE_SOURCES) | $(READY)
	$(PYTHON) $<

$(call outputs_of,beta ln3): data/engel.csv
$(call outputs_of,truncated_normal): data/stackloss.csv
$(call outputs_of,expenditure): data/households.csv
$(call outputs_of,nile): data/nile.csv
$(call outputs_of,unemployment): data/unemployment.csv

paper: $(subst %,paper,$(PAPER))

$(PAPER): examples/%.py data/rolling_mill.csv $(PACKAGE_SOURCES) | $(READY)
	$(PYTHON) $<

demo: | $(READY)
	$(PYTHON) examples/demo.py

picture: | $(READY)
	$(PYTHON) examples/picture.py
