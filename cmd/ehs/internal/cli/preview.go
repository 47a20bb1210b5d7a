package cli

import (
	"context"
	"fmt"
	"strings"

	es "github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/internal/operator"
)

// preview prints what starting a draft would do.
func (s *session) preview(ctx context.Context, draft operation) (err error) {
	op := draft.value
	var preflight answer[operator.Preflight]
	if op.Action == es.ActionResend {
		preflight, err = get[operator.Preflight](ctx, s.api, operationPath(op.ID)+"/preflight", nil)
		if err != nil {
			return err
		}
		draft.raw = withMember(draft.raw, "preflight", preflight.raw)
	}
	if s.json {
		s.printJSON(draft.raw)
	} else {
		s.printFields([]field{{"Would " + string(op.Action), op.Total}, {"Selection", op.Description}})
	}
	refused := false
	for _, d := range preflight.value.Destinations {
		refused = refused || d.Refusal != "" || d.TooLarge > 0 || d.Overtaken > 0 && !op.IncludeOvertaken
		if !s.json {
			s.printBlock(fmt.Sprintf("%d to %s, for %s", d.Messages, d.Topic, d.Service), findings(d))
		}
	}
	if op.NeedsApproval {
		s.note("A second user would have to approve this.")
	}
	if refused {
		return exitf(exitIncomplete, "some messages would be refused")
	}
	return nil
}

func findings(d operator.Destination) string {
	lines := []string{fmt.Sprintf("Consumer group: %s", strings.TrimSpace(d.Group+" "+d.GroupState)), d.Refusal, counted([]field{
		{"too large", d.TooLarge}, {"would overwrite a newer value", d.Stale}, {"overtaken", d.Overtaken},
		{"behind another error", d.Behind}, {"only copies", d.Copies}, {"without a message", d.Incomplete}, {"unconfirmed", d.Unconfirmed},
	})}
	if len(d.RepeatingGroups) > 0 {
		lines = append(lines, "These groups may process them too: "+strings.Join(d.RepeatingGroups, ", "))
	}
	var all strings.Builder
	for _, line := range append(lines, d.Unknown...) {
		if line != "" {
			all.WriteString(line + "\n")
		}
	}
	return all.String()
}
