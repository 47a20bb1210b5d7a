package main

import (
	"io"
	"strings"
	"testing"
)

func TestTheImportsArguments(t *testing.T) {
	t.Setenv("JEAP_DATABASE_URL", "postgres://from/env")
	t.Setenv("JEAP_DATABASE_PASSWORD", "pw")
	from, err := parseImport([]string{"--cluster", "a=b,c=d", "postgres://from/args", "-schema=data"})
	if err != nil || from.URL != "postgres://from/args" || from.Password != "pw" || from.Schema != "data" || from.Clusters["c"] != "d" {
		t.Errorf("%v: %+v", err, from)
	}
	t.Setenv("JEAP_DATABASE_URL", "")
	for line, want := range map[string]string{
		"import-jeap":                          "give the URL",
		"Import_jEAP a postgres://u:s3cr3t@db": "give one URL",
		"import-jeap --cluster a":              "jEAP's name, =, and ours",
		"import postgres://u:s3cr3t@db":        "is not a command",
	} {
		err := run(t.Context(), strings.Fields(line), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: %v", line, err)
		}
	}
}
