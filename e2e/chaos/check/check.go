// Package check compares what a run of the fault suite produced with what was processed, stored or dead-lettered.
// It imports no package of the product: it reads Kafka with franz-go, PostgreSQL with plain SQL, and the journals.
package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/ehs/ehs/e2e/chaos/journal"
)

// Run says where to find what a run has left behind. Its processes must have ended.
type Run struct {
	Brokers, Topics             []string
	ErrorTopic, DeadLetterTopic string
	DatabaseURL, Journals       string
}

// Check gathers the evidence and judges it. Its error says only that the evidence could not be read.
func Check(ctx context.Context, run Run) (*Verdict, error) {
	e, err := gather(ctx, run)
	if err != nil {
		return nil, err
	}
	j := judge{Run: run, evidence: e, Verdict: newVerdict(e.faults), messages: map[int]journal.Produced{}, settled: map[int]bool{}}
	for _, p := range e.produced {
		j.messages[p.Number] = p
	}
	for number := range e.erased {
		j.settled[number] = true
	}
	j.followRecords(j.followErrors())
	j.followLinks()
	j.followErasures()
	j.followMessages()
	j.followTasks()
	j.blameRepeats()
	return j.Verdict, nil
}

type judge struct {
	Run
	*evidence
	*Verdict
	messages map[int]journal.Produced
	// settled holds the messages that were processed or dead-lettered, await an operator, were closed or erased by one,
	// or went with a deleted topic.
	settled map[int]bool
}

// followErrors looks at each stored error, and returns how many each record has.
func (j judge) followErrors() map[journal.Position]int {
	stored, open, reports := map[journal.Position]int{}, map[journal.Position]bool{}, map[string]bool{}
	for _, r := range j.rows {
		if r.erased {
			j.followErased(r)
			continue
		}
		failed, exists := j.records[r.at]
		if !exists || r.digest != failed.Digest || !j.failedAt(r.at, r.failure) {
			j.find(Altered, "error %s does not hold the record at %s and its failure", r.id, r.at)
		}
		// A service that gets a record again reports it again. That is a new error only once the first is resolved.
		if reports[r.failure] || r.state == "PERMANENT" && open[r.at] {
			j.find(StoredTwice, "error %s repeats another for %s", r.id, r.at)
		} else if stored[r.at] > 0 {
			j.ReportedAgain++
		}
		j.States[r.state]++
		stored[r.at]++
		reports[r.failure] = true

		switch r.state {
		case "PERMANENT":
			open[r.at], j.settled[failed.Number] = true, true
		case "DELETED":
			j.settled[failed.Number] = j.settled[failed.Number] || r.closingReason != ""
		case "TEMPORARY_RETRIED", "PERMANENT_RETRIED":
			j.followResend(r, failed.Number)
		default:
			j.settled[failed.Number] = true
			j.find(Stuck, "error %s is %s", r.id, r.state)
			continue
		}
		if r.leased || r.outcome == "waiting" {
			j.find(Stuck, "error %s is still leased, or waits for its outcome", r.id)
		}
	}
	for _, id := range j.operations {
		j.find(Stuck, "operation %s has not finished", id)
	}
	return stored
}

func (j judge) followErased(r row) {
	j.States[r.state]++
	if !slices.Contains([]string{"DELETED", "TEMPORARY_RETRIED", "PERMANENT_RETRIED"}, r.state) {
		j.find(Stuck, "the erased error %s is %s", r.id, r.state)
	}
}

func (j judge) followResend(r row, number int) {
	found := j.records[r.resentTo].ResendID == r.id
	switch {
	case found:
	case j.missedByArchive(r):
		j.Destroyed++
		j.settled[number] = true
	default:
		j.find(Lost, "error %s counts as resent, but %s is not its resend", r.id, r.resentTo)
	}
	if r.outcome == "consumed" && (!found || len(j.calls[r.resentTo]) == 0) {
		j.find(Untrue, "the resend of error %s to %s counts as consumed, but no handler got it", r.id, r.resentTo)
	}
}

