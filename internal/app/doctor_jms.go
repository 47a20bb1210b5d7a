package app

import "context"

func (c *Config) examineJMS(ctx context.Context) (f findings) {
	if !c.hasJMS() {
		return nil
	}
	queues := c.NewQueues(c.JMS)
	defer queues.Close()
	for _, found := range queues.Examine(ctx) {
		f.conclude(found.Subject, found.Err, found.Text, found.Text)
		if found.Warning {
			f[len(f)-1].verdict = warned
		}
	}
	return f
}
