package signature

import (
	"cmp"
	"slices"
	"strings"
)

// trace is what a stack trace says.
type trace struct {
	// site gets the classes of its exceptions.
	site *hashSet
	// As in Sentry, the application's frames decide, and those of libraries count only if there are no others.
	own, libraries frameSet
	hasFrames      bool
	// inLibrary means that the latest frame of the present exception was a library's.
	inLibrary bool
	// outermostFirst is the order of the frames that are being read.
	outermostFirst bool
	// heading is the first line that names an exception, or else the first that is no frame.
	heading string
	// causes are the first lines of its exceptions' messages.
	causes []string
	// aggregate means that they are not a chain, and can come in any order.
	aggregate bool
	// composite means that they are printed as suppressed ones.
	composite bool
	// wrapping is the message of the wrapper around the first exception.
	wrapping string
	// cancelled means that the causes which follow only show what a cancellation happened to interrupt.
	cancelled bool
	// first and last are the first and the last line that name an exception which is no wrapper.
	first, last string
}

// root returns the index of the root cause. Python prints it first.
func (t *trace) root() int {
	if t.outermostFirst {
		return 0
	}
	return len(t.causes) - 1
}

const (
	maxCauses = 16
	// A frame that comes this often is part of a runaway recursion.
	runaway = 8
)

func (t *trace) read(text string) {
	var firstLine string
	suppressedAt := 0 // the indentation of the suppressed exception that is being skipped
	for rest := text; rest != ""; {
		var line string
		line, rest = cutLine(rest)
		bare, indentation := trimMargin(line)
		suppressed, isSuppressed := strings.CutPrefix(bare, "Suppressed: ")
		if bare == "" || suppressedAt > 0 && (indentation > suppressedAt || indentation == suppressedAt && !isSuppressed) {
			continue
		}
		suppressedAt = 0
		if isSuppressed && t.composite && !strings.HasPrefix(suppressed, "java.lang.Exception: ") { // not Reactor's note on block()
			t.addHeading(suppressed)
		} else if isSuppressed { // these come and go
			suppressedAt = indentation
		} else if t.hasFrames && strings.HasPrefix(line, "goroutine ") { // the others have not failed
			break
		} else if f, isFrame := readFrame(bare, indentation > 0, &rest); isFrame {
			t.addFrame(&f)
		} else if strings.Contains(bare, "Traceback (") {
			t.startException()
			t.outermostFirst = true
		} else {
			firstLine = cmp.Or(firstLine, bare)
			t.addHeading(bare)
		}
	}
	t.startException()
	t.heading = cmp.Or(t.heading, firstLine)
}

