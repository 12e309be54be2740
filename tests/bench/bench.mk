# `make bench` times us beside Lance and the floor. `make bench-scale` times us at two sizes.
# CASES='sstables commit*' selects cases, and BENCH_FLAGS takes the options of run.py.

BENCH = LANCE_SQLITE_BUILD="$(abspath $(BUILD))" PYTHONPATH=tests LANCE_LOG=error LANCEDB_LOG=error \
	$(PYTHON) tests/bench/run.py $(BENCH_FLAGS) $(CASES:%='%')

.PHONY: bench bench-scale
bench: $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES) $(VENV)/rivals-installed
	@$(BENCH)

bench-scale: $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES)
	@$(BENCH) --scale

# Not every platform has these. A case says when it ran without one.
$(VENV)/rivals-installed: tests/bench/requirements.txt $(VENV)/installed
	-$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $< && touch $@
