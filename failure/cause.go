package failure

import (
	"slices"
	"strings"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/text"
)

// wrappers are the name prefixes of the exceptions that frameworks throw around the real one.
var wrappers = []string{
	"org.springframework.kafka.", "org.springframework.messaging.", "org.springframework.integration.",
	"org.springframework.retry.", "org.springframework.core.retry.",
	"org.apache.kafka.connect.errors.", "org.apache.kafka.streams.errors.", "org.apache.kafka.common.KafkaException",
	"org.apache.kafka.common.errors.SerializationException", "org.apache.kafka.common.errors.RecordDeserializationException",
	"io.smallrye.", "java.lang.reflect.", "java.util.concurrent.CompletionException", "java.util.concurrent.ExecutionException",
}

func isWrapper(c text.Cause) bool {
	return c.Class == "" || slices.ContainsFunc(wrappers, func(prefix string) bool { return strings.HasPrefix(c.Class, prefix) })
}

// javaFailure describes the innermost exception that is no wrapper, or else the innermost that has a message.
// It looks in the trace first, and then among the exceptions that the headers name, which are given outermost first.
func javaFailure(trace string, named ...text.Cause) errorstate.Failure {
	chain := text.Causes(trace)
	named = slices.DeleteFunc(named, func(c text.Cause) bool { return c == text.Cause{} })
	without := func(all []text.Cause, test func(text.Cause) bool) []text.Cause {
		return slices.DeleteFunc(slices.Clone(all), test)
	}
	lacksMessage := func(c text.Cause) bool { return c.Message == "" || c.Message == c.Class }
	f := errorstate.Failure{StackTrace: trace}
	candidates := [][]text.Cause{
		without(chain, isWrapper), without(named, isWrapper), without(chain, lacksMessage), without(named, lacksMessage), named,
	}
	for _, causes := range candidates {
		if len(causes) == 0 {
			continue
		}
		outer, root := causes[0], causes[len(causes)-1]
		f.Code, f.Message = root.Class, headline(root)
		if outer != root && !isWrapper(outer) {
			f.Description = "Thrown as " + headline(outer)
		}
		break
	}
	return f
}

func headline(c text.Cause) string {
	if c.Class == "" || c.Message == "" {
		return c.SimpleName() + c.Message
	}
	return c.SimpleName() + ": " + c.Message
}
