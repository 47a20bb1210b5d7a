package signature

import (
	"cmp"
	"strings"
)

type origin int

const (
	application origin = iota
	library
	// generated frames, and those of the runtime's plumbing, come and go between runs.
	generated
	// panicking is where Go's panic began.
	panicking
)

// frame is a call, without its line number, its folder and its arguments.
type frame struct {
	file, name string
	origin     origin
	// heading is the exception that Ruby prints on the line of its first frame.
	heading string
	// source tells two places of one name apart: Python's code, or .NET's parameters.
	source string
	// passive means that the function threw nothing itself: something that it called did.
	passive bool
	// mayBeBuiltIn is set for Ruby, which prints a built-in method with the file and line of its caller.
	mayBeBuiltIn bool
}

// isBuiltInOf reports whether the frame is that of a built-in method which the other has called.
func (f *frame) isBuiltInOf(caller *frame) bool { return f.mayBeBuiltIn && f.file == caller.file }

func (f *frame) hash() uint64 { return hashOf(fileName(f.file), withoutGeneratedParts(f.name)) }

// readFrame reads a line without its indentation. If the frame has a second line, it takes that from the rest.
func readFrame(line string, indented bool, rest *string) (frame, bool) {
	if call, found := strings.CutPrefix(line, "at "); found {
		if f, isFrame := methodFrame(call); isFrame {
			return f, true
		}
		return nodeFrame(call)
	}
	if strings.HasPrefix(line, `File "`) {
		return pythonFrame(line, rest), true
	}
	next := strings.TrimLeft(*rest, " ") // a list of errors indents their traces
	if strings.HasPrefix(next, "\t") && !hasAnyPrefix(next, "\tat ", "\tfrom ") {
		if location, after := cutLine(next); containsAny(location, ".go:", ".s:") {
			*rest = after
			return goFrame(line, location), true
		}
	}
	if location, label, found := strings.Cut(line, ":in "); found && hasAnyPrefix(label, "`", "'") {
		return rubyFrame(location, label[1:]), true
	}
	if strings.IndexByte(line, '(') < 0 { // all other frames have brackets
		return frame{}, false
	}
	if containsAny(line, ".java:", ".kt:", ".scala:") { // frames that were joined without printStackTrace
		return methodFrame(line)
	}
	// .NET translates "at", in some languages into several words.
	before, _, _ := strings.Cut(line, "(")
	words := strings.Count(before, " ")
	if words == 1 || indented && words <= 3 && !strings.ContainsAny(before, `'"=`) {
		return methodFrame(line)
	}
	return frame{}, false
}

// methodFrame reads "shop.Billing.charge(…)", as the JVM and .NET print it.
func methodFrame(call string) (frame, bool) {
	name, parameters, found := strings.Cut(call, "(")
	if strings.IndexByte(name, ' ') >= 0 { // "at", or what the method returns
		name = name[strings.LastIndexByte(name, ' ')+1:]
	}
	if !found || strings.IndexByte(name, '.') <= 0 {
		return frame{}, false
	}
	if slash := strings.IndexByte(name, '/'); slash >= 0 && !strings.HasPrefix(name[slash:], "/0x") {
		name = name[strings.LastIndexByte(name, '/')+1:] // without the class loader and the module
	}
	switch {
	case hasAnyPrefix(name, "jdk.", "sun.", "com.sun.proxy.", "java.lang.reflect.", "java.util.concurrent.",
		"DynamicClass.", "InvokeStub_", "System.Reflection.", "System.Threading.", "System.Runtime."),
		isSynthetic(name), name != "" && isDigit(name[0]):
		return frame{origin: generated}, true
	case isLibrary(name):
		return frame{name: name, origin: library}, true
	}
	// .NET's parameters tell overloads apart. The JVM has a place there.
	parameters, _, _ = strings.Cut(parameters, ")")
	if !strings.Contains(parameters, " ") || hasAnyPrefix(parameters, "Unknown Source", "Native Method") {
		parameters = ""
	}
	return frame{name: name, source: parameters}, true
}

// isSynthetic reports whether the JVM or a proxy has made the method. Looking only at each $ is far quicker than searching the name.
func isSynthetic(name string) bool {
	for {
		i := strings.IndexByte(name, '$')
		if i < 0 {
			return false
		}
		if strings.HasSuffix(name[:i], ".access") || hasAnyPrefix(name[i:], "$$Lambda", "$$FastClass") {
			return true
		}
		name = name[i+1:]
	}
}

