package jobs

import (
	"context"
	"time"
)

// Drain starts a worker for each key that find returns, and returns when all have finished.
// It calls find again after every second meanwhile, so a worker that hangs delays no other key.
func Drain[Key comparable](ctx context.Context, find func() ([]Key, error), work func(Key)) error {
	working, finished := map[Key]bool{}, make(chan Key)
	look := time.NewTicker(time.Second)
	defer look.Stop()
	for {
		keys, err := find()
		look.Reset(time.Second) // a costly find must leave time to the workers
		for _, key := range keys {
			if !working[key] {
				working[key] = true
				go func() {
					work(key)
					finished <- key
				}()
			}
		}
		for waiting := true; waiting; {
			if len(working) == 0 {
				return err
			}
			select {
			case key := <-finished:
				delete(working, key)
			case <-look.C:
				waiting = ctx.Err() != nil
			}
		}
	}
}
