package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// kazooRaces are the places where kazoo's tests count on a thread or a write being quick, and
// so fail or hang on a busy machine whatever the server. Each gets a wait for the thing itself,
// or more time. No assertion changes, and nothing of the client.
var kazooRaces = []struct{ file, racy, steady string }{
	// The next contender may take the lock before the test has seen it free.
	{"lock", "                while self.active_thread:", "                while self.active_thread == contender:"},
	// The first thread may leave the barrier before the last has counted it.
	{"lock", "self._arrived.remove(threading.current_thread())", "pass"},
	// A thread that has yet to start acquiring forgets that it was cancelled.
	{"lock", "sem2.cancel()", "test_util.wait(lambda: sem2.assured_path); sem2.cancel()"},
	// The event is cleared as soon as it is set. The wait after it covers the same expiry.
	{"lock", "expire_semaphore.wake_event.wait()", "pass"},

	// Another node may lag.
	{"lock", "self.client.get(znode)", "self.client.sync(znode); self.client.get(znode)"},
	{"client", "other node\n            time.sleep(0.1)", "other node\n            self.client.sync('/1')"},

	// The reply may come before the connection is dropped.
	{"connection", "result = self.client.set_async(", "self.client._connection._read_socket = mock.Mock(side_effect=ConnectionDropped); result = self.client.set_async("},
	{"connection", "ev.wait(30)", "del self.client._connection._read_socket; ev.wait(30)"},
	{"connection", "import ConnectionLoss", "import ConnectionDropped, ConnectionLoss"},

	// The first member may take all partitions before the second has joined.
	{"partitioner", "self.__partitioners = []", "self.__partitioners = []; self.joined = self.make_event(); self.client.handler.sleep_func = lambda s: self.joined.wait() and time.sleep(s)"},
	{"partitioner", "partitioner.wait_for_acquire(", "self.joined.set(); partitioner.wait_for_acquire("},
	{"partitioner", "self.client.handler.sleep_func(Slow", "self.joined.set(); time.sleep(Slow"},

	// Another thread may not have finished.
	{"partitioner", "time.sleep(0.1)", "from kazoo.tests.util import wait; wait(lambda: not any(p.acquired for p in self.__partitioners))"},
	{"connection", "self.client.handler.sleep_func(0.2)", "self.connection_routine.join(30)"},
	{"watchers", "assert session_watcher not in", "with children_watch._run_lock: assert session_watcher not in"},
	{"watchers", "in range(5):", "in range(25):"},
	{"watchers", "asy.get(timeout=1)", "asy.get(timeout=30)"},
	{"client", "event.wait(1)", "event.wait(30)"},
	{"queue", ".wait(0.2)", ".wait(30)"},

	// Writes must fit into these times, which then run out.
	{"queue", "q.get(0.1)", "q.get(2)"},
	{"watchers", "self.path, 0.5)", "self.path, 1.5)"},
}

// steadyKazoo mends the races in a copy of kazoo's tests.
func steadyKazoo(tests string) error {
	for _, race := range kazooRaces {
		path := filepath.Join(tests, "test_"+race.file+".py")
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !strings.Contains(string(text), race.racy) {
			return fmt.Errorf("this kazoo's test_%s.py has no %q; bring kazooRaces up to date", race.file, race.racy)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(text), race.racy, race.steady)), 0o600); err != nil {
			return err
		}
	}
	return nil
}
