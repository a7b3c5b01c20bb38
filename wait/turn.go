package wait

import "context"

// Turn is a lock that may be held across I/O. Unlike a mutex it can be given up on, and a
// fake clock, which stands still while anything waits for a mutex, moves on.
type Turn chan struct{}

// NewTurn returns a turn that nobody has.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn.
func (t Turn) Take() { t <- struct{}{} }

// TakeWithin waits for the turn as long as ctx lasts.
func (t Turn) TakeWithin(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release ends the turn.
func (t Turn) Release() { <-t }
