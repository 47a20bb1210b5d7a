package agir

import "context"

// Check returns nil if the client gets a token and Agir's server answers. It creates nothing.
func (m *Manager) Check(ctx context.Context) error {
	if _, err := m.tokens.get(ctx, ""); err != nil {
		return err
	}
	return m.client.Reach(ctx, m.base.String())
}
