package tasks

import "time"

// Refusal is the error of a call that is known to have done nothing.
type Refusal struct {
	Reason string
	// RetryAfter is how long the other system asked the caller to wait, if it did.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Reason }
