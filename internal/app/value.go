package app

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/ehs/ehs/internal/text"
)

// value is a field and the way to read it from text. The functions in this file make one for each kind of field.
type value struct {
	field reflect.Value
	// parse reads text into the field, which it leaves as it is on an error.
	parse func(s string) error
	// file is the field for the path of a file that holds the value, if the setting has a _FILE variable.
	file *string
	// checkKind is the check that all values of this kind share.
	checkKind func(checker)
}

func (v value) isSet() bool {
	if kind := v.field.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return v.field.Len() > 0
	}
	return !v.field.IsZero() || v.path() != ""
}

func (v value) path() string {
	if v.file == nil {
		return ""
	}
	return *v.file
}

func (v value) equal(other value) bool {
	return reflect.DeepEqual(v.field.Interface(), other.field.Interface()) && v.path() == other.path()
}

// copyFrom copies a value and its file together, so that an earlier file cannot hide a later value.
func (v value) copyFrom(other value) {
	v.field.Set(other.field)
	if v.file != nil {
		*v.file = *other.file
	}
}

func (v value) clear() {
	v.field.SetZero()
	if v.file != nil {
		*v.file = ""
	}
}

// orFile adds the _FILE variable.
func (v value) orFile(path *string) value {
	v.file = path
	return v
}

// field is a value without a parser.
func field[T any](target *T) value { return value{field: reflect.ValueOf(target).Elem()} }

func parsed[T any](target *T, parse func(string) (T, error)) value {
	v := field(target)
	v.parse = func(s string) error {
		result, err := parse(unquote(s))
		if err == nil {
			*target = result
		}
		return err
	}
	return v
}

// unquote drops the spaces, and the quotes that an env file passes on.
func unquote(s string) string {
	s = strings.TrimSpace(s)
	if n := len(s); n >= 2 && s[0] == s[n-1] && strings.ContainsRune(`"'`, rune(s[0])) {
		return strings.TrimSpace(s[1 : n-1])
	}
	return s
}

func verbatim[T ~string](target *T) value {
	return parsed(target, func(s string) (T, error) { return T(s), nil })
}

// secret keeps spaces and quotes, which a password may hold, and has a _FILE variable.
func secret(target, path *string) value {
	v := field(target)
	v.parse = func(s string) error {
		*target = strings.TrimRight(s, "\r\n")
		return nil
	}
	return v.orFile(path)
}

func list(target *[]string) value {
	return parsed(target, func(s string) ([]string, error) { return text.List(s), nil })
}

func boolean(target *bool) value { return parsed(target, text.Bool) }

// negated is for a switch that is on by default, whose field is true when it is off.
func negated(target *bool) value {
	return parsed(target, func(s string) (bool, error) {
		on, err := text.Bool(s)
		return !on, err
	})
}

// duration takes only positive values.
func duration(target *time.Duration) value {
	v := parsed(target, func(s string) (time.Duration, error) {
		d, err := text.Duration(s)
		if err == nil && d == 0 {
			err = fmt.Errorf("%q is too short: make it positive", s)
		}
		return d, err
	})
	v.checkKind = func(k checker) { k.require(*target >= 0, "%s is not positive", *target) }
	return v
}

// checkFile reports under the _FILE variable if the file is named and cannot be read.
func checkFile(k checker, path string) (ok bool) {
	_, err := text.ReadSecret("", path)
	k.under(k.name+"_FILE", k.option).add(err)
	return err == nil
}
