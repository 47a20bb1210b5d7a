package jeapimport

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzURL(f *testing.F) {
	for _, seed := range []string{
		"", "p@ss/w:rd?", "a b+c%", "a;b&c=d", "postgres://u:p@[::1/db",
		"JDBC:aws-wrapper:postgresql://h/db?ssl&currentSchema=a,b&%zz", `"postgres://h:x"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if s == "" || strings.Contains(s, "\x00") {
			return
		}
		for _, address := range []string{
			"postgres://" + url.UserPassword("anna", s).String() + "@localhost/db?search_path=ehs",
			"jdbc:postgresql://localhost/db?user=anna&password=" + url.QueryEscape(s) + "&currentSchema=ehs",
		} {
			config, schema, err := Database{URL: address}.parse()
			if err != nil || config.Password != s || config.User != "anna" ||
				config.Host != "localhost" || config.Database != "db" || schema != "ehs" {
				t.Errorf("%s: %+v, %q, %v", address, config, schema, err)
			}
		}
	})
}
