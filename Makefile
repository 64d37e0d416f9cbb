# Each target sets up what it needs: Debian's packages, then a virtual environment.
PYTHON ?= python3
BIN := .venv/bin
# Debian's packages install while pip's do, and while the code is linted.
MAKEFLAGS += -j2
# The tests launch Python many times, and with no bytecode each launch compiles all of JAX again.
unexport PYTHONDONTWRITEBYTECODE
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

RUN_PACKAGES := python3-venv libportaudio2
TEST_PACKAGES := chromium firefox-esr poppler-utils jackd2 fluidsynth fluid-soundfont-gm timgm6mb-soundfont \
	pipewire wireplumber dbus-daemon

# Installs those of the packages that are missing. Where there is no dpkg, they are the user's to install.
define debian
	@command -v dpkg-query >/dev/null || exit 0; \
	missing=$$(for name in $(1); do dpkg-query -Wf '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] || { $(SUDO) apt-get update -q && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $$missing; }
endef

.PHONY: demo lint test install dev run-packages test-packages

demo: install
	$(BIN)/rtamt demo

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint dev
	@# A third process fills the time in which the others wait for audio.
	$(BIN)/pytest -q -n 3 --dist loadfile

install: .venv/installed
dev: .venv/installed-dev | test-packages .venv/pipewire-alsa

run-packages:
	$(call debian,$(RUN_PACKAGES))
	@# python-rtmidi has no wheels past Python 3.12, so pip compiles it.
	$(call debian,$$($(PYTHON) -c 'import sys; print("g++ pkg-config python3-dev libasound2-dev libjack-jackd2-dev" * (sys.version_info >= (3, 13)))'))

test-packages: | run-packages
	$(call debian,$(TEST_PACKAGES))

# Only unpacked: installing it would change the machine's default ALSA device, and remove PulseAudio.
.venv/pipewire-alsa: | test-packages $(BIN)/pip
	@command -v dpkg-deb >/dev/null || exit 0; cd .venv && \
	{ apt-get download -qq pipewire-alsa || { $(SUDO) apt-get update -q && apt-get download -qq pipewire-alsa; }; } && \
	dpkg-deb -x pipewire-alsa_*.deb pipewire-alsa && rm pipewire-alsa_*.deb

$(BIN)/pip: | run-packages
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e '.[dev]'
	@touch $@ .venv/installed
