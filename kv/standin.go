package kv

import "dynring/vclock"

// maxStandInActors bounds the actors that a stand-in remembers. One that it forgets is never used again.
const maxStandInActors = 1 << 16

// standInDot names a write that is minted without the key's record. Such a dot may claim only
// what the write replaces. So it continues an actor of this node whose every write is among
// those, and draws a new one only if there is none, which keeps a busy key's clock short.
func (m *model) standInDot(replaces vclock.Clock) vclock.Dot {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range replaces {
		if last, ours := m.standIns[e.Actor]; ours && e.Counter == last {
			m.standIns[e.Actor]++
			return vclock.Dot{Actor: e.Actor, Counter: last + 1}
		}
	}
	if m.standIns == nil || len(m.standIns) >= maxStandInActors {
		m.standIns = map[vclock.Actor]uint64{}
	}
	dot := vclock.Dot{Actor: vclock.Actor(m.random()), Counter: 1}
	m.standIns[dot.Actor] = dot.Counter
	return dot
}
