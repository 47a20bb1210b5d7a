package tasksync

import (
	"context"
	"errors"
	"time"

	es "github.com/ehs/ehs/errorstate"
	p "github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// lookAgain is how often new work is looked for during a long run: that of other destinations, and of other problems.
const lookAgain = time.Second

// Destination is where the tasks of some services go.
type Destination struct {
	Manager tasks.TaskManager
	// Scope is that of new tasks.
	Scope tasks.Scope
}

func (s *Sync) destinationOf(service string) Destination {
	if s.Route != nil {
		if own := s.Route(service); own != nil {
			return *own
		}
	}
	return Destination{s.Manager, s.Scope}
}

// Run handles the errors that await a task step. Each destination has a worker of its own, so one that fails or hangs delays no other.
func (s *Sync) Run(ctx context.Context) (err error) {
	if s.Route == nil {
		return s.handleDue(ctx, nil)
	}
	type result struct {
		destination *Destination
		err         error
	}
	busy, results := map[*Destination]bool{}, make(chan result)
	startWorkers := func() error {
		waiting, err := s.waitingServices(ctx)
		for destination, services := range waiting {
			if !busy[destination] {
				busy[destination] = true
				go func() { results <- result{destination, s.handleDue(ctx, destination, p.Is(p.Service, services...))} }()
			}
		}
		return err
	}
	ticker := time.NewTicker(lookAgain)
	defer ticker.Stop()
	for err = startWorkers(); len(busy) > 0; {
		select {
		case r := <-results:
			delete(busy, r.destination)
			err = errors.Join(err, r.err)
		case <-ticker.C:
			if err == nil {
				err = startWorkers()
			}
		}
	}
	return err
}

// waitingServices returns the services whose errors await a task step, by destination. The default one is nil.
// It does not ask whether they are due, so that a Store can answer from its running counts.
func (s *Sync) waitingServices(ctx context.Context) (map[*Destination][]string, error) {
	waiting := p.Filter{p.Is(p.State, es.StatesWhere(es.State.AwaitsTask)...)}
	tallies, err := s.Store.Count(ctx, p.CountQuery{Filter: waiting, By: []p.Field{p.Service}})
	services := map[*Destination][]string{}
	for _, tally := range tallies {
		destination := s.Route(tally.Values[0])
		services[destination] = append(services[destination], tally.Values[0])
	}
	return services, err
}
