package signature

import (
	"cmp"
	"slices"
	"strings"
)

// trace is what a stack trace says.
type trace struct {
	site *hashSet
	// As in Sentry, the application's frames decide, and those of libraries count only if there are no others.
	own, libraries frameSet
	hasFrames      bool
	// withLibraries is set for a second reading, which few traces need.
	withLibraries bool
	// inLibrary means that the latest frame of the present exception was a library's.
	inLibrary bool
	// outermostFirst is the order of the frames that are being read.
	outermostFirst bool
	// heading is the first line that names an exception, or else the first that is no frame.
	heading string
	// chain has its exceptions without the well-known wrappers. Once it is read, the outermost is first.
	chain []exception
	// current is the index of the one whose frames are being read.
	current int
	// aggregate means that they are not a chain, and can come in any order.
	aggregate bool
	// composite means that they are printed as suppressed ones.
	composite bool
	// wrapping is the message of the wrapper around the first exception.
	wrapping string
	// cancelled means that the causes which follow only show what a cancellation happened to interrupt.
	cancelled bool
}

const (
	maxCauses = 16
	// A frame that comes this often is part of a runaway recursion.
	runaway = 8
)

func (t *trace) read(text string) {
	var firstLine string
	suppressedAt := 0 // the indentation of the suppressed exception that is being skipped
	messageAt := 0    // where the later lines of a message start, while they are being read
	for rest := text; rest != ""; {
		var line string
		line, rest = cutLine(rest)
		bare, indentation := trimMargin(line)
		suppressed, isSuppressed := strings.CutPrefix(bare, "Suppressed: ")
		if bare == "" || suppressedAt > 0 && (indentation > suppressedAt || indentation == suppressedAt && !isSuppressed) {
			continue
		}
		suppressedAt = 0
		known, isText := len(t.chain), false
		if isSuppressed && t.composite && !strings.HasPrefix(suppressed, "java.lang.Exception: ") { // not Reactor's note on block()
			t.addHeading(suppressed)
		} else if isSuppressed { // these come and go
			suppressedAt = indentation
		} else if t.hasFrames && strings.HasPrefix(line, "goroutine ") { // the others have not failed
			break
		} else if f, isFrame := readFrame(bare, indentation > 0, &rest); isFrame {
			t.addFrame(&f)
		} else {
			isText = t.addLine(bare, indentation > 0)
			if isText {
				firstLine = cmp.Or(firstLine, bare)
			}
		}
		switch {
		case len(t.chain) > known:
			messageAt = len(text) - len(rest)
		case isText && messageAt > 0:
			t.chain[known-1].laterLines = text[messageAt : len(text)-len(rest)]
		default:
			messageAt = 0
		}
	}
	t.startException()
	t.heading = cmp.Or(t.heading, firstLine)
	if t.outermostFirst && !t.aggregate {
		slices.Reverse(t.chain)
	}
}

// addLine reads a line that is no frame, and reports whether it can be a later line of a message.
func (t *trace) addLine(line string, indented bool) bool {
	switch {
	case strings.Contains(line, "Traceback ("):
		t.startException()
		t.outermostFirst = true
	case indented && strings.HasPrefix(line, "--- ") && !t.aggregate: // .NET goes on with the outer exception's frames
		t.startException()
		t.current = max(t.current-1, 0)
	default:
		return !t.addHeading(line) && !hasAnyPrefix(line, "The above exception", "During handling of", "... ")
	}
	return false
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
	case f.origin == library && t.withLibraries && !t.own.muted:
		t.libraries.add(f, t.outermostFirst)
	}
	t.inLibrary = f.origin == library || f.origin == generated && t.inLibrary
	if f.heading != "" && t.outermostFirst {
		t.addHeading(f.heading)
	}
}

func (t *trace) startException() {
	if t.own.place != 0 && !t.own.muted && t.current < len(t.chain) && t.chain[t.current].place == 0 {
		t.chain[t.current].thrower, t.chain[t.current].place = t.own.innermost, t.own.exactPlace()
	}
	t.own.startException()
	t.libraries.startException()
	t.inLibrary = false
}

