package signature

import "strings"

// shape counts the kinds of characters in a word.
type shape struct {
	digits, capitals, vowels int
	// humps are the capitals that follow a small letter.
	humps int
	// marks are all that is neither a letter nor a digit. The others are among them.
	marks, dots, slashes, backslashes, ats int
	// tail is where the part after the last hyphen or underscore starts.
	tail int
}

func shapeOf(w string) (s shape) {
	for i := range len(w) {
		switch b := w[i]; {
		case b == 'a' || b == 'e' || b == 'i' || b == 'o' || b == 'u':
			s.vowels++
		case isLower(b) || b >= 0x80:
		case isDigit(b):
			s.digits++
		case isUpper(b):
			s.capitals++
			if i > 0 && isLower(w[i-1]) {
				s.humps++
			}
		default:
			s.addMark(b, i)
		}
	}
	return s
}

func (s *shape) addMark(b byte, at int) {
	s.marks++
	switch b {
	case '.':
		s.dots++
	case '/':
		s.slashes++
	case '\\':
		s.backslashes++
	case '@':
		s.ats++
	case '-', '_':
		s.tail = at + 1
	}
}

func looksLikeValue(w string) bool { return shapeOf(w).isValue(w) }

// isValue knows numbers, ids, addresses and paths.
func (s shape) isValue(w string) bool {
	if s.digits > 0 {
		return !isTechnicalTerm(w)
	}
	isPath := s.slashes > 1 || s.slashes+s.backslashes > 0 && (s.dots > 0 || w[0] == '/' || w[0] == '\\' || w[1] == ':')
	return isPath || s.ats > 0 || len(w)-s.tail >= 6 && isHex(w[s.tail:]) || s.looksRandom(w)
}

// looksRandom catches ids such as cus_NffrFeUfNV, but not names such as NullPointerException.
func (s shape) looksRandom(w string) bool {
	length := len(w) - s.tail
	prefixed := s.tail > 0 && w[s.tail-1] == '_' && isLower(w[0])
	unpronounceable := s.humps >= 3 && length < 4*s.humps || s.humps >= 2 && length > 5*s.vowels
	return length >= 8 && s.dots == 0 && (prefixed && s.humps > 0 || unpronounceable)
}

func isTechnicalTerm(w string) bool {
	if len(w) > len("float64") || isDigit(w[0]) {
		return false
	}
	switch strings.ToLower(w) {
	case "utf8", "utf-8", "base64", "sha256", "x509", "s3", "oauth2", "ipv4", "ipv6", "int32", "int64", "float32", "float64":
		return true
	}
	return false
}

func isHex(s string) bool {
	for i := range len(s) {
		if b := toLower(s[i]); !isDigit(b) && (b < 'a' || b > 'f') {
			return false
		}
	}
	return true
}

func isUpper(b byte) bool { return 'A' <= b && b <= 'Z' }
func isLower(b byte) bool { return 'a' <= b && b <= 'z' }
func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func toLower(b byte) byte {
	if isUpper(b) {
		return b + 'a' - 'A'
	}
	return b
}