func cutLine(s string) (line, rest string) {
	if i := strings.IndexByte(s, '\n'); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// trimMargin also drops the bars that Python draws beside a group of exceptions.
func trimMargin(line string) (bare string, indentation int) {
	for indentation < len(line) && (line[indentation] <= ' ' || line[indentation] == '|' || line[indentation] == '+') {
		indentation++
	}
	return strings.TrimSpace(line[indentation:]), indentation
}

func (t *trace) addFrame(f *frame) {
	t.hasFrames = true
	if f.heading != "" && !t.outermostFirst {
		t.addHeading(f.heading)
	}
	switch {
	case f.origin == panicking: // the frames so far are those that recovered
		t.own.place = 0
	case f.origin == application:
		f.passive = f.passive || t.inLibrary && !t.outermostFirst
		t.own.add(f, t.outermostFirst)
	case f.origin == library && len(t.own.hashes) == 0 && !t.own.muted:
		t.libraries.add(f, t.outermostFirst)
	}
	t.inLibrary = f.origin == library || f.origin == generated && t.inLibrary
	if f.heading != "" && t.outermostFirst {
		t.addHeading(f.heading)
	}
}

func (t *trace) startException() {
	t.own.startException()
	t.libraries.startException()
	t.inLibrary = false
}

// addHeading takes note of a line such as "Caused by: a.b.Failure: no answer", and ignores any other.
func (t *trace) addHeading(line string) {
	if item, found := strings.CutPrefix(line, "-  "); found { // of Go's multierr
		line, t.aggregate = item, true
	}
	for _, introduction := range [...]string{"Caused by: ", "---> ", "[cause]: ", "Unhandled exception. "} {
		line = strings.TrimPrefix(line, introduction)
	}
	if hasAnyPrefix(line, "(", "Exception in thread ") { // (Inner Exception #1), "main"
		line = line[max(strings.Index(line, ") "), strings.Index(line, `" `), -2)+2:]
	}
	line, inner, _ := strings.Cut(line, "---> ") // .NET Framework prints a chain on one line
	line = strings.TrimSuffix(line, " ")
	class, message, _ := strings.Cut(line, ": ")
	class, addition, _ := strings.Cut(class, " ")
	if addition != "" && addition[0] != '(' && addition[0] != '[' || !isClass(class) { // .NET and Node.js add a code in brackets
		return
	}
	t.startException()
	if t.cancelled {
		return
	}
	t.heading = cmp.Or(t.heading, line)
	t.composite = t.composite || strings.HasSuffix(class, "CompositeException")
	t.aggregate = t.aggregate || t.composite || containsAny(class, "Aggregate", "ExceptionGroup")
	t.cancelled = !t.aggregate && strings.HasSuffix(class, "CanceledException")
	if isWrapper(class) {
		if t.first == "" {
			t.wrapping = message
		}
		t.own.muted, message = true, ""
	} else {
		t.site.add(hashOf(withoutGeneratedParts(class)))
		t.first, t.last = cmp.Or(t.first, line), line
	}
	if len(t.causes) < maxCauses {
		t.causes = append(t.causes, message)
		t.addHeading(inner)
	}
}

func isClass(s string) bool {
	name := s[max(strings.LastIndexByte(s, '.'), strings.LastIndexByte(s, ':'))+1:]
	qualified := len(name) < len(s) && name != "" && isUpper(name[0])
	return (qualified || hasAnySuffix(s, "Error", "Exception")) && !strings.ContainsAny(s, "/\\(\"'=")
}

// isWrapper reports whether the class only carries another exception, depending on the way that it took.
func isWrapper(class string) bool {
	return hasAnyPrefix(class, "org.springframework.kafka.", "org.springframework.messaging.", "java.lang.reflect.") ||
		hasAnySuffix(class, ".CompletionException", ".ExecutionException", ".AggregateException", ".TargetInvocationException",
			"CompositeException", "$ReactiveException")
}

// unwrap returns the message as it would be if the first error had come without a wrapper.
func (t *trace) unwrap(message string) string {
	outer, found := strings.CutSuffix(message, t.wrapping)
	_, cause, _ := strings.Cut(t.first, ": ")
	if found && cause != "" && (t.wrapping == t.first || t.composite) {
		return outer + cause
	}
	return message
}

// places adds where the exceptions were thrown to the site, and returns the way there if that matters.
func (t *trace) places(message string) Callers {
	frames := &t.own
	if len(frames.hashes) == 0 {
		frames = &t.libraries
	}
	// A stack can overflow at any of its calls, so only the cycle counts. Most runtimes cut such a trace off within the cycle.
	overflowed := len(frames.counts) > 0 && frames.counts[frames.latest] >= runaway && !t.outermostFirst && !t.aggregate ||
		strings.Contains(t.heading, "RecursionError")
	callers := make(Callers, 0, len(frames.hashes))
	for i, hash := range frames.hashes {
		if !overflowed {
			callers = append(callers, uint32(hash>>32))
		} else if frames.counts[i] > 1 {
			t.site.add(hash)
		}
	}
	for _, hash := range frames.thrownAt {
		if !overflowed {
			t.site.add(hash)
		}
	}
	if len(t.own.thrownAt) == 1 && isAtFault(&t.own.thrower, t.first, cmp.Or(t.last, message)) {
		return nil
	}
	if t.outermostFirst {
		slices.Reverse(callers)
	}
	return callers[:min(len(callers), maxCallers)]
}

// frameSet counts distinct frames.
type frameSet struct {
	hashes hashSet
	counts []int
	latest int
	// thrownAt has the innermost frame of each exception so far, and thrower is the latest of them.
	thrownAt hashSet
	thrower  frame
	// innermost is that of the present exception, and place is its hash, or zero before it is found.
	innermost frame
	place     uint64
	// muted means that the present exception is a wrapper.
	muted bool
}

func (s *frameSet) add(f *frame, outermostFirst bool) {
	hash := f.hash()
	switch found := s.place != 0; {
	case found && outermostFirst && f.isBuiltInOf(&s.innermost):
		s.innermost.passive = true
	case found && !outermostFirst && s.innermost.isBuiltInOf(f):
		s.innermost, s.place = *f, hash
		s.innermost.passive = true
	case !found || outermostFirst:
		s.innermost, s.place = *f, hash
	}
	if s.hashes == nil {
		s.hashes, s.counts = make(hashSet, 0, 16), make([]int, 0, 16)
	}
	s.hashes.add(hash)
	if len(s.counts) < len(s.hashes) {
		s.counts = append(s.counts, 0)
	}
	if i := slices.Index(s.hashes, hash); i >= 0 {
		s.counts[i]++
		s.latest = i
	}
}

func (s *frameSet) startException() {
	if s.place != 0 && !s.muted {
		s.thrownAt.add(s.place + hashOf(s.innermost.source))
		s.thrower = s.innermost
	}
	s.place, s.muted = 0, false
}
