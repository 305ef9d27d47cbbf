# Each target sets up .venv by itself. All that it needs is Python 3.11 or later.

PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,$(shell \
	$(name) -c 'import sys; sys.version_info >= (3, 11) and print(sys.executable)' 2>/dev/null)))
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Many times faster than pip. The dev extra then sets its version.
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: demo test lint lock train-setup viewer-setup

demo: .venv/.base
	$(BIN)/vcdr demo --out demo-output

# Many tests wait on servers, so three at a time keep two cores busy. The slowest files come first by name.
# Libraries' own threads would only spin against each other.
test: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# PyTorch is several gigabytes. Without it, the tests of training skip.
train-setup: .venv/.train

# The OHIF viewer, as built by its makers. Needs npm. Without it, the tests in a viewer skip.
OHIF_VERSION := 3.13.2
viewer-setup: .ohif/$(OHIF_VERSION)/index.html

# Its stock settings name public servers, so they are left out.
.ohif/$(OHIF_VERSION)/index.html:
	mkdir -p $(@D).part
	npm pack --silent --pack-destination .ohif @ohif/app@$(OHIF_VERSION)
	tar -xzf .ohif/ohif-app-$(OHIF_VERSION).tgz -C $(@D).part --strip-components 2 --exclude app-config.js package/dist
	rm .ohif/ohif-app-$(OHIF_VERSION).tgz
	mv $(@D).part $(@D)

# An OpenID Connect provider. Needs npm. Without it, the test of sign-on in a browser skips.
# Version 9 does not support Debian 12's Node.js.
OIDC_VERSION := 8.8.1
.PHONY: provider-setup
provider-setup: .oidc/$(OIDC_VERSION)/node_modules/.package-lock.json

.oidc/$(OIDC_VERSION)/node_modules/.package-lock.json:
	npm install --silent --no-save --ignore-scripts --prefix .oidc/$(OIDC_VERSION) oidc-provider@$(OIDC_VERSION)

# Medplum's FHIR router and validator. Needs npm. Without it, the tests against a FHIR server skip.
MEDPLUM_VERSION := 4.5.2
.PHONY: fhir-setup
fhir-setup: .medplum/$(MEDPLUM_VERSION)/node_modules/.package-lock.json

.medplum/$(MEDPLUM_VERSION)/node_modules/.package-lock.json:
	npm install --silent --no-save --ignore-scripts --prefix .medplum/$(MEDPLUM_VERSION) \
		$(foreach part,core definitions fhir-router,@medplum/$(part)@$(MEDPLUM_VERSION))

lint: .venv/.dev .venv/.train
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	PATH="$(abspath $(BIN)):$$PATH" deploy/lock/refresh.sh --check

lock: .venv/.dev
	PATH="$(abspath $(BIN)):$$PATH" deploy/lock/refresh.sh

$(BIN)/pip:
	$(if $(PYTHON),,$(error Python 3.11 or later was not found: install it, or run make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	@$(PIP_INSTALL) uv

# The tests run on the versions that hospitals install.
.venv/.dev .venv/.train: | .venv/.locked
.venv/.locked: deploy/lock/cpu.txt | $(BIN)/uv
	@echo "Installing the locked dependencies into .venv."
	@$(UV_INSTALL) --no-deps --requirements $<
	@touch $@

.venv/.base: EXTRAS :=
.venv/.dev: EXTRAS := [dev,site]
.venv/.train: EXTRAS := [train]
.venv/.dev: INSTALL := $(UV_INSTALL)
# pip, since a site's settings for it may choose the build of PyTorch.
.venv/.base .venv/.train: INSTALL := $(PIP_INSTALL)
.venv/.base .venv/.dev .venv/.train: pyproject.toml | $(BIN)/pip
	@echo "Installing '.$(EXTRAS)' into .venv; the first time takes a minute or two."
	@$(INSTALL) --editable '.$(EXTRAS)'
	@touch $@
