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
	// outermostFirst is the order of the frames that are being read.
	outermostFirst bool
	// heading is the first line that names an exception, or else the first that is no frame.
	heading string
	// causes are the first lines of its exceptions' messages.
	causes []string
	// aggregate means that they are not a chain, and can come in any order.
	aggregate bool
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
		if bare == "" || suppressedAt > 0 && indentation >= suppressedAt {
			continue
		}
		suppressedAt = 0
		if strings.HasPrefix(bare, "Suppressed: ") { // these come and go
			suppressedAt = indentation
		} else if t.hasFrames && strings.HasPrefix(line, "goroutine ") { // the others have not failed
			break
		} else if f, isFrame := readFrame(bare, indentation > 0, &rest); isFrame {
			t.addFrame(f)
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

func (t *trace) addFrame(f frame) {
	t.hasFrames = true
	if f.heading != "" && !t.outermostFirst {
		t.addHeading(f.heading)
	}
	switch {
	case f.origin == panicking: // the frames so far are those that recovered
		t.own.innermost = 0
	case f.origin == application:
		t.own.add(f, t.outermostFirst)
	case f.origin == library && len(t.own.hashes) == 0:
		t.libraries.add(f, t.outermostFirst)
	}
	if f.heading != "" && t.outermostFirst {
		t.addHeading(f.heading)
	}
}

func (t *trace) startException() {
	t.own.startException()
	t.libraries.startException()
}

// addHeading takes note of a line such as "Caused by: a.b.Failure: no answer", and ignores any other.
func (t *trace) addHeading(line string) {
	for _, introduction := range [...]string{"Caused by: ", "---> ", "[cause]: ", "Unhandled exception. "} {
		line = strings.TrimPrefix(line, introduction)
	}
	if hasAnyPrefix(line, "(", "Exception in thread ") { // (Inner Exception #1), "main"
		line = line[max(strings.Index(line, ") "), strings.Index(line, `" `), -2)+2:]
	}
	line, inner, _ := strings.Cut(line, " ---> ") // .NET Framework prints a chain on one line
	class, message, _ := strings.Cut(line, ": ")
	class, addition, _ := strings.Cut(class, " ")
	if addition != "" && addition[0] != '(' && addition[0] != '[' || !isClass(class) { // .NET and Node.js add a code in brackets
		return
	}
	t.startException()
	t.heading, t.aggregate = cmp.Or(t.heading, line), t.aggregate || containsAny(class, "Aggregate", "ExceptionGroup")
	if isWrapper(class) {
		t.own.muted, message = true, ""
	} else {
		t.site.add(hashOf(withoutGeneratedParts(class)))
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
		hasAnySuffix(class, ".CompletionException", ".ExecutionException", ".AggregateException", ".TargetInvocationException")
}

// places adds where the exceptions were thrown to the site, and returns the other frames.
func (t *trace) places() Callers {
	frames := t.own
	if len(frames.hashes) == 0 {
		frames = t.libraries
	}
	// A stack can overflow at any of its calls, so only the cycle counts. Most runtimes cut such a trace off within the cycle.
	overflowed := len(frames.counts) > 0 && frames.counts[frames.latest] >= runaway && !t.outermostFirst ||
		strings.Contains(t.heading, "RecursionError")
	var callers Callers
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
	callers = callers[:min(len(callers), maxCallers)]
	slices.Sort(callers)
	return callers
}

// frameSet counts distinct frames.
type frameSet struct {
	hashes hashSet
	counts []int
	latest int
	// thrownAt has the innermost frame of each exception so far, and innermost is that of the present one.
	thrownAt  hashSet
	innermost uint64
	// muted means that the present exception is a wrapper.
	muted bool
}

func (s *frameSet) add(f frame, outermostFirst bool) {
	hash := f.hash()
	if outermostFirst || s.innermost == 0 {
		s.innermost = hash + hashOf(f.source)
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
	if s.innermost != 0 && !s.muted {
		s.thrownAt.add(s.innermost)
	}
	s.innermost, s.muted = 0, false
}
