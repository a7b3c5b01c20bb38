package coordination

import (
	"context"
	"errors"

	"dynring/coordination/tree"
	"dynring/coordination/zab"
)

// CommandID names a Command in the log, and so never changes its meaning.
type CommandID byte

// Command is a transaction that a package above this one defines. Every node runs it, also
// when replaying its log, so it may depend on nothing but txn and args, and must copy what
// it keeps of args. The result goes to Submit. An error also takes back its changes.
type Command func(txn *tree.Txn, args []byte) (result any, err error)

// Register defines a command. Every node must register the same ones, before Start.
func (s *Service) Register(id CommandID, command Command) { s.commands[id] = command }

// Submit has the group run a command, and returns once this node has. An error is the
// command's own, or ErrUnavailable, ErrOverloaded or ErrUnknownOutcome.
func (s *Service) Submit(ctx context.Context, id CommandID, args []byte) (any, error) {
	return s.commit(ctx, s.encodeCommand(id, args))
}

// Barrier returns once this node has applied every change that was acknowledged anywhere
// before the call. A quorum confirms the leader, so a deposed one cannot satisfy it.
func (s *Service) Barrier(ctx context.Context) error {
	return s.inSomeTerm(ctx, func(st *standing) error { return st.barrier(ctx) })
}

// WhileLeading runs task each time this node becomes the leader, with a context that ends
// when it ceases to be. Call it before Start.
func (s *Service) WhileLeading(task func(context.Context, Leader)) { s.tasks = append(s.tasks, task) }

// Leader acts within one stretch of this node's leadership, and never after it.
type Leader struct {
	service  *Service
	standing *standing
}

// Submit is Service.Submit for a decision that only the present leader may make.
func (l Leader) Submit(ctx context.Context, id CommandID, args []byte) (any, error) {
	return l.standing.commit(ctx, l.service.encodeCommand(id, args))
}

// outcome is what applying a transaction gives its proposer.
type outcome struct {
	value any
	err   error
}

func (s *Service) commit(ctx context.Context, txn []byte) (value any, err error) {
	err = s.inSomeTerm(ctx, func(st *standing) error {
		value, err = st.commit(ctx, txn)
		return err
	})
	return value, err
}

// inSomeTerm tries again under the next leader for as long as nothing has been done.
func (s *Service) inSomeTerm(ctx context.Context, try func(*standing) error) error {
	for tried := zab.AnyTerm; ; {
		st, err := s.awaitTerm(ctx, tried)
		if err != nil {
			return err
		}
		if err := try(st); !errors.Is(err, ErrUnavailable) {
			return err
		}
		tried = st.Term
	}
}

func (st *standing) commit(ctx context.Context, txn []byte) (any, error) {
	done := make(chan outcome, 1)
	err := st.node.Propose(st.Term, txn, func(result any, err error) {
		applied, ok := result.(outcome)
		if err != nil || !ok {
			applied = outcome{err: ErrUnknownOutcome}
		}
		done <- applied
	})
	if err != nil {
		return nil, refusal(err)
	}
	select {
	case applied := <-done:
		return applied.value, applied.err
	case <-ctx.Done():
		return nil, ErrUnknownOutcome
	}
}

func (st *standing) barrier(ctx context.Context) error {
	done := make(chan error, 1)
	if err := st.node.Barrier(st.Term, func(err error) { done <- err }); err != nil {
		return refusal(err)
	}
	select {
	case err := <-done:
		return refusal(err)
	case <-ctx.Done():
		return ErrUnavailable
	}
}

func refusal(err error) error {
	switch {
	case errors.Is(err, zab.ErrNotServing):
		return ErrUnavailable
	case errors.Is(err, zab.ErrOverloaded):
		return ErrOverloaded
	}
	return err
}
