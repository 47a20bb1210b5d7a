package main

import (
	"regexp"
	"strings"
	"testing"
)

// TestEveryMeasureIsTaken keeps the program working. At this size the figures mean nothing.
func TestEveryMeasureIsTaken(t *testing.T) {
	brokerOptions = append(brokerOptions, "-XX:TieredStopAtLevel=1") // the optimizing compiler would take a third of the CPU
	var table strings.Builder
	err := run(t.Context(), plan{parts: parts, runs: 1, factor: 0.001, logf: t.Logf}, &table)
	t.Log("\n", &table)
	if err != nil {
		t.Fatal(err)
	}
	measures := []string{
		"Intake, native ÷ limit", "Intake, native ÷ baseline", "Intake, jEAP ÷ limit",
		"Intake, jEAP ÷ baseline", "Intake, Spring ÷ limit", "Intake, Spring ÷ baseline",
		"Disk per failure", "Due resends ÷ baseline", "Due resends ÷ peer", "Intake, 2,000 ÷ 200",
		"Due resends with their outcomes ÷ peer", "Bulk resend ÷", "A problem each ÷", "Beside 2 missing topics", "Beside 20 resends",
		"Overview, p95 with 100 ÷ 1 problems", "Group list, p95 with 100 ÷ 1 problems",
		"Peak memory, storm of 1,000,", "Peak memory, storm ÷", "Peak memory, bulk resend of 500,", "Peak memory, bulk resend ÷",
		"Peak memory, storm of 6 records of 1 MB", "Peak memory, bulk resend of 3 records of 1 MB",
		"Peak memory, repair of 500,", "Peak memory, repair ÷",
		"Peak memory, 120 reports of 9 kB", "Peak memory, 1 exports", "Peak memory, a list and a bulk close", "Peak memory, a gzip record",
		"`consumer`, happy path ÷", "`consumer`, all failing ÷",
	}
	for _, view := range views {
		measures = append(measures, view.name+", p95")
	}
	for _, measure := range measures {
		if !regexp.MustCompile(`(?m)^\| ` + measure + `[^|]*\| [\d,.]+ \|$`).MatchString(table.String()) {
			t.Errorf("there is no figure for %q", measure)
		}
	}
}
