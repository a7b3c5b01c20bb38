package zab

import (
	"cmp"
	"fmt"

	"dynring/coordination/zab/protocol"
)

// applier is the one goroutine that calls the application.
type applier struct {
	*Node
	events []protocol.Event
	late   []proposal
}

func (a *applier) run() {
	for await(a.ctx, a.wakeApply) {
		a.runOnce()
	}
	last := a.Status()
	a.publish(Status{Epoch: last.Epoch, Voters: last.Voters})
}

func (a *applier) runOnce() {
	a.mu.Lock()
	a.events = a.machine.Events(a.events)
	problems := a.problems
	a.problems.changed = false
	a.mu.Unlock()

	if problems.changed {
		s := a.Status()
		s.Problem = cmp.Or(problems.log, problems.snapshot)
		a.publish(s)
	}
	for _, e := range a.events {
		if err := a.handle(e); err != nil {
			a.failed <- err
			a.step(a.stop)
			break
		}
	}
	for _, p := range a.late {
		p.done(nil, nil)
	}
	a.late = nil

	a.mu.Lock()
	defer a.unlock()
	a.machine.Applied(Zxid(a.applied.Load()))
}

func (a *applier) handle(e protocol.Event) error {
	switch e.Kind {
	case protocol.EventApply:
		for _, entry := range e.Entries {
			a.apply(entry)
		}
	case protocol.EventStatus:
		s := e.Status
		a.publish(Status{
			Role: s.Role, Serving: s.Term != 0, Term: s.Term, Leader: s.Leader, Epoch: s.Epoch,
			Voters: s.Voters, CaughtUp: s.CaughtUp, Problem: a.Status().Problem,
		})
	case protocol.EventBarrier:
		a.passBarriers(e.Barrier)
	case protocol.EventNote:
		if a.config.OnNote != nil {
			a.config.OnNote(e.Entries[0].Origin, e.Entries[0].Data)
		}
	case protocol.EventSnapshot:
		a.startSnapshot(e.Snapshot)
	case protocol.EventRestore:
		if err := a.restore(); err != nil {
			return fmt.Errorf("load the coordination leader's snapshot: %w", err)
		}
	}
	return nil
}

func (a *applier) apply(e protocol.Entry) {
	if e.Zxid <= Zxid(a.applied.Load()) {
		return // a restore found a later snapshot than the one that it was sent for
	}
	var result any
	if e.Kind == protocol.EntryTxn {
		result = a.config.App.Apply(Txn{Zxid: e.Zxid, Time: e.Time, Origin: e.Origin, Data: e.Data})
	}
	a.applied.Store(uint64(e.Zxid))
	if e.Origin != a.config.ID {
		return
	}
	switch p := a.nextProposal(); {
	case p.late:
		a.late = append(a.late, p)
	case p.done != nil:
		p.done(result, nil)
	}
}

// publish changes the status, and with it the term that requests belong to.
func (a *applier) publish(s Status) {
	var ended requests
	a.mu.Lock()
	old := a.status.Swap(&s)
	if s.Term != old.Term {
		ended, a.requests = a.requests, requests{}
	}
	a.mu.Unlock()

	switch {
	case s.Serving && s.Term != old.Term:
		a.config.Log.Info("coordination is serving", "role", s.Role, "leader", s.Leader, "epoch", s.Epoch)
	case old.Serving && !s.Serving && a.ctx.Err() == nil:
		a.config.Log.Warn("coordination has lost its leader", "leader", old.Leader, "epoch", old.Epoch)
	}
	if a.config.OnStatus != nil {
		a.config.OnStatus(a.Status())
	}
	ended.abandon()
}
