package zk

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"dynring/coordination/zab"
)

// version names the release of ZooKeeper whose behaviour clients may expect. They compare it.
const version = "3.9.3-dynring"

// answerWord answers a four-letter word, which stands in place of the first frame's length.
// The layouts are ZooKeeper's, since monitoring tools match them to the letter.
func (s *Server) answerWord(word string) (text string, known bool) {
	describe := s.describerOf(word)
	serving := s.Service.Status().Serving
	switch {
	case word == "ruok":
		return "imok", true
	case word == "isro" && serving:
		return "rw", true
	case word == "isro":
		return "null", true
	case describe == nil:
		return "", false
	case !s.Users.Open():
		return word + " is not answered, because this node has an admin password and a four-letter word cannot log in. Use /metrics on the HTTP port.\n", true
	case !serving && word != "envi":
		return "This ZooKeeper instance is not currently serving requests\n", true
	}
	return describe(), true
}

func (s *Server) describerOf(word string) func() string {
	switch word {
	case "srvr":
		return func() string { return "Zookeeper version: " + fullVersion() + "\n" + s.summary() }
	case "stat":
		return func() string {
			return "Zookeeper version: " + fullVersion() + "\nClients:\n" + s.clients(false) + s.summary()
		}
	case "cons":
		return func() string { return s.clients(true) }
	case "mntr":
		return s.monitor
	case "envi":
		return func() string {
			return fmt.Sprintf("Environment:\nzookeeper.version=%s\nos.name=%s\nos.arch=%s\n", fullVersion(), runtime.GOOS, runtime.GOARCH)
		}
	case "conf":
		return s.settings
	case "wchs":
		return func() string {
			stats := s.Service.Stats()
			return fmt.Sprintf("%d connections watching %d paths\nTotal watches:%d\n", stats.Watchers, stats.WatchedPaths, stats.Watches)
		}
	default:
		return nil
	}
}

// fullVersion dates the build by its commit, or else at the zero time.
func fullVersion() string {
	var built time.Time
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.time" {
				built, _ = time.Parse(time.RFC3339, setting.Value)
			}
		}
	}
	return version + ", built on " + built.UTC().Format("01/02/2006 15:04 MST")
}

func (s *Server) role() zab.Role { return s.Service.Role(s.ID) }

func (s *Server) summary() string {
	t, stats := s.traffic(), s.Service.Stats()
	return fmt.Sprintf("Latency min/avg/max: %d/%.4f/%d\nReceived: %d\nSent: %d\nConnections: %d\nOutstanding: %d\nZxid: %#x\nMode: %s\nNode count: %d\n",
		t.least.Milliseconds(), t.mean().Seconds()*1000, t.most.Milliseconds(), t.received, t.sent,
		len(s.connections()), t.outstanding, stats.Zxid, s.role(), stats.Nodes)
}

func (s *Server) clients(detailed bool) string {
	var text strings.Builder
	for _, c := range s.connections() {
		r := c.report()
		if r.session.ID == 0 { // such as the one that asks
			continue
		}
		fmt.Fprintf(&text, " /%s[1](queued=%d,recved=%d,sent=%d", r.client, r.outstanding, r.received, r.sent)
		if detailed {
			fmt.Fprintf(&text, ",sid=%#x,lop=OP%d,est=%d,to=%d,lcxid=%#x,lzxid=%#x,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d",
				r.session.ID, max(r.lastOp, -r.lastOp), r.opened.UnixMilli(), r.session.Timeout.Milliseconds(), r.lastXid, r.lastZxid,
				max(r.lastArrival.Add(r.lastLatency).UnixMilli(), 0), r.lastLatency.Milliseconds(),
				r.least.Milliseconds(), r.mean().Milliseconds(), r.most.Milliseconds())
		}
		text.WriteString(")\n")
	}
	return text.String() + "\n"
}

func (s *Server) monitor() string {
	var text strings.Builder
	line := func(name string, value any) { fmt.Fprintf(&text, "zk_%s\t%v\n", name, value) }
	t, stats, status := s.traffic(), s.Service.Stats(), s.Service.Status()
	line("version", fullVersion())
	line("server_state", s.role())
	line("uptime", time.Since(s.started).Milliseconds())
	line("min_latency", t.least.Milliseconds())
	line("avg_latency", fmt.Sprintf("%.4f", t.mean().Seconds()*1000))
	line("max_latency", t.most.Milliseconds())
	line("packets_received", t.received)
	line("packets_sent", t.sent)
	line("num_alive_connections", len(s.connections()))
	line("outstanding_requests", t.outstanding)
	line("znode_count", stats.Nodes)
	line("watch_count", stats.Watches)
	line("ephemerals_count", stats.Ephemerals)
	line("global_sessions", stats.Sessions)
	line("approximate_data_size", stats.Bytes)
	line("quorum_size", len(status.Voters))
	if status.Role == zab.Leader {
		synced := map[zab.Role]int{}
		for _, id := range status.CaughtUp {
			synced[s.Service.Role(id)]++
		}
		line("synced_followers", synced[zab.Follower])
		line("synced_observers", synced[zab.Observer])
	}
	return text.String()
}

func (s *Server) settings() string {
	return fmt.Sprintf("clientPortAddress=%s\nminSessionTimeout=%d\nmaxSessionTimeout=%d\nserverId=%s\n", s.port.Addr(),
		s.Service.SessionTimeout(0).Milliseconds(), s.Service.SessionTimeout(1<<63-1).Milliseconds(), s.ID)
}
