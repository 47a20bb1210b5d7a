package operator

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// checkRefusal wants bad input to be answered as such, briefly and in clean text.
func checkRefusal(t *testing.T, err error) {
	t.Helper()
	if !Is(err, Invalid) || len(err.Error()) > 16<<10 || err.Error() != text.Clean(err.Error()) {
		t.Errorf("refused with %q", err)
	}
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{
		"state=open,Retrying&from=24h&to=2026-03-01T14:30:00+01:00", "State=all", "state=,", "servce=a", "service=%00&service=%FF",
		"ticket=NONE", "stuck=maybe", "outcome=Failed_Again", "id=" + uuid.Nil.String(), "group=x", "stack=(a{1000}){1000}", "stack=(",
		"q=a&q=b", "payload=%25", "reason=+", "from=106751d",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		values, _ := url.ParseQuery(query)
		got, err := new(Backend).parseFilter(values, time.Now())
		if err != nil {
			checkRefusal(t, err)
			return
		}
		if words := got.describe(); words != text.Clean(words) {
			t.Errorf("%q is described as %q", query, words)
		}
		// A filter that is passed over would widen a bulk action.
		for name, given := range values {
			one, err := new(Backend).parseFilter(url.Values{name: given}, time.Now())
			hasCondition := func(c Criterion) bool { return len(c.where) > 0 || c.matches != nil || c.payload != "" }
			narrows := slices.ContainsFunc(one.Filter, hasCondition)
			blank := !slices.ContainsFunc(given, func(v string) bool { return Trim(v) != "" })
			if isState := strings.EqualFold(Trim(name), "state"); err != nil || narrows == blank && !isState {
				t.Errorf("%q=%q gives %+v, %v", name, given, one, err)
			}
		}
	})
}

func FuzzCursor(f *testing.F) {
	valid := encodeCursor(p.Query{OrderBy: p.FailedAt}, p.Cursor{ID: uuid.Max, Value: time.Unix(1, 1)})
	for _, seed := range []string{"", "a b", "\x00", "!", valid} {
		f.Add(seed, int64(len(seed))<<40)
	}
	f.Fuzz(func(t *testing.T, s string, n int64) {
		for order, value := range map[p.Field]any{p.Service: text.Clean(s), p.Position: n, p.FailedAt: time.Unix(0, n).UTC()} {
			place := p.Cursor{ID: uuid.Max, Value: value}
			handedOut := Paging{Cursor: encodeCursor(p.Query{OrderBy: order}, place)}
			if query, err := handedOut.query(nil, order, false); err != nil || query.After != place {
				t.Errorf("%v came back as %v, %v", place, query.After, err)
			}
			if _, err := handedOut.query(nil, order, true); err == nil {
				t.Errorf("%v is taken in the other direction", place)
			}
			if query, err := (Paging{Cursor: s}).query(nil, order, false); err != nil {
				checkRefusal(t, err)
			} else if s != "" && reflect.TypeOf(query.After.Value) != reflect.TypeOf(value) {
				t.Errorf("%q gives %s a %T", s, order, query.After.Value)
			}
		}
	})
}

func FuzzLetterID(f *testing.F) {
	for _, seed := range [][2]string{{"0", "17"}, {"+1", "01"}, {"-1", "-1"}, {"2147483648", "1"}, {"", " 5 "}, {"1", "2x"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		// One letter has one id, since the id goes into the audit trail.
		partition, offset, ok := parseLetterID(a + "-" + b)
		if ok && (fmt.Sprint(partition) != a || fmt.Sprint(offset) != b || min(int64(partition), offset) < 0) {
			t.Errorf("%s-%s is partition %d and offset %d", a, b, partition, offset)
		}
	})
}

func FuzzBytes(f *testing.F) {
	seeds := []string{"", "null", `{"text": "a"}`, `{"base64": ""}`, `{"text": "", "base64": "AA=="}`, "\xff", "<\u2028\ufffd"}
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, given []byte) {
		var read Bytes
		_ = json.Unmarshal(given, &read)
		for _, b := range []Bytes{given, read} {
			again := Bytes("stale")
			written, _ := json.Marshal(b)
			if err := json.Unmarshal(written, &again); err != nil || !reflect.DeepEqual(again, b) {
				t.Errorf("%q came back as %q, %v", b, again, err)
			}
		}
	})
}