// isLibrary knows the common ones. Another counts as part of the application, which matters only when it is upgraded.
func isLibrary(name string) bool {
	root, rest, _ := strings.Cut(name, ".")
	maker, _, _ := strings.Cut(rest, ".")
	switch root {
	case "java", "javax", "jakarta", "kotlin", "kotlinx", "scala", "reactor", "feign", "okhttp3", "okio", "oracle", "akka", "clojure",
		"System", "Microsoft", "Interop", "Npgsql", "Newtonsoft", "Confluent", "Castle", "Polly", "MassTransit", "Dapper", "Grpc",
		"MediatR":
		return true
	case "org", "com", "io", "net", "software":
		switch maker {
		case "springframework", "apache", "hibernate", "postgresql", "aspectj", "jboss", "eclipse", "glassfish", "h2", "jooq", "mongodb",
			"mariadb", "sun", "fasterxml", "google", "zaxxer", "mysql", "microsoft", "amazonaws", "amazon", "netty", "grpc",
			"micrometer", "opentelemetry", "confluent", "smallrye", "quarkus", "vertx", "micronaut", "lettuce", "bytebuddy":
			return true
		}
	}
	return false
}

// withoutGeneratedParts drops a proxy's suffix, and the numbers that compilers and generators give to what they make.
func withoutGeneratedParts(name string) string {
	if strings.IndexByte(name, '$') >= 0 {
		for _, proxy := range []string{"$$", "$HibernateProxy", "$ByteBuddy", "$MockitoMock", "$auxiliary"} {
			if class, suffix, found := strings.Cut(name, proxy); found {
				_, method, _ := strings.Cut(suffix, ".")
				name = class + "." + method
			}
		}
	}
	var kept []byte
	from := 0
	for i := 0; i < len(name); i++ {
		if !isDigit(name[i]) {
			continue
		}
		start, end := i, i
		for start > from && isLower(toLower(name[start-1])) {
			start--
		}
		for end < len(name) && isDigit(name[end]) {
			end++
		}
		switch word := name[start:i]; {
		case start > 0 && name[start-1] == '_' && !strings.HasSuffix(word, "DisplayClass"): // Order_Accessor_5x2k1a
			for end < len(name) && (isDigit(name[end]) || isLower(toLower(name[end]))) {
				end++
			}
		case word == "" || end-i >= 3 || hasAnySuffix(word, "DisplayClass", "Proxy", "cript", "Accessor"):
			start = i
		default: // Step1
			i = end
			continue
		}
		kept, from, i = append(kept, name[from:start]...), end, end
	}
	if from == 0 {
		return name
	}
	return string(append(kept, name[from:]...))
}

func withoutDigits(s string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return -1
		}
		return r
	}, s)
}

// nodeFrame reads "Billing.charge (/app/billing.js:4:11)", or a location alone.
func nodeFrame(call string) (frame, bool) {
	call = strings.TrimRight(strings.TrimPrefix(call, "async "), " {,")
	function, location, named := strings.Cut(call, " (")
	if !named {
		function, location = "", call
	}
	if strings.HasSuffix(function, "]") {
		function, _, _ = strings.Cut(function, " [as ")
	}
	hasLine := strings.HasSuffix(strings.TrimRight(location, "0123456789)"), ":")
	switch {
	case strings.HasPrefix(call, "["), !named && !hasLine && strings.Contains(call, " "): // Jackson's "at [Source: …]", or a sentence
		return frame{}, false
	case hasAnyPrefix(location, "index ", "node:internal/process"): // Promise.all, the event loop
		return frame{origin: generated}, true
	case hasAnyPrefix(location, "<anonymous>", "native"): // JSON.parse
		return frame{name: function, origin: library}, true
	case !hasLine: // a function alone
		return frame{name: withoutDigits(cmp.Or(function, call))}, true
	case strings.HasPrefix(location, "node:") || strings.Contains(location, "node_modules") || function == "Object.<anonymous>":
		return frame{file: location, name: function, origin: library}, true
	}
	// V8 names the receiver, and a plain object or a module is one only when the function is called through it.
	if receiver, method, found := strings.Cut(function, "."); found && (receiver == "Object" || receiver == "Module") {
		function = method
	}
	return frame{file: location, name: function}, true
}

