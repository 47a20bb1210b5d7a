package gormstore

import (
	"reflect"
	"testing"
)

func FuzzList(f *testing.F) {
	for _, seed := range []string{
		"", "\x00", "\x01", "\x02k\x00\x01\x03ab", "\x05ab", "\x80", "\x81\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, column []byte) {
		lists := []list{{column, nil, {}, column}}
		if stored := (list{}); stored.Scan(column) == nil {
			lists = append(lists, stored)
			if len(stored) > len(column) {
				t.Errorf("%q holds %d items", column, len(stored))
			}
		}
		for _, l := range lists {
			var again list
			packed, _ := l.Value()
			if err := again.Scan(packed); err != nil || !reflect.DeepEqual(again, l) {
				t.Errorf("%q came back as %q, %v", l, again, err)
			}
		}
	})
}
