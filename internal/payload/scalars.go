package payload

import (
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The methods here undo those of writer. Each refuses a value that it could only round or cut.

func powerOfTen(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(n), nil) }

// unscaled returns a number times ten to the power of scale, if that is whole.
func (n *node) unscaled(scale int64) (_ *big.Int, whole bool) {
	if n.kind != numberNode {
		return nil, false
	}
	mantissa, _ := splitNumber(n.text)
	digits, _ := new(big.Int).SetString(strings.Replace(mantissa, ".", "", 1), 10)
	shift := scale - n.places()
	if shift >= 0 {
		return digits.Mul(digits, powerOfTen(shift)), true
	}
	_, rest := digits.QuoRem(digits, powerOfTen(-shift), new(big.Int))
	return digits, rest.Sign() == 0
}

// places returns the scale with which a number is written: 2 for 1.50, and -3 for 1e3.
func (n *node) places() int64 {
	mantissa, exponent := splitNumber(n.text)
	_, fraction, _ := strings.Cut(mantissa, ".")
	return int64(len(fraction) - exponent)
}

func (n *node) signed(bits int) (int64, error) {
	most := int64(math.MaxInt64 >> (64 - bits))
	i, whole := n.unscaled(0)
	if !whole || !i.IsInt64() || i.Int64() > most || i.Int64() < -most-1 {
		return 0, expected("an integer from %d to %d", -most-1, most)
	}
	return i.Int64(), nil
}

func (n *node) unsigned(bits int) (uint64, error) {
	most := uint64(math.MaxUint64) >> (64 - bits)
	i, whole := n.unscaled(0)
	if !whole || !i.IsUint64() || i.Uint64() > most {
		return 0, expected("an integer from 0 to %d", most)
	}
	return i.Uint64(), nil
}

var specialFloats = map[string]float64{
	"NaN": math.Float64frombits(0x7ff8 << 48), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1), // the NaN is Java's
}

// float accepts a number if the nearest float has all of its digits, as with 0.1.
func (n *node) float(bits int) (float64, error) {
	if f, found := specialFloats[n.text]; found {
		return f, nil
	}
	if n.kind != numberNode {
		return 0, expected("a number")
	}
	f, err := strconv.ParseFloat(n.text, bits)
	digits := significantDigits(n.text)
	hasDigits := func(precision int) bool {
		return significantDigits(strconv.FormatFloat(f, 'e', precision, bits)) == digits
	}
	if err != nil || !hasDigits(-1) && !hasDigits(len(digits)-1) {
		return 0, expected("a number within the range and the digits of a %d-bit float", bits)
	}
	return f, nil
}

func significantDigits(number string) string {
	mantissa, _ := splitNumber(number)
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func (n *node) boolean() (byte, error) {
	switch {
	case n.kind != boolNode:
		return 0, expected("true or false")
	case n.text == "true":
		return 1, nil
	}
	return 0, nil
}

func (n *node) string() (string, error) {
	if n.kind != stringNode {
		return "", expected("a string")
	}
	return n.text, nil
}

// bytes reads hex after 0x, unless the stored bytes that old shows are themselves text that starts so.
func (n *node) bytes(old *node, stored []byte) ([]byte, error) {
	digits, isHex := strings.CutPrefix(n.text, "0x")
	wasText := old != nil && strings.HasPrefix(old.text, "0x") && old.text == string(stored)
	if n.kind == bytesNode || n.kind == stringNode && (!isHex || wasText) {
		return []byte(n.text), nil
	}
	b, err := hex.DecodeString(digits)
	if n.kind != stringNode || err != nil {
		return nil, expected("bytes, as a string of text or of 0x and pairs of hex digits")
	}
	return b, nil
}

// decimal returns a number's digits at the scale. A precision of 0 sets no limit of its own.
func (n *node) decimal(scale, precision int64) (*big.Int, error) {
	if scale < -maxDecimal || scale > maxDecimal {
		return nil, expected("a decimal with a scale of at most %d", maxDecimal)
	}
	i, whole := n.unscaled(scale)
	switch {
	case !whole:
		return nil, expected("a number with at most %d decimal places", scale)
	case precision > 0 && countDigits(i) > precision:
		return nil, expected("a number with at most %d digits, %d of them decimal places", precision, scale)
	case i.BitLen() >= 8*maxDecimal:
		return nil, expected("a decimal of at most %d bytes", maxDecimal)
	}
	return i, nil
}

func countDigits(i *big.Int) int64 { return int64(len(strings.TrimPrefix(i.String(), "-"))) }

// twosComplement returns a number's big-endian bytes: as few as it needs, but at least size.
func twosComplement(i *big.Int, size int64) []byte {
	magnitude := i
	if i.Sign() < 0 {
		magnitude = new(big.Int).Not(i)
	}
	b := magnitude.FillBytes(make([]byte, max(size, int64(magnitude.BitLen()/8+1))))
	for at := 0; i.Sign() < 0 && at < len(b); at++ {
		b[at] = ^b[at]
	}
	return b
}

var timeForms = map[string]string{
	instant:       "a timestamp as YYYY-MM-DDThh:mm:ssZ",
	localTime:     "a timestamp without a zone, as YYYY-MM-DDThh:mm:ss",
	timeOfDay:     "a time of day as hh:mm:ss",
	time.DateOnly: "a date as YYYY-MM-DD",
}

// belowNanos finds digits that time.Parse would drop.
var belowNanos = regexp.MustCompile(`[.,]\d{9}0*[1-9]`)

// time reads a time in UTC, unless it names a zone. A time of day is one of 1970-01-01.
func (n *node) time(layout string) (time.Time, error) {
	t, err := time.Parse(layout, n.text)
	if layout == timeOfDay {
		t = t.AddDate(1970, 0, 0)
	}
	if n.kind != stringNode || err != nil || belowNanos.MatchString(n.text) || t.Unix() < year1 || t.Unix() >= year10000 {
		return t, expected("%s", timeForms[layout])
	}
	return t, nil
}
