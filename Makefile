PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BUILD    = CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-s -w -X main.version=$(VERSION)'
REPORT   = go run ./tools/testreport
UNITS   ?= $(filter-out keygrant/integration,$(shell go list ./...))

.PHONY: build install uninstall test-quick test interop wine race lint dist bench stress

build:
	$(BUILD) -o bin/ ./cmd/...

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/keygrant bin/keygrant-ts bin/keygrant-confine '$(DESTDIR)$(PREFIX)/bin'
	@case ":$$PATH:" in *':$(PREFIX)/bin:'*) ;; *) echo '$(PREFIX)/bin is not on PATH. Add this to ~/.zshrc or ~/.bashrc:'; \
		echo '  export PATH="$(PREFIX)/bin:$$PATH"' ;; esac

# This removes only the programs. `keygrant uninstall` must come first, as it needs them to put the secrets back.
uninstall:
	rm -f $(foreach program,keygrant keygrant-ts keygrant-confine,'$(DESTDIR)$(PREFIX)/bin/$(program)')
	@echo 'Your secrets are untouched. If you have not run `keygrant uninstall`, run `make install` and then that.'

# The unit tests and the command line's scripts. The cache is off, as it cannot see the binary that the scripts build.
test-quick:
	@go test -json -count=1 -vet=off -parallel 6 $(UNITS) | $(REPORT)

# Most integration tests wait as a person would, so more run at once than there are cores. `make lint` vets.
test:
	go test -json -count=1 -vet=off -parallel 6 -timeout 12m -skip '^TestStress' ./... | $(REPORT)
	@[ "$$(uname)" = Linux ] || echo 'Not built here: the tests of the desktop and of confinement, which need Linux.'
	@echo 'Not part of this run: `make interop`, `make wine`, `make race` and `make lint`.'

# These are too slow for every run: keygrant with other people's large programs, and the stress tests at a small size.
interop:
	go test -json -count=1 -vet=off -tags interop -parallel 4 -timeout 20m -run '^Test(Interop|Stress)' \
		./integration ./internal/run ./internal/command/pin | $(REPORT)

# Wine is not Windows, but runs what is built for it: the portable tests, then keygrant.exe from end to end.
wine:
	CGO_ENABLED=0 GOOS=windows go build -buildvcs=false -ldflags '-s -w' -o bin/windows/ ./cmd/keygrant
	KEYGRANT_TEST_BUILT='$(CURDIR)/bin/windows' .ci/wine -timeout 5m ./...
	KEYGRANT_TEST_BUILT='$(CURDIR)/bin/windows' go test -count=1 -vet=off -tags interop -parallel 3 -timeout 8m ./integration/windows

# The race detector needs cgo. It cannot see into the binary that the integration tests run.
# By default it sleeps for a second as each process exits, and the tests start many helpers.
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -vet=off -timeout 12m $(UNITS)

# The linter's cache names files by their whole paths, so two checkouts must not share one.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	for os in linux darwin windows; do GOOS=$$os go vet -tags interop ./... && GOOS=$$os golangci-lint run || exit 1; done
	tsc --allowJs --checkJs --noEmit --strict --target es2022 --module es2022 --lib es2022,dom,dom.iterable phone/page/*.js
	tsc --allowJs --checkJs --noEmit --strict --target es2022 --lib es2022 dialog/alert.js dialog/alert.d.ts
	tsc --allowJs --checkJs --noEmit --strict --target es2022 --module nodenext --lib es2022 \
		--typeRoots "$$(dirname "$$(command -v tsc)")/../@types" --types node internal/deliver/clients/*.cjs internal/setup/agents/*.js

dist:
	rm -rf dist
	go run ./tools/dist '$(VERSION)' dist

bench:
	go test -tags interop -run '^$$' -bench . -benchtime 1x -timeout 30m ./integration

# A count of inputs, since Go 1.26 can fail a fuzzer at the end of a span of time (go.dev/issue/75804).
FUZZTIME ?= 100000x
stress:
	STRESS=full go test -count=1 -parallel 3 -timeout 120m -v -run 'Stress|AnySequence' ./integration ./broker
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | while read -r package target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 200x "$$package" || exit 1; \
	done
