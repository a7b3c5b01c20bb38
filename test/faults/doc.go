// Package faults runs five real nodes, each on a machine that is a network namespace, through
// partitions, kills and pauses. Real clients of all three protocols drive them, and the checkers
// of package workload judge what those were told. Its tests need root, iproute2 and nftables, and
// so the build tag netns.
package faults
