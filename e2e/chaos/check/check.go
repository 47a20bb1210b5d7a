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

// Check reads the evidence and looks for violations. Its error says only that the evidence could not be read.
func Check(ctx context.Context, run Run) (*Verdict, error) {
	e, err := gather(ctx, run)
	if err != nil {
		return nil, err
	}
	c := checker{Run: run, evidence: e, Verdict: newVerdict(e.faults), messages: map[int]journal.Produced{}, accountedFor: map[int]bool{}}
	for _, p := range e.produced {
		c.messages[p.Number] = p
	}
	for number := range e.erased {
		c.accountedFor[number] = true
	}
	c.checkRecords(c.checkErrors())
	c.checkLinks()
	c.checkErasures()
	c.checkMessages()
	c.checkTasks()
	c.checkRepeats()
	return c.Verdict, nil
}

type checker struct {
	Run
	*evidence
	*Verdict
	messages map[int]journal.Produced
	// accountedFor holds the messages that were processed or dead-lettered, await an operator, were closed or erased by one,
	// or went with a deleted topic.
	accountedFor map[int]bool
}

// checkErrors looks at each stored error, and returns how many each record has.
func (c checker) checkErrors() map[journal.Position]int {
	stored, open, reports := map[journal.Position]int{}, map[journal.Position]bool{}, map[string]bool{}
	for _, r := range c.rows {
		if r.erased {
			c.checkErased(r)
			continue
		}
		failed, exists := c.records[r.at]
		if !exists || r.digest != failed.Digest || !c.failedAt(r.at, r.failure) {
			c.report(Altered, "error %s does not hold the record at %s and its failure", r.id, r.at)
		}
		// A service that gets a record again reports it again. That is a new error only once the first is resolved.
		if reports[r.failure] || r.state == "PERMANENT" && open[r.at] {
			c.report(StoredTwice, "error %s repeats another for %s", r.id, r.at)
		} else if stored[r.at] > 0 {
			c.ReportedAgain++
		}
		c.States[r.state]++
		stored[r.at]++
		reports[r.failure] = true

		switch r.state {
		case "PERMANENT":
			open[r.at], c.accountedFor[failed.Number] = true, true
		case "DELETED":
			c.accountedFor[failed.Number] = c.accountedFor[failed.Number] || r.closingReason != ""
		case "TEMPORARY_RETRIED", "PERMANENT_RETRIED":
			c.checkResend(r, failed.Number)
		default:
			c.accountedFor[failed.Number] = true
			c.report(Stuck, "error %s is %s", r.id, r.state)
			continue
		}
		if r.leased || r.outcome == "waiting" {
			c.report(Stuck, "error %s is still leased, or waits for its outcome", r.id)
		}
	}
	for _, id := range c.operations {
		c.report(Stuck, "operation %s has not finished", id)
	}
	return stored
}

func (c checker) checkErased(r row) {
	c.States[r.state]++
	if !slices.Contains([]string{"DELETED", "TEMPORARY_RETRIED", "PERMANENT_RETRIED"}, r.state) {
		c.report(Stuck, "the erased error %s is %s", r.id, r.state)
	}
}

func (c checker) checkResend(r row, number int) {
	found := c.records[r.resentTo].ResendID == r.id
	switch {
	case found:
	case c.missedByArchive(r):
		c.Destroyed++
		c.accountedFor[number] = true
	default:
		c.report(Lost, "error %s counts as resent, but %s is not its resend", r.id, r.resentTo)
	}
	if r.outcome == "consumed" && (!found || len(c.calls[r.resentTo]) == 0) {
		c.report(Untrue, "the resend of error %s to %s counts as consumed, but no handler got it", r.id, r.resentTo)
	}
}

// checkLinks checks that an error's earlier attempts are of its own message.
func (c checker) checkLinks() {
	messages := map[string]int{}
	for _, r := range c.rows {
		if !r.erased {
			messages[r.id] = c.records[r.at].Number
		}
	}
	for _, r := range c.rows {
		for _, earlier := range slices.Compact([]string{r.first, r.previous}) {
			if !r.erased && earlier != "" && messages[earlier] != messages[r.id] {
				c.report(Untrue, "error %s of message %d is linked to error %s of message %d", r.id, messages[r.id], earlier,
					messages[earlier])
			}
		}
	}
}