// addHeading takes note of a line such as "Caused by: a.b.Failure: no answer", and reports whether it is one.
func (t *trace) addHeading(line string) bool {
	isCause := strings.HasPrefix(line, "[cause]: ")           // Node.js prints an error's name, which can be any word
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
	if addition != "" && addition[0] != '(' && addition[0] != '[' { // .NET and Node.js add a code in brackets
		return false
	}
	if !isClass(class) && (!isCause || !isIdentifier(class)) {
		return false
	}
	if !t.outermostFirst { // the frames so far are the previous exception's
		t.startException()
	}
	t.current = len(t.chain)
	wrapper := isWrapper(class)
	switch {
	case t.cancelled:
	case wrapper && len(t.chain) == 0 && !t.aggregate:
		t.wrapping = message
	case wrapper:
	case len(t.chain) < maxCauses:
		t.chain = append(t.chain, exception{heading: line, class: class, message: message})
	default:
		t.site.add(hashOf(withoutGeneratedParts(class)))
	}
	t.startException()
	if t.cancelled {
		return true
	}
	t.heading = cmp.Or(t.heading, line)
	t.composite = t.composite || strings.HasSuffix(class, "CompositeException")
	t.aggregate = t.aggregate || t.composite || containsAny(class, "Aggregate", "ExceptionGroup")
	t.cancelled = !t.aggregate && strings.HasSuffix(class, "CanceledException")
	t.own.muted = wrapper
	if inner != "" && len(t.chain) < maxCauses {
		t.addHeading(inner)
	}
	return true
}

func isClass(s string) bool {
	name := simpleName(s)
	qualified := len(name) < len(s) && name != "" && isUpper(name[0])
	return (qualified || hasAnySuffix(s, "Error", "Exception")) && !strings.ContainsAny(s, "/\\(\"'=")
}

// isWrapper reports whether the class only carries another exception, depending on the way that it took.
func isWrapper(class string) bool {
	return hasAnyPrefix(class, "org.springframework.kafka.", "org.springframework.messaging.", "java.lang.reflect.") ||
		hasAnySuffix(class, ".CompletionException", ".ExecutionException", ".AggregateException", ".TargetInvocationException",
			"CompositeException", "$ReactiveException")
}

// places adds where the exceptions were thrown to the site, and returns the way there if that matters.
func (t *trace) places(message string) Callers {
	frames := &t.own
	if len(frames.hashes) == 0 {
		frames = &t.libraries
	}
	// A stack can overflow at any of its calls, so only the cycle counts. Most runtimes cut such a trace off within the cycle.
	overflowed := len(frames.calls) > 0 && frames.calls[frames.latest].count >= runaway && !t.outermostFirst && !t.aggregate ||
		strings.Contains(t.heading, "RecursionError")
	callers := make(Callers, 0, len(frames.hashes))
	for i, hash := range frames.hashes {
		if !overflowed {
			callers = append(callers, uint32(hash>>32))
		} else if frames.calls[i].count > 1 {
			t.site.add(hash)
		}
	}
	for _, hash := range frames.thrownAt {
		if !overflowed {
			t.site.add(hash)
		}
	}
	outer, root := "", message
	if len(t.chain) > 0 {
		outer, root = t.chain[0].heading, t.chain[len(t.chain)-1].heading
	}
	if len(t.own.thrownAt) == 1 && isAtFault(&t.own.thrower, outer, root) {
		return nil
	}
	if t.outermostFirst {
		slices.Reverse(callers)
		slices.Reverse(frames.calls)
	}
	// Agree allows a frame more. But two functions that use one helper may call two systems, even if one function calls the other.
	if len(t.own.thrownAt) == 1 && !overflowed && namesPeer(root) {
		if i := slices.IndexFunc(frames.calls, func(c call) bool { return !isGeneric(c.function) }); i > 0 {
			t.site.add(hashOf(plainName(frames.calls[i].function)))
		}
	}
	return callers[:min(len(callers), maxCallers)]
}

// call is a function, and how often a trace has it.
type call struct {
	function string
	count    int
}

// frameSet counts distinct frames.
type frameSet struct {
	hashes hashSet
	calls  []call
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
		s.hashes, s.calls = make(hashSet, 0, 8), make([]call, 0, 8)
	}
	s.hashes.add(hash)
	if len(s.calls) < len(s.hashes) {
		s.calls = append(s.calls, call{function: f.name})
	}
	if i := slices.Index(s.hashes, hash); i >= 0 {
		s.calls[i].count++
		s.latest = i
	}
}

func (s *frameSet) exactPlace() uint64 { return s.place + hashOf(s.innermost.source) }

func (s *frameSet) startException() {
	if s.place != 0 && !s.muted {
		s.thrownAt.add(s.exactPlace())
		s.thrower = s.innermost
	}
	s.place, s.muted = 0, false
}
