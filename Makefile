LINT_VERSION := v2.15.0
LINT := $(CURDIR)/.tools/$(LINT_VERSION)/golangci-lint

.PHONY: help demo test lint e2e

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "  %-8s %s\n", $$1, $$2}' Makefile

demo: ## Run the demo
	go run ./examples/demo

test: ## Run the tests that need no server, with the race detector
	go test -race ./...

lint: $(LINT) ## Run go vet and golangci-lint on every module
	for module in . e2e; do (cd $$module && go mod tidy -diff && go vet ./... && $(LINT) run) || exit 1; done

e2e: e2e/jvm/libs ## Run the tests on real Apache Kafka and PostgreSQL
	cd e2e && go test -count=1 -timeout 15m ./...

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

e2e/jvm/libs: e2e/jvm/pom.xml
	rm -rf $@ $@.new
	cd e2e/jvm && mvn -B -q dependency:copy-dependencies -DoutputDirectory=libs.new
	mv $@.new $@
