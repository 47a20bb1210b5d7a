package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/ehs/ehs/internal/operator"
)

const barWidth = 20

// progressBar redraws one line on a terminal. In a log, it adds a line only when the bar grows.
type progressBar struct {
	out     io.Writer
	redraws bool

	bar, obstacle string
	lineIsOpen    bool
}

func (p *progressBar) draw(op operator.Operation) {
	if op.Obstacle != p.obstacle && op.Obstacle != "" {
		p.endLine()
		_, _ = fmt.Fprintln(p.out, escape(op.Obstacle))
	}
	// A resend counts once its outcome is known, so that the bar is not full while the command still waits.
	done := min(max(op.Processed()-op.Outcomes.Waiting, 0), op.Total)
	bar := fmt.Sprintf("[%-*s]", barWidth, strings.Repeat("#", barWidth*done/max(op.Total, 1)))
	line := fmt.Sprintf("%s %d/%d", bar, done, op.Total)
	if op.Outcomes.Waiting > 0 {
		line += fmt.Sprintf(", %d awaiting their outcome", op.Outcomes.Waiting)
	}
	if p.redraws {
		_, _ = fmt.Fprintf(p.out, "\r%-72s", line)
	} else if bar != p.bar {
		_, _ = fmt.Fprintln(p.out, line)
	}
	p.bar, p.obstacle, p.lineIsOpen = bar, op.Obstacle, p.redraws
}

func (p *progressBar) endLine() {
	if p.lineIsOpen {
		_, _ = fmt.Fprintln(p.out)
	}
	p.lineIsOpen = false
}

func progressOf(op operator.Operation) string {
	if m := op.Messages; m != nil {
		return counted([]field{
			{"worked", m.Worked}, {"outcome unknown", m.Unknown}, {"waiting", m.Waiting}, {"unsent", m.Unsent},
			{"still unresolved", m.Unresolved}, {"skipped", m.Skipped},
		})
	}
	return counted([]field{{"done", op.Done}, {"skipped", op.Skipped}, {"refused", op.Failed}, {"pending", op.Total - op.Processed()}})
}
