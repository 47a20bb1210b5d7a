package text

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ehs/ehs/internal/testkit/compressed"
)

func TestWhatIsNearlyTextReadsAsText(t *testing.T) {
	for given, want := range map[string][2]string{
		"Zürich":                 {"Zürich", UTF8},
		"Z\xfcrich":              {"Zürich", Latin1},
		"Gr\xf6\xdfe":            {"Größe", Latin1},
		"Genève, 5 \x80 \ufffd.": {"Genève, 5 € \ufffd.", Latin1},
		"ends in NUL\x00":        {"ends in NUL\x00", UTF8},
		"\ufeff{}":               {"{}", UTF8BOM},
		"\xff\xfe{\x00}\x00":     {"{}", UTF16},
		"\xfe\xff\x00\xfc":       {"ü", UTF16},
	} {
		if r := Read([]byte(given)); [2]string{string(r.Content), r.Charset} != want {
			t.Errorf("%q is read as %q in %s", given, r.Content, r.Charset)
		}
	}
	for _, binary := range []string{
		"\xff", "\x00\x00AB", "\xff\xfeA", "\xff\xfe\x00\x00A\x00\x00\x00",
		"\xb7\xb4\xa7\xf0\x9c\x96NJ\xa6\x87\xfb]\xe9\xef\x0cc", "x\x9c\x00\xff",
	} {
		if r := Read([]byte(binary)); string(r.Content) != binary || r.Charset+r.Compression != "" || r.Problem != nil {
			t.Errorf("%q is read as %+v", binary, r)
		}
	}
}

func TestEachCompressionIsUndone(t *testing.T) {
	const content = "an order from Z\xfcrich, with enough text to be worth compressing"
	for name, b := range compressed.All(content) {
		if r := Read(b); string(r.Content) != ToUTF8(content) || r.Compression != strings.Fields(name)[0] || r.Charset != Latin1 {
			t.Errorf("%s: %+v", name, r)
		}
		half := b[:len(b)/2]
		if r := Read(half); !bytes.Equal(r.Content, half) || name != "zlib" && !strings.Contains(fmt.Sprint(r.Problem), "damaged") {
			t.Errorf("half of %s: %+v", name, r)
		}
	}
	if r := Read(compressed.Gzip(string(compressed.Gzip(content)))); !strings.Contains(fmt.Sprint(r.Problem), "more than once") {
		t.Errorf("twice: %+v", r)
	}
	if r := Read([]byte("x^2 is no zlib")); r.Charset != UTF8 || r.Compression != "" {
		t.Errorf("text that starts like zlib: %+v", r)
	}
}

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	for name, b := range compressed.All(strings.Repeat("a", MaxContent)) {
		if r := Decompress(b); len(r.Content) != MaxContent {
			t.Errorf("%s at the limit: %v", name, r.Problem)
		}
	}
	bombs := compressed.All(strings.Repeat("a", MaxContent+1))
	for _, name := range []string{"gzip", "zstd as a stream", "zstd with its size"} { // these can be joined, here to 1 GiB
		bombs[name+", joined"] = bytes.Repeat(compressed.All(strings.Repeat("a", 1<<20))[name], 1<<10)
	}
	for name, b := range bombs {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := Read(b)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !strings.Contains(fmt.Sprint(r.Problem), "8 MiB") || used > 12*MaxContent {
			t.Errorf("%s: %v, after allocating %d MiB", name, r.Problem, used>>20)
		}
	}
}

func FuzzReading(f *testing.F) {
	for _, b := range compressed.All("Z\xfcrich") {
		f.Add(b)
	}
	f.Add([]byte("\xff\xfea\x00\x00\xd8"))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := Read(b)
		isUnread := r.Problem != nil || r.Compression+r.Charset == ""
		isTooLong := len(r.Content) > 3*max(MaxContent, len(b))
		if isTooLong || r.Charset != "" && !utf8.Valid(r.Content) || isUnread && !bytes.Equal(r.Content, b) {
			t.Errorf("%q is read as %+v", b, r)
		}
	})
}

func TestWordsAreFoundInAnySpelling(t *testing.T) {
	for words, texts := range map[string][]string{
		"Zürich": {
			"ZÜRICH", `Z\u00fcrich`, `Z\u00DCrich`, `"{\"c\":\"Z\\u00fcrich\"}"`,
			"Z\xfcrich", "\x00\x01Z\xfcrich", "Zu\u0308rich", `Zu\u0308rich`,
		},
		"Zu\u0308rich": {"Zürich"},
		`Z\u00fcrich`:  {"Zürich", `Z\u00fcrich`},
		"u00fc":        {`Z\u00fcrich`},
		"😀":            {`\ud83d\ude00`, `\\uD83D\\uDE00`},
		"a/b<c":        {`a\/b\u003cc`},
		`say "hi"`:     {`say \"hi\"`, `say \\\"hi\\\"`, `say \u0022hi\u0022`},
		`C:\new`:       {`C:\new`, `C:\\new`, `C:\\\\new`},
		"a\tb":         {`a\tb`},
	} {
		for _, s := range texts {
			if !Contains(s, words) {
				t.Errorf("%q is not found in %q", words, s)
			}
		}
	}
	for words, s := range map[string]string{"Zürich": "Zurich", "Zurich": `Z\u00fcrich`, "anb": `a\nb`, "ü": `\u00f`} {
		if Contains(s, words) {
			t.Errorf("%q is found in %q", words, s)
		}
	}
}

func TestNumbersAndUUIDsAreNotTakenForText(t *testing.T) {
	for _, binary := range []string{"\x01abc", "\x00\x00\x01oA7:Z", "k\x93Q7\x8ad2+", "3f\x85aQ7M\x11\x9ap2+Zk\x04w"} {
		if _, charset := Decode([]byte(binary)); charset != "" {
			t.Errorf("%q is read as %s", binary, charset)
		}
	}
	for _, words := range []string{"K\xf6ln", "Gr\xfc\xdfe 12", "12.50 \x80.", "order-7\x00", "Z\xfcrich, 12.50 \x80."} {
		if _, charset := Decode([]byte(words)); charset == "" {
			t.Errorf("%q is read as binary", words)
		}
	}
}
