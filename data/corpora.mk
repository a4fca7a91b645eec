# `make data-NAME` puts a public corpus in data/corpora/NAME. fetch.py has its source, makers and checksums.

override corpora := data-turkish data-ewt data-conll2000 data-a9a data-flights
.PHONY: $(corpora)

$(corpora): data-%: setup
	@$(on_master) $(python) -I $(call quote,$(checkout)data/fetch.py) $*
