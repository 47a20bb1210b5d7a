package payload

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ehs/ehs/httpapi/redact"
	"github.com/ehs/ehs/internal/text"
)

const (
	maxOutput = 8 << 20
	maxDepth  = 100
	// maxSteps bounds the time, since an Avro item or an unset Protobuf field takes no bytes.
	maxSteps = 2_000_000
	// maxDecimal bounds a decimal's bytes and its scale. Printing a longer one takes more than linear time.
	maxDecimal = 256
)

var (
	errTooLong = fmt.Errorf("as JSON it is larger than the limit of %d MiB", maxOutput>>20)
	errTooDeep = fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	errTooMany = fmt.Errorf("it holds more values than the limit of %d", maxSteps)
)

// writer builds JSON within the limits. After its first error it writes nothing.
type writer struct {
	forMasking, avroJSON bool

	out          []byte
	err          error
	depth, steps int
	// empty means that the innermost object or array has no entry yet.
	empty    bool
	withheld bool
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// addSteps counts work, and reports whether to go on.
func (w *writer) addSteps(steps int) bool {
	w.steps += steps
	if w.steps > maxSteps {
		w.fail(errTooMany)
	}
	return w.err == nil
}

func (w *writer) raw(s string) {
	if len(w.out)+len(s) > maxOutput {
		w.fail(errTooLong)
	}
	if w.err == nil {
		w.out = append(w.out, s...)
	}
}

// nest writes the entries between a pair of brackets.
func (w *writer) nest(brackets string, entries func()) {
	if w.depth == maxDepth {
		w.fail(errTooDeep)
	}
	w.raw(brackets[:1])
	if w.err != nil {
		return
	}
	w.depth, w.empty = w.depth+1, true
	entries()
	w.depth--
	if !w.empty {
		w.newline()
	}
	w.empty = false
	w.raw(brackets[1:])
}

func (w *writer) newline() {
	if w.avroJSON {
		w.raw("\n" + strings.Repeat("  ", w.depth))
	}
}

// item starts an array's entry.
func (w *writer) item() {
	if !w.empty {
		w.raw(",")
	}
	w.empty = false
	w.newline()
}

// member starts an object's entry.
func (w *writer) member(name string) {
	w.item()
	w.string(name)
	w.raw(":")
	if w.avroJSON {
		w.raw(" ")
	}
}

// string escapes as little as it can, so that a search finds the text as it is typed.
func (w *writer) string(s string) {
	special := func(r rune) bool { return r == '"' || r == '\\' || unicode.IsControl(r) }
	s = text.ToUTF8(s)
	w.raw(`"`)
	for i := strings.IndexFunc(s, special); i >= 0 && w.err == nil; i = strings.IndexFunc(s, special) {
		r, size := utf8.DecodeRuneInString(s[i:])
		w.raw(s[:i])
		w.raw(escape(r))
		s = s[i+size:]
	}
	w.raw(s)
	w.raw(`"`)
}

func escape(r rune) string {
	if short := strings.IndexRune("\"\\\n\r\t", r); short >= 0 {
		return `\` + `"\nrt`[short:short+1]
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func (w *writer) int(n int64) { w.raw(strconv.FormatInt(n, 10)) }

func writeFloat[F float32 | float64](w *writer, f F) {
	switch wide := float64(f); {
	case math.IsNaN(wide):
		w.string("NaN")
	case math.IsInf(wide, 1):
		w.string("Infinity")
	case math.IsInf(wide, -1):
		w.string("-Infinity")
	default:
		number, _ := json.Marshal(f)
		w.raw(string(number))
	}
}

func (w *writer) bytes(b []byte) {
	if text.Is(b) {
		w.string(string(b))
	} else {
		w.binary(b)
	}
}

func (w *writer) binary(b []byte) {
	if w.forMasking {
		w.withheld = true
		w.string(redact.Hidden)
	} else {
		w.raw(`"0x` + hex.EncodeToString(b) + `"`)
	}
}

// decimal writes a big-endian two's complement number with all the digits of its scale, if it is within the limit.
func (w *writer) decimal(unscaled []byte, scale int64) bool {
	if len(unscaled) > maxDecimal || scale < -maxDecimal || scale > maxDecimal {
		return false
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))), n)
		w.raw("-")
	}
	digits, places := n.String(), int(scale)
	if places > 0 {
		digits = strings.Repeat("0", max(places+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-places] + "." + digits[len(digits)-places:]
	} else if n.Sign() != 0 {
		digits += strings.Repeat("0", -places)
	}
	w.raw(digits)
	return true
}

// The layouts of times. All leave out a fraction's last zeros.
const (
	instant   = time.RFC3339Nano
	localTime = "2006-01-02T15:04:05.999999999"
	timeOfDay = "15:04:05.999999999"
)

const year1, year10000 = -62135596800, 253402300800

// time writes a time since 1970 in UTC, if its year has four digits.
func (w *writer) time(seconds, nanos int64, layout string) bool {
	if seconds < year1 || seconds >= year10000 {
		return false
	}
	w.string(time.Unix(seconds, nanos).UTC().Format(layout))
	return true
}
