# Read after CmdStan's makefile, in its folder. Our paths reach the recipes as quoted shell
# variables, never as targets, because make would split them at a space.

PYBSTAN_LINKED = $(CMDSTAN_MAIN_O) $(SUNDIALS_TARGETS) $(MPI_TARGETS) $(TBB_TARGETS)
PYBSTAN_NEEDED = bin/stanc $(PYBSTAN_LINKED)

.PHONY: pybstan-prepare pybstan-program

# Only what is missing: the timestamps of an unpacked CmdStan say nothing about staleness.
pybstan-prepare: $(filter-out $(wildcard $(PYBSTAN_NEEDED)),$(PYBSTAN_NEEDED))

pybstan-program:
	$(COMPILE.cpp) $(CXXFLAGS_PROGRAM) -x c++ "$$PYBSTAN_BUILD/model.hpp" -o "$$PYBSTAN_BUILD/model.o"
	$(LINK.cpp) "$$PYBSTAN_BUILD/model.o" $(PYBSTAN_LINKED) $(LDLIBS) -o "$$PYBSTAN_BUILD/model"
