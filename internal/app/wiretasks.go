package app

import (
	"github.com/ehs/ehs/internal/operator"
	"github.com/ehs/ehs/internal/tasksync"
	"github.com/ehs/ehs/persistence"
	"github.com/ehs/ehs/tasks"
)

// connectTasks gives the desk its tracker, and returns what keeps the tasks up to date.
func (e *Engine) connectTasks(store persistence.Store, desk *operator.Backend) *tasksync.Sync {
	factory := tasks.Factory{System: e.System, PublicURL: e.HTTP.PublicURL}
	desk.Tickets = operator.Tickets{Tracker: e.Tracker, Factory: factory}
	return &tasksync.Sync{
		Store: store, Manager: e.TaskManager, Scope: e.TaskScope, Factory: factory, Customize: e.TaskHook,
		Masker: desk.Masker, Now: e.Now, Metrics: e.metrics, Log: e.Logger,
	}
}
