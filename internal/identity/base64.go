package identity

import (
	"encoding/base64"
	"slices"

	"github.com/ehs/ehs/errorstate"
)

// UnwrapBytes undoes what Spring's JSON serializer does to a key or a value of raw bytes:
// it writes them as a string of base64, and names the type [B in a header.
func UnwrapBytes(record errorstate.Record) errorstate.Record {
	for header, part := range map[string]*[]byte{"__Key_TypeId__": &record.Key, "__TypeId__": &record.Value} {
		wrapper := *part
		if class, _ := record.Header(header); class != "[B" || len(wrapper) < 2 {
			continue
		}
		raw, err := base64.StdEncoding.DecodeString(string(wrapper[1 : len(wrapper)-1]))
		if err != nil || `"`+base64.StdEncoding.EncodeToString(raw)+`"` != string(wrapper) {
			continue
		}
		*part = raw
		record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), func(h errorstate.Header) bool {
			return h.Key == header && string(h.Value) == "[B"
		})
	}
	return record
}
