package database

import (
	"fmt"
	"strings"
	"testing"
)

func TestAddressesAsPeoplePasteThem(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:/pw@db/ehs":                                    "u|/pw|db:5432/ehs||prefer|map[]",
		"postgres://u:12/a@b#c?d:e f@db:1/ehs?sslmode=disable":       "u|12/a@b#c?d:e f|db:1/ehs||plain|map[]",
		"postgres://u:a?b=c@db/ehs?work_mem=1MB":                     "u|a?b=c|db:5432/ehs||prefer|map[work_mem:1MB]",
		"postgres://me@srv:a%25+@[::1]:2,db/ehs?ssl=true":            "me@srv|a%+|::1:2/ehs||encrypted|map[]",
		"postgres://db:1/ehs?user=me@srv&password=/a@b?c=d#&ssl=0":   "me@srv|/a@b?c=d#|db:1/ehs||prefer|map[]",
		"postgres://db/my@ehs?user=u&password=p&search_path=a,b":     "u|p|db:5432/my@ehs||prefer|map[search_path:a,b]",
		"postgres://u:p@/ehs?host=/run/postgresql":                   "u|p|/run/postgresql:5432/ehs||plain|map[]",
		"postgresql://u:p@db/ehs?currentSchema=a&prepareThreshold=0": "u|p|db:5432/ehs|a|prefer|map[]",
		"'JDBC:postgresql://db/ehs?user=u&password=a+b&ssl=true&ApplicationName=x" +
			"&reWriteBatchedInserts=true&currentSchema=a,public'\n": "u|a b|db:5432/ehs|a|verified|map[application_name:x]",
		`host=db dbname = ehs user=u password='/a \'b' sslmode=require`: "u|/a 'b|db:5432/ehs||encrypted|map[]",
	} {
		a, err := ParsePostgresURL(text, "", "")
		if err != nil || !IsPostgresURL(text) {
			t.Errorf("%s: %v", text, err)
			continue
		}
		security := "plain"
		if a.TLSConfig != nil {
			security = map[bool]string{true: "encrypted", false: "verified"}[a.TLSConfig.InsecureSkipVerify]
		}
		if a.TLSConfig != nil && len(a.Fallbacks) > 0 && a.Fallbacks[0].TLSConfig == nil {
			security = "prefer"
		}
		got := fmt.Sprintf("%s|%s|%s:%d/%s|%s|%s|%v", a.User, a.Password, a.Host, a.Port, a.Database, a.Schema, security, a.RuntimeParams)
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestARefusalNamesTheFixAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:s3cr3t%@db/ehs":                          "%25 for %",
		"postgres://u:s3cr3t/ehs":                              "write postgres://",
		"postgres://u:s3cr3t@db/my@ehs":                        "percent-encode",
		"postgres://u:/a?s3cr3t=b@db/ehs":                      "percent-encode",
		"postgres://db/ehs?password=a&s3cr3t=b":                "follows the password",
		"postgres://db/ehs?user=u?password=s3cr3t":             "&name=value",
		"postgres://db/ehs\ns3cr3t":                            "write postgres://",
		"jdbc:postgresql://db:1/ehs;user=u;password=s3cr3t":    "&name=value",
		"jdbc:postgresql://db:1/ehs;password=a@s3cr3t/b":       "&name=value",
		"jdbc:postgresql://db/ehs?curentSchema=a":              `"curentSchema" is unknown`,
		"jdbc:postgresql:///ehs?socketFactory=a.B":             "name the host",
		"host=db password=a s3cr3t=b":                          "follows the password",
		"host=db password=a s3cr3t":                            "cannot be read",
		"postgres://u:s3cr3t@db/ehs?sslmode=on":                "sslmode is invalid",
		"postgres://u:s3cr3t@db/ehs?sslrootcert=/missing.pem":  "/missing.pem",
		"postgres://u:s3cr3t@db/ehs?statement_cache_capacity=": "statement_cache_capacity",
	} {
		_, err := ParsePostgresURL(text, "", "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// However a password is written, no part of it ends up in an error, or in a field that pgx's errors quote.
func FuzzPassword(f *testing.F) {
	for _, seed := range []string{
		"", "/", "@", "#", "?", "%", ":", " ", "&", "'", "1/", "?a=", "@a/", "&a=", " a=", "%2F", "\n", ",", "[",
	} {
		f.Add(seed, seed)
		f.Add(seed, "=")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		for word := range strings.FieldsFuncSeq(before+" "+after, func(r rune) bool { return r != '_' && (r < 'A' || r > 'z') }) {
			if known(word) {
				return // it is taken for that parameter
			}
		}
		password := before + "s3cr3t" + after
		for _, form := range []string{
			"postgres://u:%s@db/ehs", "jdbc:postgresql://db:1/ehs?user=u&password=%s", "host=db password=%s dbname=ehs",
		} {
			a, err := ParsePostgresURL(fmt.Sprintf(form, password), "", "")
			shown := fmt.Sprint(err)
			if err == nil {
				shown = fmt.Sprint(a.User, a.Host, a.Database, a.Schema, a.RuntimeParams)
			}
			if strings.Contains(shown, "s3cr3t") {
				t.Errorf("%q in %s: %s", password, form, shown)
			}
		}
	})
}
