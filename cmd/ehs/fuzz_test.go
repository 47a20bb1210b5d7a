package main

import (
	"reflect"
	"strings"
	"testing"
)

func FuzzImportArguments(f *testing.F) {
	for _, seed := range []string{"", "--schema=a", "--cluster a=b,c=d", "-cluster x", "--schema", "-h", "--", "second-url"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, flags string) {
		const url = "postgres://anna:s3cr3t@localhost/db"
		after, err := parseImport(append([]string{url}, strings.Fields(flags)...))
		if err != nil {
			if strings.Contains(err.Error(), url) && !strings.Contains(flags, url) {
				t.Errorf("%q: %v", flags, err)
			}
			return
		}
		before, err := parseImport(append(strings.Fields(flags), url))
		if err != nil || after.URL != url || !reflect.DeepEqual(before, after) {
			t.Errorf("%q gives %+v after the URL, and %+v, %v before it", flags, after, before, err)
		}
	})
}
