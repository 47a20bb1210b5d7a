package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// table prints Markdown, a row at a time.
type table struct{ out io.Writer }

func (t table) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format, args...) }

func (t table) heading() { t.printf("| Measure | Figure |\n|-|-:|\n") }

// note prints a figure. The measure names its unit.
func (t table) note(measure string, figure float64) {
	t.printf("| %s | %s |\n", measure, number(figure))
}

// number writes small figures with decimals, and large ones with commas.
func number(figure float64) string {
	switch {
	case figure < 10:
		return fmt.Sprintf("%.2f", figure)
	case figure < 100:
		return fmt.Sprintf("%.1f", figure)
	}
	return count(int(math.Round(figure)))
}

func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func rate(records int, took time.Duration) float64 { return float64(records) / took.Seconds() }

// series is the figures of a measure's runs.
type series []float64

// add takes what a run returns, and passes its error on.
func (s *series) add(figure float64, err error) error {
	*s = append(*s, figure)
	return err
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