func pythonFrame(line string, rest *string) frame {
	source, passive := cutPythonCode(rest)
	path, position, _ := strings.Cut(line[len(`File "`):], `"`)
	_, function, _ := strings.Cut(position, ", in ")
	switch {
	case strings.HasPrefix(path, "<"):
		return frame{name: withoutDigits(function), origin: library}
	case containsAny(path, "-packages", "/lib/python", "/lib64/python", `\Lib\`):
		return frame{file: path, name: function, origin: library}
	}
	return frame{file: path, name: function, source: source, passive: passive}
}

// cutPythonCode takes the code under a frame from the rest. Of a marked line it returns the marked part, which fewer edits change.
func cutPythonCode(rest *string) (code string, passive bool) {
	line, after := cutLine(*rest)
	code, indentation := trimMargin(line)
	if !strings.HasSuffix(line[:indentation], "    ") || strings.HasPrefix(code, `File "`) {
		return "", false
	}
	*rest, passive = after, !hasAnyPrefix(code, "raise", "assert")
	next, after := cutLine(after)
	if marks, start := trimMargin(next); hasAnyPrefix(marks, "^", "~") {
		*rest = after
		if end := start + len(marks); end <= len(line) {
			code = line[start:end]
		}
	}
	return code, passive
}

func goFrame(call, location string) frame {
	function, created := strings.CutPrefix(call, "created by ")
	if created {
		function, _, _ = strings.Cut(function, " in goroutine ")
	}
	if i := strings.LastIndexByte(function, '('); i > 0 && strings.HasSuffix(function, ")") {
		function = function[:i]
	}
	for _, closure := range []string{".func", ".gowrap", ".deferwrap", "-range"} {
		if outer, number, found := strings.Cut(function, closure); found && number != "" && isDigit(number[0]) {
			// Inlining puts the callers before it, so only its receiver and its name count.
			start := strings.LastIndexByte(outer, '.') + 1
			if start > 1 && outer[start-2] == ')' {
				start = max(strings.LastIndexByte(outer, '('), 0)
			}
			function = outer[start:]
		}
	}
	switch {
	case function == "panic" || function == "runtime.gopanic":
		return frame{origin: panicking}
	case hasAnyPrefix(function, "runtime.", "runtime/", "reflect."):
		return frame{origin: generated}
	case containsAny(location, "/local/go/src/", "/pkg/mod/", "@v", "/vendor/"):
		return frame{name: function, origin: library}
	}
	return frame{name: function}
}

// rubyFrame reads "from /app/billing.rb:4" and "block in charge': no answer (Timeout::Error)".
func rubyFrame(location, label string) frame {
	label, message, _ := strings.Cut(label, "'")
	isBlock := strings.Contains(label, " in ")
	label = label[strings.LastIndexByte(label, ' ')+1:]
	if strings.Contains(label, "__") { // a compiled template
		label = strings.TrimRight(label, "_0123456789")
	}
	f := frame{file: location[strings.LastIndexByte(location, ' ')+1:], name: label, mayBeBuiltIn: !isBlock}
	if containsAny(location, "/gems/", "/lib/ruby/", "<internal:") {
		f.origin = library
	}
	if i := strings.LastIndex(message, " ("); i >= 0 && strings.HasSuffix(message, ")") {
		f.heading = message[i+2:len(message)-1] + message[:i]
	}
	return f
}

// fileName has none of the hashes and endings that a build adds, and a folder only if the name itself says nothing.
func fileName(location string) string {
	if location == "" {
		return ""
	}
	folder, name := cutFolder(location)
	name, _, _ = strings.Cut(name[strings.LastIndexByte(name, ' ')+1:], ":")
	name = name[:max(strings.LastIndexByte(name, '.'), 0)]
	if name == "index" || name == "base" || name == "__init__" {
		_, name = cutFolder(folder)
	}
	for name != "" {
		start := max(strings.LastIndexByte(name, '.'), strings.LastIndexByte(name, '-')) + 1
		last := name[start:]
		if shape := shapeOf(last); last != "" && !shape.isValue(last) && shape.capitals < 6 {
			break
		}
		name = name[:max(start-1, 0)]
	}
	return name
}

func cutFolder(path string) (folder, name string) {
	i := len(path) - 1
	for i >= 0 && path[i] != '/' && path[i] != '\\' {
		i--
	}
	return path[:max(i, 0)], path[i+1:]
}
