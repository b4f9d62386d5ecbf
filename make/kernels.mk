# `make compare-kernels OLD=main` shows whether the working tree generates the kernels of a commit.
# NEW names a second commit, and CASES is a pattern for the names of the cases.
OLD ?= HEAD

.PHONY: compare-kernels
compare-kernels: setup
	$(CURRENT)/python tools/compare_kernels.py -k '$(CASES)' $(OLD) $(NEW)

.PHONY: compare-compile-times
compare-compile-times: compile-tools build/real-models/wheels.stamp
	$(CURRENT)/python tools/compare_compile_times.py $(OLD)
