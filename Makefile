LINT_VERSION := v2.15.0
LINT := $(CURDIR)/.tools/$(LINT_VERSION)/golangci-lint
KEYCLOAK := e2e/keycloak/keycloak-quarkus-dist.tar.gz
# The release that the benchmark compares with, and its commit.
PREVIOUS := .tools/v0.1.0/ehs
PREVIOUS_COMMIT := 8a090f79dd181e1f6e2b1f648ff11eec4292ce88
NODE := .ci/js/node_modules
PYTHON := .ci/python/venv

.PHONY: help demo test fuzz lint e2e chaos chaos-short keycloak bench release-check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

demo: ## Run the demo
	go run ./examples/demo

# The scenarios come first, since they take longest and mostly wait. With these options the race detector
# does not sleep at each exit, and clears its memory in place, which is cheaper than new pages.
test: ## Run the tests that need no server, with the race detector; ARGS takes flags of go test
	GOGC=400 GORACE='atexit_sleep_ms=0 clear_shadow_mmap_threshold=1073741824' \
		go test -race -parallel 4 -timeout 20m $(ARGS) ./internal/testkit/scenario ./...

# A count, because Go 1.26 can report the end of a duration as a failure.
fuzz: ## Fuzz each parser with FUZZTIME inputs (20000x)
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | while read -r package target; do \
		echo "$$package $$target"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(or $(FUZZTIME),20000x) -fuzzminimizetime 50x -parallel 1 "$$package" || exit 1; \
	done

lint: $(LINT) $(NODE) $(PYTHON)/installed e2e/jvm/classes e2e/artemis/classes ## Run the linters and type checkers
	for module in . e2e; do (cd $$module && go mod tidy -diff && go vet ./... && $(LINT) run) || exit 1; done
	$(NODE)/.bin/eslint -c .ci/js/eslint.config.mjs ui/assets .ci/js/eslint.config.mjs
	$(NODE)/.bin/tsc -p .ci/js
	$(PYTHON)/bin/ruff check --no-cache --config .ci/python/ruff.toml examples/consumer/python
	$(PYTHON)/bin/mypy --strict --cache-dir $(PYTHON)/mypy-cache examples/consumer/python
	shellcheck .ci/run

e2e: e2e/jvm/classes e2e/artemis/classes $(NODE) $(PYTHON)/installed ## Run the tests on real Apache Kafka, Artemis, PostgreSQL, JVM frameworks and Chromium
	cd e2e && go test -count=1 -parallel 6 -timeout 30m $(ARGS) $$(go list ./... | grep -v -e /chaos -e /keycloak)

chaos: e2e/jvm/libs ## Run the fault suite; ARGS takes -seed, -failures, -faults and -gap
	cd e2e/chaos && go run . $(ARGS)

chaos-short: e2e/jvm/libs ## Run its short form, and show that its checker can fail
	cd e2e && go test -count=1 -timeout 10m $(ARGS) ./chaos/...

keycloak: $(KEYCLOAK) ## Sign in against real Keycloak
	cd e2e && go test -count=1 $(ARGS) ./keycloak

bench: e2e/jvm/libs $(PREVIOUS) ## Run the benchmark; ARGS takes -only, -runs and -size, and -h lists the rest
	cd e2e/bench && go run . -previous $(abspath $(PREVIOUS)) $(ARGS)

release-check: e2e/jvm/classes e2e/artemis/classes $(NODE) ## Run what is too long for CI: the scenarios at their large sizes, fuzzing, Keycloak and the whole fault suite
	go test -count=1 -parallel 4 -timeout 30m -run TestInProcess ./internal/testkit/scenario -large
	cd e2e && go test -count=1 -parallel 4 -timeout 30m -run 'TestScenarios|OrderTopic|AResendUndoes|SomeonesOpenTransaction|JMSThroughKills' . -large
	$(MAKE) fuzz keycloak chaos

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(PREVIOUS):
	mkdir -p $@.source
	git archive $(PREVIOUS_COMMIT) | tar -x -C $@.source
	go build -C $@.source -buildvcs=false -ldflags=-s -o ../$(@F) ./cmd/ehs
	rm -rf $@.source

$(NODE): .ci/js/package-lock.json
	npm ci --silent --prefix .ci/js

# Giving the environment a pip of its own would double the time.
$(PYTHON)/installed: .ci/python/requirements.txt
	python3 -m venv --clear --without-pip $(PYTHON)
	python3 -m pip --python $(PYTHON)/bin/python install --quiet --no-compile --only-binary :all: -r $<
	touch $@

$(KEYCLOAK):
	mvn -B -q dependency:copy -Dartifact=org.keycloak:keycloak-quarkus-dist:26.7.3:tar.gz -Dmdep.stripVersion -DoutputDirectory=$(@D)

e2e/jvm/libs e2e/artemis/libs: %/libs: %/pom.xml
	rm -rf $@ $@.new
	cd $* && mvn -B -q dependency:copy-dependencies -DoutputDirectory=libs.new
	mv $@.new $@

# The compiler's warnings are the Java sources' lint.
e2e/jvm/classes: e2e/jvm/libs $(wildcard e2e/jvm/src/ehs/* e2e/jvm/src/META-INF/services/*)
	rm -rf $@ $@.new
	javac -Xlint:all -Werror -proc:none --release 17 -cp 'e2e/jvm/libs/*' -d $@.new e2e/jvm/src/ehs/*.java
	cp -r e2e/jvm/src/META-INF $@.new
	mv $@.new $@

e2e/artemis/classes: e2e/artemis/libs $(wildcard e2e/artemis/src/*.java examples/consumer/jms/*.java)
	rm -rf $@ $@.new
	javac -Xlint:all -Werror -proc:none --release 17 -encoding UTF-8 -cp '$</*' -d $@.new $(filter %.java,$^)
	mv $@.new $@
