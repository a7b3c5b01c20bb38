package harness

import (
	"errors"
	"strings"
)

// AwaitLeader waits until one of the nodes, none of them frozen, says that it leads ZAB.
func AwaitLeader(nodes []*Node) (leader *Node, err error) {
	err = Await(func() error {
		for _, leader = range nodes {
			if answer, _ := leader.Word("srvr"); strings.Contains(answer, "Mode: leader") {
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}