// followLinks checks that an error's earlier attempts are of its own message.
func (j judge) followLinks() {
	messages := map[string]int{}
	for _, r := range j.rows {
		if !r.erased {
			messages[r.id] = j.records[r.at].Number
		}
	}
	for _, r := range j.rows {
		for _, earlier := range slices.Compact([]string{r.first, r.previous}) {
			if !r.erased && earlier != "" && messages[earlier] != messages[r.id] {
				j.find(Untrue, "error %s of message %d is linked to error %s of message %d", r.id, messages[r.id], earlier, messages[earlier])
			}
		}
	}
}

// followRecords looks at each original, resend and dead letter.
func (j judge) followRecords(stored map[journal.Position]int) {
	for at, r := range j.records {
		message, known := j.messages[r.Number]
		switch {
		case !known || r.Digest != message.Digest:
			j.find(Altered, "the record at %s is no message that was produced", at)
		case at.Topic == j.DeadLetterTopic && message.Topic == j.ErrorTopic:
			j.DeadLetters++
			j.settled[r.Number] = true
		case at.Topic != message.Topic || at.Partition != message.Partition:
			j.find(Altered, "message %d of %s has strayed to %s", r.Number, message.Position, at)
		default:
			j.followCalls(at, r, stored[at] > 0)
		}
	}
}

func (j judge) followCalls(at journal.Position, r journal.Record, stored bool) {
	if r.ResendID != "" {
		j.Resends++
	}
	failed := false
	for _, call := range j.calls[at] {
		if call.Digest != r.Digest {
			j.find(Altered, "the handler got other bytes than those at %s", at)
		}
		failed = failed || call.Failure != ""
		j.settled[r.Number] = j.settled[r.Number] || call.Failure == ""
	}
	if failed {
		j.Failures++
	}
	_, erased := j.erased[r.Number]
	switch {
	case r.Destroyed:
		j.Destroyed++
		j.settled[r.Number] = true
	case len(j.calls[at]) == 0:
		j.lose(r.Number, fmt.Sprintf("no handler got the record at %s", at))
	case failed && !stored && !erased:
		j.lose(r.Number, fmt.Sprintf("the failure at %s is not stored", at))
	}
}

// lose counts a message's loss once.
func (j judge) lose(number int, why string) {
	j.find(Lost, "message %d: %s", number, why)
	j.settled[number] = true
}

func (j judge) followMessages() {
	j.Messages = len(j.messages)
	for number, message := range j.messages {
		if !j.settled[number] {
			j.lose(number, "it was neither processed, nor kept for an operator, nor dead-lettered")
		} else if _, found := j.records[message.Position]; !found && message.Topic != j.ErrorTopic {
			j.lose(number, fmt.Sprintf("Kafka acknowledged it at %s, and has it no more", message.Position))
		}
	}
}

// followTasks reads the events as a task system does: a repeat changes nothing, and a closed task stays closed.
// A task that a restore has forgotten may stay open, and have a successor.
func (j judge) followTasks() {
	open, closed, latest := map[string]bool{}, map[string]bool{}, map[string]string{}
	forgotten := map[string]bool{}
	for _, restore := range j.restores {
		for _, task := range restore.ForgottenTasks {
			forgotten[task] = true
		}
	}
	for _, event := range j.tasks {
		task, subject := event.Data.TaskID, event.Data.GroupID
		if event.Data.Scope == "error" {
			subject = event.Data.ErrorID
		}
		if event.Type == "task.closed" {
			closed[task] = true
			delete(open, task)
		} else if forgotten[task] {
			open[task] = !closed[task]
		} else if !open[task] && !closed[task] {
			// A group gets a new task after its last was closed. An error never does.
			if other := latest[subject]; open[other] || other != "" && event.Data.Scope == "error" {
				j.find(DuplicateTask, "%s %s has the tasks %s and %s", event.Data.Scope, subject, other, task)
			}
			open[task], latest[subject] = true, task
			j.Tasks++
		}
	}
	needed := map[string]bool{}
	for _, r := range j.rows {
		if r.state == "PERMANENT" {
			if needed[r.task] = true; !open[r.task] {
				j.find(Stuck, "error %s awaits an operator, but its task %q is not open", r.id, r.task)
			}
		}
	}
	for task := range open {
		if !needed[task] && !forgotten[task] {
			j.find(DuplicateTask, "task %s is open, but no open error has it", task)
		}
	}
}
