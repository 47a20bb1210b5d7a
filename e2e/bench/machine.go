package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// describe prints what the figures were measured on.
func (r *rig) describe(ctx context.Context) error {
	cpu, err := procValue("/proc/cpuinfo", "model name")
	if err != nil {
		cpu = runtime.GOARCH
	}
	memory, errMemory := procValue("/proc/meminfo", "MemTotal")
	kib, _ := strconv.Atoi(strings.TrimSuffix(memory, " kB"))
	jars, _ := filepath.Glob(kafkaLibs + "/kafka-clients-*.jar")
	kafka := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(strings.Join(jars, "")), "kafka-clients-"), ".jar")
	var postgres string
	err = r.onDatabase(ctx, func(db *database) error { return db.sql.QueryRow(ctx, "SHOW server_version").Scan(&postgres) })
	r.printf("- Machine: %d cores (%s) and %d GiB, for the servers, the service and the benchmark together; %s\n", runtime.NumCPU(), cpu,
		kib>>20, runtime.Version())
	r.printf("- Kafka %s, one broker: `%s`\n", kafka, strings.Join(brokerOptions, " "))
	r.printf("- PostgreSQL %s: `%s`\n", postgres, strings.Join(postgresSettings, " "))
	if len(r.settings) > 0 {
		r.printf("- Added to the service's settings: `%s`\n", strings.Join(r.settings, " "))
	}
	r.printf("- Runs for a median: %d; size: %g\n\n", r.runs, r.factor)
	return errors.Join(err, errMemory)
}

// procValue reads a line of the form "name: value".
func procValue(file, name string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", file, name)
}
