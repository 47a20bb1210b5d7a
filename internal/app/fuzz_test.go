package app

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ehs/ehs/resend"
)

var typedRules = []string{
	"", "=", "a=1 b = 2,c=x, y", `a="x, y" b='z'`, `a="x`, "a=1 a=2", `a=""`, "service=billing delay=5s; topic=audit.* MAX_RETRIES=0\n",
	`claim=groups value="cn=ops,dc=x" permissions=view,resend; user=anna permissions=all`,
	"error-topic=*.DLT topic=*", "class=a.B temporality=temporary",
	"issuer=https://id.example contexts=user,sys", "east, west", "1d", "20%", "8080",
}

func FuzzPairs(f *testing.F) {
	for _, seed := range typedRules {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, err := pairs(s)
		if err != nil {
			return
		}
		var written []string
		for key, value := range got {
			if value == "" || strings.ContainsAny(value, `"'`) || value != strings.TrimSpace(value) {
				return // it cannot stand in quotes
			}
			written = append(written, key+` = "`+value+`"`)
		}
		if again, err := pairs(strings.Join(written, ", ")); err != nil || !maps.Equal(again, got) {
			t.Errorf("%q is %q, which reads as %q, %v", s, got, again, err)
		}
	})
}

// Rules are read one by one: none changes or swallows its neighbour.
func FuzzRules(f *testing.F) {
	for _, seed := range typedRules {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		alone, errAlone := resendRules(s)
		among, err := resendRules("code=first;" + s + "\ncode=last")
		want := slices.Concat([]resend.Rule{{Code: "first"}}, alone, []resend.Rule{{Code: "last"}})
		if (err == nil) != (errAlone == nil) || err == nil && !reflect.DeepEqual(among, want) {
			t.Errorf("%q: alone %+v, %v; among others %+v, %v", s, alone, errAlone, among, err)
		}
	})
}

// Every setting either takes a value or names itself in an error, and a secret is never quoted.
func FuzzSettings(f *testing.F) {
	names := slices.Sorted(maps.Keys(new(Config).variables()))
	for i, seed := range typedRules {
		f.Add(uint16(i), seed)
	}
	for i := range names {
		f.Add(uint16(i), typedRules[i%len(typedRules)])
	}
	f.Fuzz(func(t *testing.T, i uint16, value string) {
		var c Config
		name := "EHS_" + names[int(i)%len(names)]
		c.readEnv([]string{name + "=" + value})
		secret := strings.HasSuffix(name, "PASSWORD") || strings.HasSuffix(name, "SECRET") || strings.HasSuffix(name, "TOKEN")
		if len(c.Warnings) > 0 || len(c.errs) > 1 || len(c.errs) == 1 && (secret || !strings.HasPrefix(fmt.Sprint(c.errs[0]), name+": ")) {
			t.Errorf("%s=%q: %v, %v", name, value, c.Warnings, c.errs)
		}
	})
}
