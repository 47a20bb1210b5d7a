package webhook

import (
	"context"

	"github.com/ehs/ehs/tasks/internal/remote"
)

// Check returns nil if the webhook's server answers. It posts nothing, so the URL's path and the secret stay untried.
func (m *Manager) Check(ctx context.Context) error {
	var check remote.Check
	to := m.config.read(&check)
	if err := check.Err(); err != nil {
		return err
	}
	return m.client.Reach(ctx, to.url)
}
