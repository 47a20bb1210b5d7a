package resending

import (
	"cmp"
	"context"
	"fmt"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/text"
	p "github.com/ehs/ehs/persistence"
)

// Preflight finds out whether resends could do harm. The Sender escalates an automatic resend
// that its Findings object to, and an operator is shown the same Findings before resending.
type Preflight struct {
	clusters broker.Clusters
	store    p.Finder
	router   Router
	answers  *answers
}

// NewPreflight returns a Preflight that caches the clusters' answers for a moment.
func NewPreflight(clusters broker.Clusters, store p.Finder, router Router) *Preflight {
	return &Preflight{clusters, store, router, newAnswers()}
}

// FreshOnly returns the Preflight for showing findings. It shares the cache,
// but while the broker is silent it says so, and does not go by an earlier answer.
func (f *Preflight) FreshOnly() *Preflight {
	return &Preflight{f.clusters, f.store, f.router, &answers{cache: f.answers.cache, asking: f.answers.asking, freshOnly: true}}
}

// Message is an error with the record that its resend would write.
type Message struct {
	Error  es.Error
	Record es.Record
	// first means that no earlier message with its key is unresolved or on its way.
	first bool
}

// Plan is resends to one topic.
type Plan struct {
	Cluster, Topic string
	Messages       []Message
	// Automatic leaves out the questions whose answers would not stop an automatic resend.
	Automatic bool
	// OrderOnly leaves out all but the OrderFindings.
	OrderOnly bool
}

// Findings say what the resend of one message would do.
type Findings struct {
	GroupFindings
	KeyFindings
	OrderFindings
}

// Check returns the findings for each message. The plan's cluster must be set up.
func (f *Preflight) Check(ctx context.Context, plan Plan) []Findings {
	findings := make([]Findings, len(plan.Messages))
	var searches []keySearch
	if !plan.OrderOnly {
		f.checkGroups(ctx, plan, findings)
		searches = f.searchesForStale(ctx, plan, findings)
	}
	overtaking := f.searchesForOvertaken(ctx, plan, findings)
	for _, s := range overtaking {
		searches = append(searches, s)
	}
	if len(searches) > 0 {
		searchKeys(ctx, f.clusters[plan.Cluster], searches)
		f.concludeOvertaken(ctx, overtaking)
	}
	return findings
}

// needsOperator is the error of a message that only an operator may send. It is a sentence.
type needsOperator string

func (n needsOperator) Error() string { return string(n) }

func askOperator(format string, args ...any) error {
	return needsOperator(text.Clean(fmt.Sprintf(format, args...)))
}

// objection returns nil if an automatic resend is known to do no harm.
// An error that is no needsOperator means that the broker did not answer, and may later.
func (f Findings) objection() error {
	return cmp.Or(f.OrderFindings.objection(), f.GroupFindings.objection(), f.KeyFindings.objection())
}