// checkRecords looks at each original, resend and dead letter.
func (c checker) checkRecords(stored map[journal.Position]int) {
	for at, r := range c.records {
		message, known := c.messages[r.Number]
		switch {
		case !known || r.Digest != message.Digest:
			c.report(Altered, "the record at %s is no message that was produced", at)
		case at.Topic == c.DeadLetterTopic && message.Topic == c.ErrorTopic:
			c.DeadLetters++
			c.accountedFor[r.Number] = true
		case at.Topic != message.Topic || at.Partition != message.Partition:
			c.report(Altered, "message %d of %s has strayed to %s", r.Number, message.Position, at)
		default:
			c.checkCalls(at, r, stored[at] > 0)
		}
	}
}

func (c checker) checkCalls(at journal.Position, r journal.Record, stored bool) {
	if r.ResendID != "" {
		c.Resends++
	}
	failed := false
	for _, call := range c.calls[at] {
		if call.Digest != r.Digest {
			c.report(Altered, "the handler got other bytes than those at %s", at)
		}
		failed = failed || call.Failure != ""
		c.accountedFor[r.Number] = c.accountedFor[r.Number] || call.Failure == ""
	}
	if failed {
		c.Failures++
	}
	_, erased := c.erased[r.Number]
	switch {
	case r.Destroyed:
		c.Destroyed++
		c.accountedFor[r.Number] = true
	case len(c.calls[at]) == 0:
		c.reportLoss(r.Number, fmt.Sprintf("no handler got the record at %s", at))
	case failed && !stored && !erased:
		c.reportLoss(r.Number, fmt.Sprintf("the failure at %s is not stored", at))
	}
}

// reportLoss counts a message's loss once.
func (c checker) reportLoss(number int, why string) {
	c.report(Lost, "message %d: %s", number, why)
	c.accountedFor[number] = true
}

func (c checker) checkMessages() {
	c.Messages = len(c.messages)
	for number, message := range c.messages {
		if !c.accountedFor[number] {
			c.reportLoss(number, "it was neither processed, nor kept for an operator, nor dead-lettered")
		} else if _, found := c.records[message.Position]; !found && message.Topic != c.ErrorTopic {
			c.reportLoss(number, fmt.Sprintf("Kafka acknowledged it at %s, and has it no more", message.Position))
		}
	}
}

// checkTasks reads the events as a task system does: a repeat changes nothing, and a closed task stays closed.
// A task that a restore has forgotten may stay open, and have a successor.
func (c checker) checkTasks() {
	open, closed, latest := map[string]bool{}, map[string]bool{}, map[string]string{}
	forgotten := map[string]bool{}
	for _, restore := range c.restores {
		for _, task := range restore.ForgottenTasks {
			forgotten[task] = true
		}
	}
	for _, event := range c.tasks {
		task, subject := event.Data.TaskID, event.Data.GroupID
		if event.Data.Scope == "error" {
			subject = event.Data.ErrorID
		}
		switch {
		case event.Type == "task.closed":
			closed[task] = true
			delete(open, task)
		case forgotten[task]:
			open[task] = !closed[task]
		case !open[task] && !closed[task]:
			// A problem gets a new task after its last was closed. An error never does.
			if other := latest[subject]; open[other] || other != "" && event.Data.Scope == "error" {
				c.report(DuplicateTask, "%s %s has the tasks %s and %s", event.Data.Scope, subject, other, task)
			}
			open[task], latest[subject] = true, task
			c.Tasks++
		}
	}
	needed := map[string]bool{}
	for _, r := range c.rows {
		if r.state == "PERMANENT" {
			needed[r.task] = true
			if !open[r.task] {
				c.report(Stuck, "error %s awaits an operator, but its task %q is not open", r.id, r.task)
			}
		}
	}
	for task := range open {
		if !needed[task] && !forgotten[task] {
			c.report(DuplicateTask, "task %s is open, but no open error has it", task)
		}
	}
}
