package text

import (
	"iter"
	"strings"
)

// placeholder replaces, in the shared part of a trace, each run of lines that are not frames.
const placeholder = "\x1f"

// SplitTrace splits a trace into its frames, which many errors share, and the text between them. It reuses the buffer for the frames.
func SplitTrace(trace string, buffer []byte) (shared []byte, own []string) {
	shared = buffer[:0]
	start, end := 0, 0 // the run of own lines being collected
	flush := func() {
		if end > start {
			shared = append(shared, placeholder...)
			own = append(own, trace[start:end])
		}
	}
	for line, isFrame := range TraceLines(trace) {
		if !isFrame || strings.Contains(line, placeholder) || HasGoArguments(line) {
			end += len(line)
			continue
		}
		flush()
		shared = append(shared, line...)
		end += len(line)
		start = end
	}
	flush()
	return shared, own
}

// JoinTrace undoes SplitTrace.
func JoinTrace(shared string, own []string) string {
	var trace strings.Builder
	trace.Grow(len(shared) + 256)
	for _, run := range own {
		before, after, _ := strings.Cut(shared, placeholder)
		trace.WriteString(before)
		trace.WriteString(run)
		shared = after
	}
	trace.WriteString(shared)
	return trace.String()
}

// TraceLines yields each line with its line ending, and whether it belongs to a frame.
func TraceLines(trace string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		previous := ""
		for line := range strings.Lines(trace) {
			trace = trace[len(line):]
			isFrame := strings.HasPrefix(line, "\tat ") // by far the most common
			if !isFrame {
				next, _, _ := strings.Cut(trace, "\n")
				// Go names the function above its location, and Python quotes the source below.
				isFrame = isLocation(line) || isGoLocation(next) || isPythonLocation(previous) && strings.HasPrefix(line, "    ")
			}
			if !yield(line, isFrame) {
				return
			}
			previous = line
		}
	}
}

func isLocation(line string) bool {
	bare := strings.TrimLeft(line, " \t")
	indented := len(bare) < len(line)
	return indented && (strings.HasPrefix(bare, "at ") || strings.HasPrefix(bare, "... ")) || // JVM, .NET, Node.js
		isGoLocation(line) || isPythonLocation(line) || strings.Contains(line, ".rb:") && strings.Contains(line, ":in ")
}

func isGoLocation(line string) bool {
	return strings.HasPrefix(line, "\t") && (strings.Contains(line, ".go:") || strings.Contains(line, ".s:"))
}

func isPythonLocation(line string) bool { return strings.HasPrefix(line, `  File "`) }

// HasGoArguments detects the addresses and goroutine numbers that Go's runtime prints beside a function.
func HasGoArguments(line string) bool {
	return line[0] != '\t' && line[0] != ' ' && (strings.Contains(line, "0x") || strings.HasPrefix(line, "created by "))
}
