package grouping

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
)

type labelled struct{ System, Fault, Message, Trace string }

func readCorpus(name string) (all []labelled) {
	file := must(os.Open("testdata/" + name + ".jsonl.zst"))
	defer func() { _ = file.Close() }()
	lines := must(zstd.NewReader(file))
	defer lines.Close()
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var one labelled
		must(0, decoder.Decode(&one))
		all = append(all, one)
	}
	return all
}

// exactShare is the share of the errors whose group has all errors of their fault, and no others.
func exactShare(corpus []labelled, groups []string) float64 {
	type pair struct{ fault, group string }
	inFault, inGroup, inBoth := map[string]int{}, map[string]int{}, map[pair]int{}
	for i, one := range corpus {
		fault, group := one.System+one.Fault, one.System+groups[i]
		inFault[fault]++
		inGroup[group]++
		inBoth[pair{fault, group}]++
	}
	exact := 0
	for both, n := range inBoth {
		if n == max(inFault[both.fault], inGroup[both.group]) {
			exact += n
		}
	}
	return float64(exact) / float64(len(corpus))
}

// Each system is a service whose errors all have one code, so only their texts tell them apart.
func TestCorpus(t *testing.T) {
	for name, floor := range map[string]float64{
		"a-traces": 0.985, "b-traces": 0.985, "c-traces": 0.965, "d-traces": 0.955, "e-traces": 0.74,
		"a-messages": 0.975, "b-messages": 0.96, "c-messages": 0.95, "d-messages": 0.955,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, corpus := newBench(t), readCorpus(name)
			var before, after []string
			for batch := range slices.Chunk(corpus, 100) {
				var failures []es.Failure
				for _, one := range batch {
					failures = append(failures, es.Failure{Service: one.System, Message: one.Message, StackTrace: one.Trace})
					before = append(before, v1Fingerprint(one.Message, one.Trace))
				}
				stored, _ := b.assign(failures...)
				for i := range stored.Errors {
					stored.Errors[i].Failure.StackTrace = "" // storing it would only take time
				}
				must(b.db.Add(t.Context(), stored))
			}
			for _, e := range must(b.db.Find(t.Context(), p.Query{})) {
				after = append(after, e.GroupID.String())
			}
			share := exactShare(corpus, after)
			t.Logf("%d errors: %.3f are in exactly the right group; with v0.1.0, %.3f", len(corpus), share, exactShare(corpus, before))
			if share < floor {
				t.Errorf("that is less than %.3f", floor)
			}
		})
	}
}

func BenchmarkFingerprints(b *testing.B) {
	for _, name := range []string{"a-traces", "b-traces", "b-messages"} {
		corpus := readCorpus(name)
		for version, fingerprint := range map[string]func(es.Error){
			"v0.1.0": func(e es.Error) { v1Fingerprint(e.Failure.Message, e.Failure.StackTrace) },
			"now":    func(e es.Error) { Grouper{}.Propose(e) },
		} {
			b.Run(name+"/"+version, func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					one := corpus[i%len(corpus)]
					fingerprint(es.Error{Failure: es.Failure{Message: one.Message, StackTrace: one.Trace}})
				}
			})
		}
	}
}
